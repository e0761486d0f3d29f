//! How a failure of the store reaches a caller, the log and the metrics.

use std::sync::LazyLock;

use keyturn_base::throttle::is_time_to_log;
use keyturn_core::model::{Reason, Refusal};
use prometheus_client::metrics::counter::Counter;

use crate::error::StoreError;

/// The cause goes to the log, not to the caller.
pub fn unavailable(error: StoreError) -> Refusal {
    if is_time_to_log("store") {
        tracing::error!(%error, "the store failed");
    }
    STORE_FAILURES.inc();
    busy("The gate cannot reach its store.")
}

pub fn busy(why: &str) -> Refusal {
    Reason::Unavailable
        .because(format!("{why} Send the same request again."))
        .retry_after(std::time::Duration::from_secs(1))
}

pub static STORE_FAILURES: LazyLock<Counter> = LazyLock::new(Counter::default);

pub static DAMAGED_READS: LazyLock<Counter> = LazyLock::new(Counter::default);

pub fn damaged(action: &str, how: &str) -> Refusal {
    tracing::error!(action, how, "a stored action is not as the gate wrote it");
    DAMAGED_READS.inc();
    Reason::RecordInvalid
        .because("The stored action is not as the gate wrote it, so nothing is done with it. Tell an operator.")
}
