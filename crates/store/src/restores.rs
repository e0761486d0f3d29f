//! Noticing that the database has gone back in time. The engine then puts every tenant on hold.

use std::path::Path;

use keyturn_core::books::{self, Books};
use keyturn_core::restore::Restore;
use keyturn_core::time::Time;

use crate::driver::high_water::{HighWater, Mark, Owner};
use crate::driver::{Locks, Row, Transaction};
use crate::statement::Statement;
use crate::{Result, Store, clock};

/// The gate fact that `back_up` leaves in its copy: when it was made.
pub(crate) const BACKUP: &str = "backup";

/// What says whether the database has gone back.
struct Evidence {
    lost: Vec<Mark>,
    is_backup: bool,
    last: Option<Restore>,
}

impl Evidence {
    fn select(marks: &[Mark]) -> Statement {
        Statement::new("SELECT 'mark', run, commits, '' FROM marks WHERE run IN ")
            .list(marks.iter().map(|mark| mark.run))
            .sql(" UNION ALL SELECT 'backup', 0, 0, value FROM gate WHERE name = ?")
            .sql(" UNION ALL SELECT 'restore', 0, 0, value FROM books WHERE key = ?")
            .bind(BACKUP)
            .bind(books::restore().key)
    }

    fn read(marks: Vec<Mark>, rows: &[Row]) -> Result<Self> {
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
    fn is_news(&self) -> bool {
        self.is_backup || self.lost.iter().any(|mark| self.last.as_ref().is_none_or(|last| last.noticed_at < mark.at))
    }
}

/// `transaction` locks everything. With `is_declared` the operator has said so, whatever the marks say.
pub(crate) async fn note(mut transaction: Transaction<'_>, high_water: &HighWater, is_declared: bool) -> Result<()> {
    let marks = high_water.marks();
    let rows = transaction.read(Evidence::select(&marks)).await?;
    let evidence = Evidence::read(marks, &rows)?;
    if evidence.is_news() || is_declared {
        let mut books = Books::default();
        let lost_from = last_change(&mut transaction).await?;
        books.set(books::restore(), &Restore { lost_from, noticed_at: clock::now(), is_braked: false });
        crate::books::write(&mut transaction, &books.into_changes()).await?;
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

impl Store {
    /// From here on every commit is counted.
    pub fn read_mark(&self, file: &Path, owner: &Owner<'_>) -> Result<()> {
        Ok(self.database.high_water().start(file, owner)?)
    }

    pub fn keep_mark(&self, file: &Path, creates: bool) -> std::io::Result<()> {
        self.database.high_water().keep_in(file, creates)
    }

    /// Whether it has gone back, and does not say so yet. This only looks.
    pub async fn has_gone_back(&self) -> Result<bool> {
        let marks = self.database.high_water().marks();
        let rows = self.database.read(Evidence::select(&marks)).await?;
        Ok(Evidence::read(marks, &rows)?.is_news())
    }

    pub async fn notice_restore(&self) -> Result<()> {
        if self.has_gone_back().await? { self.note_restore(false).await } else { Ok(()) }
    }

    pub async fn declare_restore(&self) -> Result<()> {
        self.note_restore(true).await
    }

    async fn note_restore(&self, is_declared: bool) -> Result<()> {
        let mut connection = self.database.writer().await;
        note(connection.begin_unchecked(&Locks::Everything).await?.0, self.database.high_water(), is_declared).await
    }

    /// So that a node which commits nothing still knows how far the others have come.
    pub async fn follow_marks(&self) -> Result<()> {
        let newest =
            self.database.read(Statement::new("SELECT run, commits, at FROM marks ORDER BY at DESC LIMIT 1")).await?;
        self.notice_restore().await?;
        if let Some(row) = newest.first() {
            let (run, commits, at) = (row.integer(0)?, row.integer(1)?, Time(row.integer(2)?));
            self.database.high_water().reach(Mark { run, commits, at });
        }
        Ok(())
    }
}
