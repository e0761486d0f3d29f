//! The requests that are being answered. A client that cancels one will not read its answer.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use keyturn_core::directory::Caller;
use serde_json::Value;

/// Two clients of one agent may share an id. Then both count as cancelled, which at worst gives a result again.
#[derive(Default)]
pub struct Pending(Mutex<HashMap<String, Requests>>);

#[derive(Default)]
struct Requests {
    open: usize,
    is_cancelled: bool,
}

pub struct Entered<'a> {
    pending: &'a Pending,
    key: String,
}

impl Pending {
    pub fn enter(&self, caller: &Caller, id: &Value) -> Entered<'_> {
        let key = key(caller, id);
        self.lock().entry(key.clone()).or_default().open += 1;
        Entered { pending: self, key }
    }

    pub fn cancel(&self, caller: &Caller, id: &Value) {
        if let Some(requests) = self.lock().get_mut(&key(caller, id)) {
            requests.is_cancelled = true;
        }
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<String, Requests>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn key(caller: &Caller, id: &Value) -> String {
    format!("{caller} {id}")
}

impl Entered<'_> {
    pub fn is_cancelled(&self) -> bool {
        self.pending.lock().get(&self.key).is_some_and(|requests| requests.is_cancelled)
    }
}

impl Drop for Entered<'_> {
    fn drop(&mut self) {
        let mut all = self.pending.lock();
        if let Some(requests) = all.get_mut(&self.key) {
            requests.open -= 1;
            if requests.open == 0 {
                all.remove(&self.key);
            }
        }
    }
}
