//! Patterns that JavaScript takes by the lenient rules of its Annex B, respelled so that the validator takes them too.

use serde_json::{Value, json};

/// Keywords that hold data, in which a `pattern` is just a name.
const DATA: [&str; 4] = ["const", "enum", "default", "examples"];

/// Leaves alone every pattern that the validator takes as it is.
pub fn respell_all(schema: &mut Value) {
    match schema {
        Value::Array(items) => items.iter_mut().for_each(respell_all),
        Value::Object(keywords) => {
            for (keyword, value) in keywords {
                match (keyword.as_str(), value) {
                    ("pattern", Value::String(pattern)) => *pattern = usable(pattern),
                    ("properties" | "patternProperties" | "$defs" | "definitions", Value::Object(named)) => {
                        if keyword == "patternProperties" {
                            *named = std::mem::take(named).into_iter().map(|(key, it)| (usable(&key), it)).collect();
                        }
                        named.values_mut().for_each(respell_all);
                    }
                    (keyword, value) if !DATA.contains(&keyword) => respell_all(value),
                    _ => {}
                }
            }
        }
        _ => {}
    }
}

fn usable(pattern: &str) -> String {
    let is_taken = |pattern: &str| jsonschema::validator_for(&json!({"pattern": pattern})).is_ok();
    // The validator takes these too, but as anchors.
    let means_otherwise = [r"\<", r"\>", r"\z", r"\A"].iter().any(|escape| pattern.contains(escape));
    if is_taken(pattern) && !means_otherwise {
        pattern.to_owned()
    } else {
        Some(respell(pattern)).filter(|it| is_taken(it)).unwrap_or(pattern.to_owned())
    }
}

fn respell(pattern: &str) -> String {
    let is_class_escape =
        |text: &str| text.strip_prefix('\\').is_some_and(|it| it.starts_with(['d', 'D', 's', 'S', 'w', 'W']));
    let (mut respelled, mut rest, mut is_in_class, mut previous) = (String::new(), pattern, false, "");
    while let Some(first) = rest.chars().next() {
        let (length, spelling) = match first {
            '\\' => escape(rest),
            '[' if !is_in_class && rest.starts_with("[^]") => (3, Some(r"[\s\S]".to_owned())),
            '[' if !is_in_class && rest.starts_with("[]") => (2, Some(r"[^\s\S]".to_owned())),
            '[' | ']' if is_in_class == (first == ']') => {
                is_in_class = !is_in_class;
                (1, None)
            }
            '-' if is_in_class && (is_class_escape(previous) || is_class_escape(&rest[1..])) => {
                (1, Some(r"\-".to_owned()))
            }
            '{' if !is_in_class => quantifier(rest).map_or((1, Some(r"\{".to_owned())), |length| (length, None)),
            '[' | ']' | '}' => (1, Some(format!("\\{first}"))),
            _ => (first.len_utf8(), None),
        };
        (previous, rest) = rest.split_at(length);
        respelled.push_str(spelling.as_deref().unwrap_or(previous));
    }
    respelled
}

/// The length of the escape that the text starts with, and its spelling if that must change.
fn escape(text: &str) -> (usize, Option<String>) {
    let Some(escaped) = text[1..].chars().next() else { return (1, None) };
    let has_hex = |digits: usize| text.get(2..2 + digits).is_some_and(|it| it.bytes().all(|it| it.is_ascii_hexdigit()));
    let braced = text.get(2..).filter(|rest| rest.starts_with('{')).and_then(|rest| rest.find('}'));
    match (escaped, braced) {
        ('p' | 'P' | 'u', Some(end)) => (end + 3, None),
        ('x', _) if has_hex(2) => (4, None),
        ('u', _) if has_hex(4) => (6, None),
        _ if "bBcdDfknrsStvwW0123456789".contains(escaped) => (2, None),
        // Any other stands for the character itself.
        _ if escaped.is_ascii() => (2, Some(format!("\\x{:02X}", u32::from(escaped)))),
        _ => (1 + escaped.len_utf8(), Some(escaped.to_string())),
    }
}

/// The length of the `{2}`, `{2,}` or `{2,5}` that the text starts with.
fn quantifier(text: &str) -> Option<usize> {
    let (bounds, _) = text[1..].split_once('}')?;
    let (least, most) = bounds.split_once(',').unwrap_or((bounds, ""));
    (!least.is_empty() && least.bytes().chain(most.bytes()).all(|it| it.is_ascii_digit())).then_some(bounds.len() + 2)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::arguments::ArgumentSchema;

    #[test]
    fn a_pattern_means_what_it_does_in_javascript() {
        for (pattern, fits, misfit) in [
            (r"^[\w-.]+$", "a-b.c", "a/b"),
            (r"^[.-\d]+$", "-.1", "/"),
            (r"^[\w-]+\@\_\e$", "a@_e", "a@_"),
            (r"^{[a-z]{2}}$", "{ab}", "{abc}"),
            (r"^a{,2}$", "a{,2}", "aa"),
            (r"^\<a\>$", "<a>", "a"),
            (r"^[^]{2}$", "a\n", "a"),
            (r"^[[\s-x]]$", "-]", "w]"),
        ] {
            let schema = ArgumentSchema::new(json!({"properties": {"a": {"pattern": pattern}}})).unwrap();
            assert_eq!(
                [fits, misfit].map(|it| schema.errors(&json!({"a": it})).is_empty()),
                [true, false],
                "{pattern}"
            );
        }
    }
}
