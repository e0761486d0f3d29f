//! SQL that drops something or touches every row.
//!
//! The parser decides whether words are SQL or prose. It sees only a statement's head, so that no input builds a deep
//! tree; the condition, which may be of any length, is judged by its tokens.

use sqlparser::dialect::{Dialect, MsSqlDialect, MySqlDialect, PostgreSqlDialect};
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

use super::sql_syntax::{Quoting, Tokens, outside_parentheses, until_unmatched};
use super::words::is_one_of;

const VERBS: &[&str] = &["drop", "truncate", "alter", "delete", "update"];
const OTHER_OPENINGS: &[&str] = &["select", "insert", "with", "create", "explain", "values", "merge", "begin"];
const DETERMINERS: &[&str] = &["the", "my", "our", "your", "his", "her", "their", "this", "that", "these", "those"];
const MOST_HEAD_TOKENS: usize = 128;
const LONGEST_TOKEN: usize = 256;
/// The parser backtracks, so its depth must stay small.
const DEEPEST_HEAD: usize = 8;
const DEEPEST_CONDITION: usize = 32;
/// A text with more would-be destructive statements than this is reported unread.
const MOST_PARSES: usize = 256;

pub(super) fn is_destructive(text: &str) -> bool {
    if !has_leading_verb(text) {
        return false;
    }
    let mut parses = 0;
    is_destructive_script(text, &mut parses) || has_destructive_section(text, &mut parses)
}

/// Reads again what follows each divider, where a statement can start without a semicolon before it.
fn has_destructive_section(text: &str, parses: &mut usize) -> bool {
    let lines: Vec<&str> = text.lines().collect();
    lines.iter().any(|line| is_divider(line))
        && lines.split(|line| is_divider(line)).any(|section| is_destructive_script(&section.join("\n"), parses))
}

/// A Markdown fence, the end of a batch for SQL Server, or the usual start of a here-document.
fn is_divider(line: &str) -> bool {
    let line = line.trim();
    let opens_document = |(_, name): (&str, &str)| is_one_of(name.trim_matches([' ', '-', '\'', '"']), &["eof", "sql"]);
    line.starts_with("```") || line.eq_ignore_ascii_case("go") || line.split_once("<<").is_some_and(opens_document)
}

fn is_destructive_script(text: &str, parses: &mut usize) -> bool {
    let mut is_sql = false;
    for quoting in [Quoting::Postgres, Quoting::MySql] {
        if has_destructive_statement(Tokens::new(text, quoting), parses) {
            return true;
        }
        let opening = Tokens::new(text, quoting).find(|token| *token != "(").unwrap_or_default();
        is_sql |= is_one_of(opening, VERBS) || is_one_of(opening, OTHER_OPENINGS);
    }
    // What is no statement itself may be a value that breaks out of the quotes it will be put in.
    !is_sql
        && ['\'', '"'].into_iter().filter_map(|quote| text.split_once(quote)).any(|(_, outside)| {
            [Quoting::Postgres, Quoting::MySql].into_iter().any(|quoting| {
                has_destructive_statement(Tokens::new(outside, quoting).skip_while(|token| *token != ";"), parses)
            })
        })
}

/// Whether a verb stands where a statement could start, and not just after another word as it does in prose.
fn has_leading_verb(text: &str) -> bool {
    let (mut start, mut could_open) = (0, true);
    for (end, byte) in text.bytes().chain([b' ']).enumerate().filter(|(_, byte)| !byte.is_ascii_alphabetic()) {
        if let Some(word) = text.get(start..end).filter(|word| !word.is_empty()) {
            if could_open && byte != b'_' && is_one_of(word, VERBS) {
                return true;
            }
            could_open = is_one_of(word, &["analyze", "begin", "null"]);
        }
        could_open |= byte != b' ';
        start = end + 1;
    }
    false
}

fn has_destructive_statement<'a>(tokens: impl Iterator<Item = &'a str>, parses: &mut usize) -> bool {
    let mut statement = Vec::new();
    for token in tokens.chain([";"]) {
        if token != ";" {
            statement.push(token);
        } else if has_destructive_part(&statement, parses) {
            return true;
        } else {
            statement.clear();
        }
    }
    false
}

/// Looks at the statement itself, or at those that a `WITH`, a block or an `EXPLAIN ANALYZE` runs.
fn has_destructive_part(statement: &[&str], parses: &mut usize) -> bool {
    let Some(opening) = statement.first() else { return false };
    let runs_others = is_one_of(opening, &["with", "begin", "if"])
        || (opening.eq_ignore_ascii_case("explain") && statement.iter().any(|token| is_one_of(token, &["analyze"])));
    let mut at = 0_usize;
    while let Some(token) = statement.get(at) {
        let could_open =
            at == 0 || (runs_others && is_one_of(statement[at - 1], &["(", ")", "analyze", "begin", "null"]));
        if could_open && is_one_of(token, VERBS) {
            let part = until_unmatched(&statement[at..]);
            if let Some(head) = destructive_head(part) {
                *parses += 1;
                if *parses > MOST_PARSES || is_statement(&head) {
                    return true;
                }
            }
            at += part.len();
        } else {
            at += 1;
        }
    }
    false
}

/// What must parse for these tokens to be destructive, or nothing if they are harmless either way.
fn destructive_head<'a>(tokens: &[&'a str]) -> Option<Vec<&'a str>> {
    let [verb, second, others @ ..] = tokens else { return None };
    let mut clauses = tokens.splitn(2, outside_parentheses(&["where"]));
    let head = clauses.next()?;
    let spares_rows = clauses.next().is_some_and(|rest| {
        let condition = rest.split(outside_parentheses(&["returning", "order", "limit"])).next().unwrap_or_default();
        !is_always_true(condition, 0)
    });
    if verb.eq_ignore_ascii_case("update") {
        let set = head.iter().position(outside_parentheses(&["set"])).filter(|_| !spares_rows)?;
        let equals = set + head[set..].iter().position(|token| *token == "=")?;
        // The values say nothing about which rows change.
        return Some(head[..=equals].iter().copied().chain(["1"]).collect());
    }
    let is_candidate = if verb.eq_ignore_ascii_case("delete") {
        // "Delete from my booking" and "delete bag from booking" both parse.
        let names_table = if second.eq_ignore_ascii_case("from") {
            others.first().is_some_and(|table| !is_one_of(table, DETERMINERS))
        } else {
            others.contains(second)
        };
        names_table && !spares_rows
    } else {
        // `DROP NOT NULL` and `DROP DEFAULT` lose no data.
        let drops_data =
            |(token, next): (&&str, &&str)| token.eq_ignore_ascii_case("drop") && !is_one_of(next, &["not", "default"]);
        !verb.eq_ignore_ascii_case("alter") || others.iter().zip(others.iter().skip(1)).any(drops_data)
    };
    is_candidate.then(|| head.to_vec())
}

fn is_statement(head: &[&str]) -> bool {
    let shortened =
        head.iter().take(MOST_HEAD_TOKENS).map(|token| if token.len() > LONGEST_TOKEN { "x" } else { *token });
    let sql = shortened.collect::<Vec<_>>().join(" ");
    let is_cut = head.len() > MOST_HEAD_TOKENS;
    let is_in_capitals = head.iter().take(2).all(|token| is_capitals(token));
    let dialects: [&dyn Dialect; 3] = [&PostgreSqlDialect {}, &MySqlDialect {}, &MsSqlDialect {}];
    dialects.into_iter().any(|dialect| match token_after_statement(dialect, &sql) {
        Ok(Token::EOF) | Err(ParserError::RecursionLimitExceeded) => true,
        // An option that the parser does not know, such as `WITH (FORCE)`.
        Ok(Token::Word(word)) => is_in_capitals && is_capitals(&word.value),
        Ok(_) => false,
        Err(error) => is_cut && error.to_string().contains("found: EOF"),
    })
}

fn token_after_statement(dialect: &dyn Dialect, sql: &str) -> Result<Token, ParserError> {
    let mut parser = Parser::new(dialect).with_recursion_limit(DEEPEST_HEAD).try_with_sql(sql)?;
    parser.parse_statement()?;
    Ok(parser.peek_token().token)
}

fn is_capitals(word: &str) -> bool {
    word.bytes().all(|byte| byte.is_ascii_uppercase())
}

fn is_always_true(condition: &[&str], depth: usize) -> bool {
    // What is nested too deeply to read is not known to spare any row.
    depth > DEEPEST_CONDITION
        || condition
            .split(outside_parentheses(&["or"]))
            .any(|alternative| alternative.split(outside_parentheses(&["and"])).all(|term| is_true_term(term, depth)))
}

fn is_true_term(term: &[&str], depth: usize) -> bool {
    match term {
        ["(", inner @ .., ")"] => until_unmatched(inner).len() == inner.len() && is_always_true(inner, depth + 1),
        [value] => value.eq_ignore_ascii_case("true") || number(value).is_some_and(|value| value != 0),
        [not, value] => not.eq_ignore_ascii_case("not") && is_one_of(value, &["false", "0"]),
        [left, operator, right] => is_true_comparison(left, operator, right),
        _ => false,
    }
}

fn is_true_comparison(left: &str, operator: &str, right: &str) -> bool {
    match (number(left), operator, number(right)) {
        (Some(left), "<" | "<=", Some(right)) if left < right => true,
        (Some(left), ">" | ">=", Some(right)) if left > right => true,
        (Some(left), "<>" | "!=", Some(right)) => left != right,
        _ if operator.eq_ignore_ascii_case("like") && right == "'%'" => true,
        _ => left == right && !is_one_of(left, &["?", "null"]) && is_one_of(operator, &["=", "==", "<=", ">=", "like"]),
    }
}

fn number(token: &str) -> Option<u64> {
    token.parse().ok()
}
