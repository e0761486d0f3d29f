//! The requests that are being answered, or just were. A client that cancels one will not read its answer.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use keyturn_base::digest::Digest;
use keyturn_engine::actions::Delivery;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

/// How long a cancel may be on its way while the answer is on its own.
const CROSSING_TIME: Duration = Duration::from_secs(5);
const MAX_ANSWERED: usize = 4096;

/// Two clients of one agent that do not name themselves may share an id. Then both count as cancelled, and a repeat of
/// either call is told that it was not sent.
#[derive(Default)]
pub struct Pending(Mutex<Requests>);

#[derive(Default)]
struct Requests {
    /// With how many there are.
    open: HashMap<Digest, (CancellationToken, usize)>,
    /// Those of them that a cancel may not have meant.
    ambiguous: HashSet<Digest>,
    answered: VecDeque<(Digest, Instant, Delivery)>,
    /// The actions that such requests were answered with.
    maybe_read: VecDeque<String>,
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
        if let Some((cancelled, count)) = requests.open.get(&key) {
            cancelled.cancel();
            if *count > 1 {
                requests.ambiguous.insert(key);
            }
            return None;
        }
        let crossed = requests.answered.iter().rposition(|(it, at, _)| *it == key && at.elapsed() < CROSSING_TIME)?;
        requests.answered.remove(crossed).map(|(.., delivery)| delivery)
    }

    /// Whether a client may have read this action's result, though it counts as undelivered.
    pub fn may_have_read(&self, id: &str) -> bool {
        self.lock().maybe_read.iter().any(|it| it == id)
    }

    fn lock(&self) -> MutexGuard<'_, Requests> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn key(client: &str, id: &Value) -> Digest {
    Digest::of(format!("{client} {id}"))
}

impl Entered<'_> {
    pub fn answer(mut self, action: Option<&str>, delivery: Option<Delivery>) {
        self.is_answered = true;
        let Requests { ambiguous, answered, maybe_read, .. } = &mut *self.pending.lock();
        maybe_read.extend(action.filter(|_| ambiguous.contains(&self.key)).map(str::to_owned));
        maybe_read.drain(..maybe_read.len().saturating_sub(MAX_ANSWERED));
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
        let Requests { open, ambiguous, .. } = &mut *self.pending.lock();
        if let Some((_, count)) = open.get_mut(&self.key) {
            *count -= 1;
            if *count == 0 {
                open.remove(&self.key);
                ambiguous.remove(&self.key);
            }
        }
    }
}
