//! An address that the gate itself posts to, as opposed to a tool's.

use std::time::Duration;

use http::header::CONTENT_TYPE;
use http::{HeaderName, HeaderValue, Method};
use keyturn_core::call::Answer;

use crate::request::{Request, usual_headers};
use crate::transport::{Response, Transport};

pub struct Endpoint {
    url: String,
    transport: Transport,
}

impl Endpoint {
    pub fn new(url: &str) -> Result<Self, String> {
        let is_plain = |url: &url::Url| matches!(url.scheme(), "http" | "https") && !url.authority().contains('@');
        let url =
            url::Url::parse(url).ok().filter(is_plain).ok_or("it is not an http or https URL with no password")?;
        Ok(Self { transport: Transport::new(url.scheme() == "https", None)?, url: url.into() })
    }

    /// The body is JSON unless a header says otherwise. The error is why there was no answer.
    pub(crate) async fn post(
        &self,
        headers: &[(&'static str, &str)],
        body: String,
        timeout: Duration,
    ) -> Result<Response, String> {
        let mut request =
            Request { method: Method::POST, url: self.url.clone(), headers: usual_headers(), body: body.into() };
        request.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        for (name, value) in headers {
            request
                .headers
                .insert(HeaderName::from_static(name), value.parse().map_err(|_| format!("its {name} is not valid"))?);
        }
        self.transport.send(request, None, timeout).await.map_err(|answer| match answer {
            Answer::NotTaken { why, .. } | Answer::Unanswered { why, .. } => why,
            Answer::Accepted(_) | Answer::Refused(_) => String::new(),
        })
    }
}
