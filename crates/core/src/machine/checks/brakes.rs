//! What brakes and the repeat breaker do to an action.

use keyturn_base::digest::Digest;

use super::check::Check;
use super::halt::Halt;
use crate::events::{Held, Payload};
use crate::machine::context::{Machine, Progress, World};
use crate::model::{Action, BY_BRAKE, Code, Denial, Phase, Refusal, Requirement, State};
use crate::rules::Caller;
use crate::shared::{Brake, BrakeOutcome, RepeatCounter, entries};

/// A stored action is held, and not blocked. Every deciding step reads the brakes for that.
pub(super) const KILL_SWITCH: Check = Check {
    reads: |subject| vec![entries::brakes(&subject.action.tenant).key],
    run: |machine, checking| checking.submitted.map_or(Ok(()), |_| machine.check_kill_switch()),
};

pub(super) const REPEATS: Check = Check {
    reads: |subject| subject.is_submission.then(|| entries::repeats(subject.action).key).into_iter().collect(),
    run: |machine, checking| checking.submitted.map_or(Ok(()), |_| machine.check_repeats()),
};

/// The brakes that are on and cover this action.
pub(crate) fn covering(action: &Action, world: &World<'_>) -> Result<Vec<Brake>, Refusal> {
    let mut brakes = world.shared.get(&entries::brakes(&action.tenant))?.unwrap_or_default();
    brakes.retain(|brake| brake.is_on(world.now) && brake.covers(action));
    Ok(brakes)
}

impl Machine<'_> {
    pub(crate) fn brakes(&self) -> Result<Vec<Brake>, Refusal> {
        covering(&self.action, &self.world)
    }

    /// A hold or a kill switch: either keeps a cleared action waiting.
    pub(crate) fn holding_brake(&self) -> Result<Option<Brake>, Refusal> {
        Ok(self.brakes()?.into_iter().find(Brake::stops_calls))
    }

    fn check_kill_switch(&self) -> Result<(), Halt> {
        let kill_switch = self.brakes()?.into_iter().find(|brake| brake.terms.outcome == BrakeOutcome::Block);
        let Some(brake) = kill_switch else { return Ok(()) };
        let message = format!("An operator has stopped such actions: “{}”", brake.terms.reason);
        Err(Denial { rules: vec![rule_of(&brake)], ..Denial::new(Code::BrakeEngaged, message) }.into())
    }

    /// A read neither counts nor ends a run of repeats, since a looping agent often looks between its tries.
    fn check_repeats(&mut self) -> Result<(), Halt> {
        let action = &self.action;
        let Some(agent) = self.world.directory.agent_of(action).filter(|_| !action.is_read()) else { return Ok(()) };
        let (entry, limit, now) = (entries::repeats(action), agent.repeat_limit, self.world.now);
        let call = self.world.shared.keyed(Digest::of_parts(&[&action.arguments_sha256.0, action.tool.as_bytes()]));
        let count = move |repeats| {
            let extended = RepeatCounter::extend(repeats, call, limit, now);
            (extended.is_some(), extended)
        };
        if self.world.shared.guard(entry, count)? {
            return Ok(());
        }
        let message = format!("The task has made this same call {limit} times in a row within an hour.");
        Err(Denial::new(Code::BrakeRepeat, message).into())
    }

    pub(crate) fn approvals_by_brakes(&self) -> Result<Vec<Requirement>, Refusal> {
        let requirement = |brake: Brake| {
            let message = Some(format!("An operator wants such actions approved for now: “{}”", brake.terms.reason));
            Some(Requirement { rule: rule_of(&brake), name: brake.terms.approval?, message })
        };
        Ok(self.brakes()?.into_iter().filter_map(requirement).collect())
    }

    /// Lifting a brake makes every action that it holds due.
    pub(crate) fn hold_for_brake(&mut self, brake: &Brake) -> Progress {
        self.record(Payload::Held(Held { brake: Some(brake.id.clone()), ..Held::by(Code::BrakeHolding) }));
        let holder = if brake.is_the_gates() { "the gate" } else { "an operator" };
        let lead = if self.action.decision.is_some() { "It is cleared, but" } else { "It waits, since" };
        let message = format!("{lead} {holder} is holding such actions: “{}”", brake.terms.reason);
        self.pause_until(Phase::Ready, Code::BrakeHolding, message, brake.terms.until);
        Ok(())
    }

    /// A brake has been set that covers this action.
    pub(crate) fn braked(&mut self) -> Progress {
        if !self.action.state().is_stoppable() || self.expire_if_overdue()? || self.cancel_by_brake()? {
            return Ok(());
        }
        // An action that is deferred or awaits signals has its approvals still ahead of it.
        let is_decided = matches!(self.action.state(), State::AwaitingApproval | State::AwaitingClaim | State::Ready);
        let is_new =
            |requirement: &Requirement| !self.action.approval_rules().any(|rule| rule.name == requirement.name);
        let is_tightened = self.approvals_by_brakes()?.iter().any(is_new);
        let is_held =
            matches!(self.action.code, Code::ToolRetrying | Code::ClaimReady) && self.holding_brake()?.is_some();
        if is_decided && (is_tightened || is_held) { self.advance() } else { Ok(()) }
    }

    /// Whether a brake with `cancel_pending` ended it.
    pub(crate) fn cancel_by_brake(&mut self) -> Result<bool, Refusal> {
        let cancels =
            |brake: &Brake| brake.terms.cancel_pending && !self.action.brakes_at_submission.contains(&brake.id);
        let Some(brake) = self.brakes()?.into_iter().find(cancels) else { return Ok(false) };
        self.end_cancelled(&Caller::Person(brake.set_by), &brake.terms.reason).map(|()| true)
    }
}

fn rule_of(brake: &Brake) -> String {
    format!("{BY_BRAKE}{}", brake.id)
}
