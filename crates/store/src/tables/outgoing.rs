//! What a commit leaves for background work: notices to send, and entries for the ledger.

use bytes::Bytes;
use keyturn_base::time::Time;

use crate::db::{Insert, Transaction};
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

    pub(crate) fn inserts(&self) -> [Insert; 2] {
        let notices =
            self.notices.iter().map(|it| [it.lane.as_str().into(), it.created_at.into(), it.body.as_str().into()]);
        let entries = self.entries.iter().map(|it| [it.entry.as_str().into(), it.proof.clone().into()]);
        [
            Insert::new("outbox (lane, created_at, body)", "?, ?, ?", notices),
            Insert::new("ledger_queue (entry, proof)", "?, ?", entries),
        ]
    }

    pub(crate) async fn write(&self, transaction: &mut Transaction<'_>) -> Result<()> {
        transaction.insert(self.inserts()).await.map(drop)
    }
}
