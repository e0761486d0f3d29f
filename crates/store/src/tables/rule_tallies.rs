//! The figures of each rule. They change in the commit that changes an action, so none is counted twice or missed.

use std::collections::BTreeMap;

use keyturn_base::time::Time;
use keyturn_core::model::Action;
use keyturn_core::tally::{Mark, Measure, marks, matched_rules};

use super::actions::ActionRow;
use super::counts::by_counted_index;
use super::handle::Tables;
use super::listing::Page;
use crate::db::{Insert, Statement};
use crate::error::Result;

const PAGE: usize = 256;

/// The hour in which actions were proposed, and what is counted of them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tallied {
    pub hour: Time,
    pub tenant: String,
    pub rule: String,
    pub measure: Measure,
    pub seconds: i64,
}

impl Tallied {
    /// What a step adds and takes away.
    pub fn changes(before: Option<&Action>, after: &Action) -> Vec<(Self, i64)> {
        // The time of an answer is that of the step which ended the action, whatever follows.
        if before.is_some_and(|it| it.state().is_final()) {
            return Vec::new();
        }
        let (old, new) = (before.map(marks).unwrap_or_default(), marks(after));
        let of = |&(rule, measure, seconds): &Mark<'_>| Self {
            hour: after.created_at.start_of_hour(),
            tenant: after.tenant.clone(),
            rule: rule.to_owned(),
            measure,
            seconds,
        };
        new.difference(&old).map(|it| (of(it), 1)).chain(old.difference(&new).map(|it| (of(it), -1))).collect()
    }
}

/// For the column `rules`.
pub(crate) fn column(action: &Action) -> Option<String> {
    let rules = matched_rules(action);
    (!rules.is_empty()).then(|| rules.into_iter().fold("|".to_owned(), |all, rule| all + rule + "|"))
}

pub(crate) fn add<'a>(run: i64, changes: impl IntoIterator<Item = &'a (Tallied, i64)>) -> Insert {
    let mut sums = BTreeMap::<_, i64>::new();
    changes.into_iter().for_each(|(tallied, change)| *sums.entry(tallied).or_default() += change);
    let rows = sums.into_iter().map(|(it, total)| {
        let [tenant, rule, measure] = [it.tenant.as_str(), it.rule.as_str(), it.measure.as_str()].map(Into::into);
        [it.hour.into(), tenant, rule, measure, it.seconds.into(), run.into(), total.into()]
    });
    Insert::new("rule_tallies (hour, tenant, rule, measure, seconds, run, total)", "?, ?, ?, ?, ?, ?, ?", rows)
        .on_conflict(
            "ON CONFLICT (hour, tenant, rule, measure, seconds, run) \
         DO UPDATE SET total = rule_tallies.total + excluded.total",
        )
}

impl Tables {
    /// From an hour on, of one tenant or of all. Waits are summed over the hours, and so is all else unless `by_hour`.
    pub async fn rule_tallies(&self, tenant: Option<&str>, since: Time, by_hour: bool) -> Result<Vec<(Tallied, i64)>> {
        let select = Statement::new("SELECT ")
            .sql(if by_hour { "CASE WHEN measure = 'waited' THEN 0 ELSE hour END" } else { "CAST(0 AS BIGINT)" })
            .sql(", tenant, rule, measure, seconds, CAST(sum(total) AS BIGINT) FROM rule_tallies WHERE hour >= ?")
            .bind(since)
            .and("tenant = ?", tenant);
        let mut found = Vec::new();
        for row in self.database.read(select.sql(" GROUP BY 1, 2, 3, 4, 5")).await? {
            let Some(measure) = Measure::named(&row.text(3)?) else { continue };
            let (hour, seconds) = (Time(row.integer(0)?), row.integer(4)?);
            found.push((Tallied { hour, tenant: row.text(1)?, rule: row.text(2)?, measure, seconds }, row.integer(5)?));
        }
        Ok(found)
    }

    /// A tenant's actions that were proposed in a period, in their order. `None` if there are more than `at_most`.
    pub async fn proposed_in(
        &self,
        tenant: &str,
        [since, until]: [Time; 2],
        at_most: usize,
    ) -> Result<Option<Vec<i64>>> {
        let select = by_counted_index(Statement::new("SELECT seq FROM actions WHERE tenant = ?").bind(tenant));
        let select = select.sql(" AND created_at >= ? AND created_at < ? LIMIT ?").bind(since).bind(until);
        let rows = self.database.read(select.bind(at_most as i64 + 1)).await?;
        let mut places = rows.iter().map(|row| row.integer(0)).collect::<Result<Vec<_>>>()?;
        places.sort_unstable();
        Ok(Some(places).filter(|it| it.len() <= at_most))
    }

    /// The first few of the actions in these places, which are in order, and how many places that has used.
    pub async fn first_at(&self, places: &[i64]) -> Result<(Vec<ActionRow>, usize)> {
        let places = &places[..places.len().min(PAGE)];

        let Page { items, next, .. } = self.rows_at(places, " ORDER BY seq").await?;
        Ok((items, next.map_or(places.len(), |last| places.partition_point(|it| *it <= last))))
    }
}
