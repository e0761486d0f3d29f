//! The gate's own keys, from the first to the newest. Each handover is signed by both keys, so whoever holds any one
//! of them can trust the rest, and a row in the database adds none.

use std::sync::{Arc, PoisonError};

use keyturn_core::directory::Directory;
use keyturn_core::event::Kind;
use keyturn_core::keys::{Keyring, PrivateKey, PublicKey, Signature};
use keyturn_core::refusal::{Reason, Refusal};
use keyturn_store::{Store, StoreError, Trail};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Authority;
use crate::ledger::Act;
use crate::peers::SWEEP_EVERY;
use crate::unavailable;

#[derive(Serialize, Deserialize)]
struct Handover {
    key: PublicKey,
    by_old: Signature,
    by_new: Signature,
}

fn statement(old: PublicKey, new: PublicKey) -> Vec<u8> {
    format!("keyturn.handover.v1 {old} {new}").into()
}

pub(super) async fn chain(store: &Store) -> Result<Vec<PublicKey>, StoreError> {
    let mut chain: Vec<PublicKey> =
        store.gate_fact("signing_key").await?.and_then(|key| key.parse().ok()).into_iter().collect();
    while let Some(&old) = chain.last() {
        let handover = store.gate_fact(&format!("successor/{old}")).await?;
        let is_sound = |it: &Handover| {
            let statement = statement(old, it.key);
            old.verifies(&statement, &it.by_old) && it.key.verifies(&statement, &it.by_new) && !chain.contains(&it.key)
        };
        let Some(handover) = handover.and_then(|text| serde_json::from_str(&text).ok()).filter(is_sound) else { break };
        chain.push(handover.key);
    }
    Ok(chain)
}

impl Authority {
    /// The public keys that records, fences and enrolments are checked against.
    pub fn keys(&self) -> Arc<Keyring> {
        self.keys.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Takes up any key that has been added since this process started.
    pub async fn learn_keys(&self) -> Result<Arc<Keyring>, Refusal> {
        let chain = chain(&self.store).await.map_err(unavailable)?;
        if chain.contains(&self.key.public()) {
            let mut keys = self.keys.write().unwrap_or_else(PoisonError::into_inner);
            let keys = Arc::make_mut(&mut keys);
            chain.into_iter().for_each(|key| keys.insert(Some(key.kid()), key));
        }
        Ok(self.keys())
    }

    /// Once this returns, every running node trusts the new key, and any may start to sign with it.
    pub async fn hand_over(&self, directory: &Directory, new: &PrivateKey) -> Result<(), Refusal> {
        let (old, key) = (self.key.public(), new.public());
        let statement = statement(old, key);
        let handover = json!(Handover { key, by_old: self.key.sign(&statement), by_new: new.sign(&statement) });
        let mut trail = Trail::default();
        for tenant in directory.tenants() {
            let payload = json!({"kid": key.kid(), "follows_kid": old.kid(), "handover": handover});
            trail.extend(Act::new(tenant, Kind::GateKeyAdded, None, payload).trail(&self.key));
        }
        let name = format!("successor/{old}");
        if !self.store.add_gate_fact(&name, &handover.to_string(), &trail).await.map_err(unavailable)? {
            return Err(Reason::KeyTaken.because("this key already has a successor; put that one in `signing_key`"));
        }
        if self.store.is_shared() {
            tokio::time::sleep(SWEEP_EVERY * 3 / 2).await;
        }
        Ok(())
    }
}
