//! How many actions there are.

use std::collections::BTreeMap;

use keyturn_base::time::Time;
use keyturn_core::model::State;

use super::handle::Tables;
use super::listing::{Filter, Visibility, fitting};
use crate::db::Statement;
use crate::error::Result;

#[derive(Debug, Default)]
pub struct Counts {
    /// Only the states that some action is in.
    pub by_state: BTreeMap<State, i64>,
    /// False where a search ran out of time, so that there may be more.
    pub is_whole: bool,
}

impl Counts {
    pub(crate) fn add(&mut self, state: &str, count: i64) {
        if let Some(state) = State::named(state) {
            *self.by_state.entry(state).or_default() += count;
        }
    }
}

impl Tables {
    /// The filter's cursor, limit and search play no part.
    pub async fn count_by_state(&self, tenant: &str, filter: &Filter) -> Result<Counts> {
        let select = fitting(Statement::new("SELECT state, count(*)"), tenant, &Visibility::All, filter);
        let has_narrower_index = filter.agent.is_some()
            || filter.task.is_some()
            || filter.open
            || filter.alarm
            || filter.unacknowledged
            || filter.decided;
        let select = if has_narrower_index { select } else { by_counted_index(select) };
        let mut counts = Counts { is_whole: true, ..Counts::default() };
        for row in self.database.read(select.sql(" GROUP BY state")).await? {
            counts.add(&row.text(0)?, row.integer(1)?);
        }
        Ok(counts)
    }

    /// How many open actions are in each state, and when the oldest of them was proposed.
    pub async fn depths(&self) -> Result<Vec<(String, i64, Option<Time>)>> {
        let select = Statement::new(
            "SELECT open.state, total, created_at FROM actions JOIN (SELECT state, count(*) AS total, min(seq) AS first \
             FROM actions WHERE is_open = 1 GROUP BY state) AS open ON seq = first",
        );
        self.database.read(select).await?.iter().map(|row| Ok((row.text(0)?, row.integer(1)?, row.time(2)?))).collect()
    }

    pub async fn count(&self) -> Result<i64> {
        let rows = self.database.read(Statement::new("SELECT count(*) FROM actions")).await?;
        rows.first().map_or(Ok(0), |row| row.integer(0))
    }
}

/// Word for word the condition of `actions_counted`. With every state named, the index goes straight to a period.
pub(crate) fn by_counted_index(select: Statement) -> Statement {
    select.sql(" AND state <> '' AND state IN ").list(State::ALL.iter().map(|state| state.as_str()))
}
