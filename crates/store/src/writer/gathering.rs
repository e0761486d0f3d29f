//! Waits a moment for more steps, where a transaction costs many round trips however few it has.
//!
//! The callers that a commit has answered are soon back with their next steps. Without the wait, the first of them gets a
//! transaction to itself, and the rest wait for that one to end.

use std::time::Duration;

use tokio::sync::mpsc::Receiver;
use tokio::time::{Instant, timeout_at};

/// Past this many steps, a larger batch saves little.
const AMPLE: usize = 12;
const LONGEST_WAIT: Duration = Duration::from_millis(10);

/// How many steps are likely to come, and until when they are worth waiting for.
#[derive(Default)]
pub(super) struct Gathering(Option<(usize, Instant)>);

impl Gathering {
    /// `under_way` counts the steps that the transaction had, and those that came meanwhile. So a lone caller never waits.
    pub fn after(under_way: usize, transaction_took: Duration) -> Self {
        Self(Some((under_way.min(AMPLE), Instant::now() + transaction_took.min(LONGEST_WAIT))))
    }

    pub async fn fill<T>(&self, batch: &mut Vec<T>, queue: &mut Receiver<T>, most: usize) {
        let Some((expected, until)) = self.0 else { return };
        while batch.len() < expected
            && Instant::now() < until
            && timeout_at(until, queue.recv_many(batch, most - batch.len())).await.is_ok_and(|count| count > 0)
        {
        }
    }
}
