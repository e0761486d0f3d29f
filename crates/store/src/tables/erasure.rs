//! Erasing what agents and tools said.

use super::actions::ActionRow;
use super::handle::Tables;
use super::outgoing::Outgoing;
use crate::codec::Packing;
use crate::db::{Database, Locks, Statement};
use crate::error::{Result, StoreError};

impl Tables {
    /// Replaces each action's row, at the version before the given one, with what is left of it.
    pub async fn erase(&self, remains: &[(String, ActionRow)], outgoing: &Outgoing) -> Result<()> {
        let mut connection = self.database.writer().await;
        let mut transaction =
            connection.begin(Locks::Names(remains.iter().map(|(id, _)| id.as_str()).collect())).await?;
        // First, so that what follows takes the pages that this frees.
        let delete = Statement::new("DELETE FROM documents WHERE seq IN (SELECT seq FROM actions WHERE id IN ");
        transaction.write(delete.padded_list(remains.iter().map(|(id, _)| id.as_str())).sql(")")).await?;
        for (id, row) in remains {
            let update = Statement::new(
                "UPDATE actions SET body = ?, result = NULL, due_at = NULL, version = version + 1 \
                 WHERE id = ? AND version + 1 = ?",
            );
            let update = update.bind(row.body().pack(Packing::Tight)?);
            if transaction.write(update.bind(id.as_str()).bind(row.version)).await? == 0 {
                transaction.roll_back().await;
                return Err(StoreError::Conflict);
            }
        }
        outgoing.write(&mut transaction).await?;
        transaction.announce_other_change();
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
