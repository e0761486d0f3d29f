use crate::events::{Explained, Payload};
use crate::machine::context::{Machine, Progress};
use crate::model::{Code, Phase, Reason, State};
use crate::rules::Caller;

impl Machine<'_> {
    pub(crate) fn cancel(&mut self, by: &Caller, reason: &str) -> Progress {
        self.require_visibility(by)?;
        if matches!(by, Caller::Person(_)) && !self.world.directory.is_operator(by) {
            return Err(
                Reason::Forbidden.because("Only its agent or an operator can cancel it. An approver can reject it.")
            );
        }
        if self.action.state() == State::Cancelled {
            return Ok(());
        }
        self.require_open()?;
        if !self.action.state().is_stoppable() {
            return Err(Reason::ActionSent.because("The tool may have been called, so it is too late to cancel."));
        }
        self.end_cancelled(by, reason)
    }

    pub(crate) fn end_cancelled(&mut self, by: &Caller, reason: &str) -> Progress {
        self.record_by(by, Payload::Cancelled(Explained { reason: reason.to_owned() }));
        self.end_unsent(Phase::Cancelled, Code::ActionCancelled, format!("{} cancelled it: “{reason}”", by.name()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::command::Command;
    use crate::machine::rig::Rig;
    use crate::machine::rig::agent;
    use crate::machine::rig::person;
    use crate::rules::Readback;

    #[test]
    fn its_agent_cancels_what_is_unsent_and_an_approver_may_not() {
        let mut rig = Rig::awaiting_approval(Readback::None);
        assert_eq!(rig.step(Command::Cancel { by: person("ana"), reason: "No".into() }), Err(Reason::Forbidden));
        rig.step(Command::Cancel { by: agent(), reason: "No".into() }).unwrap();
        assert!(rig.action.state() == State::Cancelled && rig.action.sealed);
    }

    #[test]
    fn it_is_too_late_once_the_call_is_armed() {
        let cancel = Command::Cancel { by: person("olga"), reason: "No".into() };
        assert_eq!(Rig::running(Readback::None).step(cancel), Err(Reason::ActionSent));
    }
}
