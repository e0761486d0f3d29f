//! Budgets, in exact decimals.

use bigdecimal::{BigDecimal, Signed};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::action::Action;
use crate::books::{self, Entry};
use crate::canonical;
use crate::crontab::Crontab;
use crate::directory::Directory;
use crate::text::wildcard_matches;
use crate::time::Time;

/// What a child task's own budget is called. No name in the config has a colon.
pub const TASK_BUDGET: &str = "keyturn:task";

named_enum! {
    pub enum Per {
        Agent = "agent",
        Task = "task",
        Tenant = "tenant",
    }
}

#[derive(Clone, Debug)]
pub struct Budget {
    pub tools: Vec<String>,
    pub limit: BigDecimal,
    pub per: Per,
    pub resets: Option<Crontab>,
}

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

/// An account's entry in the books. It is reset by being out of date, so a reset needs no running gate.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Spending {
    pub spent: BigDecimal,
    /// The first charge of the period, which also tells one period from another.
    pub opened_at: Time,
}

impl Budget {
    pub fn covers(&self, tool: &str) -> bool {
        self.tools.iter().any(|pattern| wildcard_matches(pattern, tool))
    }

    pub fn account<'a>(&'a self, name: &'a str, agent: &'a str, task: &'a str) -> Account<'a> {
        let (agent, task) =
            (Some(agent).filter(|_| self.per != Per::Tenant), Some(task).filter(|_| self.per == Per::Task));
        Account { name, per: self.per, agent, task, limit: &self.limit, resets: self.resets.as_ref() }
    }
}

impl<'a> Account<'a> {
    pub fn of_child_task(agent: &'a str, task: &'a str, limit: &'a BigDecimal) -> Self {
        Self { name: TASK_BUDGET, per: Per::Task, agent: Some(agent), task: Some(task), limit, resets: None }
    }

    pub fn entry(&self, tenant: &str) -> Entry<Spending> {
        books::spending(tenant, self.name, self.agent, self.task)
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

/// A JSON number that is not negative, as exactly the decimal that it is written as.
pub fn amount(value: &Value) -> Option<BigDecimal> {
    let number = value.is_number().then(|| canonical::to_string(value).parse::<BigDecimal>().ok())?;
    number.filter(|number| !number.is_negative())
}
