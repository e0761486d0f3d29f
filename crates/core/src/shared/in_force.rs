//! Nothing is decided by a node whose config has been replaced, or before a restore has been heeded.

use keyturn_base::digest::Digest;
use serde::Deserialize;

use super::entries;
use super::state::{SharedState, entry};
use crate::model::{Reason, Refusal};
use crate::rules::Directory;

/// All of `Rules` that a step needs. The rest grows with the config.
#[derive(Deserialize)]
struct InForce {
    sha256: Digest,
}

pub fn require_rules_in_force(shared: &SharedState, directory: &Directory) -> Result<(), Refusal> {
    if shared.get(&entry::<InForce>(entries::rules().key))?.is_some_and(|in_force| in_force.sha256 != directory.rules) {
        let detail = "This node has not loaded the config that is in force. Send the same request again, to any node.";
        return Err(Reason::Stale.because(detail).retry_after(std::time::Duration::from_secs(1)));
    }
    if shared.get(&entries::restore())?.is_some_and(|restore| !restore.is_braked) {
        let detail = "The database has just been restored, and the gate is going on hold. Send the same request again.";
        return Err(Reason::Unavailable.because(detail).retry_after(std::time::Duration::from_secs(1)));
    }
    Ok(())
}
