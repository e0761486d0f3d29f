//! What a commit stores and releases. The engine's committer and the simulation both take it from here.

use super::context::{Effect, Step};
use super::input::Steps;
use crate::events::Event;
use crate::model::{Action, Refusal};
use crate::shared::SharedState;

/// All of it is stored, or none.
pub struct Commit {
    /// `None` for a step that leaves its action as it is.
    pub own: Option<Version>,
    pub successor: Option<Version>,
    pub shared: SharedState,
    /// As in `Step`.
    pub next_in_turn: Vec<String>,
    /// The command was refused, which the commit may record.
    pub refusal: Option<Refusal>,
}

/// An action as it is to be stored next.
pub struct Version {
    pub action: Action,
    pub events: Vec<Event>,
    /// For when the store has confirmed the commit. After any other answer it is dropped, and the lease runs out.
    pub effect: Option<Effect>,
}

impl Steps {
    pub fn into_commit(self, before: &Action) -> Commit {
        let Self { own: Step { action, events, shared, effect, next_in_turn, refusal }, successors } = self;
        let has_changed =
            !events.is_empty() || effect.is_some() || (action.due_at, action.alarm) != (before.due_at, before.alarm);
        // The state is signed with the last event, so without one only what is stored apart can change.
        let action = if events.is_empty() {
            Action { due_at: action.due_at, alarm: action.alarm, ..before.clone() }
        } else {
            action
        };
        let own = has_changed.then_some(Version { action, events, effect });
        match successors {
            Some(Step { action, events, shared, effect, .. }) => {
                Commit { own, successor: Some(Version { action, events, effect }), shared, next_in_turn, refusal }
            }
            None => Commit { own, successor: None, shared, next_in_turn, refusal },
        }
    }
}
