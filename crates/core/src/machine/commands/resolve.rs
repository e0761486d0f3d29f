//! An operator's word on whether an action happened. It is recorded as that person's claim, and never as verified.

use std::time::Duration;

use crate::events::{Payload, Resolved};
use crate::machine::context::{Effect, LEASE_GRACE, Machine, Progress};
use crate::machine::transitions::ABSENCE_TIMEOUT;
use crate::model::{Code, Finding, Reading, Reason, Refusal, Reply, Resolution, State};
use crate::rules::Caller;

/// How long the gate keeps looking for an effect that was said to be absent.
const WATCH_FOR: Duration = Duration::from_secs(24 * 3600);

impl Machine<'_> {
    pub(crate) fn resolve(
        &mut self,
        by: &Caller,
        resolution: Resolution,
        reason: &str,
        result: Option<&Reply>,
    ) -> Progress {
        self.require_visibility(by)?;
        if !self.world.directory.is_operator(by) {
            return Err(Reason::Forbidden.because("Only an operator can resolve an action."));
        }
        self.require_open()?;
        if resolution == Resolution::Happened && self.may_have_happened_unsent()? {
            self.assume_lost_call()?;
        } else {
            self.require_settled_doubt()?;
        }
        let was_accepted = self.action.run.as_ref().is_some_and(|run| run.accepted);
        let resolved = Resolved { effect: resolution, reason: reason.to_owned(), result: result.cloned() };
        self.record_by(by, Payload::Resolved(resolved));
        let message = |what| format!("It {what}, by the word of the operator {}: “{reason}”", by.name());
        if resolution == Resolution::Happened {
            self.action.result = result.cloned().or(self.action.result.take().filter(|_| was_accepted));
            self.succeed(None)?;
            self.action.message = message("was done");
            return Ok(());
        }
        // A mismatch was there for the operator to judge, so finding it again would be no news.
        let is_watched = self.readback_can_tell() && self.action.code != Code::EffectMismatch;
        self.fail(Code::EffectAbsent, message("did not happen"))?;
        self.action.due_at = is_watched.then_some(self.world.now);
        Ok(())
    }

    /// In the time that a restore has lost, or by hand while a brake stopped the gate.
    fn may_have_happened_unsent(&self) -> Result<bool, Refusal> {
        let is_older = self.restore_in_question()?.is_some_and(|restore| restore.comes_after(&self.action));
        let is_held = self.action.code == Code::RestoreChecking || self.holding_brake()?.is_some();
        Ok(self.action.state().is_stoppable() && (is_older || is_held))
    }

    /// It is in doubt, and no call of it can still arrive.
    fn require_settled_doubt(&self) -> Progress {
        let Some(run) = self.action.run.as_ref().filter(|_| self.action.state() == State::InDoubt) else {
            return Err(Reason::ActionNotInDoubt.because(
                "The action is not in doubt. An unsent one can be resolved only as `happened`, after a restore or under a hold.",
            ));
        };
        if self.world.now < run.fence_expires_at {
            let seconds = run.fence_expires_at.since(self.world.now).as_secs() + 1;
            let detail = format!("Its last call may still be on its way for {seconds} s more. Resolve it after that.");
            return Err(Reason::FenceLive.because(detail).retry_after(run.fence_expires_at.since(self.world.now)));
        }
        Ok(())
    }

    /// A sealed action is due only while it is watched.
    pub(crate) fn watch(&mut self) -> Progress {
        let attempt = self.action.run.as_ref().map(|run| run.attempt).filter(|_| self.readback_can_tell());
        self.effect = attempt.map(|attempt| Effect::ReadBack { attempt });
        self.action.due_at = attempt.map(|_| self.world.now + ABSENCE_TIMEOUT + LEASE_GRACE);
        Ok(())
    }

    /// The record is sealed, so the alarm stands beside it.
    pub(crate) fn watched(&mut self, reading: &Reading) -> Progress {
        if self.action.code == Code::EffectAbsent && self.action.due_at.is_some() {
            self.action.alarm |= matches!(reading.finding, Finding::Present | Finding::Mismatch);
            let is_over = self.action.alarm || self.world.now > self.action.updated_at + WATCH_FOR;
            self.action.due_at = self.next_poll().filter(|_| !is_over);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::command::Command;
    use crate::machine::rig::Rig;
    use crate::machine::rig::TIMEOUT;
    use crate::machine::rig::person;

    #[test]
    fn an_operator_resolves_once_the_fence_has_ended_and_verifies_nothing() {
        let resolve =
            |name, resolution| Command::Resolve { by: person(name), resolution, reason: "Seen".into(), result: None };
        for (resolution, state) in [(Resolution::Happened, State::Succeeded), (Resolution::Absent, State::Failed)] {
            let mut rig = Rig::in_doubt();
            assert_eq!(rig.step(resolve("olga", resolution)), Err(Reason::FenceLive));
            rig.now = rig.now + TIMEOUT;
            assert_eq!(rig.step(resolve("ana", resolution)), Err(Reason::ActionUnknown));
            rig.step(resolve("olga", resolution)).unwrap();
            assert_eq!((rig.action.state(), rig.action.phase.is_verified()), (state, false));
            assert_eq!(rig.holds_its_effect(), resolution == Resolution::Happened);
        }
    }
}
