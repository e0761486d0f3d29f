//! SQLite: WAL, a full fsync at every commit, one writer and a pool of readers.

use std::fs::{File, OpenOptions, TryLockError};
use std::ops::ControlFlow;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use bytes::Bytes;
use futures_util::TryStreamExt;
use keyturn_core::time::Time;
use sqlx::migrate::{MigrateError, Migration, MigrationType, Migrator};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteRow, SqliteSynchronous};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, Row as _, SqlSafeStr, Sqlite, SqliteConnection, SqlitePool};
use tokio::sync::{Mutex, MutexGuard};

use crate::statement::{Parameter, Statement};
use crate::{Result, StoreError};

const MIGRATIONS: [(&str, &str); 1] = [("start", include_str!("../../../migrations/sqlite/0001_start.sql"))];
const READERS: u32 = 4;
/// A command-line tool may hold the write lock for a moment.
const LOCK_WAIT: Duration = Duration::from_secs(30);
/// Each size of batch is a statement of its own.
const CACHED_STATEMENTS: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    /// Runs actions. At start it takes every call in flight for lost, so there can be only one.
    Serve,
    /// Works beside a running gate, or without one.
    Administer,
}

pub struct Database {
    writer: Mutex<SqliteConnection>,
    readers: SqlitePool,
    /// The system releases it when the process ends, however that happens.
    _serving_lock: Option<File>,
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
    pub async fn open(path: &Path, access: Access) -> Result<Self> {
        // Made here so that only its owner can read it. An existing file is left alone: closing it would drop SQLite's locks.
        if !path.exists() {
            open_private(path)?;
        }
        let serving_lock = (access == Access::Serve).then(|| lock_beside(path)).transpose()?;
        let options = SqliteConnectOptions::new()
            .filename(path)
            .synchronous(SqliteSynchronous::Full)
            .pragma("fullfsync", "on")
            .busy_timeout(LOCK_WAIT)
            .statement_cache_capacity(CACHED_STATEMENTS)
            .disable_statement_logging();
        let mut writer = options.clone().journal_mode(SqliteJournalMode::Wal).connect().await?;
        migrate(&mut writer).await?;
        let pool = SqlitePoolOptions::new().max_connections(READERS).test_before_acquire(false);
        let readers = pool.idle_timeout(None).max_lifetime(None).connect_lazy_with(options.pragma("query_only", "on"));
        Ok(Self { writer: Mutex::new(writer), readers, _serving_lock: serving_lock })
    }

    pub async fn read(&self, statement: Statement) -> Result<Vec<Row>> {
        Ok(query(statement).fetch_all(&self.readers).await?.into_iter().map(Row).collect())
    }

    /// Reads rows one at a time, for as long as `take` wants them.
    pub async fn scan(&self, statement: Statement, mut take: impl FnMut(Row) -> Result<ControlFlow<()>>) -> Result<()> {
        let mut rows = query(statement).fetch(&self.readers);
        while let Some(row) = rows.try_next().await? {
            if take(Row(row))?.is_break() {
                break;
            }
        }
        Ok(())
    }

    /// Commits one statement, and gives the number of rows that it changed.
    pub async fn write(&self, statement: Statement) -> Result<u64> {
        Ok(query(statement).execute(&mut *self.writer.lock().await).await?.rows_affected())
    }

    /// Copies one consistent state while a gate goes on writing. The copy is on disk when this returns.
    pub async fn back_up(&self, to: &Path) -> Result<()> {
        let file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(to)?;
        let copy = Statement::new("VACUUM INTO ?").bind(std::path::absolute(to)?.to_string_lossy().into_owned());
        self.write(copy).await.inspect_err(|_| drop(std::fs::remove_file(to)))?;
        Ok(file.sync_all()?)
    }

    pub async fn writer(&self) -> WriteConnection<'_> {
        WriteConnection(self.writer.lock().await)
    }
}

pub struct WriteConnection<'a>(MutexGuard<'a, SqliteConnection>);

impl WriteConnection<'_> {
    /// Holds the write lock from the start, so nothing that it reads can change before it commits.
    pub async fn begin(&mut self) -> Result<Transaction<'_>> {
        Ok(Transaction(self.0.begin_with("BEGIN IMMEDIATE").await?))
    }
}

/// Rolls back when it is dropped.
pub struct Transaction<'a>(sqlx::Transaction<'a, Sqlite>);

impl Transaction<'_> {
    pub async fn read(&mut self, statement: Statement) -> Result<Vec<Row>> {
        Ok(query(statement).fetch_all(&mut *self.0).await?.into_iter().map(Row).collect())
    }

    pub async fn write(&mut self, statement: Statement) -> Result<u64> {
        Ok(query(statement).execute(&mut *self.0).await?.rows_affected())
    }

    pub async fn commit(self) -> Result<()> {
        Ok(self.0.commit().await?)
    }
}

pub struct Row(SqliteRow);

impl Row {
    pub fn integer(&self, column: usize) -> Result<i64> {
        Ok(self.0.try_get(column)?)
    }

    pub fn time(&self, column: usize) -> Result<Option<Time>> {
        Ok(self.0.try_get::<Option<i64>, _>(column)?.map(Time))
    }

    pub fn text(&self, column: usize) -> Result<String> {
        Ok(self.0.try_get(column)?)
    }

    pub fn optional_text(&self, column: usize) -> Result<Option<String>> {
        Ok(self.0.try_get(column)?)
    }

    pub fn blob(&self, column: usize) -> Result<Option<Bytes>> {
        Ok(self.0.try_get::<Option<Vec<u8>>, _>(column)?.map(Bytes::from))
    }
}

fn query(statement: Statement) -> sqlx::query::Query<'static, Sqlite, sqlx::sqlite::SqliteArguments> {
    statement.parameters.into_iter().fold(
        sqlx::query(AssertSqlSafe(statement.text)),
        |query, parameter| match parameter {
            Parameter::Integer(value) => query.bind(value),
            Parameter::Text(value) => query.bind(value),
            Parameter::Blob(value) => query.bind(value.map(Vec::from)),
        },
    )
}

async fn migrate(connection: &mut SqliteConnection) -> Result<()> {
    let migration = |(version, (name, sql)): (i64, (&'static str, &'static str))| {
        Migration::new(version, name.into(), MigrationType::Simple, sql.into_sql_str(), false)
    };
    let migrator = Migrator::with_migrations((1..).zip(MIGRATIONS).map(migration).collect());
    migrator.run_direct(None, connection, false).await.map_err(|error| match error {
        MigrateError::VersionMissing(_) => StoreError::TooNew,
        other => StoreError::Database(other.to_string()),
    })
}

fn open_private(path: &Path) -> std::io::Result<File> {
    OpenOptions::new().create(true).append(true).mode(0o600).open(path)
}

/// Beside the real file, so that a link to the database finds the same lock.
fn lock_beside(database: &Path) -> Result<File> {
    let file = open_private(&database.canonicalize()?.with_added_extension("lock"))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(StoreError::InUse),
        Err(TryLockError::Error(error)) => Err(error.into()),
    }
}
