use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderName, HeaderValue};
use memchr::memmem;

use crate::oauth::OAuthClient;
use crate::setback::Setback;

/// A shorter secret would be found by chance in ordinary answers.
const SHORTEST_REDACTED: usize = 8;

/// Has no `Debug`, so that it cannot reach a log.
pub enum Credential {
    Fixed(Arc<Token>),
    OAuth(Box<OAuthClient>),
}

/// A secret, in the header that carries it.
pub struct Token {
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
        Token::new(header, prefix, secret).map(Self::Fixed)
    }

    /// The error is why there is none.
    pub async fn token(&self) -> Result<Arc<Token>, Setback> {
        match self {
            Self::Fixed(token) => Ok(token.clone()),
            Self::OAuth(client) => client.token().await,
        }
    }

    /// A tool has answered 401 to this token. Whether another is worth trying.
    pub(crate) async fn renew(&self, token: &Arc<Token>) -> bool {
        match self {
            Self::Fixed(_) => false,
            Self::OAuth(client) => client.discard(token).await,
        }
    }
}

impl Token {
    pub(crate) fn new(header: &str, prefix: &str, secret: &str) -> Option<Arc<Self>> {
        let mut value = HeaderValue::from_str(&format!("{prefix}{secret}")).ok()?;
        value.set_sensitive(true);
        Some(Arc::new(Self { header: header.parse().ok()?, value, secret: secret.to_owned() }))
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
