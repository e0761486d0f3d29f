//! Refused requests that no record can take go into the ledger.

use std::sync::Arc;

use keyturn_core::events::{Payload, RequestRefused};
use keyturn_core::machine::Command;
use keyturn_core::model::{Action, Reason, Refusal};
use keyturn_core::rules::Caller;
use keyturn_ledger::LedgerEntry;
use keyturn_store::{GateKeys, Store, clock, unavailable};

use crate::runtime::{GATHER_FOR, Limiter, LiveConfig, SideWrites, Wakeups};

/// For each caller, so that nobody can swell the ledger or crowd out the refusals of others.
const REFUSALS_PER_MINUTE: u64 = 30;

/// Lists refusals in the ledger, at a bounded rate.
pub struct RefusalLog {
    pub(crate) gate_keys: Arc<GateKeys>,
    pub(crate) live: Arc<LiveConfig>,
    pub(crate) rates: Arc<Limiter>,
    pub(crate) side_writes: Arc<SideWrites>,
    pub(crate) store: Store,
    pub(crate) wakeups: Arc<Wakeups>,
}

impl RefusalLog {
    /// Without its document an action cannot be stepped, and it has ended anyway.
    pub(crate) async fn refuse_for_erased(&self, action: &Action, command: &Command) -> Refusal {
        let Some(by) = command.caller().filter(|by| self.live.config().directory.may_see(by, action)) else {
            return Refusal::unknown_action();
        };
        let reason = if matches!(command, Command::Vote { .. } | Command::Amend { .. }) {
            Reason::VoteClosed
        } else {
            Reason::ActionFinal
        };
        let refusal = reason.because(format!("The action has ended: it was {}.", action.state().in_words()));
        self.list_refusal(by, action, &refusal).await;
        refusal
    }

    /// For a refusal that no open record can take.
    pub(crate) async fn list_refusal(&self, by: &Caller, action: &Action, refusal: &Refusal) {
        let source = format!("refused {}", by.agent().map_or_else(|| by.to_string(), str::to_owned));
        if self.rates.take(&source, REFUSALS_PER_MINUTE, clock::now()).is_ok() {
            let payload = Payload::RequestRefused(RequestRefused {
                action: action.id.clone(),
                tool: action.tool.clone(),
                code: refusal.reason,
            });
            let outgoing = LedgerEntry::new(&action.tenant, Some(by), payload).outgoing(self.gate_keys.signer());
            let store = self.store.clone();
            let leave = move || {
                let (store, outgoing) = (store.clone(), outgoing.clone());
                async move { store.leave(outgoing).await.map_err(unavailable) }
            };
            self.side_writes.insist("a refusal's entry for the ledger", leave).await;
            self.wakeups.ledger.wake_by(clock::now() + GATHER_FOR);
        }
    }
}
