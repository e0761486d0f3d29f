//! What the gate knows of the last time that its database went back in time.

use std::time::Duration;

use keyturn_base::time::Time;
use serde::{Deserialize, Serialize};

use crate::model::{Action, Lookup};

/// Who sets the brake that follows a restore. No person's name has a colon.
pub const SET_BY: &str = "keyturn:restore";
/// Nothing says which idempotency keys were lost, so for this long any new one may be the retry of one.
const RETRIES_COME_FOR: Duration = Duration::from_secs(30 * 24 * 3600);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Restore {
    /// The last change that the database is known to have kept.
    pub lost_from: Option<Time>,
    pub noticed_at: Time,
    /// Every tenant has been given its brake. Until then nothing is decided.
    pub is_braked: bool,
}

impl Restore {
    pub fn comes_after(&self, action: &Action) -> bool {
        action.created_at <= self.noticed_at
    }

    /// Whether a call of this action may have been made in the lost time.
    pub fn may_have_lost(&self, action: &Action) -> bool {
        let is_armed_since = action.run.as_ref().is_some_and(|run| run.first_armed_at > self.noticed_at);
        let is_early = action.created_at <= self.noticed_at + RETRIES_COME_FOR || self.lookup_of(action).is_some();
        is_early && !is_armed_since && !action.is_read()
    }

    pub fn lookup_of(&self, action: &Action) -> Option<Lookup> {
        action.lookup.filter(|lookup| lookup.restore == self.noticed_at)
    }
}
