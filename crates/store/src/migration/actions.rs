//! Format 1 kept all of an action unpacked, in one row.

use bytes::Bytes;
use keyturn_core::model::Action;

use crate::codec::{Body, Packing, pack};
use crate::db::{Row, Statement, Transaction};
use crate::error::Result;
use crate::tables::asked::AskedRows;
use crate::tables::rule_tallies::{self, Tallied};

const BATCH_BYTES: i64 = 8 << 20;

struct Moving {
    seq: i64,
    /// `None` for a state that cannot be read.
    action: Option<Action>,
    body: Bytes,
    /// `None` if it is erased.
    document: Option<Bytes>,
}

pub async fn move_batch(transaction: &mut Transaction<'_>) -> Result<usize> {
    let Some((first, last)) = next_batch(transaction).await? else { return Ok(0) };
    let select =
        "SELECT seq, data, record, document, erasure FROM format_1_actions WHERE seq BETWEEN ? AND ? ORDER BY seq";
    let rows = transaction.read(Statement::new(select).bind(first).bind(last)).await?;
    let batch = rows.iter().map(Moving::read).collect::<Result<Vec<_>>>()?;
    for moving in batch.chunks(transaction.rows_at_once()) {
        transaction.write(copy(moving)).await?;
        let whole = || moving.iter().filter(|it| it.document.is_some());
        if whole().next().is_some() {
            let add = |insert: Statement, it: &Moving| insert.sql("(?, ?)").bind(it.seq).bind(it.document.clone());
            transaction
                .write(Statement::new("INSERT INTO documents (seq, document) VALUES ").each(whole(), add))
                .await?;
        }
    }
    let asked: Vec<_> = batch.iter().filter_map(|it| it.action.as_ref()).map(AskedRows::of).collect();
    let tallied: Vec<_> = batch.iter().flat_map(|it| &it.action).flat_map(|it| Tallied::changes(None, it)).collect();
    transaction.insert([AskedRows::insert(&asked), rule_tallies::add(0, &tallied)]).await?;
    transaction
        .write(Statement::new("DELETE FROM format_1_actions WHERE seq BETWEEN ? AND ?").bind(first).bind(last))
        .await?;
    Ok(batch.len())
}

/// The first and the last place. It has one action at least, however large.
async fn next_batch(transaction: &mut Transaction<'_>) -> Result<Option<(i64, i64)>> {
    let select = "SELECT seq, CAST(length(data) + length(record) + length(document) + coalesce(length(result), 0) AS BIGINT) \
        FROM format_1_actions ORDER BY seq LIMIT 2048";
    let (mut span, mut bytes) = (None::<(i64, i64)>, 0);
    for row in transaction.read(Statement::new(select)).await? {
        let seq = row.integer(0)?;
        span = Some((span.map_or(seq, |(first, _)| first), seq));
        bytes += row.integer(1)?;
        if bytes >= BATCH_BYTES {
            break;
        }
    }
    Ok(span)
}

/// The columns that do not change go from table to table, whatever the state says.
fn copy(moving: &[Moving]) -> Statement {
    let add = |values: Statement, it: &Moving| {
        let predecessor = it.action.as_ref().and_then(|action| action.predecessor.as_deref());
        let rules = it.action.as_ref().and_then(rule_tallies::column);
        values.sql("(?, ?, ?, ?)").bind(it.seq).bind(predecessor).bind(rules).bind(it.body.clone())
    };
    Statement::new("WITH packed (seq, predecessor, rules, body) AS (VALUES ").each(moving, add).sql(
        ") INSERT INTO actions (seq, id, tenant, agent, task, tool, created_at, version, state, code, is_open, due_at, alarm, \
         audience, deadline, result, predecessor, rules, body) \
         SELECT old.seq, id, tenant, agent, task, tool, created_at, version, state, code, is_open, due_at, alarm, \
         audience, deadline, result, predecessor, rules, body \
         FROM packed JOIN format_1_actions AS old ON old.seq = packed.seq",
    )
}

impl Moving {
    fn read(row: &Row) -> Result<Self> {
        let bytes = |column| row.blob(column).map(Option::unwrap_or_default);
        let (state, document) = (bytes(1)?, bytes(3)?);
        let erased = row.optional_text(4)?.map(|erasure| (erasure, document.clone()));
        Ok(Self {
            seq: row.integer(0)?,
            action: serde_json::from_slice(&state).ok(),
            document: erased.is_none().then(|| pack(&document, Packing::Quick)).transpose()?,
            body: Body { record: bytes(2)?, state, erased }.pack(Packing::Tight)?,
        })
    }
}
