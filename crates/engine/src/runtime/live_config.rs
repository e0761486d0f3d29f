//! The config in force on this node.

use std::sync::Arc;

use arc_swap::ArcSwap;
use keyturn_config::{Config, ConfigSnapshot};
use keyturn_core::model::{Reason, Refusal};
use keyturn_core::shared::entries;
use keyturn_core::shared::require_rules_in_force;
use keyturn_store::{GateKeys, Store, StoreError, unavailable};

pub struct LiveConfig {
    pub(crate) gate_keys: Arc<GateKeys>,
    pub(crate) store: Store,
    snapshot: ArcSwap<ConfigSnapshot>,
    /// Held for writing while the store may be ahead of `snapshot`.
    pub(crate) reloading: tokio::sync::RwLock<()>,
}

impl LiveConfig {
    pub(crate) fn new(store: Store, gate_keys: Arc<GateKeys>, snapshot: Arc<ConfigSnapshot>) -> Self {
        Self { store, gate_keys, snapshot: ArcSwap::new(snapshot), reloading: Default::default() }
    }

    pub fn config(&self) -> Arc<Config> {
        self.snapshot.load().config.clone()
    }

    pub(crate) fn snapshot(&self) -> Arc<ConfigSnapshot> {
        self.snapshot.load_full()
    }

    pub(crate) fn replace(&self, snapshot: Arc<ConfigSnapshot>) {
        self.snapshot.store(snapshot);
    }

    /// Whether this node holds the config that is in force, and the release that the database is at.
    pub(crate) async fn check_current(&self) -> Result<(), Refusal> {
        let _no_reload = self.reloading.read().await;
        self.gate_keys.require_own_key()?;
        self.store.require_this_release().await.map_err(|error| match error {
            StoreError::TooNew => {
                Reason::Stale.because("A newer release has migrated the database. Upgrade this node.")
            }
            error => unavailable(error),
        })?;
        let shared = self.store.shared(&[entries::rules().key, entries::restore().key]).await.map_err(unavailable)?;
        require_rules_in_force(&shared, &self.config().directory)
    }

    /// For a step that was refused as stale: whether this node's own reload overtook it, so that it can be taken anew.
    pub(crate) async fn has_replaced(&self, snapshot: &ConfigSnapshot) -> bool {
        let _no_reload = self.reloading.read().await;
        self.config().directory.rules != snapshot.config.directory.rules
    }
}
