//! Calls that come without an idempotency key. Until a call's result is delivered, a repeat attaches to its action.

use std::collections::HashSet;
use std::sync::{Arc, MutexGuard, PoisonError};
use std::time::Duration;

use keyturn_core::action::Action;
use keyturn_core::books::{self, Books, Entry, Undelivered};
use keyturn_core::directory::Caller;
use keyturn_core::machine::{Submission, Unkeyed};
use keyturn_core::refusal::{Reason, Refusal};
use keyturn_store::{Basis, Changes};

use crate::commit::{Uncommitted, Work};
use crate::twins::Arrived;
use crate::{Engine, Submitted, busy, clock, unavailable};

/// Later than this after its end, the same call is taken for a new wish.
const RESULT_LIFE: Duration = Duration::from_secs(24 * 3600);
const READ_LIFE: Duration = Duration::from_secs(60);
const MAX_ROUNDS: usize = 8;

/// The handing over of one action's final result.
#[derive(Clone)]
pub struct Delivery {
    entry: Entry<Undelivered>,
    /// The action that the call made, which may be a predecessor.
    id: String,
}

impl Delivery {
    /// `None` unless the action is final, and its call came without a key.
    pub fn of(action: &Action) -> Option<Self> {
        let id = action.attaches_to.clone().filter(|_| action.state.is_final())?;
        Some(Self { entry: books::undelivered(action), id })
    }
}

impl Engine {
    pub(crate) async fn commit_or_attach(
        self: &Arc<Self>,
        by: &Caller,
        work: Work,
        mut submission: Submission,
        arrived: Option<&Arrived<'_>>,
    ) -> Result<Submitted, Uncommitted> {
        for _ in 0..MAX_ROUNDS {
            match self.commit_within_rate(work.clone(), submission.clone()).await {
                Err(Uncommitted::Refused(refusal)) if refusal.reason == Reason::Undelivered => {}
                committed => return Ok(Submitted { stored: committed?, is_new: true }),
            }
            let twins = if let Some(arrived) = arrived { arrived.twins().await } else { Vec::new() };
            let undelivered = self.authority.entry(&books::undelivered(&work.trusted.stored.action)).await?;
            let mut outdated = Vec::new();
            // The newest is the likeliest to be the one that was lost.
            for id in undelivered.unwrap_or_default().0.into_iter().rev().filter(|id| !twins.contains(id)) {
                let is_delivered = self.delivered_ids().contains(&id);
                match self.await_rest(by, &id, Duration::ZERO, true).await {
                    Ok(stored) if !is_delivered && stored.erased_at.is_none() && !is_stale(&stored.action) => {
                        return Ok(Submitted { stored, is_new: false });
                    }
                    Err(refusal) if refusal.reason != Reason::ActionUnknown => return Err(refusal.into()),
                    _ => outdated.push(id),
                }
            }
            submission.unkeyed = Some(Unkeyed { outdated, twins });
        }
        Err(busy("The same call is being made many times at once.").into())
    }

    /// The action's caller is about to be given its final result, so the same call after this is a new action.
    pub async fn deliver(self: &Arc<Self>, delivery: Delivery) {
        let (engine, first_try) = (self.clone(), self.mark(delivery.clone(), true).await);
        let committed = async move {
            if first_try.await.is_ok() {
                return;
            }
            // Until the store has it, only this keeps the next such call from being given the old result.
            engine.delivered_ids().insert(delivery.id.clone());
            let forget = move |engine: Arc<Self>| {
                let delivery = delivery.clone();
                async move {
                    engine.mark(delivery.clone(), true).await.await?;
                    engine.delivered_ids().remove(&delivery.id);
                    Ok(())
                }
            };
            engine.insist("the delivery of a result", forget).await;
        };
        // One gate's queue keeps the next call behind this. Another node's does not.
        if self.store().is_shared() {
            committed.await;
        } else {
            self.tasks.spawn(committed);
        }
    }

    /// The same for a call that has attached. False if another caller has been given the result already.
    pub async fn deliver_to_repeat(&self, delivery: Delivery) -> Result<bool, Refusal> {
        self.mark(delivery, true).await.await
    }

    /// The caller has said that it never read the result, so its retry is to find the action after all.
    pub async fn take_back(&self, delivery: Delivery) -> Result<(), Refusal> {
        self.delivered_ids().remove(&delivery.id);
        self.mark(delivery, false).await.await.map(drop)
    }

    fn delivered_ids(&self) -> MutexGuard<'_, HashSet<String>> {
        self.delivered_unsaved.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Queues the change. Its commit gives whether the result was undelivered before.
    async fn mark(
        &self,
        Delivery { entry, id }: Delivery,
        is_delivered: bool,
    ) -> impl Future<Output = Result<bool, Refusal>> + use<> {
        let basis = Basis::of_entries(vec![entry.key.clone()]);
        let change = move |mut books: Books| {
            let was_undelivered = books.get(&entry).map(|stored| {
                let mut undelivered = stored.unwrap_or_default();
                let was_undelivered = undelivered.0.contains(&id);
                undelivered.0.retain(|other| *other != id);
                undelivered.0.extend((!is_delivered).then(|| id.clone()));
                if undelivered.0.is_empty() {
                    books.remove(entry.clone())
                } else {
                    books.set(entry.clone(), &undelivered)
                }
                was_undelivered
            });
            (Changes { books, ..Changes::default() }, was_undelivered)
        };
        let committed = self.store().enqueue(basis, change).await;
        async { committed.await.map_err(unavailable)? }
    }
}

fn is_stale(action: &Action) -> bool {
    action.state.is_final()
        && clock::now().since(action.updated_at) > if action.is_read() { READ_LIFE } else { RESULT_LIFE }
}
