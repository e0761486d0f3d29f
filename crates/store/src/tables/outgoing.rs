//! What a commit leaves for background work: notices to send, and entries for the ledger.

use bytes::Bytes;
use keyturn_base::time::Time;

use crate::db::{Statement, Transaction};
use crate::error::Result;

/// Well below either database's limit on parameters.
pub const ROWS_AT_ONCE: usize = 512;

#[derive(Clone, Debug, Default)]
pub struct Outgoing {
    pub notices: Vec<Notice>,
    pub entries: Vec<QueuedEntry>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Notice {
    pub lane: String,
    pub created_at: Time,
    pub body: String,
}

#[derive(Clone, Debug)]
pub struct QueuedEntry {
    pub entry: String,
    pub proof: Option<Bytes>,
}

impl Outgoing {
    pub fn of(entry: QueuedEntry) -> Self {
        Self { notices: Vec::new(), entries: vec![entry] }
    }

    pub fn extend(&mut self, other: Self) {
        self.notices.extend(other.notices);
        self.entries.extend(other.entries);
    }

    pub(crate) async fn write(&self, transaction: &mut Transaction<'_>) -> Result<()> {
        for notices in self.notices.chunks(ROWS_AT_ONCE) {
            let insert = Statement::new("INSERT INTO outbox (lane, created_at, body) VALUES ")
                .each(notices, |insert, it| {
                    insert.sql("(?, ?, ?)").bind(it.lane.as_str()).bind(it.created_at).bind(it.body.as_str())
                });
            transaction.write(insert).await?;
        }
        for entries in self.entries.chunks(ROWS_AT_ONCE) {
            let insert = Statement::new("INSERT INTO ledger_queue (entry, proof) VALUES ")
                .each(entries, |insert, it| insert.sql("(?, ?)").bind(it.entry.as_str()).bind(it.proof.clone()));
            transaction.write(insert).await?;
        }
        Ok(())
    }
}
