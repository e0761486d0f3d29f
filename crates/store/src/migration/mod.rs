//! From format 1 to format 2. Only this folder, and the script that sets the old tables aside, know format 1.
//!
//! Each transaction moves one batch of rows, so a kill loses nothing, and any number of processes may work at it.
//! States and records are packed byte for byte and nothing of them is signed, so a damaged row stays damaged.

mod actions;
mod ledger;
mod shared;

use std::time::{Duration, Instant};

use crate::db::{Locks, Statement, Transaction};
use crate::error::Result;
use crate::tables::restrictions::SEAL;
use crate::tables::{StoredRestrictions, Tables};

const REPORT_EVERY: Duration = Duration::from_secs(2);

pub const OLD_TABLES: [&str; 3] = ["format_1_books", "format_1_actions", "format_1_ledger"];

#[derive(Clone, Copy)]
enum Part {
    SharedState,
    Actions,
    Ledger,
}

impl Part {
    const ALL: [Self; 3] = [Self::SharedState, Self::Actions, Self::Ledger];

    fn old_table(self) -> &'static str {
        OLD_TABLES[self as usize]
    }

    fn in_words(self) -> &'static str {
        match self {
            Self::SharedState => "shared entries",
            Self::Actions => "actions",
            Self::Ledger => "ledger entries",
        }
    }

    /// Gives how many rows it has moved.
    async fn move_batch(self, tables: &Tables, transaction: &mut Transaction<'_>) -> Result<usize> {
        match self {
            Self::SharedState => shared::move_batch(transaction, tables.secret()?).await,
            Self::Actions => actions::move_batch(transaction).await,
            Self::Ledger => ledger::move_batch(transaction).await,
        }
    }
}

pub async fn is_unfinished(tables: &Tables) -> Result<bool> {
    Ok(tables.database.find(tables.database.select_table(Part::Actions.old_table())).await?.is_some())
}

pub async fn finish(tables: &Tables) -> Result<()> {
    if !is_unfinished(tables).await? {
        return Ok(());
    }
    let (began, mut moved, mut total) = (Instant::now(), [0; 3], None);
    let mut reported = began;
    loop {
        let mut connection = tables.database.writer().await;
        let mut transaction = connection.begin(Locks::Everything).await?;
        if transaction.read(tables.database.select_table(Part::Actions.old_table())).await?.is_empty() {
            transaction.roll_back().await;
            return Ok(());
        }
        let total = match total {
            Some(total) => total,
            None => *total.insert(count(&mut transaction).await?),
        };
        let mut worked_on = None;
        for (index, part) in Part::ALL.into_iter().enumerate() {
            let count = part.move_batch(tables, &mut transaction).await?;
            if count > 0 {
                moved[index] += count;
                worked_on = Some((part, moved[index], total[index]));
                break;
            }
        }
        let Some((part, moved, total)) = worked_on else {
            conclude(tables, transaction).await?;
            if total != [0; 3] {
                tracing::info!("the database has been migrated to format 2, in {} s", began.elapsed().as_secs());
            }
            return Ok(());
        };
        transaction.commit().await?;
        if reported.elapsed() >= REPORT_EVERY {
            reported = Instant::now();
            tracing::info!("migrating: {moved} of {total} {}", part.in_words());
        }
    }
}

async fn count(transaction: &mut Transaction<'_>) -> Result<[i64; 3]> {
    let mut total = [0; 3];
    for (total, part) in total.iter_mut().zip(Part::ALL) {
        let rows = transaction.read(Statement::new("SELECT count(*) FROM ").sql(part.old_table())).await?;
        *total = rows.first().map_or(Ok(0), |row| row.integer(0))?;
    }
    if total != [0; 3] {
        let [_, actions, entries] = total;
        tracing::info!(
            "migrating the database to format 2: {actions} actions and {entries} ledger entries are to move"
        );
    }
    Ok(total)
}

/// Format 1 did not seal its brakes and revocations. The gate's start checks them against the ledger.
async fn conclude(tables: &Tables, mut transaction: Transaction<'_>) -> Result<()> {
    crate::tables::ledger::mark_restricting(&mut transaction).await?;
    let found = StoredRestrictions::read(&transaction.read(StoredRestrictions::select()).await?)?;
    crate::tables::shared::write(&mut transaction, &[(SEAL.to_owned(), Some(tables.seal(&found.entries)?))].into(), [])
        .await?;
    for part in Part::ALL {
        transaction.write(Statement::new("DROP TABLE ").sql(part.old_table())).await?;
    }
    transaction.commit().await
}
