use serde_json::json;

use crate::machine::context::{Machine, Progress};
use crate::model::{Code, Kind, Reason, State};
use crate::rules::Caller;

impl Machine<'_> {
    pub(crate) fn cancel(&mut self, by: &Caller, reason: &str) -> Progress {
        self.require_visibility(by)?;
        if matches!(by, Caller::Person(_)) && !self.world.directory.is_operator(by) {
            return Err(
                Reason::Forbidden.because("Only its agent or an operator can cancel it. An approver can reject it.")
            );
        }
        if self.action.state == State::Cancelled {
            return Ok(());
        }
        self.require_open()?;
        if !self.action.state.is_stoppable() {
            return Err(Reason::ActionSent.because("The tool may have been called, so it is too late to cancel."));
        }
        self.end_cancelled(by, reason)
    }

    pub(crate) fn end_cancelled(&mut self, by: &Caller, reason: &str) -> Progress {
        self.record_by(by, Kind::Cancelled, json!({"reason": reason}));
        self.end_unsent(State::Cancelled, Code::ActionCancelled, format!("{} cancelled it: “{reason}”", by.name()))
    }
}
