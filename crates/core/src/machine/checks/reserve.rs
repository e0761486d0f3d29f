//! `once_per` and budgets: checked with every decision, taken at the first arming, and given back on certain absence.

use super::check::{Check, Subject};
use super::halt::Halt;
use crate::machine::context::{Machine, Progress};
use crate::model::{Action, Charge, Code, Denial, Reservation};
use crate::shared::{OnceHolder, Spending, TASK_BUDGET, accounts, entries, entry};

pub(super) const ONCE_PER: Check = Check {
    reads: |Subject { action, evaluation, .. }| {
        let effect = evaluation.charge().ok().and_then(|charge| charge.once_per);
        effect.map(|effect| entries::once_holder(&action.tenant, effect).key).into_iter().collect()
    },
    run: |machine, checking| machine.check_once_per(checking.charge),
};

pub(super) const BUDGETS: Check = Check {
    reads: |Subject { action, directory, .. }| {
        accounts(action, directory).iter().map(|account| account.entry(&action.tenant).key).collect()
    },
    run: |machine, checking| machine.check_budgets(checking.charge),
};

/// Any step may end the action, and then gives these back.
pub(crate) fn reads_to_give_back(action: &Action) -> impl Iterator<Item = String> {
    action.reservation.iter().flat_map(|reservation| reservation.periods.keys().cloned())
}

impl Machine<'_> {
    fn check_once_per(&self, charge: &Charge) -> Result<(), Halt> {
        let Some(effect) = charge.once_per else { return Ok(()) };
        let once_holder = self.world.shared.get(&entries::once_holder(&self.action.tenant, effect))?;
        let (code, message) = match once_holder.filter(|once_holder| once_holder.action != self.action.id) {
            None => return Ok(()),
            Some(OnceHolder { action, done: true }) => {
                (Code::EffectDuplicate, format!("This effect happens once, and action {action} has had it."))
            }
            Some(OnceHolder { action, .. }) => {
                (Code::EffectInProgress, format!("This effect happens once, and action {action} is having it."))
            }
        };
        Err(Denial::new(code, message).into())
    }

    fn check_budgets(&self, charge: &Charge) -> Result<(), Halt> {
        let reserved = self.action.reservation.as_ref();
        for account in accounts(&self.action, self.world.directory) {
            let entry = account.entry(&self.action.tenant);
            let left = account.left(&account.current(self.world.shared.get(&entry)?, self.world.now));
            if charge.cost > left && !reserved.is_some_and(|reserved| reserved.periods.contains_key(&entry.key)) {
                let whose = account.task.map(|task| format!(" of the task {task}")).unwrap_or_default();
                let name = if account.name == TASK_BUDGET { String::new() } else { format!(" {}", account.name) };
                let (cost, left) = (charge.cost.to_plain_string(), left.to_plain_string());
                return Err(Denial::new(
                    Code::BudgetExceeded,
                    format!("It costs {cost}, and the budget{name}{whose} has {left} left."),
                )
                .into());
            }
        }
        Ok(())
    }

    /// Takes whatever the action does not hold yet. A retry holds it all already, unless the config has changed.
    pub(crate) fn reserve(&mut self) -> Progress {
        let Ok(charge) = self.world.evaluation.charge() else { return Ok(()) };
        let fresh = || Reservation { cost: charge.cost.clone(), once_per: None, periods: Default::default() };
        let mut reservation = self.action.reservation.take().unwrap_or_else(fresh);
        // Only a call that is found after a restore can meet an effect that another action holds.
        if let (None, Some(effect)) = (reservation.once_per, charge.once_per)
            && self.world.shared.get(&entries::once_holder(&self.action.tenant, effect))?.is_none()
        {
            self.world.shared.set(
                entries::once_holder(&self.action.tenant, effect),
                &OnceHolder { action: self.action.id.clone(), done: false },
            );
            reservation.once_per = Some(effect);
        }
        for account in accounts(&self.action, self.world.directory) {
            let entry = account.entry(&self.action.tenant);
            if !reservation.periods.contains_key(&entry.key) {
                let mut spending = account.current(self.world.shared.get(&entry)?, self.world.now);
                spending.spent += &reservation.cost;
                reservation.periods.insert(entry.key.clone(), spending.opened_at);
                self.world.shared.set(entry, &spending);
            }
        }
        self.action.reservation =
            (reservation.once_per.is_some() || !reservation.periods.is_empty()).then_some(reservation);
        Ok(())
    }

    pub(crate) fn keep_reservation(&mut self) {
        if let Some(effect) = self.action.reservation.as_ref().and_then(|reservation| reservation.once_per) {
            self.world.shared.set(
                entries::once_holder(&self.action.tenant, effect),
                &OnceHolder { action: self.action.id.clone(), done: true },
            );
        }
    }

    pub(crate) fn give_back_reservation(&mut self) -> Progress {
        let Some(Reservation { cost, once_per, periods }) = self.action.reservation.take() else { return Ok(()) };
        if let Some(effect) = once_per {
            self.world.shared.remove(entries::once_holder(&self.action.tenant, effect));
        }
        for (key, opened_at) in periods {
            let entry = entry::<Spending>(key);
            // What was charged to a period that has ended must not be credited to the next.
            if let Some(mut spending) =
                self.world.shared.get(&entry)?.filter(|spending| spending.opened_at == opened_at)
            {
                spending.spent -= &cost;
                self.world.shared.set(entry, &spending);
            }
        }
        Ok(())
    }
}
