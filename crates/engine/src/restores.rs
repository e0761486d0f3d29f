//! What follows when the database has gone back in time: a hold on every tenant, and a list for its operators.

use keyturn_config::Config;
use keyturn_core::action::Action;
use keyturn_core::books::{self, Books};
use keyturn_core::brake::{Brake, BrakeOutcome, BrakeTerms};
use keyturn_core::call::{Finding, Readback};
use keyturn_core::directory::{Caller, Directory};
use keyturn_core::event::Kind;
use keyturn_core::named_enum;
use keyturn_core::refusal::Refusal;
use keyturn_core::restore::{Restore, SET_BY};
use keyturn_core::state::{Code, State};
use keyturn_store::{Basis, Changes, Filter, Trail, Wake};
use serde_json::json;

use crate::brakes::{new_brake, overseers_tenant};
use crate::identity::Authority;
use crate::ledger::Act;
use crate::stored::Stored;
use crate::{Engine, clock, unavailable};

const REASON: &str =
    "The database has gone back in time. Actions wait until an operator has gone through the recovery.";
const PAGE: usize = 100;
/// Bounds the time of one request, where most open actions need no decision.
const PAGES_LOOKED_AT: usize = 50;

/// What a backup cannot know of, each with what to do about it.
pub const MAY_BE_LOST: [(&str, &str); 6] = [
    ("Brakes", "Set again any brake that was set in that time."),
    (
        "Revocations",
        "Revoke again any key, token or invite that was revoked, offboard again whoever left, and retire again any key of the gate's.",
    ),
    ("Erasures", "Erase again what was erased: its arguments and results are back."),
    ("Votes and cancellations", "An action that was rejected or cancelled in that time is open again. Cancel it."),
    (
        "New keys and tokens",
        "Those that were made in that time are gone. Invite their people again, and create new tokens.",
    ),
    ("Budgets and once_per", "What ran in that time counts only once it is found. Lower a budget by what it lacks."),
];

named_enum! {
    /// Why an operator must decide an action.
    pub enum Undecided {
        NoReadback = "no_readback",
        NotAnswered = "not_answered",
        InDoubt = "in_doubt",
    }
}

impl Undecided {
    pub fn advice(self) -> &'static str {
        match self {
            Self::NoReadback => {
                "Its tool cannot be asked. Look its id up there, and resolve it as happened if it ran. Otherwise it goes on."
            }
            Self::NotAnswered => "Its tool has not said yet whether it ran. It is not sent until the tool does.",
            Self::InDoubt => "A call of it may have reached the tool. Look its id up there, and resolve it.",
        }
    }

    fn of(action: &Action, restore: &Restore, is_on_hold: bool, directory: &Directory) -> Option<Self> {
        let is_in_question =
            !action.is_read() && (is_on_hold || restore.comes_after(action) || action.is_found_unarmed());
        let settles = directory.tools.get(&action.tool).is_some_and(|tool| tool.readback == Readback::Settles);
        match restore.lookup_of(action).and_then(|lookup| lookup.finding) {
            _ if action.code == Code::RestoreChecking => Some(Self::NotAnswered),
            _ if !is_in_question => None,
            _ if !action.state.is_stoppable() => (action.state == State::InDoubt).then_some(Self::InDoubt),
            Some(Finding::Absent) => None,
            _ => Some(if settles { Self::NotAnswered } else { Self::NoReadback }),
        }
    }
}

#[derive(Default)]
pub struct Recovery {
    /// `None` for a database that has never gone back.
    pub restore: Option<Restore>,
    /// The tenant's brakes that followed it, while they are on.
    pub brakes: Vec<Brake>,
    pub undecided: Vec<(Stored, Undecided)>,
    pub next: Option<i64>,
}

impl Authority {
    /// Whether the database has gone back in time, and some tenant's operator has yet to lift the hold.
    pub async fn is_recovering(&self, directory: &Directory) -> Result<bool, Refusal> {
        let mut is_recovering = self.store.has_gone_back().await.map_err(unavailable)?
            || self.entry(&books::restore()).await?.is_some_and(|restore| !restore.is_braked);
        for tenant in directory.tenants() {
            let brakes = self.entry(&books::brakes(tenant)).await?.unwrap_or_default();
            is_recovering |= brakes.iter().any(|brake| brake.set_by == SET_BY);
        }
        Ok(is_recovering)
    }
}

impl Engine {
    /// For a node that runs. The restored database may have older rules in force, and people who have left since.
    pub(crate) async fn hold_if_restored(&self) -> Result<(), Refusal> {
        if self.authority.entry(&books::restore()).await?.is_none_or(|restore| restore.is_braked) {
            return Ok(());
        }
        let _reloading = self.reloading.write().await;
        self.take_up(&self.config(), BrakeOutcome::Hold).await.map(drop)
    }

    pub(crate) async fn brake_after_restore(&self, config: &Config, outcome: BrakeOutcome) -> Result<(), Refusal> {
        if self.authority.entry(&books::restore()).await?.is_none_or(|restore| restore.is_braked) {
            return Ok(());
        }
        let tenants: Vec<_> = config.directory.tenants().into_iter().map(str::to_owned).collect();
        let keys = tenants.iter().map(|tenant| books::brakes(tenant).key).chain([books::restore().key]).collect();
        let (key, skew) = (self.authority.key.clone(), self.authority.skew());
        let brake_all = move |books: &mut Books| {
            let mut trail = Trail::default();
            let Some(restore) = books.get(&books::restore())?.filter(|it| !it.is_braked) else { return Ok(trail) };
            for tenant in &tenants {
                let payload = json!({"lost_from": restore.lost_from, "noticed_at": restore.noticed_at});
                trail.extend(Act::new(tenant, Kind::DatabaseRestored, None, payload).trail(&key));
                let mut brakes = books.get(&books::brakes(tenant))?.unwrap_or_default();
                if !brakes
                    .iter()
                    .any(|on| on.set_by == SET_BY && [outcome, BrakeOutcome::Block].contains(&on.terms.outcome))
                {
                    let brake = new_brake(terms(outcome), SET_BY);
                    trail.extend(Act::of_brake(tenant, Kind::BrakeSet, None, &brake, skew).trail(&key));
                    brakes.push(brake);
                    books.set(books::brakes(tenant), &brakes);
                }
            }
            books.set(books::restore(), &Restore { is_braked: true, ..restore });
            Ok::<_, Refusal>(trail)
        };
        let step = move |mut books: Books| match brake_all(&mut books) {
            Ok(trail) => {
                let wake = Wake { tenant: None, codes: Code::UNSENT.into(), voter: None, at: clock::now() };
                (Changes { actions: Vec::new(), books, wake: Some(wake), trail }, Ok(()))
            }
            Err(refusal) => (Changes::default(), Err(refusal)),
        };
        self.store().commit(Basis::alone(keys), step).await.map_err(unavailable)??;
        tracing::error!("the database has gone back in time, so nothing is sent; `keyturn recovery` lists what to do");
        self.mark_change();
        Ok(())
    }

    pub async fn recovery(&self, by: &Caller, cursor: Option<i64>) -> Result<Recovery, Refusal> {
        let config = self.config();
        let tenant = overseers_tenant(&config.directory, by)?;
        let Some(restore) = self.authority.entry(&books::restore()).await? else { return Ok(Recovery::default()) };
        let mut recovery = Recovery { brakes: self.brakes_of(tenant).await?, next: cursor, ..Recovery::default() };
        recovery.brakes.retain(|brake| brake.set_by == SET_BY);
        for _ in 0..PAGES_LOOKED_AT {
            let page =
                self.list(by, &Filter { open: true, cursor: recovery.next, limit: PAGE, ..Filter::default() }).await?;
            recovery.next = page.next;
            for stored in page.items {
                let why = Undecided::of(&stored.action, &restore, !recovery.brakes.is_empty(), &config.directory);
                recovery.undecided.extend(why.map(|why| (stored, why)));
            }
            if recovery.next.is_none() || !recovery.undecided.is_empty() {
                break;
            }
        }
        Ok(Recovery { restore: Some(restore), ..recovery })
    }
}

fn terms(outcome: BrakeOutcome) -> BrakeTerms {
    let reason = REASON.to_owned();
    BrakeTerms {
        agent: None,
        tool: None,
        task: None,
        outcome,
        approval: None,
        reason,
        until: None,
        cancel_pending: false,
    }
}
