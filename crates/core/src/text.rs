//! Helpers for the text of messages, and for text that users supply.

use std::fmt::Write;

use unicode_properties::{GeneralCategory, UnicodeGeneralCategory};

/// The JSONPath library takes exponential time on nested filters. It also panics on a path that ends early in a `\u`
/// escape, but gives its error once a space follows.
pub fn safe_to_parse(json_path: &str) -> Result<String, &'static str> {
    let (mut depth, mut quote, mut characters) = (0, None, json_path.chars());
    while let Some(character) = characters.next() {
        match (quote, character) {
            (Some(_), '\\') => drop(characters.next()),
            (Some(open), _) if character == open => quote = None,
            (None, '\'' | '"') => quote = Some(character),
            (None, '[' | '(') if depth == 6 => return Err("its brackets nest more than 6 deep"),
            (None, '[' | '(') => depth += 1,
            (None, ']' | ')') => depth -= 1,
            _ => {}
        }
    }
    Ok(format!("{json_path}{}", if quote.is_some() { " " } else { "" }))
}

/// At most `limit` characters, with an ellipsis where more were cut.
pub fn excerpt(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// The known name that `name` is most likely a slip for.
pub fn closest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = excerpt(name, 64).to_lowercase();
    let tolerance = (name.chars().count() / 3).max(1);
    known
        .into_iter()
        .map(|candidate| (strsim::osa_distance(&name, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= tolerance)
        .min()
        .map(|(_, candidate)| candidate)
}

/// Advice for an unknown name: the likely one, or else the choices.
pub fn suggest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const LISTED: usize = 16;
    let known: Vec<_> = known.into_iter().collect();
    match closest(name, known.iter().copied()) {
        Some(candidate) => format!("did you mean `{candidate}`?"),
        None if known.is_empty() => "none is defined yet; define it first".to_owned(),
        None if known.len() > LISTED => format!("use one of `{}`, …", known[..LISTED].join("`, `")),
        None => format!("use one of `{}`", known.join("`, `")),
    }
}

/// Whether `name` fits a pattern in which `*` stands for any run of characters.
pub fn wildcard_matches(pattern: &str, name: &str) -> bool {
    let Some((prefix, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, suffix) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = name.strip_prefix(prefix).and_then(|name| name.strip_suffix(suffix));
    inner
        .and_then(|inner| middle.split('*').try_fold(inner, |left, part| left.split_once(part).map(|(_, after)| after)))
        .is_some()
}

/// A character that shows as nothing, or that changes how its neighbours show.
pub fn is_hidden(character: char) -> bool {
    if character.is_ascii() {
        return character.is_ascii_control() && !matches!(character, '\n' | '\t');
    }
    let blank_letter_or_selector = matches!(
        character,
        '\u{34f}' | '\u{115f}' | '\u{1160}' | '\u{2800}' | '\u{3164}' | '\u{ffa0}' | '\u{fe00}'..='\u{fe0d}' | '\u{e0100}'..='\u{e01ef}'
    );
    blank_letter_or_selector
        || matches!(
            character.general_category(),
            GeneralCategory::Control
                | GeneralCategory::Format
                | GeneralCategory::LineSeparator
                | GeneralCategory::ParagraphSeparator
        )
}

/// Each character, and whether it is one that only seems to be a Latin letter or a digit.
pub fn with_disguises(text: &str) -> impl Iterator<Item = (char, bool)> {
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

/// Spells out hidden characters, so that a reader sees all that is there and a terminal obeys none of it.
pub fn reveal(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if is_hidden(character) {
            let _ = write!(shown, "⟨U+{:04X}⟩", u32::from(character));
        } else {
            shown.push(character);
        }
    }
    shown
}

/// A text file's content without the byte-order mark that some editors put first.
pub fn without_bom(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wildcards_match_whole_names() {
        for (pattern, name, expected) in [
            ("*", "refund", true),
            ("files.*", "files.write", true),
            ("files.*", "files", false),
            ("files.*", "myfiles.write", false),
            ("get_*_details", "get_user_details", true),
            ("a*a", "a", false),
            ("a*b*c", "a-c-b-c", true),
            ("a*b*c", "a-c", false),
            ("refund", "refunds", false),
        ] {
            assert_eq!(wildcard_matches(pattern, name), expected, "{pattern} {name}");
        }
    }

    #[test]
    fn hidden_characters_are_spelled_out() {
        assert_eq!(reveal("a\u{202e}b\u{200b}\u{1b}[2J é\n"), "a⟨U+202E⟩b⟨U+200B⟩⟨U+001B⟩[2J é\n");
    }

    #[test]
    fn a_slip_gets_the_likely_name_and_a_stranger_the_list() {
        assert_eq!(suggest("qourum", ["group", "quorum"]), "did you mean `quorum`?");
        assert_eq!(suggest("size", ["group", "quorum"]), "use one of `group`, `quorum`");
    }

    #[test]
    fn letters_are_disguises_only_among_latin_ones() {
        let marked = |text| with_disguises(text).filter(|(_, is_disguise)| *is_disguise).count();
        assert_eq!(["pаypal", "А17", "А-17", "аррӏе.com", "１7"].map(marked), [1, 1, 1, 5, 1]);
        assert_eq!(["Привет, Ana", "заказ-17", "Ελλάδα 2027", "Müller"].map(marked), [0; 4]);
    }
}
