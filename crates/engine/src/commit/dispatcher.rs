//! Carries out a committed effect, and reports back what came of it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::{OptionFuture, join_all};
use keyturn_base::throttle::is_time_to_log;
use keyturn_config::Tool;
use keyturn_core::machine::{ABSENCE_TIMEOUT, Command, Effect, FETCH_TIMEOUT, Fetched, Input};
use keyturn_core::model::{Answer, Code, Fence, Finding, Reading, Reason, Reply, State, ids_if_amended};
use keyturn_store::GateKeys;
use keyturn_tools::Call;
use keyturn_tools::fetch_receipt;

use super::committer::{Committer, Dispatch};
use super::lookups::Lookups;
use super::observer::{Observer, Outbound};
use super::unsaved::UnsavedAnswers;
use crate::evaluate::StepContext;
use crate::runtime::{Lifecycle, Precedence, Slots};

/// How long an answer stays uncommitted while its readback is awaited. It is well inside the attempt's lease.
const PROMPT_READBACK: Duration = Duration::from_secs(2);
/// How long a gate that is stopping still tries to store what a tool answered.
const LAST_REPORTS: Duration = Duration::from_secs(5);
const LONGEST_WAIT_ARMED: Duration = Duration::from_secs(2);
const REPORT_PAUSE: Duration = Duration::from_millis(500);

/// Carries out committed effects.
pub struct Dispatcher {
    pub(crate) committer: Arc<Committer>,
    pub(crate) gate_keys: Arc<GateKeys>,
    pub(crate) lifecycle: Arc<Lifecycle>,
    pub(crate) lookups: Arc<Lookups>,
    pub(crate) observer: Arc<Observer>,
    pub(crate) slots: Arc<Slots>,
    pub(crate) unsaved: Arc<UnsavedAnswers>,
}

impl Dispatch for Dispatcher {
    fn release(self: Arc<Self>, mut context: StepContext, effect: Effect) {
        let this = self.clone();
        // Boxed, or spawning would copy its few kilobytes several times.
        self.lifecycle.tasks.spawn(Box::pin(async move {
            let command = match effect {
                Effect::Call(fence) => {
                    context.slot = context.take_slot(&this.committer.call_slots, Precedence::Resend);
                    Some(this.call(&context, fence).await)
                }
                Effect::ReadBack { attempt } => Box::pin(this.read_back(&context, attempt == 0))
                    .await
                    .map(|reading| Command::ReadBack { attempt, reading }),
                Effect::LookUp => Box::pin(this.look_up_after_restore(&context)).await,
                Effect::Observe => match OptionFuture::from(context.observing.take()).await.flatten() {
                    None => Box::pin(this.lookups.observe(&context)).await,
                    observed => observed,
                }
                .map(|facts| Command::Observed { facts }),
                Effect::Fetch { issuers } => {
                    Box::pin(this.fetch(&context, issuers)).await.map(|answers| Command::Fetched { answers })
                }
            };
            if let Some(command) = command {
                this.bring_back(context, command).await;
            }
        }));
    }

    fn call_next(self: Arc<Self>, id: String) {
        let committer = self.committer.clone();
        self.lifecycle.tasks.spawn(async move { committer.apply(&id, Command::Called).await.ok() });
    }
}

impl Dispatcher {
    /// Just before an arming both must be fresh, so the facts come with the tool's answer.
    async fn look_up_after_restore(&self, context: &StepContext) -> Option<Command> {
        let (reading, amended) = tokio::join!(self.read_back(context, false), self.look_for_amended(context));
        let reading = reading.map(|own| if own.finding == Finding::Absent { amended.unwrap_or(own) } else { own })?;
        let is_last =
            context.verified.stored.action.code == Code::RestoreChecking && reading.finding == Finding::Absent;
        Some(Command::LookedUp { reading, facts: if is_last { self.lookups.observe(context).await } else { None } })
    }

    /// In the lost time a person may have changed it, and that call has another id. `None` if the tool shows no such.
    async fn look_for_amended(&self, context: &StepContext) -> Option<Reading> {
        let action = &context.verified.stored.action;
        // A deferred action's successor asks for itself.
        let tool = context
            .evaluation
            .tool()
            .filter(|it| !it.terms.amendable.is_empty() && action.state() != State::Deferred)?;
        let ids: Vec<_> = ids_if_amended(&context.evaluation.document.deployment, action).collect();
        let readings = join_all(ids.iter().map(|id| self.read(context, (tool, id), None, tool.terms.timeout))).await;
        let shown = readings.into_iter().filter(|it| ![Finding::Absent, Finding::Refused].contains(&it.finding));
        let shown = shown.min_by_key(|it| it.finding == Finding::Unknown)?;
        Some(if shown.finding == Finding::Unknown { shown } else { Reading { finding: Finding::Mismatch, ..shown } })
    }

    /// A question is harmless to drop, at a stop or for want of a slot: it is asked again when its lease runs out.
    pub(crate) async fn read_back(&self, context: &StepContext, is_brief: bool) -> Option<Reading> {
        let action = &context.verified.stored.action;
        let Some(tool) = context.evaluation.tool() else {
            return Some(Reading::UNKNOWN);
        };
        let _slot = self.slots.take(format!("tool/{}", action.tool))?;
        let timeout = if is_brief { tool.terms.timeout.min(ABSENCE_TIMEOUT) } else { tool.terms.timeout };
        self.lifecycle
            .stopping
            .run_until_cancelled(self.read(context, (tool, &action.id), action.result.as_ref(), timeout))
            .await
    }

    async fn read(
        &self,
        context: &StepContext,
        (tool, action_id): (&Tool, &str),
        result: Option<&Reply>,
        timeout: Duration,
    ) -> Reading {
        let Some(readback) = &tool.readback else { return Reading::UNKNOWN };
        let Some(asked) = readback.tool().map_or(Some(tool), |name| context.snapshot.config.tools.get(name)) else {
            return Reading::UNKNOWN;
        };
        let asked_at = Instant::now();
        let Some(_line) = self.slots.line_to(&asked.terms, timeout).await else { return Reading::UNKNOWN };
        let timeout = timeout.saturating_sub(asked_at.elapsed());
        let (span, fits) =
            (Outbound::begin("readback", context), |arguments: &_| asked.schema.errors(arguments).is_empty());
        let reading = readback
            .read(&asked.executor, fits, Call { action_id, ..context.call(asked, &span) }, result, timeout)
            .await;
        self.observer.observe_outbound(context, span, reading.finding.as_str(), reading.reply.as_ref());
        let name = &context.evaluation.document.tool;
        if reading.finding == Finding::Unknown && is_time_to_log(&format!("readback {name}")) {
            tracing::warn!(
                tool = name,
                action = context.verified.stored.action.id,
                "a tool's readback gives no usable answer"
            );
        }
        reading
    }

    pub(crate) async fn fetch(&self, context: &StepContext, issuers: Vec<String>) -> Option<Vec<Fetched>> {
        let config = &context.snapshot.config;
        let ask = async |issuer: String| {
            let answer = match (config.endpoints.get(&issuer), self.slots.take(format!("issuer/{issuer}"))) {
                (Some(endpoint), Some(_slot)) => {
                    fetch_receipt(endpoint, &context.evaluation.document, config.directory.policy, FETCH_TIMEOUT).await
                }
                _ => Err("the issuer is too far behind to be asked".to_owned()),
            };
            (issuer, answer)
        };
        let asked: Vec<_> = issuers.into_iter().map(&ask).collect();
        self.lifecycle.stopping.run_until_cancelled(join_all(asked)).await
    }

    async fn call(&self, context: &StepContext, fence: Fence) -> Command {
        let attempt = fence.attempt();
        let Some(tool) = context.evaluation.tool() else {
            return Command::Answered { attempt, answer: Answer::not_taken("it is not configured"), reading: None };
        };
        // It had room when it was armed, unless it is a resend or a lookup has come between. A long wait would eat its timeout.
        let (slot, patience) =
            (self.slots.take(format!("call/{}", context.evaluation.document.tool)), tool.terms.timeout / 4);
        let (Some(_slot), Some(line)) = (slot, self.slots.line_to(&tool.terms, patience.min(LONGEST_WAIT_ARMED)).await)
        else {
            return Command::Answered {
                attempt,
                answer: Answer::not_taken("too many calls to it are under way"),
                reading: None,
            };
        };
        let span = Outbound::begin("call", context);
        let answer = tool
            .executor
            .call(fence, &context.evaluation.document, context.call(tool, &span), self.gate_keys.signer())
            .await;
        drop(line);
        self.observer.observe_outbound(context, span, answer.kind().as_str(), answer.reply());
        let name = &context.evaluation.document.tool;
        if let Some(why) = answer.why().filter(|_| is_time_to_log(&format!("call {name}"))) {
            tracing::warn!(tool = name, action = context.verified.stored.action.id, why, "a call to a tool failed");
        }
        let (result, is_worth_reading) = match &answer {
            Answer::Accepted(reply) => (Some(reply), tool.terms.readback.can_tell(true)),
            Answer::Unanswered { .. } | Answer::Faulted { .. } => {
                (None, tool.terms.readback.can_tell(false) && !context.verified.stored.action.is_read())
            }
            Answer::NotTaken { .. } | Answer::Refused(_) | Answer::Changed => (None, false),
        };
        let mut reading = None;
        if is_worth_reading {
            reading = tokio::time::timeout(
                PROMPT_READBACK,
                self.read(context, (tool, &context.verified.stored.action.id), result, tool.terms.timeout),
            )
            .await
            .ok();
        }
        Command::Answered { attempt, answer, reading }
    }

    /// The action is usually just as this task left it, so it is not read again unless that commit fails.
    async fn bring_back(self: &Arc<Self>, context: StepContext, command: Command) {
        let id = context.verified.stored.action.id.clone();
        let hold = self.unsaved.hold(&id, &command);
        if self.committer.clone().commit_and_release(context, Input::Command(command.clone())).await.is_ok() {
            return;
        }
        // A question is asked again when its lease ends, so only an answer is worth waiting for the store.
        let mut give_up_at = None;
        while self
            .committer
            .apply(&id, command.clone())
            .await
            .is_err_and(|refusal| refusal.reason == Reason::Unavailable)
            && hold.is_some()
        {
            if self.lifecycle.stopping.is_cancelled()
                && *give_up_at.get_or_insert(Instant::now() + LAST_REPORTS) < Instant::now()
            {
                tracing::error!(
                    action = id,
                    "the tool's answer could not be stored, and the call will count as unanswered"
                );
                return;
            }
            tokio::time::sleep(REPORT_PAUSE).await;
        }
    }
}
