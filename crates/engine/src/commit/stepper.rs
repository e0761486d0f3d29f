//! Runs the machine, and signs and packs what it makes.
//!
//! The one writer should do little. So a step is first *foreseen* outside it, on a guess of the shared state, and signed.
//! The writer stores that if the guess holds on the real state, and otherwise steps again.

use std::cell::OnceCell;
use std::sync::Arc;
use std::time::Duration;

use keyturn_base::random;
use keyturn_base::time::{SteadyTime, Time};
use keyturn_core::events::Event;
use keyturn_core::machine::{Commit, Effect, Input, NoStep, Version, World};
use keyturn_core::model::Refusal;
use keyturn_core::shared::{SharedState, is_never_guessed, is_restriction};
use keyturn_ledger::{LedgerEntry, seal_entry};
use keyturn_notify::of_step;
use keyturn_store::{ActionWrite, Changes, GateKeys, Outgoing, clock, unavailable};

use super::foresight::Foresight;
use crate::evaluate::StepContext;
use crate::runtime::{CallSlots, Precedence, Slot};

/// Deadlines, windows and leases go by a step's time, so a decision that has waited longer for the writer is made again.
const DECISION_KEEPS: Duration = Duration::from_millis(50);

pub(super) struct Stepper {
    pub foresight: Arc<Foresight>,
    pub gate_keys: Arc<GateKeys>,
    pub booted_at: Time,
    pub context: StepContext,
    pub successor: Option<StepContext>,
    pub input: Input,
    pub call_slots: Arc<CallSlots>,
}

/// An action at its next version, and what is to be done for it.
pub(super) struct Transition {
    pub context: StepContext,
    pub effect: Option<Effect>,
}

/// What a commit leaves to be done.
pub(super) struct Aftermath {
    pub moved: Vec<Transition>,
    pub next_in_turn: Vec<String>,
    pub refusal: Option<Refusal>,
}

/// All that a step takes from outside, but for the shared state.
#[derive(Clone, Copy)]
struct Moment {
    now: Time,
    steady: SteadyTime,
    nonce: [u8; 16],
}

/// What the machine was told, if it asked for room at the tool.
type Room = OnceCell<Option<Arc<Slot>>>;

pub(super) struct Foreseen {
    decides: bool,
    /// `None` if the step failed on the guess.
    signed: Option<Signed>,
}

struct Signed {
    moment: Moment,
    events: Vec<Vec<Event>>,
    changes: Changes,
    aftermath: Aftermath,
}

impl Moment {
    fn now() -> Self {
        Self { now: clock::now(), steady: clock::steady(), nonce: random::bytes() }
    }

    fn is_recent(&self) -> bool {
        (self.now..self.now + DECISION_KEEPS).contains(&clock::now())
    }
}

impl Signed {
    fn is_the_same_as(&self, commit: &Commit) -> bool {
        let real = commit.own.iter().chain(&commit.successor).map(|it| (&it.action, &it.events, &it.effect));
        let moved = self.aftermath.moved.iter().zip(&self.events);
        real.eq(moved.map(|(it, events)| (&*it.context.verified.stored.action, events, &it.effect)))
    }
}

impl Stepper {
    pub fn foresee(&self, reads: &[String]) -> Option<Foreseen> {
        let decides = reads.iter().any(|key| is_restriction(key));
        if decides && (reads.iter().any(|key| is_never_guessed(key)) || !self.foresight.is_worth_a_guess()) {
            return None;
        }
        // In this order, so that the brakes and revocations of a guess that holds were in force at the step's time.
        let (guess, moment, room) = (self.foresight.guess(reads), Moment::now(), Room::new());
        let commit = self.run(moment, guess, &room).ok();
        // A tool that has no room now may have some by the commit.
        if matches!(room.get(), Some(None)) {
            return None;
        }
        let signed = commit.and_then(|commit| self.sign(commit, moment, &room).ok());
        Some(Foreseen { decides, signed })
    }

    pub fn step(&self, foreseen: Option<Foreseen>, shared: SharedState) -> Result<(Changes, Aftermath), NoStep> {
        let signed = match foreseen.and_then(|foreseen| self.confirm(foreseen, &shared)) {
            Some(signed) => signed,
            None => {
                let (moment, room) = (Moment::now(), Room::new());
                self.sign(self.run(moment, shared, &room)?, moment, &room)?
            }
        };
        Ok((signed.changes, signed.aftermath))
    }

    fn confirm(&self, Foreseen { decides, signed }: Foreseen, real: &SharedState) -> Option<Signed> {
        let confirmed = signed.filter(|signed| !decides || signed.moment.is_recent()).and_then(|mut signed| {
            match std::mem::take(&mut signed.changes.shared).confirmed_by(real) {
                Some(shared) => signed.changes.shared = shared,
                None if decides => return None,
                None => self.keep_if_the_same(&mut signed, real)?,
            }
            Some(signed)
        });
        if confirmed.is_none() && decides {
            self.foresight.note_miss(real);
        }
        confirmed
    }

    /// A tool's answer often changes an entry that does not change the answer's own record, as when it gives up a turn.
    fn keep_if_the_same(&self, signed: &mut Signed, real: &SharedState) -> Option<()> {
        let commit =
            self.run(signed.moment, real.clone(), &Room::new()).ok().filter(|commit| signed.is_the_same_as(commit))?;
        signed.changes.shared = commit.shared;
        (signed.aftermath.next_in_turn, signed.aftermath.refusal) = (commit.next_in_turn, commit.refusal);
        Some(())
    }

    fn run(&self, Moment { now, steady, nonce }: Moment, shared: SharedState, room: &Room) -> Result<Commit, NoStep> {
        let (evaluation, gate_keys) = (&*self.context.evaluation, &self.gate_keys.all());
        let directory = &evaluation.config.directory;
        let take_slot =
            &|| room.get_or_init(|| self.context.take_slot(&self.call_slots, Precedence::Newcomer)).is_some();
        let world = World {
            take_slot,
            now,
            steady,
            booted_at: self.booted_at,
            nonce,
            directory,
            gate_keys,
            evaluation,
            shared,
        };
        let (before, next) =
            (&self.context.verified.stored.action, self.successor.as_ref().map(StepContext::as_successor));
        Ok(self.input.take(before, evaluation.document.parent.as_ref(), next, world)?.into_commit(before))
    }

    fn sign(&self, commit: Commit, moment: Moment, room: &Room) -> Result<Signed, Refusal> {
        let Commit { own, successor, shared, next_in_turn, refusal } = commit;
        let (mut moved, mut all_events) = (Vec::new(), Vec::new());
        for (context, Version { action, events, effect }) in
            Some(&self.context).zip(own).into_iter().chain(self.successor.as_ref().zip(successor))
        {
            let verified = context.verified.after(action, &events, moment.now, self.gate_keys.signer())?;
            let (evaluation, snapshot) = (context.evaluation.clone(), context.snapshot.clone());
            let observing = context.observing.clone().filter(|_| effect == Some(Effect::Observe));
            let leads_to_a_call = !matches!(effect, None | Some(Effect::ReadBack { .. }));
            let slot = room.get().unwrap_or(&context.slot).clone().filter(|_| leads_to_a_call);
            moved.push(Transition { context: StepContext { verified, evaluation, snapshot, observing, slot }, effect });
            all_events.push(events);
        }
        let changes = self.changes(&moved, shared)?;
        let aftermath = Aftermath { moved, next_in_turn, refusal };
        Ok(Signed { moment, events: all_events, changes, aftermath })
    }

    /// What others are to learn of a step is committed with it, so a crash loses none of that.
    fn changes(&self, moved: &[Transition], shared: SharedState) -> Result<Changes, Refusal> {
        let (mut actions, mut outgoing) = (Vec::new(), Outgoing::default());
        for Transition { context: StepContext { verified: after, snapshot, .. }, .. } in moved {
            let before = Some(&*self.context.verified.stored.action).filter(|_| after.stored.row.version > 1);
            actions
                .push(ActionWrite::new(before, after.stored.action.clone(), &after.stored.row).map_err(unavailable)?);
            outgoing.notices.extend(of_step(before, &after.stored, &snapshot.config));
            if let Some(entry) = before.and_then(|before| LedgerEntry::of_trouble(before, &after.stored.action)) {
                outgoing.extend(entry.outgoing(self.gate_keys.signer()));
            }
            if after.stored.action.sealed && !before.is_some_and(|before| before.sealed) {
                outgoing.entries.push(seal_entry(after, self.gate_keys.signer()));
            }
        }
        Ok(Changes { actions, shared, wake: None, outgoing, ..Changes::default() })
    }
}
