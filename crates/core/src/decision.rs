use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::approval::ApprovalRule;
use crate::digest::Digest;
use crate::state::Code;
use crate::time::Time;

named_enum! {
    /// In order of strictness.
    pub enum Outcome {
        Allow = "ALLOW",
        RequireApproval = "REQUIRE_APPROVAL",
        Resample = "RESAMPLE",
        Block = "BLOCK",
    }
}

/// What the gate decided about one action. Votes and fences name its digest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    pub action: Digest,
    pub outcome: Outcome,
    pub policy: Digest,
    /// The ids of the policy rules that gave the outcome.
    pub rules: Vec<String>,
    pub approvals: Vec<ApprovalRule>,
    /// When the approvals lapse, where there are any.
    pub expires_at: Option<Time>,
    pub nonce: String,
}

impl Decision {
    /// The form that is recorded and hashed.
    pub fn to_json(&self) -> Value {
        let mut value = json!(self);
        value["type"] = "keyturn.decision.v1".into();
        value
    }

    pub fn digest(&self) -> Digest {
        Digest::of_json(&self.to_json())
    }
}

/// One thing wrong with the arguments. `path` is a JSON Pointer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ArgumentError {
    pub path: String,
    pub message: String,
}

/// A failed check.
#[derive(Clone, Debug, PartialEq)]
pub struct Stop {
    pub code: Code,
    pub message: String,
    pub rules: Vec<String>,
    pub errors: Vec<ArgumentError>,
}

impl Stop {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), rules: Vec::new(), errors: Vec::new() }
    }

    pub fn invalid_arguments(errors: Vec<ArgumentError>) -> Self {
        let describe = |error: &ArgumentError| match error.path.as_str() {
            "" => error.message.clone(),
            path => format!("{path}: {}", error.message),
        };
        let faults = errors.iter().map(describe).collect::<Vec<_>>().join("; ");
        Self { errors, ..Self::new(Code::ArgumentsInvalid, format!("The arguments are not valid: {faults}.")) }
    }

    pub fn outcome(&self) -> Outcome {
        match self.code {
            Code::ArgumentsInvalid | Code::ToolUnknown | Code::ToolChanged | Code::PolicyResample => Outcome::Resample,
            _ => Outcome::Block,
        }
    }
}

/// Policy's consent, and its conditions.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Consent {
    pub rules: Vec<String>,
    /// The names of the approval rules that must all be met.
    pub approvals: Vec<String>,
    /// What the matched rules say to people and agents.
    pub messages: Vec<String>,
}

/// One action's document, examined under the config in force. Both questions are pure.
pub trait Case {
    /// Why the document cannot be sent as it is: an unknown or changed tool, or bad arguments.
    fn fault(&self) -> Option<&Stop>;

    fn ruling(&self) -> Result<Consent, Stop>;
}
