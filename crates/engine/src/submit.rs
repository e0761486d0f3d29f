use std::sync::Arc;
use std::time::Duration;

use keyturn_core::action::Action;
use keyturn_core::directory::Caller;
use keyturn_core::document::{EffectClass, Parent};
use keyturn_core::refusal::{Reason, Refusal};
use keyturn_core::state::State;

use crate::case::Examined;
use crate::commit::{Input, Uncommitted, Work};
use crate::proposal::{Proposal, idempotency_key};
use crate::stored::{Stored, Trusted};
use crate::{Engine, busy, clock};

pub struct Submitted {
    pub stored: Arc<Stored>,
    /// False where the key had been used before, for the same call.
    pub is_new: bool,
}

impl Engine {
    /// Answers as soon as the action is final, in doubt or paused, or else after `wait`.
    pub async fn submit(
        self: &Arc<Self>,
        agent: &str,
        key: Option<&str>,
        proposal: Proposal,
        wait: Duration,
    ) -> Result<Submitted, Refusal> {
        if self.stopping.is_cancelled() || self.store().is_saturated() {
            return Err(busy("The gate takes no new actions just now."));
        }
        let active = self.active();
        let is_read = active.config.tools.get(&proposal.tool).is_some_and(|tool| tool.effect == EffectClass::Read);
        let key = idempotency_key(key, is_read)?;
        let parent = match &proposal.replaces {
            Some(id) => Some(self.parent(agent, id).await?),
            None => None,
        };
        let expires_in = proposal.expires_in;
        let case = Arc::new(Examined::propose(active.config.clone(), agent, key, proposal, parent)?);
        let work = Work { trusted: Trusted::proposed(case.document.clone()), case, active };
        let proposed = work.trusted.stored.action.clone();

        let subscription = self.waiters.subscribe(&proposed.id);
        // Most submissions are new, so the commit is tried first, and the key is looked up only if that fails.
        let (stored, is_new) = match self.commit_within_rate(work, expires_in).await {
            Ok(stored) => (stored, true),
            Err(uncommitted) => (self.earlier_submission(&proposed, uncommitted).await?, false),
        };
        let has_come_to_rest = |action: &Action| action.state.is_paused() || action.is_at_rest();
        Ok(Submitted { stored: self.wait_until(stored, subscription, wait, has_come_to_rest).await, is_new })
    }

    async fn commit_within_rate(
        self: &Arc<Self>,
        work: Work,
        expires_in: Option<Duration>,
    ) -> Result<Arc<Stored>, Uncommitted> {
        let action = work.trusted.stored.action.clone();
        let rate = work.case.config.directory.agent_of(&action).map_or(0, |agent| agent.rate_per_minute);
        self.rates.take(&action.agent, rate, clock::now()).map_err(|wait| {
            Reason::RateLimited
                .because(format!("The agent may submit {rate} actions a minute. Wait, and send it again."))
                .retry_after(wait)
        })?;
        self.commit(work, Input::Submission { expires_in }).await.inspect_err(|_| self.rates.give_back(&action.agent))
    }

    /// A retry is answered whatever the limits say, since it stores nothing.
    async fn earlier_submission(&self, proposed: &Action, uncommitted: Uncommitted) -> Result<Arc<Stored>, Refusal> {
        if let Uncommitted::Refused(refusal) = &uncommitted
            && refusal.reason == Reason::Unavailable
        {
            return Err(refusal.clone());
        }
        match (self.find(&proposed.id).await?, uncommitted) {
            (Some(earlier), _) if earlier.action.is_same_call_as(proposed) => Ok(earlier),
            (Some(earlier), _) => Err(Reason::KeyReused.because(format!(
                "This Idempotency-Key belongs to action {}, which has another tool, task or arguments. Use a new key for a new call.",
                earlier.action.id
            ))),
            (None, Uncommitted::Refused(refusal)) => Err(refusal),
            (None, Uncommitted::Conflict) => Err(busy("The action is just being stored.")),
        }
    }

    async fn parent(&self, agent: &str, id: &str) -> Result<Parent, Refusal> {
        let replaced =
            self.action(&Caller::Agent(agent.to_owned()), id).await.map_err(|refusal| match refusal.reason {
                Reason::ActionUnknown => {
                    refusal.reason.because("`replaces` names no action of this agent. Check the id.")
                }
                _ => refusal,
            })?;
        match replaced.action.state {
            State::Returned => Ok(Parent { digest: replaced.action.digest, route: None }),
            state => Err(Reason::ReplacesInvalid
                .because(format!("Only a returned action can be replaced, and that one is {state}."))),
        }
    }
}
