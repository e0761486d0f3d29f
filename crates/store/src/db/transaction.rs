//! A transaction on either database.

use super::insert::Insert;
use super::statement::Statement;
use super::terms::Row;
use super::{direct, postgres};
use crate::error::Result;

/// Rolls back when it is dropped.
pub enum Transaction<'a> {
    Sqlite(direct::Transaction<'a>),
    Postgres(postgres::Transaction<'a>),
}

impl Transaction<'_> {
    pub async fn read(&mut self, statement: Statement) -> Result<Vec<Row>> {
        match self {
            Self::Sqlite(transaction) => transaction.read(&statement),
            Self::Postgres(transaction) => transaction.read(statement).await,
        }
    }

    pub async fn write(&mut self, statement: Statement) -> Result<u64> {
        match self {
            Self::Sqlite(transaction) => transaction.write(&statement),
            Self::Postgres(transaction) => transaction.write(statement).await,
        }
    }

    /// Each is for another table. For a single one, it gives how many rows were written.
    pub async fn insert(&mut self, all: impl IntoIterator<Item = Insert>) -> Result<u64> {
        let all: Vec<_> = all.into_iter().filter(|insert| !insert.values.is_empty()).collect();
        match self {
            _ if all.is_empty() => Ok(0),
            Self::Sqlite(transaction) => all.iter().try_fold(0, |_, insert| transaction.insert(insert)),
            Self::Postgres(transaction) => transaction.insert(all).await,
        }
    }

    /// How many rows one statement should name. For several, SQLite makes a temporary table or file, which costs
    /// more than a statement does.
    pub fn rows_at_once(&self) -> usize {
        if matches!(self, Self::Sqlite(_)) { 1 } else { usize::MAX }
    }

    /// Tells the other nodes, with the commit, that an action is at a new version.
    pub fn announce(&mut self, id: &str, version: i64) {
        if let Self::Postgres(transaction) = self {
            transaction.announce(id, version);
        }
    }

    /// Tells them that something else has changed. On SQLite they find that out by themselves.
    pub fn announce_other_change(&mut self) {
        if let Self::Postgres(transaction) = self {
            transaction.announce_other_change();
        }
    }

    pub async fn commit(self) -> Result<()> {
        match self {
            Self::Sqlite(transaction) => transaction.commit(),
            Self::Postgres(transaction) => transaction.commit().await,
        }
    }

    /// For an ending that is no fault, and so should not cost PostgreSQL's connection as a drop does.
    pub async fn roll_back(self) {
        match self {
            Self::Sqlite(transaction) => drop(transaction),
            Self::Postgres(transaction) => transaction.roll_back().await,
        }
    }
}
