//! How a word is compared.

/// With fewer digits, an amount or an order's number would find ids by chance.
pub(super) const SHORTEST_ID_PREFIX: usize = 6;

pub(super) fn begins_id(word: &str, id: &str) -> bool {
    word.len() >= SHORTEST_ID_PREFIX && id.starts_with(word)
}

pub(super) fn is_hexadecimal(word: &str) -> bool {
    word.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Letter by letter, so that a part of a text folds as it does in the whole. Greek's final sigma would not.
pub(super) fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    text.chars().flat_map(char::to_lowercase).map(|content| if content == 'ς' { 'σ' } else { content }).collect()
}
