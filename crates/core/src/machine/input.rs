//! All that one commit does to an action. The engine and the simulation both go through here.

use super::command::Command;
use super::commands::{Submission, reads_of_submission, submit, take_over};
use super::context::{NoStep, Step, World};
use super::stepping::{reads_of_command, step};
use crate::model::{Action, Evaluated, Observation, Parent, Reason, State};
use crate::rules::Directory;
use crate::shared::{SharedState, entries};

pub enum Input {
    Submission(Submission),
    Command(Command),
}

/// An action's successor, in case this commit supersedes it.
#[derive(Clone, Copy)]
pub struct Successor<'a> {
    pub proposed: &'a Action,
    pub parent: Option<&'a Parent>,
    pub evaluation: &'a dyn Evaluated,
}

impl Successor<'_> {
    /// Its arguments may differ, and with them its budgets, its veto and its `once_per` effect.
    pub fn reads(&self, directory: &Directory) -> Vec<String> {
        let mut keys = reads_of_command(self.proposed, &Command::Tick, self.evaluation, directory);
        keys.push(entries::undelivered_as_amended(self.proposed).key);
        keys
    }
}

/// The two steps are stored together, and the last of them has the changes to the shared state.
pub struct Steps {
    pub own: Step,
    pub successors: Option<Step>,
}

impl Input {
    pub fn name(&self) -> &'static str {
        if let Self::Command(command) = self { command.name() } else { "submit" }
    }

    pub fn observation(&self) -> Option<&Observation> {
        match self {
            Self::Submission(submission) => submission.facts.as_deref(),
            Self::Command(command) => command.observation(),
        }
    }

    /// The entries of the shared state that `take` must be given.
    pub fn reads(&self, action: &Action, evaluation: &dyn Evaluated, directory: &Directory) -> Vec<String> {
        match self {
            Self::Submission(submission) => reads_of_submission(action, submission, evaluation, directory),
            Self::Command(command) => reads_of_command(action, command, evaluation, directory),
        }
    }

    pub fn take(
        &self,
        action: &Action,
        parent: Option<&Parent>,
        successor: Option<Successor<'_>>,
        world: World<'_>,
    ) -> Result<Steps, NoStep> {
        let successors_world = World { shared: SharedState::default(), ..world };
        let mut own = match self {
            Self::Submission(submission) => submit(action, parent, submission, world)?,
            Self::Command(command) => step(action, command, world)?,
        };
        let is_superseded = !action.state().is_final() && own.action.state() == State::Superseded;
        let Some(Successor { proposed, parent, evaluation }) = successor.filter(|_| is_superseded) else {
            return Ok(Steps { own, successors: None });
        };
        if let (Self::Command(Command::Amend { .. }), Some(fault)) = (self, evaluation.fault()) {
            return Err(Reason::AmendInvalid.because(&fault.message).into());
        }
        let world = World { evaluation, shared: std::mem::take(&mut own.shared), ..successors_world };
        Ok(Steps { successors: Some(take_over(proposed, parent, &own.action, world)?), own })
    }
}
