//! One step of the machine, made durable. This is the only place where an effect is released.

use std::sync::{Arc, Weak};
use std::time::Instant;

use keyturn_base::salt::Salt;
use keyturn_base::time::Time;
use keyturn_config::ConfigSnapshot;
use keyturn_core::machine::{Command, Effect, Input, NoStep};
use keyturn_core::model::{Reason, Refusal, State};
use keyturn_store::{ActionRepo, Changes, GateKeys, ReadSet, Store, StoreError, Stored, busy, clock, unavailable};
use keyturn_tools::AgentTool;

use super::foresight::Foresight;
use super::observer::Observer;
use super::paused::PausedActions;
use super::refusals::RefusalLog;
use super::stepper::{Aftermath, Stepper, Transition};
use super::waiters::Waiters;
use crate::evaluate::StepContext;
use crate::runtime::{CallSlots, GATHER_FOR, Lifecycle, LiveConfig, Precedence, Wakeups, sparing_others};

pub(crate) struct Committed {
    pub stored: Arc<Stored>,
    /// What a claim armed, which is for its agent to carry out.
    pub fence: Option<String>,
}

pub(crate) enum Uncommitted {
    /// The action has moved on, or is already there.
    Conflict,
    /// This node's own reload overtook it, so it can be evaluated and taken anew.
    Reloaded,
    /// See `NoStep::Undelivered`.
    Undelivered,
    /// See `NoStep::Prepared`.
    Prepared(Salt),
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

    /// Tells an action that its turn on a record has come.
    fn call_next(self: Arc<Self>, id: String);
}

/// Makes steps durable, and only then releases their effects.
pub struct Committer {
    pub(crate) call_slots: Arc<CallSlots>,
    pub(crate) foresight: Arc<Foresight>,
    pub(crate) gate_keys: Arc<GateKeys>,
    pub(crate) lifecycle: Arc<Lifecycle>,
    pub(crate) live: Arc<LiveConfig>,
    pub(crate) observer: Arc<Observer>,
    pub(crate) paused: PausedActions,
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
        let task = self.lifecycle.tasks.spawn(Box::pin(self.clone().commit_and_release(context, input)));
        task.await.map_err(|_| busy("The step was interrupted."))?
    }

    /// For a task that nothing cancels.
    pub(crate) async fn commit_and_release(
        self: Arc<Self>,
        mut context: StepContext,
        input: Input,
    ) -> Result<Committed, Uncommitted> {
        self.gate_keys.require_own_key()?;
        let (before, began) = (context.verified.stored.clone(), Instant::now());
        if before.action.awaits_slot && matches!(input, Input::Command(Command::Called)) {
            context.slot = context.take_slot(&self.call_slots, Precedence::FirstInQueue);
            if context.slot.is_none() {
                return Ok(Committed { stored: before, fence: None });
            }
        }
        let (name, snapshot) = (input.name(), context.snapshot.clone());
        let evaluation = &*context.evaluation;
        let mut entries = input.reads(&before.action, evaluation, &evaluation.config.directory);
        let size = evaluation.document.bytes().len();
        let successor = sparing_others(size, || context.prepare(&input));
        entries.extend(successor.iter().flat_map(|it| it.as_successor().reads(&evaluation.config.directory)));
        let caller = if let Input::Command(command) = &input { command.caller().cloned() } else { None };
        let is_claim = matches!(input, Input::Command(Command::Claim { .. }));
        let stepper = Stepper {
            foresight: self.foresight.clone(),
            gate_keys: self.gate_keys.clone(),
            booted_at: self.booted_at,
            context,
            successor,
            input,
            call_slots: self.call_slots.clone(),
        };
        let mut ahead = sparing_others(size, || stepper.foresee(&entries));
        let step = move |shared| match stepper.step(ahead.take(), shared) {
            Ok((changes, aftermath)) => {
                let has_notices = !changes.outgoing.notices.is_empty();
                (changes, Ok((aftermath, has_notices)))
            }
            Err(no_step) => (Changes::default(), Err(no_step)),
        };
        let reads = ReadSet::of_action(&before.action.id, before.row.version, entries);
        let (Aftermath { moved, next_in_turn, refusal }, has_notices) = match self.store.commit(reads, step).await {
            Ok(Ok(committed)) => committed,
            Ok(Err(NoStep::Undelivered)) => return Err(Uncommitted::Undelivered),
            Ok(Err(NoStep::Prepared(salt))) => return Err(Uncommitted::Prepared(salt)),
            Ok(Err(NoStep::Refused(refusal))) => return Err(self.unless_reloaded(refusal, &snapshot).await),
            Err(StoreError::Conflict) => return Err(Uncommitted::Conflict),
            Err(error) => {
                // The commit may have happened after all, and then only the timers or its queue can take the action up.
                if before.action.effect.is_some() {
                    self.call_slots.note_queue(&before.action.tool);
                }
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
            if context.verified.stored.action.sealed || context.verified.stored.action.state() == State::InDoubt {
                self.wakeups.ledger.wake_by(clock::now() + GATHER_FOR);
            }

            self.paused.note_step(&before, &context);
            self.waiters.publish(&context.verified.stored);
            if context.verified.stored.action.awaits_slot {
                self.call_slots.note_queue(&context.verified.stored.action.tool);
            }
            context.verified.stored.action.due_at.inspect(|due_at| self.wakeups.timers.wake_by(*due_at));
            match effect {
                Some(Effect::Call(claimed)) if is_claim => {
                    fence = Some(AgentTool::sign_claim(claimed, &context.evaluation.document, self.gate_keys.signer()))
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
        for id in next_in_turn {
            self.dispatcher.upgrade().into_iter().for_each(|dispatcher| dispatcher.call_next(id.clone()));
        }
        if let (Some(refusal), Some(by), true) = (&refusal, &caller, before.action.sealed) {
            self.refusals.list_refusal(by, &before.action, refusal).await;
        }
        refusal.map_or(Ok(Committed { stored: after, fence }), |refusal| Err(refusal.into()))
    }

    async fn unless_reloaded(&self, refusal: Refusal, snapshot: &ConfigSnapshot) -> Uncommitted {
        let is_reloaded = refusal.reason == Reason::Stale && self.live.has_replaced(snapshot).await;
        if is_reloaded { Uncommitted::Reloaded } else { refusal.into() }
    }
}
