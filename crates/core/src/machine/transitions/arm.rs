//! The only place where a fence is made.

use std::time::Duration;

use crate::events::{Armed, NeedMet, Payload, QuorumMet, Reserved};
use crate::machine::context::{Effect, LEASE_GRACE, Machine, Progress};
use crate::model::{Code, Fence, Need, Next, Phase, Reason, Run};
use crate::shared::public_part;

impl Machine<'_> {
    /// Every check has passed in this same step.
    pub(crate) fn arm(&mut self) -> Progress {
        let (Some(terms), Some(decided)) = (self.terms(), &self.action.decision) else {
            return Err(Reason::Unavailable.because("The action has no tool or no decision to be armed with."));
        };
        let now = self.world.now;
        let earlier = self.action.run.take();
        let fence = Fence {
            deployment: self.world.directory.deployment.clone(),
            tool: self.action.tool.clone(),
            action_id: self.action.id.clone(),
            action: self.action.digest,
            decision: decided.digest,
            attempt: earlier.as_ref().map_or(1, |run| run.attempt + 1),
            armed_at: now,
            expires_at: now + terms.timeout,
        };
        let first = || Run {
            first_armed_steadily: terms.idempotent_for.map(|_| self.world.steady),
            resend_until: terms.resend_until(now),
            ..Run::new(now)
        };
        self.action.run = Some(Run {
            attempt: fence.attempt,
            next: Next::Answer,
            fence_expires_at: fence.expires_at,
            finding: None,
            resend_held: false,
            ..earlier.unwrap_or_else(first)
        });

        let is_unsent = !self.action.run.as_ref().is_some_and(|run| run.unanswered);
        if is_unsent {
            self.reserve()?;
            self.take_standing_uses()?;
        }
        if let Some(approval) = self.action.approval.as_ref().filter(|_| is_unsent) {
            let met = |need: &Need| {
                let named = need.approved_by.iter().filter(|person| need.people.contains(*person));
                NeedMet {
                    name: need.rule.name.clone(),
                    approved_by: need.approved_by.clone(),
                    named: named.map(|person| (person.clone(), self.action.salt_of_name(person))).collect(),
                    standing: need.standing.clone(),
                }
            };
            let needs = approval.needs.iter().map(met).collect();
            self.record(Payload::QuorumMet(QuorumMet { decision: approval.decision, needs }));
        }
        let reserved = self.action.reservation.as_ref();
        let armed = Armed {
            call: 1,
            action: fence.action,
            decision: fence.decision,
            attempt: fence.attempt,
            fence: fence.jti(),
            expires_at: fence.expires_at,
            reserved: reserved.map(|it| Reserved {
                once_per: it.once_per,
                budgets: it.periods.keys().map(|key| public_part(key).unwrap_or(key).to_owned()).collect(),
            }),
        };
        self.record(if fence.attempt == 1 { Payload::DispatchStart(armed) } else { Payload::FenceRenewed(armed) });
        let (message, grace) = if terms.by_agent {
            ("Its agent has claimed it, and is to report.", Duration::ZERO)
        } else {
            ("The tool is being called.", LEASE_GRACE)
        };
        self.enter(Phase::Executing, Code::EffectPending, message, Some(fence.expires_at + grace));
        self.effect = Some(Effect::Call(fence));
        Ok(())
    }
}
