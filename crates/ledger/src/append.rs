//! Moves entries into their ledgers, each exactly once, whichever node does it.

use std::collections::BTreeMap;

use bytes::Bytes;
use keyturn_base::jws;
use keyturn_core::events::RecordSealed;
use keyturn_core::model::{Reason, Refusal};
use keyturn_record::Draft;
use keyturn_record::ledger::Tip;
use keyturn_store::{
    AppendBatch, Appended, LedgerRow, Outgoing, QueuedEntry, RESTRICTING, VerifiedAction, unavailable,
};

use crate::damage::damaged;
use crate::entry::{ACT_TYPE, LedgerEntry, seal_entry};
use crate::ledger::Ledger;

/// The times to approval that are counted apart, in seconds. Each counts what is below it.
pub const WAIT_BUCKETS: [u64; 6] = [60, 600, 3600, 4 * 3600, 24 * 3600, u64::MAX];

impl Ledger {
    /// Lists all that was committed before this call. It fails if this tenant's ledger cannot grow, or with none if any cannot.
    pub async fn update_ledgers(&self, tenant: Option<&str>) -> Result<(), Refusal> {
        let _alone = self.appending.lock().await;
        let Some(last) = self.store.last_queued().await.map_err(unavailable)? else { return Ok(()) };
        // A head that is signed with a retired key would end the ledger, so this is not left to the next sweep.
        self.gate_keys.learn().await?;
        self.gate_keys.require_own_key()?;
        let (mut after, mut stalled) = (0, BTreeMap::new());
        while after < last {
            let heads = self.store.ledger_heads().await.map_err(unavailable)?;
            let queued_entries = self.store.queued_entries(after).await.map_err(unavailable)?;
            let Some(&(end, _)) = queued_entries.last() else { break };
            let batch = self.batch(queued_entries, heads, &mut stalled).await?;
            match self.store.append(&batch).await.map_err(unavailable)? {
                Appended::Yes => after = end,
                Appended::Outrun => {}
                Appended::Blocked(tenant) => {
                    let why = damaged(&tenant, "it has entries past its checkpoint");
                    stalled.insert(tenant, why);
                }
            }
        }
        stalled
            .into_iter()
            .find(|(name, _)| tenant.is_none_or(|tenant| tenant == name))
            .map_or(Ok(()), |(_, why)| Err(why))
    }

    /// Lists the sealed actions whose entries were taken out of the database before they reached a ledger.
    pub async fn list_strays(&self, tenant: Option<&str>) -> Result<(), Refusal> {
        for id in self.store.never_listed().await.map_err(unavailable)? {
            if let Some(sealed) = self.sealed(&id).await? {
                self.store
                    .leave(Outgoing::of(seal_entry(&sealed, self.gate_keys.signer())))
                    .await
                    .map_err(unavailable)?;
            }
        }
        self.update_ledgers(tenant).await
    }

    /// The entries of a damaged ledger stay where they are, and hold up no other tenant's.
    async fn batch(
        &self,
        queued_entries: Vec<(i64, QueuedEntry)>,
        heads: BTreeMap<String, Bytes>,
        stalled: &mut BTreeMap<String, Refusal>,
    ) -> Result<AppendBatch, Refusal> {
        let (mut batch, mut tips, mut entries) =
            (AppendBatch { heads, ..AppendBatch::default() }, BTreeMap::new(), Vec::new());
        for (seq, row) in queued_entries {
            match self.believe(&row).await? {
                Some(entry) => entries.push(((seq, row.entry), entry.seal(), entry)),
                None => {
                    tracing::error!("an entry for the ledger is not the gate's own, and is dropped");
                    batch.taken.push((seq, row.entry));
                }
            }
        }
        let sealed: Vec<_> = entries.iter().filter_map(|(_, seal, _)| Some(seal.as_ref()?.action.clone())).collect();
        let mut listed = self.store.listed(&sealed).await.map_err(unavailable)?;
        for (row, seal, entry) in entries {
            if !tips.contains_key(&entry.tenant) && !stalled.contains_key(&entry.tenant) {
                match async { self.tree(&entry.tenant, &batch.heads).await?.tip().await }.await {
                    Ok(tip) => drop(tips.insert(entry.tenant.clone(), tip)),
                    Err(why) if why.reason == Reason::RecordInvalid => drop(stalled.insert(entry.tenant.clone(), why)),
                    Err(why) => return Err(why),
                }
            }
            let Some(tip) = tips.get_mut(&entry.tenant) else { continue };
            batch.taken.push(row);
            if seal.as_ref().is_none_or(|seal| listed.insert(seal.action.clone())) {
                add(entry, seal, tip, &mut batch);
            }
        }
        batch.checkpoints =
            tips.into_iter().map(|(tenant, tip)| (tenant, tip.head().sign(self.gate_keys.signer()).into())).collect();
        Ok(batch)
    }

    async fn believe(&self, row: &QueuedEntry) -> Result<Option<LedgerEntry>, Refusal> {
        let Some(tag) = &row.proof else {
            if jws::is_by_stranger(&row.entry, &self.gate_keys.all()) {
                self.gate_keys.learn().await?;
            }
            return Ok(jws::verify(&row.entry, ACT_TYPE, &self.gate_keys.current()));
        };
        let Ok(claimed) = serde_json::from_str::<LedgerEntry>(&row.entry) else { return Ok(None) };
        if self.gate_keys.signer().has_tagged(row.entry.as_bytes(), tag) {
            return Ok(Some(claimed));
        }
        let Some(seal) = claimed.seal() else { return Ok(None) };
        Ok(self.sealed(&seal.action).await?.as_ref().map(LedgerEntry::of_seal))
    }

    /// `None` for an action that is open, absent or damaged.
    async fn sealed(&self, id: &str) -> Result<Option<VerifiedAction>, Refusal> {
        let found = async {
            match self.repo.find(id).await?.filter(|stored| stored.action.sealed) {
                // A retired key vouches for no record that is not listed yet.
                Some(stored) => self
                    .repo
                    .verify(stored)
                    .await
                    .map(|it| Some(it).filter(|it| it.stored.open_record(&self.gate_keys.current()).is_ok())),
                None => Ok(None),
            }
        };
        found.await.or_else(|refusal| if refusal.reason == Reason::RecordInvalid { Ok(None) } else { Err(refusal) })
    }
}

fn add(entry: LedgerEntry, seal: Option<RecordSealed>, tip: &mut Tip, batch: &mut AppendBatch) {
    if let Some(seal) = &seal {
        let wait = seal.approved_after.and_then(|waited| WAIT_BUCKETS.iter().find(|limit| waited < **limit));
        let hour = entry.at.start_of_hour();
        for name in [seal.state.to_string()].into_iter().chain(wait.map(u64::to_string)) {
            *batch.tallies.entry((entry.tenant.clone(), hour, name)).or_default() += 1;
        }
    }
    let LedgerEntry { tenant, kind, by, at, payload } = entry;
    let appended = tip.append(Draft { kind, by, payload }, at);
    batch.rows.push(LedgerRow {
        tenant,
        seq: appended.seq.cast_signed(),
        listed_at: appended.time,
        action: seal.map(|seal| seal.action),
        restricts: RESTRICTING.contains(&kind),
        event: appended.event.into(),
        nodes: appended.nodes.iter().skip(1).flat_map(|node| node.0).collect(),
    });
}
