//! What the scanner can find.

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
pub(super) enum Finding {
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
pub(super) struct Found(pub(super) [bool; FINDINGS.len()]);

impl Found {
    pub(crate) fn note(&mut self, finding: Finding, is_present: bool) {
        self.0[finding as usize] |= is_present;
    }
}
