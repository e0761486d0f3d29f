//! The table of whom each waiting action concerns.

use std::collections::BTreeMap;

use keyturn_base::time::Time;
use keyturn_core::asked::{Tie, ties};
use keyturn_core::model::Action;

use crate::db::{Insert, Statement, Transaction};
use crate::error::Result;

/// One action's rows.
#[derive(Default, PartialEq)]
pub struct AskedRows {
    id: String,
    tenant: String,
    agent: String,
    tool: String,
    deadline: Time,
    ties: BTreeMap<String, Tie>,
}

impl AskedRows {
    pub fn of(action: &Action) -> Self {
        let ties = ties(action);
        if ties.is_empty() {
            return Self::default();
        }
        let [id, tenant, agent, tool] = [&action.id, &action.tenant, &action.agent, &action.tool].map(String::clone);
        Self { id, tenant, agent, tool, deadline: action.deadline(), ties }
    }

    pub fn insert<'a>(all: impl IntoIterator<Item = &'a Self>) -> Insert {
        let rows = all.into_iter().flat_map(|it| it.ties.iter().map(move |tie| (it, tie))).map(|(it, (party, tie))| {
            let except: String = tie.except.iter().map(|person| format!("{person}|")).collect();
            let [tenant, party, id, agent, tool] =
                [&it.tenant, party, &it.id, &it.agent, &it.tool].map(|text| text.as_str().into());
            [tenant, party, it.deadline.into(), id, agent, tool, format!("|{except}").into(), tie.except_owner.into()]
        });
        let into = "asked (tenant, party, deadline, action_seq, agent, tool, except_people, except_owner)";
        Insert::new(into, "?, ?, ?, (SELECT seq FROM actions WHERE id = ?), ?, ?, ?, ?", rows)
            .on_conflict("ON CONFLICT DO NOTHING")
    }

    /// By the whole key, so that the table needs no second index.
    pub async fn delete(transaction: &mut Transaction<'_>, all: Vec<&Self>) -> Result<()> {
        let parties: Vec<Vec<_>> = all.iter().map(|it| it.ties.keys().map(String::as_str).collect()).collect();
        let at_once = transaction.rows_at_once();
        let parts: Vec<_> =
            all.iter().zip(&parties).flat_map(|(it, all)| all.chunks(at_once).map(move |some| (it, some))).collect();
        for parts in parts.chunks(at_once) {
            let mut delete = Statement::new("DELETE FROM asked WHERE");
            for (index, (it, parties)) in parts.iter().enumerate() {
                delete = delete
                    .sql(if index > 0 { " OR" } else { "" })
                    .sql(" (tenant = ? AND party IN ")
                    .bind(it.tenant.as_str())
                    .padded_list(parties.iter().copied())
                    .sql(" AND deadline = ? AND action_seq = (SELECT seq FROM actions WHERE id = ?))")
                    .bind(it.deadline)
                    .bind(it.id.as_str());
            }
            transaction.write(delete).await?;
        }
        Ok(())
    }
}
