//! The entries that a step was given, and its changes to them.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use keyturn_base::digest::Digest;
use keyturn_base::gate_secret::GateSecret;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::model::{Reason, Refusal};

/// An entry's name, which also fixes the type of its value.
#[derive(Clone)]
pub struct Entry<T> {
    pub key: String,
    value: std::marker::PhantomData<T>,
}

pub fn entry<T>(key: String) -> Entry<T> {
    Entry { key, value: std::marker::PhantomData }
}

#[derive(Clone, Debug, Default)]
pub struct SharedState {
    /// Every entry that was asked for, with `None` where there is no such entry.
    pub(super) loaded: Arc<BTreeMap<String, Option<String>>>,
    pub(super) changed: BTreeMap<String, Option<String>>,
    /// `None` where nothing is stored, as in a dry run.
    pub(super) secret: Option<GateSecret>,
    /// Every brake and revocation. Which keys have signed standing approvals is known only once those are read.
    pub(super) restrictions: Option<Arc<BTreeMap<String, String>>>,
    /// Only a guess has them.
    pub(super) guards: Option<Box<Guards>>,
}

type Guard = Arc<dyn Fn(&mut SharedState) -> bool + Send + Sync>;

#[derive(Clone)]
pub(super) struct Guards {
    pub guessed_counts: SharedState,
    pub asked: Vec<Guard>,
}

impl fmt::Debug for Guards {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} guards", self.asked.len())
    }
}

/// Brakes and revocations, which are signed as a set.
pub const RESTRICTIONS: [&str; 2] = ["brakes/", "revoked/"];

pub fn is_restriction(key: &str) -> bool {
    RESTRICTIONS.iter().any(|prefix| key.starts_with(prefix))
}

impl SharedState {
    pub fn new(loaded: impl IntoIterator<Item = (String, Option<String>)>) -> Self {
        Self { loaded: Arc::new(loaded.into_iter().collect()), ..Self::default() }
    }

    pub fn keyed_by(self, secret: GateSecret) -> Self {
        Self { secret: Some(secret), ..self }
    }

    /// Those that were loaded by name go before these.
    pub fn with_restrictions(self, restrictions: Option<Arc<BTreeMap<String, String>>>) -> Self {
        Self { restrictions, ..self }
    }

    pub fn restrictions_under(&self, prefix: &str) -> Vec<String> {
        self.restrictions.iter().flat_map(|all| all.keys()).filter(|key| key.starts_with(prefix)).cloned().collect()
    }

    /// For a hash of what an agent said that is to stand in a value. The store does the same to those in a name.
    pub fn keyed(&self, plain: Digest) -> Digest {
        self.secret.as_ref().map_or(plain, |secret| secret.keyed(&plain.0))
    }

    /// Fails for an entry that was not loaded or cannot be read: taking it for absent could let an action through.
    pub fn get<T: DeserializeOwned>(&self, entry: &Entry<T>) -> Result<Option<T>, Refusal> {
        let unreadable = || {
            Reason::Unavailable.because(if is_restriction(&entry.key) {
                "The stored brakes and revocations are not as the gate signed them. A running gate mends them from \
                 its ledger: start it if it is stopped, and try again."
                    .to_owned()
            } else {
                format!("A stored entry under {} cannot be read.", entry.key.split('/').next().unwrap_or_default())
            })
        };
        let by_name = self.changed.get(&entry.key).or_else(|| self.loaded.get(&entry.key)).map(Option::as_ref);
        let of_the_set =
            || self.restrictions.as_ref().filter(|_| is_restriction(&entry.key)).map(|all| all.get(&entry.key));
        by_name
            .or_else(of_the_set)
            .ok_or_else(unreadable)?
            .map(|text| serde_json::from_str(text).map_err(|_| unreadable()))
            .transpose()
    }

    pub fn set<T: Serialize>(&mut self, entry: Entry<T>, value: &T) {
        self.changed.insert(entry.key, serde_json::to_string(value).ok());
    }

    pub fn remove<T>(&mut self, entry: Entry<T>) {
        self.changed.insert(entry.key, None);
    }

    pub fn into_changes(self) -> BTreeMap<String, Option<String>> {
        self.changed
    }
}
