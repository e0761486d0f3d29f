//! Small writes that no caller waits on, and that must not be lost to a store which fails for a while.

use std::sync::Arc;
use std::time::Duration;

use keyturn_core::refusal::Refusal;

use crate::Engine;
use crate::telemetry::is_time_to_log;

const PAUSE: Duration = Duration::from_millis(500);

impl Engine {
    /// Tries once, and if that fails goes on in the background until the gate stops.
    pub(crate) async fn insist<F: Future<Output = Result<(), Refusal>> + Send>(
        self: &Arc<Self>,
        what: &'static str,
        write: impl Fn(Arc<Self>) -> F + Send + 'static,
    ) {
        if write(self.clone()).await.is_ok() {
            return;
        }
        let (engine, slot) = (self.clone(), self.slots.take(format!("insist/{what}")));
        self.tasks.spawn(async move {
            while slot.is_some() && !engine.stopping.is_cancelled() {
                tokio::time::sleep(PAUSE).await;
                if write(engine.clone()).await.is_ok() {
                    return;
                }
            }
            if is_time_to_log(what) {
                tracing::error!("{what} could not be stored, and is lost");
            }
        });
    }
}
