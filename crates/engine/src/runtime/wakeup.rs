//! Lets a background loop sleep until its next work is due.

use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use keyturn_base::time::Time;
use keyturn_store::clock;
use tokio::sync::Notify;

/// Due times are on the wall clock, which may be set while a loop sleeps.
pub const LONGEST_SLEEP: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Wakeup {
    /// The earliest due time that the loop knows of or has been told of.
    set_for: AtomicI64,
    moved: Notify,
}

impl Wakeup {
    pub fn wake_by(&self, due_at: Time) {
        if due_at.0 < self.set_for.fetch_min(due_at.0, Ordering::SeqCst) {
            self.moved.notify_one();
        }
    }

    /// Call it before the store is read, so that a commit which the read misses still wakes the loop.
    pub fn clear(&self) {
        self.set_for.store(i64::MAX, Ordering::SeqCst);
    }

    pub async fn wait(&self, latest: Time) {
        self.set_for.fetch_min(latest.0, Ordering::SeqCst);
        loop {
            let left = Time(self.set_for.load(Ordering::SeqCst)).since(clock::now()).min(LONGEST_SLEEP);
            if left.is_zero() || tokio::time::timeout(left, self.moved.notified()).await.is_err() {
                return;
            }
        }
    }
}
