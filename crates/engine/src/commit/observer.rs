//! Turns steps and calls into spans, metrics and log lines. None of them holds an argument or a result.

use std::sync::Arc;
use std::time::Instant;

use keyturn_base::random;
use keyturn_config::{LogFormat, Tool};
use keyturn_core::model::{Action, Reply, State};
use keyturn_store::clock;
use keyturn_tools::{Call, Trace};
use opentelemetry_proto::tonic::trace::v1::span::SpanKind as Kind;

use crate::evaluate::StepContext;
use crate::runtime::{Span, Telemetry, TraceParent};

/// A call to a tool, a readback or a lookup that is under way.
pub(crate) struct Outbound {
    name: &'static str,
    began: Instant,
    span: Option<TraceParent>,
    traceparent: Option<String>,
}

impl Outbound {
    pub fn begin(name: &'static str, context: &StepContext) -> Self {
        let span = context.trace().map(|root| TraceParent { span: random::bytes(), ..root });
        // A gate that exports no spans must not name one as the parent of the tool's.
        let traceparent =
            span.map(|span| span.to_string()).or_else(|| context.verified.stored.action.traceparent.clone());
        Self { name, began: Instant::now(), span, traceparent }
    }

    pub fn traceparent(&self) -> Option<&str> {
        self.traceparent.as_deref()
    }
}

impl StepContext {
    pub(super) fn call<'a>(&'a self, asked: &Tool, span: &'a Outbound) -> Call<'a> {
        Call {
            action_id: &self.verified.stored.action.id,
            arguments: &self.evaluation.document.arguments,
            credential: self.snapshot.credential(asked.credential.as_ref()),
            tenant: &self.evaluation.document.tenant,
            trace: Trace { parent: span.traceparent(), state: self.verified.stored.action.tracestate.as_deref() },
            now: clock::now(),
        }
    }

    /// The submission's span, if the action is traced.
    fn trace(&self) -> Option<TraceParent> {
        self.snapshot.config.telemetry.collector.as_ref()?;
        Some(TraceParent::of_submission(&self.verified.stored.action)).filter(|root| root.is_sampled)
    }

    /// An agent chooses the name of an unknown tool, so that must not become a label.
    fn tool_label(&self) -> &str {
        let action = &self.verified.stored.action;
        if action.effect.is_some() { &action.tool } else { "" }
    }
}

/// Counts and traces steps and calls.
pub struct Observer {
    pub(crate) telemetry: Arc<Telemetry>,
}

impl Observer {
    pub(crate) fn observe_step(&self, name: &'static str, began: Instant, before: &Action, context: &StepContext) {
        let (stored, metrics) = (&context.verified.stored, &self.telemetry.metrics);
        let (action, is_new, took) = (&*stored.action, stored.row.version == 1, began.elapsed());
        let has_moved = is_new || action.state() != before.state();
        let paused_for =
            (!is_new && has_moved && before.state().is_paused()).then(|| action.updated_at.since(paused_at(before)));
        metrics.step(name, took);
        if let Some(paused_for) = paused_for {
            metrics.pause(before.state(), paused_for);
        }
        if has_moved && (action.state().is_final() || action.state() == State::InDoubt) {
            metrics.outcome(context.tool_label(), action);
        }
        if has_moved && context.snapshot.config.telemetry.log == LogFormat::Json {
            tracing::info!(action = action.id, tenant = action.tenant, agent = action.agent, tool = context.tool_label(), state = %action.state(), code = %action.code, "an action moved");
        }
        let Some(root) = context.trace() else { return };
        let child = |name, took| {
            Span::new(name, Kind::Internal, TraceParent { span: random::bytes(), ..root }, Some(root), took)
        };
        if let Some(paused_for) = paused_for {
            self.telemetry.spans.push(child("pause", paused_for).about(before, context.tool_label()));
        }
        let span = if is_new {
            Span::new("submit", Kind::Server, root, TraceParent::of_agent(action), took)
        } else {
            child(name, took)
        };
        self.telemetry.spans.push(span.about(action, context.tool_label()));
    }

    pub(crate) fn observe_outbound(
        &self,
        context: &StepContext,
        outbound: Outbound,
        outcome: &'static str,
        reply: Option<&Reply>,
    ) {
        let Outbound { name, began, span, .. } = outbound;
        self.telemetry.metrics.outbound(name, context.tool_label(), outcome, began.elapsed());
        if let Some(span) = span {
            let span = Span::new(name, Kind::Client, span, context.trace(), began.elapsed())
                .about(&context.verified.stored.action, context.tool_label());
            self.telemetry.spans.push(span.answered(outcome, reply));
        }
    }
}

/// A vote or a reminder updates the action without ending its pause.
fn paused_at(action: &Action) -> keyturn_base::time::Time {
    action
        .approval
        .as_ref()
        .filter(|_| action.state() == State::AwaitingApproval)
        .map_or(action.updated_at, |approval| approval.asked_at)
}
