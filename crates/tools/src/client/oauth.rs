//! OAuth 2.0 client credentials (RFC 6749, section 4.4). A token is kept until shortly before it expires.

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use keyturn_base::canonical::text_of;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::endpoint::Endpoint;
use super::setback::{Backoff, Setback};
use super::token::Token;
use crate::template::encode;

const TIMEOUT: Duration = Duration::from_secs(10);
const ASSUMED_LIFE: Duration = Duration::from_secs(300);
const LONGEST_LIFE_SECONDS: u64 = 24 * 3600;
/// The standard's own, which are safe to repeat. Anything else in an answer may quote the secret.
const ERRORS: [&str; 8] = [
    "invalid_request",
    "invalid_client",
    "invalid_grant",
    "unauthorized_client",
    "unsupported_grant_type",
    "invalid_scope",
    "invalid_target",
    "access_denied",
];

/// The `oauth` table of a credential.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `token_url`, `client_id` and `secret_env`")]
pub struct OAuthSpec {
    /// Where tokens are fetched.
    pub token_url: String,
    /// The gate's id at that server.
    pub client_id: String,
    /// The variable that holds the client secret.
    pub secret_env: String,
    /// The scopes to ask for, separated by spaces.
    pub scope: Option<String>,
    /// The API that the token is for, as Auth0 asks for it.
    pub audience: Option<String>,
    /// The API that the token is for, as RFC 8707 asks for it.
    pub resource: Option<String>,
    /// Where the client's id and secret go: `header` (HTTP Basic) by default, or `body`.
    #[serde(default)]
    pub secret_in: SecretPlace,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SecretPlace {
    #[default]
    Header,
    Body,
}

pub struct OAuthClient {
    endpoint: Endpoint,
    authorization: Option<String>,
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
    backoff: Backoff,
}

impl OAuthClient {
    /// `None` if the token's URL is not valid.
    pub fn new(spec: &OAuthSpec, secret: &str, header: &str, prefix: &str) -> Option<Self> {
        let in_body = spec.secret_in == SecretPlace::Body;
        let fields = [
            ("grant_type", Some("client_credentials")),
            ("scope", spec.scope.as_deref()),
            ("audience", spec.audience.as_deref()),
            ("resource", spec.resource.as_deref()),
            ("client_id", in_body.then_some(spec.client_id.as_str())),
            ("client_secret", in_body.then_some(secret)),
        ];
        let fields = fields.into_iter().filter_map(|(name, value)| Some(format!("{name}={}", encode(value?))));
        let basic = STANDARD.encode(format!("{}:{}", encode(&spec.client_id), encode(secret)));
        Some(Self {
            endpoint: Endpoint::new(&spec.token_url).ok()?,
            authorization: (!in_body).then(|| format!("Basic {basic}")),
            form: fields.collect::<Vec<_>>().join("&"),
            header: header.to_owned(),
            prefix: prefix.to_owned(),
            kept: Mutex::default(),
        })
    }

    pub(crate) async fn token(&self) -> Result<Arc<Token>, Setback> {
        let mut kept = self.kept.lock().await;
        if let Some((token, _)) = kept.token.as_ref().filter(|(_, until)| Instant::now() < *until) {
            return Ok(token.clone());
        }
        kept.backoff.check()?;
        let fetched = self.fetch().await;
        let fetched =
            fetched.map_err(|it| Setback { why: format!("its OAuth server gave no token: {}", it.why), ..it });
        let fetched = kept.backoff.note(fetched)?;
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

    async fn fetch(&self) -> Result<(Arc<Token>, Instant), Setback> {
        let asked_at = Instant::now();
        let mut headers = vec![("content-type", "application/x-www-form-urlencoded")];
        headers.extend(self.authorization.as_deref().map(|value| ("authorization", value)));
        let response = self.endpoint.post(&headers, self.form.clone(), TIMEOUT).await?;
        let answer = response.reply.json().unwrap_or_default();
        let secret = answer["access_token"].as_str().filter(|_| response.is_success());
        let token = secret.and_then(|secret| Token::new(&self.header, &self.prefix, secret)).ok_or_else(|| {
            let error = ERRORS.iter().find(|error| answer["error"] == **error).unwrap_or(&"no usable access_token");
            Setback { why: format!("status {}, {error}", response.status), retry_after: response.retry_after() }
        })?;
        let life = text_of(&answer["expires_in"])
            .parse()
            .map_or(ASSUMED_LIFE, |seconds: u64| Duration::from_secs(seconds.min(LONGEST_LIFE_SECONDS)));
        Ok((token, asked_at + life * 9 / 10))
    }
}
