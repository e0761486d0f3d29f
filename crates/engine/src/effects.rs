//! Carries out a committed effect, and reports back what came of it.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use keyturn_config::Tool;
use keyturn_core::call::{Answer, Reading};
use keyturn_core::fence::Fence;
use keyturn_core::machine::{ABSENCE_TIMEOUT, Command, Effect, FETCH_TIMEOUT};
use keyturn_core::refusal::Reason;
use keyturn_tools::{Call, fetch_receipt};

use crate::commit::{Input, Work};
use crate::{Engine, clock};

/// How long an answer stays uncommitted while its readback is awaited. It is well inside the attempt's lease.
const PROMPT_READBACK: Duration = Duration::from_secs(2);
/// What a tool answered is worth keeping through a short outage of the store. After that, the lease takes over.
const REPORT_TRIES: u32 = 120;
const REPORT_PAUSE: Duration = Duration::from_millis(500);

impl Engine {
    pub(crate) fn release(self: &Arc<Self>, work: Work, effect: Effect) {
        let engine = self.clone();
        self.tasks.spawn(async move {
            let command = match effect {
                Effect::Call(fence) => Some(engine.call(&work, fence).await),
                Effect::ReadBack { attempt } => engine.read_back(&work, attempt).await,
                Effect::Fetch { issuers } => engine.fetch(&work, issuers).await,
            };
            if let Some(command) = command {
                engine.report(work, command).await;
            }
        });
    }

    /// A question is harmless to drop, at a stop or for want of a slot: it is asked again when its lease runs out.
    async fn read_back(&self, work: &Work, attempt: u32) -> Option<Command> {
        let action = &work.trusted.stored.action;
        let Some((tool, call)) = work.tool() else {
            return Some(Command::ReadBack { attempt, reading: Reading::UNKNOWN });
        };
        let _slot = self.slots.take(format!("tool/{}", action.tool))?;
        let timeout = if attempt == 0 { tool.terms.timeout.min(ABSENCE_TIMEOUT) } else { tool.terms.timeout };
        let reading =
            self.stopping.run_until_cancelled(tool.http.read_back(call, action.result.as_ref(), timeout)).await?;
        Some(Command::ReadBack { attempt, reading })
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
        let Some((tool, call)) = work.tool() else {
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
        let answer = tool.http.call(fence, call, &self.authority.key, clock::now()).await;
        let (result, is_worth_reading) = match &answer {
            Answer::Accepted(reply) => (Some(reply), tool.terms.readback.can_tell(true)),
            Answer::Unanswered { .. } => {
                (None, tool.terms.readback.can_tell(false) && !work.trusted.stored.action.is_read())
            }
            Answer::NotTaken { .. } | Answer::Refused(_) => (None, false),
        };
        let mut reading = None;
        if is_worth_reading {
            reading =
                tokio::time::timeout(PROMPT_READBACK, tool.http.read_back(call, result, tool.terms.timeout)).await.ok();
        }
        Command::Answered { attempt, answer, reading }
    }

    /// The action is usually just as this task left it, so it is not read again unless that commit fails.
    async fn report(self: &Arc<Self>, work: Work, command: Command) {
        let id = work.trusted.stored.action.id.clone();
        if self.commit(work, Input::Command(command.clone())).await.is_ok() {
            return;
        }
        for _ in 0..REPORT_TRIES {
            match self.apply(&id, command.clone()).await {
                Err(refusal) if refusal.reason == Reason::Unavailable && !self.stopping.is_cancelled() => {
                    tokio::time::sleep(REPORT_PAUSE).await;
                }
                _ => return,
            }
        }
    }
}

impl Work {
    fn tool(&self) -> Option<(&Tool, Call<'_>)> {
        let tool = self.active.config.tools.get(&self.case.document.tool)?;
        let credential = tool.credential.as_ref().and_then(|name| self.active.secrets.credentials.get(name));
        Some((tool, Call { action_id: &self.trusted.stored.action.id, document: &self.case.document, credential }))
    }
}
