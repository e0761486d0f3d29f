//! `once_per` and budgets: checked with every decision, taken at the first arming, and given back on certain absence.

use super::checks::Halt;
use super::{Machine, Progress};
use crate::action::Reservation;
use crate::books::{self, Claim};
use crate::budget::{Spending, TASK_BUDGET, accounts};
use crate::decision::{Facts, Stop};
use crate::state::Code;

impl Machine<'_> {
    pub(super) fn check_once_per(&self, facts: &Facts) -> Result<(), Halt> {
        let Some(effect) = facts.once_per else { return Ok(()) };
        let claim = self.world.books.get(&books::claim(&self.action.tenant, effect))?;
        let (code, message) = match claim.filter(|claim| claim.action != self.action.id) {
            None => return Ok(()),
            Some(Claim { action, done: true }) => {
                (Code::EffectDuplicate, format!("This effect happens once, and action {action} has had it."))
            }
            Some(Claim { action, .. }) => {
                (Code::EffectInProgress, format!("This effect happens once, and action {action} is having it."))
            }
        };
        Err(Stop::new(code, message).into())
    }

    pub(super) fn check_budgets(&self, facts: &Facts) -> Result<(), Halt> {
        let reserved = self.action.reservation.as_ref();
        for account in accounts(&self.action, self.world.directory) {
            let entry = account.entry(&self.action.tenant);
            let left = account.left(&account.current(self.world.books.get(&entry)?, self.world.now));
            if facts.cost > left && !reserved.is_some_and(|reserved| reserved.periods.contains_key(&entry.key)) {
                let whose = account.task.map(|task| format!(" of the task {task}")).unwrap_or_default();
                let name = if account.name == TASK_BUDGET { String::new() } else { format!(" {}", account.name) };
                let (cost, left) = (facts.cost.to_plain_string(), left.to_plain_string());
                return Err(Stop::new(
                    Code::BudgetExceeded,
                    format!("It costs {cost}, and the budget{name}{whose} has {left} left."),
                )
                .into());
            }
        }
        Ok(())
    }

    /// Takes whatever the action does not hold yet. A retry holds it all already, unless the config has changed.
    pub(super) fn reserve(&mut self) -> Progress {
        let Ok(facts) = self.world.case.facts() else { return Ok(()) };
        let fresh = || Reservation { cost: facts.cost.clone(), once_per: None, periods: Default::default() };
        let mut reservation = self.action.reservation.take().unwrap_or_else(fresh);
        // Only a call that is found after a restore can meet an effect that another action holds.
        if let (None, Some(effect)) = (reservation.once_per, facts.once_per)
            && self.world.books.get(&books::claim(&self.action.tenant, effect))?.is_none()
        {
            self.world
                .books
                .set(books::claim(&self.action.tenant, effect), &Claim { action: self.action.id.clone(), done: false });
            reservation.once_per = Some(effect);
        }
        for account in accounts(&self.action, self.world.directory) {
            let entry = account.entry(&self.action.tenant);
            if !reservation.periods.contains_key(&entry.key) {
                let mut spending = account.current(self.world.books.get(&entry)?, self.world.now);
                spending.spent += &reservation.cost;
                reservation.periods.insert(entry.key.clone(), spending.opened_at);
                self.world.books.set(entry, &spending);
            }
        }
        self.action.reservation =
            (reservation.once_per.is_some() || !reservation.periods.is_empty()).then_some(reservation);
        Ok(())
    }

    pub(super) fn keep_reservation(&mut self) {
        if let Some(effect) = self.action.reservation.as_ref().and_then(|reservation| reservation.once_per) {
            self.world
                .books
                .set(books::claim(&self.action.tenant, effect), &Claim { action: self.action.id.clone(), done: true });
        }
    }

    pub(super) fn give_back_reservation(&mut self) -> Progress {
        let Some(Reservation { cost, once_per, periods }) = self.action.reservation.take() else { return Ok(()) };
        if let Some(effect) = once_per {
            self.world.books.remove(books::claim(&self.action.tenant, effect));
        }
        for (key, opened_at) in periods {
            let entry = books::entry::<Spending>(key);
            // What was charged to a period that has ended must not be credited to the next.
            if let Some(mut spending) = self.world.books.get(&entry)?.filter(|spending| spending.opened_at == opened_at)
            {
                spending.spent -= &cost;
                self.world.books.set(entry, &spending);
            }
        }
        Ok(())
    }
}
