//! What is spent of each budget, by whom.

use std::collections::BTreeMap;
use std::time::Duration;

use bigdecimal::BigDecimal;
use keyturn_base::crontab::Crontab;
use keyturn_base::time::Time;

use super::entries;
use super::spending::Spending;
use super::state::Entry;
use crate::model::Action;
use crate::rules::{Budget, Directory, Per};

/// What a child task's own budget is called. No name in the config has a colon.
pub const TASK_BUDGET: &str = "keyturn:task";

/// One budget, as it applies to one agent, task, tenant or value.
#[derive(Clone, Debug)]
pub struct Account<'a> {
    pub name: &'a str,
    pub per: Per,
    pub agent: Option<&'a str>,
    pub task: Option<&'a str>,
    pub limit: &'a BigDecimal,
    pub value: Option<&'a str>,
    pub resets: Option<&'a Crontab>,
    pub window: Option<Duration>,
    pub approval: Option<&'a str>,
}

impl<'a> Account<'a> {
    pub fn of_child_task(agent: &'a str, task: &'a str, limit: &'a BigDecimal) -> Self {
        Self {
            name: TASK_BUDGET,
            per: Per::Task,
            agent: Some(agent),
            task: Some(task),
            value: None,
            limit,
            resets: None,
            window: None,
            approval: None,
        }
    }

    pub fn entry(&self, tenant: &str) -> Entry<Spending> {
        match self.value {
            Some(value) => entries::spending_of_value(tenant, self.name, value),
            None => entries::spending(tenant, self.name, self.agent, self.task),
        }
    }

    pub fn allowance(&self) -> Allowance {
        Allowance { limit: self.limit.clone(), resets: self.resets.cloned(), window: self.window }
    }
}

/// How much an account may spend, and over what time.
pub struct Allowance {
    limit: BigDecimal,
    resets: Option<Crontab>,
    window: Option<Duration>,
}

impl Allowance {
    /// The period that `now` is in, given the last one that was stored.
    pub fn current(&self, stored: Option<Spending>, now: Time) -> Spending {
        if let Some(window) = self.window {
            return stored.map_or(Spending { opened_at: now, ..Spending::default() }, |it| it.within(window, now));
        }
        let end_of = |time| self.resets.as_ref()?.next_after(time);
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
        (&self.limit - &spending.spent).max(BigDecimal::default()).normalized()
    }
}

/// Every account that an action draws on. A child task draws on its ancestors' too.
/// `holders` is as in `Charge`.
pub fn accounts<'a>(
    action: &'a Action,
    holders: &'a BTreeMap<String, String>,
    directory: &'a Directory,
) -> Vec<Account<'a>> {
    let mut accounts = Vec::new();
    for (name, budget) in directory.budgets.iter().filter(|(_, budget)| budget.covers(&action.tool)) {
        let tasks = action.tasks().take(if budget.per == Per::Task { usize::MAX } else { 1 });
        let value = holders.get(name).map(String::as_str);
        let known = tasks.filter(|_| budget.per != Per::Value || value.is_some());
        accounts.extend(known.map(|task| Account { value, ..budget.account(name, &action.agent, task) }));
    }
    let limited = action.lineage.iter().filter_map(|task| Some((&task.id, task.budget.as_ref()?)));
    accounts.extend(limited.map(|(task, limit)| Account::of_child_task(&action.agent, task, limit)));
    accounts
}

impl Budget {
    pub fn account<'a>(&'a self, name: &'a str, agent: &'a str, task: &'a str) -> Account<'a> {
        let (agent, task) = (
            Some(agent).filter(|_| matches!(self.per, Per::Agent | Per::Task)),
            Some(task).filter(|_| self.per == Per::Task),
        );
        Account {
            name,
            per: self.per,
            agent,
            task,
            value: None,
            limit: &self.limit,
            resets: self.resets.as_ref(),
            window: self.window,
            approval: self.approval.as_deref(),
        }
    }
}
