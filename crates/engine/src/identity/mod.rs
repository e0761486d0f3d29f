//! Who is who: tokens, invites, keys and sessions. All of it rests on the gate's signing key, never on a row alone.

mod enrolment;
mod gate_keys;
mod keys;
mod labels;
mod leavers;
mod pass;
mod retirement;
mod sessions;
mod tokens;

use std::sync::RwLock;
use std::time::Duration;

use keyturn_config::{Database, Settings};
use keyturn_core::books::Entry;
use keyturn_core::keys::PrivateKey;
use keyturn_core::refusal::Refusal;
use keyturn_store::{Access, Location, Owner, Store, StoreError};

pub use self::enrolment::{INVITE_LIFE, NewKey};
pub use self::keys::KeyStanding;
pub use self::labels::MAX_LABEL_CHARS;
pub use self::leavers::Ended;
pub(crate) use self::leavers::roster;
pub use self::pass::{Pass, PassKind};
pub use self::retirement::SignedAgain;
pub use self::sessions::{Possession, SESSION_LIFE};
use crate::{StartError, key_file};

/// The store, opened by someone who holds its signing key.
pub struct Authority {
    pub(crate) store: Store,
    pub(crate) key: PrivateKey,
    pub(crate) deployment: String,
    /// Other processes may append too. This only saves work.
    pub(crate) appending: tokio::sync::Mutex<()>,
    known: RwLock<gate_keys::Known>,
}

impl Authority {
    pub async fn open(settings: &Settings, access: Access) -> Result<Self, StartError> {
        let (database, key_path) = (&settings.database, &settings.signing_key);
        let unusable = |error: StoreError| match error {
            StoreError::Empty | StoreError::Older => {
                StartError::Unprepared(format!("{database} is not ready: {error}"))
            }
            _ => StartError::Refused(format!("the database {database} cannot be used: {error}")),
        };
        let store = Store::open(location(&settings.database), access).await.map_err(unusable)?;

        let is_new = store.gate_fact("signing_key").await.map_err(unusable)?.is_none();
        if is_new && access == Access::Inspect {
            return Err(unusable(StoreError::Empty));
        }
        let key =
            if is_new && !key_path.exists() { key_file::create_or_read(key_path) } else { key_file::read(key_path) };
        let advice = if is_new {
            "make one with `keyturn key generate`"
        } else {
            "restore the key that signed this database, which for a backup from before a rotation is the earlier one"
        };
        let refuse_key = |cause: &dyn std::fmt::Display| {
            StartError::Refused(format!("the signing key {} cannot be used: {cause}; {advice}", key_path.display()))
        };
        let key = key.map_err(|error| refuse_key(&error))?;
        let first_key = store.settle_gate_fact("signing_key", &key.public().to_string()).await.map_err(unusable)?;
        let chain = gate_keys::chain(&store).await.map_err(unusable)?;
        if !chain.contains(&key.public()) {
            return Err(refuse_key(&"it is not this database's"));
        }
        // Ids derive from the name, so under another one every old idempotency key would run again.
        let deployment = store.settle_gate_fact("deployment", &settings.deployment).await.map_err(unusable)?;
        if deployment != settings.deployment {
            let advice = "change `deployment` back, or use a new database";
            return Err(StartError::Refused(format!(
                "the database {database} belongs to the deployment {deployment}; {advice}"
            )));
        }
        let authority = Self { store, deployment, appending: Default::default(), known: RwLock::default(), key };
        authority.learn_keys().await.map_err(|refusal| StartError::Refused(refusal.detail))?;
        if authority.require_own_key().is_err() {
            let file = key_path.display();
            return Err(StartError::Refused(format!(
                "the signing key {file} has been retired; set `signing_key` to the newest"
            )));
        }
        let address = match database {
            Database::Sqlite(path) => std::path::absolute(path).unwrap_or_default().display().to_string(),
            Database::Postgres(_) => database.to_string(),
        };
        let owner = Owner { first_key: &first_key, address: &address, is_new };
        authority.take_up_mark(settings, &owner, access).await.map_err(unusable)?;
        Ok(authority)
    }

    /// Whoever opens a restored database first notes that in it, so that no command can hide it from the gate.
    async fn take_up_mark(&self, settings: &Settings, owner: &Owner<'_>, access: Access) -> Result<(), StoreError> {
        let file = &settings.high_water_mark;
        self.store.read_mark(file, owner)?;
        if access == Access::Inspect {
            return Ok(());
        }
        // Only a gate makes the file, so that it is the gate's user who owns it.
        if let Err(error) = self.store.keep_mark(file, access == Access::Serve) {
            let advice = "set `high_water_mark` to a file that the gate can write, and that no backup restores";
            tracing::error!(file = %file.display(), %error, "a restore could go unnoticed; {advice}");
        }
        self.store.notice_restore().await
    }

    /// Leaves the database as one whole file.
    pub async fn close(&self) -> Result<(), Refusal> {
        self.store.close().await.map_err(crate::unavailable)
    }

    /// How far the clocks of two nodes may differ. A brake or a revocation is answered only once all have passed its time.
    pub(crate) fn skew(&self) -> Duration {
        Duration::from_millis(if self.store.is_shared() { 100 } else { 0 })
    }

    /// One entry of the books, as it stands outside any commit.
    pub(crate) async fn entry<T: serde::de::DeserializeOwned>(&self, entry: &Entry<T>) -> Result<Option<T>, Refusal> {
        self.store.books(std::slice::from_ref(&entry.key)).await.map_err(crate::unavailable)?.get(entry)
    }
}

pub(crate) fn location(database: &Database) -> Location<'_> {
    match database {
        Database::Sqlite(path) => Location::Sqlite(path),
        Database::Postgres(url) => Location::Postgres(url.as_str()),
    }
}
