//! OAuth 2.0 client credentials (RFC 6749, section 4.4). A token is kept until shortly before it expires.

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use keyturn_core::canonical::text_of;
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::credential::Token;
use crate::endpoint::Endpoint;
use crate::template::encode;

const TIMEOUT: Duration = Duration::from_secs(10);
const ASSUMED_LIFE: Duration = Duration::from_secs(300);
const LONGEST_LIFE_SECONDS: u64 = 24 * 3600;
/// The standard's own, which are safe to repeat. Anything else in an answer may quote the secret.
const ERRORS: [&str; 6] = [
    "invalid_request",
    "invalid_client",
    "invalid_grant",
    "unauthorized_client",
    "unsupported_grant_type",
    "invalid_scope",
];

pub struct OAuthClient {
    endpoint: Endpoint,
    authorization: String,
    form: String,
    header: String,
    prefix: String,
    /// Held during a fetch, so that calls which start together share one token.
    kept: Mutex<Kept>,
}

#[derive(Default)]
struct Kept {
    token: Option<(Arc<Token>, Instant)>,
    /// When a token was last turned down.
    discarded_at: Option<Instant>,
}

impl OAuthClient {
    pub fn new(
        endpoint: Endpoint,
        client_id: &str,
        secret: &str,
        scope: Option<&str>,
        header: &str,
        prefix: &str,
    ) -> Self {
        let scope = scope.map(|scope| format!("&scope={}", encode(scope))).unwrap_or_default();
        Self {
            endpoint,
            authorization: format!("Basic {}", STANDARD.encode(format!("{}:{}", encode(client_id), encode(secret)))),
            form: format!("grant_type=client_credentials{scope}"),
            header: header.to_owned(),
            prefix: prefix.to_owned(),
            kept: Mutex::default(),
        }
    }

    pub(crate) async fn token(&self) -> Result<Arc<Token>, String> {
        let mut kept = self.kept.lock().await;
        if let Some((token, _)) = kept.token.as_ref().filter(|(_, until)| Instant::now() < *until) {
            return Ok(token.clone());
        }
        let fetched = self.fetch().await.map_err(|why| format!("its OAuth server gave no token: {why}"))?;
        Ok(kept.token.insert(fetched).0.clone())
    }

    /// A token may be revoked early. If its successor is turned down as well, the refusal is meant.
    pub(crate) async fn discard(&self, token: &Arc<Token>) -> bool {
        let mut kept = self.kept.lock().await;
        if kept.token.take_if(|(current, _)| Arc::ptr_eq(current, token)).is_none() {
            return true;
        }
        kept.discarded_at.replace(Instant::now()).is_none_or(|earlier| earlier.elapsed() > TIMEOUT)
    }

    async fn fetch(&self) -> Result<(Arc<Token>, Instant), String> {
        let asked_at = Instant::now();
        let headers =
            [("authorization", self.authorization.as_str()), ("content-type", "application/x-www-form-urlencoded")];
        let reply = self.endpoint.post(&headers, self.form.clone(), TIMEOUT).await?.reply;
        let answer: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
        let secret = answer["access_token"].as_str().filter(|_| (200..300).contains(&reply.status));
        let token = secret.and_then(|secret| Token::new(&self.header, &self.prefix, secret)).ok_or_else(|| {
            let error = ERRORS.iter().find(|error| answer["error"] == **error).unwrap_or(&"no usable access_token");
            format!("status {}, {error}", reply.status)
        })?;
        let life = text_of(&answer["expires_in"])
            .parse()
            .map_or(ASSUMED_LIFE, |seconds: u64| Duration::from_secs(seconds.min(LONGEST_LIFE_SECONDS)));
        Ok((token, asked_at + life * 9 / 10))
    }
}
