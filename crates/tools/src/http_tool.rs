use std::time::Duration;

use bytes::Bytes;
use http::{HeaderName, HeaderValue, Method};
use keyturn_core::call::{Answer, Readback, Reading, Reply};
use keyturn_core::decision::ArgumentError;
use keyturn_core::document::Document;
use keyturn_core::fence::Fence;
use keyturn_core::keys::PrivateKey;
use keyturn_core::time::Time;
use serde_json::Value;

use crate::credential::Credential;
use crate::expectation::Expectation;
use crate::readback::ReadbackTemplate;
use crate::request::{Request, RequestTemplate};
use crate::spec::{HttpSpec, ReadbackSpec, SpecError, Under};
use crate::template::{RenderError, Scope, Values};
use crate::transport::{Response, Transport};

pub struct HttpTool {
    request: RequestTemplate,
    refused: Vec<u16>,
    refused_when: Expectation,
    readback: Option<ReadbackTemplate>,
    transport: Transport,
}

/// The action that a tool is asked about.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub action_id: &'a str,
    pub document: &'a Document,
    pub credential: Option<&'a Credential>,
}

impl Call<'_> {
    fn values(&self) -> Values<'_> {
        Values { arguments: &self.document.arguments, action_id: Some(self.action_id), result: None }
    }
}

impl HttpTool {
    /// `authority` is the content of the spec's `ca_file`.
    pub fn new(
        http: &HttpSpec,
        readback: Option<&ReadbackSpec>,
        schema: &Value,
        authority: Option<&[u8]>,
    ) -> Result<Self, SpecError> {
        let scope = Scope { schema, has_result: false };
        let request = RequestTemplate::parse(http, scope).under("http")?;
        let readback = readback.map(|spec| ReadbackTemplate::parse(spec, Scope { has_result: true, ..scope }));
        let readback = readback.transpose().under("readback")?;
        if let Some(status) = http.refused.iter().find(|status| !(300..600).contains(*status)) {
            let error = SpecError::new(
                format!("{status} is no refusal"),
                "list statuses from 300 to 599, or use `refused_when`",
            );
            return Err(error).under("refused").under("http");
        }
        let needs_tls = request.url.is_https() || readback.as_ref().is_some_and(|readback| readback.url.is_https());
        let transport = Transport::new(needs_tls, authority).map_err(|cause| {
            SpecError::new(
                format!("TLS cannot be set up: {cause}"),
                "check `ca_file`, or install the system's certificates",
            )
        });
        Ok(Self {
            transport: transport.under("ca_file").under("http")?,
            refused: http.refused.clone(),
            refused_when: Expectation::parse(&http.refused_when, scope).under("refused_when").under("http")?,
            request,
            readback,
        })
    }

    pub fn operation(&self) -> &str {
        self.request.method.as_str()
    }

    pub fn readback(&self) -> Readback {
        self.readback.as_ref().map_or(Readback::None, ReadbackTemplate::reach)
    }

    /// The URL that these arguments would go to, if they make a whole request and a whole readback.
    pub fn target(&self, arguments: &Value) -> Result<String, ArgumentError> {
        let values = Values { arguments, action_id: None, result: None };
        let request = self.request.render(values);
        let rehearsal = self.readback.iter().flat_map(|readback| readback.rehearse(values));
        match (request, rehearsal.filter_map(RenderError::into_argument_error).next()) {
            (Ok(request), None) => Ok(request.url),
            (Ok(_), Some(error)) => Err(error),
            (Err(error), _) => Err(error.into_argument_error().unwrap_or_default()),
        }
    }

    /// Makes the one attempt that the fence allows.
    pub async fn call(&self, fence: Fence, call: Call<'_>, gate_key: &PrivateKey, now: Time) -> Answer {
        let time_left = fence.expires_at().since(now);
        if time_left.is_zero() {
            return Answer::not_taken("its fence expired before it could be sent");
        }
        let Some(request) = self.fenced_request(fence, call, gate_key) else {
            return Answer::not_taken("its request could not be built");
        };
        match self.transport.send(request, call.credential, time_left).await {
            Ok(response) => self.classify(response, call, now),
            Err(answer) => answer,
        }
    }

    fn fenced_request(&self, fence: Fence, call: Call<'_>, gate_key: &PrivateKey) -> Option<Request> {
        let mut request =
            self.request.render(call.values()).ok().filter(|_| fence.action() == call.document.digest())?;
        let token = fence.sign(gate_key, request.method.as_str(), &request.url, &request.body);
        request.headers.insert(HeaderName::from_static("keyturn-fence"), HeaderValue::try_from(token).ok()?);
        request.headers.insert(HeaderName::from_static("idempotency-key"), call.action_id.parse().ok()?);
        Some(request)
    }

    fn classify(&self, response: Response, call: Call<'_>, now: Time) -> Answer {
        let (status, retry_after) = (response.reply.status, response.retry_after(now));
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

    /// `result` is the tool's answer, if it gave one.
    pub async fn read_back(&self, call: Call<'_>, result: Option<&Reply>, timeout: Duration) -> Reading {
        let Some(readback) = &self.readback else { return Reading::UNKNOWN };
        let result =
            result.filter(|_| readback.needs_result()).and_then(|reply| serde_json::from_slice(&reply.body).ok());
        let values = Values { result: result.as_ref(), ..call.values() };
        let (Ok(url), Ok(headers)) = (readback.url.render(values), self.request.headers(values)) else {
            return Reading::UNKNOWN;
        };
        let request = Request { method: Method::GET, url, headers, body: Bytes::new() };
        match self.transport.send(request, call.credential, timeout).await {
            Ok(response) => readback.judge(response.reply, values),
            Err(_) => Reading::UNKNOWN,
        }
    }
}
