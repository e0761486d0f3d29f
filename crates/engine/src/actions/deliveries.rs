//! Calls that come without an idempotency key. Until a call's result is delivered, a repeat attaches to its action.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use keyturn_core::model::{Action, Refusal};
use keyturn_core::shared::{Entry, SharedState, Undelivered, entries};
use keyturn_store::{Changes, ReadSet, Store, unavailable};

use crate::runtime::{Lifecycle, SideWrites};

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
        let id = action.attaches_to.clone().filter(|_| action.state().is_final())?;
        Some(Self { entry: entries::undelivered(action), id })
    }
}

/// Keeps track of the results that callers with no key have been given.
pub struct Deliveries {
    pub(crate) lifecycle: Arc<Lifecycle>,
    pub(crate) side_writes: Arc<SideWrites>,
    pub(crate) store: Store,
    /// The actions whose results have been handed over, while the store has yet to say so.
    pub(crate) delivered_unsaved: Mutex<HashSet<String>>,
}

impl Deliveries {
    /// The action's caller is about to be given its final result, so the same call after this is a new action.
    pub async fn deliver(self: &Arc<Self>, delivery: Delivery) {
        let (this, first_try) = (self.clone(), self.mark(delivery.clone(), true).await);
        let committed = async move {
            if first_try.await.is_ok() {
                return;
            }
            // Until the store has it, only this keeps the next such call from being given the old result.
            this.delivered_ids().insert(delivery.id.clone());
            let side_writes = this.side_writes.clone();
            let forget = move || {
                let (this, delivery) = (this.clone(), delivery.clone());
                async move {
                    this.mark(delivery.clone(), true).await.await?;
                    this.delivered_ids().remove(&delivery.id);
                    Ok(())
                }
            };
            side_writes.insist("the delivery of a result", forget).await;
        };
        // One gate's queue keeps the next call behind this. Another node's does not.
        if self.store.is_shared() {
            committed.await;
        } else {
            self.lifecycle.tasks.spawn(committed);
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

    pub(crate) fn delivered_ids(&self) -> MutexGuard<'_, HashSet<String>> {
        self.delivered_unsaved.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Queues the change. Its commit gives whether the result was undelivered before.
    async fn mark(
        &self,
        Delivery { entry, id }: Delivery,
        is_delivered: bool,
    ) -> impl Future<Output = Result<bool, Refusal>> + use<> {
        let reads = ReadSet::of_entries(vec![entry.key.clone()]);
        let change = move |mut shared: SharedState| {
            let was_undelivered = shared.get(&entry).map(|stored| {
                let mut undelivered = stored.unwrap_or_default();
                let was_undelivered = undelivered.0.contains(&id);
                undelivered.0.retain(|other| *other != id);
                undelivered.0.extend((!is_delivered).then(|| id.clone()));
                if undelivered.0.is_empty() {
                    shared.remove(entry.clone())
                } else {
                    shared.set(entry.clone(), &undelivered)
                }
                was_undelivered
            });
            (Changes { shared, ..Changes::default() }, was_undelivered)
        };
        let committed = self.store.enqueue(reads, change).await;
        async { committed.await.map_err(unavailable)? }
    }
}
