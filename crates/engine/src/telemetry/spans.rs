//! Spans, and their export over OTLP. A collector that stays slow or down loses spans, and holds up nothing.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use keyturn_core::action::Action;
use keyturn_core::call::Reply;
use keyturn_core::state::State;
use keyturn_tools::{Backoff, Credential, Endpoint, Setback};
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::{AnyValue, ArrayValue, InstrumentationScope, KeyValue, any_value};
use opentelemetry_proto::tonic::resource::v1::Resource;
pub(super) use opentelemetry_proto::tonic::trace::v1::span::SpanKind as Kind;
use opentelemetry_proto::tonic::trace::v1::{self as otlp, ResourceSpans, ScopeSpans, status::StatusCode};
use prost::Message;
use tokio::sync::Notify;

use super::TraceParent;
use crate::{Engine, clock};

const MAX_QUEUED: usize = 8192;
const BATCH: usize = 512;
const GATHER_FOR: Duration = Duration::from_millis(200);
const EXPORT_TIME: Duration = Duration::from_secs(5);
/// How long a batch is tried, while newer spans queue up behind it.
const RETRY_FOR: Duration = Duration::from_secs(60);
const LAST_EXPORT_TIME: Duration = Duration::from_secs(1);

pub(super) struct Span(otlp::Span);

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
            pair("keyturn.state", text(action.state)),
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
        if action.alarm || matches!(action.state, State::Failed | State::InDoubt) {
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

fn text(value: impl ToString) -> any_value::Value {
    any_value::Value::StringValue(value.to_string())
}

fn pair(key: &str, value: any_value::Value) -> KeyValue {
    KeyValue { key: key.to_owned(), value: Some(AnyValue { value: Some(value) }), ..Default::default() }
}

#[derive(Default)]
pub(super) struct Queue {
    spans: Mutex<Vec<otlp::Span>>,
    filled: Notify,
}

impl Queue {
    pub fn push(&self, span: Span) {
        let mut spans = self.spans.lock().unwrap_or_else(PoisonError::into_inner);
        if spans.len() < MAX_QUEUED {
            spans.push(span.0);
            self.filled.notify_one();
        }
    }

    fn is_empty(&self) -> bool {
        self.spans.lock().unwrap_or_else(PoisonError::into_inner).is_empty()
    }

    fn take(&self) -> Vec<otlp::Span> {
        let mut spans = self.spans.lock().unwrap_or_else(PoisonError::into_inner);
        let count = spans.len().min(BATCH);
        spans.drain(..count).collect()
    }
}

impl Engine {
    pub(crate) async fn export_spans(self: Arc<Self>) {
        let mut was_failing = false;
        loop {
            self.telemetry.spans.filled.notified().await;
            tokio::time::sleep(GATHER_FOR).await;
            if self.telemetry.spans.is_empty() {
                continue;
            }
            let exported = self.export_queued().await;
            if let (Err(why), false) = (&exported, was_failing) {
                tracing::warn!(why, "the OTLP collector takes no spans, so they are dropped until it does");
            }
            was_failing = exported.is_err();
            // For whatever was behind a batch that failed.
            self.telemetry.spans.filled.notify_one();
        }
    }

    pub(crate) async fn export_last_spans(&self) {
        let _ = tokio::time::timeout(LAST_EXPORT_TIME, self.export_queued()).await;
    }

    async fn export_queued(&self) -> Result<(), String> {
        loop {
            let (active, spans) = (self.active(), self.telemetry.spans.take());
            let Some(collector) = active.config.telemetry.collector.as_ref().filter(|_| !spans.is_empty()) else {
                return Ok(());
            };
            let credential = active.credential(active.config.telemetry.credential.as_ref()).map(|it| &**it);
            let body = request(spans, &active.config.directory.deployment).encode_to_vec();
            export(collector, credential, body).await.map_err(|setback| setback.why)?;
        }
    }
}

/// Retries what OTLP says may be retried.
async fn export(collector: &Endpoint, credential: Option<&Credential>, body: Vec<u8>) -> Result<(), Setback> {
    let (mut backoff, started) = (Backoff::default(), Instant::now());
    loop {
        let setback = match collector.post_protobuf(body.clone(), credential, EXPORT_TIME).await {
            Ok(response) if response.is_success() => return Ok(()),
            Ok(response) if matches!(response.status, 429 | 502..=504) => Setback::of_status(&response),
            Ok(response) => return Err(Setback::of_status(&response)),
            Err(setback) => setback,
        };
        let pause = backoff.after(&setback);
        if started.elapsed() + pause > RETRY_FOR {
            return Err(setback);
        }
        tokio::time::sleep(pause).await;
    }
}

fn request(spans: Vec<otlp::Span>, deployment: &str) -> ExportTraceServiceRequest {
    let attributes = vec![
        pair("service.name", text("keyturn")),
        pair("service.version", text(env!("CARGO_PKG_VERSION"))),
        pair("deployment.environment.name", text(deployment)),
    ];
    let scope = InstrumentationScope { name: "keyturn".to_owned(), ..Default::default() };
    let scope_spans = vec![ScopeSpans { scope: Some(scope), spans, ..Default::default() }];
    let resource = Some(Resource { attributes, ..Default::default() });
    ExportTraceServiceRequest { resource_spans: vec![ResourceSpans { resource, scope_spans, ..Default::default() }] }
}
