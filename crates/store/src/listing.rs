//! Lists of actions, a page at a time.

use std::ops::ControlFlow;

use keyturn_core::state::State;
use keyturn_core::time::Time;

use crate::actions::{ActionRow, COLUMNS, NEXT_COLUMN};
use crate::statement::Statement;
use crate::{Result, Store};

/// A page of large actions ends early.
const MAX_PAGE_BYTES: usize = 16 << 20;
const HISTORY_PAGE: usize = 500;
/// Word for word the condition of the index `actions_stopped`.
const STOPPED: &str =
    " AND state IN ('failed', 'returned', 'expired', 'blocked', 'rejected', 'cancelled', 'superseded')";
const NOT_FINAL: &str = " AND is_open = 1 AND state IN \
    ('awaiting_approval', 'awaiting_signals', 'deferred', 'awaiting_claim', 'ready', 'executing', 'in_doubt')";
const MAX_SEARCH_WORDS: usize = 8;

#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub state: Option<State>,
    pub tool: Option<String>,
    pub agent: Option<String>,
    pub task: Option<String>,
    /// Only those that are not final.
    pub open: bool,
    /// Only those with an alarm.
    pub alarm: bool,
    /// Only those that asked for approval, and no longer wait for it.
    pub decided: bool,
    /// Words that must all occur in its arguments or names, or else its id.
    pub search: Option<String>,
    pub since: Option<Time>,
    /// Exclusive.
    pub until: Option<Time>,
    pub cursor: Option<i64>,
    /// Only those stored before the action with this id.
    pub before: Option<String>,
    pub limit: usize,
}

/// Which of a tenant's actions a caller may be shown.
#[derive(Debug)]
pub enum Sight<'a> {
    All,
    Agent(&'a str),
    Task { agent: &'a str, task: &'a str },
    Person { name: &'a str, groups: Vec<&'a str>, owned_agents: Vec<&'a str> },
}

#[derive(Debug)]
pub struct Page<T> {
    pub items: Vec<T>,
    pub next: Option<i64>,
}

impl Store {
    pub async fn list(&self, tenant: &str, sight: &Sight<'_>, filter: &Filter) -> Result<Page<ActionRow>> {
        self.page(select(tenant, sight, filter), filter.limit).await
    }

    /// Every tenant's actions after a cursor, oldest first. The first cursor is 0.
    pub async fn history(&self, cursor: i64) -> Result<Page<ActionRow>> {
        let select =
            Statement::new("SELECT ").sql(COLUMNS).sql(", seq FROM actions WHERE seq > ? ORDER BY seq LIMIT ?");
        self.page(select.bind(cursor).bind(HISTORY_PAGE as i64 + 1), HISTORY_PAGE).await
    }

    /// How many open actions are in each state, and when the oldest of them was proposed.
    pub async fn depths(&self) -> Result<Vec<(String, i64, Option<Time>)>> {
        let select = Statement::new(
            "SELECT open.state, total, created_at FROM actions JOIN (SELECT state, count(*) AS total, min(seq) AS first \
             FROM actions WHERE is_open = 1 GROUP BY state) AS open ON seq = first",
        );
        self.database.read(select).await?.iter().map(|row| Ok((row.text(0)?, row.integer(1)?, row.time(2)?))).collect()
    }

    pub async fn count_alarms(&self) -> Result<i64> {
        let rows = self.database.read(Statement::new("SELECT count(*) FROM actions WHERE alarm = 1")).await?;
        rows.first().map_or(Ok(0), |row| row.integer(0))
    }

    pub async fn count(&self) -> Result<i64> {
        self.database
            .read(Statement::new("SELECT count(*) FROM actions"))
            .await?
            .first()
            .map_or(Ok(0), |row| row.integer(0))
    }

    pub(crate) async fn page(&self, select: Statement, limit: usize) -> Result<Page<ActionRow>> {
        let mut page = Page { items: Vec::new(), next: None };
        let (mut bytes, mut last_seq) = (0, None);
        let take = |row| {
            if page.items.len() == limit || bytes > MAX_PAGE_BYTES {
                page.next = last_seq;
                return Ok(ControlFlow::Break(()));
            }
            let item = ActionRow::read(&row)?;
            bytes += item.size();
            last_seq = Some(row.integer(NEXT_COLUMN)?);
            page.items.push(item);
            Ok(ControlFlow::Continue(()))
        };
        self.database.scan(select, take).await?;
        Ok(page)
    }
}

impl Filter {
    pub(crate) fn by_content(&self, select: Statement) -> Statement {
        let select = select.and("tool = ?", self.tool.as_deref());
        let Some(search) = self.search.as_deref().map(|search| search.trim().to_lowercase()) else { return select };
        let select = select.sql(" AND (id || '' = ? OR (1 = 1").bind(search.as_str());
        let words = search.split_whitespace().take(MAX_SEARCH_WORDS);
        words.fold(select, |select, word| select.and("replace(words, ?, '') <> words", Some(word))).sql("))")
    }
}

fn select(tenant: &str, sight: &Sight<'_>, filter: &Filter) -> Statement {
    let is_open = filter.state.is_some_and(|state| !state.is_final());
    let is_stopped = filter.state.is_some_and(|state| state.is_final() && state != State::Succeeded);
    // Every agent has a task of this name, so the agent's index is the narrower.
    let has_agent = filter.agent.is_some() || matches!(sight, Sight::Agent(_));
    let is_common_task = has_agent && filter.task.as_deref() == Some("default");
    // The concatenation keeps the planner off an index where a narrower one fits.
    let by_task = if is_common_task { "task || '' = ?" } else { "task = ?" };
    let is_narrowed = is_open || is_stopped || (filter.task.is_some() && !is_common_task);
    let by_agent = if is_narrowed { "agent || '' = ?" } else { "agent = ?" };
    let select = Statement::new("SELECT ")
        .sql(COLUMNS)
        .sql(", seq FROM actions WHERE tenant = ?")
        .bind(tenant)
        .and(if is_open { "is_open = 1 AND state = ?" } else { "state = ?" }, filter.state.map(State::as_str))
        .and(by_agent, filter.agent.as_deref())
        .and(by_task, filter.task.as_deref())
        .sql(if is_stopped { STOPPED } else { "" })
        .sql(if filter.open { NOT_FINAL } else { "" })
        .and("seq < (SELECT seq FROM actions WHERE id = ?)", filter.before.as_deref())
        .and("created_at >= ?", filter.since)
        .and("created_at < ?", filter.until)
        .sql(if filter.alarm { " AND alarm = 1" } else { "" })
        .sql(if filter.decided {
            " AND audience IS NOT NULL AND queue IS NULL AND replace(audience, '|group:', '') <> audience"
        } else {
            ""
        })
        .and("seq < ?", filter.cursor);
    let select = filter.by_content(select);
    let select = match sight {
        Sight::All => select,
        Sight::Agent(name) => select.and(by_agent, Some(*name)),
        Sight::Task { agent, task } => select
            .and(by_agent, Some(*agent))
            .and("replace(audience, ?, '') <> audience", Some(format!("|task:{task}|"))),
        Sight::Person { name, groups, owned_agents } => {
            let members = groups.iter().map(|group| format!("|group:{group}|")).chain([format!("|person:{name}|")]);
            let asked =
                if owned_agents.is_empty() && !is_open && !filter.decided { " AND audience IS NOT NULL" } else { "" };
            let select = select.sql(asked).sql(" AND (agent || '' IN ").list(owned_agents.iter().copied());
            // Unlike LIKE, this is an exact test for a substring on every database.
            members
                .fold(select, |select, member| select.sql(" OR replace(audience, ?, '') <> audience").bind(member))
                .sql(")")
        }
    };
    select.sql(" ORDER BY seq DESC LIMIT ?").bind(filter.limit as i64 + 1)
}
