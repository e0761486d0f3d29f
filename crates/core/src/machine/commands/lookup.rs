//! After a restore, an action that is stored as unsent may have been sent in the lost time. So the tool is asked: at once,
//! which spares people a second vote, and again just before the arming.

use std::time::Duration;

use keyturn_base::time::Time;

use crate::events::{Held, LookedUp, Payload};
use crate::machine::context::{Effect, LEASE_GRACE, Machine, Progress};
use crate::model::{Code, Finding, Lookup, Next, Phase, Reading, Refusal, Run};
use crate::rules::Readback;
use crate::shared::{Restore, SET_BY, entries};

const FIRST_DELAY: Duration = Duration::from_millis(100);
const LONGEST_DELAY: Duration = Duration::from_secs(60);

impl Machine<'_> {
    /// The restore that may have lost a call of this unsent action.
    pub(crate) fn restore_in_question(&self) -> Result<Option<Restore>, Refusal> {
        let Some(restore) = self.world.shared.get(&entries::restore())? else { return Ok(None) };
        let is_on_hold = !self.action.is_read() && self.brakes()?.iter().any(|brake| brake.set_by == SET_BY);
        Ok((is_on_hold || restore.may_have_lost(&self.action)).then_some(restore))
    }

    /// It is older than a restore, and its tool has not said that it did not run.
    pub(crate) fn may_have_run_unseen(&self) -> Result<bool, Refusal> {
        if !self.action.state().is_stoppable() {
            return Ok(false);
        }
        let is_cleared =
            |it: &Restore| it.lookup_of(&self.action).is_some_and(|it| it.finding == Some(Finding::Absent));
        Ok(self.restore_in_question()?.is_some_and(|it| it.comes_after(&self.action) && !is_cleared(&it)))
    }

    /// The restore that this action has yet to take note of.
    pub(crate) fn unheeded_restore(&self) -> Result<Option<Restore>, Refusal> {
        if !self.action.state().is_stoppable() {
            return Ok(None);
        }
        let concerns_it = |it: &Restore| self.readback() == Readback::Settles || it.comes_after(&self.action);
        Ok(self.restore_in_question()?.filter(|it| it.lookup_of(&self.action).is_none() && concerns_it(it)))
    }

    /// Whether the tool is being asked, in which case the action's next step waits for its answer.
    pub(crate) fn heed_restore(&mut self) -> Result<bool, Refusal> {
        let Some(restore) = self.unheeded_restore()? else { return Ok(false) };
        if self.readback() == Readback::Settles {
            self.action.due_at = Some(self.look_up());
            return Ok(true);
        }
        self.note_lookup(&restore, None);
        Ok(false)
    }

    /// Whatever else a step has done, it must not put the lookup off.
    pub(crate) fn keep_lookup_due(&mut self) -> Progress {
        if self.effect.is_none() && self.unheeded_restore()?.is_some() {
            self.action.due_at = self.action.due_at.min(Some(self.world.now));
        }
        Ok(())
    }

    /// Gives the time at which the question counts as lost.
    pub(crate) fn look_up(&mut self) -> Time {
        self.effect = Some(Effect::LookUp);
        self.world.now + self.terms().map(|terms| terms.timeout).unwrap_or_default() + LEASE_GRACE
    }

    pub(crate) fn must_look_up(&self) -> Result<bool, Refusal> {
        let is_unknown = self.just_found != Some(Finding::Absent) && !self.is_claimed;
        Ok(is_unknown && self.readback() == Readback::Settles && self.restore_in_question()?.is_some())
    }

    /// A call that a restore has lost may have changed the very facts that would now send it back.
    pub(crate) fn must_ask_its_tool_first(&self) -> Result<bool, Refusal> {
        let is_open = |it: Restore| it.lookup_of(&self.action).is_none_or(|it| it.finding != Some(Finding::Absent));
        Ok(self.readback() == Readback::Settles && self.restore_in_question()?.is_some_and(is_open))
    }

    pub(crate) fn look_up_before_arming(&mut self) -> Progress {
        self.record(Payload::Held(Held::by(Code::RestoreChecking)));
        let message = "The database was restored, so the gate first asks the tool whether it has run.";
        let again = if self.just_found.is_some() { self.world.now + FIRST_DELAY } else { self.look_up() };
        self.pause_until(Phase::Ready, Code::RestoreChecking, message.to_owned(), Some(again));
        Ok(())
    }

    pub(crate) fn looked_up(&mut self, reading: &Reading) -> Progress {
        let restore = self.restore_in_question()?.filter(|_| self.action.state().is_stoppable());
        let Some(restore) = restore else { return Ok(()) };
        self.action.first_fetch = false;
        self.just_found = Some(reading.finding);
        self.note_lookup(&restore, Some(reading.finding));
        match reading.finding {
            Finding::Unknown if self.action.code == Code::RestoreChecking && !self.is_overdue() => {
                let waited = self.world.now.since(self.action.updated_at);
                self.due_by(Some(self.world.now + (waited / 2).clamp(FIRST_DELAY, LONGEST_DELAY)));
                Ok(())
            }
            Finding::Absent | Finding::Unknown => self.take_due_step(),
            Finding::Present | Finding::Mismatch | Finding::Pending | Finding::Refused => {
                self.assume_lost_call()?;
                self.judge(reading)
            }
        }
    }

    fn note_lookup(&mut self, restore: &Restore, finding: Option<Finding>) {
        let lookup = Some(Lookup { restore: restore.noticed_at, finding });
        if self.action.lookup == lookup {
            return;
        }
        self.action.lookup = lookup;
        self.record(Payload::LookedUp(LookedUp { restore: restore.noticed_at, finding: finding.map(Into::into) }));
    }

    /// From here on it is an action whose call went unanswered. Its budget and its `once_per` effect are taken.
    pub(crate) fn assume_lost_call(&mut self) -> Progress {
        self.reserve()?;
        let run = self.action.run.get_or_insert_with(|| Run::new(self.world.now));
        (run.next, run.unanswered, run.finding, run.failing_since) = (Next::Readback, true, None, None);
        self.enter(Phase::Executing, Code::EffectPending, "The tool shows a call that the database had lost.", None);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::command::Command;
    use crate::machine::rig::Rig;
    use crate::machine::rig::TIMEOUT;
    use crate::machine::rig::reading;
    use crate::model::State;

    fn restored(readback: Readback) -> Rig {
        let mut rig = Rig::awaiting_approval(readback);
        rig.now = rig.now + TIMEOUT;
        rig.set(entries::restore(), &Restore { lost_from: None, noticed_at: rig.now, is_braked: true });
        rig.action.due_at = Some(rig.now);
        rig.tick_when_due();
        rig
    }

    #[test]
    fn after_a_restore_an_effect_that_is_found_ends_the_pause_with_no_call() {
        let mut rig = restored(Readback::Settles);
        assert_eq!(rig.effect, Some(Effect::LookUp));
        rig.step(Command::LookedUp { reading: reading(Finding::Present), facts: None }).unwrap();
        assert!(rig.action.state() == State::Succeeded && rig.holds_its_effect() && !rig.has_armed());
    }

    #[test]
    fn what_cannot_be_looked_up_expires_into_doubt() {
        let mut rig = restored(Readback::None);
        assert!(rig.action.is_unaccounted_for());
        rig.tick_when_due();
        assert_eq!(rig.stands(), (State::InDoubt, Code::EffectUnknown));
    }
}
