//! Ending all that a name could act with, so that nobody who is given the name later gets any of it back.

use std::collections::BTreeSet;

use keyturn_config::{Config, Roster};
use keyturn_core::books::{self, Books, Entry};
use keyturn_core::digest::Digest;
use keyturn_core::directory::Caller;
use keyturn_core::event::Kind;
use keyturn_core::machine::require_rules_in_force;
use keyturn_core::refusal::{Reason, Refusal};
use keyturn_core::text::suggest;
use keyturn_store::{Basis, Changes, Trail};
use serde_json::json;

use super::{Authority, KeyStanding, Pass};
use crate::commands::checked_reason;
use crate::ledger::Act;
use crate::{clock, unavailable};

/// The last one whose leavers have been dealt with.
pub(crate) fn roster() -> Entry<Roster> {
    books::entry("rules/roster".to_owned())
}

#[derive(Default)]
pub struct Ended {
    pub keys: Vec<KeyStanding>,
    pub passes: Vec<Pass>,
    /// The hashes of tokens that a config lists.
    pub listed_tokens: Vec<Digest>,
}

impl Ended {
    pub fn is_empty(&self) -> bool {
        self.keys.is_empty() && self.passes.is_empty() && self.listed_tokens.is_empty()
    }
}

impl Authority {
    pub(super) async fn roster_in_force(&self) -> Result<Roster, Refusal> {
        Ok(self.entry(&roster()).await?.unwrap_or_default())
    }

    /// Fails for a name that neither the file nor the database knows as a person's.
    pub async fn require_known(&self, file: &Roster, person: &str) -> Result<(), Refusal> {
        let (in_force, holders) = (self.roster_in_force().await?, self.store.holders().await.map_err(unavailable)?);
        let with_credentials = holders.iter().filter_map(|holder| holder.strip_prefix("person:"));
        let known: BTreeSet<_> =
            file.people.keys().chain(in_force.people.keys()).map(String::as_str).chain(with_credentials).collect();
        let is_a_name = !person.contains(char::is_control);
        if known.contains(person) || (is_a_name && self.entry(&books::offboarded_at(person)).await?.is_some()) {
            return Ok(());
        }
        Err(Reason::RequestInvalid.because(format!("the config has no person `{person}`; {}", suggest(person, known))))
    }

    /// Their keys, and the invites that could enrol another.
    pub async fn revoke_all_keys(&self, file: &Roster, person: &str) -> Result<Ended, Refusal> {
        let passes = self.cancel_invites(person).await?;
        let keys = self.revoke_keys(file, person, |all| all.iter().map(|it| it.key).collect(), None).await?;
        Ok(Ended { keys, passes, listed_tokens: Vec::new() })
    }

    pub async fn offboard(&self, file: &Roster, person: &str, reason: String) -> Result<Ended, Refusal> {
        let reason = checked_reason(reason)?;
        self.require_known(file, person).await?;
        self.end_person(file, person, reason).await
    }

    async fn end_person(&self, file: &Roster, person: &str, reason: String) -> Result<Ended, Refusal> {
        let (in_force, holder) = (self.roster_in_force().await?, Caller::Person(person.to_owned()));
        let listed: Vec<_> = [file, &in_force].into_iter().filter_map(|roster| roster.people.get(person)).collect();
        let passes = self.void(&holder, |_| true).await?;
        let mut ended = Ended { passes, ..self.revoke_all_keys(file, person).await? };
        for sha256 in listed.iter().filter_map(|it| it.token).collect::<Vec<_>>() {
            if !ended.listed_tokens.contains(&sha256) && self.entry(&books::token_revoked_at(sha256)).await?.is_none() {
                ended.listed_tokens.push(sha256);
            }
        }
        if ended.is_empty() && self.entry(&books::offboarded_at(person)).await?.is_some() {
            return Ok(ended);
        }
        let tenants = listed.iter().map(|it| &it.tenant).chain(ended.keys.iter().map(|it| &it.tenant));
        let mut trail = Trail::default();
        for tenant in tenants.chain(ended.passes.iter().map(|it| &it.tenant)).collect::<BTreeSet<_>>() {
            let payload = json!({"person": person, "reason": reason});
            trail.extend(Act::new(tenant, Kind::PersonOffboarded, None, payload).trail(&self.key));
        }
        let tokens = ended.listed_tokens.iter().map(|sha256| books::token_revoked_at(*sha256));
        let entries: Vec<_> = tokens.chain([books::offboarded_at(person)]).collect();
        let end = move |mut books: Books| {
            entries.iter().for_each(|entry| books.set(entry.clone(), &clock::now()));
            (Changes { books, trail: trail.clone(), ..Changes::default() }, ())
        };
        self.store.commit(Basis::alone(Vec::new()), end).await.map_err(unavailable).map(|()| ended)
    }

    /// Somebody who was offboarded, and has been given no new key, is told nothing more.
    pub(crate) async fn is_offboarded(&self, config: &Config, person: &str) -> Result<bool, Refusal> {
        Ok(self.entry(&books::offboarded_at(person)).await?.is_some()
            && self.keys_of(&config.directory, person).await?.iter().all(|key| key.revoked_at.is_some()))
    }

    /// Ends the credentials of whoever has left the config that is in force, or their tenant.
    pub(crate) async fn end_leavers(&self, config: &Config) -> Result<(), Refusal> {
        let keys = vec![books::rules().key, books::restore().key, roster().key];
        let books = self.store.books(&keys).await.map_err(unavailable)?;
        let (before, now) = (books.get(&roster())?.unwrap_or_default(), &config.roster);
        // An older config lacks those who have joined since.
        if before == *now || require_rules_in_force(&books, &config.directory).is_err() {
            return Ok(());
        }
        let holders = self.store.holders().await.map_err(unavailable)?;
        let named = |kind: &str| -> BTreeSet<&str> {
            holders.iter().filter_map(|holder| holder.strip_prefix(kind)?.split('/').next()).collect()
        };
        for person in &named("person:") | &before.people.keys().map(String::as_str).collect() {
            self.follow_person(person, &before, now).await?;
        }
        for agent in named("agent:") {
            self.follow_agent(agent, &before, now).await?;
        }
        let (now, rules) = (now.clone(), config.directory.rules);
        let keep = move |mut books: Books| {
            if books.get(&books::rules()).is_ok_and(|it| it.is_some_and(|it| it.sha256 == rules)) {
                books.set(roster(), &now);
            }
            (Changes { books, ..Changes::default() }, ())
        };
        self.store.commit(Basis::alone(keys), keep).await.map_err(unavailable)
    }

    async fn follow_person(&self, person: &str, before: &Roster, now: &Roster) -> Result<(), Refusal> {
        let Some(tenant) = now.people.get(person).map(|it| &it.tenant) else {
            if !self.end_person(now, person, "left the config".to_owned()).await?.is_empty() {
                tracing::warn!(person, "a person has left the config, and their keys and tokens have ended");
            }
            return Ok(());
        };
        if before.people.get(person).is_none_or(|it| it.tenant != *tenant) {
            self.void(&Caller::Person(person.to_owned()), |pass| pass.tenant != *tenant).await?;
            let is_foreign = |it: &&KeyStanding| it.enrolment.is_some() && it.tenant != *tenant;
            self.revoke_keys(now, person, |all| all.iter().filter(is_foreign).map(|it| it.key).collect(), None).await?;
        }
        Ok(())
    }

    async fn follow_agent(&self, agent: &str, before: &Roster, now: &Roster) -> Result<(), Refusal> {
        let (earlier, listed) = (before.agents.get(agent), now.agents.get(agent));
        if earlier == listed && listed.is_some() {
            return Ok(());
        }
        let replaced = earlier.and_then(|it| it.token).filter(|old| listed.is_none_or(|it| it.token != Some(*old)));
        // A task's token that names no ancestor may have come from any of its agent's.
        let came_from_it = |pass: &Pass| {
            pass.holder.task().is_some()
                && replaced.is_some_and(|old| pass.ancestors.first().is_none_or(|root| *root == old))
        };
        let has_ended = |pass: &Pass| listed.is_none_or(|it| it.tenant != pass.tenant) || came_from_it(pass);
        self.void(&Caller::Agent(agent.to_owned()), has_ended).await.map(drop)
    }
}
