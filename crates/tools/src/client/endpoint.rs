//! An address that the gate itself posts to, as opposed to a tool's.

use std::time::Duration;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderName, HeaderValue, Method};
use keyturn_core::model::Answer;
use tokio::time::Instant;
use url::Url;

use super::request::{Request, usual_headers};
use super::response::Response;
use super::setback::Setback;
use super::token::Token;
use super::transport::Transport;

const USUAL_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Endpoint {
    url: Url,
    pub(crate) transport: Transport,
}

impl Endpoint {
    pub fn new(url: &str) -> Result<Self, String> {
        let is_plain = |url: &Url| matches!(url.scheme(), "http" | "https") && !url.authority().contains('@');
        let url = Url::parse(url).ok().filter(is_plain).ok_or("it is not an http or https URL with no password")?;
        Ok(Self { transport: Transport::new(url.scheme() == "https", None, USUAL_TIMEOUT)?, url })
    }

    /// The body is JSON unless a header says otherwise. The error is why there was no answer.
    pub(crate) async fn post(
        &self,
        headers: &[(&'static str, &str)],
        body: String,
        timeout: Duration,
    ) -> Result<Response, Setback> {
        let mut request = self.request(Method::POST, body.into());
        for (name, value) in headers {
            let value = value.parse().map_err(|_| Setback::new(format!("its {name} is not valid")))?;
            request.headers.insert(HeaderName::from_static(name), value);
        }
        Ok(self.transport.exchange(request, None, Instant::now() + timeout).await?)
    }

    pub(crate) fn request(&self, method: Method, body: Bytes) -> Request {
        let mut headers = usual_headers();
        headers.extend((!body.is_empty()).then_some((CONTENT_TYPE, HeaderValue::from_static("application/json"))));
        Request { method, url: self.url.clone(), headers, body }
    }

    pub(crate) async fn start(&self, request: Request, token: Option<&Token>) -> Result<reqwest::Response, Answer> {
        self.transport.start(request, token).await
    }

    /// Where a redirect leads, without its query, which may hold a secret.
    pub(crate) fn moved_to(&self, location: &str) -> Option<String> {
        self.url.join(location).ok().map(|url| format!("{}{}", url.origin().ascii_serialization(), url.path()))
    }
}
