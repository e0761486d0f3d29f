//! One step of the machine, made durable. This is the only place where an effect is released.

use std::sync::Arc;
use std::time::Instant;

use keyturn_core::action::Action;
use keyturn_core::books::Books;
use keyturn_core::decision::Situation;
use keyturn_core::machine::{self, Command, Effect, Step, Submission, World, entries};
use keyturn_core::receipt::claimed_signal;
use keyturn_core::refusal::Refusal;
use keyturn_core::state::State;
use keyturn_core::time::Time;
use keyturn_store::{Basis, Changes, StoreError, Trail};
use keyturn_tools::Executor;

use crate::case::Examined;
use crate::stored::{Stored, Trusted};
use crate::{Active, Engine, busy, clock, ledger, notices, random, unavailable};

/// An action, examined under the config that its next step and that step's effect will use.
#[derive(Clone)]
pub(crate) struct Work {
    pub trusted: Trusted,
    pub case: Arc<Examined>,
    pub active: Arc<Active>,
}

pub(crate) enum Input {
    Submission(Submission),
    Command(Command),
}

pub(crate) struct Committed {
    pub stored: Arc<Stored>,
    /// What a claim armed, which is for its agent to carry out.
    pub fence: Option<String>,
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

/// An action at its next version, and what is to be done for it.
struct Moved {
    work: Work,
    effect: Option<Effect>,
}

impl Engine {
    /// Runs in a task of its own: a client that hangs up must not cancel an effect that has been committed.
    pub(crate) async fn commit(self: &Arc<Self>, work: Work, input: Input) -> Result<Committed, Uncommitted> {
        let task = self.tasks.spawn(self.clone().commit_and_release(work, input));
        task.await.map_err(|_| busy("The step was interrupted."))?
    }

    /// For a task that nothing cancels.
    pub(crate) async fn commit_and_release(
        self: Arc<Self>,
        work: Work,
        input: Input,
    ) -> Result<Committed, Uncommitted> {
        self.authority.require_own_key()?;
        let (before, began) = (work.trusted.stored.clone(), Instant::now());
        let name = if let Input::Command(command) = &input { command.name() } else { "submit" };
        let (case, directory) = (&*work.case, &work.case.config.directory);
        let entries = match &input {
            Input::Submission(submission) => entries::for_submission(&before.action, submission, case, directory),
            Input::Command(command) => entries::for_command(&before.action, command, case, directory),
        };
        let heir = crate::sparing_others(case.document.bytes().len(), || work.prepare(&input));
        let caller = if let Input::Command(command) = &input { command.caller().cloned() } else { None };
        let is_claim = matches!(input, Input::Command(Command::Claim { .. }));
        let (engine, nonce) = (self.clone(), random::bytes());
        let step = move |books| match engine.step(&work, heir.as_ref(), &input, nonce, books) {
            Ok((moved, books, refusal)) => {
                let rows =
                    moved.iter().map(|moved| &moved.work.trusted.stored).map(|it| (it.action.clone(), it.row.clone()));
                let trail = engine.trail(&work, &moved);
                let has_notices = !trail.notices.is_empty();
                (Changes { actions: rows.collect(), books, wake: None, trail }, Ok((moved, refusal, has_notices)))
            }
            Err(refusal) => (Changes::default(), Err(refusal)),
        };
        // What reads no books depends on the action's version alone, so the one writer need not work it out.
        let mut ahead = entries.is_empty().then(|| step(Books::default()));
        let step = move |books| ahead.take().unwrap_or_else(|| step(books));
        let basis = Basis::of_action(&before.action.id, before.row.version, entries);
        let (moved, refusal, has_notices) = match self.store().commit(basis, step).await {
            Ok(committed) => committed?,
            Err(StoreError::Conflict) => return Err(Uncommitted::Conflict),
            Err(error) => {
                // The commit may have happened after all, and then only the timers can take the action up.
                self.alarm.ring_by(clock::now());
                return Err(unavailable(error).into());
            }
        };
        let after = moved.first().map_or_else(|| before.clone(), |moved| moved.work.trusted.stored.clone());
        if after.action.alarm && !before.action.alarm {
            tracing::error!(
                action = after.action.id,
                tool = after.action.tool,
                "alarm: the tool shows an effect that the action is said not to have had"
            );
        }
        if has_notices {
            self.outbox_alarm.ring_by(clock::now());
        }
        let mut fence = None;
        for Moved { work, effect } in moved {
            self.mark_change();
            self.observe_step(name, began, &before.action, &work);
            if work.trusted.stored.action.sealed || work.trusted.stored.action.state == State::InDoubt {
                self.ledger_alarm.ring_by(clock::now() + ledger::GATHER_FOR);
            }

            self.waiters.publish(&work.trusted.stored);
            work.trusted.stored.action.due_at.inspect(|due_at| self.alarm.ring_by(*due_at));
            match effect {
                Some(Effect::Call(claimed)) if is_claim => {
                    fence = Some(Executor::sign_claim(claimed, &work.case.document, &self.authority.key))
                }
                Some(effect) => self.release(work, effect),
                None => {}
            }
        }
        if let (Some(refusal), Some(by), true) = (&refusal, &caller, before.action.sealed) {
            self.list_refusal(by, &before.action, refusal).await;
        }
        refusal.map_or(Ok(Committed { stored: after, fence }), |refusal| Err(refusal.into()))
    }

    /// A superseded action and its successor are one commit.
    fn step(
        &self,
        work: &Work,
        heir: Option<&Work>,
        input: &Input,
        nonce: [u8; 16],
        books: Books,
    ) -> Result<(Vec<Moved>, Books, Option<Refusal>), Refusal> {
        let (now, gate_keys) = (clock::now(), self.authority.keys());
        let world = World {
            now,
            steady: clock::steady(),
            booted_at: self.booted_at,
            nonce,
            directory: &work.case.config.directory,
            gate_keys: &gate_keys,
            case: &*work.case,
            books,
        };
        let (before, heirs_world) = (&work.trusted.stored.action, World { books: Books::default(), ..world });
        let mut step = match input {
            Input::Submission(submission) => {
                machine::submit(before, work.case.document.parent.as_ref(), submission, world)
            }
            Input::Command(command) => machine::step(before, command, world),
        }?;
        let (mut books, refusal) = (std::mem::take(&mut step.books), step.refusal.take());
        let mut heirs_step = None;
        if let Some(heir) = heir.filter(|_| step.action.state == State::Superseded) {
            let world = World { case: &*heir.case, books, ..heirs_world };
            let mut step = machine::take_over(
                &heir.trusted.stored.action,
                heir.case.document.parent.as_ref(),
                &step.action,
                world,
            )?;
            books = std::mem::take(&mut step.books);
            heirs_step = self.sign(heir, step, now)?;
        }
        Ok((self.sign(work, step, now)?.into_iter().chain(heirs_step).collect(), books, refusal))
    }

    /// What others are to learn of a step. It is committed with the step, so a crash loses none of it.
    fn trail(&self, work: &Work, moved: &[Moved]) -> Trail {
        let mut trail = Trail::default();
        for Moved { work: Work { trusted: after, active, .. }, .. } in moved {
            let before = Some(&*work.trusted.stored.action).filter(|_| after.stored.row.version > 1);
            trail.notices.extend(notices::of_step(before, &after.stored, &active.config));
            if let Some(act) = before.and_then(|before| ledger::Act::of_trouble(before, &after.stored.action)) {
                trail.extend(act.trail(&self.authority.key));
            }
            if after.stored.action.sealed && !before.is_some_and(|before| before.sealed) {
                trail.entries.push(self.authority.seal_entry(after));
            }
        }
        trail
    }

    /// `None` if the step changed nothing.
    fn sign(
        &self,
        work: &Work,
        Step { action, events, effect, .. }: Step,
        now: Time,
    ) -> Result<Option<Moved>, Refusal> {
        let next = work.trusted.after(action, events, effect.is_some(), now, &self.authority.key)?;
        Ok(next.map(|trusted| Moved {
            work: Work { trusted, case: work.case.clone(), active: work.active.clone() },
            effect,
        }))
    }
}

impl Work {
    /// Does ahead of the commit what would hold up the writer. For a deferred action that includes its successor.
    fn prepare(&self, input: &Input) -> Option<Self> {
        let action: &Action = &self.trusted.stored.action;
        let tokens: Vec<_> = match input {
            Input::Command(
                Command::Answered { .. } | Command::ReadBack { .. } | Command::Report { .. } | Command::Cancel { .. },
            ) => {
                return None;
            }
            Input::Submission(Submission { receipts, .. })
            | Input::Command(Command::Receipts { receipts: Ok(receipts), .. }) => receipts.iter().collect(),
            Input::Command(Command::Fetched { answers }) => {
                answers.iter().filter_map(|(_, answer)| answer.as_ref().ok()).collect()
            }
            Input::Command(Command::Vote { ballot: Ok(ballot), .. }) => {
                self.case.verify_ahead(&ballot.vote);
                Vec::new()
            }
            Input::Command(_) => Vec::new(),
        };
        let signals = action.signals().into_iter().chain(tokens.into_iter().filter_map(|token| claimed_signal(token)));
        let situation = Situation::new(action, signals.collect(), &self.case.config.directory, clock::now());
        if action.state != State::Deferred {
            self.case.foresee(situation);
            return None;
        }
        let case = Arc::new(self.case.successor(action));
        case.foresee(Situation { signals: Default::default(), route: action.awaited_route.clone()?, ..situation });
        Some(Self {
            trusted: Trusted::proposed(case.document.clone(), action.lineage.clone()),
            case,
            active: self.active.clone(),
        })
    }
}
