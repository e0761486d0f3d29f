//! Prometheus counts and latencies, which are this node's own.

use std::sync::LazyLock;
use std::time::Duration;

use keyturn_core::model::{Action, State};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};

pub(crate) type Labels<const N: usize> = [(&'static str, String); N];
type Histograms<const N: usize> = Family<Labels<N>, Histogram>;

pub static LOOP_PANICS: LazyLock<Family<Labels<1>, Counter>> = LazyLock::new(Family::default);
pub static SHED: LazyLock<Counter> = LazyLock::new(Counter::default);

pub(crate) struct Metrics {
    pub(crate) outcomes: Family<Labels<3>, Counter>,
    pub(crate) steps: Histograms<1>,
    pub(crate) outbound: Histograms<3>,
    pub(crate) pauses: Histograms<1>,
}

impl Default for Metrics {
    fn default() -> Self {
        let quick = || Histogram::new(exponential_buckets(0.001, 2.0, 16));
        Self {
            outcomes: Family::default(),
            steps: Family::new_with_constructor(quick),
            outbound: Family::new_with_constructor(quick),
            pauses: Family::new_with_constructor(|| Histogram::new(exponential_buckets(1.0, 3.0, 13))),
        }
    }
}

impl Metrics {
    pub fn outcome(&self, tool: &str, action: &Action) {
        self.outcomes
            .get_or_create(&[
                ("tool", tool.to_owned()),
                ("state", action.state().to_string()),
                ("code", action.code.to_string()),
            ])
            .inc();
    }

    pub fn step(&self, name: &str, took: Duration) {
        self.steps.get_or_create(&[("step", name.to_owned())]).observe(took.as_secs_f64());
    }

    pub fn pause(&self, state: State, took: Duration) {
        self.pauses.get_or_create(&[("state", state.to_string())]).observe(took.as_secs_f64());
    }

    pub fn outbound(&self, kind: &str, tool: &str, answer: &str, took: Duration) {
        self.outbound
            .get_or_create(&[("kind", kind.to_owned()), ("tool", tool.to_owned()), ("answer", answer.to_owned())])
            .observe(took.as_secs_f64());
    }
}
