//! Deletes the shared state that can no longer matter. `keyturn_core::shared::expiry` says which that is.

use std::sync::Arc;
use std::time::Duration;

use keyturn_core::model::{Reason, Refusal};
use keyturn_core::shared::expiry::{EXPIRING, Fate};
use keyturn_store::{ActionRepo, Store, clock, unavailable};

use crate::runtime::{Lifecycle, LiveConfig};

const PAUSE: Duration = Duration::from_secs(3600);
/// Every commit waits behind a batch.
const AT_ONCE: usize = 128;

pub struct Sweeper {
    pub(crate) lifecycle: Arc<Lifecycle>,
    pub(crate) live: Arc<LiveConfig>,
    pub(crate) repo: Arc<ActionRepo>,
    pub(crate) store: Store,
}

impl Sweeper {
    pub(crate) async fn sweep_hourly(self: Arc<Self>) {
        let sweep = async {
            loop {
                if let Err(refusal) = self.sweep().await {
                    tracing::warn!(%refusal, "old shared state was not swept, and will be in an hour");
                }
                tokio::time::sleep(PAUSE).await;
            }
        };
        self.lifecycle.stopping.run_until_cancelled(sweep).await;
    }

    async fn sweep(&self) -> Result<(), Refusal> {
        for (prefix, fate_of) in EXPIRING {
            let mut after = String::new();
            loop {
                let rows = self.store.entries_under(prefix, &after, AT_ONCE).await.map_err(unavailable)?;
                let Some((last, _)) = rows.last() else { break };
                after.clone_from(last);
                let (config, mut over) = (self.live.config(), Vec::new());
                for (key, value) in rows {
                    let fate = fate_of(&key[prefix.len()..], &value, &config.directory, clock::now());
                    if self.is_over(fate).await? {
                        over.push((key, value));
                    }
                }
                if !over.is_empty() {
                    // A node with an older config would misjudge the budgets.
                    self.live.check_current().await?;
                    self.store.sweep(&over).await.map_err(unavailable)?;
                }
            }
        }
        Ok(())
    }

    async fn is_over(&self, fate: Option<Fate>) -> Result<bool, Refusal> {
        let (mut ids, grace) = match fate {
            Some(Fate::EndsWith { actions, grace }) => (actions, grace),
            fate => return Ok(fate == Some(Fate::Over)),
        };
        while let Some(id) = ids.pop() {
            let stored = match self.repo.find(&id).await {
                Err(refusal) if refusal.reason == Reason::RecordInvalid => return Ok(false),
                found => found?,
            };
            let Some(action) = stored.as_ref().map(|stored| &stored.action) else { continue };
            if !action.state().is_final() || clock::now() <= action.updated_at + grace {
                return Ok(false);
            }
            ids.extend(action.phase.successor().map(str::to_owned));
        }
        Ok(true)
    }
}
