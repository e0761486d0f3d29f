//! Canonical JSON: RFC 8785, except that an integer that fits in 64 bits keeps all its digits.

mod parse;
mod write;

pub use parse::{JsonError, MAX_DEPTH, parse, parse_stored};
pub use write::{equal, text_of, to_string};

#[cfg(test)]
mod tests;
