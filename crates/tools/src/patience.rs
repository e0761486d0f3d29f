//! Deadlines that throw away no answer which is already there.

use std::time::Duration;

use tokio::time::{Instant, timeout, timeout_at};

const LONGEST_LAST_LOOK: Duration = Duration::from_secs(2);

/// `None` if the work outlasts the deadline. A gate that was frozen finds its timers due before it has read what came
/// meanwhile, so the work gets a last look: the longer, the later the timer was.
pub async fn by<T>(deadline: Instant, work: impl Future<Output = T>) -> Option<T> {
    let mut work = std::pin::pin!(work);
    match timeout_at(deadline, &mut work).await {
        Ok(done) => Some(done),
        Err(_) => timeout((deadline.elapsed() * 10).min(LONGEST_LAST_LOOK), work).await.ok(),
    }
}
