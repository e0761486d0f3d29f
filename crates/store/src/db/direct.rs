//! A SQLite connection that runs on its caller's thread.

use std::path::Path;
use std::time::Duration;

use rusqlite::types::{ToSqlOutput, Value, ValueRef};
use rusqlite::{Connection, ToSql, TransactionBehavior, params_from_iter};
use sqlx::migrate::{MigrateError, Migration};
use tokio::task::block_in_place;

use super::high_water::{HighWater, MOVE_MARK};
use super::insert::Insert;
use super::statement::{Parameter, Statement};
use super::terms::Row;
use crate::error::{Result, StoreError};

/// Each size of batch is a statement of its own.
const CACHED_STATEMENTS: usize = 256;

/// A command-line tool may hold the write lock for a moment.
const LOCK_WAIT: Duration = Duration::from_secs(30);

const MIGRATIONS: &str = "CREATE TABLE IF NOT EXISTS _sqlx_migrations (version BIGINT PRIMARY KEY, description TEXT NOT NULL, \
    installed_on TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP, success BOOLEAN NOT NULL, checksum BLOB NOT NULL, \
    execution_time BIGINT NOT NULL)";

pub struct Direct(Connection);

impl Direct {
    pub fn open(path: &Path, pragmas: &str) -> Result<Self> {
        let connection = Connection::open(path)?;
        connection.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
        connection.busy_timeout(LOCK_WAIT)?;
        connection.execute_batch(pragmas)?;
        Ok(Self(connection))
    }

    pub fn open_to_read(path: &Path) -> Result<Self> {
        Self::open(path, "PRAGMA query_only = on")
    }

    /// It holds up the thread's other tasks, so it is for rows that are found by their key.
    pub fn read(&self, statement: &Statement) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        self.scan(statement, |row, _| {
            rows.push(row);
            true
        })?;
        Ok(rows)
    }

    /// `take` gets each row with its size in bytes, and says whether it wants more.
    pub fn scan(&self, statement: &Statement, mut take: impl FnMut(Row, usize) -> bool) -> Result<()> {
        let mut prepared = self.0.prepare_cached(&statement.text)?;
        let mut rows = prepared.query(params_from_iter(&statement.parameters))?;
        while let Some(row) = rows.next()? {
            let columns = 0..row.as_ref().column_count();
            let values: Vec<_> = columns.map(|column| row.get(column)).collect::<rusqlite::Result<_>>()?;
            let size = values.iter().map(size_of_value).sum();
            if !take(Row::Sqlite(values), size) {
                break;
            }
        }
        Ok(())
    }

    /// Runs those that have not been run, and notes them in the table that sqlx keeps on PostgreSQL.
    pub fn migrate(&mut self, migrations: &[Migration]) -> Result<()> {
        let transaction = self.0.transaction_with_behavior(TransactionBehavior::Immediate)?;
        transaction.execute_batch(MIGRATIONS)?;
        let run: Vec<Vec<u8>> = transaction
            .prepare("SELECT checksum FROM _sqlx_migrations ORDER BY version")?
            .query_map([], |row| row.get(0))?
            .collect::<rusqlite::Result<_>>()?;
        let left = migrations.get(run.len()..).ok_or(StoreError::TooNew)?;
        if let Some((changed, _)) = migrations.iter().zip(&run).find(|(it, checksum)| *it.checksum != ***checksum) {
            return Err(MigrateError::VersionMismatch(changed.version).into());
        }
        for Migration { version, description, sql, checksum, .. } in left {
            transaction.execute_batch(sql.as_str())?;
            let note = "INSERT INTO _sqlx_migrations VALUES (?, ?, CURRENT_TIMESTAMP, TRUE, ?, 0)";
            transaction.execute(note, (version, &**description, &**checksum))?;
        }
        Ok(transaction.commit()?)
    }

    pub fn write(&self, statement: &Statement) -> Result<u64> {
        let write = || self.0.prepare_cached(&statement.text)?.execute(params_from_iter(&statement.parameters));
        Ok(block_in_place(write)? as u64)
    }

    pub fn begin<'a>(&'a mut self, high_water: &'a HighWater) -> Result<Transaction<'a>> {
        self.write(&Statement::new("BEGIN IMMEDIATE"))?;
        Ok(Transaction { changes_before: self.0.total_changes(), direct: self, high_water })
    }

    /// Lets go of the file. Whatever comes later finds no table, and fails.
    pub fn close(&mut self) -> Result<()> {
        let open = std::mem::replace(&mut self.0, Connection::open_in_memory()?);
        Ok(block_in_place(|| open.close().map_err(|(_, error)| error))?)
    }

    /// False if a reader still needed the log after `wait`.
    pub fn empty_log(&self, wait: Duration) -> Result<bool> {
        self.0.busy_timeout(wait)?;
        let is_busy =
            block_in_place(|| self.0.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get::<_, bool>(0)));
        self.0.busy_timeout(LOCK_WAIT)?;
        Ok(!is_busy?)
    }
}

pub struct Transaction<'a> {
    direct: &'a mut Direct,
    high_water: &'a HighWater,
    changes_before: u64,
}

impl Transaction<'_> {
    pub fn read(&self, statement: &Statement) -> Result<Vec<Row>> {
        block_in_place(|| self.direct.read(statement))
    }

    pub fn write(&self, statement: &Statement) -> Result<u64> {
        self.direct.write(statement)
    }

    pub fn insert(&self, insert: &Insert) -> Result<u64> {
        let mut prepared = self.direct.0.prepare_cached(&insert.text_for_a_row())?;
        let rows = insert.values.chunks(insert.width);
        block_in_place(|| rows.map(|row| Ok(prepared.execute(params_from_iter(row))? as u64)).sum())
    }

    pub fn commit(self) -> Result<()> {
        let has_written = self.direct.0.total_changes() != self.changes_before;
        let mark = has_written.then(|| self.high_water.next()).flatten();
        if let Some(mark) = mark {
            let count = Statement::new("INSERT INTO marks (run, commits, at) VALUES (?, ?, ?) ").sql(MOVE_MARK);
            self.write(&count.bind(mark.run).bind(mark.commits).bind(mark.at))?;
        }
        self.write(&Statement::new("COMMIT"))?;
        mark.into_iter().for_each(|mark| self.high_water.reach(mark));
        Ok(())
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        if !self.direct.0.is_autocommit() {
            let _ = self.direct.0.execute_batch("ROLLBACK");
        }
    }
}

fn size_of_value(value: &Value) -> usize {
    size_of::<Value>() + ValueRef::from(value).as_bytes().map_or(0, <[u8]>::len)
}

impl ToSql for Parameter {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        Ok(ToSqlOutput::Borrowed(match self {
            Self::Integer(value) => value.map_or(ValueRef::Null, ValueRef::Integer),
            Self::Text(value) => value.as_deref().into(),
            Self::Blob(value) => value.as_deref().into(),
        }))
    }
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        Self::Database(error.to_string())
    }
}
