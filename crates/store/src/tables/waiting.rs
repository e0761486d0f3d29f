//! The inbox's lists and counts, from the table of who is asked.

use keyturn_core::asked::{ASKED_PARTIES, Reader, is_owner};

use super::actions::{ActionRow, COLUMNS};
use super::handle::Tables;
use super::listing::{Filter, Page};
use crate::db::Statement;
use crate::error::Result;

pub(crate) const BY_EXPIRY: &str = " ORDER BY deadline, seq";
const IN_ACTIONS: &str = " FROM actions WHERE seq IN (SELECT action_seq";
/// Quick to sort.
const FEW: i64 = 2000;
/// Below SQLite's limit on the parts of a union.
const MAX_RANGES: usize = 400;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tab {
    /// It lacks the reader's approval.
    Mine,
    /// It waits, and they may see it, but it does not wait for them.
    Others,
    Both,
}

/// Which of a tab's actions a statement is about.
#[derive(Clone, Copy)]
pub(crate) enum Part {
    /// At least this many, after the action that a cursor names.
    Next {
        cursor: Option<i64>,
        count: usize,
    },
    Only(i64),
}

impl Tables {
    /// Soonest expiry first, after the action that the filter's cursor names. `until` bounds the expiry.
    pub async fn waiting(&self, reader: &Reader, tab: Tab, filter: &Filter) -> Result<Page<ActionRow>> {
        let select = Statement::new("SELECT ").sql(COLUMNS).sql(", seq");
        let select = match excepted(reader, tab) {
            Some(excepted) if self.count_waiting(reader, tab, FEW).await? < FEW => {
                let few = asking_others(select.sql(IN_ACTIONS), reader, excepted);
                after(fitting(few, filter), filter.cursor).sql(")")
            }
            _ => in_tab(select, reader, tab, filter, Part::Next { cursor: filter.cursor, count: filter.limit + 1 }),
        };
        self.page(select.sql(BY_EXPIRY).sql(" LIMIT ?").bind(filter.limit as i64 + 1), filter.limit).await
    }

    pub async fn count_waiting(&self, reader: &Reader, tab: Tab, at_most: i64) -> Result<i64> {
        let select = Statement::new("SELECT count(*) FROM (SELECT DISTINCT action_seq");
        let select = match excepted(reader, tab) {
            Some(excepted) => asking_others(select, reader, excepted),
            None => rows_of_tab(select, reader, tab),
        };
        let rows = self.database.read(select.sql(" LIMIT ?) AS counted").bind(at_most)).await?;
        rows.first().map_or(Ok(0), |row| row.integer(0))
    }
}

/// Adds the table of actions, and the condition for those in a tab that fit a filter.
pub(crate) fn in_tab(select: Statement, reader: &Reader, tab: Tab, filter: &Filter, part: Part) -> Statement {
    let select = fitting(rows_of_tab(select.sql(IN_ACTIONS), reader, tab), filter);
    match part {
        Part::Only(seq) => select
            .sql(" AND deadline = (SELECT deadline FROM actions WHERE seq = ?) AND action_seq = ?)")
            .bind(seq)
            .bind(seq),
        Part::Next { cursor, count } => {
            // An action has a row for each party of the reader's that it concerns, and only one of those is an owner.
            let repeats = parties(reader, tab).filter(|party| !is_owner(party)).count() + 1;
            after(select, cursor).sql(" ORDER BY deadline, action_seq LIMIT ?)").bind((count * repeats) as i64)
        }
    }
}

fn fitting(select: Statement, filter: &Filter) -> Statement {
    select
        .and("deadline < ?", filter.until)
        .and("agent = ?", filter.agent.as_deref())
        .and("tool = ?", filter.tool.as_deref())
}

fn after(select: Statement, cursor: Option<i64>) -> Statement {
    select.and("(deadline, action_seq) > (SELECT deadline, seq FROM actions WHERE seq = ?)", cursor)
}

fn parties(reader: &Reader, tab: Tab) -> impl Iterator<Item = &str> {
    let asked = reader.asked.iter().filter(move |_| tab != Tab::Others);
    asked.chain(reader.watching.iter().filter(move |_| tab != Tab::Mine)).map(String::as_str)
}

fn rows_of_tab(select: Statement, reader: &Reader, tab: Tab) -> Statement {
    let select = concerning(select.sql(" FROM asked AS tie"), reader, tab);
    if tab == Tab::Others { not_theirs(select.sql(" AND"), reader) } else { select }
}

/// `Some` where the tab's own rows would lead past every action that waits for the reader.
fn excepted(reader: &Reader, tab: Tab) -> Option<&[String]> {
    reader.excepted.as_deref().filter(|_| tab == Tab::Others && (1..MAX_RANGES).contains(&reader.asked.len()))
}

/// The same actions in no order, from the ranges of parties between the reader's own.
fn asking_others(select: Statement, reader: &Reader, excepted: &[String]) -> Statement {
    const ROWS: &str = "SELECT deadline, action_seq, agent, tool FROM asked WHERE tenant = ? AND party";
    let (tenant, [first, last]) = (reader.tenant.as_str(), ASKED_PARTIES);
    let bounds: Vec<_> = [first].into_iter().chain(reader.asked.iter().map(String::as_str)).chain([last]).collect();
    let own = select.sql(" FROM (").sql(ROWS).sql(" IN ").bind(tenant).list(excepted.iter().map(String::as_str));
    let all = bounds.windows(2).fold(own, |select, range| {
        select.sql(" UNION ALL ").sql(ROWS).sql(" > ? AND party < ?").bind(tenant).bind(range[0]).bind(range[1])
    });
    not_theirs(all.sql(") AS tie WHERE"), reader)
}

/// The offset makes PostgreSQL look each one up by its key. With no statistics yet, it would compare all pairs.
fn not_theirs(select: Statement, reader: &Reader) -> Statement {
    concerning(select.sql(" NOT EXISTS (SELECT 1 FROM asked"), reader, Tab::Mine)
        .sql(" AND deadline = tie.deadline AND action_seq = tie.action_seq LIMIT 1 OFFSET 0)")
}

fn concerning(select: Statement, reader: &Reader, tab: Tab) -> Statement {
    let select = select.sql(" WHERE tenant = ? AND party IN ").bind(reader.tenant.as_str()).list(parties(reader, tab));
    // Unlike LIKE, this is an exact test for a substring on every database.
    let select = select.and("replace(except_people, ?, '') = except_people", Some(format!("|{}|", reader.name)));
    match reader.owned_agents.as_slice() {
        [] => select,
        owned => select.sql(" AND (except_owner = 0 OR agent NOT IN ").list(owned.iter().map(String::as_str)).sql(")"),
    }
}
