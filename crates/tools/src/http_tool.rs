use std::time::Duration;

use http::{HeaderMap, HeaderName, HeaderValue};
use keyturn_core::call::{Answer, Reply};
use serde_json::Value;

use crate::executor::{Call, Permit};
use crate::expectation::Expectation;
use crate::request::{Request, RequestTemplate};
use crate::spec::{HttpSpec, SpecError, Under};
use crate::template::{RenderError, Scope, Values};
use crate::transport::{Response, Transport};

pub struct HttpTool {
    request: RequestTemplate,
    refused: Vec<u16>,
    refused_when: Expectation,
    /// Its readback shares the connections.
    pub(crate) transport: Transport,
}

impl HttpTool {
    /// `authority` is the content of the spec's `ca_file`.
    pub fn new(
        http: &HttpSpec,
        schema: &Value,
        authority: Option<&[u8]>,
        reads_back_by_tls: bool,
    ) -> Result<Self, SpecError> {
        let scope = Scope { schema, has_result: false };
        let request = RequestTemplate::parse(http, scope).under("http")?;
        if let Some(status) = http.refused.iter().find(|status| !(300..600).contains(*status)) {
            let error = SpecError::new(
                format!("{status} is no refusal"),
                "list statuses from 300 to 599, or use `refused_when`",
            );
            return Err(error).under("refused").under("http");
        }
        Ok(Self {
            transport: Transport::for_tool(request.url.is_https() || reads_back_by_tls, authority)
                .under("ca_file")
                .under("http")?,
            refused: http.refused.clone(),
            refused_when: Expectation::parse(&http.refused_when, scope).under("refused_when").under("http")?,
            request,
        })
    }

    pub(crate) fn operation(&self) -> &str {
        self.request.method.as_str()
    }

    pub(crate) fn target(&self, values: Values<'_>) -> Result<String, RenderError> {
        self.request.render(values).map(|request| request.url)
    }

    pub(crate) fn headers(&self, values: Values<'_>) -> Result<HeaderMap, RenderError> {
        self.request.headers(values)
    }

    pub(crate) async fn send(&self, permit: Permit<'_>, call: Call<'_>, timeout: Duration) -> Answer {
        let Some(request) = self.request(permit, call) else {
            return Answer::not_taken("its request could not be built");
        };
        match self.transport.send(request, call.credential.map(|it| &**it), timeout).await {
            Ok(response) => self.classify(response, call),
            Err(answer) => answer,
        }
    }

    fn request(&self, permit: Permit<'_>, call: Call<'_>) -> Option<Request> {
        let mut request = self.request.render(call.values()).ok()?;
        request.add_trace(call.traceparent);
        if let Some((fence, gate_key)) = permit {
            let token = fence.sign(gate_key, request.method.as_str(), &request.url, &request.body);
            request.headers.insert(HeaderName::from_static("keyturn-fence"), HeaderValue::try_from(token).ok()?);
            request.headers.insert(HeaderName::from_static("idempotency-key"), call.action_id.parse().ok()?);
        }
        Some(request)
    }

    fn classify(&self, response: Response, call: Call<'_>) -> Answer {
        let (status, retry_after) = (response.reply.status, response.retry_after(call.now));
        let why = || format!("it answered with status {status}");
        match status {
            _ if self.refused.contains(&status) => Answer::Refused(response.reply),
            200..=299 => self.classify_success(response.reply, call),
            429 => Answer::NotTaken { why: why(), retry_after },
            400..=499 if status != 408 && status != 409 => Answer::Refused(response.reply),
            _ => Answer::Unanswered { why: why(), retry_after },
        }
    }

    fn classify_success(&self, reply: Reply, call: Call<'_>) -> Answer {
        if self.refused_when.is_empty() {
            return Answer::Accepted(reply);
        }
        match serde_json::from_slice(&reply.body) {
            Ok(body) if self.refused_when.holds_for(&body, call.values()) == Ok(Some(true)) => Answer::Refused(reply),
            Err(_) if reply.truncated || matches!(reply.body.trim_ascii_start(), [b'{' | b'[', ..]) => {
                Answer::unanswered("its answer is not JSON that `refused_when` can judge")
            }
            _ => Answer::Accepted(reply),
        }
    }
}
