//! What a commit leaves behind for the ledger. The appending is done in the background.

use std::time::Duration;

use keyturn_base::jws;
use keyturn_base::keys::Signer;
use keyturn_base::time::Time;
use keyturn_core::events::{Alarm, BrakeChanged, InDoubt, Kind, Payload, RecordSealed, Subject};
use keyturn_core::model::{Action, State};
use keyturn_core::rules::Caller;
use keyturn_core::shared::Brake;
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
    /// As it was written, since a node of a later release may have left it.
    pub(crate) payload: Value,
}

impl LedgerEntry {
    pub fn new(tenant: &str, by: Option<&Caller>, payload: Payload) -> Self {
        Self {
            tenant: tenant.to_owned(),
            kind: payload.kind(),
            by: by.cloned(),
            at: clock::now(),
            payload: json!(payload),
        }
    }

    /// Its time errs toward a shorter brake, so that no node's clock makes an honest record look wrong.
    pub fn of_brake_set(tenant: &str, by: Option<&Caller>, brake: &Brake, skew: Duration) -> Self {
        let changed = BrakeChanged { brake: brake.clone(), in_force_at: Some(clock::now() + skew) };
        Self::new(tenant, by, Payload::BrakeSet(changed))
    }

    pub fn of_brake_lifted(tenant: &str, by: Option<&Caller>, brake: &Brake, skew: Duration) -> Self {
        let changed = BrakeChanged { brake: brake.clone(), in_force_at: Some(clock::now() - skew) };
        Self::new(tenant, by, Payload::BrakeLifted(changed))
    }

    pub(crate) fn of_seal(sealed: &VerifiedAction) -> Self {
        let (action, head) = (&sealed.stored.action, sealed.head());
        let waited = action.approval.as_ref().and_then(|it| Some(it.met_at?.since(it.asked_at)));
        let sealed = RecordSealed {
            action: action.id.clone(),
            root: head.root,
            size: head.size,
            state: action.state().into(),
            code: action.code.into(),
            approved_after: waited.map(|waited| waited.as_secs()),
        };
        Self::new(&action.tenant, None, Payload::RecordSealed(sealed))
    }

    /// What has gone wrong with an action may never be sealed, or come after its seal, so the ledger lists it apart.
    pub fn of_trouble(before: &Action, after: &Action) -> Option<Self> {
        let subject =
            || Some(Subject { action: after.id.clone(), agent: after.agent.clone(), tool: after.tool.clone() });
        let payload = if after.alarm && !before.alarm {
            Payload::Alarm(Alarm { code: after.code.to_string(), subject: subject() })
        } else if after.state() == State::InDoubt && before.state() != State::InDoubt {
            Payload::InDoubt(InDoubt { code: after.code.into(), why: None, subject: subject() })
        } else {
            return None;
        };
        Some(Self::new(&after.tenant, None, payload))
    }

    pub(crate) fn seal(&self) -> Option<RecordSealed> {
        (self.kind == Kind::RecordSealed).then(|| RecordSealed::deserialize(&self.payload).ok()).flatten()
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
