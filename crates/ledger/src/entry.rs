//! What a commit leaves behind for the ledger. The appending is done in the background.

use std::time::Duration;

use keyturn_base::canonical::text_of;
use keyturn_base::jws;
use keyturn_base::keys::Signer;
use keyturn_base::time::Time;
use keyturn_core::model::{Action, Kind, State};
use keyturn_core::rules::Caller;
use keyturn_core::shared::Brake;
use keyturn_record::ledger::IN_FORCE_AT;
use keyturn_store::{Outgoing, QueuedEntry, VerifiedAction, clock};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub(super) const ACT_TYPE: &str = "keyturn-act+jwt";

/// Something that a ledger is to list.
#[derive(Serialize, Deserialize)]
pub struct LedgerEntry {
    pub(crate) tenant: String,
    pub(crate) kind: Kind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) by: Option<Caller>,
    pub(crate) at: Time,
    pub(crate) payload: Value,
}

impl LedgerEntry {
    pub fn new(tenant: &str, kind: Kind, by: Option<&Caller>, payload: Value) -> Self {
        Self { tenant: tenant.to_owned(), kind, by: by.cloned(), at: clock::now(), payload }
    }

    /// Its time errs toward a shorter brake, so that no node's clock makes an honest record look wrong.
    pub fn of_brake(tenant: &str, kind: Kind, by: Option<&Caller>, brake: &Brake, skew: Duration) -> Self {
        let mut act = Self::new(tenant, kind, by, json!(brake));
        act.payload[IN_FORCE_AT] = json!(if kind == Kind::BrakeSet { act.at + skew } else { act.at - skew });
        act
    }

    pub(crate) fn of_seal(sealed: &VerifiedAction) -> Self {
        let (action, head) = (&sealed.stored.action, sealed.head());
        let mut payload = json!({"action": action.id, "root": head.root, "size": head.size, "state": action.state, "code": action.code});
        if let Some(waited) = action.approval.as_ref().and_then(|it| Some(it.met_at?.since(it.asked_at))) {
            payload["approved_after"] = waited.as_secs().into();
        }
        Self::new(&action.tenant, Kind::RecordSealed, None, payload)
    }

    /// What has gone wrong with an action may never be sealed, or come after its seal, so the ledger lists it apart.
    pub fn of_trouble(before: &Action, after: &Action) -> Option<Self> {
        let kind = if after.alarm && !before.alarm {
            Kind::Alarm
        } else if after.state == State::InDoubt && before.state != State::InDoubt {
            Kind::InDoubt
        } else {
            return None;
        };
        Some(Self::new(
            &after.tenant,
            kind,
            None,
            json!({"action": after.id, "agent": after.agent, "tool": after.tool, "code": after.code}),
        ))
    }

    pub(crate) fn sealed_action(&self) -> Option<String> {
        (self.kind == Kind::RecordSealed).then(|| text_of(&self.payload["action"]).into_owned())
    }

    pub fn outgoing(&self, key: &dyn Signer) -> Outgoing {
        Outgoing::of(QueuedEntry { entry: jws::sign(key, ACT_TYPE, &json!(self)), proof: None })
    }
}

/// Every action leaves one, so it is only tagged. A node with another key checks the record instead.
pub fn seal_entry(sealed: &VerifiedAction, key: &dyn Signer) -> QueuedEntry {
    let entry = serde_json::to_string(&LedgerEntry::of_seal(sealed)).unwrap_or_default();
    QueuedEntry { proof: Some(key.tag(entry.as_bytes()).into()), entry }
}
