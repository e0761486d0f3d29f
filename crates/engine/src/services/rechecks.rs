//! After a change of the rules, goes through the actions that wait. It keeps its place in the store, so a restart loses none.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use keyturn_core::machine::Command;
use keyturn_core::model::{Reason, Refusal};
use keyturn_core::shared::SharedState;
use keyturn_identity::Leavers;
use keyturn_store::{Changes, ReadSet, Store, clock, unavailable};

use crate::actions::StandingApprovals;
use crate::admin::{ORDER, Recheck};
use crate::commit::Committer;
use crate::runtime::{LONGEST_SLEEP, Lifecycle, LiveConfig, Wakeups};

/// At most this many are ahead of a new submission in the writer's queue.
const AT_ONCE: i64 = 16;
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(2);

/// Goes through the actions that wait.
pub struct Rechecks {
    pub(crate) committer: Arc<Committer>,
    pub(crate) leavers: Arc<Leavers>,
    pub(crate) lifecycle: Arc<Lifecycle>,
    pub(crate) live: Arc<LiveConfig>,
    pub(crate) standing: Arc<StandingApprovals>,
    pub(crate) store: Store,
    pub(crate) wakeups: Arc<Wakeups>,
}

impl Rechecks {
    pub(crate) async fn follow_rules(self: Arc<Self>) {
        let follow = async {
            loop {
                self.wakeups.recheck.clear();
                let pause = if self.catch_up_with_rules().await.is_ok() { LONGEST_SLEEP } else { PAUSE_AFTER_FAILURE };
                self.wakeups.recheck.wait(clock::now() + pause).await;
            }
        };
        self.lifecycle.stopping.run_until_cancelled(follow).await;
    }

    async fn catch_up_with_rules(self: &Arc<Self>) -> Result<(), Refusal> {
        self.live.check_current().await?;
        self.leavers.end_leavers(&self.live.config()).await?;
        if self.store.entry(&Recheck::entry()).await?.is_some() {
            self.standing.end_those_unfounded().await?;
        }
        while let Some(recheck) = self.store.entry(&Recheck::entry()).await? {
            let rest = self.recheck_some(&recheck).await?;
            let advance = move |mut shared: SharedState| {
                match (shared.get(&Recheck::entry()), &rest) {
                    (Ok(Some(stored)), _) if stored != recheck => {}
                    (_, Some(rest)) => shared.set(Recheck::entry(), rest),
                    (_, None) => shared.remove(Recheck::entry()),
                }
                (Changes { shared, ..Changes::default() }, ())
            };
            self.store.commit(ReadSet::of_entries(vec![Recheck::entry().key]), advance).await.map_err(unavailable)?;
        }
        Ok(())
    }

    /// Gives what is left to do.
    async fn recheck_some(self: &Arc<Self>, recheck: &Recheck) -> Result<Option<Recheck>, Refusal> {
        let (newcomers, mut cursor) = (Arc::new(recheck.newcomers.clone()), recheck.cursor);
        for state in ORDER.into_iter().skip_while(|state| *state != recheck.state) {
            let ids = self.store.open_ids(state, std::mem::take(&mut cursor), AT_ONCE).await.map_err(unavailable)?;
            let steps =
                ids.iter().map(|(id, _)| self.committer.apply(id, Command::Recheck { newcomers: newcomers.clone() }));
            // A damaged action has been logged, and holds up no other.
            let mut refusals = join_all(steps).await.into_iter().filter_map(Result::err);
            if let Some(refusal) = refusals.find(|it| matches!(it.reason, Reason::Unavailable | Reason::Stale)) {
                return Err(refusal);
            }
            if let Some((_, last)) = ids.last() {
                return Ok(Some(Recheck { state, cursor: *last, ..recheck.clone() }));
            }
        }
        Ok(None)
    }
}
