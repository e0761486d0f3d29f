use std::sync::{Arc, Mutex, OnceLock};

use keyturn_base::gate_secret::GateSecret;

use crate::db::Database;
use crate::error::{Result, StoreError};

/// Each table's file adds its own queries.
#[derive(Clone)]
pub struct Tables {
    pub(crate) database: Arc<Database>,
    pub(crate) secret: Arc<OnceLock<GateSecret>>,
    pub(super) verified: Arc<Mutex<Option<Arc<Verified>>>>,
}

/// The newest brakes and revocations that this process has found to match their seal.
pub struct Verified {
    pub(super) seal: String,
    pub(super) version: i64,
    pub(crate) entries: Arc<std::collections::BTreeMap<String, String>>,
}

impl Tables {
    pub(crate) fn new(database: Arc<Database>) -> Self {
        Self { database, secret: Arc::default(), verified: Arc::default() }
    }

    /// Shared state cannot be read or written before `GateKeys::unlock`.
    pub(crate) fn secret(&self) -> Result<&GateSecret> {
        self.secret.get().ok_or_else(|| StoreError::Database("the store has not been given the gate's key".to_owned()))
    }
}
