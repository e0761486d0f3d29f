//! The table of shared state.

use std::collections::BTreeMap;
use std::time::Duration;

use keyturn_core::model::Refusal;
use keyturn_core::shared::{Entry, SharedState};

use super::handle::Tables;
use crate::db::{Statement, Transaction};
use crate::error::Result;
use crate::failures::unavailable;

impl Tables {
    /// The entries whose keys start with `prefix` and sort after `after`, in order. `prefix` ends with a slash.
    pub async fn entries_under(&self, prefix: &str, after: &str, limit: usize) -> Result<Vec<(String, String)>> {
        let end = format!("{}0", prefix.trim_end_matches('/'));
        let select = Statement::new("SELECT key, value FROM books WHERE key > ? AND key < ? ORDER BY key LIMIT ?");
        let rows = self.database.read(select.bind(prefix.max(after)).bind(end).bind(limit as i64)).await?;
        rows.iter().map(|row| Ok((row.text(0)?, row.text(1)?))).collect()
    }

    /// For showing. A decision reads the shared state inside its commit.
    pub async fn shared(&self, keys: &[String]) -> Result<SharedState> {
        let select = Statement::new("SELECT key, value FROM books WHERE key IN ").list(keys.iter().map(String::as_str));
        let rows = self.database.read(select).await?;
        let found = rows.iter().map(|row| Ok((row.text(0)?, Some(row.text(1)?)))).collect::<Result<Vec<_>>>()?;
        Ok(SharedState::new(keys.iter().map(|key| (key.clone(), None)).chain(found)))
    }

    /// How far the clocks of two nodes may differ. A brake or a revocation is answered only once all have passed its time.
    pub fn skew(&self) -> Duration {
        Duration::from_millis(if self.is_shared() { 100 } else { 0 })
    }

    /// One entry of the shared state, as it stands outside any commit.
    pub async fn entry<T: serde::de::DeserializeOwned>(
        &self,
        entry: &Entry<T>,
    ) -> std::result::Result<Option<T>, Refusal> {
        self.shared(std::slice::from_ref(&entry.key)).await.map_err(unavailable)?.get(entry)
    }
}

pub async fn write(transaction: &mut Transaction<'_>, changes: &BTreeMap<String, Option<String>>) -> Result<()> {
    let set = || changes.iter().filter_map(|(key, value)| Some((key.as_str(), value.as_deref()?)));
    let removed = || changes.iter().filter(|(_, value)| value.is_none()).map(|(key, _)| key.as_str());
    if set().next().is_some() {
        let upsert = Statement::new("INSERT INTO books (key, value) VALUES ")
            .each(set(), |statement, (key, value)| statement.sql("(?, ?)").bind(key).bind(value))
            .sql(" ON CONFLICT (key) DO UPDATE SET value = excluded.value");
        transaction.write(upsert).await?;
    }
    if removed().next().is_some() {
        transaction.write(Statement::new("DELETE FROM books WHERE key IN ").list(removed())).await?;
    }
    Ok(())
}
