//! An operator's word that an alarm has been dealt with. It may come after the seal, so it stands beside the record.

use std::sync::Arc;

use keyturn_core::events::{AlarmAcknowledged, Payload};
use keyturn_core::model::{Action, Reason, Refusal, checked_reason};
use keyturn_core::rules::Caller;
use keyturn_ledger::LedgerEntry;
use keyturn_store::{Acknowledgement, ActionRepo, GateKeys, Store, Stored, clock, unavailable};
use serde_json::json;

use crate::actions::Queries;
use crate::runtime::{GATHER_FOR, LiveConfig, Wakeups};

/// Lets an operator say that an alarm has been seen.
pub struct Alarms {
    pub(crate) gate_keys: Arc<GateKeys>,
    pub(crate) live: Arc<LiveConfig>,
    pub(crate) queries: Arc<Queries>,
    pub(crate) repo: Arc<ActionRepo>,
    pub(crate) store: Store,
    pub(crate) wakeups: Arc<Wakeups>,
}

impl Alarms {
    /// Acknowledging it again changes nothing.
    pub async fn acknowledge(self: &Arc<Self>, by: &Caller, id: &str, reason: String) -> Result<Arc<Stored>, Refusal> {
        let stored = self.queries.action(by, id).await?;
        if !self.live.config().directory.is_operator(by) {
            return Err(Reason::Forbidden.because("Only an operator can acknowledge an alarm."));
        }
        let reason = checked_reason(reason)?;
        if !stored.action.alarm {
            return Err(Reason::AlarmMissing.because("The action has no alarm to acknowledge. Check the id."));
        }
        self.live.check_current().await?;
        let entry = LedgerEntry::new(
            &stored.action.tenant,
            Some(by),
            Payload::AlarmAcknowledged(AlarmAcknowledged { action: id.to_owned(), reason: reason.clone() }),
        );
        let outgoing = entry.outgoing(self.gate_keys.signer());
        let text = json!(Acknowledgement { by: by.name().to_owned(), reason, at: clock::now() }).to_string();
        self.store.acknowledge(id, stored.row.version, text, &outgoing).await.map_err(unavailable)?;
        self.wakeups.ledger.wake_by(clock::now() + GATHER_FOR);
        self.wakeups.mark_change();
        self.queries.action(by, id).await
    }

    /// For those who may see the action.
    pub async fn acknowledgement(&self, action: &Action) -> Result<Option<Acknowledgement>, Refusal> {
        if !action.alarm {
            return Ok(None);
        }
        Ok(self.repo.find(&action.id).await?.and_then(|stored| stored.acknowledgement()))
    }
}
