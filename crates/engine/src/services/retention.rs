//! Erases what has outlived `erase_after`.

use std::sync::Arc;
use std::time::Duration;

use keyturn_base::throttle::is_time_to_log;
use keyturn_ledger::Eraser;
use keyturn_store::clock;

use crate::runtime::{LONGEST_SLEEP, Lifecycle, LiveConfig};

const SHORTEST_PAUSE: Duration = Duration::from_secs(1);

/// Erases by age.
pub struct Retention {
    pub(crate) eraser: Arc<Eraser>,
    pub(crate) lifecycle: Arc<Lifecycle>,
    pub(crate) live: Arc<LiveConfig>,
}

impl Retention {
    pub(crate) async fn erase_by_age(self: Arc<Self>) {
        let erase = async {
            // The gate may have been killed between an erasure and its scrub.
            let mut is_scrubbed = false;
            loop {
                let age = self.live.config().erase_after;
                if let Some(age) = age
                    && self.live.check_current().await.is_ok()
                {
                    let (count, mut outcome) = self.eraser.erase_each_tenant(clock::now() - age).await;
                    if count > 0 || !is_scrubbed {
                        let scrubbed = self.eraser.scrub().await;
                        is_scrubbed = scrubbed.is_ok();
                        outcome = outcome.and(scrubbed);
                    }
                    if let Some(refusal) = outcome.err().filter(|_| is_time_to_log("erasure")) {
                        tracing::error!(%refusal, "erasure by age is not complete, and will be tried again");
                    }
                }
                tokio::time::sleep(age.unwrap_or(LONGEST_SLEEP).clamp(SHORTEST_PAUSE, LONGEST_SLEEP)).await;
            }
        };
        self.lifecycle.stopping.run_until_cancelled(erase).await;
    }
}
