//! Somebody else's text on a page. It is escaped, what could deceive is marked, and its `textContent` stays exact.

use askama::Template;
use keyturn_core::text::{is_hidden, with_disguises};

use crate::wording::grouped;

/// In characters, with a line's end counted as `LINE_CHARS`.
const FOLD_ABOVE: usize = 800;
const SHOWN_AT_EACH_END: usize = 240;
const LINE_CHARS: usize = 60;

#[derive(Template)]
#[template(path = "fragments/verbatim.html")]
pub struct Verbatim {
    /// Runs of ordinary text, each with the marked character that follows it.
    pieces: Vec<(String, Option<char>)>,
}

impl Verbatim {
    pub fn new(text: &str) -> Self {
        let (mut pieces, mut run) = (Vec::new(), String::new());
        for (character, is_disguise) in with_disguises(text) {
            if is_disguise || is_hidden(character) {
                pieces.push((std::mem::take(&mut run), Some(character)));
            } else {
                run.push(character);
            }
        }
        pieces.push((run, None));
        Self { pieces }
    }

    pub fn marked(&self) -> impl Iterator<Item = char> {
        self.pieces.iter().filter_map(|(_, marked)| *marked)
    }

    fn code(&self, marked: &char) -> String {
        format!("U+{:04X}", u32::from(*marked))
    }
}

/// A long text shows its start and its end, and says how much lies between.
#[derive(Template)]
#[template(path = "fragments/folded.html")]
pub struct Folded {
    start: Verbatim,
    /// The middle's length, the middle and the end.
    rest: Option<(String, Verbatim, Verbatim)>,
}

impl Folded {
    pub fn new(text: &str) -> Self {
        if cut_after(text.char_indices(), FOLD_ABOVE).is_none() {
            return Self { start: Verbatim::new(text), rest: None };
        }
        let from = cut_after(text.char_indices(), SHOWN_AT_EACH_END).unwrap_or(0);
        let to = cut_after(text.char_indices().rev(), SHOWN_AT_EACH_END).unwrap_or(from);
        let middle = &text[from..to];
        let rest = (grouped(middle.chars().count()), Verbatim::new(middle), Verbatim::new(&text[to..]));
        Self { start: Verbatim::new(&text[..from]), rest: Some(rest) }
    }

    pub fn marked(&self) -> impl Iterator<Item = char> {
        self.start.marked().chain(self.rest.iter().flat_map(|(_, middle, end)| middle.marked().chain(end.marked())))
    }
}

fn cut_after(mut characters: impl Iterator<Item = (usize, char)>, limit: usize) -> Option<usize> {
    let mut length = 0;
    let is_past = |(_, character): &(usize, char)| {
        length += if *character == '\n' { LINE_CHARS } else { 1 };
        length > limit
    };
    characters.find(is_past).map(|(at, _)| at)
}

impl askama::filters::HtmlSafe for Verbatim {}
impl askama::filters::HtmlSafe for Folded {}
