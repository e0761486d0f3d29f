//! States, codes and outcomes as they are put in a sentence.

use super::call::Finding;
use super::decision::Outcome;
use super::refusal::Reason;
use super::state::{Code, State};

impl State {
    /// What follows "it is" or "it was".
    pub fn in_words(self) -> &'static str {
        match self {
            Self::AwaitingApproval => "waiting for approval",
            Self::AwaitingSignals => "waiting for facts or signed receipts",
            Self::Deferred => "deferred",
            Self::AwaitingClaim => "waiting for its agent to run it",
            Self::Ready => "waiting to be sent",
            Self::Executing => "under way",
            Self::InDoubt => "in doubt",
            Self::Succeeded => "done",
            Self::Failed => "recorded as failed",
            Self::Returned => "sent back",
            Self::Expired => "expired",
            Self::Blocked => "blocked",
            Self::Rejected => "rejected",
            Self::Cancelled => "cancelled",
            Self::Superseded => "passed on to another action",
        }
    }
}

impl Code {
    /// What follows "because".
    pub fn in_words(self) -> &'static str {
        match self {
            Self::ApprovalRequired => "it needs approval",
            Self::ApprovalRejected => "a person rejected this call",
            Self::ApprovalRevise => "a person asked for a safer plan",
            Self::ApprovalUnreachable => "too few people may approve it",
            Self::ActionCancelled => "it was cancelled",
            Self::ActionExpired => "its time ran out",
            Self::ActionSuperseded => "another action took its place",
            Self::ArgumentsInvalid => "its arguments do not fit the tool",
            Self::BrakeEngaged => "a brake stops such actions",
            Self::BrakeHolding => "a brake holds such actions",
            Self::BrakeRepeat => "the task has made the same call too often",
            Self::BudgetExceeded => "a budget has too little left",
            Self::ClaimLapsed => "its agent never reported on it",
            Self::ClaimReady => "its agent has yet to run it",
            Self::EffectAbsent => "it had no effect",
            Self::EffectDone => "it had its effect",
            Self::EffectDuplicate => "another action has had the same effect",
            Self::EffectInProgress => "another action is having the same effect",
            Self::EffectMismatch => "its effect differs from what was cleared",
            Self::EffectPending => "the tool is at work on it",
            Self::EffectUnknown => "nobody knows whether it happened",
            Self::FactBusy => "another action is at work on the same record",
            Self::FactChecking => "the gate is looking its facts up",
            Self::FactInvalid => "a fact is not as the config describes it",
            Self::FactMissing => "the gate looked a fact up and found nothing",
            Self::FactUnavailable => "a fact could not be looked up",
            Self::GrantDenied => "its agent or task may not use the tool",
            Self::PolicyDeferred => "the policy defers it",
            Self::PolicyDenied => "the policy forbids it",
            Self::PolicyError => "the policy could not be applied to it",
            Self::RestoreChecking => "the database was restored, and the tool must first say whether it has run",
            Self::PolicyResample => "the policy asks for another plan",
            Self::RouteClosed => "its route is closed",
            Self::SignalFailed => "an issuer does not authorise it",
            Self::SignalInvalid => "a receipt is not valid",
            Self::SignalMissing => "a signed receipt is missing",
            Self::ToolChanged => "the tool has changed",
            Self::ToolRefused => "the tool refused it",
            Self::ToolRetrying => "the tool has not taken the call yet",
            Self::ToolUnknown => "there is no such tool",
            Self::ToolUnreachable => "the tool could not be reached",
        }
    }
}

impl Outcome {
    /// What follows "the decision was".
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Allow => "to allow it",
            Self::RequireApproval => "to ask for approval",
            Self::Defer => "to defer it",
            Self::Resample => "to send it back",
            Self::Block => "to block it",
        }
    }
}

impl Finding {
    /// A clause of its own.
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Present => "the effect is present",
            Self::Mismatch => "the effect differs from what was asked",
            Self::Absent => "the effect is absent",
            Self::Pending => "the job is still going",
            Self::Refused => "the job ended with no effect",
            Self::Unknown => "the tool could not say",
        }
    }
}

impl Reason {
    /// What follows "because", for a vote that was refused or has lapsed.
    pub fn against_a_vote(self) -> &'static str {
        match self {
            Self::VoteSignature => "its signature does not verify",
            Self::VoteKey => "its key is revoked or is not theirs",
            Self::VoteIneligible | Self::Forbidden => "they may not vote on this action",
            Self::VoteMismatch => "it was signed for something else",
            Self::VoteEarly => "an earlier stage had yet to approve",
            Self::StandingEnded => "it has expired, been revoked or been used up",
            Self::StandingRefused => "it no longer covers this action",
            Self::VoteClosed => "the action was not open to votes",
            _ => "it could not be read",
        }
    }
}

/// For an approver, where `Action::is_unaccounted_for`.
pub const CANNOT_TELL: &str = "The gate's database was restored while this waited, so it may have been sent already. \
    Check at the tool before you approve it.";
