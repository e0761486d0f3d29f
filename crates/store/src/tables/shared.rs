//! The table of shared state.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use keyturn_base::gate_secret::GateSecret;
use keyturn_base::keys::base64url;
use keyturn_core::model::Refusal;
use keyturn_core::shared::{Entry, SharedState, is_restriction, public_part};

use super::handle::{Tables, Verified};
use super::restrictions::SEAL;
use crate::db::{Insert, Locks, Statement, Transaction};
use crate::error::{Result, StoreError};
use crate::failures::unavailable;

/// The name that an entry is stored and locked under.
pub fn stored_name(key: &str, secret: &GateSecret) -> String {
    match public_part(key) {
        // Each call with a fact writes one at a random place. Shorter names split fewer pages, and a clash would only share a turn.
        Some(start @ "turn/") => format!("{start}{}", base64url(&secret.keyed(key.as_bytes()).0[..12])),
        Some(start) => format!("{start}{}", secret.keyed(key.as_bytes())),
        None => key.to_owned(),
    }
}

/// For each entry, the row that must be read for it. For a brake or a revocation that is the seal of their set.
pub struct Names(HashMap<String, String>);

impl Names {
    pub fn of<'a>(keys: impl IntoIterator<Item = &'a String>, secret: &GateSecret) -> Self {
        let mut names = HashMap::new();
        for key in keys {
            if !names.contains_key(key) {
                names.insert(key.clone(), if is_restriction(key) { SEAL.to_owned() } else { stored_name(key, secret) });
            }
        }
        Self(names)
    }

    pub fn stored(&self) -> BTreeSet<&str> {
        self.0.values().map(String::as_str).collect()
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    pub fn has_restrictions(&self) -> bool {
        self.0.values().any(|name| name == SEAL)
    }
}

pub struct Loaded<'a> {
    pub names: &'a Names,
    pub found: HashMap<String, String>,
    pub restrictions: Option<Arc<Verified>>,
}

impl Loaded<'_> {
    pub fn set(&self) -> Option<Arc<BTreeMap<String, String>>> {
        self.restrictions.as_ref().map(|set| set.entries.clone())
    }

    /// `None` where nobody can say whether there is such an entry, so that whatever asks for it fails.
    pub fn get(&self, key: &str) -> Option<Option<String>> {
        if is_restriction(key) {
            return Some(self.restrictions.as_ref()?.get(key));
        }
        Some(self.found.get(self.names.get(key)?).cloned())
    }
}

impl Tables {
    /// The entries whose keys start with `prefix` and sort after `after`, in order. `prefix` ends with a slash.
    pub async fn entries_under(&self, prefix: &str, after: &str, limit: usize) -> Result<Vec<(String, String)>> {
        let end = format!("{}0", prefix.trim_end_matches('/'));
        let select =
            Statement::new("SELECT key, value FROM shared_state WHERE key > ? AND key < ? ORDER BY key LIMIT ?");
        let rows = self.database.read(select.bind(prefix.max(after)).bind(end).bind(limit as i64)).await?;
        rows.iter().map(|row| Ok((row.text(0)?, row.text(1)?))).collect()
    }

    /// For showing. A decision reads the shared state inside its commit.
    pub async fn shared(&self, keys: &[String]) -> Result<SharedState> {
        let names = Names::of(keys, self.secret()?);
        let found = self.named_rows(Statement::new("SELECT key, value"), &names).await?;
        self.loaded(keys, &names, found).await
    }

    /// `None` if there is or was an action with this id.
    pub async fn shared_unless_stored(&self, id: &str, keys: &[String]) -> Result<Option<SharedState>> {
        let names = Names::of(keys, self.secret()?);
        let select = Statement::new(
            "SELECT id, '' FROM actions WHERE id = ? UNION ALL SELECT CAST(? AS TEXT), '' FROM tombstones WHERE id = ? \
             UNION ALL SELECT key, value",
        );
        let found = self.named_rows(select.bind(id).bind(id).bind(super::tombstones::key(id)), &names).await?;
        if found.contains_key(id) {
            return Ok(None);
        }
        self.loaded(keys, &names, found).await.map(Some)
    }

    async fn named_rows(&self, select: Statement, names: &Names) -> Result<HashMap<String, String>> {
        let rows = self
            .database
            .find_all(select.rows_among(!self.is_shared(), ["shared_state", "key"], names.stored()))
            .await?;
        rows.iter().map(|row| Ok((row.text(0)?, row.text(1)?))).collect()
    }

    async fn loaded(&self, keys: &[String], names: &Names, found: HashMap<String, String>) -> Result<SharedState> {
        let restrictions = match names.has_restrictions() {
            true => self.restrictions_under(found.get(SEAL).map(String::as_str)).await?,
            false => None,
        };
        let loaded = Loaded { names, found, restrictions };
        let shared = SharedState::new(keys.iter().filter_map(|key| Some((key.clone(), loaded.get(key)?))));
        Ok(shared.keyed_by(self.secret()?.clone()).with_restrictions(loaded.set()))
    }

    /// Deletes those of these rows, as `entries_under` gave them, that have not changed since.
    pub async fn sweep(&self, rows: &[(String, String)]) -> Result<()> {
        let mut connection = self.database.writer().await;
        let mut transaction =
            connection.begin(Locks::Names(rows.iter().map(|(key, _)| key.as_str()).collect())).await?;
        for (key, value) in rows {
            let delete = Statement::new("DELETE FROM shared_state WHERE key = ? AND value = ?");
            transaction.write(delete.bind(key.as_str()).bind(value.as_str())).await?;
        }
        transaction.commit().await
    }

    /// How far the clocks of two nodes may differ. A brake or a revocation is answered only once all have passed its time.
    pub fn skew(&self) -> Duration {
        Duration::from_millis(if self.is_shared() { 100 } else { 0 })
    }

    /// For a reader with no key of the gate's: an entry whose name is not keyed, and that is no brake or revocation.
    pub async fn unkeyed_entry<T: serde::de::DeserializeOwned>(&self, entry: &Entry<T>) -> Result<Option<T>> {
        let select = Statement::new("SELECT value FROM shared_state WHERE key = ?").bind(entry.key.as_str());
        let Some(row) = self.database.find(select).await? else { return Ok(None) };
        serde_json::from_str(&row.text(0)?).map(Some).map_err(|error| StoreError::Database(error.to_string()))
    }

    /// One entry of the shared state, as it stands outside any commit.
    pub async fn entry<T: serde::de::DeserializeOwned>(
        &self,
        entry: &Entry<T>,
    ) -> std::result::Result<Option<T>, Refusal> {
        self.shared(std::slice::from_ref(&entry.key)).await.map_err(unavailable)?.get(entry)
    }
}

/// `beside` is written in the same round trip.
pub async fn write(
    transaction: &mut Transaction<'_>,
    changes: &BTreeMap<String, Option<String>>,
    beside: impl IntoIterator<Item = Insert>,
) -> Result<()> {
    let set = changes.iter().filter_map(|(key, value)| Some([key.as_str().into(), value.as_deref()?.into()]));
    let upsert = Insert::new("shared_state (key, value)", "?, ?", set)
        .on_conflict("ON CONFLICT (key) DO UPDATE SET value = excluded.value");
    transaction.insert(beside.into_iter().chain([upsert])).await?;
    let removed = || changes.iter().filter(|(_, value)| value.is_none()).map(|(key, _)| key.as_str());
    if removed().next().is_some() {
        transaction.write(Statement::new("DELETE FROM shared_state WHERE key IN ").list(removed())).await?;
    }
    Ok(())
}
