//! The facts that actions share. The store loads the entries that a step may touch, and commits their changes with it.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::action::Action;
use crate::keys::PublicKey;
use crate::refusal::{Reason, Refusal};
use crate::time::Time;

/// An entry's name, which also fixes the type of its value.
pub struct Entry<T> {
    pub key: String,
    value: std::marker::PhantomData<T>,
}

fn entry<T>(key: String) -> Entry<T> {
    Entry { key, value: std::marker::PhantomData }
}

/// A rejection that still stands against one call.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Veto {
    pub action: String,
    pub until: Time,
}

pub fn veto(action: &Action) -> Entry<Veto> {
    entry(format!("veto/{}/{}/{}/{}", action.tenant, action.agent, action.tool, action.arguments_sha256))
}

/// How many of the agent's actions are paused. Counted as they come and go, since there may be millions.
pub fn pending(action: &Action) -> Entry<u64> {
    entry(format!("pending/{}/{}", action.tenant, action.agent))
}

pub fn revoked_at(key: &PublicKey) -> Entry<Time> {
    entry(format!("revoked/{key}"))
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
