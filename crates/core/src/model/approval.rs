use std::collections::BTreeSet;

use keyturn_base::digest::Digest;
use keyturn_base::time::Time;
use serde::{Deserialize, Serialize};

use super::refusal::Reason;
use super::vote::{Ballot, Verdict};
use crate::rules::ApprovalRule;

/// The voting on one decision.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Approval {
    pub decision: Digest,
    pub expires_at: Time,
    /// Why people are asked, in the policy's words.
    pub messages: Vec<String>,
    pub needs: Vec<Need>,
    pub ballots: Vec<Ballot>,
    pub asked_at: Time,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub met_at: Option<Time>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reminded: Option<Reminded>,
    /// The votes that count no more, and whose people have not voted again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lapsed: Vec<Lapsed>,
    /// Who was asked only later, on joining a group.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub joined: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lapsed {
    pub person: String,
    pub code: Reason,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reminded {
    pub times: u32,
    pub last_at: Time,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Need {
    pub rule: ApprovalRule,
    pub approved_by: Vec<String>,
    /// The second group, once it may vote too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub escalated_to: Option<String>,
}

impl Need {
    pub fn new(rule: ApprovalRule) -> Self {
        Self { rule, approved_by: Vec::new(), escalated_to: None }
    }

    pub fn groups(&self) -> impl Iterator<Item = &str> {
        [self.rule.group.as_str()].into_iter().chain(self.escalated_to.as_deref())
    }

    pub fn missing(&self) -> usize {
        self.rule.quorum.saturating_sub(self.approved_by.len())
    }
}

impl Approval {
    pub fn open_needs(&self) -> impl Iterator<Item = &Need> {
        self.needs.iter().filter(|need| need.missing() > 0)
    }

    pub fn is_met(&self) -> bool {
        self.open_needs().next().is_none()
    }

    pub fn has_vote(&self, person: &str, verdict: Verdict) -> bool {
        self.ballots.iter().any(|ballot| ballot.person() == person && ballot.vote.statement.verdict == verdict)
    }
}
