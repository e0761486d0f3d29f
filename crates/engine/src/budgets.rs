//! What is spent and left of each budget.

use bigdecimal::{BigDecimal, Zero};
use keyturn_core::action::Action;
use keyturn_core::books;
use keyturn_core::budget::{Account, Per, accounts};
use keyturn_core::directory::{Caller, Directory};
use keyturn_core::refusal::Refusal;
use keyturn_core::task::Task;
use keyturn_core::time::Time;

use crate::brakes::overseers_tenant;
use crate::{Engine, clock, unavailable};

const PAGE: usize = 500;

pub struct Balance {
    pub name: String,
    pub per: Per,
    pub agent: Option<String>,
    pub task: Option<String>,
    pub limit: BigDecimal,
    pub spent: BigDecimal,
    pub left: BigDecimal,
    pub resets_at: Option<Time>,
}

impl Balance {
    pub fn share_left(&self) -> BigDecimal {
        if self.limit.is_zero() { BigDecimal::zero() } else { &self.left / &self.limit }
    }
}

impl Engine {
    /// One page of the tenant's accounts, and the cursor of the next. A budget per task lists the tasks that have spent.
    pub async fn budgets(&self, by: &Caller, cursor: Option<&str>) -> Result<(Vec<Balance>, Option<String>), Refusal> {
        let directory = &self.config().directory;
        let (tenant, after) = (overseers_tenant(directory, by)?, cursor.unwrap_or_default());
        let mut holders = Vec::new();
        for (name, budget) in &directory.budgets {
            let agents = directory.agents.iter().filter(|(_, agent)| agent.tenant == tenant);
            let names = match budget.per {
                Per::Tenant => vec![(String::new(), String::new())],
                Per::Agent => agents.map(|(agent, _)| (agent.clone(), String::new())).collect(),
                Per::Task => self.holders(&books::spending_prefix(tenant, name), after).await?,
            };
            holders.extend(names.into_iter().map(|holder| (name, budget, holder)));
        }
        let children = self.child_budgets(tenant, after).await?;

        let configured = holders.iter().map(|(name, budget, (agent, task))| budget.account(name, agent, task));
        let own = children.iter().map(|(agent, task, limit)| Account::of_child_task(agent, task, limit));
        let mut page: Vec<_> = configured.chain(own).map(|account| (account.entry(tenant).key, account)).collect();
        page.retain(|(key, _)| key.as_str() > after);
        page.sort_by(|(left, _), (right, _)| left.cmp(right));
        let next = page.get(PAGE).and(page.get(PAGE - 1)).map(|(key, _)| key.clone());
        let accounts: Vec<_> = page.into_iter().take(PAGE).map(|(_, account)| account).collect();
        Ok((self.balances(tenant, &accounts).await?, next))
    }

    /// The budgets that an action draws on, for those who may see that action.
    pub async fn budgets_of(&self, action: &Action, directory: &Directory) -> Result<Vec<Balance>, Refusal> {
        self.balances(&action.tenant, &accounts(action, directory)).await
    }

    async fn holders(&self, prefix: &str, after: &str) -> Result<Vec<(String, String)>, Refusal> {
        let entries = self.store().entries_under(prefix, after, PAGE + 1).await.map_err(unavailable)?;
        Ok(entries.iter().filter_map(|(key, _)| split(key, prefix)).collect())
    }

    /// A child task's own account is listed from the task's creation on. Tasks and accounts sort alike.
    async fn child_budgets(&self, tenant: &str, after: &str) -> Result<Vec<(String, String, BigDecimal)>, Refusal> {
        let (accounts, prefix) =
            (books::spending_prefix(tenant, keyturn_core::budget::TASK_BUDGET), books::lineage_prefix(tenant));
        let mut from = after.strip_prefix(&accounts).map(|holder| format!("{prefix}{holder}")).unwrap_or_default();
        let mut found = Vec::new();
        while found.len() <= PAGE {
            let entries = self.store().entries_under(&prefix, &from, PAGE).await.map_err(unavailable)?;
            let Some((last, _)) = entries.last() else { break };
            from = last.clone();
            found.extend(entries.iter().filter_map(|(key, value)| {
                let (agent, task) = split(key, &prefix)?;
                Some((agent, task, serde_json::from_str::<Vec<Task>>(value).ok()?.pop()?.budget?))
            }));
        }
        Ok(found)
    }

    async fn balances(&self, tenant: &str, accounts: &[Account<'_>]) -> Result<Vec<Balance>, Refusal> {
        let keys: Vec<_> = accounts.iter().map(|account| account.entry(tenant).key).collect();
        let (books, now) = (self.store().books(&keys).await.map_err(unavailable)?, clock::now());
        let balance = |account: &Account<'_>| {
            let spending = account.current(books.get(&account.entry(tenant))?, now);
            Ok(Balance {
                name: account.name.to_owned(),
                per: account.per,
                agent: account.agent.map(str::to_owned),
                task: account.task.map(str::to_owned),
                limit: account.limit.normalized(),
                left: account.left(&spending),
                spent: spending.spent.normalized(),
                resets_at: account.resets.and_then(|resets| resets.next_after(now)),
            })
        };
        accounts.iter().map(balance).collect()
    }
}

fn split(key: &str, prefix: &str) -> Option<(String, String)> {
    key.strip_prefix(prefix)?.split_once('/').map(|(agent, task)| (agent.to_owned(), task.to_owned()))
}
