//! Sleeps until the next action is due. Expiries, retries and lost leases are all just due times in the store.

use std::panic::resume_unwind;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{join_all, try_join_all};
use keyturn_base::throttle::is_time_to_log;
use keyturn_base::time::Time;
use keyturn_core::machine::Command;
use keyturn_core::model::Reason;
use keyturn_store::{Store, clock, unavailable};

use crate::commit::{Committer, UnsavedAnswers};
use crate::runtime::{LONGEST_SLEEP, Lifecycle, LiveConfig, Wakeups};

/// At most this many timer steps are ahead of a new submission in the writer's queue.
const AT_ONCE: usize = 32;
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);
const PAUSE_WHEN_OUTRUN: Duration = Duration::from_millis(50);
const SET_ASIDE_FOR: Duration = Duration::from_secs(3600);

/// Steps the actions that are due.
pub struct Timers {
    pub(crate) committer: Arc<Committer>,
    pub(crate) lifecycle: Arc<Lifecycle>,
    pub(crate) live: Arc<LiveConfig>,
    pub(crate) store: Store,
    pub(crate) unsaved: Arc<UnsavedAnswers>,
    pub(crate) wakeups: Arc<Wakeups>,
}

impl Timers {
    pub(crate) async fn run_timers(self: Arc<Self>) {
        while !self.lifecycle.stopping.is_cancelled() {
            self.wakeups.timers.clear();
            let Some(next) = self.step_what_is_due().await else {
                tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
                continue;
            };
            self.lifecycle.stopping.run_until_cancelled(self.wakeups.timers.wait(next)).await;
        }
    }

    /// When to look again, or `None` if the store failed or this node may not step.
    async fn step_what_is_due(self: &Arc<Self>) -> Option<Time> {
        let now = clock::now();
        let mut tenants = self.store.next_due(now).await.map_err(unavailable).ok()?;
        let next = tenants.first().map_or(now + LONGEST_SLEEP, |(due_at, _)| *due_at);
        if next > now {
            return Some(next);
        }
        if self.store.is_shared() {
            self.live.check_current().await.ok()?;
        }
        // Every tenant with something due has an equal part in each round, so one's backlog delays no other's.
        tenants.retain(|(due_at, _)| *due_at <= now);
        let (each, mut is_outrun, mut has_stepped) = ((AT_ONCE / tenants.len()).max(1), true, true);
        for tenants in tenants.chunks(AT_ONCE) {
            let taken = tenants.iter().map(|(_, tenant)| self.store.take_due(tenant, now, each as i64));
            let due = try_join_all(taken).await.map_err(unavailable).ok()?.concat();
            is_outrun &= due.is_empty();
            // In tasks of their own, so that any core can check their signatures.
            let ticks = due.into_iter().map(|id| self.lifecycle.tasks.spawn(self.clone().tick(id)));
            for stepped in join_all(ticks).await {
                // The supervisor counts and logs a panic.
                has_stepped &= stepped.unwrap_or_else(|error| error.try_into_panic().is_ok_and(|it| resume_unwind(it)));
            }
        }
        has_stepped.then_some(if is_outrun { now + PAUSE_WHEN_OUTRUN } else { now })
    }

    async fn tick(self: Arc<Self>, id: String) -> bool {
        let id = id.as_str();
        let command = self.unsaved.of(id).unwrap_or(Command::Tick);
        let Err(refusal) = self.committer.apply(id, command).await else { return true };
        let is_the_gates = matches!(refusal.reason, Reason::Unavailable | Reason::Stale);
        if !is_the_gates || is_time_to_log("timers") {
            tracing::warn!(action = id, %refusal, "a due action could not be stepped");
        }
        let pause = if is_the_gates { PAUSE_AFTER_FAILURE } else { SET_ASIDE_FOR };
        self.store.postpone(id, clock::now(), pause).await.is_ok()
    }
}
