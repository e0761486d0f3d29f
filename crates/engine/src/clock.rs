use std::time::{SystemTime, UNIX_EPOCH};

use keyturn_core::time::Time;

#[expect(clippy::disallowed_methods, reason = "this is the one place that reads the clock")]
pub fn now() -> Time {
    Time(0) + SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}
