//! Arming, answering and reading back.

use keyturn_base::digest::Digest;
use keyturn_base::named_enum;
use keyturn_base::open::Open;
use keyturn_base::time::Time;
use serde::{Deserialize, Serialize};

use crate::model::{AnswerKind, Code, Finding, Reply};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Armed {
    pub call: u32,
    pub action: Digest,
    pub decision: Digest,
    pub attempt: u32,
    pub fence: String,
    pub expires_at: Time,
    pub reserved: Option<Reserved>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reserved {
    pub once_per: Option<Digest>,
    pub budgets: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolAnswered {
    pub attempt: u32,
    pub answer: Open<AnswerKind>,
    pub why: Option<String>,
    pub reply: Option<Reply>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Checked {
    pub check: u32,
    pub kind: Open<CheckKind>,
    pub passed: bool,
    pub finding: Option<Open<Finding>>,
    pub reply: Option<Reply>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempt: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub basis: Option<Vec<Open<Basis>>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LookedUp {
    pub restore: Time,
    pub finding: Option<Open<Finding>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InDoubt {
    pub code: Open<Code>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
    #[serde(flatten)]
    pub subject: Option<Subject>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Alarm {
    pub code: String,
    #[serde(flatten)]
    pub subject: Option<Subject>,
}

/// In a ledger, which has no action of its own: the one that is meant.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Subject {
    pub action: String,
    pub agent: String,
    pub tool: String,
}

named_enum! {
    pub enum CheckKind {
        Readback = "readback",
        Absence = "absence",
    }
}

named_enum! {
    /// What an absence check rests on.
    pub enum Basis {
        NeverArmed = "never_armed",
        NoAttemptTaken = "no_attempt_taken",
        Readback = "readback",
    }
}

/// An alarm's code, where the tool shows an effect of an action that was never sent.
pub const UNEXPECTED_EFFECT: &str = "effect.unexpected";
