//! What processes need that share a database.

use std::time::Duration;

use keyturn_base::time::Time;

use super::handle::Tables;
use crate::db::{Database, News, Statement};
use crate::error::Result;

/// Long enough for a step, and short enough that a node which dies with a claim holds little up.
const CLAIM_FOR: Duration = Duration::from_secs(2);

impl Tables {
    pub fn is_shared(&self) -> bool {
        matches!(*self.database, Database::Postgres(_))
    }

    /// Takes due actions that no other node is taking. A claim only saves work: the version guards the step.
    pub async fn lease_due(&self, now: Time, limit: i64) -> Result<Vec<String>> {
        let claim = Statement::new(
            "WITH due AS MATERIALIZED (SELECT seq FROM actions WHERE due_at <= ? AND leased_until <= ? \
             ORDER BY due_at LIMIT ? FOR UPDATE SKIP LOCKED) \
             UPDATE actions SET leased_until = ? WHERE seq IN (SELECT seq FROM due) RETURNING id",
        );
        let rows = self.database.read(claim.bind(now).bind(now).bind(limit).bind(now + CLAIM_FOR)).await?;
        rows.iter().map(|row| row.text(0)).collect()
    }

    /// Reports what other processes commit, until the connection is lost.
    pub async fn listen(&self, mut changed: impl FnMut(News<'_>)) -> Result<()> {
        match &*self.database {
            Database::Postgres(database) => {
                // Before any other node's marks are taken up, since this may be another server than before.
                self.notice_restore().await?;
                database.listen(changed).await
            }
            Database::Sqlite(database) => database.listen(|| changed(News::Other)).await,
        }
    }

    pub async fn versions(&self, ids: &[String]) -> Result<Vec<(String, i64)>> {
        let select = Statement::new("SELECT id, version FROM actions WHERE id IN ");
        let rows = self.database.read(select.padded_list(ids.iter().map(String::as_str))).await?;
        rows.iter().map(|row| Ok((row.text(0)?, row.integer(1)?))).collect()
    }

    /// Corrects `clock::now` by the database's clock.
    pub async fn read_clock(&self) -> Result<()> {
        match &*self.database {
            Database::Postgres(database) => database.read_clock().await,
            Database::Sqlite(_) => Ok(()),
        }
    }
}
