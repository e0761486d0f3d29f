//! Owns the background loops, so that none can die unnoticed.

use std::sync::Arc;
use std::time::Duration;

use crate::runtime::{LOOP_PANICS, Lifecycle};

const RESTART_AFTER: Duration = Duration::from_secs(1);

pub(crate) struct Supervisor {
    pub lifecycle: Arc<Lifecycle>,
}

impl Supervisor {
    /// For a loop that ends when the gate stops. Draining waits for it.
    pub fn run<S: Send + Sync + 'static, F: Future<Output = ()> + Send + 'static>(
        &self,
        name: &'static str,
        service: Arc<S>,
        run: fn(Arc<S>) -> F,
    ) {
        self.lifecycle.tasks.spawn(keep_running(self.lifecycle.clone(), name, move || run(service.clone())));
    }

    /// For a loop that is still needed while the gate drains, and ends with the process.
    pub fn run_until_exit<S: Send + Sync + 'static, F: Future<Output = ()> + Send + 'static>(
        &self,
        name: &'static str,
        service: Arc<S>,
        run: fn(Arc<S>) -> F,
    ) {
        tokio::spawn(keep_running(self.lifecycle.clone(), name, move || run(service.clone())));
    }
}

/// Each loop keeps its place in the store, so one that starts again loses nothing.
async fn keep_running<F: Future<Output = ()> + Send + 'static>(
    lifecycle: Arc<Lifecycle>,
    name: &'static str,
    start: impl Fn() -> F,
) {
    let panics = LOOP_PANICS.get_or_create(&[("loop", name.to_owned())]).clone();
    while tokio::spawn(start()).await.is_err_and(|error| error.is_panic()) {
        panics.inc();
        tracing::error!(name, "a background loop panicked, and is started again");
        if lifecycle.stopping.run_until_cancelled(tokio::time::sleep(RESTART_AFTER)).await.is_none() {
            return;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU64, Ordering};

    use super::*;

    async fn runs_until_drained(name: &'static str, panics: u64, is_stopping: bool) -> (u64, u64) {
        let (supervisor, state) = (Supervisor { lifecycle: Arc::default() }, Arc::new((AtomicU64::new(0), panics)));
        if is_stopping {
            supervisor.lifecycle.stopping.cancel();
        }
        supervisor.run(name, state.clone(), |state| async move {
            assert!(state.0.fetch_add(1, Ordering::SeqCst) >= state.1)
        });
        supervisor.lifecycle.tasks.close();
        supervisor.lifecycle.tasks.wait().await;
        (state.0.load(Ordering::SeqCst), LOOP_PANICS.get_or_create(&[("loop", name.to_owned())]).get())
    }

    #[tokio::test(start_paused = true)]
    async fn a_loop_that_panics_is_counted_and_started_again() {
        assert_eq!(runs_until_drained("shaky", 2, false).await, (3, 2));
        assert_eq!(runs_until_drained("sound", 0, false).await, (1, 0));
    }

    #[tokio::test(start_paused = true)]
    async fn a_loop_that_always_panics_does_not_hold_up_a_stop() {
        assert_eq!(runs_until_drained("broken", u64::MAX, true).await, (1, 1));
    }
}
