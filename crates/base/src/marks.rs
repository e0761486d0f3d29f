//! Which characters of somebody else's text could deceive a reader, and which belong to ordinary writing.

use crate::text::{is_hidden, is_right_to_left};

/// The flags of England, Scotland and Wales: the only everyday use of tag characters.
pub const FLAGS: [&str; 3] = [
    "\u{1f3f4}\u{e0067}\u{e0062}\u{e0065}\u{e006e}\u{e0067}\u{e007f}",
    "\u{1f3f4}\u{e0067}\u{e0062}\u{e0073}\u{e0063}\u{e0074}\u{e007f}",
    "\u{1f3f4}\u{e0067}\u{e0062}\u{e0077}\u{e006c}\u{e0073}\u{e007f}",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mark {
    Invisible,
    LookAlike,
    /// One that is not the usual space, or that stands where nobody would notice it.
    Space,
}

pub type Marked = (char, Option<Mark>);

/// For any stretch of text.
pub fn with_marks(text: &str) -> Vec<Marked> {
    let has_right_to_left = text.contains(is_right_to_left);
    let (mut marked, mut before, mut flag_end) = (Vec::new(), ' ', 0);
    for ((at, character), (_, is_disguise)) in text.char_indices().zip(with_disguises(text)) {
        if character == '\u{1f3f4}' {
            flag_end = at + FLAGS.into_iter().find(|flag| text[at..].starts_with(*flag)).map_or(0, str::len);
        }
        let after = text[at + character.len_utf8()..].chars().next().unwrap_or(' ');
        let mark = match character {
            _ if is_disguise => Some(Mark::LookAlike),
            '\r' => (after != '\n').then_some(Mark::Invisible),
            _ if at < flag_end => None,
            _ if is_hidden(character) => {
                (!is_ordinary(before, character, after, has_right_to_left)).then_some(Mark::Invisible)
            }
            // The space of Chinese and Japanese.
            '\u{3000}' if !before.is_ascii() || !after.is_ascii() => None,
            _ => (character.is_whitespace() && !character.is_ascii()).then_some(Mark::Space),
        };
        marked.push((character, mark));
        before = character;
    }
    marked
}

/// For a whole value, in which white space at either end counts too. Lines may be indented, and may end with a break.
pub fn with_marked_ends(value: &str) -> Vec<Marked> {
    let mut marked = with_marks(value);
    let is_one_word = !value.trim().contains(char::is_whitespace);
    let leading = if is_one_word || !value.contains('\n') { count_spaces(value.chars()) } else { 0 };
    let trailing = if is_one_word || !value.ends_with('\n') { count_spaces(value.chars().rev()) } else { 0 };
    let end = marked.len() - trailing;
    for (at, (_, mark)) in marked.iter_mut().enumerate() {
        if at < leading || at >= end {
            *mark = mark.or(Some(Mark::Space));
        }
    }
    marked
}

fn count_spaces(characters: impl Iterator<Item = char>) -> usize {
    characters.take_while(|character| character.is_whitespace()).count()
}

/// Whether plain writing needs this hidden character between these neighbours.
pub fn is_ordinary(before: char, hidden: char, after: char, has_right_to_left: bool) -> bool {
    let is_within_word = needs_joiners(before) && needs_joiners(after);
    match hidden {
        '\r' => true,
        '\u{200b}' => has_no_spaces(before) && has_no_spaces(after),
        '\u{200c}' => is_within_word,
        '\u{200d}' => is_within_word || ((is_emoji(before) || before == '\u{fe0f}') && is_emoji(after)),
        // Right-to-left writing puts a single mark at the edge of a number or a Latin word.
        '\u{200e}' | '\u{200f}' if has_right_to_left && (before.is_whitespace() || after.is_whitespace()) => true,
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

fn is_emoji(character: char) -> bool {
    matches!(character, '\u{2194}'..='\u{21aa}' | '\u{2600}'..='\u{27bf}' | '\u{2b00}'..='\u{2b55}')
        || matches!(character, '\u{1f000}'..='\u{1faff}')
}

/// Each character, and whether it is one that only seems to be a Latin letter or a digit.
fn with_disguises(text: &str) -> impl Iterator<Item = (char, bool)> {
    text.split_inclusive(char::is_whitespace).flat_map(|token| {
        let is_among_latin = token.contains(|c: char| c.is_ascii_alphanumeric());
        token.split_inclusive(|c: char| !c.is_alphanumeric()).flat_map(move |word| {
            let is_suspect = !word.is_ascii() && is_disguised(word, is_among_latin);
            word.chars().map(move |character| (character, is_suspect && is_look_alike(character)))
        })
    })
}

/// A word that mixes Latin letters with their look-alikes, as "paypal" with a Cyrillic "a" does, or that passes for
/// Latin as a whole and is joined to some.
fn is_disguised(word: &str, is_among_latin: bool) -> bool {
    const TWINS: &str = "аеорсухіјѕԁһӏԛԝАВЕКМНОРСТХУІЈЅӀԚԜοναικρυΑΒΕΖΗΙΚΜΝΟΡΤΥΧ";
    let passes_for_latin = || word.chars().filter(|c| is_look_alike(*c)).all(|c| TWINS.contains(c) || c > '\u{58f}');
    word.contains(|c: char| c.is_ascii_alphabetic() || (is_look_alike(c) && c.is_numeric()))
        || (is_among_latin && passes_for_latin())
}

/// Greek, Cyrillic, Armenian and Cherokee letters, and the full-width and mathematical forms of Latin ones.
fn is_look_alike(character: char) -> bool {
    matches!(
        character,
         '\u{250}'..='\u{2af}' | '\u{370}'..='\u{58f}' | '\u{13a0}'..='\u{13ff}' | '\u{1d00}'..='\u{1d7f}'
            | '\u{2100}'..='\u{217f}' | '\u{ff10}'..='\u{ff5a}' | '\u{1d400}'..='\u{1d7ff}'
    ) && character.is_alphanumeric()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ordinary_writing_is_left_alone_and_a_stray_space_is_not() {
        let marks = |text| with_marked_ends(text).into_iter().filter_map(|(_, mark)| mark).collect::<Vec<_>>();
        for text in ["one\r\ntwo\r\n", "👨\u{200d}👩\u{200d}👧", "می\u{200c}خواهم", FLAGS[1], "  a\n  b\n"]
        {
            assert!(marks(text).is_empty(), "{text:?}");
        }
        for text in ["A-17 ", " A-17", "A\u{a0}17", "A-17\n"] {
            assert_eq!(marks(text), [Mark::Space], "{text:?}");
        }
        for text in ["a\rb", "pay\u{200d}pal", "a\u{202e}b"] {
            assert_eq!(marks(text), [Mark::Invisible], "{text:?}");
        }
    }

    #[test]
    fn letters_are_disguises_only_among_latin_ones() {
        let marked = |text| with_disguises(text).filter(|(_, is_disguise)| *is_disguise).count();
        assert_eq!(["pаypal", "А17", "А-17", "аррӏе.com", "１7"].map(marked), [1, 1, 1, 5, 1]);
        assert_eq!(["Привет, Ana", "заказ-17", "Ελλάδα 2027", "Müller"].map(marked), [0; 4]);
    }
}
