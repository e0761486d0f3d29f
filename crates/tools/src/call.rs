//! One call to a tool, whatever its kind.

use std::sync::Arc;

use http::{HeaderName, HeaderValue};
use keyturn_base::keys::Signer;
use keyturn_base::time::Time;
use keyturn_core::model::Fence;
use serde_json::Value;

use crate::client::{Credential, Request};
use crate::template::Values;

/// What a tool is asked.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub action_id: &'a str,
    pub tenant: &'a str,
    pub arguments: &'a Value,
    pub credential: Option<&'a Arc<Credential>>,
    pub trace: Trace<'a>,
    pub now: Time,
}

/// A fence, with the key that signs it for the very request that it goes with.
pub(crate) type Permit<'a> = Option<(Fence, &'a dyn Signer)>;

impl<'a> Call<'a> {
    pub(crate) fn values(&self) -> Values<'a> {
        Values { action_id: Some(self.action_id), ..Values::of(self.arguments) }
    }
}

/// W3C Trace Context.
#[derive(Clone, Copy)]
pub struct Trace<'a> {
    pub parent: Option<&'a str>,
    pub state: Option<&'a str>,
}

impl<'a> Trace<'a> {
    pub(crate) fn fields(self) -> impl Iterator<Item = (&'static str, &'a str)> {
        [("traceparent", self.parent), ("tracestate", self.state)]
            .into_iter()
            .filter_map(|(name, it)| Some((name, it?)))
    }
}

impl Request {
    pub fn add_trace(&mut self, trace: Trace<'_>) {
        let header = |(name, text)| Some((HeaderName::from_static(name), HeaderValue::from_str(text).ok()?));
        self.headers.extend(trace.fields().filter_map(header));
    }
}
