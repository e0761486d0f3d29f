//! `once_per` and budgets: checked with every decision, taken at the first arming, and given back on certain absence.

use super::check::{Check, Subject};
use super::halt::Halt;
use crate::machine::context::{Machine, Progress};
use crate::model::{Action, BY_BUDGET, Charge, Code, Consent, Denial, Requirement, Reservation};
use crate::shared::{OnceHolder, Spending, TASK_BUDGET, accounts, entries, entry};

pub(super) const ONCE_PER: Check = Check {
    reads: |Subject { action, evaluation, .. }| {
        evaluation.once_per().map(|effect| entries::once_holder(&action.tenant, effect).key).into_iter().collect()
    },
    run: |machine, _| machine.check_once_per(),
};

pub(super) const BUDGETS: Check = Check {
    reads: |Subject { action, directory, evaluation, facts, .. }| {
        let holders = evaluation.charge(facts).map(|charge| charge.holders).unwrap_or_default();
        accounts(action, &holders, directory).iter().map(|account| account.entry(&action.tenant).key).collect()
    },
    run: |machine, checking| machine.check_budgets(&mut checking.cleared.consent),
};

/// Any step may end the action, and then gives these back.
pub(crate) fn reads_to_give_back(action: &Action) -> impl Iterator<Item = String> {
    action.reservation.iter().flat_map(|reservation| reservation.periods.keys().cloned())
}

impl Machine<'_> {
    fn check_once_per(&self) -> Result<(), Halt> {
        let Some(effect) = self.world.evaluation.once_per() else { return Ok(()) };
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

    fn check_budgets(&mut self, consent: &mut Consent) -> Result<(), Halt> {
        let (charge, reserved) = (self.world.evaluation.charge(self.action.fact_values())?, &self.action.reservation);
        for account in accounts(&self.action, &charge.holders, self.world.directory) {
            let entry = account.entry(&self.action.tenant);
            let held = reserved.as_ref().filter(|it| it.periods.contains_key(&entry.key)).map(|it| it.cost.clone());
            let (allowance, wanted, now) =
                (account.allowance(), &charge.cost - held.unwrap_or_default(), self.world.now);
            let too_little = move |stored| {
                (Some(allowance.left(&allowance.current(stored, now))).filter(|left| *left < wanted), None)
            };
            let Some(left) = self.world.shared.guard(entry, too_little)? else { continue };
            let whose = account.task.map(|task| format!(" of the task {task}")).unwrap_or_default();
            let name = if account.name == TASK_BUDGET { String::new() } else { format!(" {}", account.name) };
            let (cost, left) = (charge.cost.to_plain_string(), left.to_plain_string());
            let message = match self.fact_terms().is_some_and(|terms| terms.hold_the_cost) {
                true => format!("It costs more than the budget{name}{whose} has left."),
                false => format!("It costs {cost}, and the budget{name}{whose} has {left} left."),
            };
            let Some(approval) = account.approval else {
                return Err(Denial::new(Code::BudgetExceeded, message).into());
            };
            let rule = format!("{BY_BUDGET}{}", account.name);
            if consent.approvals.iter().all(|other| other.rule != rule) {
                consent.approvals.push(Requirement { rule, name: approval.to_owned(), message: Some(message) });
            }
        }
        Ok(())
    }

    /// Takes whatever the action does not hold yet. A retry holds it all already, unless config or facts have changed.
    pub(crate) fn reserve(&mut self) -> Progress {
        let Ok(Charge { cost, holders }) = self.world.evaluation.charge(self.action.fact_values()) else {
            return Ok(());
        };
        let earlier = self.action.reservation.take();
        let (mut once_per, mut periods) = (earlier.as_ref().and_then(|it| it.once_per), Default::default());
        match earlier {
            Some(same) if (&same.cost, &self.action.holders) == (&cost, &holders) => periods = same.periods,
            Some(other) => self.give_back_charges(other)?,
            None => {}
        }
        // Only a call that is found after a restore can meet an effect that another action holds.
        if let (None, Some(effect)) = (once_per, self.world.evaluation.once_per())
            && self.world.shared.get(&entries::once_holder(&self.action.tenant, effect))?.is_none()
        {
            self.world.shared.set(
                entries::once_holder(&self.action.tenant, effect),
                &OnceHolder { action: self.action.id.clone(), done: false },
            );
            once_per = Some(effect);
        }
        for account in accounts(&self.action, &holders, self.world.directory) {
            let entry = account.entry(&self.action.tenant);
            if !periods.contains_key(&entry.key) {
                let (allowance, is_sliding, cost, now) =
                    (account.allowance(), account.window.is_some(), cost.clone(), self.world.now);
                let last_action = account.value.map(|_| self.action.id.clone());
                let charge = move |stored| {
                    let mut spending = Spending { last_action: last_action.clone(), ..allowance.current(stored, now) };
                    (spending.charge(&cost, is_sliding, now), Some(spending))
                };
                periods.insert(entry.key.clone(), self.world.shared.guard(entry, charge)?);
            }
        }
        self.action.reservation =
            (once_per.is_some() || !periods.is_empty()).then_some(Reservation { cost, once_per, periods });
        self.action.holders = holders;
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
        let Some(reservation) = self.action.reservation.take() else { return Ok(()) };
        if let Some(effect) = reservation.once_per {
            self.world.shared.remove(entries::once_holder(&self.action.tenant, effect));
        }
        self.give_back_charges(reservation)
    }

    fn give_back_charges(&mut self, Reservation { cost, periods, .. }: Reservation) -> Progress {
        for (key, charged_at) in periods {
            let cost = cost.clone();
            let give_back = move |mut stored: Option<Spending>| {
                stored.iter_mut().for_each(|spending| spending.give_back(&cost, charged_at));
                ((), stored)
            };
            self.world.shared.guard(entry(key), give_back)?;
        }
        Ok(())
    }
}
