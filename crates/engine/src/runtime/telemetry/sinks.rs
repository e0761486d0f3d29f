//! Where observations wait to be scraped or exported.

use super::metrics::Metrics;
use super::spans::Queue;

#[derive(Default)]
pub(crate) struct Telemetry {
    pub(crate) metrics: Metrics,
    pub(crate) spans: Queue,
}
