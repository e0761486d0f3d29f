//! Erases for an operator.

use std::sync::Arc;

use keyturn_core::model::{Reason, Refusal};
use keyturn_core::rules::Caller;
use keyturn_ledger::Eraser;
use keyturn_store::Stored;

use crate::actions::Queries;
use crate::runtime::{LiveConfig, Wakeups};

pub struct Erasures {
    pub(crate) eraser: Arc<Eraser>,
    pub(crate) live: Arc<LiveConfig>,
    pub(crate) queries: Arc<Queries>,
    pub(crate) wakeups: Arc<Wakeups>,
}

impl Erasures {
    pub async fn erase(&self, by: &Caller, id: &str, reason: String) -> Result<Arc<Stored>, Refusal> {
        let stored = self.queries.evidence(by, id).await?;
        if !self.live.config().directory.is_operator(by) {
            return Err(Reason::Forbidden.because("Only an operator can erase an action."));
        }
        self.live.check_current().await?;
        // One that has just ended may be a moment from its seal.
        for member in self.eraser.chain_of(stored).await? {
            self.queries.evidence(by, &member.action.id).await?;
        }
        self.eraser.erase(&[id.to_owned()], Some(by), reason).await?;
        self.wakeups.mark_change();
        self.queries.action(by, id).await
    }
}
