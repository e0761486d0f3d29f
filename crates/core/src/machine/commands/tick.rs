use crate::machine::context::{Machine, Progress};
use crate::model::{Code, Next, Phase, Refusal, State};

impl Machine<'_> {
    pub(crate) fn tick(&mut self) -> Progress {
        if self.action.due_at.is_none_or(|due_at| due_at > self.world.now) {
            return Ok(());
        }
        if self.heed_restore()? {
            return Ok(());
        }
        if self.action.code == Code::RestoreChecking && !self.is_overdue() {
            let again = self.look_up();
            self.due_by(Some(again));
            return Ok(());
        }
        self.take_due_step()
    }

    pub(crate) fn take_due_step(&mut self) -> Progress {
        if self.action.state() == State::AwaitingApproval && !self.is_overdue() && !self.has_a_group_changed() {
            self.drop_lapsed_votes()?;
            self.escalate();
            self.count_standing()?;
            if self.awaits_votes() {
                self.remind();
                self.await_votes();
                return Ok(());
            }
        }
        self.advance()
    }

    pub(crate) fn advance(&mut self) -> Progress {
        if self.action.state().is_stoppable() {
            if self.expire_if_overdue()? {
                return Ok(());
            }
            if self.action.state() == State::Deferred {
                return self.leave_deferral();
            }
            self.drop_lapsed_votes()?;
            return self.decide();
        }
        if self.action.state().is_final() {
            return if self.action.sealed { self.watch() } else { self.check_absence() };
        }
        if self.action.run.as_ref().is_some_and(|run| run.resend_held) && self.action.state() == State::InDoubt {
            return self.resend();
        }
        match self.action.run.as_ref().map(|run| (run.next, run.attempt)) {
            Some((Next::Answer, attempt)) if self.is_by_agent() => self.await_report(attempt),
            Some((Next::Answer, attempt)) => self.give_up_on(attempt),
            Some((Next::Call, _)) => self.resend(),
            Some((Next::Readback, _)) => self.start_readback(),
            None => {
                self.action.due_at = None;
                Ok(())
            }
        }
    }

    pub(crate) fn is_overdue(&self) -> bool {
        self.action.state().is_stoppable() && self.world.now >= self.action.deadline()
    }

    /// Whether it expired.
    pub(crate) fn expire_if_overdue(&mut self) -> Result<bool, Refusal> {
        if !self.is_overdue() {
            return Ok(false);
        }
        let message = format!("It expired while it was {}, and was not sent.", self.action.state().in_words());
        self.end_unsent(Phase::Expired, Code::ActionExpired, message).map(|()| true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::command::Command;
    use crate::machine::rig::Rig;
    use crate::machine::rig::requirement;
    use crate::rules::Readback;

    #[test]
    fn a_pause_expires_at_its_deadline_and_no_sooner() {
        let mut rig = Rig::awaiting_approval(Readback::None);
        rig.step(Command::Tick).unwrap();
        assert!(rig.recorded.is_empty());
        rig.tick_when_due();
        assert_eq!(rig.stands(), (State::Expired, Code::ActionExpired));
    }

    #[test]
    fn a_deferral_that_is_woken_early_keeps_its_rules_words() {
        let mut rig = Rig::new(Readback::None);
        rig.policy.ruling.as_mut().unwrap().deferrals = requirement("desk", Some("It is deferred by the desk."));
        rig.submit("first").unwrap();
        let message = rig.action.message.clone();
        rig.action.due_at = Some(rig.now);
        rig.tick_when_due();
        assert!(message.starts_with("It is deferred by the desk. ") && rig.recorded.is_empty());
        assert_eq!((rig.action.state(), rig.action.message), (State::Deferred, message));
    }
}
