//! The gate's signed word that a key is a person's. Without it a row in the database enrols nothing.

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::digest::Digest;
use crate::directory::Directory;
use crate::jws;
use crate::keys::{Keyring, PrivateKey, PublicKey};

const TYPE: &str = "keyturn-enrolment+jwt";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Enrolment {
    #[serde(rename = "iss")]
    pub deployment: String,
    #[serde(rename = "sub")]
    pub person: String,
    pub tenant: String,
    pub key: PublicKey,
    /// The hash of the invite that was spent on it.
    pub invite: Digest,
    pub iat: i64,
}

impl Enrolment {
    pub fn sign(&self, gate_key: &PrivateKey) -> String {
        jws::sign(gate_key, TYPE, &json!(self))
    }

    pub fn verify(token: &str, gate_keys: &Keyring) -> Option<Self> {
        jws::verify(token, TYPE, gate_keys)
    }
}

/// The one person whose key this is, by the config or else by its enrolment. Revocation is in the books.
pub fn holder_of(
    key: &PublicKey,
    enrolment: Option<&str>,
    directory: &Directory,
    gate_keys: &Keyring,
) -> Option<String> {
    if let Some((name, _)) = directory.people.iter().find(|(_, person)| person.keys.contains(key)) {
        return Some(name.clone());
    }
    let enrolment = Enrolment::verify(enrolment?, gate_keys)?;
    let person = directory.people.get(&enrolment.person)?;
    let holds =
        enrolment.key == *key && enrolment.deployment == directory.deployment && enrolment.tenant == person.tenant;
    holds.then_some(enrolment.person)
}
