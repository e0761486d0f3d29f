//! What an answer to a lookup is worth.

use keyturn_core::model::Reply;
use memchr::memmem;
use serde_json::Value;

use crate::client::MAX_BODY_BYTES;

/// A shorter one is on any page by chance.
const SHORTEST_NAME: usize = 4;
const LOOKED_AT_BYTES: usize = 64 << 10;
const LONGEST_NOTICE: usize = 400;
const SIGN_IN: [&str; 6] = ["password", "/login", "/signin", "/sign-in", "log in", "sign in"];
const OUTAGE: [&str; 7] =
    ["unavailable", "maintenance", "try again", "not found", "bad gateway", "server error", "too many requests"];

#[derive(Clone, Copy)]
pub enum Shown {
    Something,
    /// A 404 or a 410.
    Nothing,
    /// A refusal that the config declares for the tool that was asked.
    Refusal,
    /// Any other error, which only the readback's own conditions can read.
    Failure,
    /// An HTTP error that the config does not declare. It may be about the asking, so it says nothing of a job.
    Rejection,
    /// Not about the thing at all, such as a 401 or a sign-in page.
    Unusable,
}

pub fn of_error(status: u16) -> Shown {
    match status {
        404 | 410 => Shown::Nothing,
        0..=399 | 401 | 403 | 407 | 408 | 429 | 499.. => Shown::Unusable,
        _ => Shown::Rejection,
    }
}

/// Maintenance and sign-in pages come with a 200 too. So a web page counts only if it names what was sought, and not
/// just as the address to go back to.
pub fn is_stray(reply: &Reply, sought: &Value) -> bool {
    let start = String::from_utf8_lossy(&reply.body[..reply.body.len().min(LOOKED_AT_BYTES)]).trim().to_lowercase();
    let says = |words: &[&str]| words.iter().any(|it| start.contains(it));
    if reply.is_a_web_page || start.starts_with("<!doctype html") || start.starts_with("<html") {
        return says(&SIGN_IN) || says(&OUTAGE) || !names(reply, sought);
    }
    let is_broken_json = start.starts_with(['{', '[']) && reply.body.len() < MAX_BODY_BYTES;
    let is_a_notice = || start.len() <= LONGEST_NOTICE && (says(&OUTAGE) || says(&SIGN_IN));
    reply.is_undecoded || (reply.json().is_none() && ((is_broken_json && !is_json_lines(reply)) || is_a_notice()))
}

fn is_json_lines(reply: &Reply) -> bool {
    serde_json::Deserializer::from_slice(&reply.body).into_iter::<serde::de::IgnoredAny>().all(|line| line.is_ok())
}

fn names(reply: &Reply, sought: &Value) -> bool {
    match sought {
        Value::Object(arguments) => arguments.values().any(|value| names(reply, value)),
        Value::Array(items) => items.iter().any(|value| names(reply, value)),
        value => {
            let text = keyturn_base::canonical::text_of(value);
            text.len() >= SHORTEST_NAME && memmem::find(&reply.body, text.as_bytes()).is_some()
        }
    }
}
