//! Learns what other nodes commit: at once by the database's notices, and by a slow sweep where one was missed.

use std::sync::Arc;
use std::time::Duration;

use keyturn_core::refusal::Refusal;
use tokio::sync::mpsc;

use crate::{Engine, clock, unavailable};

/// Shorter than any lease, so that every node knows of a lease before it ends.
pub(crate) const SWEEP_EVERY: Duration = Duration::from_secs(3);
const LISTEN_AGAIN_AFTER: Duration = Duration::from_millis(500);
const NOTICES: usize = 8192;
const IDS_AT_ONCE: usize = 512;

impl Engine {
    pub(crate) async fn follow_peers(self: Arc<Self>) {
        let (notify, mut notices) = mpsc::channel::<(String, i64)>(NOTICES);
        let listen = async {
            loop {
                let changed = |id: &str, version| {
                    self.mark_change();
                    if self.waiters.lacks(id, version) {
                        let _ = notify.try_send((id.to_owned(), version));
                    }
                };
                // The sweep reports a database that cannot be reached.
                let _ = self.store().listen(changed).await;
                tokio::time::sleep(LISTEN_AGAIN_AFTER).await;
                // Open pages may have missed something.
                self.mark_change();
            }
        };
        let wake = async {
            while let Some((id, version)) = notices.recv().await {
                self.catch_up(&id, version).await;
            }
        };
        let sweep = async {
            loop {
                tokio::time::sleep(SWEEP_EVERY).await;
                for alarm in [&self.alarm, &self.ledger_alarm, &self.outbox_alarm] {
                    alarm.ring_by(clock::now());
                }
                let _ = self.sweep().await;
            }
        };
        self.stopping.run_until_cancelled(async { tokio::join!(listen, wake, sweep) }).await;
    }

    async fn sweep(&self) -> Result<(), Refusal> {
        self.store().read_clock().await.map_err(unavailable)?;
        self.authority.learn_keys().await?;
        for ids in self.waiters.ids().chunks(IDS_AT_ONCE) {
            for (id, version) in self.store().versions(ids).await.map_err(unavailable)? {
                self.catch_up(&id, version).await;
            }
        }
        Ok(())
    }

    async fn catch_up(&self, id: &str, version: i64) {
        if self.waiters.lacks(id, version)
            && let Ok(Some(stored)) = self.find(id).await
        {
            self.waiters.publish(&stored);
        }
    }
}
