use crate::events::{CheckKind, Checked, Payload};
use crate::machine::context::{Effect, FAILED_CHECK, LEASE_GRACE, Machine, PASSED_CHECK, Progress};
use crate::model::{Code, Finding, Next, Reading, State};
use crate::rules::Readback;

impl Machine<'_> {
    pub(crate) fn read_back(&mut self, attempt: u32, reading: &Reading) -> Progress {
        if self.action.sealed {
            return self.watched(reading);
        }
        if self.action.state().is_final() {
            return if attempt == 0 { self.absence_read(reading) } else { Ok(()) };
        }
        let is_awaited =
            self.action.run.as_ref().is_some_and(|run| run.attempt == attempt && run.next == Next::Readback);
        if is_awaited && self.readback_can_tell() { self.judge(reading) } else { Ok(()) }
    }

    pub(crate) fn readback(&self) -> Readback {
        self.terms().map_or(Readback::None, |terms| terms.readback)
    }

    pub(crate) fn readback_can_tell(&self) -> bool {
        self.action.run.as_ref().is_some_and(|run| self.readback().can_tell(run.accepted))
    }

    pub(crate) fn start_readback(&mut self) -> Progress {
        let (Some(terms), Some(run), true) = (self.terms(), &self.action.run, self.readback_can_tell()) else {
            let code = if self.action.state() == State::InDoubt { self.action.code } else { Code::EffectUnknown };
            return self.doubt(code, "The tool has no readback that could show the effect.");
        };
        self.action.due_at = Some(self.world.now + terms.timeout + LEASE_GRACE);
        self.effect = Some(Effect::ReadBack { attempt: run.attempt });
        Ok(())
    }

    pub(crate) fn judge(&mut self, reading: &Reading) -> Progress {
        let Some(run) = &mut self.action.run else { return Ok(()) };
        let accepted = run.accepted;
        // While an action is polled, only news is recorded. A tool that is down now and then is no news.
        if run.finding.is_none_or(|last| last != reading.finding && reading.finding != Finding::Unknown) {
            run.finding = Some(reading.finding);
            let passed = reading.finding == Finding::Present;
            let check = Checked {
                check: if passed { PASSED_CHECK } else { FAILED_CHECK },
                kind: CheckKind::Readback.into(),
                passed,
                finding: Some(reading.finding.into()),
                reply: reading.reply.clone(),
                attempt: Some(run.attempt),
                basis: None,
            };
            self.record(Payload::Checked(check));
        }
        let has_a_job = self.action.run.as_ref().is_some_and(|run| run.finding == Some(Finding::Pending));
        match reading.finding {
            Finding::Present => {
                if !accepted {
                    self.action.result = reading.reply.clone();
                }
                self.succeed(Some(PASSED_CHECK))
            }
            Finding::Mismatch => {
                self.doubt(Code::EffectMismatch, "Readback found an effect that differs from this action.")
            }
            Finding::Refused => {
                self.action.result = reading.reply.clone();
                self.fail(
                    Code::ToolRefused,
                    "The tool took the call, and its job ended with no effect. See the result.",
                )
            }
            Finding::Absent | Finding::Unknown | Finding::Pending if self.action.state() == State::InDoubt => {
                self.action.due_at = self.next_poll();
                Ok(())
            }
            _ if has_a_job => self.plan_readback("The tool took the call, and its job has not been seen to end."),
            Finding::Absent | Finding::Unknown | Finding::Pending if accepted => {
                self.plan_readback("The tool accepted the call, but readback does not show its effect.")
            }
            Finding::Absent | Finding::Unknown | Finding::Pending => {
                self.plan_resend("readback does not show the effect", None)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::command::Command;
    use crate::machine::rig::Rig;
    use crate::machine::rig::reading;
    use crate::model::Answer;

    #[test]
    fn only_an_effect_that_is_found_verifies_and_an_absent_one_is_not_sent_again() {
        for (finding, stands) in [
            (Finding::Present, (State::Succeeded, Code::EffectDone)),
            (Finding::Mismatch, (State::InDoubt, Code::EffectMismatch)),
            (Finding::Absent, (State::InDoubt, Code::EffectUnknown)),
        ] {
            let mut rig = Rig::running(Readback::Settles);
            rig.answer(1, Answer::unanswered("it timed out"));
            assert_eq!(rig.effect, Some(Effect::ReadBack { attempt: 1 }));
            rig.step(Command::ReadBack { attempt: 1, reading: reading(finding) }).unwrap();
            assert_eq!((rig.stands(), rig.action.phase.is_verified()), (stands, finding == Finding::Present));
        }
    }
}
