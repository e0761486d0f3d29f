//! Posts a notice, signed as Standard Webhooks says.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use keyturn_core::time::Time;
use ring::hmac;

use crate::endpoint::Endpoint;

const TIMEOUT: Duration = Duration::from_secs(15);

pub struct WebhookSecret(hmac::Key);

pub struct Undelivered {
    pub why: String,
    pub retry_after: Option<Duration>,
}

impl WebhookSecret {
    /// Base64, with or without `whsec_` before it, as every verifying library takes it.
    pub fn new(text: &str) -> Option<Self> {
        let bytes = STANDARD.decode(text.strip_prefix("whsec_").unwrap_or(text)).ok();
        bytes.filter(|bytes| !bytes.is_empty()).map(|bytes| Self(hmac::Key::new(hmac::HMAC_SHA256, &bytes)))
    }

    fn sign(&self, id: &str, timestamp: &str, body: &str) -> String {
        format!("v1,{}", STANDARD.encode(hmac::sign(&self.0, format!("{id}.{timestamp}.{body}").as_bytes())))
    }
}

pub async fn post_webhook(
    to: &Endpoint,
    secret: Option<&WebhookSecret>,
    id: &str,
    body: String,
    now: Time,
) -> Result<(), Undelivered> {
    let timestamp = now.seconds().to_string();
    let signature = secret.map(|secret| secret.sign(id, &timestamp, &body));
    let mut headers = vec![("webhook-id", id), ("webhook-timestamp", &timestamp)];
    headers.extend(signature.as_deref().map(|signature| ("webhook-signature", signature)));
    let response = to.post(&headers, body, TIMEOUT).await.map_err(|why| Undelivered { why, retry_after: None })?;
    match response.reply.status {
        200..=299 => Ok(()),
        status => Err(Undelivered {
            why: format!("it answered with status {status}"),
            retry_after: response.retry_after(now),
        }),
    }
}
