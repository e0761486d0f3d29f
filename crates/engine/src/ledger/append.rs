//! Moves entries into their ledgers, each exactly once, whichever node does it.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use keyturn_core::canonical::text_of;
use keyturn_core::event::{Event, Kind};
use keyturn_core::jws;
use keyturn_core::refusal::{Reason, Refusal};
use keyturn_core::time::Time;
use keyturn_record::ledger::Tip;
use keyturn_store::{Appendix, LedgerRow, StoreError, Unlisted};

use super::{ACT_TYPE, Act, damaged};
use crate::identity::Authority;
use crate::unavailable;

/// The times to approval that are counted apart, in seconds. Each counts what is below it.
pub const WAIT_BUCKETS: [u64; 6] = [60, 600, 3600, 4 * 3600, 24 * 3600, u64::MAX];
const HOUR_MILLIS: i64 = 3_600_000;

impl Authority {
    /// Lists all that was committed before this call.
    pub async fn update_ledgers(&self) -> Result<(), Refusal> {
        let _alone = self.appending.lock().await;
        let Some(last) = self.store.last_unlisted().await.map_err(unavailable)? else { return Ok(()) };
        let mut outrun_at = None;
        loop {
            let heads = self.store.ledger_heads().await.map_err(unavailable)?;
            let unlisted = self.store.unlisted().await.map_err(unavailable)?;
            let Some(taken @ (first, end)) = unlisted.first().zip(unlisted.last()).map(|(first, end)| (first.0, end.0))
            else {
                return Ok(());
            };
            let (mut appendix, mut tips) = (Appendix::default(), BTreeMap::new());
            for (seq, row) in unlisted {
                appendix.taken.push(seq);
                let Some(act) = self.believe(&row).await? else {
                    tracing::error!("an entry for the ledger is not the gate's own, and is dropped");
                    continue;
                };
                let tip = match tips.entry(act.tenant.clone()) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(new) => new.insert(self.tree(&act.tenant, &heads).await?.tip().await?),
                };
                add(act, tip, &mut appendix);
            }
            appendix.checkpoints =
                tips.into_iter().map(|(tenant, tip)| (tenant, tip.head().sign(&self.key).into())).collect();
            match self.store.append(&appendix).await {
                Ok(()) if end >= last || first > last => return Ok(()),
                Ok(()) => {}
                // Whoever got in first would have moved the heads or taken the entries.
                Err(StoreError::Conflict) if outrun_at == Some((taken, heads.clone())) => {
                    let tenants: Vec<_> = appendix.checkpoints.iter().map(|(tenant, _)| tenant.as_str()).collect();
                    return Err(damaged(&tenants.join(" or "), "it has entries past its checkpoint"));
                }
                Err(StoreError::Conflict) => outrun_at = Some((taken, heads)),
                Err(error) => return Err(unavailable(error)),
            }
        }
    }

    async fn believe(&self, row: &Unlisted) -> Result<Option<Act>, Refusal> {
        let Some(tag) = &row.proof else {
            if jws::is_by_stranger(&row.entry, &self.keys()) {
                self.learn_keys().await?;
            }
            return Ok(jws::verify(&row.entry, ACT_TYPE, &self.keys()));
        };
        let Ok(claimed) = serde_json::from_str::<Act>(&row.entry) else { return Ok(None) };
        if self.key.has_tagged(row.entry.as_bytes(), tag) {
            return Ok(Some(claimed));
        }
        let from_record = async {
            let stored = self.find(&text_of(&claimed.payload["action"])).await?.filter(|stored| stored.action.sealed);
            let Some(stored) = stored else { return Ok(None) };
            Ok::<_, Refusal>(Some(Act::of_seal(&self.trust(stored).await?)))
        };
        from_record
            .await
            .or_else(|refusal| if refusal.reason == Reason::RecordInvalid { Ok(None) } else { Err(refusal) })
    }
}

fn add(Act { tenant, kind, by, at, payload }: Act, tip: &mut Tip, appendix: &mut Appendix) {
    let action = (kind == Kind::RecordSealed).then(|| text_of(&payload["action"]).into_owned());
    if action.is_some() {
        let wait =
            payload["approved_after"].as_u64().and_then(|waited| WAIT_BUCKETS.iter().find(|limit| waited < **limit));
        let hour = Time(at.0 - at.0.rem_euclid(HOUR_MILLIS));
        for name in [text_of(&payload["state"]).into_owned()].into_iter().chain(wait.map(u64::to_string)) {
            *appendix.tallies.entry((tenant.clone(), hour, name)).or_default() += 1;
        }
    }
    let appended = tip.append(Event { kind, by, payload }, at);
    appendix.rows.push(LedgerRow {
        tenant,
        seq: appended.seq.cast_signed(),
        listed_at: appended.time,
        action,
        event: appended.event.into(),
        nodes: appended.nodes.iter().flat_map(|node| node.0).collect(),
    });
}
