//! Values that several commands take.

use keyturn_base::time::Time;

pub(super) fn time_or_date(text: &str) -> Result<Time, &'static str> {
    text.parse().or_else(|_| format!("{text}T00:00:00Z").parse())
}
