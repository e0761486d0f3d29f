//! Asks an issuer for its receipt, in the envelope of OPA's Data API.

use std::time::Duration;

use keyturn_base::digest::Digest;
use keyturn_core::model::Document;

use crate::client::Endpoint;

/// The token that it gave, still unverified, or why it gave none.
pub async fn fetch_receipt(
    issuer: &Endpoint,
    document: &Document,
    policy: Digest,
    timeout: Duration,
) -> Result<String, String> {
    let (text, digest) = (String::from_utf8_lossy(document.bytes()), document.digest());
    let body = format!(r#"{{"input":{{"document":{text},"digest":"{digest}","policy":"{policy}"}}}}"#);
    let response = issuer.post(&[], body, timeout).await;
    let response = response.map_err(|setback| format!("the issuer did not answer: {}", setback.why))?;
    if !response.is_success() {
        return Err(format!("the issuer answered with status {}", response.status));
    }
    response.reply.json().unwrap_or_default()["result"]
        .as_str()
        .map(str::to_owned)
        .ok_or_else(|| "the issuer's `result` is not a signed receipt".to_owned())
}
