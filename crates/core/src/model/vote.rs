use keyturn_base::digest::Digest;
use keyturn_base::keys::PrivateKey;
use keyturn_base::passkey::Passkey;
use keyturn_base::proof::Proof;
use keyturn_base::{canonical, named_enum};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::refusal::{Reason, Refusal};

pub const MAX_NOTE_CHARS: usize = 2000;

named_enum! {
    pub enum Verdict {
        Approve = "approve",
        Reject = "reject",
        /// Send it back for a safer plan.
        Revise = "revise",
    }
}

named_enum! {
    pub enum StatementType {
        V1 = "keyturn.vote.v1",
    }
}

/// What a person signs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Statement {
    #[serde(rename = "type")]
    pub kind: StatementType,
    pub deployment: String,
    pub action: Digest,
    pub decision: Digest,
    pub person: String,
    pub verdict: Verdict,
    pub note: String,
    /// Text, because it is signed as the gate gave it.
    pub expires_at: String,
}

impl Statement {
    pub fn canonical(&self) -> String {
        canonical::to_string(&json!(self))
    }

    pub fn sign(self, key: &PrivateKey) -> Vote {
        Vote {
            proof: Proof::Key { key: key.public(), signature: key.sign(self.canonical().as_bytes()) },
            statement: self,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Vote {
    pub statement: Statement,
    #[serde(flatten)]
    pub proof: Proof,
}

impl Vote {
    /// The signature goes with it, since it would confirm a guess at the note.
    pub fn erase_note(&mut self) {
        if !std::mem::take(&mut self.statement.note).is_empty() {
            self.proof = self.proof.blanked();
        }
    }

    /// `enrolled` is the passkey that was enrolled under the proof's key id, if it is one.
    pub fn is_signed(&self, enrolled: Option<&Passkey>) -> bool {
        self.proof.verifies(&self.statement.canonical(), enrolled)
    }
}

/// A vote with the proof that its key is its person's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ballot {
    pub vote: Vote,
    /// The gate's signed enrolment; `None` for a key that the config lists.
    pub enrolment: Option<String>,
}

impl Ballot {
    pub fn person(&self) -> &str {
        &self.vote.statement.person
    }
}

pub fn checked_reason(reason: String) -> Result<String, Refusal> {
    if reason.trim().is_empty() || reason.chars().count() > MAX_NOTE_CHARS {
        return Err(Reason::RequestInvalid
            .because(format!("Give a `reason` of 1 to {MAX_NOTE_CHARS} characters. It is recorded.")));
    }
    Ok(reason)
}
