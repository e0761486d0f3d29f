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

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use tokio::sync::mpsc::channel;

    use super::*;

    #[tokio::test]
    async fn it_waits_for_those_under_way_but_never_for_a_lone_caller_or_past_its_time() {
        let ((sender, mut queue), mut batch) = (channel(8), vec![1]);
        assert!(Gathering::after(1, LONGEST_WAIT).fill(&mut batch, &mut queue, 64).now_or_never().is_some());

        let patient = Gathering(Some((3, Instant::now() + Duration::from_secs(3600))));
        sender.send(2).await.unwrap();
        assert!(patient.fill(&mut batch, &mut queue, 64).now_or_never().is_none());
        sender.send(3).await.unwrap();
        patient.fill(&mut batch, &mut queue, 64).await;

        Gathering::after(8, Duration::from_secs(3600)).fill(&mut batch, &mut queue, 64).await;
        assert_eq!(batch, [1, 2, 3]);
    }
}
