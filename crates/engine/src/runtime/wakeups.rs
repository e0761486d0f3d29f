//! When each background loop is next needed, and when open pages are.

use std::time::Duration;

use keyturn_base::time::Time;
use keyturn_store::clock;

use super::wakeup::Wakeup;

/// A ledger's entries gather for this long, so that one commit and one signature serve many.
pub(crate) const GATHER_FOR: Duration = Duration::from_millis(200);

pub(crate) struct Wakeups {
    pub timers: Wakeup,
    pub ledger: Wakeup,
    pub outbox: Wakeup,
    pub recheck: Wakeup,
    /// When anything that a page shows last changed.
    pub changed_at: tokio::sync::watch::Sender<Time>,
}

impl Wakeups {
    pub fn new() -> Self {
        Self {
            timers: Wakeup::default(),
            ledger: Wakeup::default(),
            outbox: Wakeup::default(),
            recheck: Wakeup::default(),
            changed_at: tokio::sync::watch::Sender::new(clock::now()),
        }
    }

    pub(crate) fn mark_change(&self) {
        self.changed_at.send_replace(clock::now());
    }
}
