//! Retiring one of the gate's earlier keys. What is still in use is signed again first, so that nothing stops working.

use std::time::Duration;

use keyturn_core::directory::Directory;
use keyturn_core::enrolment::Enrolment;
use keyturn_core::event::Kind;
use keyturn_core::jws;
use keyturn_core::keys::Keyring;
use keyturn_core::refusal::{Reason, Refusal};
use keyturn_core::state::State;
use keyturn_core::text::suggest;
use keyturn_record::Checkpoint;
use keyturn_store::Trail;
use serde_json::json;

use super::Authority;
use super::gate_keys::{RETIREMENT_TYPE, Retirement, chain};
use super::pass::{self, Pass, PassKind};
use crate::ledger::Act;
use crate::peers::SWEEP_EVERY;
use crate::{clock, unavailable};

const IDS_AT_ONCE: i64 = 256;

/// What the key vouched for, and the gate's present key does now. Whoever had a leaked key may have made any of it.
#[derive(Default)]
pub struct SignedAgain {
    pub passes: Vec<Pass>,
    pub enrolments: Vec<Enrolment>,
    pub open_actions: Vec<String>,
    /// Why something was left as it is.
    pub left: Vec<String>,
}

impl Authority {
    /// If it is cut short, running it again completes it.
    pub async fn retire_key(&self, directory: &Directory, kid: &str) -> Result<SignedAgain, Refusal> {
        let invalid = |detail: String| Err(Reason::RequestInvalid.because(detail));
        let chain = chain(&self.store).await.map_err(unavailable)?;
        let kids: Vec<_> = chain.iter().map(|key| key.kid()).collect();
        let Some(index) = chain.iter().position(|key| key.kid() == kid || key.to_string() == kid) else {
            return invalid(format!("the gate has no such key; {}", suggest(kid, kids.iter().map(String::as_str))));
        };
        let (kid, old) = (&kids[index], Keyring::of(chain[index]));
        if !chain[index + 1..].contains(&self.key.public()) {
            let advice =
                "run `keyturn key rotate` if it is the newest, set `signing_key` to a later key, and restart the gate";
            return invalid(format!("only a later key can retire {kid}; {advice}"));
        }
        let mut signed = SignedAgain::default();
        if self.keys().retired_at(kid).is_some() {
            return Ok(signed);
        }
        self.state_retirement(kid, false, &Trail::default()).await?;
        // Until every node that has that key knows not to sign with it.
        tokio::time::sleep(if self.store.is_shared() { SWEEP_EVERY * 3 / 2 } else { Duration::from_secs(1) }).await;
        match self.list_strays(None).await {
            Err(refusal) if refusal.reason == Reason::RecordInvalid => signed.left.push(refusal.detail),
            listed => listed?,
        }
        self.sign_identities_again(&old, &mut signed).await?;
        self.sign_open_actions_again(&old, &mut signed).await?;
        for (tenant, signed_head) in self.store.ledger_heads().await.map_err(unavailable)? {
            if let Ok((head, _)) = Checkpoint::verify(&signed_head, &old) {
                let new = head.sign(&self.key).into();
                self.store.replace_ledger_head(&tenant, signed_head, new).await.map_err(unavailable)?;
            }
        }
        let mut trail = Trail::default();
        for tenant in directory.tenants() {
            trail.extend(Act::new(tenant, Kind::GateKeyRetired, None, json!({"kid": kid})).trail(&self.key));
        }
        self.state_retirement(kid, true, &trail).await.map(|()| signed)
    }

    async fn state_retirement(&self, kid: &str, is_complete: bool, trail: &Trail) -> Result<(), Refusal> {
        let retirement = Retirement { kid: kid.to_owned(), at: clock::now(), is_complete };
        let token = jws::sign(&self.key, RETIREMENT_TYPE, &json!(retirement));
        self.store.set_gate_fact(&Retirement::fact(kid, is_complete), &token, trail).await.map_err(unavailable)
    }

    async fn sign_identities_again(&self, old: &Keyring, signed: &mut SignedAgain) -> Result<(), Refusal> {
        for kind in PassKind::ALL {
            for proof in self.store.pass_proofs(kind.as_str()).await.map_err(unavailable)? {
                let new = jws::sign_again(&proof, pass::TYPE, old, &self.key);
                if let Some((new, pass)) = new.zip(self.read_pass(&proof).filter(Pass::is_in_time))
                    && self.store.replace_pass(&pass.sha256.to_string(), &proof, &new).await.map_err(unavailable)?
                {
                    signed.passes.push(pass);
                }
            }
        }
        for proof in self.store.all_enrolment_proofs().await.map_err(unavailable)? {
            if let Some(enrolment) = Enrolment::verify(&proof, old) {
                let (key, new) = (enrolment.key.to_string(), enrolment.sign(&self.key));
                self.store.replace_enrolment(&key, &proof, &new).await.map_err(unavailable)?;
                signed.enrolments.extend(self.revoked_at(enrolment.key).await?.is_none().then_some(enrolment));
            }
        }
        Ok(())
    }

    async fn sign_open_actions_again(&self, old: &Keyring, signed: &mut SignedAgain) -> Result<(), Refusal> {
        for state in State::ALL {
            let mut cursor = 0;
            loop {
                let ids = self.store.open_ids(*state, cursor, IDS_AT_ONCE).await.map_err(unavailable)?;
                let Some((_, last)) = ids.last() else { break };
                cursor = *last;
                for (id, _) in ids {
                    if self.sign_action_again(&id, old).await? {
                        signed.open_actions.push(id);
                    }
                }
            }
        }
        Ok(())
    }

    /// A step in between signs with a later key by itself, unless it only moves a timer.
    async fn sign_action_again(&self, id: &str, old: &Keyring) -> Result<bool, Refusal> {
        while let Some(row) = self.store.action(id).await.map_err(unavailable)?
            && let Some(record) = keyturn_record::sign_again(&row.record, old, &self.key)
        {
            if self.store.replace_record(id, row.version, record.into()).await.map_err(unavailable)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
