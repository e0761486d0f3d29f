use crate::events::{Explained, Payload};
use crate::machine::context::{Machine, Progress};
use crate::model::{Code, Next, Reason};
use crate::rules::Caller;

impl Machine<'_> {
    /// Takes the step that the action is waiting to take, through the same checks as when its time comes.
    pub(crate) fn resume(&mut self, by: &Caller, reason: &str) -> Progress {
        self.require_visibility(by)?;
        if !self.world.directory.is_operator(by) {
            return Err(Reason::Forbidden.because("Only an operator can resume an action."));
        }
        self.require_open()?;
        self.record_by(by, Payload::Resumed(Explained { reason: reason.to_owned() }));
        if matches!(self.action.code, Code::PolicyDeferred | Code::RouteClosed) {
            self.action.released.extend(self.action.awaited_route.clone());
        }
        // An attempt that is under way is not stuck: it ends by its own timeout.
        if self.action.run.as_ref().is_some_and(|run| run.next == Next::Answer) {
            return Ok(());
        }
        self.advance()
    }
}

#[cfg(test)]
mod tests {
    use crate::machine::command::Command;
    use crate::machine::rig::Rig;
    use crate::machine::rig::person;
    use crate::model::Answer;
    use crate::rules::Readback;

    #[test]
    fn it_takes_a_retry_now_but_stands_in_for_no_vote() {
        let resume = Command::Resume { by: person("olga"), reason: "Now".into() };
        let mut rig = Rig::running(Readback::None);
        rig.answer(1, Answer::not_taken("it is down"));
        rig.step(resume.clone()).unwrap();
        assert!(rig.has_armed());

        for mut rig in [Rig::awaiting_approval(Readback::None), Rig::in_doubt()] {
            rig.step(resume.clone()).unwrap();
            assert!(!rig.has_armed());
        }
    }
}
