//! Proves that an entry is in a ledger.

use keyturn_core::model::{Reason, Refusal};
use keyturn_record::{merkle, proofs};

use crate::tree::Tree;

impl Tree<'_> {
    pub fn require_within(&self, name: &str, number: u64) -> Result<(), Refusal> {
        let size = self.head.size;
        let outside = || {
            Reason::RequestInvalid
                .because(format!("The ledger has {size} entries, so `{name}` must be from 1 to that."))
        };
        (1..=size).contains(&number).then_some(()).ok_or_else(outside)
    }

    pub async fn prove_event(&self, seq: u64) -> Result<Vec<u8>, Refusal> {
        self.require_within("seq", seq)?;
        let (index, size, event) = (seq - 1, self.head.size, self.event(seq).await?);
        let path = self.roots(merkle::inclusion_path(index, size)).await?;
        if merkle::root_from_inclusion(merkle::leaf(&event), index, size, &path) != self.head.root {
            return Err(self.differs());
        }
        Ok(proofs::encode_event_proof(index, size, &event, &path, &self.signed_head))
    }
}
