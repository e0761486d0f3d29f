//! One step of the machine, made durable. This is the only place where an effect is released.

use std::sync::Arc;
use std::time::Duration;

use keyturn_core::books::Books;
use keyturn_core::machine::{self, Command, Effect, Step, World};
use keyturn_core::refusal::Refusal;
use keyturn_store::{Basis, Changes, StoreError};

use crate::case::Examined;
use crate::stored::{Stored, Trusted};
use crate::{Active, Engine, busy, clock, random, unavailable};

/// An action, examined under the config that its next step and that step's effect will use.
#[derive(Clone)]
pub(crate) struct Work {
    pub trusted: Trusted,
    pub case: Arc<Examined>,
    pub active: Arc<Active>,
}

#[derive(Clone)]
pub(crate) enum Input {
    Submission { expires_in: Option<Duration> },
    Command(Command),
}

pub(crate) enum Uncommitted {
    /// The action has moved on, or is already there.
    Conflict,
    Refused(Refusal),
}

impl From<Refusal> for Uncommitted {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

struct Committed {
    next: Option<Trusted>,
    effect: Option<Effect>,
    refusal: Option<Refusal>,
}

impl Engine {
    /// Runs in a task of its own: a client that hangs up must not cancel an effect that has been committed.
    pub(crate) async fn commit(self: &Arc<Self>, work: Work, input: Input) -> Result<Arc<Stored>, Uncommitted> {
        let task = self.tasks.spawn(self.clone().commit_and_release(work, input));
        task.await.map_err(|_| busy("The step was interrupted."))?
    }

    async fn commit_and_release(self: Arc<Self>, mut work: Work, input: Input) -> Result<Arc<Stored>, Uncommitted> {
        let stored = &work.trusted.stored;
        let command = if let Input::Command(command) = &input { Some(command) } else { None };
        let basis = Basis {
            action: Some((stored.action.id.clone(), stored.row.version)),
            entries: machine::entries(&stored.action, command),
        };
        let (engine, basis_work, nonce) = (self.clone(), work.clone(), random::bytes());
        let step = move |books| match engine.step(&basis_work, &input, nonce, books) {
            Ok((changes, committed)) => (changes, Ok(committed)),
            Err(refusal) => (Changes::default(), Err(refusal)),
        };
        let Committed { next, effect, refusal } = match self.store().commit(basis, step).await {
            Ok(committed) => committed?,
            Err(StoreError::Conflict) => return Err(Uncommitted::Conflict),
            Err(error) => {
                // The commit may have happened after all, and then only the timers can take the action up.
                self.alarm.ring_by(clock::now());
                return Err(unavailable(error).into());
            }
        };
        if let Some(next) = next {
            work.trusted = next;
            self.waiters.publish(&work.trusted.stored);
            work.trusted.stored.action.due_at.inspect(|due_at| self.alarm.ring_by(*due_at));
        }
        let stored = work.trusted.stored.clone();
        if let Some(effect) = effect {
            self.release(work, effect);
        }
        refusal.map_or(Ok(stored), |refusal| Err(refusal.into()))
    }

    /// Runs inside the store's transaction.
    fn step(&self, work: &Work, input: &Input, nonce: [u8; 16], books: Books) -> Result<(Changes, Committed), Refusal> {
        let world = World {
            now: clock::now(),
            booted_at: self.booted_at,
            nonce,
            directory: &work.case.config.directory,
            gate_keys: self.authority.keys(),
            case: &*work.case,
            books,
        };
        let before = &work.trusted.stored.action;
        let Step { action, events, books, effect, refusal } = match input {
            Input::Submission { expires_in } => {
                machine::submit(before, work.case.document.parent.as_ref(), *expires_in, world)
            }
            Input::Command(command) => machine::step(before, command, world),
        }?;
        let next = work.trusted.after(action, events, &self.authority.key)?;
        let action = next.as_ref().map(|next| (next.stored.action.clone(), next.stored.row.clone()));
        Ok((Changes { action, books }, Committed { next, effect, refusal }))
    }
}
