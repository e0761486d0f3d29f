//! Characters that make text show differently from how a program reads it.

use keyturn_base::marks::{FLAGS, is_ordinary};
use keyturn_base::text::{is_hidden, is_right_to_left};

use super::finding::{Finding, Found};

pub(super) fn scan(text: &str, found: &mut Found) {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\r' | b'\n' | b'\t')) {
        return;
    }
    // Many programs start a file with a byte order mark.
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let without_flags = text
        .contains('\u{1f3f4}')
        .then(|| FLAGS.into_iter().fold(text.to_owned(), |rest, flag| rest.replace(flag, " ")));
    let text = without_flags.as_deref().unwrap_or(text);
    let has_right_to_left = text.chars().any(is_right_to_left);
    let mut characters = text.chars().peekable();
    let mut before = ' ';
    while let Some(character) = characters.next() {
        if matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            found.note(Finding::TextBidi, true);
        } else if is_hidden(character) {
            let after = characters.peek().copied().unwrap_or(' ');
            found.note(Finding::TextInvisible, !is_ordinary(before, character, after, has_right_to_left));
        }
        before = character;
    }
}
