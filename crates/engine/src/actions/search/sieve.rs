//! Turns most actions down by their document's bytes, which costs far less than to parse it and word its summary.
//!
//! It may let any action through, but must stop none that matches. So it asks for a word only where the word could
//! come from nowhere but the document, and would stand there as it is.

use std::collections::BTreeMap;

use keyturn_config::{Config, Tool};
use keyturn_store::Candidate;
use keyturn_tools::template::Source;

use super::words::{begins_id, fold, is_hexadecimal};

/// Stands for a value in a summary's outline.
const GAP: char = '\0';

pub struct Sieve<'a> {
    /// For a tool that has left the config, whose summary is only its name.
    plain: Vec<String>,
    by_tool: BTreeMap<&'a str, Vec<String>>,
}

impl<'a> Sieve<'a> {
    pub fn new(words: &[String], config: &'a Config) -> Self {
        // JSON escapes the first two, and a summary ends a long value with the third.
        let plain: Vec<String> = words.iter().filter(|word| !word.contains(['"', '\\', '…'])).cloned().collect();
        let mut by_tool = BTreeMap::new();
        for (name, tool) in &config.tools {
            let wording = Wording::of(tool);
            let needed: Vec<String> = plain.iter().filter(|word| !wording.may_give(word)).cloned().collect();
            by_tool.insert(name.as_str(), needed);
        }
        Self { plain, by_tool }
    }

    pub fn lets_through(&self, candidate: &Candidate) -> bool {
        let needed = self.by_tool.get(candidate.tool.as_str()).unwrap_or(&self.plain);
        if needed.is_empty() {
            return true;
        }
        let Ok(text) = str::from_utf8(&candidate.document) else { return false };
        let text = fold(text);
        needed.iter().all(|word| text.contains(word.as_str()) || begins_id(word, &candidate.id))
    }
}

/// What a tool's summaries may hold that its documents do not: by its template, or by the sentence made without one.
struct Wording {
    fixed: String,
    /// The characters that touch a value. A word with one of them may be part value and part not.
    joints: Vec<char>,
    /// Two values touch, so that any word may be made of both.
    joins_values: bool,
    has_amount: bool,
    has_id: bool,
}

impl Wording {
    fn of(tool: &Tool) -> Self {
        let outline = fold(&tool.summary.as_ref().map(|template| template.outline(GAP)).unwrap_or_default());
        let mut fixed = format!("{outline} on {}", tool.cost_unit.as_deref().unwrap_or_default());
        for (key, property) in tool.schema.source()["properties"].as_object().into_iter().flatten() {
            fixed.push(' ');
            fixed.push_str(property["title"].as_str().unwrap_or(key));
        }
        let joints: Vec<char> = (outline.chars().zip(outline.chars().skip(1)))
            .filter_map(|pair| match pair {
                (GAP, joint) | (joint, GAP) => Some(joint),
                _ => None,
            })
            .collect();
        Self {
            fixed: fold(&fixed),
            joins_values: joints.contains(&GAP),
            joints,
            has_amount: tool.cost.varies(),
            has_id: tool.summary.as_ref().is_some_and(|template| template.uses(Source::ActionId)),
        }
    }

    fn may_give(&self, word: &str) -> bool {
        let is_number = word.chars().all(|it| it.is_ascii_digit() || matches!(it, '.' | ','));
        self.joins_values
            || self.fixed.contains(word)
            || word.contains(self.joints.as_slice())
            || word.ends_with(':')
            || (is_number && (self.has_amount || word.contains(',')))
            || (self.has_id && is_hexadecimal(word))
    }
}
