//! Runs the state machine: commit first, then effects. Every door into the gate calls these functions.

mod acknowledgement;
mod alarm;
mod brakes;
mod budgets;
mod case;

mod claims;
mod closer_look;
mod commands;
mod commit;
mod delivery;
mod dry_run;
mod effects;
mod erasure;
mod fences;
mod held;
pub mod identity;
mod inbox;
mod insisting;
pub mod key_file;
pub mod ledger;
pub mod notices;
mod peers;
mod proposal;
mod queries;
pub mod random;
mod rate;
mod rechecks;
mod replay;
mod restores;
mod rules;
mod search;
mod slots;
mod stored;
mod submit;
pub mod summary;
mod tasks;
mod telemetry;
mod timers;
mod twins;
mod upstreams;
mod waiters;

use keyturn_tools::Credential;
use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use keyturn_config::{Config, ConfigError, Secrets};
use keyturn_core::brake::BrakeOutcome;
use keyturn_core::refusal::{Reason, Refusal};
use keyturn_core::time::Time;
pub use keyturn_store::{Access, Counts, Filter, Page, back_up, clock};
use keyturn_store::{Store, StoreError};

use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use crate::acknowledgement::Acknowledgement;
use crate::alarm::Alarm;
pub use crate::brakes::BrakeSet;
pub use crate::budgets::Balance;
pub use crate::delivery::Delivery;
pub use crate::dry_run::{Rehearsal, Rehearsed};
pub use crate::erasure::Matches;
use crate::identity::Authority;
pub use crate::inbox::{Background, Inbox, MAX_COUNT, Tab};
pub use crate::proposal::{Proposal, parse_request, read_receipts};
pub use crate::replay::{Replayed, replay};
pub use crate::restores::{MAY_BE_LOST, Recovery, Undecided};
pub use crate::stored::Stored;
pub use crate::submit::{Prepared, Submitted};
pub use crate::summary::{Summary, summary};

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error("{0}")]
    Refused(String),
    /// The database is only being looked at, and a gate has yet to set it up or migrate it.
    #[error("{0}")]
    Unprepared(String),
}

/// A config with its secrets, ready to call tools.
struct Active {
    config: Arc<Config>,
    secrets: Secrets,
}

pub struct Engine {
    authority: Authority,
    active: RwLock<Arc<Active>>,
    /// Held for writing while the store may be ahead of `active`.
    reloading: tokio::sync::RwLock<()>,
    booted_at: Time,
    rates: rate::Limiter,
    slots: slots::Slots,
    held: held::Answers,
    twins: twins::Arrivals,
    waiters: waiters::Waiters,
    telemetry: telemetry::Telemetry,
    alarm: Alarm,
    ledger_alarm: Alarm,
    outbox_alarm: Alarm,
    recheck_alarm: Alarm,
    /// The actions whose results have been handed over, while the store has yet to say so.
    delivered_unsaved: Mutex<HashSet<String>>,
    /// When anything that a page shows last changed.
    changed_at: tokio::sync::watch::Sender<Time>,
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
            reloading: tokio::sync::RwLock::default(),
            booted_at: clock::now(),
            rates: rate::Limiter::default(),
            slots: slots::Slots::default(),
            held: held::Answers::default(),
            twins: twins::Arrivals::default(),
            waiters: waiters::Waiters::default(),
            telemetry: telemetry::Telemetry::default(),
            alarm: Alarm::default(),
            ledger_alarm: Alarm::default(),
            outbox_alarm: Alarm::default(),
            recheck_alarm: Alarm::default(),
            delivered_unsaved: Mutex::default(),
            changed_at: tokio::sync::watch::Sender::new(clock::now()),
            tasks: TaskTracker::new(),
            stopping: CancellationToken::new(),
        }))
    }

    /// Takes up whatever was under way when the gate last ran. Call it once, before the first request.
    /// `is_braked` declares a restore, and gives it a kill switch in place of a hold.
    pub async fn start(self: &Arc<Self>, is_braked: bool) -> Result<(), StartError> {
        let refused = |error: &dyn std::fmt::Display| StartError::Refused(error.to_string());
        if is_braked {
            self.store().declare_restore().await.map_err(|error| refused(&error))?;
        }
        let brake = if is_braked { BrakeOutcome::Block } else { BrakeOutcome::Hold };
        if !self.take_up(&self.config(), brake).await.map_err(|error| refused(&error))? {
            tracing::error!("this node is not ready: {}", rules::SUPERSEDED);
        }
        if !self.store().is_shared() {
            self.store().expire_leases(clock::now()).await.map_err(|error| refused(&error))?;
            self.store().release_all_lanes().await.map_err(|error| refused(&error))?;
        }
        self.tasks.spawn(self.clone().follow_peers());
        self.tasks.spawn(self.clone().follow_rules());
        self.tasks.spawn(self.clone().run_timers());
        self.tasks.spawn(self.clone().keep_ledgers());
        self.tasks.spawn(self.clone().erase_by_age());
        tokio::spawn(self.clone().export_spans());
        self.active().start_upstreams();
        Ok(())
    }

    /// On an error the config in force stays.
    pub async fn reload(&self, config: Config) -> Result<(), StartError> {
        if config.settings != self.config().settings {
            let keys = "deployment, listen, public_url, database, signing_key and high_water_mark";
            return Err(StartError::Refused(format!("{keys} cannot change while the gate runs; restart it instead")));
        }
        let active = Active::new(config)?;
        self.authority.learn_keys().await.map_err(|refusal| StartError::Refused(refusal.detail))?;
        let _reloading = self.reloading.write().await;
        if !self.put_in_force(&active.config).await.map_err(|refusal| StartError::Refused(refusal.detail))? {
            return Err(StartError::Refused(rules::SUPERSEDED.to_owned()));
        }
        active.start_upstreams();
        *self.active.write().unwrap_or_else(PoisonError::into_inner) = active;
        // The config is in force whatever comes of this. A failure has been logged, and is tried again.
        self.follow_up(&self.config()).await.ok();
        Ok(())
    }

    pub fn config(&self) -> Arc<Config> {
        self.active().config.clone()
    }

    pub fn authority(&self) -> &Authority {
        &self.authority
    }

    pub async fn check_ready(&self) -> Result<(), Refusal> {
        if self.stopping.is_cancelled() || !self.store().is_writing() {
            return Err(busy("The gate is stopping."));
        }
        self.check_current().await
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
        let active = self.active();
        tokio::join!(active.stop_upstreams(), self.export_last_spans());
        // Another process may have the file open, and then closing alone would leave the last commits in the log.
        if self.store().scrub().await.is_ok_and(|is_empty| !is_empty) {
            tracing::warn!("another process is reading the database, so its last commits stay in the -wal file");
        }
        self.authority.close().await.ok();
    }

    fn active(&self) -> Arc<Active> {
        self.active.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn store(&self) -> &Store {
        &self.authority.store
    }
}

impl Active {
    fn credential(&self, name: Option<&String>) -> Option<&Arc<Credential>> {
        self.secrets.credentials.get(name?)
    }

    fn new(config: Config) -> Result<Arc<Self>, ConfigError> {
        Ok(Arc::new(Self { secrets: config.read_secrets()?, config: Arc::new(config) }))
    }
}

/// Lets the runtime move other requests off this thread while a large document is worked on.
fn sparing_others<T>(document_bytes: usize, work: impl FnOnce() -> T) -> T {
    if document_bytes > 32 << 10 { tokio::task::block_in_place(work) } else { work() }
}

/// The cause goes to the log, not to the caller.
fn unavailable(error: StoreError) -> Refusal {
    if telemetry::is_time_to_log("store") {
        tracing::error!(%error, "the store failed");
    }
    telemetry::STORE_FAILURES.inc();
    busy("The gate cannot reach its store.")
}

fn busy(why: &str) -> Refusal {
    Reason::Unavailable
        .because(format!("{why} Send the same request again."))
        .retry_after(std::time::Duration::from_secs(1))
}
