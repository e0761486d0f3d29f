//! Characters that make text show differently from how a program reads it.

use keyturn_core::text::is_hidden;

use super::{Finding, Found};

/// The flags of England, Scotland and Wales: the only everyday use of tag characters.
const FLAGS: [&str; 3] = [
    "\u{1f3f4}\u{e0067}\u{e0062}\u{e0065}\u{e006e}\u{e0067}\u{e007f}",
    "\u{1f3f4}\u{e0067}\u{e0062}\u{e0073}\u{e0063}\u{e0074}\u{e007f}",
    "\u{1f3f4}\u{e0067}\u{e0062}\u{e0077}\u{e006c}\u{e0073}\u{e007f}",
];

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
            // Right-to-left writing puts a single mark at the edge of a number or a Latin word.
            let is_edge_mark = has_right_to_left
                && matches!(character, '\u{200e}' | '\u{200f}')
                && (before.is_whitespace() || after.is_whitespace());
            found.note(Finding::TextInvisible, !is_edge_mark && !is_ordinary(before, character, after));
        }
        before = character;
    }
}

/// Whether plain writing needs this hidden character between these neighbours.
fn is_ordinary(before: char, hidden: char, after: char) -> bool {
    let is_within_word = needs_joiners(before) && needs_joiners(after);
    match hidden {
        '\r' => true,
        '\u{200b}' => has_no_spaces(before) && has_no_spaces(after),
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

/// Thai, Lao, Myanmar and Khmer, which mark where a line may break with a space of no width.
fn has_no_spaces(character: char) -> bool {
    matches!(character, '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}')
}

fn is_right_to_left(character: char) -> bool {
    matches!(character, '\u{590}'..='\u{8ff}')
}

fn is_emoji(character: char) -> bool {
    matches!(character, '\u{2194}'..='\u{21aa}' | '\u{2600}'..='\u{27bf}' | '\u{2b00}'..='\u{2b55}')
        || matches!(character, '\u{1f000}'..='\u{1faff}')
}
