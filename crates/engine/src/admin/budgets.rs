//! What is spent and left of each budget.

use std::sync::Arc;

use bigdecimal::{BigDecimal, Zero};
use keyturn_base::time::Time;
use keyturn_config::Config;
use keyturn_core::access::overseers_tenant;
use keyturn_core::model::{Action, Document, Evaluated, Refusal, Task};
use keyturn_core::rules::{Budget, Caller, Directory, Per};
use keyturn_core::shared::{Account, Spending, accounts, entries};
use keyturn_store::{ActionRepo, Store, clock, unavailable};

use crate::evaluate::Evaluation;
use crate::runtime::LiveConfig;

const PAGE: usize = 500;

pub struct Balance {
    pub name: String,
    pub per: Per,
    pub agent: Option<String>,
    pub task: Option<String>,
    /// For a budget with an account for each value. It is known for as long as the last action on it is not erased.
    pub value: Option<String>,
    pub limit: BigDecimal,
    pub spent: BigDecimal,
    pub left: BigDecimal,
    /// Under a sliding window, when the oldest charge leaves it.
    pub resets_at: Option<Time>,
    /// What an action that waits would add to `spent`.
    pub to_come: Option<BigDecimal>,
    /// The `cost_unit` of the tools that draw on it, if they all have the same.
    pub unit: Option<String>,
    last_action: Option<String>,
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
    pub(crate) repo: Arc<ActionRepo>,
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
        let mut accounts: Vec<_> = configured.chain(own).map(|account| (account.entry(tenant).key, account)).collect();
        accounts.retain(|(key, _)| key.as_str() > after);
        accounts.sort_by(|(left, _), (right, _)| left.cmp(right));
        let (keys, accounts): (Vec<_>, Vec<_>) = accounts.into_iter().take(PAGE + 1).unzip();
        let mut page: Vec<_> = keys.into_iter().zip(self.balances(tenant, &accounts).await?).collect();
        for (name, budget) in &directory.budgets {
            page.extend(self.balances_of_values(tenant, name, budget, after).await?);
        }
        page.sort_by(|(left, _), (right, _)| left.cmp(right));
        let next = page.get(PAGE).and(page.get(PAGE - 1)).map(|(key, _)| key.clone());
        Ok((self.with_values(page.into_iter().take(PAGE).map(|(_, balance)| balance).collect()).await, next))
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
                let of_values = self.balances_of_values(tenant, name, budget, &after).await?;
                cursor = cursor.or(of_values.get(PAGE).map(|(key, _)| key.clone()));
                ranking.add(of_values.into_iter().map(|(_, balance)| balance).collect());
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
        Ok((self.with_values(ranking.top).await, ranking.seen))
    }

    /// The budgets that an action draws on, for those who may see that action.
    pub async fn budgets_of(&self, action: &Action, document: &Arc<Document>) -> Result<Vec<Balance>, Refusal> {
        let config = self.live.config();
        if !config.directory.budgets.values().any(|budget| budget.covers(&action.tool)) && action.lineage.is_empty() {
            return Ok(Vec::new());
        }
        let charge = Evaluation::again(config.clone(), document.clone()).charge(action.fact_values()).ok();
        let (to_come, holders) = charge.map(|charge| (Some(charge.cost), charge.holders)).unwrap_or_default();
        let to_come = to_come.filter(|_| action.reservation.is_none());
        let balances = self.balances(&action.tenant, &accounts(action, &holders, &config.directory)).await?;
        Ok(balances.into_iter().map(|balance| Balance { to_come: to_come.clone(), ..balance }).collect())
    }

    /// A page and one more of a budget's accounts for values, each with its stored name.
    async fn balances_of_values(
        &self,
        tenant: &str,
        name: &str,
        budget: &Budget,
        after: &str,
    ) -> Result<Vec<(String, Balance)>, Refusal> {
        if budget.per != Per::Value {
            return Ok(Vec::new());
        }
        let (prefix, config) = (entries::values_prefix(tenant, name), self.live.config());
        let rows = self.store.entries_under(&prefix, after, PAGE + 1).await.map_err(unavailable)?;
        let account = budget.account(name, "", "");
        Ok(rows
            .into_iter()
            .map(|(key, value)| (key, balance(&account, serde_json::from_str(&value).ok(), &config)))
            .collect())
    }

    async fn with_values(&self, mut balances: Vec<Balance>) -> Vec<Balance> {
        for balance in balances.iter_mut() {
            let Some(id) = &balance.last_action else { continue };
            let stored = self.repo.find(id).await.ok().flatten();
            balance.value = stored.and_then(|it| it.action.holders.get(&balance.name).cloned());
        }
        balances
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
            Per::Value => Vec::new(),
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
        let (shared, config) = (self.store.shared(&keys).await.map_err(unavailable)?, self.live.config());
        accounts.iter().map(|account| Ok(balance(account, shared.get(&account.entry(tenant))?, &config))).collect()
    }
}

fn balance(account: &Account<'_>, stored: Option<Spending>, config: &Config) -> Balance {
    let (now, last_action) = (clock::now(), stored.as_ref().and_then(|it| it.last_action.clone()));
    let allowance = account.allowance();
    let spending = allowance.current(stored, now);
    let eases_at = account.window.and_then(|window| spending.eases_at(window));
    Balance {
        name: account.name.to_owned(),
        per: account.per,
        agent: account.agent.map(str::to_owned),
        task: account.task.map(str::to_owned),
        value: account.value.map(str::to_owned),
        limit: account.limit.normalized(),
        left: allowance.left(&spending),
        spent: spending.spent.normalized(),
        resets_at: account.resets.and_then(|resets| resets.next_after(now)).or(eases_at),
        to_come: None,
        unit: unit(account, config),
        last_action,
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
