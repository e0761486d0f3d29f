//! Noticing that the database has gone back in time. The engine then puts every tenant on hold.

use std::path::Path;

use keyturn_base::time::Time;

use super::handle::Tables;
use crate::db::{Evidence, Locks, Mark, Owner, Statement, note};
use crate::error::Result;

impl Tables {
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
