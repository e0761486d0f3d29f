//! The gate's signed word that an action's arguments and result were erased, and on what is left of it.

use keyturn_base::digest::Digest;
use keyturn_base::jws;
use keyturn_base::keys::{Keyring, Signer};
use keyturn_base::time::Time;
use serde::{Deserialize, Serialize};
use serde_json::json;

const TYPE: &str = "keyturn-erasure+jwt";

#[derive(Debug, Serialize, Deserialize)]
pub struct Erasure {
    pub action: String,
    pub at: Time,
    pub state_sha256: Digest,
    pub document_sha256: Digest,
}

impl Erasure {
    pub fn sign(&self, gate_key: &dyn Signer) -> String {
        jws::sign(gate_key, TYPE, &json!(self))
    }

    /// The token that `sign` gave, from the two parts of it that cannot be worked out.
    pub fn token(&self, kid: &str, signature: &str) -> String {
        format!("{}.{signature}", jws::signed_part(kid, TYPE, &json!(self)))
    }

    pub fn verify(token: &str, action: &str, gate_keys: &Keyring) -> Option<Self> {
        jws::verify(token, TYPE, gate_keys).filter(|erasure: &Self| erasure.action == action)
    }
}
