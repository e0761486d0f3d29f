//! Moves entries into their ledgers, each exactly once, whichever node does it.

use bytes::Bytes;

use std::collections::BTreeMap;

use keyturn_core::canonical::text_of;
use keyturn_core::event::Event;
use keyturn_core::jws;
use keyturn_core::refusal::{Reason, Refusal};
use keyturn_core::time::Time;
use keyturn_record::ledger::Tip;
use keyturn_store::{Appended, Appendix, LedgerRow, Trail, Unlisted};

use super::{ACT_TYPE, Act, damaged};
use crate::identity::Authority;
use crate::stored::Trusted;
use crate::unavailable;

/// The times to approval that are counted apart, in seconds. Each counts what is below it.
pub const WAIT_BUCKETS: [u64; 6] = [60, 600, 3600, 4 * 3600, 24 * 3600, u64::MAX];
const HOUR_MILLIS: i64 = 3_600_000;

impl Authority {
    /// Lists all that was committed before this call. It fails if this tenant's ledger cannot grow, or with none if any cannot.
    pub async fn update_ledgers(&self, tenant: Option<&str>) -> Result<(), Refusal> {
        let _alone = self.appending.lock().await;
        let Some(last) = self.store.last_unlisted().await.map_err(unavailable)? else { return Ok(()) };
        // A head that is signed with a retired key would end the ledger, so this is not left to the next sweep.
        self.learn_keys().await?;
        self.require_own_key()?;
        let (mut after, mut stalled) = (0, BTreeMap::new());
        while after < last {
            let heads = self.store.ledger_heads().await.map_err(unavailable)?;
            let unlisted = self.store.unlisted(after).await.map_err(unavailable)?;
            let Some(&(end, _)) = unlisted.last() else { break };
            let appendix = self.appendix(unlisted, heads, &mut stalled).await?;
            match self.store.append(&appendix).await.map_err(unavailable)? {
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
                self.store.leave(Trail::of(self.seal_entry(&sealed))).await.map_err(unavailable)?;
            }
        }
        self.update_ledgers(tenant).await
    }

    /// The entries of a damaged ledger stay where they are, and hold up no other tenant's.
    async fn appendix(
        &self,
        unlisted: Vec<(i64, Unlisted)>,
        heads: BTreeMap<String, Bytes>,
        stalled: &mut BTreeMap<String, Refusal>,
    ) -> Result<Appendix, Refusal> {
        let (mut appendix, mut tips, mut acts) =
            (Appendix { heads, ..Appendix::default() }, BTreeMap::new(), Vec::new());
        for (seq, row) in unlisted {
            match self.believe(&row).await? {
                Some(act) => acts.push(((seq, row.entry), act)),
                None => {
                    tracing::error!("an entry for the ledger is not the gate's own, and is dropped");
                    appendix.taken.push((seq, row.entry));
                }
            }
        }
        let sealed: Vec<_> = acts.iter().filter_map(|(_, act)| act.sealed_action()).collect();
        let mut listed = self.store.listed(&sealed).await.map_err(unavailable)?;
        for (row, act) in acts {
            if !tips.contains_key(&act.tenant) && !stalled.contains_key(&act.tenant) {
                match async { self.tree(&act.tenant, &appendix.heads).await?.tip().await }.await {
                    Ok(tip) => drop(tips.insert(act.tenant.clone(), tip)),
                    Err(why) if why.reason == Reason::RecordInvalid => drop(stalled.insert(act.tenant.clone(), why)),
                    Err(why) => return Err(why),
                }
            }
            let Some(tip) = tips.get_mut(&act.tenant) else { continue };
            appendix.taken.push(row);
            if act.sealed_action().is_none_or(|id| listed.insert(id)) {
                add(act, tip, &mut appendix);
            }
        }
        appendix.checkpoints =
            tips.into_iter().map(|(tenant, tip)| (tenant, tip.head().sign(&self.key).into())).collect();
        Ok(appendix)
    }

    async fn believe(&self, row: &Unlisted) -> Result<Option<Act>, Refusal> {
        let Some(tag) = &row.proof else {
            if jws::is_by_stranger(&row.entry, &self.keys()) {
                self.learn_keys().await?;
            }
            return Ok(jws::verify(&row.entry, ACT_TYPE, &self.current_keys()));
        };
        let Ok(claimed) = serde_json::from_str::<Act>(&row.entry) else { return Ok(None) };
        if self.key.has_tagged(row.entry.as_bytes(), tag) {
            return Ok(Some(claimed));
        }
        Ok(self.sealed(&text_of(&claimed.payload["action"])).await?.as_ref().map(Act::of_seal))
    }

    /// `None` for an action that is open, absent or damaged.
    async fn sealed(&self, id: &str) -> Result<Option<Trusted>, Refusal> {
        let found = async {
            match self.find(id).await?.filter(|stored| stored.action.sealed) {
                // A retired key vouches for no record that is not listed yet.
                Some(stored) => self
                    .trust(stored)
                    .await
                    .map(|it| Some(it).filter(|it| it.stored.open_record(&self.current_keys()).is_ok())),
                None => Ok(None),
            }
        };
        found.await.or_else(|refusal| if refusal.reason == Reason::RecordInvalid { Ok(None) } else { Err(refusal) })
    }
}

fn add(act: Act, tip: &mut Tip, appendix: &mut Appendix) {
    let action = act.sealed_action();
    let Act { tenant, kind, by, at, payload } = act;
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
