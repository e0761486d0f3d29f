use bytes::Bytes;
use http::{HeaderName, HeaderValue};
use memchr::memmem;

/// A shorter secret would be found by chance in ordinary answers.
const SHORTEST_REDACTED: usize = 8;

/// Has no `Debug`, so that it cannot reach a log.
pub struct Credential {
    pub(crate) header: HeaderName,
    pub(crate) value: HeaderValue,
    secret: String,
}

impl Credential {
    pub fn is_header_name(name: &str) -> bool {
        name.parse::<HeaderName>().is_ok() && !crate::request::is_reserved(name)
    }

    /// `None` if it cannot go into a header.
    pub fn new(header: &str, prefix: &str, secret: &str) -> Option<Self> {
        let mut value = HeaderValue::from_str(&format!("{prefix}{secret}")).ok()?;
        value.set_sensitive(true);
        Some(Self { header: header.parse().ok()?, value, secret: secret.to_owned() })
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
