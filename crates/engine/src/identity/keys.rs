//! People's keys: invited, enrolled and revoked.

use std::time::Duration;

use keyturn_core::books::{self, Books};
use keyturn_core::directory::{Caller, Directory};
use keyturn_core::enrolment::{Enrolment, holder_of};
use keyturn_core::keys::PublicKey;
use keyturn_core::refusal::{Reason, Refusal};
use keyturn_core::time::Time;
use keyturn_store::{Basis, Changes, EnrolError, EnrolmentRow};

use super::pass::{Grant, Pass, PassKind};
use super::{Authority, Possession};
use crate::{clock, unavailable};

pub const INVITE_LIFE: Duration = Duration::from_secs(24 * 3600);

pub struct KeyStanding {
    pub key: PublicKey,
    /// `None` for a key that the config lists.
    pub enrolled_at: Option<Time>,
    pub revoked_at: Option<Time>,
}

fn invite_invalid() -> Refusal {
    Reason::InviteInvalid.because("This invite has been used or has expired. Ask whoever runs the gate for a new one.")
}

fn key_taken() -> Refusal {
    Reason::KeyTaken.because("This key already belongs to someone. Make a new one.")
}

impl Authority {
    /// No route leads here: only someone at the gate's signing key can invite.
    pub async fn invite(&self, directory: &Directory, person: &str) -> Result<String, Refusal> {
        let holder = Caller::Person(person.to_owned());
        self.issue(directory, Grant { kind: PassKind::Invite, holder, life: Some(INVITE_LIFE), signed: None }).await
    }

    /// Looks at an invite without spending it.
    pub async fn open_invite(&self, directory: &Directory, invite: &str) -> Result<Pass, Refusal> {
        self.redeem(directory, PassKind::Invite, invite).await?.ok_or_else(invite_invalid)
    }

    /// Spends the invite on a key that its sender has shown to hold.
    pub async fn enrol(&self, directory: &Directory, invite: &str, possession: &Possession) -> Result<(), Refusal> {
        let pass = self.open_invite(directory, invite).await?;
        self.check_possession(directory, possession)?;
        if holder_of(&possession.key, None, directory, &self.keys).is_some() {
            return Err(key_taken());
        }
        let enrolment = Enrolment {
            deployment: directory.deployment.clone(),
            person: pass.holder.name().to_owned(),
            tenant: directory.tenant_of(&pass.holder).ok_or_else(invite_invalid)?.to_owned(),
            key: possession.key,
            invite: pass.sha256,
            iat: clock::now().seconds(),
        };
        let row = EnrolmentRow {
            key: enrolment.key.to_string(),
            person: enrolment.person.clone(),
            proof: enrolment.sign(&self.key),
        };
        match self.store.enrol(&pass.sha256.to_string(), row).await.map_err(unavailable)? {
            Ok(()) => tracing::info!(person = enrolment.person, key = %enrolment.key, "a key was enrolled"),
            Err(EnrolError::InviteSpent) => return Err(invite_invalid()),
            Err(EnrolError::KeyTaken) => return Err(key_taken()),
        }
        Ok(())
    }

    /// Whose key it is, even if it has been revoked.
    pub async fn holder(&self, directory: &Directory, key: &PublicKey) -> Result<Option<String>, Refusal> {
        let enrolment = self.store.enrolment_proof(&key.to_string()).await.map_err(unavailable)?;
        Ok(holder_of(key, enrolment.as_deref(), directory, &self.keys))
    }

    pub async fn keys_of(&self, directory: &Directory, person: &str) -> Result<Vec<KeyStanding>, Refusal> {
        let proofs = self.store.enrolment_proofs(person).await.map_err(unavailable)?;
        let enrolments = proofs.iter().filter_map(|proof| Enrolment::verify(proof, &self.keys));
        let enrolled = enrolments.filter(|it| it.person == person).map(|it| (it.key, Some(Time(it.iat * 1000))));
        let listed = directory.people.get(person).into_iter().flat_map(|person| &person.keys).map(|key| (*key, None));
        let mut standings = Vec::new();
        for (key, enrolled_at) in listed.chain(enrolled).collect::<Vec<_>>() {
            standings.push(KeyStanding { key, enrolled_at, revoked_at: self.revoked_at(&key).await? });
        }
        Ok(standings)
    }

    pub(super) async fn revoked_at(&self, key: &PublicKey) -> Result<Option<Time>, Refusal> {
        self.entry(&books::revoked_at(key)).await
    }

    /// Once this returns, no vote by the key counts for an action that is still unsent.
    pub async fn revoke_key(&self, key: PublicKey) -> Result<(), Refusal> {
        let revoke = move |mut books: Books| {
            if !matches!(books.get(&books::revoked_at(&key)), Ok(Some(_))) {
                books.set(books::revoked_at(&key), &clock::now());
            }
            (Changes { books, ..Changes::default() }, ())
        };
        self.store.commit(Basis::alone(vec![books::revoked_at(&key).key]), revoke).await.map_err(unavailable)
    }
}
