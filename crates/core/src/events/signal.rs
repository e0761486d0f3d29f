//! What the scanner, the issuers and the lookups said.

use keyturn_base::digest::Digest;
use keyturn_base::open::Open;
use serde::{Deserialize, Serialize};

use crate::model::{Reason, SignalVerdict};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scanned {
    pub issuer: String,
    pub findings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SignalReceived {
    pub issuer: String,
    pub receipt: String,
    pub verdict: Open<SignalVerdict>,
    pub score: u8,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SignalRefused {
    pub code: Open<Reason>,
    pub cause: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub issuer: Option<String>,
    /// The hashes of those that were pushed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub receipts: Option<Vec<Digest>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SignalLapsed {
    pub issuer: String,
    pub cause: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FactsFound {
    /// Salted. It covers the volatile fields too.
    pub sha256: Digest,
}
