//! Signing in to the inbox with a key. A session shows pages, and can neither vote nor enrol.

use std::time::Duration;

use keyturn_core::digest::Digest;
use keyturn_core::directory::{Caller, Directory};
use keyturn_core::keys::KeyId;
use keyturn_core::proof::Proof;
use keyturn_core::refusal::{Reason, Refusal};
use keyturn_core::time::Time;
use keyturn_core::{canonical, jws};
use keyturn_store::Trail;
use serde::Deserialize;
use serde_json::json;

use super::Authority;
use super::pass::{Grant, PassKind};
use crate::{clock, random, unavailable};

pub const SESSION_LIFE: Duration = Duration::from_secs(12 * 3600);
/// Time enough to fetch a phone or a security key.
const CHALLENGE_LIFE: Duration = Duration::from_secs(300);
const CHALLENGE_TYPE: &str = "keyturn-challenge+jwt";
pub(super) const SIGN_IN: &str = "keyturn.sign-in.v1";

/// A signature over `{type, deployment, challenge}` in canonical form, where `type` says what it is for.
#[derive(Deserialize)]
pub struct Possession {
    pub(super) challenge: String,
    #[serde(flatten)]
    pub(super) proof: Proof,
}

#[derive(Deserialize)]
struct Challenge {
    expires_at: Time,
}

pub(super) fn not_valid() -> Refusal {
    Reason::Unauthenticated.because("The signed challenge is not valid. Try again.")
}

impl Authority {
    /// Signed, not stored, so that a stranger who asks for many costs the store nothing.
    pub fn challenge(&self) -> String {
        let claims = json!({"nonce": random::secret(""), "expires_at": clock::now() + CHALLENGE_LIFE});
        jws::sign(&self.key, CHALLENGE_TYPE, &claims)
    }

    /// What must be signed, if the challenge is the gate's own and fresh.
    pub(super) fn statement(&self, directory: &Directory, purpose: &str, challenge: &str) -> Result<String, Refusal> {
        let opened = jws::verify::<Challenge>(challenge, CHALLENGE_TYPE, &self.current_keys());
        opened.filter(|opened| clock::now() < opened.expires_at).ok_or_else(not_valid)?;
        Ok(canonical::to_string(&json!({"type": purpose, "deployment": directory.deployment, "challenge": challenge})))
    }

    /// Issues a pass to whoever signed for it with a key that is enrolled and not revoked.
    pub(super) async fn issue_for_signature(
        &self,
        directory: &Directory,
        purpose: &str,
        possession: &Possession,
        kind: PassKind,
        life: Duration,
    ) -> Result<String, Refusal> {
        let (statement, key) = (self.statement(directory, purpose, &possession.challenge)?, possession.proof.key_id());
        let (Some(holder), None) = (self.holder(directory, key).await?, self.revoked_at(key).await?) else {
            return Err(Reason::VoteKey.because("This key is not enrolled, or was revoked. Ask for a new invite."));
        };
        if !possession.proof.verifies(&statement, holder.passkey.as_ref()) {
            return Err(not_valid());
        }
        let signed = Some((key, Digest::of(&possession.challenge)));
        self.issue(directory, Grant { signed, ..Grant::new(kind, Caller::Person(holder.person), Some(life)) }).await
    }

    /// Gives the session's secret.
    pub async fn sign_in(&self, directory: &Directory, possession: &Possession) -> Result<String, Refusal> {
        self.issue_for_signature(directory, SIGN_IN, possession, PassKind::Session, SESSION_LIFE).await
    }

    pub async fn sign_out(&self, session: Digest) -> Result<(), Refusal> {
        self.store.void_passes(&[session.to_string()], &Trail::default()).await.map_err(unavailable)
    }

    /// The person and the key of a session. It ends when its key is revoked.
    pub async fn session(&self, directory: &Directory, secret: &str) -> Result<Option<(Caller, KeyId)>, Refusal> {
        let pass = self.redeem(directory, PassKind::Session, Digest::of(secret)).await?;
        let Some((holder, key)) = pass.and_then(|pass| Some((pass.holder, pass.key?))) else { return Ok(None) };
        Ok(self.revoked_at(key).await?.is_none().then_some((holder, key)))
    }
}
