//! What is spent of each budget, by whom.

use bigdecimal::BigDecimal;
use keyturn_base::crontab::Crontab;
use keyturn_base::time::Time;

use super::entries;
use super::state::Entry;
use super::values::Spending;
use crate::model::Action;
use crate::rules::{Budget, Directory, Per};

/// What a child task's own budget is called. No name in the config has a colon.
pub const TASK_BUDGET: &str = "keyturn:task";

/// One budget, as it applies to one agent, task or tenant.
#[derive(Clone, Debug)]
pub struct Account<'a> {
    pub name: &'a str,
    pub per: Per,
    pub agent: Option<&'a str>,
    pub task: Option<&'a str>,
    pub limit: &'a BigDecimal,
    pub resets: Option<&'a Crontab>,
}

impl<'a> Account<'a> {
    pub fn of_child_task(agent: &'a str, task: &'a str, limit: &'a BigDecimal) -> Self {
        Self { name: TASK_BUDGET, per: Per::Task, agent: Some(agent), task: Some(task), limit, resets: None }
    }

    pub fn entry(&self, tenant: &str) -> Entry<Spending> {
        entries::spending(tenant, self.name, self.agent, self.task)
    }

    /// The period that `now` is in, given the last one that was stored.
    pub fn current(&self, stored: Option<Spending>, now: Time) -> Spending {
        let end_of = |time| self.resets?.next_after(time);
        let has_ended = |stored: &Spending| end_of(stored.opened_at).is_some_and(|end| end <= now);
        // A clock that is set back a little must not open the budget twice, so the next period still counts as this one.
        let is_far_ahead = |stored: &Spending| {
            stored.opened_at > now && end_of(now).and_then(end_of).is_some_and(|end| end <= stored.opened_at)
        };
        stored
            .filter(|stored| !has_ended(stored) && !is_far_ahead(stored))
            .unwrap_or(Spending { opened_at: now, ..Spending::default() })
    }

    pub fn left(&self, spending: &Spending) -> BigDecimal {
        (self.limit - &spending.spent).max(BigDecimal::default()).normalized()
    }
}

/// Every account that an action draws on. A child task draws on its ancestors' too.
pub fn accounts<'a>(action: &'a Action, directory: &'a Directory) -> Vec<Account<'a>> {
    let mut accounts = Vec::new();
    for (name, budget) in directory.budgets.iter().filter(|(_, budget)| budget.covers(&action.tool)) {
        let tasks = action.tasks().take(if budget.per == Per::Task { usize::MAX } else { 1 });
        accounts.extend(tasks.map(|task| budget.account(name, &action.agent, task)));
    }
    let limited = action.lineage.iter().filter_map(|task| Some((&task.id, task.budget.as_ref()?)));
    accounts.extend(limited.map(|(task, limit)| Account::of_child_task(&action.agent, task, limit)));
    accounts
}

impl Budget {
    pub fn account<'a>(&'a self, name: &'a str, agent: &'a str, task: &'a str) -> Account<'a> {
        let (agent, task) =
            (Some(agent).filter(|_| self.per != Per::Tenant), Some(task).filter(|_| self.per == Per::Task));
        Account { name, per: self.per, agent, task, limit: &self.limit, resets: self.resets.as_ref() }
    }
}
