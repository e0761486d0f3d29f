//! The calling of a tool.

use std::collections::BTreeSet;

use keyturn_base::named_enum;
use keyturn_base::time::{SteadyTime, Time};
use serde::{Deserialize, Serialize};

use super::call::Finding;

/// The calling of the tool, from the first arming on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub attempt: u32,
    pub next: Next,
    pub fence_expires_at: Time,
    pub first_armed_at: Time,
    /// The same instant, for a tool that is idempotent for a time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_armed_steadily: Option<SteadyTime>,
    /// By the tool's terms at that time.
    pub resend_until: Option<Time>,
    /// Some attempt may have reached the tool without an answer.
    pub unanswered: bool,
    /// The attempts whose lease ended with no answer stored. Some node may still have it.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub overdue: BTreeSet<u32>,
    /// No other attempt is unanswered, so their answers would end the doubt.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub only_overdue: bool,
    /// The tool has said that it acted.
    pub accepted: bool,
    pub failing_since: Option<Time>,
    /// A brake stopped a resend, which may go ahead once it is lifted.
    #[serde(default)]
    pub resend_held: bool,
    /// The tool asked not to be called again before this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub not_before: Option<Time>,
    /// Its agent said at the claim that somebody may yet decline the call, in which case no report comes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub declinable: bool,
    /// Its agent's own name for the claim.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub claim_label: Option<String>,
    /// The last finding recorded for this attempt, so that polling adds nothing to the record.
    pub finding: Option<Finding>,
}

impl Run {
    /// Before its first attempt.
    pub fn new(now: Time) -> Self {
        Self {
            attempt: 0,
            next: Next::Readback,
            fence_expires_at: now,
            first_armed_at: now,
            first_armed_steadily: None,
            resend_until: None,
            unanswered: false,
            overdue: BTreeSet::new(),
            only_overdue: false,
            accepted: false,
            failing_since: None,
            resend_held: false,
            not_before: None,
            declinable: false,
            claim_label: None,
            finding: None,
        }
    }
}

named_enum! {
    /// What a run is waiting for.
    pub enum Next {
        Answer = "answer",
        Call = "call",
        Readback = "readback",
    }
}
