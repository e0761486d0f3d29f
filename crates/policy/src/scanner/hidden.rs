//! Characters that make text show differently from how a program reads it.

use keyturn_core::text::is_hidden;

use super::{Finding, Found};

pub(super) fn scan(text: &str, found: &mut Found) {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\r' | b'\n' | b'\t')) {
        return;
    }
    let mut characters = text.chars().peekable();
    let mut before = ' ';
    while let Some(character) = characters.next() {
        if matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            found.note(Finding::TextBidi, true);
        } else if is_hidden(character) {
            let after = characters.peek().copied().unwrap_or(' ');
            found.note(Finding::TextInvisible, !is_ordinary(before, character, after));
        }
        before = character;
    }
}

/// Whether plain writing needs this hidden character between these neighbours.
fn is_ordinary(before: char, hidden: char, after: char) -> bool {
    let is_within_word = needs_joiners(before) && needs_joiners(after);
    match hidden {
        '\r' => true,
        '\u{200c}' => is_within_word,
        '\u{200d}' => is_within_word || ((is_emoji(before) || before == '\u{fe0f}') && is_emoji(after)),
        '\u{200e}' | '\u{200f}' => is_right_to_left(before) || is_right_to_left(after),
        _ => false,
    }
}

/// Arabic, Syriac, the scripts of India and Sri Lanka, Myanmar, Khmer and Mongolian.
fn needs_joiners(character: char) -> bool {
    matches!(character, '\u{620}'..='\u{77f}' | '\u{8a0}'..='\u{dff}')
        || matches!(character, '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{18af}')
}

fn is_right_to_left(character: char) -> bool {
    matches!(character, '\u{590}'..='\u{8ff}')
}

fn is_emoji(character: char) -> bool {
    matches!(character, '\u{2194}'..='\u{21aa}' | '\u{2600}'..='\u{27bf}' | '\u{2b00}'..='\u{2b55}')
        || matches!(character, '\u{1f000}'..='\u{1faff}')
}
