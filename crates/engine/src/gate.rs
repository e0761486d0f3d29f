//! Opens, starts and drains a gate. It only puts the parts together.

use std::sync::{Arc, Weak};

use keyturn_config::{Config, ConfigSnapshot};
use keyturn_core::shared::BrakeOutcome;
use keyturn_identity::Identity;
use keyturn_notify::{Notifier, Wording};
use keyturn_store::{Access, clock};

use crate::actions::{
    Commands, Deliveries, Fences, Inboxes, Interactions, Queries, StandingApprovals, Submissions, Tasks,
};
use crate::admin::{
    Accounts, Alarms, Brakes, Budgets, Erasures, Health, Mender, Proofs, Provisioning, Reloader, Restores, SUPERSEDED,
    Tuning,
};
use crate::commit::{Committer, Dispatcher, Lookups, Observer, RefusalLog, UnsavedAnswers, Waiters};
use crate::runtime::{
    CallSlots, Lifecycle, Limiter, LiveConfig, SideWrites, Slots, StartError, Telemetry, Wakeups, start_upstreams,
    stop_upstreams,
};
use crate::services::{
    CallQueues, LedgerKeeper, Outbox, PeerSync, Rechecks, Retention, Supervisor, Sweeper, Timers, TraceExport,
};
use crate::storage::Storage;

/// A handler or a command takes the one part that it needs.
pub struct Gate {
    pub storage: Storage,
    pub live: Arc<LiveConfig>,
    pub queries: Arc<Queries>,
    pub inboxes: Arc<Inboxes>,
    pub child_tasks: Arc<Tasks>,
    pub deliveries: Arc<Deliveries>,
    pub submissions: Arc<Submissions>,
    pub commands: Arc<Commands>,
    pub standing: Arc<StandingApprovals>,
    pub fences: Arc<Fences>,
    pub brakes: Arc<Brakes>,
    pub budgets: Arc<Budgets>,
    pub alarms: Arc<Alarms>,
    pub erasures: Arc<Erasures>,
    pub accounts: Arc<Accounts>,
    pub provisioning: Arc<Provisioning>,
    pub interactions: Interactions,
    pub proofs: Arc<Proofs>,
    pub tuning: Tuning,
    pub restores: Arc<Restores>,
    pub reloader: Arc<Reloader>,
    pub health: Arc<Health>,
    /// The committer holds it weakly, so that the two can be dropped.
    _dispatcher: Arc<Dispatcher>,
    lifecycle: Arc<Lifecycle>,
    services: Services,
}

struct Services {
    supervisor: Supervisor,
    mender: Arc<Mender>,
    sweeper: Arc<Sweeper>,
    timers: Arc<Timers>,
    call_queues: Arc<CallQueues>,
    peer_sync: Arc<PeerSync>,
    rechecks: Arc<Rechecks>,
    retention: Arc<Retention>,
    ledger_keeper: Arc<LedgerKeeper>,
    trace_export: Arc<TraceExport>,
    outbox: Arc<Outbox>,
}

impl Gate {
    /// Takes the store for this gate. Nothing is sent before `start`.
    pub async fn open(config: Config) -> Result<Arc<Self>, StartError> {
        let snapshot = ConfigSnapshot::new(config)?;
        let storage = Storage::open(&snapshot.config.settings, Access::Serve).await?;
        Ok(Arc::new(Self::wire(storage, snapshot)))
    }

    fn wire(storage: Storage, snapshot: Arc<ConfigSnapshot>) -> Self {
        let Storage { store, gate_keys, repo, ledger, eraser, identity } = &storage;
        let Identity { secrets, personal_keys, invites, authenticator, leavers, .. } = identity;
        let live = Arc::new(LiveConfig::new(store.clone(), gate_keys.clone(), identity.directory.clone(), snapshot));
        let (lifecycle, wakeups) = (Arc::<Lifecycle>::default(), Arc::new(Wakeups::new()));
        let (slots, rates, telemetry) =
            (Arc::<Slots>::default(), Arc::<Limiter>::default(), Arc::<Telemetry>::default());
        let (waiters, unsaved) = (Arc::<Waiters>::default(), Arc::<UnsavedAnswers>::default());
        let side_writes = Arc::new(SideWrites { lifecycle: lifecycle.clone(), slots: slots.clone() });
        let observer = Arc::new(Observer { telemetry: telemetry.clone() });
        let lookups = Arc::new(Lookups {
            lifecycle: lifecycle.clone(),
            observer: observer.clone(),
            slots: slots.clone(),
            store: store.clone(),
        });
        let refusals = Arc::new(RefusalLog {
            gate_keys: gate_keys.clone(),
            live: live.clone(),
            rates: rates.clone(),
            side_writes: side_writes.clone(),
            store: store.clone(),
            wakeups: wakeups.clone(),
        });
        // A commit releases an effect, and the effect's outcome is committed.
        let dispatcher = Arc::new_cyclic(|dispatcher: &Weak<Dispatcher>| {
            let committer = Arc::new(Committer {
                call_slots: Arc::<CallSlots>::default(),
                gate_keys: gate_keys.clone(),
                lifecycle: lifecycle.clone(),
                live: live.clone(),
                foresight: Default::default(),
                paused: Default::default(),
                observer: observer.clone(),
                refusals: refusals.clone(),
                repo: repo.clone(),
                store: store.clone(),
                waiters: waiters.clone(),
                wakeups: wakeups.clone(),
                booted_at: clock::now(),
                dispatcher: dispatcher.clone(),
            });
            Dispatcher {
                committer,
                gate_keys: gate_keys.clone(),
                lifecycle: lifecycle.clone(),
                lookups: lookups.clone(),
                observer,
                slots: slots.clone(),
                unsaved: unsaved.clone(),
            }
        });
        let committer = dispatcher.committer.clone();

        let queries = Arc::new(Queries {
            gate_keys: gate_keys.clone(),
            lifecycle: lifecycle.clone(),
            live: live.clone(),
            repo: repo.clone(),
            store: store.clone(),
            waiters: waiters.clone(),
        });
        let inboxes = Arc::new(Inboxes {
            lifecycle: lifecycle.clone(),
            live: live.clone(),
            queries: queries.clone(),
            store: store.clone(),
            wakeups: wakeups.clone(),
        });
        let child_tasks = Arc::new(Tasks {
            authenticator: authenticator.clone(),
            live: live.clone(),
            rates: rates.clone(),
            store: store.clone(),
        });
        let deliveries = Arc::new(Deliveries {
            lifecycle: lifecycle.clone(),
            side_writes,
            store: store.clone(),
            delivered_unsaved: Default::default(),
        });
        let submissions = Arc::new(Submissions {
            child_tasks: child_tasks.clone(),
            committer: committer.clone(),
            deliveries: deliveries.clone(),
            lifecycle: lifecycle.clone(),
            live: live.clone(),
            lookups,
            queries: queries.clone(),
            rates,
            refusals,
            repo: repo.clone(),
            slots,
            store: store.clone(),
            waiters: waiters.clone(),
            twins: Default::default(),
            right_of_way: Default::default(),
        });
        let commands = Arc::new(Commands {
            committer: committer.clone(),
            dispatcher: dispatcher.clone(),
            live: live.clone(),
            personal_keys: personal_keys.clone(),
            queries: queries.clone(),
            repo: repo.clone(),
            store: store.clone(),
            waiters: waiters.clone(),
        });
        let standing = Arc::new(StandingApprovals {
            committer: committer.clone(),
            gate_keys: gate_keys.clone(),
            lifecycle: lifecycle.clone(),
            live: live.clone(),
            personal_keys: personal_keys.clone(),
            queries: queries.clone(),
            store: store.clone(),
            wakeups: wakeups.clone(),
        });
        let fences = Arc::new(Fences { gate_keys: gate_keys.clone(), repo: repo.clone(), store: store.clone() });

        let brakes = Arc::new(Brakes {
            committer: committer.clone(),
            gate_keys: gate_keys.clone(),
            lifecycle: lifecycle.clone(),
            live: live.clone(),
            store: store.clone(),
            wakeups: wakeups.clone(),
        });
        let budgets = Arc::new(Budgets { live: live.clone(), repo: repo.clone(), store: store.clone() });
        let alarms = Arc::new(Alarms {
            gate_keys: gate_keys.clone(),
            live: live.clone(),
            queries: queries.clone(),
            repo: repo.clone(),
            store: store.clone(),
            wakeups: wakeups.clone(),
        });
        let erasures = Arc::new(Erasures {
            eraser: eraser.clone(),
            live: live.clone(),
            queries: queries.clone(),
            wakeups: wakeups.clone(),
        });
        let accounts = Arc::new(Accounts {
            gate_keys: gate_keys.clone(),
            invites: invites.clone(),
            live: live.clone(),
            personal_keys: personal_keys.clone(),
            secrets: secrets.clone(),
            store: store.clone(),
            wakeups: wakeups.clone(),
        });
        let provisioning = Arc::new(Provisioning {
            directory: identity.directory.clone(),
            gate_keys: gate_keys.clone(),
            leavers: leavers.clone(),
            live: live.clone(),
            store: store.clone(),
            wakeups: wakeups.clone(),
        });
        let interactions = Interactions { live: live.clone(), store: store.clone() };
        let tuning = Tuning::new(live.clone(), store.clone());
        let proofs = Arc::new(Proofs {
            gate_keys: gate_keys.clone(),
            ledger: ledger.clone(),
            live: live.clone(),
            queries: queries.clone(),
            store: store.clone(),
        });
        let restores = Arc::new(Restores {
            brakes: brakes.clone(),
            gate_keys: gate_keys.clone(),
            live: live.clone(),
            queries: queries.clone(),
            store: store.clone(),
            wakeups: wakeups.clone(),
        });
        let reloader = Arc::new(Reloader {
            gate_keys: gate_keys.clone(),
            leavers: leavers.clone(),
            live: live.clone(),
            restores: restores.clone(),
            store: store.clone(),
            wakeups: wakeups.clone(),
        });
        let health = Arc::new(Health {
            lifecycle: lifecycle.clone(),
            live: live.clone(),
            store: store.clone(),
            telemetry: telemetry.clone(),
        });

        let notifier = Arc::new(Notifier::new(gate_keys.clone(), leavers.clone(), repo.clone(), store.clone()));
        let mender = Arc::new(Mender { gate_keys: gate_keys.clone(), ledger: ledger.clone(), store: store.clone() });
        let services = Services {
            mender: mender.clone(),
            sweeper: Arc::new(Sweeper {
                lifecycle: lifecycle.clone(),
                live: live.clone(),
                repo: repo.clone(),
                store: store.clone(),
            }),
            supervisor: Supervisor { lifecycle: lifecycle.clone() },
            call_queues: Arc::new(CallQueues {
                call_slots: committer.call_slots.clone(),
                committer: committer.clone(),
                lifecycle: lifecycle.clone(),
                live: live.clone(),
                store: store.clone(),
            }),
            timers: Arc::new(Timers {
                committer: committer.clone(),
                lifecycle: lifecycle.clone(),
                live: live.clone(),
                store: store.clone(),
                unsaved,
                wakeups: wakeups.clone(),
            }),
            peer_sync: Arc::new(PeerSync {
                gate_keys: gate_keys.clone(),
                lifecycle: lifecycle.clone(),
                live: live.clone(),
                mender,
                reloader: reloader.clone(),
                repo: repo.clone(),
                store: store.clone(),
                waiters,
                wakeups: wakeups.clone(),
            }),
            rechecks: Arc::new(Rechecks {
                provisioning: provisioning.clone(),
                standing: standing.clone(),
                committer,
                leavers: leavers.clone(),
                lifecycle: lifecycle.clone(),
                live: live.clone(),
                store: store.clone(),
                wakeups: wakeups.clone(),
            }),
            retention: Arc::new(Retention { eraser: eraser.clone(), lifecycle: lifecycle.clone(), live: live.clone() }),
            ledger_keeper: Arc::new(LedgerKeeper {
                ledger: ledger.clone(),
                lifecycle: lifecycle.clone(),
                wakeups: wakeups.clone(),
            }),
            trace_export: Arc::new(TraceExport { live: live.clone(), telemetry }),
            outbox: Arc::new(Outbox {
                lifecycle: lifecycle.clone(),
                live: live.clone(),
                notifier,
                store: store.clone(),
                wakeups,
            }),
        };
        Self {
            storage,
            live,
            queries,
            inboxes,
            child_tasks,
            deliveries,
            submissions,
            commands,
            standing,
            fences,
            brakes,
            budgets,
            alarms,
            erasures,
            accounts,
            provisioning,
            interactions,
            proofs,
            tuning,
            restores,
            reloader,
            health,
            _dispatcher: dispatcher,
            lifecycle,
            services,
        }
    }

    /// Takes up whatever was under way when the gate last ran. Call it once, before the first request.
    /// `is_braked` declares a restore, and gives it a kill switch in place of a hold.
    pub async fn start(&self, is_braked: bool) -> Result<(), StartError> {
        let (store, refused) =
            (&self.storage.store, |error: &dyn std::fmt::Display| StartError::Refused(error.to_string()));
        self.services.mender.mend(&self.live.config().directory).await.map_err(|error| refused(&error))?;
        self.live.load_members().await.map_err(|error| refused(&error))?;
        if is_braked {
            store.declare_restore().await.map_err(|error| refused(&error))?;
        }
        let brake = if is_braked { BrakeOutcome::Block } else { BrakeOutcome::Hold };
        if !self.reloader.take_up(&self.live.config(), brake).await.map_err(|error| refused(&error))? {
            tracing::error!("this node is not ready: {SUPERSEDED}");
        }
        if !store.is_shared() {
            store.expire_leases(clock::now()).await.map_err(|error| refused(&error))?;
            store.release_all_lanes().await.map_err(|error| refused(&error))?;
        }
        let Services {
            supervisor, timers, peer_sync, rechecks, retention, sweeper, ledger_keeper, trace_export, ..
        } = &self.services;
        supervisor.run("peers", peer_sync.clone(), PeerSync::follow_peers);
        supervisor.run("rechecks", rechecks.clone(), Rechecks::follow_rules);
        supervisor.run("timers", timers.clone(), Timers::run_timers);
        supervisor.run("queues", self.services.call_queues.clone(), CallQueues::call_the_waiting);
        supervisor.run("ledgers", ledger_keeper.clone(), LedgerKeeper::keep_ledgers);
        supervisor.run("retention", retention.clone(), Retention::erase_by_age);
        supervisor.run("sweeper", sweeper.clone(), Sweeper::sweep_hourly);
        supervisor.run_until_exit("traces", trace_export.clone(), TraceExport::export_spans);
        start_upstreams(&self.live.snapshot());
        Ok(())
    }

    /// Notices link to pages, so they wait for the door that knows its address.
    pub fn start_notices(&self, wording: Arc<dyn Wording>) {
        let service = Arc::new((self.services.outbox.clone(), wording));
        self.services.supervisor.run("notices", service, |it| it.0.clone().deliver_notices(it.1.clone()));
    }

    /// Takes no new work, and answers everyone who waits.
    pub fn stop(&self) {
        self.lifecycle.stopping.cancel();
    }

    pub async fn stopped(&self) {
        self.lifecycle.stopping.cancelled().await;
    }

    /// Returns once the calls in flight have ended and are stored.
    pub async fn drain(&self) {
        self.stop();
        self.lifecycle.tasks.close();
        self.lifecycle.tasks.wait().await;
        let snapshot = self.live.snapshot();
        tokio::join!(stop_upstreams(&snapshot), self.services.trace_export.export_last_spans());
        // Another process may have the file open, and then closing alone would leave the last commits in the log.
        if self.storage.store.scrub().await.is_ok_and(|is_empty| !is_empty) {
            tracing::warn!("another process is reading the database, so its last commits stay in the -wal file");
        }
        self.storage.close().await.ok();
    }
}
