//! The handle to which appending, the tree and the export add their work.

use std::sync::Arc;

use keyturn_store::{ActionRepo, GateKeys, Store};

/// Every tenant's ledger.
pub struct Ledger {
    pub(crate) gate_keys: Arc<GateKeys>,
    pub(crate) repo: Arc<ActionRepo>,
    pub(crate) store: Store,
    pub(crate) deployment: String,
    /// Other processes may append too. This only saves work.
    pub(crate) appending: tokio::sync::Mutex<()>,
}

impl Ledger {
    pub fn new(store: Store, gate_keys: Arc<GateKeys>, repo: Arc<ActionRepo>, deployment: String) -> Self {
        Self { store, gate_keys, repo, deployment, appending: Default::default() }
    }
}
