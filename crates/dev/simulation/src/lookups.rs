//! Looking the account up, and the promise that no call is armed on a stale look.

use std::sync::Arc;

use keyturn_base::digest::Digest;
use keyturn_base::salt::Salt;
use keyturn_base::time::Time;
use keyturn_core::machine::Step;
use keyturn_core::model::{Action, FactValue, FactValues, Miss, Observation, State};
use keyturn_core::shared::entries;

use crate::audit::{Verdict, require};
use crate::history::History;
use crate::rules::{COST, draws};

const LOOKUP: Digest = Digest([1; 32]);
const OPENING_BALANCE: i64 = 15;

fn is_calling(action: &Action) -> bool {
    draws(&action.tool) && matches!(action.state(), State::Executing | State::InDoubt)
}

impl History {
    pub fn change_the_account(&mut self) {
        self.meet("world changed");
        self.account.outside += self.random.i64(-5..=10);
    }

    /// The first half of a lookup. Anything may happen before the second.
    pub fn read_turn(&self) -> (Option<String>, bool) {
        let entry = entries::turn(LOOKUP);
        let turn = self.database.load(vec![entry.key.clone()]).get(&entry).unwrap().unwrap_or_default();
        (turn.last, turn.holder.is_some())
    }

    pub fn observe(&mut self, (last, is_busy): (Option<String>, bool), at: Time) -> Arc<Observation> {
        let drawn =
            self.calls.iter().filter(|call| draws(&call.tool) && self.tool.has_acted(&call.action_id())).count();
        let left = OPENING_BALANCE + self.account.outside - drawn as i64 * COST as i64;
        let outcome = match self.mishap() {
            _ if is_busy => Err(Miss::Busy),
            Some(0) if self.rarely_goes_wrong() => Err(Miss::Missing(String::new())),
            Some(_) => Err(Miss::Unavailable(String::new())),
            None => Ok(FactValues([("account".into(), [("left".into(), FactValue::Integer(left))].into())].into())),
        };
        let salt = Salt(self.random.u128(..).to_be_bytes());
        let is_open = self.database.rows.values().any(|row| is_calling(&row.action) && !row.action.is_found_unarmed());
        self.account.looks.insert(salt.0, (self.account.armings, is_open));
        Arc::new(Observation { defined_by: Digest([0; 32]), at, salt, turns: [(LOOKUP, last)].into(), outcome })
    }

    /// No call is armed on a stale fact. `brought` is what came with the step.
    pub fn check_facts(&mut self, before: &Action, step: &Step, brought: Option<&Observation>) -> Verdict {
        let action = &step.action;
        let Some(decided) = action.decision.as_ref().filter(|_| draws(&action.tool)) else { return Ok(()) };
        let decided_on = self.account.decided_on.entry(decided.digest).or_insert_with(|| action.fact_values().clone());
        if !is_calling(action) || is_calling(before) || step.action.run.as_ref().is_some_and(|run| run.unanswered) {
            return Ok(());
        }
        let look = brought.and_then(|it| Some((self.account.looks.get(&it.salt.0)?, it.outcome.as_ref().ok()?)));
        let Some(((armings, was_open), values)) = look else {
            return Err("promise 8: a call was armed on a fact from an earlier step".to_owned());
        };
        require(
            *armings == self.account.armings && !was_open,
            "promise 8: another call came between a lookup and its call",
        )?;
        require(decided_on == values, "promise 8: a call was armed under a decision on other facts")?;
        self.account.armings += 1;
        Ok(())
    }
}
