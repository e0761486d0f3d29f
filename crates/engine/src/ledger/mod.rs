//! Each tenant's ledger. A commit only leaves an entry behind, and the appending is done in the background.

mod append;
mod export;
mod proofs;
mod tree;

use keyturn_core::canonical::text_of;
use keyturn_core::state::State;
use std::sync::Arc;
use std::time::Duration;

use keyturn_core::action::Action;
use keyturn_core::brake::Brake;
use keyturn_core::directory::Caller;
use keyturn_core::event::Kind;
use keyturn_core::jws;
use keyturn_core::keys::PrivateKey;
use keyturn_core::refusal::{Reason, Refusal};
use keyturn_core::time::Time;
use keyturn_record::ledger::IN_FORCE_AT;
use keyturn_store::{Trail, Unlisted};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use self::append::WAIT_BUCKETS;
pub use self::export::{Export, Part, Selection};
use crate::alarm::LONGEST_SLEEP;
use crate::identity::Authority;
use crate::stored::Trusted;
use crate::telemetry::is_time_to_log;
use crate::{Engine, clock, unavailable};

/// Entries gather for this long, so that one commit and one signature serve many.
pub(crate) const GATHER_FOR: Duration = Duration::from_millis(200);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(5);
const ACT_TYPE: &str = "keyturn-act+jwt";
/// For each caller, so that nobody can swell the ledger or crowd out the refusals of others.
const REFUSALS_PER_MINUTE: u64 = 30;

/// Something that a ledger is to list.
#[derive(Serialize, Deserialize)]
pub(crate) struct Act {
    tenant: String,
    kind: Kind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    by: Option<Caller>,
    at: Time,
    payload: Value,
}

impl Act {
    pub fn new(tenant: &str, kind: Kind, by: Option<&Caller>, payload: Value) -> Self {
        Self { tenant: tenant.to_owned(), kind, by: by.cloned(), at: clock::now(), payload }
    }

    /// Its time errs toward a shorter brake, so that no node's clock makes an honest record look wrong.
    pub fn of_brake(tenant: &str, kind: Kind, by: Option<&Caller>, brake: &Brake, skew: Duration) -> Self {
        let mut act = Self::new(tenant, kind, by, json!(brake));
        act.payload[IN_FORCE_AT] = json!(if kind == Kind::BrakeSet { act.at + skew } else { act.at - skew });
        act
    }

    fn of_seal(sealed: &Trusted) -> Self {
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

    fn sealed_action(&self) -> Option<String> {
        (self.kind == Kind::RecordSealed).then(|| text_of(&self.payload["action"]).into_owned())
    }

    pub fn trail(&self, key: &PrivateKey) -> Trail {
        Trail::of(Unlisted { entry: jws::sign(key, ACT_TYPE, &json!(self)), proof: None })
    }
}

impl Authority {
    /// Every action leaves one, so it is only tagged. A node with another key checks the record instead.
    pub(crate) fn seal_entry(&self, sealed: &Trusted) -> Unlisted {
        let entry = serde_json::to_string(&Act::of_seal(sealed)).unwrap_or_default();
        Unlisted { proof: Some(self.key.tag(entry.as_bytes()).into()), entry }
    }
}

impl Engine {
    pub(crate) async fn keep_ledgers(self: Arc<Self>) {
        let keep = async {
            loop {
                self.ledger_alarm.clear();
                match self.authority.update_ledgers(None).await {
                    Ok(()) => self.ledger_alarm.rung(clock::now() + LONGEST_SLEEP).await,
                    Err(_) => tokio::time::sleep(PAUSE_AFTER_FAILURE).await,
                }
            }
        };
        self.stopping.run_until_cancelled(keep).await;
    }

    /// For a refusal that no open record can take.
    pub(crate) async fn list_refusal(self: &Arc<Self>, by: &Caller, action: &Action, refusal: &Refusal) {
        let source = format!("refused {}", by.agent().map_or_else(|| by.to_string(), str::to_owned));
        if self.rates.take(&source, REFUSALS_PER_MINUTE, clock::now()).is_ok() {
            let payload = json!({"action": action.id, "tool": action.tool, "code": refusal.reason});
            let trail = Act::new(&action.tenant, Kind::RequestRefused, Some(by), payload).trail(&self.authority.key);
            let leave = move |engine: Arc<Self>| {
                let trail = trail.clone();
                async move { engine.store().leave(trail).await.map_err(unavailable) }
            };
            self.insist("a refusal's entry for the ledger", leave).await;
            self.ledger_alarm.ring_by(clock::now() + GATHER_FOR);
        }
    }
}

fn damaged(tenant: &str, how: &str) -> Refusal {
    if is_time_to_log(&format!("ledger {tenant}")) {
        tracing::error!(tenant, how, "a ledger is not as the gate wrote it");
    }
    Reason::RecordInvalid
        .because(format!("The ledger of {tenant} is not as the gate wrote it: {how}. Tell an operator."))
}
