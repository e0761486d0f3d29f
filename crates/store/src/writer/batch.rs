//! The batching writer. It takes whatever is queued, steps it in one transaction, and answers after the commit.
//!
//! A step runs inside the transaction, on the shared state as it is there. So what it checks still holds when it commits.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use keyturn_core::shared::{SharedState, is_read_by_all};
use tokio::sync::{mpsc, oneshot};

use super::changes::{Changes, ReadSet};
use crate::db::{Database, Locks, Statement, Transaction};
use crate::error::{Result, StoreError};
use crate::tables::{Outgoing, actions, shared};

const QUEUE: usize = 1024;
const MAX_BATCH: usize = 64;

trait Job: Send {
    fn reads(&self) -> &ReadSet;
    /// `None` if the action has moved on from the version in its `ReadSet`.
    fn step(&mut self, shared: Option<SharedState>) -> Changes;
    fn answer(self: Box<Self>, committed: Result<()>);
}

struct Queued<F, T> {
    reads: ReadSet,
    step: F,
    output: Result<T>,
    reply: oneshot::Sender<Result<T>>,
}

impl<F: FnMut(SharedState) -> (Changes, T) + Send, T: Send> Job for Queued<F, T> {
    fn reads(&self) -> &ReadSet {
        &self.reads
    }

    fn step(&mut self, shared: Option<SharedState>) -> Changes {
        // A step is pure, so one that panics has harmed nothing, and must not take the writer down with it.
        let run =
            |shared| catch_unwind(AssertUnwindSafe(|| (self.step)(shared))).map_err(|_| failed("a step panicked"));
        let (changes, output) = match shared.ok_or(StoreError::Conflict).and_then(run) {
            Ok((changes, output)) => (changes, Ok(output)),
            Err(error) => (Changes::default(), Err(error)),
        };
        self.output = output;
        changes
    }

    fn answer(self: Box<Self>, committed: Result<()>) {
        let _ = self.reply.send(committed.and(self.output));
    }
}

fn failed(why: &str) -> StoreError {
    StoreError::Database(why.to_owned())
}

#[derive(Clone)]
pub struct Writer(mpsc::Sender<Box<dyn Job>>);

impl Writer {
    pub fn start(database: Arc<Database>) -> Result<Self> {
        let (sender, mut queue) = mpsc::channel(QUEUE);
        let blocks = matches!(*database, Database::Sqlite(_));
        let write = async move {
            let mut batch = Vec::new();
            while queue.recv_many(&mut batch, MAX_BATCH).await > 0 {
                write_batch(&database, std::mem::take(&mut batch)).await;
            }
        };
        if blocks {
            let runtime = tokio::runtime::Handle::current();
            std::thread::Builder::new().name("writer".to_owned()).spawn(move || runtime.block_on(write))?;
        } else {
            tokio::spawn(write);
        }
        Ok(Self(sender))
    }

    pub fn queued(&self) -> usize {
        QUEUE - self.0.capacity()
    }

    /// New work should be turned away, so that what is under way can finish.
    pub fn is_saturated(&self) -> bool {
        self.0.capacity() == 0
    }

    pub fn is_writing(&self) -> bool {
        !self.0.is_closed()
    }

    pub(crate) async fn enqueue<T: Send + 'static, F: FnMut(SharedState) -> (Changes, T) + Send + 'static>(
        &self,
        reads: ReadSet,
        step: F,
    ) -> impl Future<Output = Result<T>> + use<T, F> {
        let (reply, answer) = oneshot::channel();
        let _ = self.0.send(Box::new(Queued { reads, step, output: Err(StoreError::Conflict), reply })).await;
        async { answer.await.map_err(|_| failed("the writer has stopped"))? }
    }
}

enum Failure {
    /// Nothing was stored, and one of the jobs may be to blame.
    RolledBack(StoreError),
    /// The database could not begin, or could not say that it committed.
    Whole(StoreError),
}

async fn write_batch(database: &Database, mut jobs: Vec<Box<dyn Job>>) {
    let written = transact(database, &mut jobs).await;
    if matches!(written, Err(Failure::RolledBack(_))) && jobs.len() > 1 {
        for job in jobs {
            Box::pin(write_batch(database, vec![job])).await;
        }
        return;
    }
    let written = written.map_err(|(Failure::RolledBack(error) | Failure::Whole(error))| error);
    jobs.into_iter().for_each(|job| job.answer(written.clone()));
}

async fn transact(database: &Database, jobs: &mut [Box<dyn Job>]) -> std::result::Result<(), Failure> {
    let mut connection = database.writer().await;
    let mut transaction = connection.begin(locks(jobs)).await.map_err(Failure::Whole)?;
    stage(&mut transaction, jobs).await.map_err(Failure::RolledBack)?;
    transaction.commit().await.map_err(Failure::Whole)
}

async fn stage(transaction: &mut Transaction<'_>, jobs: &mut [Box<dyn Job>]) -> Result<()> {
    let (mut versions, mut entries) = (HashMap::new(), HashMap::new());
    for row in transaction.read(select_reads(jobs)).await? {
        match row.optional_text(2)? {
            None => drop(versions.insert(row.text(0)?, row.integer(1)?)),
            value => drop(entries.insert(row.text(0)?, value)),
        }
    }
    let (mut rows, mut changed, mut wakes) = (Vec::new(), BTreeMap::new(), Vec::new());
    let mut outgoing = Outgoing::default();
    if jobs.iter().any(|job| job.reads().is_alone) {
        transaction.announce_other_change();
    }
    for job in jobs {
        let ReadSet { action, entries: keys, .. } = job.reads();
        let is_current = action.as_ref().is_none_or(|(id, version)| versions.get(id).unwrap_or(&0) == version);
        let load = |key: &String| (key.clone(), changed.get(key).or(entries.get(key)).cloned().flatten());
        let shared = is_current.then(|| SharedState::new(keys.iter().map(load)));
        let changes = job.step(shared);
        changed.extend(changes.shared.into_changes());
        wakes.extend(changes.wake);
        outgoing.extend(changes.outgoing);
        for (action, row) in changes.actions {
            versions.insert(action.id.clone(), row.version);
            rows.push((action, row));
        }
    }
    for rows in rows.chunks(transaction.rows_at_once()) {
        let written = transaction.write(actions::upsert(rows.iter().map(|(action, row)| (&**action, row)))).await?;
        if written != rows.len() as u64 {
            return Err(StoreError::Conflict);
        }
    }
    // Nobody can be waiting on an action that was not there before, except in an inbox.
    for (action, row) in rows.iter().filter(|(action, row)| row.version > 1 || action.approval.is_some()) {
        transaction.announce(&action.id, row.version);
    }
    for wake in wakes {
        transaction.write(wake.statement()).await?;
    }
    outgoing.write(transaction).await?;
    shared::write(transaction, &changed).await
}

/// One statement for the whole batch: each crosses a thread, or a network.
fn select_reads(jobs: &[Box<dyn Job>]) -> Statement {
    let ids = jobs.iter().filter_map(|job| job.reads().action.as_ref()).map(|(id, _)| id.as_str());
    let keys: BTreeSet<_> = jobs.iter().flat_map(|job| &job.reads().entries).map(String::as_str).collect();
    Statement::new("SELECT id, version, NULL FROM actions WHERE id IN ")
        .padded_list(ids)
        .sql(" UNION ALL SELECT key, 0, value FROM books WHERE key IN ")
        .padded_list(keys)
}

fn locks(jobs: &[Box<dyn Job>]) -> Locks<'_> {
    if jobs.iter().any(|job| job.reads().is_alone) {
        return Locks::Everything;
    }
    let ids = jobs.iter().filter_map(|job| job.reads().action.as_ref()).map(|(id, _)| id);
    let keys = jobs.iter().flat_map(|job| &job.reads().entries).filter(|key| !is_read_by_all(key));
    Locks::Names(ids.chain(keys).map(String::as_str).collect())
}
