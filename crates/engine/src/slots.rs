//! Bounds the calls and questions that are open at one tool or issuer, so that one that hangs holds up no other.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const FOR_EACH: usize = 256;

#[derive(Default)]
pub struct Slots(Mutex<HashMap<String, Arc<Semaphore>>>);

impl Slots {
    pub fn take(&self, name: String) -> Option<OwnedSemaphorePermit> {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.entry(name).or_insert_with(|| Arc::new(Semaphore::new(FOR_EACH))).clone().try_acquire_owned().ok()
    }
}
