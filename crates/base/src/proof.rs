//! A person's signature over a statement, by either kind of key.

use serde::{Deserialize, Serialize};

use crate::keys::{KeyId, PublicKey, Signature};
use crate::passkey::{self, Assertion, Passkey};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, try_from = "Fields")]
pub enum Proof {
    Key { key: PublicKey, signature: Signature },
    Passkey { passkey: Assertion },
}

#[derive(Deserialize)]
struct Fields {
    key: Option<PublicKey>,
    signature: Option<Signature>,
    passkey: Option<Assertion>,
}

impl TryFrom<Fields> for Proof {
    type Error = &'static str;

    fn try_from(fields: Fields) -> Result<Self, Self::Error> {
        match fields {
            Fields { key: Some(key), signature: Some(signature), passkey: None } => Ok(Self::Key { key, signature }),
            Fields { key: None, signature: None, passkey: Some(passkey) } => Ok(Self::Passkey { passkey }),
            _ => Err("expected either `key` and `signature`, or `passkey`"),
        }
    }
}

impl Proof {
    pub fn key_id(&self) -> KeyId {
        match self {
            Self::Key { key, .. } => (*key).into(),
            Self::Passkey { passkey } => passkey::key_id(&passkey.id),
        }
    }

    /// It still names its key, and says nothing of what was signed: a signature confirms a guess at that.
    pub fn blanked(&self) -> Self {
        match self {
            Self::Key { key, .. } => Self::Key { key: *key, signature: Signature([0; 64]) },
            Self::Passkey { passkey } => Self::Passkey { passkey: passkey.blanked() },
        }
    }

    /// `enrolled` is the passkey that was enrolled under this proof's key id, if it is one.
    pub fn verifies(&self, statement: &str, enrolled: Option<&Passkey>) -> bool {
        match (self, enrolled) {
            (Self::Key { key, signature }, None) => key.verifies(statement.as_bytes(), signature),
            (Self::Passkey { passkey }, Some(enrolled)) => enrolled.verifies(statement, passkey),
            _ => false,
        }
    }
}
