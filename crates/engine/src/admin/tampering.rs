//! Puts back brakes and revocations that were taken out of the database, and holds every tenant until someone has looked.

use std::sync::Arc;

use keyturn_core::model::Refusal;
use keyturn_core::rules::Directory;
use keyturn_core::shared::{BrakeOutcome, BrakeTerms, SET_FOR_TAMPERING, entries};
use keyturn_ledger::{Ledger, LedgerEntry, Tampering};
use keyturn_store::{GateKeys, Outgoing, Store, unavailable};
use serde_json::json;

use super::brakes::new_brake;

pub struct Mender {
    pub(crate) gate_keys: Arc<GateKeys>,
    pub(crate) ledger: Arc<Ledger>,
    pub(crate) store: Store,
}

impl Mender {
    /// For a gate that runs. The ledger is read only if the seal gives cause.
    pub(crate) async fn watch(&self, directory: &Directory) -> Result<(), Refusal> {
        if self.store.restrictions_are_current().await.map_err(unavailable)? {
            Ok(())
        } else {
            self.mend(directory).await
        }
    }

    pub(crate) async fn mend(&self, directory: &Directory) -> Result<(), Refusal> {
        let stored = self.store.stored_restrictions().await.map_err(unavailable)?;
        if !self.store.has_sealed(&stored).map_err(unavailable)? {
            self.store.mark_restricting_anew().await.map_err(unavailable)?;
        }
        while let Some(tampering) = self.ledger.check_restrictions().await? {
            let what = tampering.in_words();
            let Tampering { found, mut brakes, revocations: mut mended, .. } = tampering;
            let mut outgoing = Outgoing::default();
            for tenant in directory.tenants() {
                let on = brakes.entry(tenant.to_owned()).or_default();
                // Only one that the gate has just made can be trusted to hold everything.
                let hold = new_brake(terms(), SET_FOR_TAMPERING);
                let entry = LedgerEntry::of_brake_set(tenant, None, &hold, self.store.skew());
                outgoing.extend(entry.outgoing(self.gate_keys.signer()));
                on.push(hold);
            }
            mended.extend(brakes.iter().map(|(tenant, on)| (entries::brakes(tenant).key, json!(on).to_string())));
            if self.store.mend_restrictions(&found, &mended, &outgoing).await.map_err(unavailable)? {
                tracing::error!("{what}; what the ledger lists has been put back, and every tenant is on hold");
                return Ok(());
            }
        }
        self.store.forget_later_restrictions();
        Ok(())
    }
}

fn terms() -> BrakeTerms {
    let reason = "The stored brakes or revocations were changed outside the gate, which has put them back from its ledger. \
        Find out who can write to the database before you lift this.";
    BrakeTerms {
        agent: None,
        tool: None,
        task: None,
        outcome: BrakeOutcome::Hold,
        approval: None,
        reason: reason.to_owned(),
        until: None,
        cancel_pending: false,
    }
}
