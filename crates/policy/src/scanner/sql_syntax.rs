//! Cuts SQL into tokens that borrow from it, so that only a statement's bounded head need reach the parser.
//!
//! The parser's own tokenizer would copy every token of a large text, and fails on the broken quotes of an injection.

/// Databases disagree on where strings and comments end, and a statement can hide in the difference.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Quoting {
    Postgres,
    MySql,
}

/// The tokens of a text, without its spaces and comments.
pub(super) struct Tokens<'a> {
    rest: &'a str,
    quoting: Quoting,
    /// Inside `/*! … */`, which MySQL runs.
    is_in_live_comment: bool,
}

impl<'a> Tokens<'a> {
    pub(super) fn new(text: &'a str, quoting: Quoting) -> Self {
        Self { rest: text, quoting, is_in_live_comment: false }
    }

    fn comment_length(&mut self) -> Option<usize> {
        let is_mysql = self.quoting == Quoting::MySql;
        let bytes = self.rest.as_bytes();
        let line = || memchr::memchr2(b'\n', b'\r', bytes).unwrap_or(bytes.len());
        match bytes {
            [b'-', b'-', after @ ..] if !is_mysql || after.first().is_none_or(u8::is_ascii_whitespace) => Some(line()),
            [b'#', ..] if is_mysql => Some(line()),
            [b'/', b'*', b'!', version @ ..] if is_mysql => {
                self.is_in_live_comment = true;
                Some(3 + run_length(version, |byte| byte.is_ascii_digit()))
            }
            [b'*', b'/', ..] if self.is_in_live_comment => {
                self.is_in_live_comment = false;
                Some(2)
            }
            [b'/', b'*', ..] => Some(block_comment_length(bytes, !is_mysql)),
            _ => None,
        }
    }

    fn token_length(&self) -> usize {
        let is_mysql = self.quoting == Quoting::MySql;
        let bytes = self.rest.as_bytes();
        let word = || run_length(bytes, is_word_byte);
        match bytes {
            [quote @ (b'\'' | b'"' | b'`'), body @ ..] => 1 + quoted_length(body, *quote, is_mysql && *quote != b'`'),
            [b'E' | b'e', b'\'', body @ ..] => 2 + quoted_length(body, b'\'', true),
            [b'$', ..] if !is_mysql => dollar_quoted_length(self.rest).unwrap_or_else(word),
            [b'<' | b'>' | b'!' | b'=', b'=', ..] | [b'<', b'>', ..] | [b':', b':', ..] => 2,
            _ => word().max(1),
        }
    }
}

impl<'a> Iterator for Tokens<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        loop {
            self.rest =
                self.rest.trim_start_matches(|character: char| character.is_whitespace() || character == '\u{feff}');
            let Some(length) = self.comment_length() else { break };
            self.rest = self.rest.get(length..)?;
        }
        let (token, rest) = self.rest.split_at_checked(self.token_length())?;
        self.rest = rest;
        Some(token)
    }
}

/// Every byte of a character beyond ASCII is one, so no token ends within a character.
fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'.' | b'@') || !byte.is_ascii()
}

fn run_length(bytes: &[u8], belongs: impl Fn(u8) -> bool) -> usize {
    bytes.iter().take_while(|byte| belongs(**byte)).count()
}

/// Up to and with the closing quote, or everything if there is none.
fn quoted_length(body: &[u8], quote: u8, backslash_escapes: bool) -> usize {
    let mut at = 0_usize;
    while let Some(&byte) = body.get(at) {
        let is_escape = (backslash_escapes && byte == b'\\') || (byte == quote && body.get(at + 1) == Some(&quote));
        if byte == quote && !is_escape {
            return at + 1;
        }
        at += if is_escape { 2 } else { 1 };
    }
    body.len()
}

fn dollar_quoted_length(text: &str) -> Option<usize> {
    let tag = run_length(text.as_bytes().get(1..)?, |byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let (delimiter, body) = text.split_at_checked(tag + 2).filter(|(delimiter, _)| delimiter.ends_with('$'))?;
    Some(body.find(delimiter).map_or(text.len(), |end| end + 2 * delimiter.len()))
}

fn block_comment_length(bytes: &[u8], nests: bool) -> usize {
    let (mut at, mut depth) = (2_usize, 1_usize);
    while depth > 0 {
        match bytes.get(at..at + 2) {
            Some([b'*', b'/']) => (at, depth) = (at + 2, depth - 1),
            Some([b'/', b'*']) if nests => (at, depth) = (at + 2, depth + 1),
            Some(_) => at += 1,
            None => return bytes.len(),
        }
    }
    at
}

/// A test to give each token in turn, which holds for `keywords` that stand outside all parentheses.
pub(super) fn outside_parentheses(keywords: &'static [&'static str]) -> impl FnMut(&&str) -> bool {
    let mut depth = 0_isize;
    move |token: &&str| {
        depth += nesting(token);
        depth == 0 && super::words::is_one_of(token, keywords)
    }
}

/// The tokens before the first parenthesis that closes one they did not open.
pub(super) fn until_unmatched<'a, 'b>(tokens: &'a [&'b str]) -> &'a [&'b str] {
    let mut depth = 0_isize;
    let end = tokens.iter().position(|token| {
        depth += nesting(token);
        depth < 0
    });
    &tokens[..end.unwrap_or(tokens.len())]
}

fn nesting(token: &str) -> isize {
    isize::from(token == "(") - isize::from(token == ")")
}
