//! An address that the gate itself posts to, as opposed to a tool's.

use std::time::Duration;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderName, HeaderValue, Method};
use keyturn_core::call::Answer;
use tokio::time::Instant;

use crate::credential::Credential;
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

    /// Gives the answer's status.
    pub async fn post_protobuf(
        &self,
        body: Vec<u8>,
        credential: Option<&Credential>,
        timeout: Duration,
    ) -> Result<u16, String> {
        let request = self.request(&[("content-type", "application/x-protobuf")], body.into())?;
        self.transport.send(request, credential, timeout).await.map(|response| response.reply.status).map_err(why)
    }

    /// The body is JSON unless a header says otherwise. The error is why there was no answer.
    pub(crate) async fn post(
        &self,
        headers: &[(&'static str, &str)],
        body: String,
        timeout: Duration,
    ) -> Result<Response, String> {
        self.transport.exchange(self.request(headers, body.into())?, None, Instant::now() + timeout).await.map_err(why)
    }

    fn request(&self, headers: &[(&'static str, &str)], body: Bytes) -> Result<Request, String> {
        let mut request = Request { method: Method::POST, url: self.url.clone(), headers: usual_headers(), body };
        request.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        for (name, value) in headers {
            request
                .headers
                .insert(HeaderName::from_static(name), value.parse().map_err(|_| format!("its {name} is not valid"))?);
        }
        Ok(request)
    }
}

fn why(answer: Answer) -> String {
    answer.why().unwrap_or_default().to_owned()
}
