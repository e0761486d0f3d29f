//! All that is known about one action, as plain versioned data.

use std::collections::{BTreeMap, BTreeSet};

use bigdecimal::BigDecimal;
use keyturn_base::digest::Digest;
use keyturn_base::named_enum;
use keyturn_base::salt::{Salt, salted};
use keyturn_base::time::{SteadyTime, Time};
use serde::{Deserialize, Serialize};

use super::approval::{Approval, Need};
use super::call::Finding;
use super::decision::{ArgumentError, Decision, Ruled};
use super::document::{Document, EffectClass};
use super::receipt::{Receipt, Signal};
use super::reply::Reply;
use super::state::{Class, Code, State};
use super::task::Task;
use crate::rules::ApprovalRule;

/// The version of the stored form.
pub const FORMAT: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Action {
    pub format: u32,
    pub id: String,
    pub digest: Digest,
    pub tenant: String,
    pub agent: String,
    /// The agent's owner at the time of the proposal.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    pub task: String,
    pub tool: String,
    pub effect: Option<EffectClass>,
    /// Its document's. The record has the hash of this state, which the salt keeps from confirming a guess.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub salt: Option<Salt>,
    /// The hashes in the state are plain until it is erased. Those in the record are salted.
    pub arguments_sha256: Digest,
    pub target_sha256: Option<Digest>,
    pub state: State,
    pub code: Code,
    /// What happened. The advice that goes with it follows from the state.
    pub message: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<ArgumentError>,
    pub decision: Option<Decided>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<Approval>,
    /// Everyone who has voted, on this decision or an earlier one.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub voters: BTreeSet<String>,
    /// How many refusals have been recorded for each caller, which bounds the record.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub refusals: BTreeMap<String, u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<Run>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<Reply>,
    /// For a child task's action: that task, after all its ancestors.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lineage: Vec<Task>,
    /// It has passed schema, brakes and grant.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub screened: bool,
    /// The brakes that were already on, whose `cancel_pending` does not mean this action.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub brakes_at_submission: Vec<String>,
    /// The issuers that its tool required when it was last checked.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub issuers: Vec<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub receipts: BTreeMap<String, Receipt>,
    /// The issuers whose receipts it lacked, when it last recorded that.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub awaited_issuers: Vec<String>,
    /// When it began to wait for the receipts that it lacks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signals_since: Option<Time>,
    /// The submission's own fetch of receipts, or its lookup after a restore, is still under way.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub first_fetch: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ruled: Option<Ruled>,
    /// The routes that its predecessors were deferred to, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub routes: Vec<String>,
    /// The route that it was last deferred to or held for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub awaited_route: Option<String>,
    /// The routes that an operator has released it or a predecessor from.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub released: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub successor: Option<String>,
    /// The id of its document's `parent`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub predecessor: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reservation: Option<Reservation>,
    /// For a call that came without a key: the action that a repeat of it finds, which is this one or a predecessor.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attaches_to: Option<String>,
    /// The agent's own, which the action's spans continue.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub traceparent: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tracestate: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub absence: Option<Absence>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lookup: Option<Lookup>,
    /// Readback confirmed the effect.
    pub verified: bool,
    /// The record is complete, and nothing can change any more.
    pub sealed: bool,
    pub created_at: Time,
    pub updated_at: Time,
    pub expires_at: Time,
    /// When the gate next looks at it. It moves without an event, so it is stored apart.
    #[serde(skip)]
    pub due_at: Option<Time>,
    /// The tool shows an effect that the action is said not to have had. This can come after the seal, so it is stored apart too.
    #[serde(skip)]
    pub alarm: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decided {
    pub digest: Digest,
    pub terms: Decision,
}

/// What an arming took from the shared state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reservation {
    pub cost: BigDecimal,
    pub once_per: Option<Digest>,
    /// Each account that was charged, with the opening of the period that it was charged to.
    pub periods: BTreeMap<String, Time>,
}

named_enum! {
    /// How the absence check of an unsent action came out.
    pub enum Absence {
        Confirmed = "confirmed",
        /// The tool could not be asked.
        Unconfirmed = "unconfirmed",
        /// The tool shows an effect. This is an alarm.
        Contradicted = "contradicted",
    }
}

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

impl Action {
    /// An action that nothing has been decided about yet. Until then it stands as blocked.
    pub fn proposed(document: &Document, lineage: Vec<Task>) -> Self {
        Self {
            format: FORMAT,
            id: document.action_id(),
            digest: document.digest(),
            tenant: document.tenant.clone(),
            agent: document.agent.clone(),
            owner: None,
            task: document.task.clone(),
            tool: document.tool.clone(),
            effect: document.effect,
            salt: document.salt,
            arguments_sha256: Digest::of_json(&document.arguments),
            target_sha256: document.target.as_ref().map(Digest::of),
            state: State::Blocked,
            code: Code::PolicyError,
            message: String::new(),
            errors: Vec::new(),
            decision: None,
            approval: None,
            voters: BTreeSet::new(),
            refusals: BTreeMap::new(),
            run: None,
            result: None,
            lineage,
            screened: false,
            brakes_at_submission: Vec::new(),
            issuers: Vec::new(),
            receipts: BTreeMap::new(),
            awaited_issuers: Vec::new(),
            signals_since: None,
            first_fetch: false,
            ruled: None,
            routes: Vec::new(),
            awaited_route: None,
            released: BTreeSet::new(),
            successor: None,
            predecessor: None,
            reservation: None,
            attaches_to: None,
            traceparent: None,
            tracestate: None,
            absence: None,
            lookup: None,
            verified: false,
            sealed: false,
            created_at: Time::default(),
            updated_at: Time::default(),
            expires_at: Time::default(),
            due_at: None,
            alarm: false,
        }
    }

    pub fn approval_rules(&self) -> impl Iterator<Item = &ApprovalRule> {
        self.needs().map(|need| &need.rule)
    }

    pub fn needs(&self) -> impl Iterator<Item = &Need> {
        self.approval.iter().flat_map(|approval| &approval.needs)
    }

    /// Its task, and then that task's ancestors.
    pub fn tasks(&self) -> impl Iterator<Item = &str> {
        [self.task.as_str()].into_iter().chain(self.lineage.iter().rev().skip(1).map(|task| task.id.as_str()))
    }

    pub fn signals(&self) -> BTreeMap<String, Signal> {
        self.receipts.iter().map(|(issuer, receipt)| (issuer.clone(), receipt.signal)).collect()
    }

    /// When it expires, if it is still unsent by then.
    pub fn deadline(&self) -> Time {
        self.approval.as_ref().map_or(self.expires_at, |approval| approval.expires_at)
    }

    /// Nothing more will come of it soon, so there is no point in waiting on.
    pub fn is_at_rest(&self) -> bool {
        self.state.is_final() || matches!(self.state, State::InDoubt | State::AwaitingClaim)
    }

    /// The tool shows a call of it, or an operator says that it happened, and this database has no arming of it.
    pub fn is_found_unarmed(&self) -> bool {
        self.run.as_ref().is_some_and(|run| run.attempt == 0)
    }

    /// It waited through a restore, and its tool cannot be asked whether it ran in the lost time.
    pub fn is_unaccounted_for(&self) -> bool {
        self.state.is_stoppable() && self.lookup.is_some_and(|lookup| lookup.finding.is_none())
    }

    pub fn is_read(&self) -> bool {
        self.effect == Some(EffectClass::Read)
    }

    pub fn salted(&self, plain: Digest) -> Digest {
        salted(self.salt, plain)
    }

    /// What an erasure leaves. Messages and errors may quote arguments, and a reservation holds an amount.
    /// `keyed_arguments` lets the gate, and nobody else, still tell a retry from another call under the same key.
    pub fn erased(&self, keyed_arguments: Digest) -> Self {
        let mut left = Self {
            message: format!("It was {}, and its arguments and result have since been erased.", self.state.in_words()),
            errors: Vec::new(),
            reservation: None,
            salt: None,
            arguments_sha256: keyed_arguments,
            target_sha256: self.target_sha256.map(|plain| self.salted(plain)),
            result: self.result.as_ref().map(|reply| Reply { sha256: self.salted(reply.sha256), ..reply.clone() }),
            ..self.clone()
        };
        left.approval.iter_mut().flat_map(|it| &mut it.ballots).for_each(|ballot| ballot.vote.erase_note());
        left
    }

    /// What happened and what to do next, for a model to read.
    pub fn message_with_advice(&self) -> String {
        let alarm = match self.absence {
            _ if !self.alarm => "",
            Some(Absence::Contradicted) => "",
            None if self.state == State::Failed => " Alarm: the tool has since shown its effect.",
            _ => " Alarm: its agent ran a call that was not cleared.",
        };
        let advice = match self.state {
            _ if self.alarm => Class::Forbidden.advice(),
            State::AwaitingClaim => "Claim it, run it once, and report how it went.",
            state => state.class().advice(),
        };
        format!("{}{alarm} {advice}", self.message)
    }
}

/// What the tool showed of an unsent action after a restore.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lookup {
    /// When that restore was noticed.
    pub restore: Time,
    /// `None` for a tool that has no readback which could tell.
    pub finding: Option<Finding>,
}
