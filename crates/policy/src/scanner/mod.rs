//! Looks through a call's arguments for content that a rule or an approver should know about.
//!
//! This is analysis of text alone, in linear time: nothing is run, resolved or contacted.

mod card;
mod git;
mod hidden;
mod link;
mod path;
mod secret;
mod shell;
mod shell_syntax;
mod sql;
mod sql_syntax;
#[cfg(test)]
mod tests;

use serde_json::Value;

/// Each finding's name and what it means, sorted by name.
pub const FINDINGS: &[(&str, &str)] = &[
    ("card.number", "The arguments contain what looks like a payment card number."),
    ("git.destructive", "A git command would discard work or rewrite history."),
    ("path.escape", "A path uses `..` to climb out of its directory."),
    ("path.secret", "A path names a file that usually holds credentials."),
    ("secret.private_key", "The arguments contain a private key."),
    ("secret.token", "The arguments contain what looks like an API token."),
    ("shell.destructive", "A shell command would destroy data, stop a machine or run downloaded code."),
    ("sql.destructive", "An SQL statement would drop something, or delete or change every row of a table."),
    ("text.bidi", "The text has characters that make it show in a different order than it is read by a program."),
    ("text.invisible", "The text has characters that do not show."),
    ("url.internal", "A URL points at this machine, a private network or a local file."),
];

/// In the order of `FINDINGS`.
#[derive(Clone, Copy)]
enum Finding {
    CardNumber,
    GitDestructive,
    PathEscape,
    PathSecret,
    PrivateKey,
    Token,
    ShellDestructive,
    SqlDestructive,
    TextBidi,
    TextInvisible,
    UrlInternal,
}

#[derive(Default)]
struct Found([bool; FINDINGS.len()]);

impl Found {
    fn note(&mut self, finding: Finding, is_present: bool) {
        self.0[finding as usize] |= is_present;
    }
}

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

/// Whether `word` is among `choices`, whatever its case.
fn is_one_of(word: &str, choices: &[&str]) -> bool {
    choices.iter().any(|choice| word.eq_ignore_ascii_case(choice))
}

/// Whether a command has one of the short options `letters`, alone or bundled, or the option `--long`.
fn has_option(arguments: &[&str], letters: &str, long: &str) -> bool {
    arguments.iter().take_while(|argument| **argument != "--").any(|argument| match argument.strip_prefix("--") {
        // GNU tools and git take the start of a long option for the whole.
        Some(name) => long.starts_with(name),
        None => argument.strip_prefix('-').is_some_and(|bundle| bundle.chars().any(|letter| letters.contains(letter))),
    })
}

/// What follows a command's leading options, of which those in `with_value` take the next word too.
fn after_options<'a, 'b>(mut arguments: &'a [&'b str], with_value: &[&str]) -> &'a [&'b str] {
    while let Some(option) = arguments.first().filter(|argument| argument.starts_with('-')) {
        let width = if with_value.contains(option) { 2 } else { 1 };
        arguments = arguments.get(width..).unwrap_or_default();
    }
    arguments
}
