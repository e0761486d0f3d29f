//! After a change of the rules, goes through the actions that wait. It keeps its place in the store, so a restart loses none.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use keyturn_config::Roster;
use keyturn_core::books::{self, Books, Entry};
use keyturn_core::machine::{Command, Newcomers};
use keyturn_core::refusal::{Reason, Refusal};
use keyturn_core::state::State;
use keyturn_core::time::Time;
use keyturn_store::{Basis, Changes};
use serde::{Deserialize, Serialize};

use crate::alarm::LONGEST_SLEEP;
use crate::{Engine, clock, unavailable};

/// At most this many are ahead of a new submission in the writer's queue.
const AT_ONCE: i64 = 16;
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(2);
/// What people are looking at comes first.
const ORDER: [State; 5] =
    [State::AwaitingApproval, State::Ready, State::AwaitingClaim, State::AwaitingSignals, State::Deferred];

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Recheck {
    since: Time,
    newcomers: Newcomers,
    state: State,
    cursor: i64,
}

impl Recheck {
    pub fn entry() -> Entry<Self> {
        books::entry("recheck/pending".to_owned())
    }

    /// It starts over, and still tells the newcomers of one that it cuts short.
    pub fn new(unfinished: Option<Self>, before: Option<&Roster>, after: &Roster) -> Self {
        let mut newcomers = unfinished.map(|it| it.newcomers).unwrap_or_default();
        for (name, person) in &after.people {
            let was_in =
                |group: &str| before.is_none_or(|it| it.people.get(name).is_some_and(|it| it.groups.contains(group)));
            newcomers
                .extend(person.groups.iter().filter(|group| !was_in(group)).map(|group| (name.clone(), group.clone())));
        }
        Self { since: clock::now(), newcomers, state: ORDER[0], cursor: 0 }
    }
}

impl Engine {
    pub(crate) async fn follow_rules(self: Arc<Self>) {
        let follow = async {
            loop {
                self.recheck_alarm.clear();
                let pause = if self.catch_up_with_rules().await.is_ok() { LONGEST_SLEEP } else { PAUSE_AFTER_FAILURE };
                self.recheck_alarm.rung(clock::now() + pause).await;
            }
        };
        self.stopping.run_until_cancelled(follow).await;
    }

    async fn catch_up_with_rules(self: &Arc<Self>) -> Result<(), Refusal> {
        self.check_current().await?;
        self.authority.end_leavers(&self.config()).await?;
        while let Some(recheck) = self.authority.entry(&Recheck::entry()).await? {
            let rest = self.recheck_some(&recheck).await?;
            let advance = move |mut books: Books| {
                match (books.get(&Recheck::entry()), &rest) {
                    (Ok(Some(stored)), _) if stored != recheck => {}
                    (_, Some(rest)) => books.set(Recheck::entry(), rest),
                    (_, None) => books.remove(Recheck::entry()),
                }
                (Changes { books, ..Changes::default() }, ())
            };
            self.store().commit(Basis::of_entries(vec![Recheck::entry().key]), advance).await.map_err(unavailable)?;
        }
        Ok(())
    }

    /// Gives what is left to do.
    async fn recheck_some(self: &Arc<Self>, recheck: &Recheck) -> Result<Option<Recheck>, Refusal> {
        let (newcomers, mut cursor) = (Arc::new(recheck.newcomers.clone()), recheck.cursor);
        for state in ORDER.into_iter().skip_while(|state| *state != recheck.state) {
            let ids = self.store().open_ids(state, std::mem::take(&mut cursor), AT_ONCE).await.map_err(unavailable)?;
            let steps = ids.iter().map(|(id, _)| self.apply(id, Command::Recheck { newcomers: newcomers.clone() }));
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
