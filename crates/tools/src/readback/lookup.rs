//! Where a readback looks, and what kind of answer it gets there.

use std::time::Duration;

use bytes::Bytes;
use http::Method;
use keyturn_core::model::Reply;
use serde_json::{Value, json};

use crate::call::Call;
use crate::client::{Request, Transport, usual_headers};
use crate::http_tool::HttpTool;
use crate::kinds::{Executor, Shown, is_stray, of_error};
use crate::spec::{ReadbackSpec, SpecError, Under};
use crate::template::{RenderError, Scope, Source, Table, Tree, UrlTemplate, Values};

pub enum Lookup {
    Url(UrlTemplate, Transport),
    Tool(String, Tree),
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
                let transport = match called.of_kind::<HttpTool>() {
                    Some(http) => http.transport.clone(),
                    None => Transport::for_tool(url.is_https(), None, timeout).under("url")?,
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
        let call = Call { arguments: &arguments, ..call };
        let answer = asked.send(None, call, timeout).await;
        let reply = answer.reply()?;
        Some((reply.clone(), asked.shown(&answer, reply, call)))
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
    let http = called.of_kind::<HttpTool>();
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
