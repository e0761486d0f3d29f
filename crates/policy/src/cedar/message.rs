//! A rule's `@message`, in which `{facts.NAME.FIELD}` stands for that value. Any other brace is plain text.

use keyturn_base::text::{excerpt, reveal};
use keyturn_core::model::FactValues;

const OPENING: &str = "{facts.";
const VALUE_CHARS: usize = 200;

/// Each placeholder's offset, its whole text, and the names in it.
pub fn placeholders(message: &str) -> impl Iterator<Item = (usize, &str, &str)> {
    message.match_indices(OPENING).filter_map(|(at, _)| {
        let names = &message[at + OPENING.len()..];
        let names = Some(&names[..names.find('}')?]).filter(|names| !names.contains('{'))?;
        Some((at, &message[at..=at + OPENING.len() + names.len()], names))
    })
}

pub fn fill(message: &str, facts: &FactValues) -> String {
    let (mut filled, mut copied) = (String::new(), 0);
    for (at, written, names) in placeholders(message) {
        let value = names.split_once('.').and_then(|(fact, field)| facts.get(fact, field));
        let value = value.map_or("(none)".to_owned(), |value| excerpt(&value.to_string(), VALUE_CHARS));
        filled.extend([&message[copied..at], &reveal(&value.replace(['\n', '\t'], " "))]);
        copied = at + written.len();
    }
    filled + &message[copied..]
}
