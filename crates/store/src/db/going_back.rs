//! Noting in a database that it has gone back in time.

use keyturn_base::time::Time;
use keyturn_core::shared::{Restore, entries};

use super::high_water::{HighWater, Mark};
use super::statement::Statement;
use super::terms::{BACKUP, Row};
use super::transaction::Transaction;
use crate::clock;
use crate::error::Result;

/// What says whether the database has gone back.
pub(crate) struct Evidence {
    lost: Vec<Mark>,
    is_backup: bool,
    last: Option<Restore>,
}

impl Evidence {
    pub(crate) fn select(marks: &[Mark]) -> Statement {
        Statement::new("SELECT 'mark', run, commits, '' FROM marks WHERE run IN ")
            .list(marks.iter().map(|mark| mark.run))
            .sql(" UNION ALL SELECT 'backup', 0, 0, value FROM gate WHERE name = ?")
            .sql(" UNION ALL SELECT 'restore', 0, 0, value FROM shared_state WHERE key = ?")
            .bind(BACKUP)
            .bind(entries::restore().key)
    }

    pub(crate) fn read(marks: Vec<Mark>, rows: &[Row]) -> Result<Self> {
        let mut evidence = Self { lost: marks, is_backup: false, last: None };
        for row in rows {
            let (run, commits) = (row.integer(1)?, row.integer(2)?);
            match row.text(0)?.as_str() {
                "mark" => evidence.lost.retain(|mark| mark.run != run || mark.commits > commits),
                "backup" => evidence.is_backup = true,
                _ => evidence.last = serde_json::from_str(&row.text(3)?).ok(),
            }
        }
        Ok(evidence)
    }

    /// What was lost before the last restore was noticed is no news: another node has seen it first.
    pub(crate) fn is_news(&self) -> bool {
        self.is_backup || self.lost.iter().any(|mark| self.last.as_ref().is_none_or(|last| last.noticed_at < mark.at))
    }
}

/// `transaction` locks everything. With `is_declared` the operator has said so, whatever the marks say.
pub(crate) async fn note(mut transaction: Transaction<'_>, high_water: &HighWater, is_declared: bool) -> Result<()> {
    let marks = high_water.marks();
    let rows = transaction.read(Evidence::select(&marks)).await?;
    let evidence = Evidence::read(marks, &rows)?;
    if evidence.is_news() || is_declared {
        let lost_from = last_change(&mut transaction).await?;
        let restore = serde_json::json!(Restore { lost_from, noticed_at: clock::now(), is_braked: false }).to_string();
        let upsert = Statement::new(
            "INSERT INTO shared_state (key, value) VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET value = excluded.value",
        );
        transaction.write(upsert.bind(entries::restore().key).bind(restore)).await?;
        transaction.write(Statement::new("DELETE FROM gate WHERE name = ?").bind(BACKUP)).await?;
        transaction.announce_other_change();
    }
    transaction.commit().await?;
    high_water.forget(&evidence.lost);
    Ok(())
}

async fn last_change(transaction: &mut Transaction<'_>) -> Result<Option<Time>> {
    let select = Statement::new(
        "SELECT coalesce((SELECT max(at) FROM marks), (SELECT created_at FROM actions ORDER BY seq DESC LIMIT 1))",
    );
    transaction.read(select).await?.first().map_or(Ok(None), |row| row.time(0))
}
