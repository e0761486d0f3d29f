//! A SQLite connection that runs on its caller's thread.
//!
//! sqlx hands every statement and row to another thread, and waking that thread costs more than most statements do.

use std::path::Path;
use std::time::Duration;

use rusqlite::types::{ToSqlOutput, ValueRef};
use rusqlite::{Connection, ToSql, params_from_iter};
use tokio::task::block_in_place;

use super::high_water::{HighWater, MOVE_MARK};
use super::statement::{Parameter, Statement};
use super::terms::Row;
use crate::error::{Result, StoreError};

/// Each size of batch is a statement of its own.
const CACHED_STATEMENTS: usize = 256;

pub struct Direct(Connection);

impl Direct {
    pub fn open(path: &Path, lock_wait: Duration, pragmas: &str) -> Result<Self> {
        let connection = Connection::open(path)?;
        connection.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
        connection.busy_timeout(lock_wait)?;
        connection.execute_batch(pragmas)?;
        Ok(Self(connection))
    }

    /// It holds up the thread's other tasks, so it is for rows that are found by their key.
    pub fn read(&self, statement: &Statement) -> Result<Vec<Row>> {
        let mut prepared = self.0.prepare_cached(&statement.text)?;
        let rows = prepared.query_map(params_from_iter(&statement.parameters), |row| {
            (0..row.as_ref().column_count())
                .map(|column| row.get(column))
                .collect::<rusqlite::Result<_>>()
                .map(Row::Values)
        })?;
        Ok(rows.collect::<rusqlite::Result<_>>()?)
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
    pub fn empty_log(&self, wait: Duration, usual_wait: Duration) -> Result<bool> {
        self.0.busy_timeout(wait)?;
        let is_busy =
            block_in_place(|| self.0.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get::<_, bool>(0)));
        self.0.busy_timeout(usual_wait)?;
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
