//! Prometheus metrics. Counts and latencies are this node's own. Depths are read from the store at each scrape.

use std::sync::LazyLock;
use std::time::Duration;

use keyturn_core::action::Action;
use keyturn_core::refusal::Refusal;
use keyturn_core::state::State;
use keyturn_core::time::Time;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::{Engine, busy, clock, unavailable};

type Labels<const N: usize> = [(&'static str, String); N];
type Histograms<const N: usize> = Family<Labels<N>, Histogram>;

// These are counted where no engine is at hand.
pub static STORE_FAILURES: LazyLock<Counter> = LazyLock::new(Counter::default);
pub static DAMAGED_READS: LazyLock<Counter> = LazyLock::new(Counter::default);
pub static SHED: LazyLock<Counter> = LazyLock::new(Counter::default);

pub(super) struct Metrics {
    outcomes: Family<Labels<3>, Counter>,
    steps: Histograms<1>,
    outbound: Histograms<3>,
    pauses: Histograms<1>,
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
                ("state", action.state.to_string()),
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

impl Engine {
    /// In the OpenMetrics text format.
    pub async fn metrics(&self) -> Result<String, Refusal> {
        let (store, own, now) = (self.store(), &self.telemetry.metrics, clock::now());
        let age = |since: Option<Time>| since.map_or(0, |since| now.seconds().saturating_sub(since.seconds()).max(0));
        let depths = store.depths().await.map_err(unavailable)?;
        let depth =
            |state: State| depths.iter().find(|(name, ..)| name == state.as_str()).map_or((0, None), |it| (it.1, it.2));
        let (open, oldest) = (Family::<Labels<1>, Gauge>::default(), Family::<Labels<1>, Gauge>::default());
        for &state in State::ALL.iter().filter(|state| !state.is_final()) {
            let (labels, (count, since)) = ([("state", state.to_string())], depth(state));
            open.get_or_create(&labels).set(count);
            oldest.get_or_create(&labels).set(age(since));
        }
        let due_at = store.next_due(now, 1).await.map_err(unavailable)?.first().map(|(_, due_at)| *due_at);
        let gauges = [
            ("actions_in_doubt", "Actions of which nobody knows whether they happened", depth(State::InDoubt).0),
            ("alarms", "Alarms that no operator has acknowledged", store.count_alarms().await.map_err(unavailable)?),
            (
                "outbox_lag_seconds",
                "The age of the oldest unsent notice",
                age(store.oldest_notice().await.map_err(unavailable)?),
            ),
            ("timer_lag_seconds", "How late the most overdue expiry or retry is", age(due_at)),
            ("write_queue", "Steps that wait for this node's next commit", store.queued() as i64),
            ("ready", "1 while this node takes actions", self.check_ready().await.is_ok().into()),
        ];
        let mut registry = Registry::with_prefix("keyturn");
        registry.register("outcomes", "Actions that became final or fell in doubt", own.outcomes.clone());
        registry.register("store_failures", "Reads and writes that the database failed", STORE_FAILURES.clone());
        registry.register("damaged_reads", "Reads of an action that is not as it was written", DAMAGED_READS.clone());
        registry.register("shed", "Submissions that were turned away for load", SHED.clone());
        registry.register("step_seconds", "The time to decide and commit a step", own.steps.clone());
        registry.register("tool_seconds", "The time that tools took over calls and readbacks", own.outbound.clone());
        registry.register("pause_seconds", "How long actions were paused", own.pauses.clone());
        registry.register("open_actions", "Actions that are not final", open);
        registry.register("oldest_wait_seconds", "The age of the oldest action in each state", oldest);
        for (name, help, value) in gauges {
            registry.register(name, help, ConstGauge::new(value));
        }
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &registry)
            .map_err(|_| busy("The metrics could not be written."))?;
        Ok(text)
    }
}
