//! Spans, and the bounded queue in which they wait for their export.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use keyturn_core::model::{Action, Reply, State};
use keyturn_store::clock;
use opentelemetry_proto::tonic::common::v1::{AnyValue, ArrayValue, KeyValue, any_value};
use opentelemetry_proto::tonic::trace::v1 as otlp;
use opentelemetry_proto::tonic::trace::v1::span::SpanKind as Kind;
use opentelemetry_proto::tonic::trace::v1::status::StatusCode;
use tokio::sync::Notify;

use super::context::TraceParent;

const MAX_QUEUED: usize = 8192;
const BATCH: usize = 512;

pub(crate) struct Span(otlp::Span);

impl Span {
    /// It ends now.
    pub fn new(name: &str, kind: Kind, own: TraceParent, parent: Option<TraceParent>, took: Duration) -> Self {
        let end = clock::now().0.unsigned_abs() * 1_000_000;
        Self(otlp::Span {
            trace_id: own.trace.into(),
            span_id: own.span.into(),
            parent_span_id: parent.map(|parent| parent.span.into()).unwrap_or_default(),
            name: format!("keyturn.{name}"),
            kind: kind.into(),
            start_time_unix_nano: end.saturating_sub(took.as_nanos().try_into().unwrap_or(end)),
            end_time_unix_nano: end,
            ..Default::default()
        })
    }

    pub fn about(mut self, action: &Action, tool: &str) -> Self {
        self.0.trace_state = action.tracestate.clone().unwrap_or_default();
        self.0.attributes.extend([
            pair("keyturn.action.id", text(&action.id)),
            pair("keyturn.action.digest", text(action.digest)),
            pair("keyturn.tenant", text(&action.tenant)),
            pair("keyturn.agent", text(&action.agent)),
            pair("keyturn.tool", text(tool)),
            pair("keyturn.state", text(action.state())),
            pair("keyturn.code", text(action.code)),
        ]);
        if let Some(decided) = &action.decision {
            let values = decided.terms.rules.iter().map(|rule| AnyValue { value: Some(text(rule)) }).collect();
            self.0.attributes.extend([
                pair("keyturn.decision", text(decided.terms.outcome)),
                pair("keyturn.decision.digest", text(decided.digest)),
                pair("keyturn.decision.rules", any_value::Value::ArrayValue(ArrayValue { values })),
                pair("keyturn.policy", text(decided.terms.policy)),
            ]);
        }
        if action.alarm || matches!(action.state(), State::Failed | State::InDoubt) {
            self.0.status = Some(otlp::Status { code: StatusCode::Error.into(), message: action.code.to_string() });
        }
        self
    }

    pub fn answered(mut self, outcome: &str, reply: Option<&Reply>) -> Self {
        self.0.attributes.push(pair("keyturn.answer", text(outcome)));
        self.0.attributes.extend(
            reply.and_then(|it| it.status).map(|it| pair("keyturn.status", any_value::Value::IntValue(it.into()))),
        );
        self
    }
}

pub(crate) fn text(value: impl ToString) -> any_value::Value {
    any_value::Value::StringValue(value.to_string())
}

pub(crate) fn pair(key: &str, value: any_value::Value) -> KeyValue {
    KeyValue { key: key.to_owned(), value: Some(AnyValue { value: Some(value) }), ..Default::default() }
}

#[derive(Default)]
pub(crate) struct Queue {
    spans: Mutex<Vec<otlp::Span>>,
    pub(crate) filled: Notify,
}

impl Queue {
    pub fn push(&self, span: Span) {
        let mut spans = self.spans.lock().unwrap_or_else(PoisonError::into_inner);
        if spans.len() < MAX_QUEUED {
            spans.push(span.0);
            self.filled.notify_one();
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.spans.lock().unwrap_or_else(PoisonError::into_inner).is_empty()
    }

    pub(crate) fn take(&self) -> Vec<otlp::Span> {
        let mut spans = self.spans.lock().unwrap_or_else(PoisonError::into_inner);
        let count = spans.len().min(BATCH);
        spans.drain(..count).collect()
    }
}
