//! Judges what a tool shows of an effect.

use std::time::Duration;

use bytes::Bytes;
use http::Method;
use keyturn_core::call::{Answer, Finding, Readback, Reading, Reply};
use keyturn_core::decision::ArgumentError;
use serde_json::{Value, json};

use crate::executor::{Call, Executor};
use crate::expectation::Expectation;
use crate::request::{Request, usual_headers};
use crate::spec::{ReadbackSpec, SpecError, Under};
use crate::template::{PathTemplate, RenderError, Scope, Source, Table, Tree, UrlTemplate, Values};
use crate::transport::Transport;

pub struct ReadbackTemplate {
    lookup: Lookup,
    select: Option<PathTemplate>,
    expect: Expectation,
    gone: bool,
}

enum Lookup {
    Url(UrlTemplate, Box<Transport>),
    Tool(String, Tree),
}

impl ReadbackTemplate {
    /// `executor` is that of the tool whose effect it reads back.
    pub fn new(spec: &ReadbackSpec, schema: &Value, executor: &Executor) -> Result<Self, SpecError> {
        Self::parse(spec, Scope { schema, has_result: true }, executor).under("readback")
    }

    fn parse(spec: &ReadbackSpec, scope: Scope<'_>, executor: &Executor) -> Result<Self, SpecError> {
        if spec.gone && !spec.expect.is_empty() {
            return Err(SpecError::new("what is gone has nothing to compare", "remove `expect` or `gone`"))
                .under("gone");
        }
        let lookup = match (&spec.url, &spec.tool, &spec.arguments) {
            (Some(url), None, None) => {
                let url = UrlTemplate::parse(url, Table::default(), scope).under("url")?;
                let transport = match executor {
                    Executor::Http(http) => http.transport.clone(),
                    _ => Transport::for_tool(url.is_https(), None).under("url")?,
                };
                Lookup::Url(url, Box::new(transport))
            }
            (None, Some(tool), arguments) => Lookup::Tool(
                tool.clone(),
                Tree::parse(arguments.as_ref().unwrap_or(&json!({})), scope).under("arguments")?,
            ),
            _ => {
                return Err(SpecError::new(
                    "readback needs one place to look",
                    "give either `url`, or `tool` with its `arguments`",
                ));
            }
        };
        Ok(Self {
            lookup,
            select: spec.select.as_deref().map(|path| PathTemplate::parse(path, scope)).transpose().under("select")?,
            expect: Expectation::parse(&spec.expect, scope).under("expect")?,
            gone: spec.gone,
        })
    }

    /// The tool that it asks, if it has no URL.
    pub fn tool(&self) -> Option<&str> {
        if let Lookup::Tool(name, _) = &self.lookup { Some(name) } else { None }
    }

    fn looks_up_by(&self, source: Source) -> bool {
        let in_lookup = match &self.lookup {
            Lookup::Url(url, _) => url.uses(source),
            Lookup::Tool(_, arguments) => arguments.uses(source),
        };
        in_lookup || self.select.as_ref().is_some_and(|select| select.uses(source))
    }

    fn needs_result(&self) -> bool {
        self.looks_up_by(Source::Result) || self.expect.uses(Source::Result)
    }

    pub fn reach(&self) -> Readback {
        let settles = self.looks_up_by(Source::ActionId) && !self.gone && !self.needs_result();
        if settles { Readback::Settles } else { Readback::Confirms }
    }

    /// Finds, before anything is sent, the arguments that would make the effect impossible to read back.
    /// Gives what its tool would be asked, where that is known by now.
    pub fn rehearse(&self, arguments: &Value) -> Result<Option<Value>, ArgumentError> {
        let values = Values { arguments, action_id: None, result: None };
        let asked = match &self.lookup {
            Lookup::Url(url, _) => url.render(values).map(|_| None),
            Lookup::Tool(_, arguments) => arguments.render(values).map(Some),
        };
        let select = self.select.as_ref().and_then(|select| select.query(&Value::Null, values).err());
        let (asked, fault) = asked.map_or_else(|error| (None, Some(error)), |asked| (asked, None));
        let mut faults = [fault, select, self.expect.holds_for(&Value::Null, values).err()].into_iter().flatten();
        faults.find_map(RenderError::into_argument_error).map_or(Ok(asked), Err)
    }

    /// `asked` is the tool that `tool` names, or else the one that was called, and `call` has that one's credential.
    /// `fits` says whether arguments are valid for it: it would refuse others, which would pass for absence.
    pub async fn read(
        &self,
        asked: &Executor,
        fits: impl Fn(&Value) -> bool,
        call: Call<'_>,
        result: Option<&Reply>,
        timeout: Duration,
    ) -> Reading {
        let result = result.filter(|_| self.needs_result()).and_then(|reply| serde_json::from_slice(&reply.body).ok());
        let values = Values { result: result.as_ref(), ..call.values() };
        let (reply, is_there) = match &self.lookup {
            Lookup::Url(url, transport) => {
                let Some(reply) = get(url, transport, asked, call, values, timeout).await else {
                    return Reading::UNKNOWN;
                };
                let is_there = match reply.status {
                    200..=299 => Some(true),
                    404 | 410 => Some(false),
                    _ => None,
                };
                (reply, is_there)
            }
            Lookup::Tool(_, arguments) => {
                let Some(arguments) = arguments.render(values).ok().filter(fits) else { return Reading::UNKNOWN };
                match asked.send(None, Call { arguments: &arguments, ..call }, timeout).await {
                    Answer::Accepted(reply) => (reply, Some(true)),
                    Answer::Refused(reply) => (reply, Some(false)),
                    _ => return Reading::UNKNOWN,
                }
            }
        };
        self.judge(reply, is_there, values)
    }

    fn judge(&self, reply: Reply, is_there: Option<bool>, values: Values<'_>) -> Reading {
        let (finding, selected) = match is_there {
            Some(true) => self.look_in(&reply, values).unwrap_or((Finding::Unknown, None)),
            Some(false) => (Finding::Absent, None),
            None => (Finding::Unknown, None),
        };
        let finding = match finding {
            Finding::Absent if self.gone => Finding::Present,
            Finding::Present if self.gone => Finding::Absent,
            finding => finding,
        };
        // The rest of a list is other people's business.
        let narrowed = selected.map(|object| Reply::new(reply.status, object.to_string().into(), false));
        Reading { finding, reply: Some(narrowed.unwrap_or(reply)) }
    }

    fn look_in(&self, reply: &Reply, values: Values<'_>) -> Option<(Finding, Option<Value>)> {
        if self.select.is_none() && self.expect.is_empty() {
            return Some((Finding::Present, None));
        }
        let fits = |object: &Value| self.expect.holds_for(object, values).ok().map(|holds| holds.unwrap_or(true));
        let finding = |fits| if fits { Finding::Present } else { Finding::Mismatch };
        let body: Value = match serde_json::from_slice(&reply.body) {
            Ok(body) => body,
            Err(_) if reply.truncated || self.select.is_some() => return None,
            Err(_) => return Some((Finding::Mismatch, None)),
        };
        let Some(select) = &self.select else { return Some((finding(fits(&body)?), None)) };
        let mut best = (Finding::Absent, None);
        for object in select.query(&body, values).ok()? {
            best = (finding(fits(object)?), Some(object.clone()));
            if best.0 == Finding::Present {
                break;
            }
        }
        Some(best)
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
) -> Option<Reply> {
    let (headers, credential) = match called {
        Executor::Http(http) => (http.headers(values).ok()?, call.credential.map(|it| &**it)),
        _ => (usual_headers(), None),
    };
    let mut request = Request { method: Method::GET, url: url.render(values).ok()?, headers, body: Bytes::new() };
    request.add_trace(call.traceparent);
    Some(transport.send(request, credential, timeout).await.ok()?.reply)
}
