//! Erasing what agents and tools said.

use crate::driver::{Database, Locks};
use crate::statement::Statement;
use crate::{ActionRow, Result, Store, StoreError, Trail};

impl Store {
    /// Replaces each action's row, at the version before the given one, with what is left of it.
    pub async fn erase(&self, remains: &[(String, ActionRow)], trail: &Trail) -> Result<()> {
        let mut connection = self.database.writer().await;
        let mut transaction =
            connection.begin(Locks::Names(remains.iter().map(|(id, _)| id.as_str()).collect())).await?;
        for (id, row) in remains {
            let update = Statement::new(
                "UPDATE actions SET data = ?, document = ?, erasure = ?, result = NULL, due_at = NULL, \
                 version = version + 1 WHERE id = ? AND version + 1 = ?",
            );
            let update = update.bind(row.data.clone()).bind(row.document.clone()).bind(row.erasure.clone());
            if transaction.write(update.bind(id.as_str()).bind(row.version)).await? == 0 {
                transaction.roll_back().await;
                return Err(StoreError::Conflict);
            }
        }
        trail.write(&mut transaction).await?;
        transaction.commit().await
    }

    /// Empties SQLite's log, which still holds what was erased. PostgreSQL's own vacuum does that in time.
    /// False if a reader keeps the log in use.
    pub async fn scrub(&self) -> Result<bool> {
        match &*self.database {
            Database::Sqlite(database) => database.empty_log().await,
            Database::Postgres(_) => Ok(true),
        }
    }
}
