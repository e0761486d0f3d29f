//! Whether a signature is its person's word, by the keys that count now.

use keyturn_base::keys::Keyring;
use keyturn_base::passkey::Passkey;
use keyturn_base::proof::Proof;

use crate::model::{Reason, Refusal, Signed, holder_of};
use crate::rules::Directory;
use crate::shared::{SharedState, entries};

pub struct Signers<'a> {
    pub directory: &'a Directory,
    pub gate_keys: &'a Keyring,
    pub shared: &'a SharedState,
}

impl Signers<'_> {
    /// Why the proof is not this person's, if it is not. `verifies` is given the passkey that was enrolled, if it is one.
    pub fn flaw(
        &self,
        person: &str,
        (proof, enrolment): (&Proof, Option<&str>),
        verifies: impl FnOnce(Option<&Passkey>) -> bool,
    ) -> Result<Option<Refusal>, Refusal> {
        let key = proof.key_id();
        let holder = holder_of(key, enrolment, self.directory, self.gate_keys).filter(|holder| holder.person == person);
        Ok(if holder.is_none() {
            Some(Reason::VoteKey.because("The key is not enrolled for this person. Sign with one that is."))
        } else if self.shared.get(&entries::revoked_at(key))?.is_some() {
            Some(Reason::VoteKey.because("The key has been revoked. Ask for a new invite."))
        } else if !verifies(holder.and_then(|holder| holder.passkey).as_ref()) {
            Some(Reason::VoteSignature.because("The signature does not verify. Sign the statement's canonical JSON."))
        } else {
            None
        })
    }

    pub fn flaw_in(
        &self,
        person: &str,
        Signed { statement, proof, enrolment }: &Signed,
    ) -> Result<Option<Refusal>, Refusal> {
        self.flaw(person, (proof, enrolment.as_deref()), |passkey| proof.verifies(statement, passkey))
    }
}
