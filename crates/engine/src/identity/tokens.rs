//! Bearer tokens. One says who is calling, and can never stand in for a vote.

use keyturn_config::Config;
use keyturn_core::digest::Digest;
use keyturn_core::directory::{Caller, Directory};
use keyturn_core::event::Kind;
use keyturn_core::refusal::{Reason, Refusal};

use super::Authority;
use super::pass::{Grant, Pass, PassKind};
use crate::unavailable;

impl Authority {
    pub async fn create_token(&self, directory: &Directory, holder: Caller) -> Result<String, Refusal> {
        self.issue(directory, Grant { kind: PassKind::Token, holder, life: None, signed: None }).await
    }

    /// The tokens that were created here and are not revoked. Those that the config lists are not among them.
    pub async fn tokens(&self) -> Result<Vec<Pass>, Refusal> {
        let proofs = self.store.pass_proofs(PassKind::Token.as_str()).await.map_err(unavailable)?;
        Ok(proofs.iter().filter_map(|proof| self.read_pass(proof)).collect())
    }

    pub async fn revoke_token(&self, sha256: Digest) -> Result<(), Refusal> {
        let proof = self.store.pass_proof(&sha256.to_string()).await.map_err(unavailable)?;
        let trail = proof.and_then(|proof| self.read_pass(&proof)).map(|pass| self.announce(&pass, Kind::TokenRevoked));
        self.store.void_pass(&sha256.to_string(), &trail.unwrap_or_default()).await.map_err(unavailable)
    }

    pub async fn authenticate(&self, config: &Config, token: &str) -> Result<Caller, Refusal> {
        if let Some(caller) = config.tokens.get(&Digest::of(token)) {
            return Ok(caller.clone());
        }
        let pass = self.redeem(&config.directory, PassKind::Token, token).await?;
        pass.map(|pass| pass.holder)
            .ok_or_else(|| Reason::Unauthenticated.because("The bearer token is unknown or revoked."))
    }
}
