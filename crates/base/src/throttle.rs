//! Keeps a fault that lasts from filling the log, and with it the disk.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

const QUIET_FOR: Duration = Duration::from_secs(10);
const MAX_TOPICS: usize = 1000;

/// True for the first line on a topic, and then for one every few seconds. The metrics count them all.
pub fn is_time_to_log(topic: &str) -> bool {
    static LOGGED_AT: Mutex<BTreeMap<String, Instant>> = Mutex::new(BTreeMap::new());
    let mut logged_at = LOGGED_AT.lock().unwrap_or_else(PoisonError::into_inner);
    if logged_at.get(topic).is_some_and(|at| at.elapsed() < QUIET_FOR) {
        return false;
    }
    logged_at.retain(|_, at| at.elapsed() < QUIET_FOR);
    logged_at.len() < MAX_TOPICS && logged_at.insert(topic.to_owned(), Instant::now()).is_none()
}
