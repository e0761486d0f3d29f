//! Asks an issuer for its receipt, in the envelope of OPA's Data API.

use std::time::Duration;

use http::header::CONTENT_TYPE;
use http::{HeaderValue, Method};
use keyturn_core::call::Answer;
use keyturn_core::digest::Digest;
use keyturn_core::document::Document;
use serde_json::Value;

use crate::request::{Request, usual_headers};
use crate::transport::Transport;

pub struct IssuerEndpoint {
    url: String,
    transport: Transport,
}

impl IssuerEndpoint {
    pub fn new(url: &str) -> Result<Self, String> {
        let is_plain = |url: &url::Url| matches!(url.scheme(), "http" | "https") && !url.authority().contains('@');
        let url =
            url::Url::parse(url).ok().filter(is_plain).ok_or("it is not an http or https URL with no password")?;
        Ok(Self { transport: Transport::new(url.scheme() == "https", None)?, url: url.into() })
    }

    /// The token that it gave, still unverified, or why it gave none.
    pub async fn fetch(&self, document: &Document, policy: Digest, timeout: Duration) -> Result<String, String> {
        let (text, digest) = (String::from_utf8_lossy(document.bytes()), document.digest());
        let body = format!(r#"{{"input":{{"document":{text},"digest":"{digest}","policy":"{policy}"}}}}"#);
        let mut headers = usual_headers();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        let request = Request { method: Method::POST, url: self.url.clone(), headers, body: body.into() };
        let reply = match self.transport.send(request, None, timeout).await {
            Ok(response) => response.reply,
            Err(Answer::NotTaken { why, .. } | Answer::Unanswered { why, .. }) => {
                return Err(format!("the issuer did not answer: {why}"));
            }
            Err(Answer::Accepted(reply) | Answer::Refused(reply)) => reply,
        };
        if !(200..300).contains(&reply.status) {
            return Err(format!("the issuer answered with status {}", reply.status));
        }
        let answer: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
        answer["result"]
            .as_str()
            .map(str::to_owned)
            .ok_or_else(|| "the issuer's `result` is not a signed receipt".to_owned())
    }
}
