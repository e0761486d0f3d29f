//! The engine stores a step that was worked out on a guess, if the guess holds. That must be the step that the real state gives.

use keyturn_core::machine::{Step, Steps};
use keyturn_core::shared::SharedState;

use crate::audit::{Verdict, require};
use crate::history::History;

impl History {
    pub fn check_guess(&mut self, guessed: Option<Steps>, steps: Option<&Steps>, real: &SharedState) -> Verdict {
        let last = |steps: &Steps| steps.successors.as_ref().unwrap_or(&steps.own).shared.clone();
        let confirmed = guessed.as_ref().and_then(|guessed| last(guessed).confirmed_by(real));
        let Some((guessed, confirmed)) = guessed.zip(confirmed) else {
            self.meet("guess failed");
            self.last_seen.note(real);
            return Ok(());
        };
        self.meet(if guessed.own.action.reservation.is_some() { "guess held with a charge" } else { "guess held" });
        let is_same = steps.is_some_and(|steps| {
            outcomes(steps).eq(outcomes(&guessed)) && last(steps).into_changes() == confirmed.into_changes()
        });
        require(is_same, "guards: a guess held, and the real state gives another step")
    }
}

fn outcomes(steps: &Steps) -> impl Iterator<Item = impl PartialEq> {
    let all = [&steps.own].into_iter().chain(&steps.successors);
    all.map(|Step { action, events, effect, next_in_turn, refusal, .. }| {
        (action, events, effect, next_in_turn, refusal)
    })
}
