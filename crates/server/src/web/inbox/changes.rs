//! How an action differs from its parent, down to the word.

use std::time::{Duration, Instant};

use keyturn_base::canonical;
use keyturn_base::text::excerpt;
use keyturn_core::model::Document;
use serde_json::Value;
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use crate::web::common::Verbatim;

/// After this a diff is coarser, and still true.
const PATIENCE: Duration = Duration::from_millis(50);
/// Words, and what stands between them, on each side of a change.
const CONTEXT_TOKENS: usize = 16;
const NAME_CHARS: usize = 60;

pub struct Change {
    pub path: Verbatim,
    /// Empty where there was no such value.
    pub before: Vec<Stretch>,
    pub after: Vec<Stretch>,
}

pub struct Stretch {
    pub text: Verbatim,
    pub is_changed: bool,
}

struct Comparison {
    changes: Vec<Change>,
    deadline: Instant,
}

pub fn changes(parent: &Document, child: &Document) -> Vec<Change> {
    let mut comparison = Comparison { changes: Vec::new(), deadline: Instant::now() + PATIENCE };
    let destination =
        |document: &Document| Some(format!("{} {}", document.operation.as_ref()?, document.target.as_ref()?));
    if parent.tool != child.tool {
        comparison.add_texts("The tool", &parent.tool, &child.tool);
    }
    if let (Some(before), Some(after)) = (destination(parent), destination(child))
        && before != after
    {
        comparison.add_texts("Where it goes", &before, &after);
    }
    comparison.add_values("", Some(&parent.arguments), Some(&child.arguments));
    comparison.changes
}

impl Comparison {
    fn add_values(&mut self, path: &str, before: Option<&Value>, after: Option<&Value>) {
        let within = |name: &str| format!("{path} › {}", excerpt(name, NAME_CHARS));
        let name = path.strip_prefix(" › ").unwrap_or("All");
        match (before, after) {
            _ if before == after => {}
            (Some(Value::Object(before)), Some(Value::Object(after))) => {
                for key in after.keys().chain(before.keys().filter(|key| !after.contains_key(*key))) {
                    self.add_values(&within(key), before.get(key), after.get(key));
                }
            }
            (Some(Value::Array(before)), Some(Value::Array(after))) if before.len() == after.len() => {
                for (index, (before, after)) in before.iter().zip(after).enumerate() {
                    self.add_values(&within(&format!("Item {}", index + 1)), Some(before), Some(after));
                }
            }
            (Some(Value::String(before)), Some(Value::String(after))) if !before.is_empty() && !after.is_empty() => {
                self.add_texts(name, before, after);
            }
            _ => {
                let [before, after] = [before, after].map(|it| it.map(canonical::to_string).unwrap_or_default());
                self.add_texts(name, &before, &after);
            }
        }
    }

    fn add_texts(&mut self, name: &str, before: &str, after: &str) {
        let (old, new) = (tokens(before), tokens(after));
        let mut change = Change { path: Verbatim::code(name), before: Vec::new(), after: Vec::new() };
        for operation in capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(self.deadline)) {
            let (tag, in_old, in_new) = operation.as_tag_tuple();
            let is_changed = tag != DiffTag::Equal;
            change.before.extend(stretch(&old[in_old], is_changed));
            change.after.extend(stretch(&new[in_new], is_changed));
        }
        self.changes.push(change);
    }
}

/// Each word or number, and each character between them.
fn tokens(text: &str) -> Vec<&str> {
    let (mut tokens, mut start) = (Vec::new(), 0);
    for (at, between) in text.match_indices(|character: char| !character.is_alphanumeric()) {
        tokens.extend([&text[start..at], between]);
        start = at + between.len();
    }
    tokens.push(&text[start..]);
    tokens.retain(|token| !token.is_empty());
    tokens
}

fn stretch(tokens: &[&str], is_changed: bool) -> Option<Stretch> {
    let text = if is_changed || tokens.len() <= 3 * CONTEXT_TOKENS {
        tokens.concat()
    } else {
        format!("{} […] {}", tokens[..CONTEXT_TOKENS].concat(), tokens[tokens.len() - CONTEXT_TOKENS..].concat())
    };
    // A change of white space alone would not be seen.
    let shown = if is_changed && text.trim().is_empty() { Verbatim::new(&text) } else { Verbatim::code(&text) };
    (!tokens.is_empty()).then_some(Stretch { text: shown, is_changed })
}
