//! What a step is given, and what it makes.

use std::time::Duration;

use keyturn_base::keys::Keyring;
use keyturn_base::open::Open;
use keyturn_base::salt::Salt;
use keyturn_base::time::{SteadyTime, Time};

use crate::events::{Event, Held, Payload};
use crate::model::{Action, Code, Evaluated, Fence, Finding, Observation, Origin, Phase, Reason, Refusal};
use crate::rules::{Caller, Directory, ToolTerms};
use crate::shared::{SharedState, entries};

/// For each source, so that nobody can swell a record or crowd out the refusals of others.
const MAX_RECORDED_REFUSALS: u32 = 50;

/// All that a step may know besides its action.
pub struct World<'a> {
    pub now: Time,
    pub steady: SteadyTime,
    /// When this node started: a tool gets its full `retry_for` again after an outage of the gate.
    pub booted_at: Time,
    pub nonce: [u8; 16],
    pub directory: &'a Directory,
    pub gate_keys: &'a Keyring,
    pub evaluation: &'a dyn Evaluated,
    /// Whether this node has room for the call. It is asked last, since asking takes the room.
    pub take_slot: &'a dyn Fn() -> bool,
    pub shared: SharedState,
}

#[derive(Debug, PartialEq)]
pub enum Effect {
    Call(Fence),
    /// Attempt 0 is the absence check.
    ReadBack {
        attempt: u32,
    },
    /// A readback of an unsent action, after a restore.
    LookUp,
    /// The lookups of its facts.
    Observe,
    Fetch {
        issuers: Vec<String>,
    },
}

#[derive(Debug)]
pub struct Step {
    /// With no events, only its `due_at` and `alarm` may differ from before.
    pub action: Action,
    pub events: Vec<Event>,
    pub shared: SharedState,
    pub effect: Option<Effect>,
    /// The actions whose turn on a record has come. Calling them only saves them time.
    pub next_in_turn: Vec<String>,
    /// The command was refused, and the step records that.
    pub refusal: Option<Refusal>,
}

/// Why there is nothing to commit.
#[derive(Debug)]
pub enum NoStep {
    /// An equal call that came without a key has a result that nobody has had. This one may attach to it.
    Undelivered,
    /// Its issuers were shown a document with this salt, so it must be proposed with that one.
    Prepared(Salt),
    Refused(Refusal),
}

impl From<Refusal> for NoStep {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

/// A step in the making. Each command adds its methods from a file of its own.
pub(super) struct Machine<'a> {
    pub(crate) action: Action,
    pub(crate) world: World<'a>,
    pub(crate) events: Vec<Event>,
    pub(crate) effect: Option<Effect>,
    pub(crate) refusal: Option<Refusal>,
    /// This step is its agent's claim, and so may arm it.
    pub(crate) is_claimed: bool,
    /// What the lookup showed that this step brings back.
    pub(crate) just_found: Option<Finding>,
    /// The facts that were looked up for this very step.
    pub(crate) observation: Option<&'a Observation>,
    pub(crate) next_in_turn: Vec<String>,
}

pub(super) type Progress = Result<(), Refusal>;

impl<'a> Machine<'a> {
    pub(crate) fn new(action: Action, world: World<'a>) -> Self {
        Self {
            action,
            world,
            events: Vec::new(),
            effect: None,
            refusal: None,
            is_claimed: false,
            just_found: None,
            observation: None,
            next_in_turn: Vec::new(),
        }
    }

    pub(crate) fn record(&mut self, payload: Payload) {
        self.events.push(Event { by: None, payload: payload.salted_for(&self.action) });
    }

    pub(crate) fn record_by(&mut self, by: &Caller, payload: Payload) {
        self.events.push(Event { by: Some(by.clone()), payload: payload.salted_for(&self.action) });
    }

    pub(crate) fn enter(&mut self, phase: Phase, code: Code, message: impl Into<String>, due_at: Option<Time>) {
        self.action.phase = phase;
        self.action.awaits_slot = false;
        self.action.code = code;
        self.action.message = message.into();
        self.action.due_at = due_at;
    }

    /// An unsent action is due at its expiry, if nothing comes sooner.
    pub(crate) fn due_by(&mut self, time: Option<Time>) {
        self.action.due_at = Some(time.into_iter().fold(self.action.deadline(), Time::min));
    }

    pub(crate) fn pause_until(&mut self, phase: Phase, code: Code, message: String, time: Option<Time>) {
        // A step with no event stores no state. A repeated vote, for one, brings none of its own.
        if self.events.is_empty() && self.action.state() != phase.state() {
            self.record(Payload::Held(Held::by(code)));
        }
        // Time spent waiting on people or brakes is not the tool's, which gets its full `retry_for` afterwards.
        if let Some(run) = self
            .action
            .run
            .as_mut()
            .filter(|_| !matches!(code, Code::ToolRetrying | Code::SignalMissing) && !code.waits_for_facts())
        {
            run.failing_since = None;
        }
        // These three are the gate's own asking on the way to a call, and no pause.
        if !matches!(code, Code::SignalMissing | Code::FactChecking | Code::RestoreChecking) {
            self.outdate_receipts();
        }
        self.enter(phase, code, message, None);
        self.due_by(time);
    }

    /// What the gate has fetched so far is fetched again before the call.
    pub(crate) fn outdate_receipts(&mut self) {
        let fetched = self.action.receipts.values_mut().filter(|receipt| receipt.origin == Origin::Fetched);
        fetched.for_each(|receipt| receipt.origin = Origin::Earlier);
    }

    /// The step has put a question that the next one will soon bring the answer to.
    pub(crate) fn is_asking(&self) -> bool {
        matches!(self.effect, Some(Effect::Fetch { .. } | Effect::LookUp | Effect::Observe))
    }

    /// Records a refusal where the record is still open, and leaves the state as it was.
    pub(crate) fn refuse(&mut self, by: &Caller, refusal: Refusal, payload: impl FnOnce(Open<Reason>) -> Payload) {
        if self.may_record_refusal(by.agent().map_or_else(|| by.to_string(), |_| "agent".to_owned())) {
            let code = if refusal.reason == Reason::ActionUnknown { Reason::Forbidden } else { refusal.reason };
            self.record_by(by, payload(code.into()));
        }
        self.refusal = Some(refusal);
    }

    pub(crate) fn may_record_refusal(&mut self, source: String) -> bool {
        let recorded = self.action.refusals.entry(source).or_default();
        let has_room = !self.action.sealed && *recorded < MAX_RECORDED_REFUSALS;
        *recorded += u32::from(has_room);
        has_room
    }

    /// `None` once the tool has left the config.
    pub(crate) fn terms(&self) -> Option<&'a ToolTerms> {
        self.world.directory.tools.get(&self.action.tool)
    }

    pub(crate) fn require_visibility(&self, caller: &Caller) -> Progress {
        if self.world.directory.may_see(caller, &self.action) { Ok(()) } else { Err(Refusal::unknown_action()) }
    }

    pub(crate) fn require_open(&self) -> Progress {
        if self.action.state().is_final() {
            return Err(
                Reason::ActionFinal.because(format!("The action has ended: it was {}.", self.action.state_in_words()))
            );
        }
        Ok(())
    }

    pub(crate) fn finish(mut self, before: Option<&Action>) -> Result<Step, Refusal> {
        self.settle_turns()?;
        self.settle_open_calls(before)?;
        let was_pending = before.is_some_and(Action::is_pending);
        if self.action.is_pending() != was_pending {
            let change = if was_pending { -1 } else { 1 };
            let count = move |count: Option<u64>| ((), Some(count.unwrap_or(0).saturating_add_signed(change)));
            self.world.shared.guard(entries::pending(&self.action), count)?;
        }
        // To its agent a final action does not change when its record is completed.
        if !self.events.is_empty() && !before.is_some_and(|before| before.state().is_final()) {
            self.action.updated_at = self.world.now;
        }
        let Self { action, world, events, effect, refusal, next_in_turn, .. } = self;
        Ok(Step { action, events, shared: world.shared, effect, next_in_turn, refusal })
    }
}

/// Past the tool's timeout, the time that an attempt has for a prompt readback and for its commit.
pub(crate) const LEASE_GRACE: Duration = Duration::from_secs(4);

/// The id of the check that grounds a success. The checks that did not pass share another.
pub(crate) const PASSED_CHECK: u32 = 1;

pub(crate) const FAILED_CHECK: u32 = 0;
