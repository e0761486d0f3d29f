//! Small writes that no caller waits on, and that must not be lost to a store which fails for a while.

use std::sync::Arc;
use std::time::Duration;

use keyturn_base::throttle::is_time_to_log;
use keyturn_core::model::Refusal;

use super::lifecycle::Lifecycle;
use super::slots::Slots;

const PAUSE: Duration = Duration::from_millis(500);

pub struct SideWrites {
    pub(crate) lifecycle: Arc<Lifecycle>,
    pub(crate) slots: Arc<Slots>,
}

impl SideWrites {
    /// Tries once, and if that fails goes on in the background until the gate stops.
    pub(crate) async fn insist<F: Future<Output = Result<(), Refusal>> + Send>(
        &self,
        what: &'static str,
        write: impl Fn() -> F + Send + 'static,
    ) {
        if write().await.is_ok() {
            return;
        }
        let (lifecycle, slot) = (self.lifecycle.clone(), self.slots.take(format!("insist/{what}")));
        self.lifecycle.tasks.spawn(async move {
            while slot.is_some() && !lifecycle.stopping.is_cancelled() {
                tokio::time::sleep(PAUSE).await;
                if write().await.is_ok() {
                    return;
                }
            }
            if is_time_to_log(what) {
                tracing::error!("{what} could not be stored, and is lost");
            }
        });
    }
}
