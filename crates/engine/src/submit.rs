use std::sync::Arc;
use std::time::Duration;

use keyturn_core::action::Action;
use keyturn_core::books;
use keyturn_core::digest::Digest;
use keyturn_core::directory::Caller;
use keyturn_core::document::{Document, EffectClass, Parent};
use keyturn_core::machine::Submission;
use keyturn_core::refusal::{Reason, Refusal};
use keyturn_core::state::{Code, State};
use serde_json::Value;

use crate::case::Examined;
use crate::commit::{Input, Uncommitted, Work};
use crate::proposal::{Proposal, idempotency_key};
use crate::stored::{Stored, Trusted};
use crate::telemetry::{SHED, TraceParent, trace_state};
use crate::{Engine, busy, clock};

pub struct Submitted {
    pub stored: Arc<Stored>,
    /// False where the same call had been made before.
    pub is_new: bool,
}

pub struct Prepared {
    pub document: Arc<Document>,
    pub policy: Digest,
    pub issuers: Vec<String>,
}

impl Engine {
    /// Answers as soon as the action is final, in doubt, paused or held by a brake, or else after `wait`.
    pub async fn submit(
        self: &Arc<Self>,
        by: &Caller,
        key: Option<&str>,
        proposal: Proposal,
        wait: Duration,
    ) -> Result<Submitted, Refusal> {
        if self.stopping.is_cancelled() {
            return Err(busy("The gate is stopping."));
        }
        if self.store().is_saturated() {
            return Err(shed("The gate takes no new actions just now."));
        }
        let tool = if self.config().tools.contains_key(&proposal.tool) { proposal.tool.as_str() } else { "" };
        let slot =
            self.slots.admit(tool).ok_or_else(|| shed("Too many calls to this tool are waiting for an answer."))?;
        let (mut submission, given_up) = (proposal.submission.clone(), proposal.given_up.clone());
        submission.traceparent.take_if(|text| TraceParent::parse(text).is_none());
        submission.tracestate =
            submission.traceparent.as_ref().and(submission.tracestate.as_deref()).and_then(trace_state);
        let work = self.draft(by, key, proposal).await?;
        let proposed = work.trusted.stored.action.clone();

        let arrived = given_up.map(|it| self.twins.enter(books::undelivered(&proposed).key, &proposed.id, it));
        let subscription = self.waiters.subscribe(&proposed.id);
        // Most submissions are new, so the commit is tried first, and the key is looked up only if that fails.
        let (stored, is_new) = match self.commit_or_attach(by, work, submission, arrived.as_ref()).await {
            Ok(submitted) if !submitted.is_new => return Ok(submitted),
            Ok(submitted) => (submitted.stored, true),
            Err(uncommitted) => (self.earlier_submission(by, &proposed, uncommitted).await?, false),
        };
        // A repeat adds no work and costs no rate, so its wait must not keep others out.
        let _slot = is_new.then_some(slot);
        let has_come_to_rest = |action: &Action| {
            let waits = action.state.is_paused() || action.code == Code::BrakeHolding;
            (waits && !action.first_fetch) || action.is_at_rest()
        };
        Ok(Submitted { stored: self.wait_until(stored, subscription, wait, has_come_to_rest).await, is_new })
    }

    /// The document that the same submission would get, for its issuers to sign. Nothing is stored.
    pub async fn prepare(&self, by: &Caller, key: Option<&str>, proposal: Proposal) -> Result<Prepared, Refusal> {
        // Even for a read: a key that the gate made up would give the submission another digest.
        idempotency_key(key, false)?;
        let case = self.draft(by, key, proposal).await?.case;
        let directory = &case.config.directory;
        let issuers = directory.issuers_of(&case.document.tool).map(str::to_owned).collect();
        Ok(Prepared { document: case.document.clone(), policy: directory.policy, issuers })
    }

    async fn draft(&self, by: &Caller, key: Option<&str>, mut proposal: Proposal) -> Result<Work, Refusal> {
        let agent = by.agent().ok_or_else(|| Reason::Forbidden.because("Only an agent can propose an action."))?;
        if let Some(own) = by.task()
            && proposal.task.get_or_insert_with(|| own.to_owned()) != own
        {
            return Err(Reason::Forbidden.because(format!("This token is for the task {own}, and can name no other.")));
        }
        let active = self.active();
        let is_read = active.config.tools.get(&proposal.tool).is_some_and(|tool| tool.effect == EffectClass::Read);
        let key = idempotency_key(key, is_read || proposal.submission.unkeyed.is_some())?;
        active.recheck_pin(agent, &proposal.tool).await;
        let parent = match &proposal.submission.replaces {
            Some(id) => Some(self.parent(by, id).await?),
            None => None,
        };
        let lineage = self.lineage(by, proposal.task.as_deref()).await?;
        let size = rough_size(&proposal.arguments);
        let case = Arc::new(crate::sparing_others(size, || {
            Examined::propose(active.config.clone(), agent, key, proposal, parent)
        })?);
        Ok(Work { trusted: Trusted::proposed(case.document.clone(), lineage), case, active })
    }

    pub(crate) async fn commit_within_rate(
        self: &Arc<Self>,
        work: Work,
        submission: Submission,
    ) -> Result<Arc<Stored>, Uncommitted> {
        let action = work.trusted.stored.action.clone();
        let rate = work.case.config.directory.agent_of(&action).map_or(0, |agent| agent.rate_per_minute);
        self.take_rate(&action.agent, rate)?;
        self.commit_under_rules_in_force(work, submission).await.inspect_err(|_| self.rates.give_back(&action.agent))
    }

    async fn commit_under_rules_in_force(
        self: &Arc<Self>,
        mut work: Work,
        submission: Submission,
    ) -> Result<Arc<Stored>, Uncommitted> {
        loop {
            match self.commit(work.clone(), Input::Submission(submission.clone())).await {
                Err(Uncommitted::Refused(refusal))
                    if refusal.reason == Reason::Stale && self.has_replaced(&work.active).await =>
                {
                    let active = self.active();
                    let case = Arc::new(work.case.proposed_anew(active.config.clone())?);
                    let lineage = work.trusted.stored.action.lineage.clone();
                    work = Work { trusted: Trusted::proposed(case.document.clone(), lineage), case, active };
                }
                committed => return Ok(committed?.stored),
            }
        }
    }

    pub(crate) fn take_rate(&self, agent: &str, per_minute: u64) -> Result<(), Refusal> {
        self.rates.take(agent, per_minute, clock::now()).map_err(|wait| {
            Reason::RateLimited
                .because(format!("The agent may make {per_minute} actions or tasks a minute. Wait, and send it again."))
                .retry_after(wait)
        })
    }

    /// A retry is answered whatever the limits say, since it stores nothing.
    async fn earlier_submission(
        self: &Arc<Self>,
        by: &Caller,
        proposed: &Action,
        uncommitted: Uncommitted,
    ) -> Result<Arc<Stored>, Refusal> {
        if let Uncommitted::Refused(refusal) = &uncommitted
            && refusal.reason == Reason::Unavailable
        {
            return Err(refusal.clone());
        }
        match (self.find(&proposed.id).await?, uncommitted) {
            (Some(earlier), _) if !self.config().directory.may_see(by, &earlier.action) => {
                Err(Reason::KeyReused
                    .because("Another task of the agent has used this Idempotency-Key. Use a new one."))
            }
            (Some(earlier), _) if earlier.action.is_same_call_as(proposed) => Ok(earlier),
            (Some(earlier), _) => Err(Reason::KeyReused.because(format!(
                "This Idempotency-Key belongs to action {}, which has another tool, task or arguments. \
                 Use a new key for a new call.",
                earlier.action.id
            ))),
            (None, Uncommitted::Refused(refusal)) => {
                if matches!(refusal.reason, Reason::RateLimited | Reason::TooManyPending) {
                    self.list_refusal(by, proposed, &refusal).await;
                }
                Err(refusal)
            }
            (None, Uncommitted::Conflict) => Err(busy("The action is just being stored.")),
        }
    }

    async fn parent(&self, by: &Caller, id: &str) -> Result<Parent, Refusal> {
        let replaced = self.action(by, id).await.map_err(|refusal| match refusal.reason {
            Reason::ActionUnknown => refusal.reason.because("`replaces` names no action of this agent. Check the id."),
            _ => refusal,
        })?;
        match replaced.action.state {
            State::Returned => Ok(Parent { digest: replaced.action.digest, route: None }),
            state => Err(Reason::ReplacesInvalid
                .because(format!("Only a returned action can be replaced, and that one is {state}."))),
        }
    }
}

fn shed(why: &str) -> Refusal {
    SHED.inc();
    busy(why)
}

fn rough_size(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len() + 2,
        Value::Array(items) => items.iter().map(rough_size).sum(),
        Value::Object(object) => object.iter().map(|(key, item)| key.len() + rough_size(item)).sum(),
        _ => 4,
    }
}
