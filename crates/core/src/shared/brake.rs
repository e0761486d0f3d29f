//! Brakes, for incidents.

use keyturn_base::named_enum;
use keyturn_base::text::wildcard_matches;
use keyturn_base::time::Time;
use serde::{Deserialize, Serialize};

use crate::model::Action;

/// Who sets the hold that follows an edit of the stored brakes or revocations. No person's name has a colon.
pub const SET_FOR_TAMPERING: &str = "keyturn:tampering";

named_enum! {
    pub enum BrakeOutcome {
        /// The kill switch.
        Block = "BLOCK",
        /// New actions are decided, and then wait.
        Hold = "HOLD",
        RequireApproval = "REQUIRE_APPROVAL",
    }
}

/// What an operator asks for. A part of the scope that is left out takes in the whole tenant.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BrakeTerms {
    pub agent: Option<String>,
    pub tool: Option<String>,
    pub task: Option<String>,
    pub outcome: BrakeOutcome,
    pub approval: Option<String>,
    pub reason: String,
    pub until: Option<Time>,
    #[serde(default)]
    pub cancel_pending: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Brake {
    pub id: String,
    pub terms: BrakeTerms,
    pub set_by: String,
    pub created_at: Time,
}

impl Brake {
    pub fn is_on(&self, now: Time) -> bool {
        self.terms.until.is_none_or(|until| now < until)
    }

    pub fn is_the_gates(&self) -> bool {
        self.set_by.starts_with("keyturn:")
    }

    /// Nothing in its scope is armed.
    pub fn stops_calls(&self) -> bool {
        self.terms.outcome != BrakeOutcome::RequireApproval
    }

    /// A brake on a task covers its descendants too.
    pub fn covers(&self, action: &Action) -> bool {
        action.tasks().any(|task| self.covers_call(&action.agent, &action.tool, task))
    }

    pub fn covers_call(&self, agent: &str, tool: &str, task: &str) -> bool {
        let terms = &self.terms;
        terms.agent.as_ref().is_none_or(|braked| braked == agent)
            && terms.tool.as_ref().is_none_or(|pattern| wildcard_matches(pattern, tool))
            && terms.task.as_ref().is_none_or(|braked| braked == task)
    }
}
