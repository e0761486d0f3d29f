//! The ledger's tallies, as bars.

use std::time::Duration;

use keyturn_core::state::State;
use keyturn_core::time::Time;
use keyturn_engine::ledger::WAIT_BUCKETS;

/// Each has a name, the class that colours it, and the states that it counts.
pub const SERIES: [(&str, &str, &[State]); 4] = [
    ("Done", "done", &[State::Succeeded]),
    ("Sent back or expired", "returned", &[State::Returned, State::Expired]),
    ("Stopped", "stopped", &[State::Blocked, State::Rejected, State::Cancelled]),
    ("Failed", "failed", &[State::Failed]),
];
const WAITS: [&str; WAIT_BUCKETS.len()] =
    ["Under 1 min", "1 to 10 min", "10 to 60 min", "1 to 4 hours", "4 to 24 hours", "Longer"];
const HEIGHT: f64 = 100.0;

/// The last `count` spans of one length, of which the last is still running.
#[derive(Clone, Copy)]
pub struct Period {
    pub name: &'static str,
    pub label: &'static str,
    span: Duration,
    count: u32,
}

pub const PERIODS: [Period; 3] = [
    Period { name: "day", label: "24 hours", span: Duration::from_hours(1), count: 24 },
    Period { name: "week", label: "7 days", span: Duration::from_hours(6), count: 28 },
    Period { name: "month", label: "30 days", span: Duration::from_hours(24), count: 30 },
];

impl Period {
    pub fn start(self, now: Time) -> Time {
        Time(now.0 - now.0.rem_euclid((Time(0) + self.span).0)) - self.span * (self.count - 1)
    }
}

pub struct Column {
    pub start: Time,
    pub counts: [i64; SERIES.len()],
}

pub struct Charts {
    pub columns: Vec<Column>,
    pub highest: i64,
    pub waits: Vec<(&'static str, i64)>,
}

impl Charts {
    pub fn new(tallies: &[(Time, String, i64)], period: Period, start: Time) -> Self {
        let column = |index| Column { start: start + period.span * index, counts: Default::default() };
        let mut columns: Vec<_> = (0..period.count).map(column).collect();
        for (hour, name, total) in tallies {
            let series = SERIES.iter().position(|(.., states)| states.iter().any(|state| state.as_str() == name));
            if let (Some(column), Some(series)) = (columns.iter_mut().rfind(|column| column.start <= *hour), series) {
                column.counts[series] += total;
            }
        }
        let count =
            |limit: u64| tallies.iter().filter(|(_, name, _)| name.parse() == Ok(limit)).map(|(.., total)| total).sum();
        Self {
            highest: columns.iter().map(|column| column.counts.iter().sum()).max().unwrap_or(0),
            waits: WAITS.into_iter().zip(WAIT_BUCKETS.map(count)).collect(),
            columns,
        }
    }

    /// The class, top and height of each part of a stacked bar.
    pub fn stack(&self, column: &Column) -> Vec<(&'static str, f64, f64)> {
        let mut top = HEIGHT;
        let parts = SERIES.iter().zip(column.counts).filter(|(_, count)| *count > 0);
        parts
            .map(|((_, class, _), count)| {
                let height = count as f64 * HEIGHT / self.highest as f64;
                top -= height;
                (*class, top, height)
            })
            .collect()
    }

    pub fn total(&self, series: usize) -> i64 {
        self.columns.iter().map(|column| column.counts[series]).sum()
    }

    pub fn approvals(&self) -> i64 {
        self.waits.iter().map(|(_, count)| count).sum()
    }
}
