//! Writing actions: a step's next version, and waking many at once.

use std::sync::Arc;

use bytes::Bytes;
use keyturn_base::time::Time;
use keyturn_core::model::{Action, Code, State};

use super::actions::ActionRow;
use super::asked::AskedRows;
use super::rule_tallies::{self, Tallied};
use crate::codec::{Packing, pack};
use crate::db::{Insert, Statement, Transaction};
use crate::error::{Result, StoreError};

/// An action's next version, ready for the writer.
pub struct ActionWrite {
    pub(crate) action: Arc<Action>,
    pub(crate) row: ActionRow,
    body: Bytes,
    /// It never changes, so only the first write has it.
    document: Option<Bytes>,
    /// The rows that go and those that come, where they differ.
    asked: Option<(AskedRows, AskedRows)>,
    tallied: Vec<(Tallied, i64)>,
}

impl ActionWrite {
    /// `before` is the action as the step found it.
    pub fn new(before: Option<&Action>, action: Arc<Action>, row: &ActionRow) -> Result<Self> {
        let body = row.body().pack(if action.state() == State::Executing { Packing::Quick } else { Packing::Tight })?;
        let document = (row.version == 1).then(|| pack(&row.document, Packing::Quick)).transpose()?;
        let asked = (before.map(AskedRows::of).unwrap_or_default(), AskedRows::of(&action));
        let tallied = Tallied::changes(before, &action);
        Ok(Self {
            action,
            row: row.clone(),
            tallied,
            body,
            document,
            asked: Some(asked).filter(|(old, new)| old != new),
        })
    }
}

/// Writes the actions' own rows, and gives those of other tables that go with them.
pub async fn write(transaction: &mut Transaction<'_>, run: i64, writes: &[ActionWrite]) -> Result<[Insert; 3]> {
    if transaction.insert([upsert(writes)]).await? != writes.len() as u64 {
        return Err(StoreError::Conflict);
    }
    let asked = || writes.iter().filter_map(|write| write.asked.as_ref());
    AskedRows::delete(transaction, asked().map(|(old, _)| old).collect()).await?;
    let tallied = rule_tallies::add(run, writes.iter().flat_map(|write| &write.tallied));
    Ok([documents(writes), AskedRows::insert(asked().map(|(_, new)| new)), tallied])
}

fn upsert(writes: &[ActionWrite]) -> Insert {
    let rows = writes.iter().map(|ActionWrite { action, row, body, .. }| {
        [
            action.id.as_str().into(),
            action.tenant.as_str().into(),
            action.agent.as_str().into(),
            action.task.as_str().into(),
            action.tool.as_str().into(),
            action.created_at.into(),
            row.version.into(),
            action.state().as_str().into(),
            action.code.as_str().into(),
            (!action.sealed).into(),
            row.due_at.into(),
            row.alarm.into(),
            audience(action).into(),
            action.deadline().into(),
            action.predecessor.as_deref().into(),
            action.user_name().into(),
            rule_tallies::column(action).into(),
            action.awaits_slot.into(),
            body.clone().into(),
            row.result.clone().into(),
        ]
    });
    let into = "actions (id, tenant, agent, task, tool, created_at, version, state, code, is_open, due_at, alarm, audience, \
        deadline, predecessor, for_user, rules, awaits_slot, body, result)";
    Insert::new(into, "?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?", rows).on_conflict(
        "ON CONFLICT (id) DO UPDATE SET version = excluded.version, state = excluded.state, is_open = excluded.is_open, \
         due_at = excluded.due_at, audience = excluded.audience, body = excluded.body, result = excluded.result, \
         code = excluded.code, alarm = excluded.alarm, leased_until = 0, rules = excluded.rules, \
         deadline = excluded.deadline, awaits_slot = excluded.awaits_slot WHERE actions.version = excluded.version - 1",
    )
}

fn documents(writes: &[ActionWrite]) -> Insert {
    let rows = writes.iter().filter_map(|it| Some([it.action.id.as_str().into(), it.document.clone()?.into()]));
    // SQLite gives the place of a deleted action out again.
    Insert::new("documents (seq, document)", "(SELECT seq FROM actions WHERE id = ?), ?", rows)
        .on_conflict("ON CONFLICT (seq) DO UPDATE SET document = excluded.document")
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
            "UPDATE actions SET due_at = ?, version = version + 1, leased_until = 0 WHERE is_open = 1 AND state IN ",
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
    // Lists tell that approval was asked for by a group, so a rule that names people has one with no name.
    let groups = groups.chain(action.needs().any(|need| need.rule.group.is_none()).then(|| "group:|".to_owned()));
    let named = action.needs().flat_map(|need| &need.people).chain(action.user.iter().flat_map(|user| &user.people));
    let voters =
        action.voters.iter().chain(action.standing_approvers()).chain(named).map(|person| format!("person:{person}|"));
    let members: String = groups.chain(voters).chain(tasks).collect();
    (!members.is_empty()).then(|| format!("|{members}"))
}
