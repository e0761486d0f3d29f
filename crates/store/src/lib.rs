//! The durable store. Every query is written once, and only `driver` knows which database runs it.

mod actions;
mod alarms;
mod books;
pub mod clock;
mod counts;
mod driver;
mod erasure;
mod identities;
mod ledger;
mod listing;
mod nodes;
mod outbox;
mod restores;
mod search;
mod signatures;
mod statement;
mod trail;
mod waiting;
mod writer;

use std::sync::Arc;

pub use actions::{ActionRow, Wake};
pub use counts::Counts;
pub use driver::high_water::Owner;
pub use driver::{Access, Location, News, back_up};
pub use identities::{EnrolError, EnrolmentRow, PassRow};
pub use ledger::{Appended, Appendix, LedgerRow, Listing};
pub use listing::{Filter, Page, Sight};
pub use outbox::Parcel;
pub use search::{Among, Candidate, Scope, Sought};
pub use trail::{Notice, Trail, Unlisted};
pub use writer::{Basis, Changes};

use crate::driver::Database;
use crate::statement::Statement;
use crate::writer::Writer;

#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    #[error("another gate is already serving it; stop that one first")]
    InUse,
    #[error("it was written by a newer release of Keyturn; upgrade this one")]
    TooNew,
    #[error("it is empty; `keyturn serve` sets it up")]
    Empty,
    #[error("it was written by an older release; back it up, and `keyturn serve` migrates it")]
    Older,
    /// The action is no longer at the version that the step was based on.
    #[error("the action has changed meanwhile")]
    Conflict,
    /// If it came from a commit, that commit may still have happened.
    #[error("{0}")]
    Database(String),
}

pub type Result<T> = std::result::Result<T, StoreError>;

pub struct Store {
    database: Arc<Database>,
    writer: Writer,
}

impl Store {
    /// Creates the database if it is not there, and brings it up to date, unless it is only to be inspected.
    pub async fn open(location: Location<'_>, access: Access) -> Result<Self> {
        let database = Arc::new(Database::open(location, access, driver::migrations::SCRIPTS).await?);
        let store = Self { writer: Writer::start(database.clone())?, database };
        if access == Access::Inspect {
            store.require_this_release().await?;
        }
        Ok(store)
    }

    /// Leaves a SQLite database as one whole file, unless another process has it open. Nothing works after this.
    pub async fn close(&self) -> Result<()> {
        self.database.high_water().sync()?;
        match &*self.database {
            Database::Sqlite(database) => database.close().await,
            Database::Postgres(_) => Ok(()),
        }
    }

    /// Another release may have migrated the database since it was opened.
    pub async fn require_this_release(&self) -> Result<()> {
        match self.database.migrations_run().await? {
            0 => Err(StoreError::Empty),
            run if run < driver::migrations::SCRIPTS.len() => Err(StoreError::Older),
            run if run > driver::migrations::SCRIPTS.len() => Err(StoreError::TooNew),
            _ => Ok(()),
        }
    }

    /// One of the facts that say whose database this is.
    pub async fn gate_fact(&self, name: &str) -> Result<Option<String>> {
        let rows = self.database.read(Statement::new("SELECT value FROM gate WHERE name = ?").bind(name)).await?;
        rows.first().map(|row| row.text(0)).transpose()
    }

    /// Sets a fact unless it is set, and gives the value that stands.
    pub async fn settle_gate_fact(&self, name: &str, value: &str) -> Result<String> {
        if let Some(settled) = self.gate_fact(name).await? {
            return Ok(settled);
        }
        self.add_gate_fact(name, value, &Trail::default()).await?;
        Ok(self.gate_fact(name).await?.unwrap_or_default())
    }

    pub async fn set_gate_fact(&self, name: &str, value: &str, trail: &Trail) -> Result<()> {
        self.write_gate_fact("(name) DO UPDATE SET value = excluded.value", name, value, trail).await.map(drop)
    }

    /// False if it is already set.
    pub async fn add_gate_fact(&self, name: &str, value: &str, trail: &Trail) -> Result<bool> {
        self.write_gate_fact("DO NOTHING", name, value, trail).await
    }

    async fn write_gate_fact(&self, if_set: &'static str, name: &str, value: &str, trail: &Trail) -> Result<bool> {
        let mut connection = self.database.writer().await;
        let mut transaction = connection.begin(driver::Locks::Names(Vec::new())).await?;
        let insert = Statement::new("INSERT INTO gate (name, value) VALUES (?, ?) ON CONFLICT ").sql(if_set);
        let added = transaction.write(insert.bind(name).bind(value)).await? == 1;
        if added {
            trail.write(&mut transaction).await?;
            transaction.announce_other_change();
        }
        transaction.commit().await.map(|()| added)
    }
}

#[cfg(test)]
mod tests;
