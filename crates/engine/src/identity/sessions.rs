//! Signing in to the inbox with a key. A session shows pages, and can neither vote nor enrol.

use std::time::Duration;

use keyturn_core::digest::Digest;
use keyturn_core::directory::{Caller, Directory};
use keyturn_core::keys::{PublicKey, Signature};
use keyturn_core::refusal::{Reason, Refusal};
use keyturn_core::time::Time;
use keyturn_core::{canonical, jws};
use serde::Deserialize;
use serde_json::json;

use super::Authority;
use super::pass::{Grant, PassKind};
use crate::{clock, random};

pub const SESSION_LIFE: Duration = Duration::from_secs(12 * 3600);
const CHALLENGE_LIFE: Duration = Duration::from_secs(120);
const CHALLENGE_TYPE: &str = "keyturn-challenge+jwt";

/// A signature over `{type: "keyturn.sign-in.v1", deployment, challenge}` in canonical form.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Possession {
    pub key: PublicKey,
    challenge: String,
    signature: Signature,
}

#[derive(Deserialize)]
struct Challenge {
    expires_at: Time,
}

impl Authority {
    /// Signed, not stored, so that a stranger who asks for many costs the store nothing.
    pub fn challenge(&self) -> String {
        jws::sign(
            &self.key,
            CHALLENGE_TYPE,
            &json!({"nonce": random::secret(""), "expires_at": clock::now() + CHALLENGE_LIFE}),
        )
    }

    pub(super) fn check_possession(&self, directory: &Directory, possession: &Possession) -> Result<(), Refusal> {
        let challenge = jws::verify::<Challenge>(&possession.challenge, CHALLENGE_TYPE, &self.keys);
        let statement = json!({"type": "keyturn.sign-in.v1", "deployment": directory.deployment, "challenge": possession.challenge});
        let holds = challenge.is_some_and(|challenge| clock::now() < challenge.expires_at)
            && possession.key.verifies(canonical::to_string(&statement).as_bytes(), &possession.signature);
        holds
            .then_some(())
            .ok_or_else(|| Reason::Unauthenticated.because("The signed challenge is not valid. Try again."))
    }

    /// Gives the session's secret.
    pub async fn sign_in(&self, directory: &Directory, possession: &Possession) -> Result<String, Refusal> {
        self.check_possession(directory, possession)?;
        let (Some(person), None) =
            (self.holder(directory, &possession.key).await?, self.revoked_at(&possession.key).await?)
        else {
            return Err(
                Reason::VoteKey.because("This browser's key is not enrolled, or was revoked. Ask for a new invite.")
            );
        };
        let signed = Some((possession.key, Digest::of(&possession.challenge)));
        self.issue(
            directory,
            Grant { kind: PassKind::Session, holder: Caller::Person(person), life: Some(SESSION_LIFE), signed },
        )
        .await
    }

    /// The person and the key of a session. It ends when its key is revoked.
    pub async fn session(&self, directory: &Directory, secret: &str) -> Result<Option<(Caller, PublicKey)>, Refusal> {
        let pass = self.redeem(directory, PassKind::Session, secret).await?;
        let Some((holder, key)) = pass.and_then(|pass| Some((pass.holder, pass.key?))) else { return Ok(None) };
        Ok(self.revoked_at(&key).await?.is_none().then_some((holder, key)))
    }
}
