use serde_json::json;

use crate::machine::context::{Machine, Progress};
use crate::model::{Code, Kind, Next, Reason};
use crate::rules::Caller;

impl Machine<'_> {
    /// Takes the step that the action is waiting to take, through the same checks as when its time comes.
    pub(crate) fn resume(&mut self, by: &Caller, reason: &str) -> Progress {
        self.require_visibility(by)?;
        if !self.world.directory.is_operator(by) {
            return Err(Reason::Forbidden.because("Only an operator can resume an action."));
        }
        self.require_open()?;
        self.record_by(by, Kind::Resumed, json!({"reason": reason}));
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
