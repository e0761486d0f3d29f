use std::collections::{BTreeMap, BTreeSet};

use bigdecimal::BigDecimal;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::action::Action;
use crate::approval::ApprovalRule;
use crate::digest::Digest;
use crate::directory::Directory;
use crate::passkey::Passkey;
use crate::receipt::Signal;
use crate::state::Code;
use crate::time::Time;
use crate::vote::Vote;

named_enum! {
    /// In order of strictness.
    pub enum Outcome {
        Allow = "ALLOW",
        RequireApproval = "REQUIRE_APPROVAL",
        Defer = "DEFER",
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
    pub findings: Vec<String>,
    /// The hashes of the receipts that it was made on.
    pub receipts: Vec<Digest>,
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

    pub fn unpinned(tool: &str) -> Self {
        Self::new(
            Code::ToolChanged,
            format!(
                "The tool {tool} differs from its pin, so nothing is sent to it until an operator has reviewed it and run `keyturn pin`."
            ),
        )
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
    /// The ids of the permits that matched.
    pub permits: Vec<String>,
    pub approvals: Vec<Demand>,
    /// Only those whose route is closed.
    pub deferrals: Vec<Demand>,
}

/// A rule's demand for the approval or the route of this name.
#[derive(Clone, Debug, PartialEq)]
pub struct Demand {
    pub rule: String,
    pub name: String,
    pub message: Option<String>,
}

impl Demand {
    pub fn rules(demands: &[Self]) -> Vec<String> {
        demands.iter().map(|demand| demand.rule.clone()).collect()
    }
}

/// What policy is told besides the document.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Situation {
    pub signals: BTreeMap<String, Signal>,
    /// The route that the action came by, or nothing.
    pub route: String,
    pub open_routes: BTreeSet<String>,
}

impl Situation {
    pub fn new(action: &Action, signals: BTreeMap<String, Signal>, directory: &Directory, now: Time) -> Self {
        Self {
            signals,
            route: action.routes.last().cloned().unwrap_or_default(),
            open_routes: directory.open_routes(now),
        }
    }
}

/// What policy alone first said of an action, and on what. An edited policy can be compared with it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ruled {
    pub outcome: Outcome,
    /// The approvals or routes that it demanded.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub demands: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub signals: BTreeMap<String, Signal>,
    pub at: Time,
}

impl Ruled {
    pub fn new(ruling: &Result<Consent, Stop>, signals: BTreeMap<String, Signal>, at: Time) -> Self {
        let (outcome, demands) = match ruling {
            Err(stop) => (stop.outcome(), &[][..]),
            Ok(consent) if !consent.deferrals.is_empty() => (Outcome::Defer, &consent.deferrals[..]),
            Ok(consent) if !consent.approvals.is_empty() => (Outcome::RequireApproval, &consent.approvals[..]),
            Ok(_) => (Outcome::Allow, &[][..]),
        };
        Self { outcome, demands: demands.iter().map(|demand| demand.name.clone()).collect(), signals, at }
    }
}

/// What follows from valid arguments.
#[derive(Clone, Debug)]
pub struct Facts {
    pub cost: BigDecimal,
    /// The hash of the name of the real-world effect.
    pub once_per: Option<Digest>,
}

/// One action's document, examined under the config in force. Every question is pure.
pub trait Case {
    /// The error is why the document cannot be sent as it is: an unknown or changed tool, or bad arguments.
    fn facts(&self) -> Result<&Facts, &Stop>;

    fn findings(&self) -> &[&'static str];

    fn ruling(&self, situation: &Situation) -> Result<Consent, Stop>;

    /// A case may have checked the signature already.
    fn is_signed(&self, vote: &Vote, enrolled: Option<&Passkey>) -> bool {
        vote.is_signed(enrolled)
    }
}
