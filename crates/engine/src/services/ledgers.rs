//! Appends to the ledgers what the commits have left for them.

use std::sync::Arc;
use std::time::Duration;

use keyturn_ledger::Ledger;
use keyturn_store::clock;

use crate::runtime::{LONGEST_SLEEP, Lifecycle, Wakeups};

const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(5);

/// Keeps the ledgers up to date.
pub struct LedgerKeeper {
    pub(crate) ledger: Arc<Ledger>,
    pub(crate) lifecycle: Arc<Lifecycle>,
    pub(crate) wakeups: Arc<Wakeups>,
}

impl LedgerKeeper {
    pub(crate) async fn keep_ledgers(self: Arc<Self>) {
        let keep = async {
            loop {
                self.wakeups.ledger.clear();
                match self.ledger.update_ledgers(None).await {
                    Ok(()) => self.wakeups.ledger.wait(clock::now() + LONGEST_SLEEP).await,
                    Err(_) => tokio::time::sleep(PAUSE_AFTER_FAILURE).await,
                }
            }
        };
        self.lifecycle.stopping.run_until_cancelled(keep).await;
    }
}
