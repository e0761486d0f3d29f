//! The check that a proxy in front of a tool makes of each request.

use std::sync::Arc;

use keyturn_base::text::wildcard_matches;
use keyturn_core::model::{Presented, Reason, Refusal};
use keyturn_core::shared::{SharedState, entries};
use keyturn_store::{ActionRepo, Changes, GateKeys, ReadSet, Store, StoreError, clock, unavailable};

/// An action is stepped beside its call only by a refused vote or a resume.
const MAX_ROUNDS: usize = 8;

/// Tells a tool whether a fence still stands.
pub struct Fences {
    pub(crate) gate_keys: Arc<GateKeys>,
    pub(crate) repo: Arc<ActionRepo>,
    pub(crate) store: Store,
}

impl Fences {
    /// Passes a live fence of such a tool, method, path and query, once.
    pub async fn check_fence(&self, token: &str, tool: &str, method: &str, uri: &str) -> Result<(), Refusal> {
        let refused =
            |why: &str| Reason::FenceInvalid.because(format!("{why} Only the gate's own call passes, and only once."));
        let fence = Presented::verify(token, &self.gate_keys.current())
            .ok_or_else(|| refused("The gate signed no such fence."))?;
        let is_its_request = wildcard_matches(tool, &fence.tool) && fence.is_for(method, uri);
        let (id, attempt) =
            fence.attempt().filter(|_| is_its_request).ok_or_else(|| refused("The fence is for another request."))?;
        for _ in 0..MAX_ROUNDS {
            let stored = self.repo.find(id).await?.filter(|stored| fence.is_live(&stored.action, clock::now()));
            let stored = stored.ok_or_else(|| refused("The fence's attempt is over."))?;
            let entry = entries::fence_used(&stored.action);
            // Guarded by the version, so that the attempt cannot end between the look and the use.
            let reads = ReadSet::of_action(id, stored.row.version, vec![entry.key.clone()]);
            let spend = move |mut shared: SharedState| {
                let is_unused = shared.get(&entry).is_ok_and(|used| used < Some(attempt));
                if is_unused {
                    shared.set(entry.clone(), &attempt);
                }
                (Changes { shared, ..Changes::default() }, is_unused)
            };
            match self.store.commit(reads, spend).await {
                Ok(is_unused) => return is_unused.then_some(()).ok_or_else(|| refused("The fence has been used.")),
                Err(StoreError::Conflict) => {}
                Err(error) => return Err(unavailable(error)),
            }
        }
        Err(refused("The action keeps changing."))
    }
}
