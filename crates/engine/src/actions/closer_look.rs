//! A readback for a person to read. It changes nothing, and is not recorded.

use std::sync::Arc;

use keyturn_core::model::{Document, Reading, Reason, Refusal, State};
use keyturn_core::rules::Caller;
use keyturn_store::busy;

use super::commands::Commands;
use crate::evaluate::{Evaluation, StepContext};

impl Commands {
    /// What an action in doubt asked for, and what its tool shows of it now.
    pub async fn look_closer(&self, by: &Caller, id: &str) -> Result<(Arc<Document>, Reading), Refusal> {
        let (stored, snapshot) = (self.queries.action(by, id).await?, self.live.snapshot());
        if !snapshot.config.directory.is_operator(by) {
            return Err(Reason::Forbidden.because("Only an operator can have an action read back."));
        }
        if stored.action.state() != State::InDoubt {
            return Err(Reason::ActionNotInDoubt.because("The action is no longer in doubt."));
        }
        let verified = self.repo.verify(stored).await?;
        let document = verified.document.clone();
        let evaluation = Arc::new(Evaluation::again(snapshot.config.clone(), document.clone()));
        let reading = self.dispatcher.read_back(&StepContext::new(verified, evaluation, snapshot), true).await;
        Ok((document, reading.ok_or_else(|| busy("Too many questions to this tool are under way."))?))
    }
}
