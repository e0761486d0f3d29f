//! Somebody else's text on a page. It is escaped, what could deceive is marked, and its `textContent` stays exact.

use askama::Template;
use keyturn_base::marks::{Mark, Marked, with_marked_ends, with_marks};
use keyturn_base::text::{Piece, is_right_to_left};
use keyturn_engine::evaluate::Summary;

#[derive(Clone, Copy, PartialEq)]
pub enum Script {
    /// It runs the way that its letters do.
    Prose,
    /// It runs from the left, whatever letters it holds.
    Code,
}

#[derive(Template)]
#[template(path = "fragments/verbatim.html")]
pub struct Verbatim {
    runs: Vec<Run>,
}

struct Run {
    text: String,
    /// A marked run is one character.
    mark: Option<Mark>,
    is_isolated: bool,
}

impl Verbatim {
    /// A whole value.
    pub fn new(text: &str) -> Self {
        Self::of_marked(&with_marked_ends(text), Script::Prose)
    }

    /// A stretch of a longer text, whose ends mean nothing.
    pub fn part(text: &str) -> Self {
        Self::of_marked(&with_marks(text), Script::Prose)
    }

    pub fn code(text: &str) -> Self {
        Self::of_marked(&with_marks(text), Script::Code)
    }

    pub fn of_marked(mut rest: &[Marked], script: Script) -> Self {
        let (mut runs, mut is_after_right_to_left) = (Vec::<Run>::new(), false);
        while let Some(&(character, mark)) = rest.first() {
            if character.is_alphabetic() {
                is_after_right_to_left = is_right_to_left(character);
            }
            // Right-to-left letters would swap the operands of code, and the digit groups of an account number.
            let isolated = match script {
                Script::Code => run_length(rest, is_right_to_left, &[' ', '\u{200c}', '\u{200d}']),
                Script::Prose if is_after_right_to_left => {
                    run_length(rest, |it| it.is_ascii_digit(), &[' ', '-', '.', ',', ':', '/'])
                }
                Script::Prose => 0,
            };
            let (taken, left) = rest.split_at(isolated.max(1));
            match runs.last_mut() {
                Some(run) if isolated == 0 && mark.is_none() && run.is_plain() => run.text.push(character),
                _ => runs.push(Run { text: taken.iter().map(|it| it.0).collect(), mark, is_isolated: isolated > 0 }),
            }
            rest = left;
        }
        Self { runs }
    }

    pub fn marks(&self) -> impl Iterator<Item = Mark> {
        self.runs.iter().filter_map(|run| run.mark)
    }
}

/// How many characters lead up to the last member of the run that the text starts with.
fn run_length(text: &[Marked], is_member: impl Fn(char) -> bool, joiners: &[char]) -> usize {
    let mut length = 0;
    for (at, &(character, mark)) in text.iter().enumerate() {
        if mark.is_none() && is_member(character) {
            length = at + 1;
        } else if mark.is_some() || length == 0 || !joiners.contains(&character) {
            break;
        }
    }
    length
}

impl Run {
    fn is_plain(&self) -> bool {
        self.mark.is_none() && !self.is_isolated
    }

    fn code(&self) -> String {
        self.text.chars().next().map(|character| format!("U+{:04X}", u32::from(character))).unwrap_or_default()
    }

    /// The browser must not obey it.
    fn is_hidden(&self) -> bool {
        self.mark == Some(Mark::Invisible)
    }
}

/// An action's summary, whose values cannot reorder its words.
#[derive(Template)]
#[template(path = "fragments/headline.html")]
pub struct Headline {
    pieces: Vec<HeadlinePiece>,
}

struct HeadlinePiece {
    text: Verbatim,
    is_isolated: bool,
}

impl Headline {
    pub fn new(summary: &Summary) -> Self {
        let needs_isolation = summary.needs_isolation();
        let shown = |piece: &Piece| match piece {
            Piece::Value(value) => HeadlinePiece { text: Verbatim::part(value), is_isolated: needs_isolation },
            Piece::Words(words) => {
                let unmarked: Vec<Marked> = words.chars().map(|character| (character, None)).collect();
                HeadlinePiece { text: Verbatim::of_marked(&unmarked, Script::Prose), is_isolated: false }
            }
        };
        Self { pieces: summary.pieces.iter().map(shown).collect() }
    }

    pub fn is_marked(&self) -> bool {
        self.pieces.iter().any(|piece| piece.text.marks().next().is_some())
    }
}

impl askama::filters::HtmlSafe for Verbatim {}
impl askama::filters::HtmlSafe for Headline {}
