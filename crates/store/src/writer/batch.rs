//! The batching writer. It takes whatever is queued, steps it in one transaction, and answers after the commit.
//!
//! A step runs inside the transaction, on the shared state as it is there. So what it checks still holds when it commits.

use std::collections::{BTreeMap, HashMap};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use keyturn_core::shared::{SharedState, is_read_by_all, is_restriction};
use tokio::sync::{mpsc, oneshot};

use super::changes::{Changes, ReadSet};
use super::gathering::Gathering;
use crate::db::{Database, Locks, Statement, Transaction};
use crate::error::{Result, StoreError};
use crate::tables::restrictions::SEAL;
use crate::tables::shared::{self, Loaded, Names, stored_name};
use crate::tables::tombstones::{self, PRUNED};
use crate::tables::{Outgoing, Tables, action_writes, directory};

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
        // What it made in a batch that was rolled back may hold room at a tool.
        self.output = Err(StoreError::Conflict);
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
pub struct Writer {
    queue: mpsc::Sender<Box<dyn Job>>,
    commit_micros: Arc<AtomicU64>,
}

impl Writer {
    pub fn start(tables: Tables) -> Result<Self> {
        let (sender, mut queue) = mpsc::channel(QUEUE);
        let blocks = matches!(*tables.database, Database::Sqlite(_));
        let writer = Self { queue: sender, commit_micros: Arc::default() };
        let commit_micros = writer.commit_micros.clone();
        let write = async move {
            let (mut batch, mut gathering) = (Vec::new(), Gathering::default());
            while queue.recv_many(&mut batch, MAX_BATCH).await > 0 {
                gathering.fill(&mut batch, &mut queue, MAX_BATCH).await;
                let (steps, began) = (batch.len(), Instant::now());
                if let Some(took) = write_batch(&tables, std::mem::take(&mut batch)).await {
                    // It rises slowly, since a checkpoint makes one commit in many very long.
                    let (known, took) = (commit_micros.load(Ordering::Relaxed), took.as_micros() as u64);
                    commit_micros.store((7 * known + took.min(2 * known + 100)) / 8, Ordering::Relaxed);
                }
                if !blocks {
                    gathering = Gathering::after(steps + queue.len(), began.elapsed());
                }
            }
        };
        if blocks {
            let runtime = tokio::runtime::Handle::current();
            std::thread::Builder::new().name("writer".to_owned()).spawn(move || runtime.block_on(write))?;
        } else {
            tokio::spawn(write);
        }
        Ok(writer)
    }

    /// What the last step of a transaction has usually taken of late, which is mostly the disk's flush.
    pub fn commit_time(&self) -> Duration {
        Duration::from_micros(self.commit_micros.load(Ordering::Relaxed))
    }

    pub fn queued(&self) -> usize {
        QUEUE - self.queue.capacity()
    }

    /// New work should be turned away, so that what is under way can finish.
    pub fn is_saturated(&self) -> bool {
        self.queue.capacity() == 0
    }

    pub fn is_writing(&self) -> bool {
        !self.queue.is_closed()
    }

    pub(crate) async fn enqueue<T: Send + 'static, F: FnMut(SharedState) -> (Changes, T) + Send + 'static>(
        &self,
        reads: ReadSet,
        step: F,
    ) -> impl Future<Output = Result<T>> + use<T, F> {
        let (reply, answer) = oneshot::channel();
        let _ = self.queue.send(Box::new(Queued { reads, step, output: Err(StoreError::Conflict), reply })).await;
        async { answer.await.map_err(|_| failed("the writer has stopped"))? }
    }
}

enum Failure {
    /// Nothing was stored, and one of the jobs may be to blame.
    RolledBack(StoreError),
    /// The database could not begin, or could not say that it committed.
    Whole(StoreError),
}

/// Gives the time of its commit.
async fn write_batch(tables: &Tables, mut jobs: Vec<Box<dyn Job>>) -> Option<Duration> {
    let written = transact(tables, &mut jobs).await;
    if matches!(written, Err(Failure::RolledBack(_))) && jobs.len() > 1 {
        for job in jobs {
            Box::pin(write_batch(tables, vec![job])).await;
        }
        return None;
    }
    let written = written.map_err(|(Failure::RolledBack(error) | Failure::Whole(error))| error);
    jobs.into_iter().for_each(|job| job.answer(written.clone().map(drop)));
    written.ok()
}

async fn transact(tables: &Tables, jobs: &mut [Box<dyn Job>]) -> std::result::Result<Duration, Failure> {
    let names = Names::of(jobs.iter().flat_map(|job| &job.reads().entries), tables.secret().map_err(Failure::Whole)?);
    let mut connection = tables.database.writer().await;
    let mut transaction = connection.begin(locks(jobs, &names)).await.map_err(Failure::Whole)?;
    stage(tables, &mut transaction, jobs, &names).await.map_err(Failure::RolledBack)?;
    let began = Instant::now();
    transaction.commit().await.map(|()| began.elapsed()).map_err(Failure::Whole)
}

async fn stage(
    tables: &Tables,
    transaction: &mut Transaction<'_>,
    jobs: &mut [Box<dyn Job>],
    names: &Names,
) -> Result<()> {
    let (mut versions, mut loaded) = (HashMap::new(), Loaded { names, found: HashMap::new(), restrictions: None });
    for row in transaction.read(select_reads(jobs, names, !tables.is_shared())).await? {
        match (row.integer(1)?, row.optional_text(2)?) {
            (PRUNED, _) => drop(versions.insert(row.text(0)?.to_ascii_lowercase(), PRUNED)),
            (version, None) => drop(versions.insert(row.text(0)?, version)),
            (_, Some(value)) => drop(loaded.found.insert(row.text(0)?, value)),
        }
    }
    if names.has_restrictions() {
        loaded.restrictions = tables.restrictions_in(transaction, loaded.found.get(SEAL).map(String::as_str)).await?;
    }
    let (mut writes, mut changed, mut wakes) = (Vec::new(), BTreeMap::<String, Option<String>>::new(), Vec::new());
    let (mut outgoing, secret) = (Outgoing::default(), tables.secret()?);
    if jobs.iter().any(|job| job.reads().is_alone) {
        transaction.announce_other_change();
    }
    for job in jobs {
        let ReadSet { action, entries: keys, .. } = job.reads();
        let is_current = action.as_ref().is_none_or(|(id, version)| versions.get(id).unwrap_or(&0) == version);
        let load = |key: &String| Some((key.clone(), changed.get(key).cloned().or_else(|| loaded.get(key))?));
        // The set is as it was before the batch, so what earlier steps have revoked goes with it.
        let revoked = changed.range("revoked/".to_owned().."revoked0".to_owned()).map(|(key, _)| key);
        let shared = is_current.then(|| {
            SharedState::new(keys.iter().chain(revoked).filter_map(load))
                .keyed_by(secret.clone())
                .with_restrictions(loaded.set())
        });
        let changes = job.step(shared);
        changed.extend(changes.shared.into_changes());
        wakes.extend(changes.wake);
        outgoing.extend(changes.outgoing);
        versions.extend(changes.actions.iter().map(|write| (write.action.id.clone(), write.row.version)));
        writes.extend(changes.actions);
        directory::write(transaction, &changes.directory).await?;
    }
    let of_actions = action_writes::write(transaction, tables.database.high_water().run(), &writes).await?;
    // Nobody can be waiting on an action that was not there before, except in an inbox.
    for write in writes.iter().filter(|write| write.row.version > 1 || write.action.approval.is_some()) {
        transaction.announce(&write.action.id, write.row.version);
    }
    for wake in wakes {
        transaction.write(wake.statement()).await?;
    }

    if changed.keys().any(|key| is_restriction(key)) {
        let seal =
            tables.seal_after(loaded.restrictions.as_deref(), changed.iter().filter(|(key, _)| is_restriction(key)))?;
        changed.insert(SEAL.to_owned(), Some(seal));
    }
    let changed = changed.into_iter().map(|(key, value)| (stored_name(&key, secret), value)).collect();
    shared::write(transaction, &changed, of_actions.into_iter().chain(outgoing.inserts())).await
}

/// One statement for the whole batch: each crosses a thread, or a network.
fn select_reads(jobs: &[Box<dyn Job>], names: &Names, is_sqlite: bool) -> Statement {
    let actions = || jobs.iter().filter_map(|job| job.reads().action.as_ref());
    let new = actions().filter(|(_, version)| *version == 0).map(|(id, _)| tombstones::key(id));
    Statement::new("SELECT id, version, NULL")
        .rows_among(is_sqlite, ["actions", "id"], actions().map(|(id, _)| id.as_str()))
        .sql(" UNION ALL SELECT key, 0, value")
        .rows_among(is_sqlite, ["shared_state", "key"], names.stored())
        .sql(if is_sqlite {
            " UNION ALL SELECT hex(id), ?, NULL"
        } else {
            " UNION ALL SELECT encode(id, 'hex'), ?, NULL"
        })
        .bind(PRUNED)
        .rows_among(is_sqlite, ["tombstones", "id"], new)
}

fn locks<'a>(jobs: &'a [Box<dyn Job>], names: &'a Names) -> Locks<'a> {
    if jobs.iter().any(|job| job.reads().is_alone) {
        return Locks::Everything;
    }
    let ids = jobs.iter().filter_map(|job| job.reads().action.as_ref()).map(|(id, _)| id.as_str());
    let keys = jobs.iter().flat_map(|job| &job.reads().entries).filter(|key| !is_read_by_all(key));
    Locks::Names(ids.chain(keys.filter_map(|key| names.get(key))).collect())
}
