//! One interface to both databases. They differ only in connecting, locking and waking.

mod direct;
pub mod high_water;
pub mod migrations;
mod postgres;
mod sqlite;

use std::ops::ControlFlow;
use std::path::Path;

use bytes::Bytes;
use keyturn_core::time::Time;
use rusqlite::types::{FromSql, Value};
use sqlx::postgres::PgRow;
use sqlx::sqlite::SqliteRow;
use sqlx::{Decode, Row as _, Type};
use tokio::sync::MutexGuard;

use self::direct::Direct;
use self::high_water::HighWater;
use self::migrations::Script;
use self::postgres::Postgres;
use self::sqlite::Sqlite;
pub use self::sqlite::back_up;
use crate::statement::Statement;
use crate::{Result, StoreError};

#[derive(Clone, Copy)]
pub enum Location<'a> {
    Sqlite(&'a Path),
    /// A URL, which may hold a password.
    Postgres(&'a str),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    /// Runs actions. On SQLite it takes every call in flight for lost at start, so there can be only one.
    Serve,
    /// Works beside a running gate, or without one.
    Administer,
    /// Only looks: it makes no table and migrates nothing.
    Inspect,
}

/// What no other transaction may change until this one ends. SQLite has one writer, and so always locks everything.
pub enum Locks<'a> {
    Everything,
    Names(Vec<&'a str>),
}

/// What another process has committed.
pub enum News<'a> {
    Action {
        id: &'a str,
        version: i64,
    },
    /// Something that may concern any action or page, such as a revocation.
    Other,
}

pub enum Database {
    Sqlite(Box<Sqlite>),
    Postgres(Box<Postgres>),
}

pub enum WriteConnection<'a> {
    Sqlite(MutexGuard<'a, Direct>, &'a HighWater),
    Postgres(&'a Postgres),
}

/// Rolls back when it is dropped.
pub enum Transaction<'a> {
    Sqlite(direct::Transaction<'a>),
    Postgres(postgres::Transaction<'a>),
}

pub enum Row {
    Sqlite(SqliteRow),
    Values(Vec<Value>),
    Postgres(PgRow),
}

macro_rules! either {
    ($value:expr, $inner:ident => $body:expr) => {
        match $value {
            Self::Sqlite($inner) => $body,
            Self::Postgres($inner) => $body,
        }
    };
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        Self::Database(error.to_string())
    }
}

impl From<std::io::Error> for StoreError {
    fn from(error: std::io::Error) -> Self {
        Self::Database(error.to_string())
    }
}

impl Database {
    pub async fn open(location: Location<'_>, access: Access, scripts: &[Script]) -> Result<Self> {
        Ok(match location {
            Location::Sqlite(path) => Self::Sqlite(Box::new(Sqlite::open(path, access, scripts).await?)),
            Location::Postgres(url) => Self::Postgres(Box::new(Postgres::open(url, access, scripts).await?)),
        })
    }

    pub async fn migrations_run(&self) -> Result<usize> {
        let table = match self {
            Self::Sqlite(_) => "SELECT 1 FROM sqlite_schema WHERE name = '_sqlx_migrations'",
            Self::Postgres(_) => "SELECT 1 WHERE to_regclass('_sqlx_migrations') IS NOT NULL",
        };
        if self.find(Statement::new(table)).await?.is_none() {
            return Ok(0);
        }
        Ok(self.read(Statement::new("SELECT version FROM _sqlx_migrations")).await?.len())
    }

    pub async fn read(&self, statement: Statement) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        let keep = |row| {
            rows.push(row);
            Ok(ControlFlow::Continue(()))
        };
        self.scan(statement, keep).await.map(|()| rows)
    }

    /// Reads the row that has a unique key. That is too quick to be worth handing to another thread.
    pub async fn find(&self, statement: Statement) -> Result<Option<Row>> {
        Ok(match self {
            Self::Sqlite(database) => database.find(statement).await?,
            Self::Postgres(_) => self.read(statement).await?,
        }
        .pop())
    }

    /// Reads rows one at a time, for as long as `take` wants them.
    pub async fn scan(&self, statement: Statement, take: impl FnMut(Row) -> Result<ControlFlow<()>>) -> Result<()> {
        either!(self, database => database.scan(statement, take).await)
    }

    /// Commits one statement, and gives the number of rows that it changed.
    pub async fn write(&self, statement: Statement) -> Result<u64> {
        either!(self, database => database.write(statement).await)
    }

    pub fn high_water(&self) -> &HighWater {
        either!(self, database => &database.high_water)
    }

    pub async fn writer(&self) -> WriteConnection<'_> {
        match self {
            Self::Sqlite(database) => WriteConnection::Sqlite(database.writer().await, &database.high_water),
            Self::Postgres(database) => WriteConnection::Postgres(database),
        }
    }
}

impl WriteConnection<'_> {
    /// Takes the locks first, so nothing that it reads under them can change before it commits.
    pub async fn begin(&mut self, locks: Locks<'_>) -> Result<Transaction<'_>> {
        let Self::Postgres(database) = *self else { return Ok(self.begin_unchecked(&locks).await?.0) };
        // A server can be restored, or replaced by a standby that lags, under a node that runs.
        loop {
            let (transaction, has_the_marks) = database.begin(&locks).await?;
            if has_the_marks {
                return Ok(Transaction::Postgres(transaction));
            }
            transaction.roll_back().await;
            let alone = Transaction::Postgres(database.begin(&Locks::Everything).await?.0);
            crate::restores::note(alone, &database.high_water, false).await?;
        }
    }

    /// Also gives whether the database has every commit that this node knows of. A file is checked only as it is opened.
    pub async fn begin_unchecked(&mut self, locks: &Locks<'_>) -> Result<(Transaction<'_>, bool)> {
        Ok(match self {
            Self::Sqlite(connection, high_water) => (Transaction::Sqlite(connection.begin(high_water)?), true),
            Self::Postgres(database) => {
                let (transaction, has_the_marks) = database.begin(locks).await?;
                (Transaction::Postgres(transaction), has_the_marks)
            }
        })
    }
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

    /// How many large rows one statement should write. For several, SQLite copies pages to a temporary file.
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

impl Row {
    fn get<T>(&self, column: usize) -> Result<T>
    where
        T: FromSql
            + for<'r> Decode<'r, sqlx::Sqlite>
            + Type<sqlx::Sqlite>
            + for<'r> Decode<'r, sqlx::Postgres>
            + Type<sqlx::Postgres>,
    {
        Ok(match self {
            Self::Sqlite(row) => row.try_get(column)?,
            Self::Postgres(row) => row.try_get(column)?,
            Self::Values(values) => {
                let value = values.get(column).ok_or(rusqlite::Error::InvalidColumnIndex(column))?;
                T::column_result(value.into()).map_err(|error| StoreError::Database(error.to_string()))?
            }
        })
    }

    pub fn integer(&self, column: usize) -> Result<i64> {
        self.get(column)
    }

    pub fn time(&self, column: usize) -> Result<Option<Time>> {
        Ok(self.get::<Option<i64>>(column)?.map(Time))
    }

    pub fn text(&self, column: usize) -> Result<String> {
        self.get(column)
    }

    pub fn optional_text(&self, column: usize) -> Result<Option<String>> {
        self.get(column)
    }

    pub fn blob(&self, column: usize) -> Result<Option<Bytes>> {
        Ok(self.get::<Option<Vec<u8>>>(column)?.map(Bytes::from))
    }
}
