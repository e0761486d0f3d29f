//! One step of the machine, made durable. This is the only place where an effect is released.

use std::sync::{Arc, Weak};
use std::time::Instant;

use keyturn_base::random;
use keyturn_base::time::Time;
use keyturn_core::machine::{Command, Effect, Step, World, reads};
use keyturn_core::model::{Refusal, State};
use keyturn_core::shared::SharedState;
use keyturn_ledger::{LedgerEntry, seal_entry};
use keyturn_notify::of_step;
use keyturn_store::{
    ActionRepo, Changes, GateKeys, Outgoing, ReadSet, Store, StoreError, Stored, busy, clock, unavailable,
};
use keyturn_tools::Executor;

use super::observer::Observer;
use super::refusals::RefusalLog;
use super::waiters::Waiters;
use crate::evaluate::{Input, StepContext};
use crate::runtime::{GATHER_FOR, Lifecycle, LiveConfig, Wakeups};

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

/// Takes the effects that have been committed.
pub(crate) trait Dispatch: Send + Sync {
    fn release(self: Arc<Self>, context: StepContext, effect: Effect);
}

/// An action at its next version, and what is to be done for it.
struct Transition {
    context: StepContext,
    effect: Option<Effect>,
}

/// Makes steps durable, and only then releases their effects.
pub struct Committer {
    pub(crate) gate_keys: Arc<GateKeys>,
    pub(crate) lifecycle: Arc<Lifecycle>,
    pub(crate) live: Arc<LiveConfig>,
    pub(crate) observer: Arc<Observer>,
    pub(crate) refusals: Arc<RefusalLog>,
    pub(crate) repo: Arc<ActionRepo>,
    pub(crate) store: Store,
    pub(crate) waiters: Arc<Waiters>,
    pub(crate) wakeups: Arc<Wakeups>,
    pub(crate) booted_at: Time,
    pub(crate) dispatcher: Weak<dyn Dispatch>,
}

impl Committer {
    /// Runs in a task of its own: a client that hangs up must not cancel an effect that has been committed.
    pub(crate) async fn commit(self: &Arc<Self>, context: StepContext, input: Input) -> Result<Committed, Uncommitted> {
        let task = self.lifecycle.tasks.spawn(self.clone().commit_and_release(context, input));
        task.await.map_err(|_| busy("The step was interrupted."))?
    }

    /// For a task that nothing cancels.
    pub(crate) async fn commit_and_release(
        self: Arc<Self>,
        context: StepContext,
        input: Input,
    ) -> Result<Committed, Uncommitted> {
        self.gate_keys.require_own_key()?;
        let (before, began) = (context.verified.stored.clone(), Instant::now());
        let name = if let Input::Command(command) = &input { command.name() } else { "submit" };
        let (evaluation, directory) = (&*context.evaluation, &context.evaluation.config.directory);
        let entries = match &input {
            Input::Submission(submission) => reads::for_submission(&before.action, submission, evaluation, directory),
            Input::Command(command) => reads::for_command(&before.action, command, evaluation, directory),
        };
        let successor = crate::runtime::sparing_others(evaluation.document.bytes().len(), || context.prepare(&input));
        let caller = if let Input::Command(command) = &input { command.caller().cloned() } else { None };
        let is_claim = matches!(input, Input::Command(Command::Claim { .. }));
        let (this, nonce) = (self.clone(), random::bytes());
        let step = move |shared| match this.step(&context, successor.as_ref(), &input, nonce, shared) {
            Ok((moved, shared, refusal)) => {
                let rows = moved
                    .iter()
                    .map(|moved| &moved.context.verified.stored)
                    .map(|it| (it.action.clone(), it.row.clone()));
                let outgoing = this.outgoing(&context, &moved);
                let has_notices = !outgoing.notices.is_empty();
                (Changes { actions: rows.collect(), shared, wake: None, outgoing }, Ok((moved, refusal, has_notices)))
            }
            Err(refusal) => (Changes::default(), Err(refusal)),
        };
        // What reads no shared state depends on the action's version alone, so the one writer need not work it out.
        let mut ahead = entries.is_empty().then(|| step(SharedState::default()));
        let step = move |shared| ahead.take().unwrap_or_else(|| step(shared));
        let reads = ReadSet::of_action(&before.action.id, before.row.version, entries);
        let (moved, refusal, has_notices) = match self.store.commit(reads, step).await {
            Ok(committed) => committed?,
            Err(StoreError::Conflict) => return Err(Uncommitted::Conflict),
            Err(error) => {
                // The commit may have happened after all, and then only the timers can take the action up.
                self.wakeups.timers.wake_by(clock::now());
                return Err(unavailable(error).into());
            }
        };
        let after = moved.first().map_or_else(|| before.clone(), |moved| moved.context.verified.stored.clone());
        if after.action.alarm && !before.action.alarm {
            tracing::error!(
                action = after.action.id,
                tool = after.action.tool,
                "alarm: the tool shows an effect that the action is said not to have had"
            );
        }
        if has_notices {
            self.wakeups.outbox.wake_by(clock::now());
        }
        let mut fence = None;
        for Transition { context, effect } in moved {
            self.wakeups.mark_change();
            self.observer.observe_step(name, began, &before.action, &context);
            if context.verified.stored.action.sealed || context.verified.stored.action.state == State::InDoubt {
                self.wakeups.ledger.wake_by(clock::now() + GATHER_FOR);
            }

            self.waiters.publish(&context.verified.stored);
            context.verified.stored.action.due_at.inspect(|due_at| self.wakeups.timers.wake_by(*due_at));
            match effect {
                Some(Effect::Call(claimed)) if is_claim => {
                    fence = Some(Executor::sign_claim(claimed, &context.evaluation.document, self.gate_keys.signer()))
                }
                Some(effect) => {
                    // With no dispatcher left the gate has ended, and the lease lets the next one take the action up.
                    if let Some(dispatcher) = self.dispatcher.upgrade() {
                        dispatcher.release(context, effect);
                    }
                }
                None => {}
            }
        }
        if let (Some(refusal), Some(by), true) = (&refusal, &caller, before.action.sealed) {
            self.refusals.list_refusal(by, &before.action, refusal).await;
        }
        refusal.map_or(Ok(Committed { stored: after, fence }), |refusal| Err(refusal.into()))
    }

    /// A superseded action and its successor are one commit.
    fn step(
        &self,
        context: &StepContext,
        successor: Option<&StepContext>,
        input: &Input,
        nonce: [u8; 16],
        shared: SharedState,
    ) -> Result<(Vec<Transition>, SharedState, Option<Refusal>), Refusal> {
        let (now, gate_keys) = (clock::now(), self.gate_keys.all());
        let world = World {
            now,
            steady: clock::steady(),
            booted_at: self.booted_at,
            nonce,
            directory: &context.evaluation.config.directory,
            gate_keys: &gate_keys,
            evaluation: &*context.evaluation,
            shared,
        };
        let (before, successors_world) =
            (&context.verified.stored.action, World { shared: SharedState::default(), ..world });
        let mut step = match input {
            Input::Submission(submission) => {
                keyturn_core::machine::submit(before, context.evaluation.document.parent.as_ref(), submission, world)
            }
            Input::Command(command) => keyturn_core::machine::step(before, command, world),
        }?;
        let (mut shared, refusal) = (std::mem::take(&mut step.shared), step.refusal.take());
        let mut successors_step = None;
        if let Some(successor) = successor.filter(|_| step.action.state == State::Superseded) {
            let world = World { evaluation: &*successor.evaluation, shared, ..successors_world };
            let mut step = keyturn_core::machine::take_over(
                &successor.verified.stored.action,
                successor.evaluation.document.parent.as_ref(),
                &step.action,
                world,
            )?;
            shared = std::mem::take(&mut step.shared);
            successors_step = self.sign(successor, step, now)?;
        }
        Ok((self.sign(context, step, now)?.into_iter().chain(successors_step).collect(), shared, refusal))
    }

    /// What others are to learn of a step. It is committed with the step, so a crash loses none of it.
    fn outgoing(&self, context: &StepContext, moved: &[Transition]) -> Outgoing {
        let mut outgoing = Outgoing::default();
        for Transition { context: StepContext { verified: after, snapshot, .. }, .. } in moved {
            let before = Some(&*context.verified.stored.action).filter(|_| after.stored.row.version > 1);
            outgoing.notices.extend(of_step(before, &after.stored, &snapshot.config));
            if let Some(act) = before.and_then(|before| LedgerEntry::of_trouble(before, &after.stored.action)) {
                outgoing.extend(act.outgoing(self.gate_keys.signer()));
            }
            if after.stored.action.sealed && !before.is_some_and(|before| before.sealed) {
                outgoing.entries.push(seal_entry(after, self.gate_keys.signer()));
            }
        }
        outgoing
    }

    /// `None` if the step changed nothing.
    fn sign(
        &self,
        context: &StepContext,
        Step { action, events, effect, .. }: Step,
        now: Time,
    ) -> Result<Option<Transition>, Refusal> {
        let next = context.verified.after(action, events, effect.is_some(), now, self.gate_keys.signer())?;
        Ok(next.map(|verified| Transition {
            context: StepContext {
                verified,
                evaluation: context.evaluation.clone(),
                snapshot: context.snapshot.clone(),
            },
            effect,
        }))
    }
}
