//! A secret that the gate issued. The store has only its hash, in a statement that the gate signed.

use std::time::Duration;

use keyturn_core::digest::Digest;
use keyturn_core::directory::{Caller, Directory};
use keyturn_core::event::Kind;
use keyturn_core::keys::KeyId;
use keyturn_core::refusal::{Reason, Refusal};
use keyturn_core::time::Time;
use keyturn_core::{jws, named_enum};
use keyturn_store::{PassRow, Trail};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Authority;
use crate::ledger::Act;
use crate::{clock, random, unavailable};

pub(super) const TYPE: &str = "keyturn-pass+jwt";

named_enum! {
    pub enum PassKind {
        Token = "token",
        Invite = "invite",
        Session = "session",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pass {
    deployment: String,
    pub kind: PassKind,
    pub sha256: Digest,
    pub holder: Caller,
    pub(super) tenant: String,
    /// The key that opened a session, or asked for an invite.
    pub(super) key: Option<KeyId>,
    pub issued_at: Time,
    pub expires_at: Option<Time>,
    /// For a child task's token: the hashes of the tokens that it came from, the agent's first. It ends with any of them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) ancestors: Vec<Digest>,
}

impl Pass {
    pub fn is_in_time(&self) -> bool {
        self.expires_at.is_none_or(|expires_at| clock::now() < expires_at)
    }
}

pub(super) struct Grant {
    pub kind: PassKind,
    pub holder: Caller,
    pub life: Option<Duration>,
    /// The key, and the challenge that it answered, which cannot be used again.
    pub signed: Option<(KeyId, Digest)>,
    pub ancestors: Vec<Digest>,
}

impl Grant {
    pub fn new(kind: PassKind, holder: Caller, life: Option<Duration>) -> Self {
        Self { kind, holder, life, signed: None, ancestors: Vec::new() }
    }
}

impl Authority {
    /// Gives the secret, which is not kept.
    pub(super) async fn issue(&self, directory: &Directory, grant: Grant) -> Result<String, Refusal> {
        self.require_own_key()?;
        let unknown = || Reason::RequestInvalid.because(format!("The config has no {}.", grant.holder));
        let secret = random::secret(match grant.kind {
            PassKind::Token => "kt_",
            PassKind::Invite => "kti_",
            PassKind::Session => "kts_",
        });
        let now = clock::now();
        let pass = Pass {
            deployment: directory.deployment.clone(),
            kind: grant.kind,
            sha256: Digest::of(&secret),
            tenant: directory.tenant_of(&grant.holder).ok_or_else(unknown)?.to_owned(),
            holder: grant.holder,
            key: grant.signed.map(|(key, _)| key),
            issued_at: now,
            expires_at: grant.life.map(|life| now + life),
            ancestors: grant.ancestors,
        };
        let row = PassRow {
            sha256: pass.sha256.to_string(),
            kind: pass.kind.as_str(),
            holder: pass.holder.to_string(),
            spent: grant.signed.map(|(_, challenge)| challenge.to_string()),
            expires_at: pass.expires_at,
            proof: jws::sign(&self.key, TYPE, &json!(pass)),
        };
        let trail = match pass.kind {
            PassKind::Token => self.announce(&pass, Kind::TokenCreated),
            PassKind::Invite => self.announce(&pass, Kind::InviteCreated),
            PassKind::Session => Trail::default(),
        };
        if !self.store.add_pass(row, now, &trail).await.map_err(unavailable)? {
            return Err(Reason::Unauthenticated.because("This challenge has been used. Sign in again."));
        }
        Ok(secret)
    }

    /// The pass of this kind whose secret has this hash, if it is still good.
    pub(super) async fn redeem(
        &self,
        directory: &Directory,
        kind: PassKind,
        sha256: Digest,
    ) -> Result<Option<Pass>, Refusal> {
        let proof = self.store.pass_proof(&sha256.to_string()).await.map_err(unavailable)?;
        if proof.as_ref().is_some_and(|proof| jws::is_by_stranger(proof, &self.keys())) {
            self.learn_keys().await?;
        }
        Ok(proof.and_then(|proof| self.read_pass(&proof)).filter(|pass| {
            (pass.kind, pass.sha256, &pass.deployment) == (kind, sha256, &directory.deployment)
                && pass.is_in_time()
                && directory.tenant_of(&pass.holder) == Some(&pass.tenant)
        }))
    }

    pub(super) fn read_pass(&self, proof: &str) -> Option<Pass> {
        jws::verify(proof, TYPE, &self.current_keys())
    }

    /// An agent's come with those of its tasks.
    pub(super) async fn passes_of(&self, holder: &Caller) -> Result<Vec<Pass>, Refusal> {
        let proofs = self.store.pass_proofs_of(&holder.to_string()).await.map_err(unavailable)?;
        Ok(proofs.iter().filter_map(|proof| self.read_pass(proof)).filter(Pass::is_in_time).collect())
    }

    /// Ends those of the holder's passes that are chosen, and gives them.
    pub(super) async fn void(&self, holder: &Caller, is_chosen: impl Fn(&Pass) -> bool) -> Result<Vec<Pass>, Refusal> {
        let (mut passes, mut trail) = (self.passes_of(holder).await?, Trail::default());
        passes.retain(is_chosen);
        for pass in &passes {
            match pass.kind {
                PassKind::Token => trail.extend(self.announce(pass, Kind::TokenRevoked)),
                PassKind::Invite => trail.extend(self.announce(pass, Kind::InviteCancelled)),
                PassKind::Session => {}
            }
        }
        if !passes.is_empty() {
            let hashes: Vec<_> = passes.iter().map(|pass| pass.sha256.to_string()).collect();
            self.store.void_passes(&hashes, &trail).await.map_err(unavailable)?;
        }
        Ok(passes)
    }

    fn announce(&self, pass: &Pass, kind: Kind) -> Trail {
        let payload = json!({"id": format!("{:.12}", pass.sha256), "holder": pass.holder.to_string(), "key": pass.key, "expires_at": pass.expires_at});
        Act::new(&pass.tenant, kind, None, payload).trail(&self.key)
    }
}
