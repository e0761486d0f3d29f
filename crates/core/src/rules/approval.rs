//! Whose votes a rule of the policy asks for.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// A rule as it stood when a decision was made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ApprovalRule {
    pub name: String,
    pub group: String,
    pub quorum: usize,
    pub allow_requester: bool,
}

impl ApprovalRule {
    /// This rule with whatever its current definition adds, and nothing that it drops.
    pub fn tightened_by(&self, current: &Self) -> Self {
        Self {
            name: self.name.clone(),
            group: current.group.clone(),
            quorum: self.quorum.max(current.quorum),
            allow_requester: self.allow_requester && current.allow_requester,
        }
    }
}

#[derive(Clone, Debug)]
pub struct ApprovalTerms {
    pub rule: ApprovalRule,
    pub expires_after: Duration,
    pub remind_every: Option<Duration>,
    pub escalate: Option<Escalation>,
}

#[derive(Clone, Debug)]
pub struct Escalation {
    pub after: Duration,
    pub group: String,
}
