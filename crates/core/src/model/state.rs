//! Where an action stands, why, and what its agent should do about it.

use keyturn_base::named_enum;

named_enum! {
    pub enum State {
        AwaitingApproval = "awaiting_approval",
        AwaitingSignals = "awaiting_signals",
        Deferred = "deferred",
        /// Cleared, for its agent to run.
        AwaitingClaim = "awaiting_claim",
        /// Cleared and surely unsent.
        Ready = "ready",
        /// The tool may have been called.
        Executing = "executing",
        InDoubt = "in_doubt",
        Succeeded = "succeeded",
        Failed = "failed",
        Returned = "returned",
        Expired = "expired",
        Blocked = "blocked",
        Rejected = "rejected",
        Cancelled = "cancelled",
        Superseded = "superseded",
    }
}

named_enum! {
    pub enum Class {
        Ok = "ok",
        NeedsApproval = "needs_approval",
        Waiting = "waiting",
        Replan = "replan",
        Forbidden = "forbidden",
    }
}

named_enum! {
    pub enum Code {
        ApprovalRequired = "approval.required",
        ApprovalRejected = "approval.rejected",
        ApprovalRevise = "approval.revise",
        ApprovalUnreachable = "approval.unreachable",
        ActionCancelled = "action.cancelled",
        ActionExpired = "action.expired",
        ActionSuperseded = "action.superseded",
        ArgumentsInvalid = "arguments.invalid",
        BrakeEngaged = "brake.engaged",
        BrakeHolding = "brake.holding",
        BrakeRepeat = "brake.repeat",
        BudgetExceeded = "budget.exceeded",
        ClaimLapsed = "claim.lapsed",
        ClaimReady = "claim.ready",
        EffectAbsent = "effect.absent",
        EffectDone = "effect.done",
        EffectDuplicate = "effect.duplicate",
        EffectInProgress = "effect.in_progress",
        EffectMismatch = "effect.mismatch",
        EffectPending = "effect.pending",
        EffectUnknown = "effect.unknown",
        FactBusy = "fact.busy",
        FactChecking = "fact.checking",
        FactInvalid = "fact.invalid",
        FactMissing = "fact.missing",
        FactUnavailable = "fact.unavailable",
        GrantDenied = "grant.denied",
        PolicyDeferred = "policy.deferred",
        PolicyDenied = "policy.denied",
        PolicyError = "policy.error",
        PolicyResample = "policy.resample",
        RestoreChecking = "restore.checking",
        RouteClosed = "route.closed",
        SignalFailed = "signal.failed",
        SignalInvalid = "signal.invalid",
        SignalMissing = "signal.missing",
        ToolChanged = "tool.changed",
        ToolRefused = "tool.refused",
        ToolRetrying = "tool.retrying",
        ToolUnknown = "tool.unknown",
        ToolUnreachable = "tool.unreachable",
    }
}

impl Code {
    /// Those of an action that the gate can still stop.
    pub const UNSENT: [Self; 11] = [
        Self::ApprovalRequired,
        Self::BrakeHolding,
        Self::ClaimReady,
        Self::FactBusy,
        Self::FactChecking,
        Self::FactUnavailable,
        Self::PolicyDeferred,
        Self::RestoreChecking,
        Self::RouteClosed,
        Self::SignalMissing,
        Self::ToolRetrying,
    ];

    pub fn waits_for_facts(self) -> bool {
        matches!(self, Self::FactBusy | Self::FactChecking | Self::FactUnavailable)
    }
}

impl State {
    pub fn class(self) -> Class {
        match self {
            Self::AwaitingApproval => Class::NeedsApproval,
            Self::AwaitingSignals
            | Self::Deferred
            | Self::AwaitingClaim
            | Self::Ready
            | Self::Executing
            | Self::InDoubt
            | Self::Superseded => Class::Waiting,
            Self::Succeeded => Class::Ok,
            Self::Failed | Self::Returned | Self::Expired => Class::Replan,
            Self::Blocked | Self::Rejected | Self::Cancelled => Class::Forbidden,
        }
    }

    pub fn is_paused(self) -> bool {
        matches!(self, Self::AwaitingApproval | Self::AwaitingSignals | Self::Deferred | Self::AwaitingClaim)
    }

    /// Open, and the tool has surely not acted on it: the gate can still stop it.
    pub fn is_stoppable(self) -> bool {
        self.is_paused() || self == Self::Ready
    }

    pub fn is_final(self) -> bool {
        !self.is_stoppable() && !matches!(self, Self::Executing | Self::InDoubt)
    }
}

impl Class {
    /// The last sentence of every message to an agent.
    pub fn advice(self) -> &'static str {
        match self {
            Self::Ok => "Do not submit it again.",
            Self::NeedsApproval | Self::Waiting => "Wait for this action, and do not submit it again under a new key.",
            Self::Replan => "Change the plan, and propose a new action under a new key.",
            Self::Forbidden => "Do not retry or rephrase it.",
        }
    }
}
