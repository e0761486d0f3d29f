//! JSON as tools really write it. JavaScript cuts a string between a pair of surrogates, and Python writes `NaN`.

use std::borrow::Cow;

use crate::text::without_bom;

/// Makes half a surrogate pair U+FFFD, and a number that is not finite null. All else stays as it is written.
pub fn mend(text: &str) -> Cow<'_, str> {
    let text = without_bom(text);
    let (bytes, mut mended) = (text.as_bytes(), String::new());
    let (mut at, mut copied, mut is_in_string) = (0, 0, false);
    while let Some(&byte) = bytes.get(at) {
        let (length, replacement) = match byte {
            b'"' => {
                is_in_string = !is_in_string;
                (1, None)
            }
            b'\\' if is_in_string => match (code_unit(text, at), code_unit(text, at + 6)) {
                (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => (12, None),
                (Some(0xD800..=0xDFFF), _) => (6, Some("\\ufffd")),
                _ => (2, None),
            },
            b'-' | b'0'..=b'9' | b'N' | b'I' if !is_in_string => {
                let is_in_word = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
                let word = &text[at..at + bytes[at..].iter().take_while(is_in_word).count()];
                (word.len(), word.parse::<f64>().is_ok_and(|number| !number.is_finite()).then_some("null"))
            }
            _ => (1, None),
        };
        if let Some(replacement) = replacement {
            mended.extend([&text[copied..at], replacement]);
            copied = at + length;
        }
        at += length;
    }
    if copied == 0 { text.into() } else { (mended + &text[copied..]).into() }
}

fn code_unit(text: &str, at: usize) -> Option<u16> {
    u16::from_str_radix(text.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_what_json_cannot_hold_is_changed() {
        for (written, mended) in [
            (r#"["\ud83d", "\ude00\ud83d\ude00", "\\ud83d"]"#, r#"["\ufffd", "\ufffd\ud83d\ude00", "\\ud83d"]"#),
            (r#"{"NaN": NaN, "b": [-Infinity, 1e999, -1.5e3]}"#, r#"{"NaN": null, "b": [null, null, -1.5e3]}"#),
            (
                "\u{feff}[\"é\\\"NaN\", 123456789012345678901234567890]",
                "[\"é\\\"NaN\", 123456789012345678901234567890]",
            ),
            ("\"\\é", "\"\\é"),
        ] {
            assert_eq!(super::mend(written), mended);
        }
    }
}
