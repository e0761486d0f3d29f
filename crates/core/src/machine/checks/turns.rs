//! One action at a time on a record.
//!
//! A lookup takes no lock. It notes which call last had the record's turn, and is good only if the commit still finds
//! that one there, and ended. The commit that arms a call takes the turn, and the one that ends its doubt gives it up.

use keyturn_base::digest::Digest;

use super::halt::{Halt, Wait};
use crate::machine::context::{Machine, Progress};
use crate::model::{Action, Code, Observation, Refusal, State};
use crate::shared::{Turn, entries};

const MAX_WAITING: usize = 256;

/// Any step may take a turn, give one up, or leave the queue for one.
pub(crate) fn reads<'a>(action: &'a Action, observation: Option<&'a Observation>) -> impl Iterator<Item = String> {
    let own = action.facts.iter().flat_map(|facts| &facts.turns).chain(&action.queued_for);
    own.chain(observation.into_iter().flat_map(|it| it.turns.keys())).map(|lookup| entries::turn(*lookup).key)
}

impl Machine<'_> {
    fn turn(&self, lookup: Digest) -> Result<Turn, Refusal> {
        Ok(self.world.shared.get(&entries::turn(lookup))?.unwrap_or_default())
    }

    pub(super) fn check_turns(&self, observation: &Observation) -> Result<(), Halt> {
        let mut is_overtaken = false;
        for (lookup, last) in &observation.turns {
            let turn = self.turn(*lookup)?;
            if turn.holder.is_some() {
                return Err(Halt::Facts(Wait::Busy(*lookup)));
            }
            is_overtaken |= turn.last != *last;
        }
        if is_overtaken { Err(Halt::Facts(Wait::Overtaken)) } else { Ok(()) }
    }

    pub(crate) fn queue_for(&mut self, lookup: Digest) -> Progress {
        if self.action.queued_for != Some(lookup) {
            self.leave_queue()?;
        }
        let mut turn = self.turn(lookup)?;
        if turn.waiting.len() < MAX_WAITING && !turn.waiting.contains(&self.action.id) {
            turn.waiting.push(self.action.id.clone());
            self.world.shared.set(entries::turn(lookup), &turn);
        }
        self.action.queued_for = Some(lookup);
        Ok(())
    }

    /// At the end of every step, so that no way out of a call can forget it.
    pub(crate) fn settle_turns(&mut self) -> Progress {
        let is_calling = matches!(self.action.state(), State::Executing | State::InDoubt);
        for lookup in self.action.facts.iter().flat_map(|facts| facts.turns.clone()).collect::<Vec<_>>() {
            let (mut turn, id) = (self.turn(lookup)?, &self.action.id);
            if is_calling && turn.holder.is_none() {
                let attempt = self.action.run.as_ref().map_or(0, |run| run.attempt);
                (turn.holder, turn.last) = (Some(id.clone()), Some(format!("{id:.16}.{attempt}")));
                turn.taken_at = self.world.now;
            } else if !is_calling && turn.holder.take_if(|holder| holder == id).is_some() {
                self.next_in_turn.extend(turn.waiting.first().cloned());
            } else {
                continue;
            }
            self.world.shared.set(entries::turn(lookup), &turn);
        }
        if self.action.code == Code::FactBusy { Ok(()) } else { self.leave_queue() }
    }

    /// One that was called and does not take its turn calls the next.
    fn leave_queue(&mut self) -> Progress {
        let Some(lookup) = self.action.queued_for.take() else { return Ok(()) };
        let mut turn = self.turn(lookup)?;
        turn.waiting.retain(|id| *id != self.action.id);
        self.next_in_turn.extend(turn.waiting.first().filter(|_| turn.holder.is_none()).cloned());
        self.world.shared.set(entries::turn(lookup), &turn);
        Ok(())
    }
}
