use keyturn_base::canonical::{equal, parse, to_string};
use serde_json::Value;

/// What is accepted is JSON, keeps its value, and has a canonical form that is accepted as it is.
pub fn check(input: &[u8]) -> Option<()> {
    let value = parse(input).ok()?;
    let text = to_string(&value);
    let again = parse(text.as_bytes()).ok();
    assert_eq!(again.as_ref().map(to_string).as_ref(), Some(&text));
    // serde_json gives keys of its own a meaning, so it is no judge of them.
    if !text.contains("$serde_json") {
        assert!(serde_json::from_slice::<Value>(input).is_ok_and(|other| equal(&other, &value)));
    }
    Some(())
}

#[test]
fn holds_for_mixtures() {
    const KEY: &[&str] = &["\"a\":", "\"\\u0061\":", "\"é\":", "\"\\ud83d\\ude02\" :", "\"\":"];
    const START: &[&str] = &["0", "-0", "1", "9007199254740993", "18446744073709551615", "-9223372036854775809", "0.1"];
    const END: &[&str] = &["", "", "", "0", ".50", "e21", "E-7", "e400"];
    const OTHER: &[&str] = &["null", "[[], {}]", "\"\\ud800\"", "\"\\u001f\\\\\"", "\"1e400\"", "true,"];
    crate::check_mixtures(check, &[&["{", " {"], KEY, START, END, &[","], KEY, OTHER, &["}", "}\r\n"]], 3000);
}
