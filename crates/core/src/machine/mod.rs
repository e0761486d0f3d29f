//! The state machine: an action, a command and the world in; the next action, its events and an effect out.
//!
//! The caller commits the action, the events and the books together, and only then carries out the effect.

mod absence;
mod answered;
mod arm;
mod brakes;
mod cancel;
mod chase;
mod checks;
mod claim;
mod decide;
mod defer;
mod end;
pub mod entries;
mod lookup;
mod quorum;
mod read_back;
mod recheck;
mod reserve;
mod resolve;
mod resume;
mod retry;
mod signals;
mod submit;
mod tick;
mod vote;

use serde_json::{Value, json};

pub use absence::ABSENCE_TIMEOUT;
pub use claim::{ClaimTerms, Report};
pub use lookup::CANNOT_TELL;
pub use recheck::Newcomers;
pub use resolve::Resolution;
pub use retry::RESEND_HELD;
pub use signals::{FETCH_TIMEOUT, Fetched};
pub use submit::{Submission, Unkeyed, submit, take_over};

use crate::action::Action;
use crate::books::{self, Books};
use crate::call::{Answer, Finding, Reading, Reply, ToolTerms};
use crate::decision::Case;
use crate::directory::{Caller, Directory};
use crate::event::{Event, Kind};
use crate::fence::Fence;
use crate::keys::Keyring;
use crate::refusal::{Reason, Refusal};
use crate::state::{Code, State};
use crate::time::{SteadyTime, Time};
use crate::vote::Ballot;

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
    pub case: &'a dyn Case,
    pub books: Books,
}

#[derive(Clone, Debug)]
pub enum Command {
    /// A vote, or why what was sent is none.
    Vote {
        by: Caller,
        ballot: Result<Box<Ballot>, Refusal>,
    },
    Cancel {
        by: Caller,
        reason: String,
    },
    Resume {
        by: Caller,
        reason: String,
    },
    Resolve {
        by: Caller,
        resolution: Resolution,
        reason: String,
        result: Option<Reply>,
    },
    Claim {
        by: Caller,
        terms: ClaimTerms,
    },
    Report {
        by: Caller,
        report: Report,
    },
    /// Pushed receipts, or why what was sent is none.
    Receipts {
        by: Caller,
        receipts: Result<Vec<String>, Refusal>,
    },
    Fetched {
        answers: Vec<Fetched>,
    },
    /// A brake has been set that covers the action.
    Braked,
    /// The rules have changed.
    Recheck {
        newcomers: std::sync::Arc<Newcomers>,
    },
    LookedUp {
        reading: Reading,
    },
    /// The action's due time may have come.
    Tick,
    /// An attempt ended. A readback that came promptly rides along, which saves a commit.
    Answered {
        attempt: u32,
        answer: Answer,
        reading: Option<Reading>,
    },
    ReadBack {
        attempt: u32,
        reading: Reading,
    },
}

impl Command {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Vote { .. } => "vote",
            Self::Cancel { .. } => "cancel",
            Self::Resume { .. } => "resume",
            Self::Resolve { .. } => "resolve",
            Self::Claim { .. } => "claim",
            Self::Report { .. } => "report",
            Self::Receipts { .. } | Self::Fetched { .. } => "receipts",
            Self::Braked => "brake",
            Self::Tick | Self::Recheck { .. } => "timer",
            Self::Answered { .. } | Self::ReadBack { .. } | Self::LookedUp { .. } => "settle",
        }
    }

    /// `None` for what the gate does by itself.
    pub fn caller(&self) -> Option<&Caller> {
        match self {
            Self::Vote { by, .. }
            | Self::Cancel { by, .. }
            | Self::Resume { by, .. }
            | Self::Resolve { by, .. }
            | Self::Claim { by, .. }
            | Self::Report { by, .. }
            | Self::Receipts { by, .. } => Some(by),
            Self::Fetched { .. }
            | Self::Recheck { .. }
            | Self::LookedUp { .. }
            | Self::Braked
            | Self::Tick
            | Self::Answered { .. }
            | Self::ReadBack { .. } => None,
        }
    }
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
    Fetch {
        issuers: Vec<String>,
    },
}

#[derive(Debug)]
pub struct Step {
    /// With no events, only its `due_at` and `alarm` may differ from before.
    pub action: Action,
    pub events: Vec<Event>,
    pub books: Books,
    pub effect: Option<Effect>,
    /// The command was refused, and the step records that.
    pub refusal: Option<Refusal>,
}

/// An error leaves nothing to commit.
pub fn step(action: &Action, command: &Command, world: World<'_>) -> Result<Step, Refusal> {
    // What a tool answered is true under any rules, and leads to no decision or arming.
    let decides = !matches!(command, Command::Answered { .. } | Command::ReadBack { .. } | Command::Report { .. });
    if decides {
        require_rules_in_force(&world.books, world.directory)?;
    }
    let mut machine = Machine::new(action.clone(), world);
    match command {
        Command::Vote { by, ballot } => machine.vote(by, ballot.as_deref())?,
        Command::Cancel { by, reason } => machine.cancel(by, reason)?,
        Command::Resume { by, reason } => machine.resume(by, reason)?,
        Command::Receipts { by, receipts } => machine.push_receipts(by, receipts.as_deref())?,
        Command::Fetched { answers } => machine.fetched(answers)?,
        Command::Claim { by, terms } => machine.claim(by, terms)?,
        Command::Report { by, report } => machine.report(by, report)?,
        Command::Braked => machine.braked()?,
        Command::Resolve { by, resolution, reason, result } => {
            machine.resolve(by, *resolution, reason, result.as_ref())?
        }
        Command::Recheck { newcomers } => machine.recheck(newcomers)?,
        Command::LookedUp { reading } => machine.looked_up(reading)?,
        Command::Tick => machine.tick()?,
        Command::Answered { attempt, answer, reading } => machine.answered(*attempt, answer, reading.as_ref())?,
        Command::ReadBack { attempt, reading } => machine.read_back(*attempt, reading)?,
    }
    // A timer that comes early must leave the lease of a lookup alone.
    if decides && !matches!(command, Command::Tick) {
        machine.keep_lookup_due()?;
    }
    machine.finish(Some(action.state))
}

pub fn require_rules_in_force(books: &Books, directory: &Directory) -> Result<(), Refusal> {
    if books.get(&books::rules())?.is_some_and(|in_force| in_force.sha256 != directory.rules) {
        let detail = "This node has not loaded the config that is in force. Send the same request again, to any node.";
        return Err(Reason::Stale.because(detail).retry_after(std::time::Duration::from_secs(1)));
    }
    if books.get(&books::restore())?.is_some_and(|restore| !restore.is_braked) {
        let detail = "The database has just been restored, and the gate is going on hold. Send the same request again.";
        return Err(Reason::Unavailable.because(detail).retry_after(std::time::Duration::from_secs(1)));
    }
    Ok(())
}

/// A step in the making. Each command adds its methods from a file of its own.
struct Machine<'a> {
    action: Action,
    world: World<'a>,
    events: Vec<Event>,
    effect: Option<Effect>,
    refusal: Option<Refusal>,
    /// This step is its agent's claim, and so may arm it.
    is_claimed: bool,
    /// What the lookup showed that this step brings back.
    just_found: Option<Finding>,
}

type Progress = Result<(), Refusal>;

impl<'a> Machine<'a> {
    fn new(action: Action, world: World<'a>) -> Self {
        Self { action, world, events: Vec::new(), effect: None, refusal: None, is_claimed: false, just_found: None }
    }

    fn record(&mut self, kind: Kind, payload: Value) {
        self.events.push(Event { kind, by: None, payload });
    }

    fn record_by(&mut self, by: &Caller, kind: Kind, payload: Value) {
        self.events.push(Event { kind, by: Some(by.clone()), payload });
    }

    fn enter(&mut self, state: State, code: Code, message: impl Into<String>, due_at: Option<Time>) {
        self.action.state = state;
        self.action.code = code;
        self.action.message = message.into();
        self.action.due_at = due_at;
    }

    /// An unsent action is due at its expiry, if nothing comes sooner.
    fn due_by(&mut self, time: Option<Time>) {
        self.action.due_at = Some(time.into_iter().fold(self.action.deadline(), Time::min));
    }

    fn pause_until(&mut self, state: State, code: Code, message: String, time: Option<Time>) {
        // A step with no event stores no state. A repeated vote, for one, brings none of its own.
        if self.events.is_empty() && self.action.state != state {
            self.record(Kind::Held, json!({"code": code}));
        }
        // Time spent waiting on people or brakes is not the tool's, which gets its full `retry_for` afterwards.
        if let Some(run) =
            self.action.run.as_mut().filter(|_| !matches!(code, Code::ToolRetrying | Code::SignalMissing))
        {
            run.failing_since = None;
        }
        self.enter(state, code, message, None);
        self.due_by(time);
    }

    /// Records a refusal where the record is still open, and leaves the state as it was.
    fn refuse(&mut self, by: &Caller, kind: Kind, mut details: Value, refusal: Refusal) {
        if self.may_record_refusal(by.agent().map_or_else(|| by.to_string(), |_| "agent".to_owned())) {
            let code = if refusal.reason == Reason::ActionUnknown { Reason::Forbidden } else { refusal.reason };
            details["code"] = code.as_str().into();
            self.record_by(by, kind, details);
        }
        self.refusal = Some(refusal);
    }

    fn may_record_refusal(&mut self, source: String) -> bool {
        let recorded = self.action.refusals.entry(source).or_default();
        let has_room = !self.action.sealed && *recorded < MAX_RECORDED_REFUSALS;
        *recorded += u32::from(has_room);
        has_room
    }

    /// `None` once the tool has left the config.
    fn terms(&self) -> Option<&'a ToolTerms> {
        self.world.directory.tools.get(&self.action.tool)
    }

    fn require_sight(&self, caller: &Caller) -> Progress {
        if self.world.directory.may_see(caller, &self.action) { Ok(()) } else { Err(Refusal::unknown_action()) }
    }

    fn require_open(&self) -> Progress {
        if self.action.state.is_final() {
            return Err(
                Reason::ActionFinal.because(format!("The action has ended: it was {}.", self.action.state.in_words()))
            );
        }
        Ok(())
    }

    fn finish(mut self, before: Option<State>) -> Result<Step, Refusal> {
        let was_paused = before.is_some_and(State::is_paused);
        if self.action.state.is_paused() != was_paused {
            let pending = books::pending(&self.action);
            let count = self.world.books.get(&pending)?.unwrap_or(0);
            self.world.books.set(pending, &if was_paused { count.saturating_sub(1) } else { count + 1 });
        }
        // To its agent a final action does not change when its record is completed.
        if !self.events.is_empty() && !before.is_some_and(State::is_final) {
            self.action.updated_at = self.world.now;
        }
        let Self { action, world, events, effect, refusal, .. } = self;
        Ok(Step { action, events, books: world.books, effect, refusal })
    }
}
