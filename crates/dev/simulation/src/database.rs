//! The store: what has been committed. A commit is atomic, and only a restore loses one.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use keyturn_base::time::Time;
use keyturn_core::events::Event;
use keyturn_core::model::{Action, Document};
use keyturn_core::shared::{Brake, SharedState, entries, is_restriction};
use keyturn_record::Stream;

use crate::rules::{Rules, key};

#[derive(Clone)]
pub struct Row {
    /// 0 before the first commit.
    pub version: u64,
    pub action: Rc<Action>,
    pub document: Rc<Document>,
}

#[derive(Clone, Default)]
pub struct Record {
    pub events: Vec<Event>,
    pub state: Vec<u8>,
    pub signed: Vec<u8>,
}

#[derive(Clone)]
pub struct Database {
    pub rows: BTreeMap<String, Row>,
    pub records: BTreeMap<String, Record>,
    pub shared: BTreeMap<String, String>,
    restrictions: Arc<BTreeMap<String, String>>,
    pub rules: Rules,
    pub brakes: Vec<Brake>,
    /// Signing takes most of a history's time, so not every history does it.
    pub signs: bool,
}

impl Row {
    pub fn proposed(document: Rc<Document>) -> Self {
        Self { version: 0, action: Action::proposed(&document, Vec::new()).into(), document }
    }
}

impl Database {
    pub fn new(signs: bool) -> Self {
        let (rows, records, shared, restrictions) = Default::default();
        let mut database = Self { rows, records, shared, restrictions, rules: Rules::Usual, brakes: Vec::new(), signs };
        database.put_in_force(Rules::Usual);
        database
    }

    pub fn version(&self, id: &str) -> u64 {
        self.rows.get(id).map_or(0, |row| row.version)
    }

    /// Only the entries that the step asked for, so that one which it forgot shows, and all brakes and revocations.
    pub fn load(&self, keys: Vec<String>) -> SharedState {
        SharedState::new(keys.into_iter().map(|key| (key.clone(), self.shared.get(&key).cloned())))
            .with_restrictions(Some(self.restrictions.clone()))
    }

    pub fn write_shared(&mut self, shared: SharedState) {
        for (key, value) in shared.into_changes() {
            let restricts = is_restriction(&key);
            match value {
                Some(value) => self.shared.insert(key, value),
                None => self.shared.remove(&key),
            };
            if restricts {
                self.restrictions =
                    Arc::new(self.shared.clone().into_iter().filter(|(key, _)| is_restriction(key)).collect());
            }
        }
    }

    pub fn edit_shared(&mut self, edit: impl FnOnce(&mut SharedState)) {
        let mut shared = SharedState::default();
        edit(&mut shared);
        self.write_shared(shared);
    }

    pub fn write(&mut self, before: &Row, mut action: Action, events: Vec<Event>, now: Time) -> Row {
        let (due_at, alarm) = (action.due_at, action.alarm);
        let record = self.records.entry(action.id.clone()).or_default();
        if self.signs && !events.is_empty() {
            let keys = keyturn_base::keys::Keyring::of(key("gate").public());
            let opened =
                (before.version > 0).then(|| Stream::open(&record.signed, Some(&record.state), &keys).unwrap());
            record.state = serde_json::to_vec(&action).unwrap();
            record.signed = opened.unwrap_or_default().extend(&action, &record.state, &events, now, key("gate"));
            action = serde_json::from_slice(&record.state).unwrap();
        }
        record.events.extend(events);
        let row =
            Row { version: before.version + 1, action: Action { due_at, alarm, ..action }.into(), ..before.clone() };
        self.rows.insert(row.action.id.clone(), row.clone());
        row
    }

    pub fn put_in_force(&mut self, rules: Rules) {
        let sha256 = rules.directory().rules;
        let entry = keyturn_core::shared::Rules { sha256, since: Time(0), timing: sha256, groups: BTreeMap::new() };
        self.edit_shared(|shared| shared.set(entries::rules(), &entry));
        self.rules = rules;
    }

    pub fn set_brakes(&mut self, brakes: Vec<Brake>) {
        self.edit_shared(|shared| shared.set(entries::brakes("t"), &brakes));
        self.brakes = brakes;
    }

    pub fn wake(&mut self, now: Time, is_woken: impl Fn(&Action) -> bool) {
        for row in self.rows.values_mut().filter(|row| !row.action.sealed && is_woken(&row.action)) {
            Rc::make_mut(&mut row.action).due_at = Some(now);
            row.version += 1;
        }
    }
}
