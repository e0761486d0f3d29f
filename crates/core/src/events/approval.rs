//! Votes, and the waiting for them.

use keyturn_base::digest::Digest;
use keyturn_base::keys::KeyId;
use keyturn_base::open::Open;
use serde::{Deserialize, Serialize};

use crate::model::Reason;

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
}
