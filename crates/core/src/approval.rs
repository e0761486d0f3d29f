use serde::{Deserialize, Serialize};

use crate::digest::Digest;
use crate::time::Time;
use crate::vote::{Ballot, Verdict};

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

/// The voting on one decision.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Approval {
    pub decision: Digest,
    pub expires_at: Time,
    /// Why people are asked, in the policy's words.
    pub messages: Vec<String>,
    pub needs: Vec<Need>,
    pub ballots: Vec<Ballot>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Need {
    pub rule: ApprovalRule,
    pub approved_by: Vec<String>,
}

impl Need {
    pub fn missing(&self) -> usize {
        self.rule.quorum.saturating_sub(self.approved_by.len())
    }
}

impl Approval {
    pub fn is_met(&self) -> bool {
        self.needs.iter().all(|need| need.missing() == 0)
    }

    pub fn has_vote(&self, person: &str, verdict: Verdict) -> bool {
        self.ballots.iter().any(|ballot| ballot.person() == person && ballot.vote.statement.verdict == verdict)
    }
}
