//! Invites, and the keys that they enrol.

use std::time::Duration;

use keyturn_core::digest::Digest;
use keyturn_core::directory::{Caller, Directory};
use keyturn_core::enrolment::{Enrolment, holder_of};
use keyturn_core::event::Kind;
use keyturn_core::keys::{Base64, KeyId};
use keyturn_core::passkey::{self, Passkey, Registration};
use keyturn_core::refusal::{Reason, Refusal};
use keyturn_core::text::excerpt;
use keyturn_store::{EnrolError, EnrolmentRow};
use serde::Deserialize;
use serde_json::json;

use super::labels::{MAX_LABEL_CHARS, on_one_line};
use super::pass::{Grant, Pass, PassKind};
use super::sessions::{SESSION_LIFE, SIGN_IN, not_valid};
use super::{Authority, Possession};
use crate::ledger::Act;
use crate::{Engine, clock, notices, unavailable};

pub const INVITE_LIFE: Duration = Duration::from_secs(24 * 3600);
const OWN_INVITE_LIFE: Duration = Duration::from_secs(15 * 60);
const ADD_DEVICE: &str = "keyturn.add-device.v1";

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NewKey {
    Possession(Possession),
    Registration { challenge: String, passkey: Registration },
}

fn invite_invalid() -> Refusal {
    Reason::InviteInvalid
        .because("This invite has been used, was cancelled or has expired. Ask whoever runs the gate for a new one.")
}

fn key_taken() -> Refusal {
    Reason::KeyTaken.because("This key already belongs to someone. Make a new one.")
}

impl Authority {
    /// No route leads here: only someone at the gate's signing key can invite another.
    pub async fn invite(&self, directory: &Directory, person: &str) -> Result<String, Refusal> {
        let holder = Caller::Person(person.to_owned());
        self.issue(directory, Grant::new(PassKind::Invite, holder, Some(INVITE_LIFE))).await
    }

    /// Gives the invites that were unused.
    pub async fn cancel_invites(&self, person: &str) -> Result<Vec<Pass>, Refusal> {
        self.void(&Caller::Person(person.to_owned()), |pass| pass.kind == PassKind::Invite).await
    }

    /// An invite for a further device, on a signature by a key that the person has.
    pub async fn invite_self(&self, directory: &Directory, possession: &Possession) -> Result<String, Refusal> {
        self.issue_for_signature(directory, ADD_DEVICE, possession, PassKind::Invite, OWN_INVITE_LIFE).await
    }

    /// Looks at an invite without spending it. It lapses with the key that asked for it.
    pub async fn open_invite(&self, directory: &Directory, invite: &str) -> Result<Pass, Refusal> {
        let pass = self.redeem(directory, PassKind::Invite, Digest::of(invite)).await?.ok_or_else(invite_invalid)?;
        match pass.key {
            Some(sponsor) if self.revoked_at(sponsor).await?.is_some() => Err(invite_invalid()),
            _ => Ok(pass),
        }
    }

    /// `None` for a passkey that is not enrolled.
    pub async fn is_passkey_revoked(&self, directory: &Directory, id: &Base64) -> Result<Option<bool>, Refusal> {
        let key = passkey::key_id(id);
        if self.holder(directory, key).await?.is_none() {
            return Ok(None);
        }
        Ok(Some(self.revoked_at(key).await?.is_some()))
    }

    /// Gives the key, its passkey if it is one, and the challenge that it answered.
    fn check_new_key<'a>(
        &self,
        directory: &Directory,
        new: &'a NewKey,
        origin: &str,
    ) -> Result<(KeyId, Option<Passkey>, &'a str), Refusal> {
        let (NewKey::Possession(Possession { challenge, .. }) | NewKey::Registration { challenge, .. }) = new;
        let statement = self.statement(directory, SIGN_IN, challenge)?;
        let (key, passkey) = match new {
            NewKey::Possession(Possession { proof, .. }) => {
                proof.verifies(&statement, None).then(|| (proof.key_id(), None)).ok_or_else(not_valid)?
            }
            NewKey::Registration { passkey, .. } => {
                let unfit = || {
                    Reason::Unauthenticated.because(format!("The passkey must be made at {origin}, on a device that asks for a PIN, a fingerprint or a face."))
                };
                (passkey::key_id(&passkey.id), Some(passkey.verify(&statement, origin).ok_or_else(unfit)?))
            }
        };
        holder_of(key, None, directory, &self.keys()).map_or(Ok((key, passkey, challenge)), |_| Err(key_taken()))
    }
}

impl Engine {
    /// Spends the invite on a new key, and gives the secret of a session with it. `origin` is the gate's public one.
    pub async fn enrol(&self, invite: &str, new: &NewKey, label: &str, origin: &str) -> Result<String, Refusal> {
        let (authority, config) = (&self.authority, self.config());
        let directory = &config.directory;
        let pass = authority.open_invite(directory, invite).await?;
        let (key, passkey, challenge) = authority.check_new_key(directory, new, origin)?;
        let enrolment = Enrolment {
            deployment: directory.deployment.clone(),
            person: pass.holder.name().to_owned(),
            tenant: pass.tenant,
            key,
            passkey,
            label: excerpt(&on_one_line(label), MAX_LABEL_CHARS),
            sponsor: pass.key,
            invite: pass.sha256,
            iat: clock::now().seconds(),
        };
        let (person, proof) = (&enrolment.person, enrolment.sign(&authority.key));
        let payload = json!({"person": person, "key": key, "enrolment": proof});
        let mut trail =
            Act::new(&enrolment.tenant, Kind::KeyEnrolled, Some(&pass.holder), payload).trail(&authority.key);
        trail.notices.extend(notices::of_enrolment(person, &proof, &config));
        let row = EnrolmentRow { key: key.to_string(), person: person.clone(), proof };
        match self.store().enrol(&pass.sha256.to_string(), row, &trail).await.map_err(unavailable)? {
            Ok(()) => tracing::info!(person, %key, "a key was enrolled"),
            Err(EnrolError::InviteSpent) => return Err(invite_invalid()),
            Err(EnrolError::KeyTaken) => return Err(key_taken()),
        }
        self.outbox_alarm.ring_by(clock::now());
        let signed = Some((key, Digest::of(challenge)));
        authority
            .issue(directory, Grant { signed, ..Grant::new(PassKind::Session, pass.holder, Some(SESSION_LIFE)) })
            .await
    }
}
