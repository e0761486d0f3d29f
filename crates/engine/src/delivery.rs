//! Calls that come without an idempotency key. Until a call's result is delivered, a repeat attaches to its action.

use std::sync::Arc;
use std::time::Duration;

use keyturn_core::action::Action;
use keyturn_core::books::{self, Books};
use keyturn_core::directory::Caller;
use keyturn_core::machine::{Submission, Unkeyed};
use keyturn_core::refusal::Reason;
use keyturn_store::{Basis, Changes};

use crate::commit::{Uncommitted, Work};
use crate::{Engine, Submitted, busy, clock};

/// Later than this after its end, the same call is taken for a new wish.
const RESULT_LIFE: Duration = Duration::from_secs(24 * 3600);
const READ_LIFE: Duration = Duration::from_secs(60);
const MAX_ROUNDS: usize = 8;

impl Engine {
    pub(crate) async fn commit_or_attach(
        self: &Arc<Self>,
        by: &Caller,
        work: Work,
        mut submission: Submission,
    ) -> Result<Submitted, Uncommitted> {
        for _ in 0..MAX_ROUNDS {
            match self.commit_within_rate(work.clone(), submission.clone()).await {
                Err(Uncommitted::Refused(refusal)) if refusal.reason == Reason::Undelivered => {}
                committed => return Ok(Submitted { stored: committed?, is_new: true }),
            }
            let Some(id) = self.authority.entry(&books::undelivered(&work.trusted.stored.action)).await? else {
                continue;
            };
            match self.await_rest(by, &id, Duration::ZERO, true).await {
                Ok(stored) if stored.erased_at.is_none() && !is_stale(&stored.action) => {
                    return Ok(Submitted { stored, is_new: false });
                }
                Err(refusal) if refusal.reason != Reason::ActionUnknown => return Err(refusal.into()),
                _ => submission.unkeyed = Some(Unkeyed { passes_over: Some(id) }),
            }
        }
        Err(busy("The same call is being made many times at once.").into())
    }

    /// The action's caller is about to be given its final result, so the same call after this is a new action.
    pub async fn deliver(&self, action: &Action) {
        let Some(first) = action.attaches_to.clone().filter(|_| action.state.is_final()) else { return };
        let entry = books::undelivered(action);
        let basis = Basis::of_entries(vec![entry.key.clone()]);
        let forget = move |mut books: Books| {
            if books.get(&entry).is_ok_and(|id| id.as_ref() == Some(&first)) {
                books.remove(entry.clone());
            }
            (Changes { books, ..Changes::default() }, ())
        };
        let committed = self.store().enqueue(basis, forget).await;
        // One gate's queue keeps the next call behind this. Another node's does not.
        if self.store().is_shared() {
            let _ = committed.await;
        }
    }
}

fn is_stale(action: &Action) -> bool {
    action.state.is_final()
        && clock::now().since(action.updated_at) > if action.is_read() { READ_LIFE } else { RESULT_LIFE }
}
