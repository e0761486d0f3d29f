//! SQLite: WAL, a full fsync at every commit, one writer and a pool of readers.

use std::fs::{File, OpenOptions, TryLockError};
use std::ops::ControlFlow;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use futures_util::TryStreamExt;
use sqlx::sqlite::{SqliteArguments, SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, SqliteConnection, SqlitePool};
use tokio::sync::{Mutex, MutexGuard};

use super::migrations::{Script, migrator};
use super::{Access, Row};
use crate::statement::{Parameter, Statement};
use crate::{Result, StoreError};

const READERS: u32 = 4;
/// A command-line tool may hold the write lock for a moment.
const LOCK_WAIT: Duration = Duration::from_secs(30);
const CHECKPOINT_WAIT: Duration = Duration::from_millis(20);
const CHECKPOINT_TRIES: u32 = 20;
/// Each size of batch is a statement of its own.
const CACHED_STATEMENTS: usize = 256;

pub struct Sqlite {
    writer: Mutex<SqliteConnection>,
    readers: SqlitePool,
    /// The system releases it when the process ends, however that happens.
    _serving_lock: Option<File>,
}

impl Sqlite {
    pub async fn open(path: &Path, access: Access, scripts: &[Script]) -> Result<Self> {
        // Made here so that only its owner can read it. An existing file is left alone: closing it would drop SQLite's locks.
        if !path.exists() {
            open_private(path)?;
        }
        let serving_lock = (access == Access::Serve).then(|| lock_beside(path)).transpose()?;
        let options = SqliteConnectOptions::new()
            .filename(path)
            .synchronous(SqliteSynchronous::Full)
            .pragma("fullfsync", "on")
            .pragma("secure_delete", "on")
            .busy_timeout(LOCK_WAIT)
            .statement_cache_capacity(CACHED_STATEMENTS)
            .disable_statement_logging();
        let mut writer = options.clone().journal_mode(SqliteJournalMode::Wal).connect().await?;
        migrator(scripts, |script| script.sqlite).run_direct(None, &mut writer, false).await?;
        let pool = SqlitePoolOptions::new().max_connections(READERS).test_before_acquire(false);
        let readers = pool.idle_timeout(None).max_lifetime(None).connect_lazy_with(options.pragma("query_only", "on"));
        Ok(Self { writer: Mutex::new(writer), readers, _serving_lock: serving_lock })
    }

    pub async fn scan(&self, statement: Statement, mut take: impl FnMut(Row) -> Result<ControlFlow<()>>) -> Result<()> {
        let mut rows = query(statement).fetch(&self.readers);
        while let Some(row) = rows.try_next().await? {
            if take(Row::Sqlite(row))?.is_break() {
                break;
            }
        }
        Ok(())
    }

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

    /// Each try is short, since every commit waits behind it.
    pub async fn empty_log(&self) -> Result<bool> {
        let wait_for =
            |wait: Duration| sqlx::query(AssertSqlSafe(format!("PRAGMA busy_timeout = {}", wait.as_millis())));
        for _ in 0..CHECKPOINT_TRIES {
            let mut writer = self.writer.lock().await;
            wait_for(CHECKPOINT_WAIT).execute(&mut *writer).await?;
            let is_busy =
                sqlx::query_scalar::<_, bool>("PRAGMA wal_checkpoint(TRUNCATE)").fetch_one(&mut *writer).await;
            wait_for(LOCK_WAIT).execute(&mut *writer).await?;
            if !is_busy? {
                return Ok(true);
            }
            drop(writer);
            tokio::time::sleep(CHECKPOINT_WAIT * 10).await;
        }
        Ok(false)
    }

    pub async fn writer(&self) -> WriteConnection<'_> {
        WriteConnection(self.writer.lock().await)
    }
}

pub struct WriteConnection<'a>(MutexGuard<'a, SqliteConnection>);

impl WriteConnection<'_> {
    pub async fn begin(&mut self) -> Result<Transaction<'_>> {
        Ok(Transaction(self.0.begin_with("BEGIN IMMEDIATE").await?))
    }
}

pub struct Transaction<'a>(sqlx::Transaction<'a, sqlx::Sqlite>);

impl Transaction<'_> {
    pub async fn read(&mut self, statement: Statement) -> Result<Vec<Row>> {
        Ok(query(statement).fetch_all(&mut *self.0).await?.into_iter().map(Row::Sqlite).collect())
    }

    pub async fn write(&mut self, statement: Statement) -> Result<u64> {
        Ok(query(statement).execute(&mut *self.0).await?.rows_affected())
    }

    pub async fn commit(self) -> Result<()> {
        Ok(self.0.commit().await?)
    }
}

fn query(statement: Statement) -> sqlx::query::Query<'static, sqlx::Sqlite, SqliteArguments> {
    statement.parameters.into_iter().fold(
        sqlx::query(AssertSqlSafe(statement.text)),
        |query, parameter| match parameter {
            Parameter::Integer(value) => query.bind(value),
            Parameter::Text(value) => query.bind(value),
            Parameter::Blob(value) => query.bind(value.map(Vec::from)),
        },
    )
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
