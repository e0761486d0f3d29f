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

/// Hebrew, Arabic and the other scripts that are written from the right.
pub fn is_right_to_left(character: char) -> bool {
    matches!(character, '\u{590}'..='\u{8ff}' | '\u{fb1d}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}')
        || matches!(character, '\u{10800}'..='\u{10fff}' | '\u{1e800}'..='\u{1efff}')
}

/// For plain text: its direction cannot reorder what stands around it.
pub fn isolated(text: &str) -> String {
    format!("\u{2068}{text}\u{2069}")
}

/// A part of a sentence.
#[derive(Clone, Debug, PartialEq)]
pub enum Piece {
    /// The gate's or the config's.
    Words(String),
    /// An agent's.
    Value(String),
}

impl Piece {
    pub fn text(&self) -> &str {
        match self {
            Self::Words(text) | Self::Value(text) => text,
        }
    }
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
}
