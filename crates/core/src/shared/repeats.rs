//! The repeat breaker's memory of one task: its last call, and how often in a row it has made it.

use std::time::Duration;

use keyturn_base::digest::Digest;
use keyturn_base::time::Time;
use serde::{Deserialize, Serialize};

const WINDOW: Duration = Duration::from_secs(3600);
const BUCKET_MILLIS: i64 = 60_000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RepeatCounter {
    pub call: Digest,
    /// For each minute, its last repeat and how many it had. So the entry stays small whatever the limit is.
    minutes: Vec<(i64, u64)>,
}

impl RepeatCounter {
    pub fn has_lapsed(&self, now: Time) -> bool {
        self.minutes.iter().all(|(last, _)| Time(*last) + WINDOW <= now)
    }

    /// The count with one more call, or `None` if that call would be one too many.
    pub fn extend(stored: Option<Self>, call: Digest, limit: u64, now: Time) -> Option<Self> {
        let mut minutes = stored.filter(|stored| stored.call == call).map(|stored| stored.minutes).unwrap_or_default();
        minutes.retain(|(last, _)| Time(*last) + WINDOW > now);
        if minutes.iter().map(|(_, count)| count).sum::<u64>() >= limit {
            return None;
        }
        let earlier =
            minutes.pop_if(|(last, _)| *last / BUCKET_MILLIS == now.0 / BUCKET_MILLIS).map_or(0, |(_, count)| count);
        minutes.push((now.0, earlier + 1));
        Some(Self { call, minutes })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_call_in_a_row_within_an_hour_counts() {
        let mut repeats = None;
        let calls = [("a", 0), ("a", 30), ("a", 31), ("a", 61), ("a", 62), ("b", 63), ("a", 63), ("a", 63), ("a", 63)];
        let passed = calls.map(|(call, minute)| {
            let next = RepeatCounter::extend(repeats.clone(), Digest::of(call), 2, Time(minute * 60_000));
            next.map(|next| repeats = Some(next)).is_some()
        });
        assert_eq!(passed, [true, true, false, true, false, true, true, true, false]);
    }
}
