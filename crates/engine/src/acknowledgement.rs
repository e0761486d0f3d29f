//! An operator's word that an alarm has been dealt with. It may come after the seal, so it stands beside the record.

use std::sync::Arc;

use keyturn_core::action::Action;
use keyturn_core::directory::Caller;
use keyturn_core::event::Kind;
use keyturn_core::refusal::{Reason, Refusal};
use keyturn_core::time::Time;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::commands::checked_reason;
use crate::ledger::{Act, GATHER_FOR};
use crate::stored::Stored;
use crate::{Engine, clock, unavailable};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Acknowledgement {
    pub by: String,
    pub reason: String,
    pub at: Time,
}

impl Stored {
    pub fn acknowledgement(&self) -> Option<Acknowledgement> {
        serde_json::from_str(self.row.acknowledgement.as_deref()?).ok()
    }
}

impl Engine {
    /// Acknowledging it again changes nothing.
    pub async fn acknowledge(self: &Arc<Self>, by: &Caller, id: &str, reason: String) -> Result<Arc<Stored>, Refusal> {
        let stored = self.action(by, id).await?;
        if !self.config().directory.is_operator(by) {
            return Err(Reason::Forbidden.because("Only an operator can acknowledge an alarm."));
        }
        let reason = checked_reason(reason)?;
        if !stored.action.alarm {
            return Err(Reason::AlarmMissing.because("The action has no alarm to acknowledge. Check the id."));
        }
        self.check_current().await?;
        let act =
            Act::new(&stored.action.tenant, Kind::AlarmAcknowledged, Some(by), json!({"action": id, "reason": reason}));
        let trail = act.trail(&self.authority.key);
        let text = json!(Acknowledgement { by: by.name().to_owned(), reason, at: clock::now() }).to_string();
        self.store().acknowledge(id, stored.row.version, text, &trail).await.map_err(unavailable)?;
        self.ledger_alarm.ring_by(clock::now() + GATHER_FOR);
        self.mark_change();
        self.action(by, id).await
    }

    /// For those who may see the action.
    pub async fn acknowledgement(&self, action: &Action) -> Result<Option<Acknowledgement>, Refusal> {
        if !action.alarm {
            return Ok(None);
        }
        Ok(self.find(&action.id).await?.and_then(|stored| stored.acknowledgement()))
    }
}
