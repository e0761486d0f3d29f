//! Votes, and the waiting for them.

use std::collections::BTreeMap;

use keyturn_base::digest::Digest;
use keyturn_base::keys::KeyId;
use keyturn_base::open::Open;
use serde::{Deserialize, Serialize};

use crate::model::{Reason, Signed};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct VoteRefused {
    pub code: Open<Reason>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct VoteLapsed {
    pub person: String,
    pub key: KeyId,
    pub code: Open<Reason>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reminded {
    pub times: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Escalated {
    pub name: String,
    pub group: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct QuorumMet {
    pub decision: Digest,
    pub needs: Vec<NeedMet>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NeedMet {
    pub name: String,
    pub approved_by: Vec<String>,
    /// For those of them whom the rule names: the salt of their hash in the decision.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub named: BTreeMap<String, Digest>,
    /// For those who count by a standing approval: its id.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub standing: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StandingApplied {
    pub id: String,
    pub person: String,
    pub approval: String,
    pub signed: Signed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StandingLapsed {
    pub id: String,
    pub person: String,
    pub code: Open<Reason>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Amended {
    pub person: String,
    /// The names of those that were changed.
    pub arguments: Vec<String>,
    pub signed: Signed,
}
