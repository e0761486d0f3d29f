//! People's keys: whose they are, and revoking them.

use keyturn_core::books::{self, Books};
use keyturn_core::directory::{Caller, Directory};
use keyturn_core::enrolment::{Enrolment, Holder, holder_of};
use keyturn_core::event::Kind;
use keyturn_core::keys::KeyId;
use keyturn_core::refusal::{Reason, Refusal};
use keyturn_core::state::Code;
use keyturn_core::time::Time;
use keyturn_store::{Basis, Changes, Wake};
use serde_json::json;

use super::Authority;
use crate::ledger::Act;
use crate::{Engine, clock, unavailable};

pub struct KeyStanding {
    pub key: KeyId,
    /// `None` for a key that the config lists.
    pub enrolment: Option<Enrolment>,
    pub revoked_at: Option<Time>,
}

impl KeyStanding {
    pub fn enrolled_at(&self) -> Option<Time> {
        self.enrolment.as_ref().map(|enrolment| Time(enrolment.iat * 1000))
    }
}

impl Authority {
    /// Whose key it is, even if it has been revoked.
    pub async fn holder(&self, directory: &Directory, key: KeyId) -> Result<Option<Holder>, Refusal> {
        let enrolment = self.store.enrolment_proof(&key.to_string()).await.map_err(unavailable)?;
        Ok(holder_of(key, enrolment.as_deref(), directory, &self.keys()))
    }

    pub async fn keys_of(&self, directory: &Directory, person: &str) -> Result<Vec<KeyStanding>, Refusal> {
        let proofs = self.store.enrolment_proofs(person).await.map_err(unavailable)?;
        let enrolments = proofs.iter().filter_map(|proof| Enrolment::verify(proof, &self.keys()));
        let enrolled = enrolments.filter(|it| it.person == person).map(|it| (it.key, Some(it)));
        let listed = directory.people.get(person).into_iter().flat_map(|person| &person.keys);
        let mut standings = Vec::new();
        for (key, enrolment) in listed.map(|key| (KeyId::from(*key), None)).chain(enrolled).collect::<Vec<_>>() {
            standings.push(KeyStanding { key, enrolment, revoked_at: self.revoked_at(key).await? });
        }
        standings.sort_by_key(KeyStanding::enrolled_at);
        Ok(standings)
    }

    pub(super) async fn revoked_at(&self, key: KeyId) -> Result<Option<Time>, Refusal> {
        self.entry(&books::revoked_at(key)).await
    }

    /// Once this returns, no vote by the key counts for an action that is still unsent. `by` can revoke only their own.
    pub async fn revoke_key(&self, directory: &Directory, key: KeyId, by: Option<&Caller>) -> Result<(), Refusal> {
        let holder = self.holder(directory, key).await?.map(|holder| Caller::Person(holder.person));
        let holder = holder.filter(|holder| by.is_none_or(|by| by == holder));
        let holder = holder.ok_or_else(|| Reason::VoteKey.because("There is no such key. List the keys again."))?;
        let tenant = directory.tenant_of(&holder).unwrap_or_default().to_owned();
        let trail =
            Act::new(&tenant, Kind::KeyRevoked, by, json!({"person": holder.name(), "key": key})).trail(&self.key);
        // So that the actions show at once whose votes they need again.
        let wake = Wake {
            tenant: Some(tenant),
            codes: vec![
                Code::ApprovalRequired,
                Code::BrakeHolding,
                Code::RouteClosed,
                Code::ToolRetrying,
                Code::ClaimReady,
            ],
            voter: Some(holder.name().to_owned()),
            at: clock::now(),
        };
        let revoke = move |mut books: Books| {
            if matches!(books.get(&books::revoked_at(key)), Ok(Some(_))) {
                return (Changes::default(), ());
            }
            books.set(books::revoked_at(key), &clock::now());
            (Changes { actions: Vec::new(), books, wake: Some(wake.clone()), trail: trail.clone() }, ())
        };
        self.store.commit(Basis::alone(vec![books::revoked_at(key).key]), revoke).await.map_err(unavailable)
    }
}

impl Engine {
    pub async fn revoke_own_key(&self, by: &Caller, key: KeyId) -> Result<(), Refusal> {
        self.authority.revoke_key(&self.config().directory, key, Some(by)).await?;
        self.alarm.ring_by(clock::now());
        Ok(())
    }
}
