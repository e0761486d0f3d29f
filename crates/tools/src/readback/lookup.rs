//! Where a readback looks, and what kind of answer it gets there.

use std::time::Duration;

use bytes::Bytes;
use http::Method;
use keyturn_core::model::{Answer, Reply};
use memchr::memmem;
use serde_json::{Value, json};

use crate::call::Call;
use crate::client::{MAX_BODY_BYTES, Request, Transport, usual_headers};
use crate::executor::Executor;
use crate::spec::{ReadbackSpec, SpecError, Under};
use crate::template::{RenderError, Scope, Source, Table, Tree, UrlTemplate, Values};

/// A shorter one is on any page by chance.
const SHORTEST_NAME: usize = 4;
const LOOKED_AT_BYTES: usize = 64 << 10;
const LONGEST_NOTICE: usize = 400;
const SIGN_IN: [&str; 6] = ["password", "/login", "/signin", "/sign-in", "log in", "sign in"];
const OUTAGE: [&str; 7] =
    ["unavailable", "maintenance", "try again", "not found", "bad gateway", "server error", "too many requests"];

pub enum Lookup {
    Url(UrlTemplate, Transport),
    Tool(String, Tree),
}

#[derive(Clone, Copy)]
pub enum Shown {
    Something,
    /// A 404 or a 410.
    Nothing,
    /// A refusal that the config declares for the tool that was asked.
    Refusal,
    /// Any other error, which only the readback's own conditions can read.
    Failure,
    /// An HTTP error that the config does not declare. It may be about the asking, so it says nothing of a job.
    Rejection,
    /// Not about the thing at all, such as a 401 or a sign-in page.
    Unusable,
}

impl Lookup {
    pub fn parse(
        spec: &ReadbackSpec,
        scope: Scope<'_>,
        called: &Executor,
        timeout: Duration,
    ) -> Result<Self, SpecError> {
        match (&spec.url, &spec.tool, &spec.arguments) {
            (Some(url), None, None) => {
                let url = UrlTemplate::parse(url, Table::default(), scope).under("url")?;
                let transport = match called {
                    Executor::Http(http) => http.transport.clone(),
                    _ => Transport::for_tool(url.is_https(), None, timeout).under("url")?,
                };
                Ok(Self::Url(url, transport))
            }
            (None, Some(tool), arguments) => {
                let arguments = Tree::parse(arguments.as_ref().unwrap_or(&json!({})), scope).under("arguments")?;
                Ok(Self::Tool(tool.clone(), arguments))
            }
            _ => Err(SpecError::new(
                "readback needs one place to look",
                "give either `url`, or `tool` with its `arguments`",
            )),
        }
    }

    pub fn tool(&self) -> Option<&str> {
        if let Self::Tool(name, _) = self { Some(name) } else { None }
    }

    pub fn uses(&self, source: Source) -> bool {
        match self {
            Self::Url(url, _) => url.uses(source),
            Self::Tool(_, arguments) => arguments.uses(source),
        }
    }

    /// The arguments that its tool would get.
    pub fn preflight(&self, values: Values<'_>) -> Result<Option<Value>, RenderError> {
        match self {
            Self::Url(url, _) => url.render(values).map(|_| None),
            Self::Tool(_, arguments) => arguments.render(values).map(Some),
        }
    }

    /// `None` if no answer came.
    pub async fn ask(
        &self,
        asked: &Executor,
        fits: impl Fn(&Value) -> bool,
        call: Call<'_>,
        values: Values<'_>,
        timeout: Duration,
    ) -> Option<(Reply, Shown)> {
        let arguments = match self {
            Self::Url(url, transport) => return get(url, transport, asked, call, values, timeout).await,
            Self::Tool(_, arguments) => arguments.render(values).ok().filter(fits)?,
        };
        let answer = asked.send(None, Call { arguments: &arguments, ..call }, timeout).await;
        let reply = answer.reply()?.clone();
        let shown = match (&answer, asked, reply.status) {
            (Answer::Accepted(_), Executor::Http(_), _) if is_stray(&reply, &arguments) => Shown::Unusable,
            (Answer::Accepted(_), ..) => Shown::Something,
            (Answer::Refused(_), Executor::Command(_), _) => Shown::Refusal,
            (Answer::Refused(_), Executor::Http(http), Some(status))
                if status != 404 && http.declares(status, call.values()) =>
            {
                Shown::Refusal
            }
            (Answer::Refused(_), Executor::Http(_), Some(200..=299)) => Shown::Failure,
            (_, Executor::Http(_), Some(status)) => of_error(status),
            // With a status, the MCP server has turned the request away before any tool saw it.
            (_, Executor::Mcp(_), Some(_)) => Shown::Unusable,
            // It was killed, so its output is not its last word.
            (_, Executor::Command(_), None) => Shown::Unusable,
            _ => Shown::Failure,
        };
        Some((reply, shown))
    }
}

/// Only an HTTP tool lends its headers and its credential.
async fn get(
    url: &UrlTemplate,
    transport: &Transport,
    called: &Executor,
    call: Call<'_>,
    values: Values<'_>,
    timeout: Duration,
) -> Option<(Reply, Shown)> {
    let http = if let Executor::Http(http) = called { Some(http) } else { None };
    let headers = http.map_or(Ok(usual_headers()), |http| http.headers(values)).ok()?;
    let mut request = Request { method: Method::GET, url: url.address(values).ok()?, headers, body: Bytes::new() };
    request.add_trace(call.trace);
    let sought = url.filled_in(values).collect();
    let response = transport.send(request, http.and(call.credential).map(|it| &**it), timeout).await.ok()?;
    let is_refusal = |body| http.is_some_and(|http| http.refused_when.is_met_by(&body, values) == Ok(true));
    let shown = match response.status {
        _ if !response.is_success() => of_error(response.status),
        _ if is_stray(&response.reply, &sought) => Shown::Unusable,
        _ if http.is_some_and(|it| !it.refused_when.is_empty()) && response.reply.json().is_some_and(is_refusal) => {
            Shown::Failure
        }
        _ => Shown::Something,
    };
    Some((response.reply, shown))
}

fn of_error(status: u16) -> Shown {
    match status {
        404 | 410 => Shown::Nothing,
        0..=399 | 401 | 403 | 407 | 408 | 429 | 499.. => Shown::Unusable,
        _ => Shown::Rejection,
    }
}

/// Maintenance and sign-in pages come with a 200 too. So a web page counts only if it names what was sought, and not
/// just as the address to go back to.
fn is_stray(reply: &Reply, sought: &Value) -> bool {
    let start = String::from_utf8_lossy(&reply.body[..reply.body.len().min(LOOKED_AT_BYTES)]).trim().to_lowercase();
    let says = |words: &[&str]| words.iter().any(|it| start.contains(it));
    if reply.is_a_web_page || start.starts_with("<!doctype html") || start.starts_with("<html") {
        return says(&SIGN_IN) || says(&OUTAGE) || !names(reply, sought);
    }
    let is_broken_json = start.starts_with(['{', '[']) && reply.body.len() < MAX_BODY_BYTES;
    let is_a_notice = start.len() <= LONGEST_NOTICE && (says(&OUTAGE) || says(&SIGN_IN));
    reply.is_undecoded || (reply.json().is_none() && ((is_broken_json && !is_json_lines(reply)) || is_a_notice))
}

fn is_json_lines(reply: &Reply) -> bool {
    serde_json::Deserializer::from_slice(&reply.body).into_iter::<serde::de::IgnoredAny>().all(|line| line.is_ok())
}

fn names(reply: &Reply, sought: &Value) -> bool {
    match sought {
        Value::Object(arguments) => arguments.values().any(|value| names(reply, value)),
        Value::Array(items) => items.iter().any(|value| names(reply, value)),
        value => {
            let text = keyturn_base::canonical::text_of(value);
            text.len() >= SHORTEST_NAME && memmem::find(&reply.body, text.as_bytes()).is_some()
        }
    }
}
