//! What a transition adds to the signed record. Arguments and results appear only as hashes.

use keyturn_base::named_enum;
use serde_json::Value;

use crate::rules::Caller;

named_enum! {
    pub enum Kind {
        Proposed = "action.proposed",
        Scanned = "signal.scanned",
        SignalReceived = "signal.received",
        SignalRefused = "signal.refused",
        SignalLapsed = "signal.lapsed",
        Decided = "decision.made",
        Rechecked = "decision.rechecked",
        VoteCast = "vote.cast",
        VoteRefused = "vote.refused",
        VoteLapsed = "vote.lapsed",
        Reminded = "approval.reminded",
        Escalated = "approval.escalated",
        QuorumMet = "quorum.met",
        Deferred = "action.deferred",
        Held = "action.held",
        Superseded = "action.superseded",
        Cancelled = "action.cancelled",
        Resumed = "action.resumed",
        Resolved = "action.resolved",
        /// After a restore, the tool was asked whether the unsent action had had its effect in the lost time.
        LookedUp = "effect.looked_up",
        /// It ends an action whose effect was found, though no call of it is recorded.
        Settled = "action.settled",
        DispatchStart = "dispatch.start",
        /// A later attempt at the same admitted call.
        FenceRenewed = "fence.renewed",
        ToolAnswered = "tool.answered",
        Checked = "check.recorded",
        InDoubt = "action.in_doubt",
        Alarm = "alarm.raised",
        DispatchEnd = "dispatch.end",
        DispatchRejected = "dispatch.rejected",
        Outcome = "outcome.recorded",
        Containment = "containment.recorded",
        // The ledger's own.
        RecordSealed = "record.sealed",
        RequestRefused = "request.refused",
        AlarmAcknowledged = "alarm.acknowledged",
        ActionErased = "action.erased",
        InviteCreated = "invite.created",
        KeyEnrolled = "key.enrolled",
        KeyRevoked = "key.revoked",
        TokenCreated = "token.created",
        TokenRevoked = "token.revoked",
        BrakeSet = "brake.set",
        BrakeLifted = "brake.lifted",
        RulesChanged = "rules.changed",
        GateKeyAdded = "gate_key.added",
        GateKeyRetired = "gate_key.retired",
        InviteCancelled = "invite.cancelled",
        PersonOffboarded = "person.offboarded",
        DatabaseRestored = "database.restored",
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub kind: Kind,
    /// `None` for the gate itself.
    pub by: Option<Caller>,
    /// An object with no fractional numbers, which the record cannot hold.
    pub payload: Value,
}
