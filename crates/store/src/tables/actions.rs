//! The actions table.

use std::time::Duration;

use bytes::Bytes;
use keyturn_base::time::Time;
use keyturn_core::model::{Action, Code, State};
use keyturn_core::queue::Queue;

use super::handle::Tables;
use crate::db::{Row, Statement};
use crate::error::Result;

pub const COLUMNS: &str = "version, due_at, data, document, result, alarm, erasure, acknowledgement";
/// The place of whatever is selected after `COLUMNS`.
pub const NEXT_COLUMN: usize = 8;

/// What is stored of an action, apart from the copies that serve to find it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ActionRow {
    /// Counts commits. 0 is an action that has not been stored.
    pub version: i64,
    pub due_at: Option<Time>,
    pub alarm: bool,
    pub data: Bytes,
    pub document: Bytes,
    pub result: Option<Bytes>,
    /// Empty in a list.
    pub record: Bytes,
    pub erasure: Option<String>,
    /// Only `Store::acknowledge` writes it.
    pub acknowledgement: Option<String>,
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
            alarm: row.integer(5)? == 1,
            erasure: row.optional_text(6)?,
            acknowledgement: row.optional_text(7)?,
            ..Self::default()
        })
    }

    pub(crate) fn size(&self) -> usize {
        self.data.len() + self.document.len() + self.result.as_ref().map_or(0, Bytes::len) + self.record.len()
    }
}

pub fn upsert<'a>(actions: impl IntoIterator<Item = (&'a Action, &'a ActionRow)>) -> Statement {
    Statement::new(
        "INSERT INTO actions (id, tenant, agent, task, tool, created_at, version, state, code, is_open, due_at, alarm, audience, \
         queue, deadline, predecessor, data, document, result, record) VALUES ",
    )
    .each(actions, |statement, (action, row)| {
        statement
            .sql("(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")
            .bind(action.id.as_str())
            .bind(action.tenant.as_str())
            .bind(action.agent.as_str())
            .bind(action.task.as_str())
            .bind(action.tool.as_str())
            .bind(action.created_at)
            .bind(row.version)
            .bind(action.state.as_str())
            .bind(action.code.as_str())
            .bind(!action.sealed)
            .bind(row.due_at)
            .bind(row.alarm)
            .bind(audience(action))
            .bind(Queue::of(action).map(|queue| serde_json::json!(queue).to_string()))
            .bind(action.deadline())
            .bind(action.predecessor.as_deref())
            .bind(row.data.clone())
            // The document never changes, so only the first write carries it.
            .bind(if row.version == 1 { row.document.clone() } else { Bytes::new() })
            .bind(row.result.clone())
            .bind(row.record.clone())
    })
    .sql(
        " ON CONFLICT (id) DO UPDATE SET version = excluded.version, state = excluded.state, is_open = excluded.is_open, \
         due_at = excluded.due_at, audience = excluded.audience, data = excluded.data, result = excluded.result, \
         code = excluded.code, alarm = excluded.alarm, record = excluded.record, claimed_until = 0, \
         queue = excluded.queue, deadline = excluded.deadline \
         WHERE actions.version = excluded.version - 1",
    )
}

/// Makes the open actions with these codes due.
#[derive(Clone, Debug)]
pub struct Wake {
    pub tenant: Option<String>,
    pub codes: Vec<Code>,
    /// Only those that this person has voted on.
    pub voter: Option<String>,
    pub at: Time,
}

impl Wake {
    /// The version rises, so that a step which began before cannot write the old due time back.
    pub(crate) fn statement(&self) -> Statement {
        let open = State::ALL.iter().filter(|state| !state.is_final()).map(|state| state.as_str());
        Statement::new(
            "UPDATE actions SET due_at = ?, version = version + 1, claimed_until = 0 WHERE is_open = 1 AND state IN ",
        )
        .bind(self.at)
        .list(open)
        .sql(" AND code IN ")
        .list(self.codes.iter().map(|code| code.as_str()))
        .and("tenant || '' = ?", self.tenant.as_deref())
        .and("replace(audience, ?, '') <> audience", self.voter.as_ref().map(|name| format!("|person:{name}|")))
    }
}

fn audience(action: &Action) -> Option<String> {
    let tasks = action.lineage.iter().map(|task| format!("task:{}|", task.id));
    let groups = action.needs().flat_map(|need| need.groups()).map(|group| format!("group:{group}|"));
    let voters = action.voters.iter().map(|person| format!("person:{person}|"));
    let members: String = groups.chain(voters).chain(tasks).collect();
    (!members.is_empty()).then(|| format!("|{members}"))
}

impl Tables {
    pub async fn action(&self, id: &str) -> Result<Option<ActionRow>> {
        let select = Statement::new("SELECT ").sql(COLUMNS).sql(", record FROM actions WHERE id = ?").bind(id);
        let read =
            |row: &Row| Ok(ActionRow { record: row.blob(NEXT_COLUMN)?.unwrap_or_default(), ..ActionRow::read(row)? });
        self.database.find(select).await?.as_ref().map(read).transpose()
    }

    /// The actions that took over from this one, or correct it.
    pub async fn successors_of(&self, id: &str) -> Result<Vec<String>> {
        let select = Statement::new("SELECT id FROM actions WHERE predecessor = ? ORDER BY seq").bind(id);
        self.database.read(select).await?.iter().map(|row| row.text(0)).collect()
    }

    /// The ids of the unsealed actions in a state, each with the cursor that follows it. The first cursor is 0.
    pub async fn open_ids(&self, state: State, cursor: i64, limit: i64) -> Result<Vec<(String, i64)>> {
        let select = Statement::new(
            "SELECT id, seq FROM actions WHERE is_open = 1 AND state = ? AND seq > ? ORDER BY seq LIMIT ?",
        );
        let rows = self.database.read(select.bind(state.as_str()).bind(cursor).bind(limit)).await?;
        rows.iter().map(|row| Ok((row.text(0)?, row.integer(1)?))).collect()
    }

    /// The unclaimed actions that are due soonest, whether or not their time has come.
    pub async fn next_due(&self, now: Time, limit: i64) -> Result<Vec<(String, Time)>> {
        let select = Statement::new(
            "SELECT id, due_at FROM actions WHERE due_at IS NOT NULL AND claimed_until <= ? ORDER BY due_at LIMIT ?",
        );
        let rows = self.database.read(select.bind(now).bind(limit)).await?;
        rows.iter().map(|row| Ok((row.text(0)?, row.time(1)?.unwrap_or_default()))).collect()
    }

    /// Sets aside an action that cannot be stepped, so that it holds up no other.
    /// One that is no longer due has been stepped after all, and may hold a lease.
    pub async fn postpone(&self, id: &str, now: Time, by: Duration) -> Result<()> {
        let update = Statement::new("UPDATE actions SET due_at = ?, claimed_until = 0 WHERE id = ? AND due_at <= ?");
        self.database.write(update.bind(now + by).bind(id).bind(now)).await.map(drop)
    }

    /// For a gate that knows itself to be alone: whatever was under way when it last ran has been lost.
    pub async fn expire_leases(&self, now: Time) -> Result<u64> {
        let update = Statement::new("UPDATE actions SET due_at = ? WHERE is_open = 1 AND state IN ").bind(now);
        let under_way = State::ALL.iter().filter(|state| !state.is_stoppable());
        self.database.write(update.list(under_way.map(|state| state.as_str()))).await
    }
}
