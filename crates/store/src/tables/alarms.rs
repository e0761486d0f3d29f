//! Alarms, and the word that someone has dealt with one.

use super::handle::Tables;
use super::outgoing::Outgoing;
use crate::db::{Locks, Statement};
use crate::error::Result;

impl Tables {
    /// Those that nobody has acknowledged.
    pub async fn count_alarms(&self) -> Result<i64> {
        let select = Statement::new("SELECT count(*) FROM actions WHERE alarm = 1 AND acknowledgement IS NULL");
        self.database.read(select).await?.first().map_or(Ok(0), |row| row.integer(0))
    }

    /// The first acknowledgement stands. No step writes that column, so the action stays at its version.
    pub async fn acknowledge(
        &self,
        id: &str,
        version: i64,
        acknowledgement: String,
        outgoing: &Outgoing,
    ) -> Result<()> {
        let mut connection = self.database.writer().await;
        let mut transaction = connection.begin(Locks::Names(vec![id])).await?;
        let update = Statement::new("UPDATE actions SET acknowledgement = ? WHERE id = ? AND acknowledgement IS NULL");
        if transaction.write(update.bind(acknowledgement).bind(id)).await? == 1 {
            transaction.announce(id, version);
            outgoing.write(&mut transaction).await?;
        }
        transaction.commit().await
    }
}
