//! A stored ledger's tree. Whatever is read from it is checked against its signed head.

use std::collections::BTreeMap;
use std::ops::Range;

use bytes::Bytes;
use keyturn_base::digest::Digest;
use keyturn_core::model::Refusal;
use keyturn_record::ledger::{self, Tip};
use keyturn_record::merkle::{self, Frontier, Subtree};
use keyturn_record::{Checkpoint, Envelope};
use keyturn_store::{Listing, unavailable};

use crate::damage::damaged;
use crate::ledger::Ledger;

pub struct Tree<'a> {
    pub ledger: &'a Ledger,
    pub tenant: String,
    pub head: Checkpoint,
    pub signed_head: Bytes,
}

impl Tree<'_> {
    pub async fn page(&self, after: u64, last: u64, with_actions: bool) -> Result<Vec<Listing>, Refusal> {
        let page = self.ledger.store.ledger_page(&self.tenant, after.cast_signed(), last.cast_signed(), with_actions);
        page.await.map_err(unavailable)
    }

    pub async fn event(&self, seq: u64) -> Result<Bytes, Refusal> {
        let listing = self.page(seq - 1, seq, false).await?.pop();
        listing.map(|listing| listing.event).ok_or_else(|| self.lacks(seq))
    }

    pub async fn hashes(&self, subtrees: &[Subtree]) -> Result<Vec<Digest>, Refusal> {
        let seqs: Vec<_> = subtrees.iter().map(|subtree| subtree.end.cast_signed()).collect();
        let rows = self.ledger.store.ledger_nodes(&self.tenant, &seqs).await.map_err(unavailable)?;
        let hash = |subtree: &Subtree| {
            let (event, nodes) = rows.get(&subtree.end.cast_signed()).ok_or_else(|| self.lacks(subtree.end))?;
            let Some(above) = subtree.level.checked_sub(1) else { return Ok(merkle::leaf(event)) };
            nodes.as_chunks().0.get(above as usize).map(|hash| Digest(*hash)).ok_or_else(|| self.lacks(subtree.end))
        };
        subtrees.iter().map(hash).collect()
    }

    pub async fn roots(&self, ranges: Vec<Range<u64>>) -> Result<Vec<Digest>, Refusal> {
        let covers: Vec<_> = ranges.into_iter().map(merkle::subtrees).collect();
        let mut hashes = self.hashes(&covers.concat()).await?;
        Ok(covers.iter().map(|cover| merkle::join(hashes.drain(..cover.len()))).collect())
    }

    /// So an edit in the database never gets signed.
    pub async fn tip(&self) -> Result<Tip, Refusal> {
        let (origin, mut frontier) = (self.head.origin.clone(), Frontier::default());
        let Some(before_last) = self.head.size.checked_sub(1) else { return Ok(Tip::new(origin, frontier, None)) };
        let (subtrees, last) = (merkle::subtrees(0..before_last), self.event(self.head.size).await?);
        for (subtree, hash) in subtrees.iter().zip(self.hashes(&subtrees).await?) {
            frontier.push(subtree.level, hash);
        }
        frontier.push(0, merkle::leaf(&last));
        let event = Envelope::decode(&last).ok().filter(|_| frontier.root() == self.head.root);
        let event = event.ok_or_else(|| self.differs())?;
        Ok(Tip::new(origin, frontier, Some((&last, event.time))))
    }

    pub fn differs(&self) -> Refusal {
        damaged(&self.tenant, "its entries are not those that were signed")
    }

    fn lacks(&self, seq: u64) -> Refusal {
        damaged(&self.tenant, &format!("entry {seq} is missing"))
    }
}

impl Ledger {
    pub async fn tree(&self, tenant: &str, heads: &BTreeMap<String, Bytes>) -> Result<Tree<'_>, Refusal> {
        let origin = ledger::origin(&self.deployment, tenant);
        let empty = || {
            Checkpoint { root: Frontier::default().root(), size: 0, origin: origin.clone() }
                .sign(self.gate_keys.signer())
                .into()
        };
        let signed_head = heads.get(tenant).cloned().unwrap_or_else(empty);
        let head = match Checkpoint::verify(&signed_head, &self.gate_keys.current()) {
            Err(_) => {
                self.gate_keys.learn().await.map(|_| Checkpoint::verify(&signed_head, &self.gate_keys.current()))?
            }
            verified => verified,
        };
        let head = head.ok().map(|(head, _)| head).filter(|head| head.origin == origin);
        let head = head.ok_or_else(|| damaged(tenant, "its checkpoint does not verify"))?;
        Ok(Tree { ledger: self, tenant: tenant.to_owned(), head, signed_head })
    }
}
