//! The actions that await approval, by their queues.

use keyturn_base::time::Time;

use super::actions::{ActionRow, COLUMNS};
use super::handle::Tables;
use super::listing::{Filter, Page};
use crate::db::Statement;
use crate::error::Result;

/// One step of the index for each queue, however many actions are in it.
const QUEUES: &str = "WITH RECURSIVE found (queue) AS ( \
    SELECT min(queue) FROM actions WHERE tenant = ? AND queue IS NOT NULL UNION ALL \
    SELECT (SELECT min(queue) FROM actions WHERE tenant = ? AND queue > found.queue) FROM found WHERE queue IS NOT NULL) \
    SELECT queue FROM found WHERE queue IS NOT NULL LIMIT 10000";
pub(crate) const BY_EXPIRY: &str = " ORDER BY deadline, seq";

impl Tables {
    pub async fn queues(&self, tenant: &str) -> Result<Vec<String>> {
        let rows = self.database.read(Statement::new(QUEUES).bind(tenant).bind(tenant)).await?;
        rows.iter().map(|row| row.text(0)).collect()
    }

    /// Soonest expiry first, after the action that the filter's cursor names. `until` bounds the expiry.
    pub async fn waiting(&self, tenant: &str, queues: &[String], filter: &Filter) -> Result<Page<ActionRow>> {
        let select = Statement::new("SELECT ").sql(COLUMNS).sql(", seq FROM actions WHERE seq IN (SELECT seq");
        let select =
            queued(select, tenant, queues, filter, filter.cursor).sql(BY_EXPIRY).sql(" LIMIT ?)").sql(BY_EXPIRY);
        self.page(select.bind(filter.limit as i64 + 1), filter.limit).await
    }

    pub async fn count_waiting(&self, tenant: &str, queues: &[String], at_most: i64) -> Result<i64> {
        let select = in_queues(Statement::new("SELECT count(*) FROM (SELECT 1"), tenant, queues, None);
        let rows = self.database.read(select.sql(" LIMIT ?) AS counted").bind(at_most)).await?;
        rows.first().map_or(Ok(0), |row| row.integer(0))
    }
}

/// Adds the table, and the conditions for the actions in these queues that fit a filter and come after a cursor.
pub(crate) fn queued(
    select: Statement,
    tenant: &str,
    queues: &[String],
    filter: &Filter,
    cursor: Option<i64>,
) -> Statement {
    in_queues(select, tenant, queues, filter.until)
        .and("agent || '' = ?", filter.agent.as_deref())
        .and("tool = ?", filter.tool.as_deref())
        .and("(deadline, seq) > (SELECT deadline, seq FROM actions WHERE seq = ?)", cursor)
}

fn in_queues(select: Statement, tenant: &str, queues: &[String], until: Option<Time>) -> Statement {
    let select = select.sql(" FROM actions WHERE tenant = ? AND queue IS NOT NULL AND queue IN ").bind(tenant);
    select.padded_list(queues.iter().map(String::as_str)).and("deadline < ?", until)
}
