//! Tells an equal call that is made at the same moment from the retry of one that its client has given up.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

/// No client's timeout is this short. After a longer gap, the first client may have given up and said nothing.
const SAME_MOMENT: Duration = Duration::from_millis(400);
/// How long a retry may be ahead of the news that its first try was cancelled.
const CANCEL_LAG: Duration = Duration::from_millis(150);
/// By then each call that arrived at the same moment has been stored.
const REMEMBER_FOR: Duration = Duration::from_secs(5);

/// This node's recent requests for each call, for as long as one of them is open.
#[derive(Default)]
pub struct Arrivals(Mutex<HashMap<String, Vec<Arc<Arrival>>>>);

struct Arrival {
    /// The id of the action that it would make.
    action: String,
    at: Instant,
    answered_at: OnceLock<Instant>,
    given_up: CancellationToken,
}

pub struct Arrived<'a> {
    arrivals: &'a Arrivals,
    call: String,
    own: Arc<Arrival>,
}

impl Arrivals {
    pub fn enter(&self, call: String, action: &str, given_up: CancellationToken) -> Arrived<'_> {
        let own =
            Arc::new(Arrival { action: action.to_owned(), at: Instant::now(), answered_at: OnceLock::new(), given_up });
        let mut all = self.lock();
        let equal = all.entry(call.clone()).or_default();
        equal.retain(|other| other.at.elapsed() < REMEMBER_FOR);
        equal.push(own.clone());
        Arrived { arrivals: self, call, own }
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<String, Vec<Arc<Arrival>>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Arrived<'_> {
    /// The actions of the equal calls that were open beside this one from its start, and whose clients have stayed.
    pub async fn twins(&self) -> Vec<String> {
        if !self.twins_now().is_empty() {
            tokio::time::sleep_until(self.own.at + CANCEL_LAG).await;
        }
        self.twins_now()
    }

    fn twins_now(&self) -> Vec<String> {
        let own = &self.own;
        let is_twin = |other: &&Arc<Arrival>| {
            other.action != own.action
                && other.at.max(own.at) - other.at.min(own.at) < SAME_MOMENT
                && other.answered_at.get().is_none_or(|answered_at| *answered_at > own.at)
                && !other.given_up.is_cancelled()
        };
        self.arrivals.lock().get(&self.call).into_iter().flatten().filter(is_twin).map(|it| it.action.clone()).collect()
    }
}

impl Drop for Arrived<'_> {
    fn drop(&mut self) {
        let _ = self.own.answered_at.set(Instant::now());
        let mut all = self.arrivals.lock();
        if all.get(&self.call).is_some_and(|equal| equal.iter().all(|it| it.answered_at.get().is_some())) {
            all.remove(&self.call);
        }
    }
}
