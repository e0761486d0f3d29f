//! A secret on its way to a server.

use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderName, HeaderValue};
use memchr::memmem;

/// A shorter secret would be found by chance in ordinary answers.
const SHORTEST_REDACTED: usize = 8;

/// A secret, in the header that carries it.
pub struct Token {
    pub(crate) header: HeaderName,
    pub(crate) value: HeaderValue,
    secret: String,
}

impl Token {
    pub(crate) fn new(header: &str, prefix: &str, secret: &str) -> Option<Arc<Self>> {
        Some(Self::hiding(header.parse().ok()?, HeaderValue::from_str(&format!("{prefix}{secret}")).ok()?, secret))
    }

    pub(super) fn hiding(header: HeaderName, mut value: HeaderValue, secret: &str) -> Arc<Self> {
        value.set_sensitive(true);
        Arc::new(Self { header, value, secret: secret.to_owned() })
    }

    /// A tool may echo what it was sent, and its answer goes to the agent.
    pub(crate) fn redact(&self, body: Bytes) -> Bytes {
        if self.secret.len() < SHORTEST_REDACTED || memmem::find(&body, self.secret.as_bytes()).is_none() {
            return body;
        }
        let (mut clean, mut copied) = (Vec::with_capacity(body.len()), 0);
        for at in memmem::find_iter(&body, &self.secret) {
            clean.extend_from_slice(&body[copied..at]);
            clean.extend_from_slice(b"[redacted]");
            copied = at + self.secret.len();
        }
        clean.extend_from_slice(&body[copied..]);
        clean.into()
    }
}
