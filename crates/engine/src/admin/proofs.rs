//! Reading a ledger: its events, its checkpoint, and proofs under that checkpoint.

use std::sync::Arc;

use bytes::Bytes;
use keyturn_base::time::Time;
use keyturn_core::access::overseers_tenant;
use keyturn_core::model::{Reason, Refusal};
use keyturn_core::rules::Caller;
use keyturn_ledger::{Ledger, Tree, damaged};
use keyturn_record::{Checkpoint, Envelope, merkle, proofs};
use keyturn_store::{GateKeys, Store, unavailable};

use crate::actions::Queries;
use crate::runtime::LiveConfig;

/// Proves what the ledger holds, to those who may read it.
pub struct Proofs {
    pub(crate) gate_keys: Arc<GateKeys>,
    pub(crate) ledger: Arc<Ledger>,
    pub(crate) live: Arc<LiveConfig>,
    pub(crate) queries: Arc<Queries>,
    pub(crate) store: Store,
}

impl Proofs {
    async fn current_tree(&self, tenant: &str) -> Result<Tree<'_>, Refusal> {
        self.ledger.update_ledgers(Some(tenant)).await?;
        self.ledger.tree(tenant, &self.store.ledger_heads().await.map_err(unavailable)?).await
    }

    async fn overseen_tree(&self, by: &Caller) -> Result<Tree<'_>, Refusal> {
        self.current_tree(overseers_tenant(&self.live.config().directory, by)?).await
    }

    pub async fn checkpoint(&self, by: &Caller) -> Result<Bytes, Refusal> {
        Ok(self.overseen_tree(by).await?.signed_head)
    }

    /// A page of events, and the checkpoint that they are under.
    pub async fn ledger_events(&self, by: &Caller, after: u64) -> Result<(Vec<Envelope>, Checkpoint), Refusal> {
        let tree = self.overseen_tree(by).await?;
        let page = tree.page(after.min(tree.head.size), tree.head.size, false).await?;
        let events = page.iter().map(|listing| Envelope::decode(&listing.event).map_err(|_| tree.differs()));
        Ok((events.collect::<Result<_, _>>()?, tree.head))
    }

    pub async fn prove_event(&self, by: &Caller, seq: u64) -> Result<Vec<u8>, Refusal> {
        self.overseen_tree(by).await?.prove_event(seq).await
    }

    /// For whoever may see the action.
    pub async fn prove_record(&self, by: &Caller, id: &str) -> Result<Vec<u8>, Refusal> {
        let action = &self.queries.evidence(by, id).await?.action;
        if !action.sealed {
            return Err(Reason::ActionOpen.because("The ledger lists an action once it has ended. Wait for that."));
        }
        self.ledger.update_ledgers(Some(&action.tenant)).await?;
        let seq = self.store.ledger_seq(id).await.map_err(unavailable)?;
        let seq = seq.ok_or_else(|| damaged(&action.tenant, &format!("it does not list action {id}")))?;
        self.current_tree(&action.tenant).await?.prove_event(seq.unsigned_abs()).await
    }

    /// That the ledger, as it is now, extends what it was at `size`.
    pub async fn prove_consistency(&self, by: &Caller, size: u64) -> Result<Vec<u8>, Refusal> {
        let tree = self.overseen_tree(by).await?;
        tree.require_within("size", size)?;
        let path = tree.roots(merkle::consistency_path(size, tree.head.size)).await?;
        let root = merkle::join(tree.hashes(&merkle::subtrees(0..size)).await?.into_iter());
        if !merkle::is_consistent((size, root), (tree.head.size, tree.head.root), &path) {
            return Err(tree.differs());
        }
        let before = Checkpoint { root, size, origin: tree.head.origin }.sign(self.gate_keys.signer());
        Ok(proofs::encode_consistency(&before, &tree.signed_head, &path))
    }

    /// By the hour, how many actions ended in each state, and were approved within each of `WAIT_BUCKETS`.
    pub async fn tallies(&self, by: &Caller, since: Time) -> Result<Vec<(Time, String, i64)>, Refusal> {
        // A ledger that cannot grow is logged, and the counts so far are still worth showing.
        let _ = self.ledger.update_ledgers(None).await;
        self.store.tallies(overseers_tenant(&self.live.config().directory, by)?, since).await.map_err(unavailable)
    }
}
