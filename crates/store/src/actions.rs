//! The actions table.

use bytes::Bytes;
use keyturn_core::action::Action;
use keyturn_core::state::State;
use keyturn_core::time::Time;

use crate::driver::Row;
use crate::statement::Statement;
use crate::{Result, Store};

pub const COLUMNS: &str = "version, due_at, data, document, result";

/// What is stored of an action, apart from the copies that serve to find it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ActionRow {
    /// Counts commits. 0 is an action that has not been stored.
    pub version: i64,
    pub due_at: Option<Time>,
    pub data: Bytes,
    pub document: Bytes,
    pub result: Option<Bytes>,
    /// Empty in a list.
    pub record: Bytes,
}

impl ActionRow {
    /// Reads `COLUMNS`.
    pub(crate) fn read(row: &Row) -> Result<Self> {
        Ok(Self {
            version: row.integer(0)?,
            due_at: row.time(1)?,
            data: row.blob(2)?.unwrap_or_default(),
            document: row.blob(3)?.unwrap_or_default(),
            result: row.blob(4)?,
            record: Bytes::new(),
        })
    }

    pub(crate) fn size(&self) -> usize {
        self.data.len() + self.document.len() + self.result.as_ref().map_or(0, Bytes::len) + self.record.len()
    }
}

pub fn upsert<'a>(actions: impl IntoIterator<Item = (&'a Action, &'a ActionRow)>) -> Statement {
    Statement::new(
        "INSERT INTO actions (id, tenant, agent, task, tool, created_at, version, state, is_open, due_at, audience, \
         data, document, result, record) VALUES ",
    )
    .each(actions, |statement, (action, row)| {
        statement
            .sql("(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")
            .bind(action.id.as_str())
            .bind(action.tenant.as_str())
            .bind(action.agent.as_str())
            .bind(action.task.as_str())
            .bind(action.tool.as_str())
            .bind(action.created_at)
            .bind(row.version)
            .bind(action.state.as_str())
            .bind(!action.sealed)
            .bind(row.due_at)
            .bind(audience(action))
            .bind(row.data.clone())
            // The document never changes, so only the first write carries it.
            .bind(if row.version == 1 { row.document.clone() } else { Bytes::new() })
            .bind(row.result.clone())
            .bind(row.record.clone())
    })
    .sql(
        " ON CONFLICT (id) DO UPDATE SET version = excluded.version, state = excluded.state, is_open = excluded.is_open, \
         due_at = excluded.due_at, audience = excluded.audience, data = excluded.data, result = excluded.result, \
         record = excluded.record",
    )
}

fn audience(action: &Action) -> Option<String> {
    action.approval.as_ref()?;
    let groups = action.approval_rules().map(|rule| format!("group:{}|", rule.group));
    let voters = action.voters.iter().map(|person| format!("person:{person}|"));
    Some(format!("|{}", groups.chain(voters).collect::<String>()))
}

impl Store {
    pub async fn action(&self, id: &str) -> Result<Option<ActionRow>> {
        let select = Statement::new("SELECT ").sql(COLUMNS).sql(", record FROM actions WHERE id = ?").bind(id);
        let read = |row: &Row| Ok(ActionRow { record: row.blob(5)?.unwrap_or_default(), ..ActionRow::read(row)? });
        self.database.read(select).await?.first().map(read).transpose()
    }

    /// The actions that are due soonest, whether or not their time has come.
    pub async fn next_due(&self, limit: i64) -> Result<Vec<(String, Time)>> {
        let select = Statement::new("SELECT id, due_at FROM actions WHERE due_at IS NOT NULL ORDER BY due_at LIMIT ?");
        let rows = self.database.read(select.bind(limit)).await?;
        rows.iter().map(|row| Ok((row.text(0)?, row.time(1)?.unwrap_or_default()))).collect()
    }

    /// Sets aside an action that cannot be stepped, so that it holds up no other.
    pub async fn postpone(&self, id: &str, until: Time) -> Result<()> {
        let update = Statement::new("UPDATE actions SET due_at = ? WHERE id = ? AND due_at IS NOT NULL");
        self.database.write(update.bind(until).bind(id)).await.map(drop)
    }

    /// For a gate that knows itself to be alone: whatever was under way when it last ran has been lost.
    pub async fn expire_leases(&self, now: Time) -> Result<u64> {
        let update = Statement::new("UPDATE actions SET due_at = ? WHERE is_open = 1 AND state IN ").bind(now);
        self.database.write(update.list([State::Executing.as_str(), State::InDoubt.as_str()])).await
    }
}
