//! Runs the state machine: commit first, then effects. Every door into the gate calls these functions.

mod brakes;
mod budgets;
mod case;
pub mod clock;
mod commands;
mod commit;
mod dry_run;
mod effects;
mod fences;
pub mod identity;
pub mod key_file;
mod pauses;
mod proposal;
mod queries;
pub mod random;
mod rate;
mod replay;
mod slots;
mod stored;
mod submit;
mod tasks;
mod timers;
mod waiters;

use std::collections::HashMap;
use std::sync::{Arc, PoisonError, RwLock};

use keyturn_config::{Config, ConfigError};
use keyturn_core::refusal::{Reason, Refusal};
use keyturn_core::time::Time;
pub use keyturn_store::{Access, Filter, Page};
use keyturn_store::{Store, StoreError};
use keyturn_tools::Credential;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use crate::brakes::BrakeSet;
pub use crate::budgets::Balance;
pub use crate::dry_run::{Rehearsal, Rehearsed};
use crate::identity::Authority;
pub use crate::proposal::{Proposal, parse_request, read_receipts};
pub use crate::replay::{Replayed, replay};
pub use crate::stored::Stored;
pub use crate::submit::{Prepared, Submitted};

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error("{0}")]
    Refused(String),
}

/// A config with its secrets, ready to call tools.
struct Active {
    config: Arc<Config>,
    credentials: HashMap<String, Credential>,
}

pub struct Engine {
    authority: Authority,
    active: RwLock<Arc<Active>>,
    booted_at: Time,
    rates: rate::Limiter,
    slots: slots::Slots,
    waiters: waiters::Waiters,
    alarm: timers::Alarm,
    /// Commits and effects, which outlive the requests that start them.
    tasks: TaskTracker,
    stopping: CancellationToken,
}

impl Engine {
    /// Takes the store for this gate. Nothing is sent before `start`.
    pub async fn open(config: Config) -> Result<Arc<Self>, StartError> {
        let active = Active::new(config)?;
        let authority = Authority::open(&active.config.settings, Access::Serve).await?;
        Ok(Arc::new(Self {
            authority,
            active: RwLock::new(active),
            booted_at: clock::now(),
            rates: rate::Limiter::default(),
            slots: slots::Slots::default(),
            waiters: waiters::Waiters::default(),
            alarm: timers::Alarm::default(),
            tasks: TaskTracker::new(),
            stopping: CancellationToken::new(),
        }))
    }

    /// Takes up whatever was under way when the gate last ran. Call it once, before the first request.
    pub async fn start(self: &Arc<Self>) -> Result<(), StartError> {
        self.store().expire_leases(clock::now()).await.map_err(|error| StartError::Refused(error.to_string()))?;
        self.reconsider_pauses().await.map_err(|error| StartError::Refused(error.to_string()))?;
        self.tasks.spawn(self.clone().run_timers());
        Ok(())
    }

    /// On an error the config in force stays.
    pub async fn reload(&self, config: Config) -> Result<(), StartError> {
        if config.settings != self.config().settings {
            let keys = "deployment, listen, public_url, database and signing_key";
            return Err(StartError::Refused(format!("{keys} cannot change while the gate runs; restart it instead")));
        }
        *self.active.write().unwrap_or_else(PoisonError::into_inner) = Active::new(config)?;
        // If this fails it is logged, and done at the next reload or start.
        let _ = self.reconsider_pauses().await.map_err(unavailable);
        Ok(())
    }

    pub fn config(&self) -> Arc<Config> {
        self.active().config.clone()
    }

    pub fn authority(&self) -> &Authority {
        &self.authority
    }

    pub async fn is_ready(&self) -> bool {
        !self.stopping.is_cancelled() && self.store().is_writing() && self.store().gate_fact("deployment").await.is_ok()
    }

    /// Takes no new work, and answers everyone who waits.
    pub fn stop(&self) {
        self.stopping.cancel();
    }

    pub async fn stopped(&self) {
        self.stopping.cancelled().await;
    }

    /// Returns once the calls in flight have ended and are stored.
    pub async fn drain(&self) {
        self.stop();
        self.tasks.close();
        self.tasks.wait().await;
    }

    fn active(&self) -> Arc<Active> {
        self.active.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn store(&self) -> &Store {
        &self.authority.store
    }
}

impl Active {
    fn new(config: Config) -> Result<Arc<Self>, ConfigError> {
        Ok(Arc::new(Self { credentials: config.read_credentials()?, config: Arc::new(config) }))
    }
}

/// Lets the runtime move other requests off this thread while a large document is worked on.
fn sparing_others<T>(document_bytes: usize, work: impl FnOnce() -> T) -> T {
    if document_bytes > 32 << 10 { tokio::task::block_in_place(work) } else { work() }
}

/// The cause goes to the log, not to the caller.
fn unavailable(error: StoreError) -> Refusal {
    tracing::error!(%error, "the store failed");
    busy("The gate cannot reach its store.")
}

fn busy(why: &str) -> Refusal {
    Reason::Unavailable
        .because(format!("{why} Send the same request again."))
        .retry_after(std::time::Duration::from_secs(1))
}
