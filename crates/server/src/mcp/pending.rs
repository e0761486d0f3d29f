//! The requests that are being answered, or just were. A client that cancels one will not read its answer.

use std::collections::{HashMap, VecDeque};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use keyturn_core::digest::Digest;
use keyturn_engine::Delivery;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

/// How long a cancel may be on its way while the answer is on its own.
const CROSSING_TIME: Duration = Duration::from_secs(5);
const MAX_ANSWERED: usize = 4096;

/// Two clients of one agent that do not name themselves may share an id. Then both count as cancelled, which at worst gives a result again.
#[derive(Default)]
pub struct Pending(Mutex<Requests>);

#[derive(Default)]
struct Requests {
    /// With how many there are.
    open: HashMap<Digest, (CancellationToken, usize)>,
    answered: VecDeque<(Digest, Instant, Delivery)>,
}

pub struct Entered<'a> {
    pending: &'a Pending,
    key: Digest,
    /// Its client has cancelled it or hung up.
    pub given_up: CancellationToken,
    is_answered: bool,
}

impl Pending {
    pub fn enter(&self, client: &str, id: &Value) -> Entered<'_> {
        let (key, mut requests) = (key(client, id), self.lock());
        let (cancelled, count) = requests.open.entry(key).or_default();
        *count += 1;
        if cancelled.is_cancelled() {
            *cancelled = CancellationToken::new();
        }
        Entered { pending: self, key, given_up: cancelled.child_token(), is_answered: false }
    }

    /// Gives what was delivered, if the cancel has crossed the answer.
    pub fn cancel(&self, client: &str, id: &Value) -> Option<Delivery> {
        let (key, mut requests) = (key(client, id), self.lock());
        if let Some((cancelled, _)) = requests.open.get(&key) {
            cancelled.cancel();
            return None;
        }
        let crossed = requests.answered.iter().rposition(|(it, at, _)| *it == key && at.elapsed() < CROSSING_TIME)?;
        requests.answered.remove(crossed).map(|(.., delivery)| delivery)
    }

    fn lock(&self) -> MutexGuard<'_, Requests> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn key(client: &str, id: &Value) -> Digest {
    Digest::of(format!("{client} {id}"))
}

impl Entered<'_> {
    pub fn answer(mut self, delivery: Option<Delivery>) {
        self.is_answered = true;
        let answered = &mut self.pending.lock().answered;
        answered.extend(delivery.map(|delivery| (self.key, Instant::now(), delivery)));
        while answered.len() > MAX_ANSWERED || answered.front().is_some_and(|(_, at, _)| at.elapsed() > CROSSING_TIME) {
            answered.pop_front();
        }
    }
}

impl Drop for Entered<'_> {
    fn drop(&mut self) {
        if !self.is_answered {
            self.given_up.cancel();
        }
        let open = &mut self.pending.lock().open;
        if let Some((_, count)) = open.get_mut(&self.key) {
            *count -= 1;
            if *count == 0 {
                open.remove(&self.key);
            }
        }
    }
}
