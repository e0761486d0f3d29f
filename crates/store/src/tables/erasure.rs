//! Erasing what agents and tools said.

use super::actions::{ActionRow, COLUMNS, NEXT_COLUMN};
use super::handle::Tables;
use super::outgoing::Outgoing;
use crate::db::{Database, Locks, Row, Statement};
use crate::error::{Result, StoreError};

impl Tables {
    /// Replaces each action's row, at the version before the given one, with what is left of it.
    pub async fn erase(&self, remains: &[(String, ActionRow)], outgoing: &Outgoing) -> Result<()> {
        let mut connection = self.database.writer().await;
        let mut transaction =
            connection.begin(Locks::Names(remains.iter().map(|(id, _)| id.as_str()).collect())).await?;
        for (id, row) in remains {
            let update = Statement::new(
                "UPDATE actions SET data = ?, document = ?, erasure = ?, record = ?, result = NULL, due_at = NULL, \
                 version = version + 1 WHERE id = ? AND version + 1 = ?",
            );
            let update = update.bind(row.data.clone()).bind(row.document.clone()).bind(row.erasure.clone());
            let update = update.bind(row.record.clone());
            if transaction.write(update.bind(id.as_str()).bind(row.version)).await? == 0 {
                transaction.roll_back().await;
                return Err(StoreError::Conflict);
            }
        }
        outgoing.write(&mut transaction).await?;
        transaction.announce_other_change();
        transaction.commit().await
    }

    /// Every tenant's actions with their records, each with the cursor that follows it. The first cursor is 0.
    pub async fn whole_actions(&self, cursor: i64) -> Result<Vec<(ActionRow, i64)>> {
        let select = Statement::new("SELECT ")
            .sql(COLUMNS)
            .sql(", record, seq FROM actions WHERE seq > ? ORDER BY seq LIMIT 64");
        let read = |row: &Row| {
            let record = row.blob(NEXT_COLUMN)?.unwrap_or_default();
            Ok((ActionRow { record, ..ActionRow::read(row)? }, row.integer(NEXT_COLUMN + 1)?))
        };
        self.database.read(select.bind(cursor)).await?.iter().map(read).collect()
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
