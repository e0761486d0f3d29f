//! The people, with the indexes that keep a step's cost apart from their number.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use keyturn_base::keys::{KeyId, PublicKey};
use keyturn_base::named_enum;

#[derive(Clone, Debug)]
pub struct Person {
    pub tenant: String,
    pub email: Option<String>,
    pub groups: BTreeSet<String>,
    pub roles: BTreeSet<Role>,
    pub keys: Vec<PublicKey>,
}

impl Person {
    /// Operators and auditors see all that their tenant does.
    pub fn oversees(&self) -> bool {
        !self.roles.is_empty()
    }
}

named_enum! {
    pub enum Role {
        Operator = "operator",
        Auditor = "auditor",
    }
}

#[derive(Clone, Debug, Default)]
pub struct People {
    by_name: BTreeMap<String, Person>,
    by_group: HashMap<String, Vec<String>>,
    /// In lower case.
    by_email: HashMap<String, Vec<String>>,
    by_key: HashMap<KeyId, String>,
    operators: Vec<String>,
}

impl From<BTreeMap<String, Person>> for People {
    fn from(by_name: BTreeMap<String, Person>) -> Self {
        let mut people = Self::default();
        for (name, person) in &by_name {
            for group in &person.groups {
                people.by_group.entry(group.clone()).or_default().push(name.clone());
            }
            if let Some(email) = &person.email {
                people.by_email.entry(email.to_lowercase()).or_default().push(name.clone());
            }
            people.by_key.extend(person.keys.iter().map(|key| (KeyId::from(*key), name.clone())));
            people.operators.extend(person.roles.contains(&Role::Operator).then(|| name.clone()));
        }
        Self { by_name, ..people }
    }
}

impl std::ops::Deref for People {
    type Target = BTreeMap<String, Person>;

    fn deref(&self) -> &Self::Target {
        &self.by_name
    }
}

impl People {
    /// Of every tenant, as in the rest of these.
    pub fn in_group(&self, group: &str) -> &[String] {
        self.by_group.get(group).map_or(&[], Vec::as_slice)
    }

    /// Whom a name or an email address stands for.
    pub fn called(&self, name_or_email: &str) -> &[String] {
        let text = name_or_email.trim();
        match self.by_name.get_key_value(text) {
            Some((name, _)) => std::slice::from_ref(name),
            None => self.by_email.get(&text.to_lowercase()).map_or(&[], Vec::as_slice),
        }
    }

    /// Whom the config lists the key for.
    pub fn with_key(&self, key: KeyId) -> Option<&String> {
        self.by_key.get(&key)
    }

    pub fn operators(&self) -> &[String] {
        &self.operators
    }
}
