//! Asks an issuer for its receipt, in the envelope of OPA's Data API.

use std::time::Duration;

use keyturn_core::digest::Digest;
use keyturn_core::document::Document;
use serde_json::Value;

use crate::endpoint::Endpoint;

/// The token that it gave, still unverified, or why it gave none.
pub async fn fetch_receipt(
    issuer: &Endpoint,
    document: &Document,
    policy: Digest,
    timeout: Duration,
) -> Result<String, String> {
    let (text, digest) = (String::from_utf8_lossy(document.bytes()), document.digest());
    let body = format!(r#"{{"input":{{"document":{text},"digest":"{digest}","policy":"{policy}"}}}}"#);
    let reply = issuer.post(&[], body, timeout).await.map_err(|why| format!("the issuer did not answer: {why}"))?.reply;
    if !(200..300).contains(&reply.status) {
        return Err(format!("the issuer answered with status {}", reply.status));
    }
    let answer: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
    answer["result"]
        .as_str()
        .map(str::to_owned)
        .ok_or_else(|| "the issuer's `result` is not a signed receipt".to_owned())
}
