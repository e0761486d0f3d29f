//! The facts that actions share. The store loads the entries that a step may touch, and commits their changes with it.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::action::Action;
use crate::brake::Brake;
use crate::budget::Spending;
use crate::digest::Digest;
use crate::keys::KeyId;
use crate::refusal::{Reason, Refusal};
use crate::restore::Restore;
use crate::streak::Streak;
use crate::task::Task;
use crate::time::Time;

/// An entry's name, which also fixes the type of its value.
#[derive(Clone)]
pub struct Entry<T> {
    pub key: String,
    value: std::marker::PhantomData<T>,
}

pub fn entry<T>(key: String) -> Entry<T> {
    Entry { key, value: std::marker::PhantomData }
}

/// A rejection that still stands against one call.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Veto {
    pub action: String,
    pub until: Time,
    /// Who rejected it, and their note.
    pub message: String,
}

pub fn veto(action: &Action) -> Entry<Veto> {
    entry(format!("veto/{}/{}/{}/{}", action.tenant, action.agent, action.tool, action.arguments_sha256))
}

/// The ids of equal calls' actions, oldest first. They are stored as one text, with spaces between them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct Undelivered(pub Vec<String>);

impl From<String> for Undelivered {
    fn from(text: String) -> Self {
        Self(text.split_whitespace().map(str::to_owned).collect())
    }
}

impl From<Undelivered> for String {
    fn from(ids: Undelivered) -> Self {
        ids.0.join(" ")
    }
}

/// The actions that a repeat of this call attaches to, for as long as their callers have not been given their results.
pub fn undelivered(action: &Action) -> Entry<Undelivered> {
    let call = Digest::of_json(&json!([action.task, action.tool, action.arguments_sha256]));
    entry(format!("undelivered/{}/{}/{call}", action.tenant, action.agent))
}

/// How many of the agent's actions are paused. Counted as they come and go, since there may be millions.
pub fn pending(action: &Action) -> Entry<u64> {
    entry(format!("pending/{}/{}", action.tenant, action.agent))
}

/// All of a tenant's brakes in one entry, since every decision needs them all.
pub fn brakes(tenant: &str) -> Entry<Vec<Brake>> {
    entry(format!("brakes/{tenant}"))
}

pub(crate) fn streak(action: &Action) -> Entry<Streak> {
    entry(format!("streak/{}/{}/{}", action.tenant, action.agent, action.task))
}

/// The action that holds a `once_per` effect.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Claim {
    pub action: String,
    pub done: bool,
}

pub fn claim(tenant: &str, effect: Digest) -> Entry<Claim> {
    entry(format!("once/{tenant}/{effect}"))
}

/// The action that used an issuer's nonce. The name is hashed, since it comes from a token that is not trusted yet.
pub fn nonce((issuer, jti): (String, Digest)) -> Entry<String> {
    entry(format!("nonce/{}", Digest::of_parts(&[&jti.0, issuer.as_bytes()])))
}

pub fn spending(tenant: &str, budget: &str, agent: Option<&str>, task: Option<&str>) -> Entry<Spending> {
    entry(format!("{}{}/{}", spending_prefix(tenant, budget), agent.unwrap_or_default(), task.unwrap_or_default()))
}

/// What follows it in a key is the agent, a slash and the task.
pub fn spending_prefix(tenant: &str, budget: &str) -> String {
    format!("spent/{tenant}/{budget}/")
}

/// A child task, after all its ancestors.
pub fn lineage(tenant: &str, agent: &str, task: &str) -> Entry<Vec<Task>> {
    entry(format!("{}{agent}/{task}", lineage_prefix(tenant)))
}

/// What follows it in a key is the agent, a slash and the task.
pub fn lineage_prefix(tenant: &str) -> String {
    format!("task/{tenant}/")
}

/// The last of an action's attempts whose fence a proxy has let through.
pub fn fence_used(action: &Action) -> Entry<u32> {
    entry(format!("fence/{}", action.id))
}

pub fn revoked_at(key: KeyId) -> Entry<Time> {
    entry(format!("revoked/{key}"))
}

/// A token that the config lists, and that counts no more.
pub fn token_revoked_at(sha256: Digest) -> Entry<Time> {
    entry(format!("revoked/token/{sha256}"))
}

pub fn offboarded_at(person: &str) -> Entry<Time> {
    entry(format!("offboarded/{person}"))
}

pub fn restore() -> Entry<Restore> {
    entry("restore/last".to_owned())
}

/// The name that its holder has given a key.
pub fn key_label(key: KeyId) -> Entry<String> {
    entry(format!("label/{key}"))
}

/// How far along a tenant's ledger the actions have been erased by age.
pub fn erased_through(tenant: &str) -> Entry<i64> {
    entry(format!("erased/{tenant}"))
}

/// The config and policy that every node must decide by.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rules {
    pub sha256: Digest,
    pub since: Time,
    /// What paused actions were paused under: the hash of the routes and issuers, and each approval's group and timing.
    pub timing: Digest,
    pub groups: BTreeMap<String, String>,
}

pub fn rules() -> Entry<Rules> {
    entry("rules/in-force".to_owned())
}

pub fn superseded_at(rules: Digest) -> Entry<Time> {
    entry(format!("rules/{rules}"))
}

/// Such an entry is changed only by a commit that runs alone, so actions need not take turns to read it.
pub fn is_read_by_all(key: &str) -> bool {
    ["brakes/", "restore/", "revoked/", "rules/"].iter().any(|prefix| key.starts_with(prefix))
}

#[derive(Clone, Debug, Default)]
pub struct Books {
    /// Every entry that was asked for, with `None` where there is no such entry.
    loaded: BTreeMap<String, Option<String>>,
    changed: BTreeMap<String, Option<String>>,
}

impl Books {
    pub fn new(loaded: impl IntoIterator<Item = (String, Option<String>)>) -> Self {
        Self { loaded: loaded.into_iter().collect(), changed: BTreeMap::new() }
    }

    /// Fails for an entry that was not loaded or cannot be read: taking it for absent could let an action through.
    pub fn get<T: DeserializeOwned>(&self, entry: &Entry<T>) -> Result<Option<T>, Refusal> {
        let unreadable = || Reason::Unavailable.because(format!("The stored entry {} cannot be read.", entry.key));
        let text = self.changed.get(&entry.key).or_else(|| self.loaded.get(&entry.key)).ok_or_else(unreadable)?;
        text.as_deref().map(|text| serde_json::from_str(text).map_err(|_| unreadable())).transpose()
    }

    pub fn set<T: Serialize>(&mut self, entry: Entry<T>, value: &T) {
        self.changed.insert(entry.key, Some(json!(value).to_string()));
    }

    pub fn remove<T>(&mut self, entry: Entry<T>) {
        self.changed.insert(entry.key, None);
    }

    pub fn into_changes(self) -> BTreeMap<String, Option<String>> {
        self.changed
    }
}
