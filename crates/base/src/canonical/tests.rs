use serde_json::{Value, json};

use super::parse::{JsonError, MAX_DEPTH, parse};
use super::write::to_string;

fn canonical(text: &str) -> Result<String, JsonError> {
    parse(text.as_bytes()).map(|value| to_string(&value))
}

#[test]
fn keys_sort_by_utf16_units() {
    assert_eq!(canonical("{\"\u{fb33}\":1,\"\u{1f602}\":2}").unwrap(), "{\"\u{1f602}\":2,\"\u{fb33}\":1}");
}

#[test]
fn what_cannot_be_sent_as_written_is_refused() {
    for text in [r#"{"a":1,"\u0061":2}"#, r#""\ud800""#, r#""\udc00x""#, "1e-400", "[-1e19]", "1.00000000000000001"] {
        assert!(canonical(text).is_err(), "{text}");
    }
}

#[test]
fn zeros_around_a_number_are_not_significant() {
    assert_eq!(canonical("[1.500000000000000000000,0.0000000000000000000012,0e999]").unwrap(), "[1.5,1.2e-21,0]");
}

#[test]
fn numbers_and_brackets_in_strings_are_text() {
    let text = format!(r#"["\"1e400 {}\\"]"#, "[".repeat(100));
    assert_eq!(canonical(&text).unwrap(), text);
}

#[test]
fn nesting_stops_at_the_limit() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert!(canonical(&nested(MAX_DEPTH)).is_ok());
    assert!(matches!(canonical(&nested(MAX_DEPTH + 1)), Err(JsonError::TooDeep)));
}

#[test]
fn a_key_that_serde_json_reserves_is_plain_data() {
    let text = r#"{"$serde_json::private::RawValue":"1"}"#;
    assert_eq!(canonical(text).unwrap(), text);
}

fn random_value(random: &mut fastrand::Rng, depth: u8) -> Value {
    let text = |random: &mut fastrand::Rng| (0..random.usize(..4)).map(|_| random.char(..)).collect::<String>();
    match random.u8(..if depth == 0 { 5 } else { 7 }) {
        0 => json!(random.bool()),
        1 => json!(random.i64(..)),
        2 => json!(random.u64(..)),
        3 => json!((random.f64() - 0.5) * 10_f64.powi(random.i32(-30..15))),
        4 => json!(text(random)),
        5 => (0..random.usize(..4)).map(|_| random_value(random, depth - 1)).collect(),
        _ => (0..random.usize(..4)).map(|_| (text(random), random_value(random, depth - 1))).collect(),
    }
}

#[test]
fn the_canonical_form_is_a_fixed_point_that_keeps_the_value() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let value = random_value(&mut random, 3);
        let text = to_string(&value);
        assert_eq!(canonical(&serde_json::to_string_pretty(&value).unwrap()).unwrap(), text);
        assert_eq!(canonical(&text).unwrap(), text);
    }
}
