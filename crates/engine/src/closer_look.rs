//! A readback for a person to read. It changes nothing, and is not recorded.

use std::sync::Arc;

use keyturn_core::call::Reading;
use keyturn_core::directory::Caller;
use keyturn_core::document::Document;
use keyturn_core::refusal::{Reason, Refusal};
use keyturn_core::state::State;

use crate::case::Examined;
use crate::commit::Work;
use crate::{Engine, busy};

impl Engine {
    /// What an action in doubt asked for, and what its tool shows of it now.
    pub async fn look_closer(&self, by: &Caller, id: &str) -> Result<(Arc<Document>, Reading), Refusal> {
        let (stored, active) = (self.action(by, id).await?, self.active());
        if !active.config.directory.is_operator(by) {
            return Err(Reason::Forbidden.because("Only an operator can have an action read back."));
        }
        if stored.action.state != State::InDoubt {
            return Err(Reason::ActionNotInDoubt.because("The action is no longer in doubt."));
        }
        let trusted = self.authority.trust(stored).await?;
        let document = trusted.document.clone();
        let case = Arc::new(Examined::again(active.config.clone(), document.clone()));
        let reading = self.read_back(&Work { trusted, case, active }, true).await;
        Ok((document, reading.ok_or_else(|| busy("Too many questions to this tool are under way."))?))
    }
}
