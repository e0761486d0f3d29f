//! Looks through a call's arguments for content that a rule or an approver should know about.
//!
//! This is analysis of text alone, in linear time: nothing is run, resolved or contacted.

mod card;
mod finding;
mod git;
mod hidden;
mod link;
mod path;
mod secret;
mod shell;
mod shell_syntax;
mod sql;
mod sql_syntax;
mod words;

use serde_json::Value;

pub use self::finding::FINDINGS;
use self::finding::{Finding, Found};

#[cfg(test)]
mod tests;

/// The names of what the arguments' strings and keys contain, sorted and without repeats.
pub fn scan(arguments: &Value) -> Vec<&'static str> {
    let mut found = Found::default();
    scan_value(arguments, &mut found);
    FINDINGS.iter().zip(found.0).filter(|(_, is_present)| *is_present).map(|((name, _), _)| *name).collect()
}

fn scan_value(value: &Value, found: &mut Found) {
    match value {
        Value::String(text) => scan_text(text, found),
        Value::Array(items) => {
            for item in items {
                scan_value(item, found);
            }
            let strings = || items.iter().filter_map(Value::as_str);
            if items.iter().all(Value::is_string) && strings().any(shell::is_worth_reading) {
                shell::scan_argv(&strings().collect::<Vec<_>>(), found);
            }
        }
        Value::Object(members) => {
            for (key, member) in members {
                scan_text(key, found);
                scan_value(member, found);
            }
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

fn scan_text(text: &str, found: &mut Found) {
    found.note(Finding::CardNumber, card::has_number(text));
    found.note(Finding::PrivateKey, secret::has_private_key(text));
    found.note(Finding::Token, secret::has_token(text));
    found.note(Finding::SqlDestructive, sql::is_destructive(text));
    found.note(Finding::UrlInternal, link::has_internal_url(text));
    hidden::scan(text, found);
    path::scan(text, found);
    shell::scan(text, found);
    for literal in run_literals(text) {
        found.note(Finding::SqlDestructive, sql::is_destructive(literal));
        shell::scan(literal, found);
    }
}

/// The strings that program code hands whole to a database or a shell, as in `cursor.execute("…")`.
fn run_literals(text: &str) -> impl Iterator<Item = &str> {
    const RUNNERS: &[&str] = &["execute", "exec", "Exec", "execSync", "query", "system", "popen", "subprocess.run"];
    memchr::memchr_iter(b'(', text.as_bytes()).filter_map(move |open| {
        let (before, after) = (text.get(..open)?, text.get(open + 1..)?);
        if !RUNNERS.iter().any(|runner| before.ends_with(*runner)) {
            return None;
        }
        let quote = after.chars().next().filter(|quote| matches!(quote, '"' | '\'' | '`'))?;
        // Stopping at the next call's quote is what keeps a text full of calls linear.
        let (literal, rest) = after.get(1..)?.split_once(quote)?;
        rest.starts_with([')', ',']).then_some(literal)
    })
}
