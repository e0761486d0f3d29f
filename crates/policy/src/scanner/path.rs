//! Paths that climb out of their directory, or that name a store of credentials.

use super::finding::{Finding, Found};
use super::words::is_one_of;

const SECRET_NAMES: &[&str] = &[".netrc", ".pgpass", ".npmrc", ".pypirc", ".git-credentials", ".gnupg", ".my.cnf"];
/// These count only in a path, since `server.key` alone may be a field in program code.
const KEY_FILES: &[&str] = &["server.key", "private.key", "tls.key", "key.pem", "privkey.pem", "terraform.tfstate"];
const SSH_KEYS: &[&str] = &["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"];
const SECRETS_BY_DIRECTORY: &[(&str, &[&str])] = &[
    ("etc", &["passwd", "shadow", "gshadow", "sudoers"]),
    (".aws", &["credentials"]),
    (".kube", &["config"]),
    (".docker", &["config.json"]),
    (".cargo", &["credentials", "credentials.toml"]),
    ("gcloud", &["credentials.db", "application_default_credentials.json"]),
    ("run", &["secrets"]),
];

pub(super) fn scan(text: &str, found: &mut Found) {
    if !text.bytes().any(|byte| matches!(byte, b'.' | b'/' | b'\\' | b'%')) && !text.starts_with("id_") {
        return;
    }
    // Among other words, two dots without a slash are punctuation.
    found.note(Finding::PathEscape, text == "..");
    let decoded = text.contains('%').then(|| percent_decoded(&percent_decoded(text)));
    for word in decoded.as_deref().unwrap_or(text).split(ends_path) {
        let has_separator = word.bytes().any(|byte| matches!(byte, b'/' | b'\\'));
        if has_separator || word.starts_with('.') || word.starts_with("id_") {
            found.note(Finding::PathEscape, has_separator && climbs_out(word));
            found.note(Finding::PathSecret, names_secret(word.trim_end_matches(['.', ';', '!'])));
        }
    }
}

fn ends_path(character: char) -> bool {
    matches!(character, '\0'..=' ' | '"' | '\'' | '`' | '=' | ':' | ',' | '(' | ')' | '<' | '>' | '|' | '&' | '?' | '@')
}

/// Decodes only what shapes a path, and the percent sign itself, which double encoding relies on.
fn percent_decoded(text: &str) -> String {
    const ESCAPES: [(&str, char); 5] = [("2e", '.'), ("2f", '/'), ("5c", '\\'), ("25", '%'), ("00", '\0')];
    let mut pieces = text.split('%');
    let mut decoded = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let escape = piece.split_at_checked(2).and_then(|(digits, rest)| {
            ESCAPES.iter().find(|(code, _)| digits.eq_ignore_ascii_case(code)).map(|(_, meant)| (*meant, rest))
        });
        let (character, rest) = escape.unwrap_or(('%', piece));
        decoded.push(character);
        decoded.push_str(rest);
    }
    decoded
}

fn segments(path: &str) -> impl Iterator<Item = &str> {
    path.split(['/', '\\']).filter(|segment| !matches!(*segment, "" | "."))
}

/// A relative path climbs out when it leaves where it starts, an absolute one when it leaves its first directory.
fn climbs_out(path: &str) -> bool {
    let floor = usize::from(path.starts_with(['/', '\\', '~', '$']));
    let mut depth = 0;
    for segment in segments(path) {
        // Some servers ignore what follows a semicolon in a segment.
        if segment != ".." && !segment.starts_with("..;") {
            depth += 1;
        } else if depth > floor {
            depth -= 1;
        } else {
            return true;
        }
    }
    false
}

fn names_secret(path: &str) -> bool {
    let is_public = path.ends_with(".pub") || path.ends_with("known_hosts");
    let (mut parent, mut is_under_proc) = ("", false);
    for name in segments(path) {
        let is_in_parent =
            |(directory, names): &(&str, &[&str])| parent.eq_ignore_ascii_case(directory) && is_one_of(name, names);
        if is_one_of(name, SECRET_NAMES)
            || is_one_of(name, KEY_FILES)
            || is_env_file(name)
            || (!is_public && (name.eq_ignore_ascii_case(".ssh") || is_one_of(name, SSH_KEYS)))
            || (is_under_proc && name == "environ")
            || SECRETS_BY_DIRECTORY.iter().any(is_in_parent)
        {
            return true;
        }
        is_under_proc |= name == "proc";
        parent = name;
    }
    false
}

fn is_env_file(name: &str) -> bool {
    const TEMPLATES: &[&str] = &["example", "sample", "template", "dist", "defaults"];
    name.split_at_checked(4).is_some_and(|(start, variant)| {
        start.eq_ignore_ascii_case(".env")
            && (variant.is_empty() || variant.starts_with('.'))
            && !variant.split('.').any(|part| is_one_of(part, TEMPLATES))
    })
}
