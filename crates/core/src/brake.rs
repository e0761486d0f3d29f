//! Brakes, for incidents.

use serde::{Deserialize, Serialize};

use crate::action::Action;
use crate::text::wildcard_matches;
use crate::time::Time;

named_enum! {
    pub enum BrakeOutcome {
        /// The kill switch.
        Block = "BLOCK",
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

    /// A brake on a task covers its descendants too.
    pub fn covers(&self, action: &Action) -> bool {
        let BrakeTerms { agent, tool, task, .. } = &self.terms;
        agent.as_ref().is_none_or(|agent| *agent == action.agent)
            && tool.as_ref().is_none_or(|tool| wildcard_matches(tool, &action.tool))
            && task.as_ref().is_none_or(|task| action.tasks().any(|name| name == task))
    }
}
