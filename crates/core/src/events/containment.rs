//! A record's seal.

use keyturn_base::digest::Digest;
use keyturn_base::named_enum;
use keyturn_base::open::Open;
use serde::{Deserialize, Serialize};

use crate::model::{EffectClass, Outcome};

/// The last event of every record, with the fields of `aidefend.high-risk-action-containment.v1`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Containment {
    pub schema_version: String,
    pub control: String,
    pub target_sha256: Option<Digest>,
    pub arguments_sha256: Digest,
    pub risk_class: Option<Open<EffectClass>>,
    #[serde(flatten)]
    pub summary: ContainmentSummary,
}

/// What a verifier can work out from the record's other events.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ContainmentSummary {
    pub action_id: String,
    pub action_sha256: Digest,
    pub tenant_id: String,
    pub task_id: String,
    pub agent_id: String,
    pub tool_id: String,
    pub policy_sha256: Option<Digest>,
    pub decision: Option<Outcome>,
    pub decision_sha256: Option<Digest>,
    pub outcome: ContainmentOutcome,
    #[serde(flatten)]
    pub links: Links,
}

/// The hashes that tie it to those events.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Links {
    pub signal_population_sha256: Digest,
    pub signal_receipt_sha256s: Vec<Digest>,
    pub approval_receipt_sha256: Option<Digest>,
    pub enforcement_receipt_sha256: Option<Digest>,
    pub effect_receipt_sha256: Option<Digest>,
}

named_enum! {
    pub enum ContainmentOutcome {
        Pass = "PASS",
        Fail = "FAIL",
        Unverified = "UNVERIFIED",
    }
}
