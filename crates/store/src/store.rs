//! The store: its tables, and the one writer that steps actions.

use std::sync::Arc;

use keyturn_core::shared::SharedState;

use crate::db::{Access, Database, Location, SCRIPTS};
use crate::error::{Result, StoreError};
use crate::migration;
use crate::tables::{Outgoing, Tables};
use crate::writer::{Changes, ReadSet, Writer};

#[derive(Clone)]
pub struct Store {
    tables: Tables,
    writer: Writer,
}

impl std::ops::Deref for Store {
    type Target = Tables;

    fn deref(&self) -> &Tables {
        &self.tables
    }
}

impl Store {
    /// Creates the database if it is not there, and its tables, unless it is only to be inspected.
    /// `GateKeys::unlock` then moves in what an older release stored.
    pub async fn open(location: Location<'_>, access: Access) -> Result<Self> {
        let tables = Tables::new(Arc::new(Database::open(location, access, SCRIPTS).await?));
        let store = Self { writer: Writer::start(tables.clone())?, tables };
        if access == Access::Inspect {
            store.require_this_release().await?;
            if migration::is_unfinished(&store).await? {
                return Err(StoreError::Older);
            }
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
            run if run < SCRIPTS.len() => Err(StoreError::Older),
            run if run > SCRIPTS.len() => Err(StoreError::TooNew),
            _ => Ok(()),
        }
    }

    /// Gives the step's output only once its changes are on disk. The step may be run more than once before that.
    pub async fn commit<T: Send + 'static>(
        &self,
        reads: ReadSet,
        step: impl FnMut(SharedState) -> (Changes, T) + Send + 'static,
    ) -> Result<T> {
        self.enqueue(reads, step).await.await
    }

    /// Commits notices and entries that come with no other change.
    pub async fn leave(&self, outgoing: Outgoing) -> Result<()> {
        let step = move |_| (Changes { outgoing: outgoing.clone(), ..Changes::default() }, ());
        self.commit(ReadSet::of_entries(Vec::new()), step).await
    }

    /// Takes the step's place in this node's queue. It is committed whether or not its output is awaited.
    pub async fn enqueue<T: Send + 'static, F: FnMut(SharedState) -> (Changes, T) + Send + 'static>(
        &self,
        reads: ReadSet,
        step: F,
    ) -> impl Future<Output = Result<T>> + use<T, F> {
        self.writer.enqueue(reads, step).await
    }

    pub fn writer(&self) -> &Writer {
        &self.writer
    }
}
