//! Format 1 kept a ledger's events unpacked, and each one's own hash before those of its subtrees.

use keyturn_base::digest::Digest;

use crate::codec::{Packing, pack};
use crate::db::{Row, Statement, Transaction};
use crate::error::Result;

pub async fn move_batch(transaction: &mut Transaction<'_>) -> Result<usize> {
    let select =
        "SELECT tenant, seq, listed_at, action_seq, event, nodes FROM format_1_ledger ORDER BY tenant, seq LIMIT 2048";
    let rows = transaction.read(Statement::new(select)).await?;
    let Some(last) = rows.last() else { return Ok(0) };
    let delete = Statement::new("DELETE FROM format_1_ledger WHERE (tenant, seq) <= (?, ?)");
    transaction.write(delete.bind(last.text(0)?).bind(last.integer(1)?)).await?;
    for rows in rows.chunks(transaction.rows_at_once()) {
        let insert =
            Statement::new("INSERT INTO ledger (tenant, seq, listed_at, action_seq, restricts, event, nodes) VALUES ");
        transaction.write(insert.try_each(rows, add)?).await?;
    }
    Ok(rows.len())
}

fn add(insert: Statement, row: &Row) -> Result<Statement> {
    let (action, event) = (row.optional_integer(3)?, row.blob(4)?.unwrap_or_default());

    let nodes = row.blob(5)?.map(|nodes| nodes.slice(nodes.len().min(size_of::<Digest>())..));
    let insert = insert.sql("(?, ?, ?, ?, 0, ?, ?)").bind(row.text(0)?).bind(row.integer(1)?).bind(row.integer(2)?);
    Ok(insert.bind(action).bind(pack(&event, Packing::Tight)?).bind(nodes))
}
