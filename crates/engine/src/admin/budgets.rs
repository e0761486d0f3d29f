//! What is spent and left of each budget.

use std::sync::Arc;

use bigdecimal::{BigDecimal, Zero};
use keyturn_base::time::Time;
use keyturn_config::Config;
use keyturn_core::access::overseers_tenant;
use keyturn_core::model::{Action, Refusal, Task};
use keyturn_core::rules::{Budget, Caller, Directory, Per};
use keyturn_core::shared::{Account, accounts, entries};
use keyturn_store::{Store, clock, unavailable};

use crate::runtime::LiveConfig;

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
    /// The `cost_unit` of the tools that draw on it, if they all have the same.
    pub unit: Option<String>,
}

impl Balance {
    pub fn share_left(&self) -> BigDecimal {
        if self.limit.is_zero() { BigDecimal::zero() } else { &self.left / &self.limit }
    }
}

/// The accounts with the least left of their limits, among all that it has been shown.
struct Ranking {
    top: Vec<Balance>,
    limit: usize,
    seen: usize,
}

impl Ranking {
    fn add(&mut self, balances: Vec<Balance>) {
        self.seen += balances.len();
        self.top.extend(balances);
        self.top.sort_by_cached_key(Balance::share_left);
        self.top.truncate(self.limit);
    }
}

/// Shows what is spent of each budget.
pub struct Budgets {
    pub(crate) live: Arc<LiveConfig>,
    pub(crate) store: Store,
}

impl Budgets {
    /// One page of the tenant's accounts, and the cursor of the next. A budget per task lists the tasks that have spent.
    pub async fn budgets(&self, by: &Caller, cursor: Option<&str>) -> Result<(Vec<Balance>, Option<String>), Refusal> {
        let directory = &self.live.config().directory;
        let (tenant, after) = (overseers_tenant(directory, by)?, cursor.unwrap_or_default());
        let mut holders = Vec::new();
        for (name, budget) in &directory.budgets {
            let names = self.holders(directory, tenant, name, budget, after).await?;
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

    /// The tenant's accounts with the least left of their limits, and how many accounts it has in all.
    pub async fn most_used_budgets(&self, by: &Caller, limit: usize) -> Result<(Vec<Balance>, usize), Refusal> {
        let directory = &self.live.config().directory;
        let tenant = overseers_tenant(directory, by)?;
        let mut ranking = Ranking { top: Vec::new(), limit, seen: 0 };
        for (name, budget) in &directory.budgets {
            let mut cursor = Some(String::new());
            while let Some(after) = cursor {
                let holders = self.holders(directory, tenant, name, budget, &after).await?;
                let accounts: Vec<_> = holders.iter().map(|(agent, task)| budget.account(name, agent, task)).collect();
                cursor = cursor_after(&accounts, tenant).filter(|_| budget.per == Per::Task);
                ranking.add(self.balances(tenant, &accounts).await?);
            }
        }
        let mut cursor = Some(String::new());
        while let Some(after) = cursor {
            let children = self.child_budgets(tenant, &after).await?;
            let accounts: Vec<_> =
                children.iter().map(|(agent, task, limit)| Account::of_child_task(agent, task, limit)).collect();
            cursor = cursor_after(&accounts, tenant);
            ranking.add(self.balances(tenant, &accounts).await?);
        }
        Ok((ranking.top, ranking.seen))
    }

    /// The budgets that an action draws on, for those who may see that action.
    pub async fn budgets_of(&self, action: &Action, directory: &Directory) -> Result<Vec<Balance>, Refusal> {
        self.balances(&action.tenant, &accounts(action, directory)).await
    }

    /// Each holder's agent and task. Those of a budget per task come a page and one more at a time.
    async fn holders(
        &self,
        directory: &Directory,
        tenant: &str,
        name: &str,
        budget: &Budget,
        after: &str,
    ) -> Result<Vec<(String, String)>, Refusal> {
        Ok(match budget.per {
            Per::Tenant => vec![(String::new(), String::new())],
            Per::Agent => {
                let agents = directory.agents.iter().filter(|(_, agent)| agent.tenant == tenant);
                agents.map(|(agent, _)| (agent.clone(), String::new())).collect()
            }
            Per::Task => {
                let prefix = entries::spending_prefix(tenant, name);
                let entries = self.store.entries_under(&prefix, after, PAGE + 1).await.map_err(unavailable)?;
                entries.iter().filter_map(|(key, _)| split(key, &prefix)).collect()
            }
        })
    }

    /// A child task's own account is listed from the task's creation on. Tasks and accounts sort alike.
    async fn child_budgets(&self, tenant: &str, after: &str) -> Result<Vec<(String, String, BigDecimal)>, Refusal> {
        let (accounts, prefix) =
            (entries::spending_prefix(tenant, keyturn_core::shared::TASK_BUDGET), entries::lineage_prefix(tenant));
        let mut from = after.strip_prefix(&accounts).map(|holder| format!("{prefix}{holder}")).unwrap_or_default();
        let mut found = Vec::new();
        while found.len() <= PAGE {
            let entries = self.store.entries_under(&prefix, &from, PAGE).await.map_err(unavailable)?;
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
        let (shared, now) = (self.store.shared(&keys).await.map_err(unavailable)?, clock::now());
        let config = self.live.config();
        let balance = |account: &Account<'_>| {
            let spending = account.current(shared.get(&account.entry(tenant))?, now);
            Ok(Balance {
                name: account.name.to_owned(),
                per: account.per,
                agent: account.agent.map(str::to_owned),
                task: account.task.map(str::to_owned),
                limit: account.limit.normalized(),
                left: account.left(&spending),
                spent: spending.spent.normalized(),
                resets_at: account.resets.and_then(|resets| resets.next_after(now)),
                unit: unit(account, &config),
            })
        };
        accounts.iter().map(balance).collect()
    }
}

/// `None` after the last batch, which is no longer than a page.
fn cursor_after(accounts: &[Account<'_>], tenant: &str) -> Option<String> {
    accounts.last().filter(|_| accounts.len() > PAGE).map(|account| account.entry(tenant).key)
}

/// A child task's own account is drawn on by whatever its agent may call.
fn unit(account: &Account<'_>, config: &Config) -> Option<String> {
    let directory = &config.directory;
    let agent = account.agent.and_then(|name| directory.agents.get(name));
    let draws_on_it = |tool: &str| match directory.budgets.get(account.name) {
        Some(budget) => budget.covers(tool),
        None => agent.is_some_and(|agent| agent.is_granted(tool)),
    };
    let mut units = config.tools.iter().filter(|(name, _)| draws_on_it(name)).map(|(_, tool)| &tool.cost_unit);
    let first = units.next()?;
    if units.all(|unit| unit == first) { first.clone() } else { None }
}

fn split(key: &str, prefix: &str) -> Option<(String, String)> {
    key.strip_prefix(prefix)?.split_once('/').map(|(agent, task)| (agent.to_owned(), task.to_owned()))
}
