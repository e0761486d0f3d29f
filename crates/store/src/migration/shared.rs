//! Format 1 kept plain hashes of arguments and of `once_per` names in its shared state.

use std::collections::BTreeMap;

use keyturn_base::gate_secret::GateSecret;
use keyturn_core::shared::RepeatCounter;

use crate::db::{Statement, Transaction};
use crate::error::Result;
use crate::tables::shared::{self, stored_name};

pub async fn move_batch(transaction: &mut Transaction<'_>, secret: &GateSecret) -> Result<usize> {
    let rows =
        transaction.read(Statement::new("SELECT key, value FROM format_1_books ORDER BY key LIMIT 1024")).await?;
    let Some(last) = rows.last() else { return Ok(0) };
    let mut entries = BTreeMap::new();
    for row in &rows {
        let (key, mut value) = (row.text(0)?, row.text(1)?);
        if let Some(mut repeats) =
            serde_json::from_str::<RepeatCounter>(&value).ok().filter(|_| key.starts_with("streak/"))
        {
            repeats.call = secret.keyed(&repeats.call.0);
            value = serde_json::json!(repeats).to_string();
        }
        entries.insert(stored_name(&key, secret), Some(value));
    }
    shared::write(transaction, &entries, []).await?;
    transaction.write(Statement::new("DELETE FROM format_1_books WHERE key <= ?").bind(last.text(0)?)).await?;
    Ok(rows.len())
}
