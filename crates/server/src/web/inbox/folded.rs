//! A value of any length: prose, code or a diff. A long one shows its start and its end, and says what lies between.

use askama::Template;
use keyturn_base::marks::{Mark, Marked, with_marked_ends, with_marks};

use crate::web::common::{Script, Verbatim};
use crate::wording::grouped;

const WHOLE_CHARS: usize = 4000;
const WHOLE_LINES: usize = 60;
/// What stays in sight at each end: whole lines, or where the first is too long, words.
const END_LINES: usize = 10;
const END_LINES_CHARS: usize = 800;
const END_WORDS_CHARS: usize = 240;
/// More than this reads badly beside its label.
const NARROW_CHARS: usize = 160;
const NAMES_OF_CODE: [&str; 7] = ["code", "command", "diff", "patch", "query", "script", "sql"];

#[derive(Template)]
#[template(path = "fragments/folded.html")]
pub struct Folded {
    stretches: Vec<Stretch>,
    /// How many characters are out of sight.
    folded: Option<String>,
    is_code: bool,
    pub is_wide: bool,
}

struct Stretch {
    class: &'static str,
    text: Verbatim,
}

impl Folded {
    /// `name` is the value's key.
    pub fn new(name: &str, text: &str) -> Self {
        let is_code = NAMES_OF_CODE.contains(&name) || looks_like_code(text);
        let marked = with_marked_ends(text);
        if is_diff(text) {
            Self::diff(&marked)
        } else {
            Self::fold(&marked, if is_code { Script::Code } else { Script::Prose })
        }
    }

    pub fn from_the_left(text: &str) -> Self {
        Self::fold(&with_marked_ends(text), Script::Code)
    }

    pub fn code(text: &str) -> Self {
        Self::fold(&with_marks(text), Script::Code)
    }

    /// Never folded, since any line may be the one that matters.
    fn diff(marked: &[Marked]) -> Self {
        let line = |line: &[Marked]| {
            let class = match line.first().map(|it| it.0) {
                Some('+') => "line added",
                Some('-') => "line removed",
                Some('@') => "line hunk",
                _ => "line",
            };
            Stretch { class, text: Verbatim::of_marked(line, Script::Code) }
        };
        let stretches = marked.split_inclusive(|it| it.0 == '\n').map(line).collect();
        Self { stretches, folded: None, is_code: true, is_wide: true }
    }

    fn fold(marked: &[Marked], script: Script) -> Self {
        let stretch = |class: &'static str, text: &[Marked]| Stretch { class, text: Verbatim::of_marked(text, script) };
        let breaks = marked.iter().filter(|it| it.0 == '\n').count();
        let is_code = script == Script::Code;
        let is_wide = is_code || breaks > 1 || marked.len() > NARROW_CHARS;
        if marked.len() <= WHOLE_CHARS && breaks <= WHOLE_LINES {
            return Self { stretches: vec![stretch("", marked)], folded: None, is_code, is_wide };
        }
        let from = end_length(marked.iter().map(|it| it.0)) + 1;
        let to = marked.len().saturating_sub(end_length(marked.iter().rev().map(|it| it.0))).max(from);
        let stretches =
            vec![stretch("", &marked[..from]), stretch("middle", &marked[from..to]), stretch("end", &marked[to..])];
        Self { stretches, folded: Some(grouped(to - from)), is_code, is_wide }
    }

    pub fn marks(&self) -> impl Iterator<Item = Mark> {
        self.stretches.iter().flat_map(|stretch| stretch.text.marks())
    }
}

/// How many characters come before the break or the space at which to cut.
fn end_length(characters: impl Iterator<Item = char>) -> usize {
    let near: Vec<char> = characters.take(END_LINES_CHARS).collect();
    // A break that only ends the text is no place to cut.
    let breaks = near.iter().enumerate().filter(|(at, character)| *at > 0 && **character == '\n');
    let words = &near[..near.len().min(END_WORDS_CHARS)];
    let at_space = words.iter().rposition(|character| character.is_whitespace()).filter(|at| *at > 0);
    breaks.take(END_LINES).last().map(|(at, _)| at).or(at_space).unwrap_or(words.len().saturating_sub(1))
}

fn is_diff(text: &str) -> bool {
    let has = |start: &str| text.lines().any(|line| line.starts_with(start));
    text.contains('\n') && (has("@@") || has("diff --git ") || (has("+") && has("-")))
}

fn looks_like_code(text: &str) -> bool {
    let is_code = |line: &str| line.starts_with("  ") || line.starts_with('\t') || line.ends_with(['{', '}', ';']);
    text.starts_with("#!") || (text.trim_end().contains('\n') && text.lines().any(is_code))
}

impl askama::filters::HtmlSafe for Folded {}

#[cfg(test)]
mod tests {
    use super::*;

    fn stretches(text: &str) -> Vec<String> {
        Folded::new("", text).stretches.iter().map(|stretch| stretch.text.to_string()).collect()
    }

    #[test]
    fn only_a_long_text_is_folded_and_at_line_ends() {
        assert_eq!(stretches(&"Pay 25000 EUR\n".repeat(40)).len(), 1);
        let long = "Pay 25000 EUR\n".repeat(400);
        let shown = stretches(&long);
        assert_eq!((shown.len(), shown.concat()), (3, long));
        assert!(shown.iter().all(|stretch| stretch.starts_with("Pay") && stretch.ends_with('\n')));
    }

    #[test]
    fn a_text_with_nowhere_to_cut_loses_nothing() {
        for text in ["é".repeat(5000), format!("a{}b", "\n".repeat(70))] {
            assert_eq!(stretches(&text).concat(), text);
        }
    }
}
