//! Carries out a committed effect, and reports back what came of it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use keyturn_config::Tool;
use keyturn_core::call::{Answer, Finding, Reading, Reply};
use keyturn_core::fence::Fence;
use keyturn_core::machine::{ABSENCE_TIMEOUT, Command, Effect, FETCH_TIMEOUT};
use keyturn_core::refusal::Reason;
use keyturn_tools::{Call, Trace, fetch_receipt};

use crate::commit::{Input, Work};
use crate::telemetry::{Outbound, is_time_to_log};
use crate::{Engine, clock};

/// How long an answer stays uncommitted while its readback is awaited. It is well inside the attempt's lease.
const PROMPT_READBACK: Duration = Duration::from_secs(2);
/// How long a gate that is stopping still tries to store what a tool answered.
const LAST_REPORTS: Duration = Duration::from_secs(5);
const REPORT_PAUSE: Duration = Duration::from_millis(500);

impl Engine {
    pub(crate) fn release(self: &Arc<Self>, work: Work, effect: Effect) {
        let engine = self.clone();
        self.tasks.spawn(async move {
            let command = match effect {
                Effect::Call(fence) => Some(engine.call(&work, fence).await),
                Effect::ReadBack { attempt } => {
                    engine.read_back(&work, attempt == 0).await.map(|reading| Command::ReadBack { attempt, reading })
                }
                Effect::LookUp => engine.read_back(&work, false).await.map(|reading| Command::LookedUp { reading }),
                Effect::Fetch { issuers } => engine.fetch(&work, issuers).await,
            };
            if let Some(command) = command {
                engine.bring_back(work, command).await;
            }
        });
    }

    /// A question is harmless to drop, at a stop or for want of a slot: it is asked again when its lease runs out.
    pub(crate) async fn read_back(&self, work: &Work, is_brief: bool) -> Option<Reading> {
        let action = &work.trusted.stored.action;
        let Some(tool) = work.tool() else {
            return Some(Reading::UNKNOWN);
        };
        let _slot = self.slots.take(format!("tool/{}", action.tool))?;
        let timeout = if is_brief { tool.terms.timeout.min(ABSENCE_TIMEOUT) } else { tool.terms.timeout };
        self.stopping.run_until_cancelled(self.read(work, tool, action.result.as_ref(), timeout)).await
    }

    async fn read(&self, work: &Work, tool: &Tool, result: Option<&Reply>, timeout: Duration) -> Reading {
        let Some(readback) = &tool.readback else { return Reading::UNKNOWN };
        let Some(asked) = readback.tool().map_or(Some(tool), |name| work.active.config.tools.get(name)) else {
            return Reading::UNKNOWN;
        };
        let (span, fits) =
            (Outbound::begin("readback", work), |arguments: &_| asked.schema.errors(arguments).is_empty());
        let reading = readback.read(&asked.executor, fits, work.call(asked, &span), result, timeout).await;
        self.observe_outbound(work, span, reading.finding.as_str(), reading.reply.as_ref());
        let name = &work.case.document.tool;
        if reading.finding == Finding::Unknown && is_time_to_log(&format!("readback {name}")) {
            tracing::warn!(
                tool = name,
                action = work.trusted.stored.action.id,
                "a tool's readback gives no usable answer"
            );
        }
        reading
    }

    async fn fetch(&self, work: &Work, issuers: Vec<String>) -> Option<Command> {
        let config = &work.active.config;
        let ask = async |issuer: String| {
            let answer = match (config.endpoints.get(&issuer), self.slots.take(format!("issuer/{issuer}"))) {
                (Some(endpoint), Some(_slot)) => {
                    fetch_receipt(endpoint, &work.case.document, config.directory.policy, FETCH_TIMEOUT).await
                }
                _ => Err("the issuer is too far behind to be asked".to_owned()),
            };
            (issuer, answer)
        };
        let asked: Vec<_> = issuers.into_iter().map(&ask).collect();
        Some(Command::Fetched { answers: self.stopping.run_until_cancelled(join_all(asked)).await? })
    }

    async fn call(&self, work: &Work, fence: Fence) -> Command {
        let attempt = fence.attempt();
        let Some(tool) = work.tool() else {
            return Command::Answered { attempt, answer: Answer::not_taken("it is not configured"), reading: None };
        };
        // Waiting for a slot would eat into the attempt's timeout, so the call is left unsent and tried again.
        let Some(_slot) = self.slots.take(format!("call/{}", work.case.document.tool)) else {
            return Command::Answered {
                attempt,
                answer: Answer::not_taken("too many calls to it are under way"),
                reading: None,
            };
        };
        let span = Outbound::begin("call", work);
        let answer = tool.executor.call(fence, &work.case.document, work.call(tool, &span), &self.authority.key).await;
        self.observe_outbound(work, span, answer.kind(), answer.reply());
        let name = &work.case.document.tool;
        if let Some(why) = answer.why().filter(|_| is_time_to_log(&format!("call {name}"))) {
            tracing::warn!(tool = name, action = work.trusted.stored.action.id, why, "a call to a tool failed");
        }
        let (result, is_worth_reading) = match &answer {
            Answer::Accepted(reply) => (Some(reply), tool.terms.readback.can_tell(true)),
            Answer::Unanswered { .. } | Answer::Faulted { .. } => {
                (None, tool.terms.readback.can_tell(false) && !work.trusted.stored.action.is_read())
            }
            Answer::NotTaken { .. } | Answer::Refused(_) | Answer::Changed => (None, false),
        };
        let mut reading = None;
        if is_worth_reading {
            reading =
                tokio::time::timeout(PROMPT_READBACK, self.read(work, tool, result, tool.terms.timeout)).await.ok();
        }
        Command::Answered { attempt, answer, reading }
    }

    /// The action is usually just as this task left it, so it is not read again unless that commit fails.
    async fn bring_back(self: &Arc<Self>, work: Work, command: Command) {
        let id = work.trusted.stored.action.id.clone();
        let hold = self.held.hold(&id, &command);
        if self.clone().commit_and_release(work, Input::Command(command.clone())).await.is_ok() {
            return;
        }
        // A question is asked again when its lease ends, so only an answer is worth waiting for the store.
        let mut give_up_at = None;
        while self.apply(&id, command.clone()).await.is_err_and(|refusal| refusal.reason == Reason::Unavailable)
            && hold.is_some()
        {
            if self.stopping.is_cancelled() && *give_up_at.get_or_insert(Instant::now() + LAST_REPORTS) < Instant::now()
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

impl Work {
    fn tool(&self) -> Option<&Tool> {
        self.active.config.tools.get(&self.case.document.tool)
    }

    fn call<'a>(&'a self, asked: &Tool, span: &'a Outbound) -> Call<'a> {
        Call {
            action_id: &self.trusted.stored.action.id,
            arguments: &self.case.document.arguments,
            credential: self.active.credential(asked.credential.as_ref()),
            tenant: &self.case.document.tenant,
            trace: Trace { parent: span.traceparent(), state: self.trusted.stored.action.tracestate.as_deref() },
            now: clock::now(),
        }
    }
}
