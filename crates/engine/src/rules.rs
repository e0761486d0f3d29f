//! Puts a config in force for every node, and makes paused actions due again whose due times it changes.

use keyturn_config::{Config, Vacancy};
use keyturn_core::books::{self, Books, Rules};
use keyturn_core::brake::BrakeOutcome;
use keyturn_core::event::Kind;
use keyturn_core::machine::require_rules_in_force;
use keyturn_core::refusal::{Reason, Refusal};
use keyturn_core::state::Code;
use keyturn_store::{Basis, Changes, StoreError, Trail, Wake};
use serde_json::json;

use crate::identity::roster;
use crate::ledger::Act;
use crate::rechecks::Recheck;
use crate::{Active, Engine, clock, unavailable};

pub(crate) const SUPERSEDED: &str = "another config has taken the place of this one; bring this node's files up to \
    date and reload it, or to go back to these, save keyturn.toml again first";

impl Engine {
    /// False for a config that has been superseded. `brake` is what a restore gets, if there has been one.
    pub(crate) async fn take_up(&self, config: &Config, brake: BrakeOutcome) -> Result<bool, Refusal> {
        if !self.put_in_force(config).await? {
            return Ok(false);
        }
        self.brake_after_restore(config, brake).await?;
        self.follow_up(config).await.map(|()| true)
    }

    /// What a config that is now in force means for those who have left it, and for the actions that wait.
    pub(crate) async fn follow_up(&self, config: &Config) -> Result<(), Refusal> {
        for Vacancy { error, .. } in &config.vacancies {
            tracing::error!("people have left, and the config needs mending: {error}");
        }
        let ended = self.authority.end_leavers(config).await;
        self.mark_change();
        for alarm in [&self.alarm, &self.ledger_alarm, &self.recheck_alarm] {
            alarm.ring_by(clock::now());
        }
        ended
    }

    /// False for files that a newer config has replaced: a node that wakes up with them must not roll the others back.
    pub(crate) async fn put_in_force(&self, config: &Config) -> Result<bool, Refusal> {
        let filled = self.authority.entry(&roster()).await?.unwrap_or_default().posts;
        if let Some(vacancy) = config.vacancies.iter().find(|vacancy| !filled.contains(&vacancy.post)) {
            return Err(Reason::RequestInvalid.because(vacancy.error.to_string()));
        }
        let groups = config.directory.approvals.iter().map(|(name, terms)| {
            (
                name.clone(),
                format!(
                    "{} {:?} {:?}",
                    terms.rule.group,
                    terms.remind_every,
                    terms.escalate.as_ref().map(|it| (it.after, &it.group))
                ),
            )
        });
        let sha256 = config.directory.rules;
        let rules = Rules { sha256, since: clock::now(), timing: config.pauses_sha256, groups: groups.collect() };
        let (policy, source) = (config.directory.policy, config.policy_source.clone());
        self.store().keep_policy(&policy.to_string(), source.into()).await.map_err(unavailable)?;
        let mut announcement = Trail::default();
        for tenant in config.directory.tenants() {
            let act = Act::new(tenant, Kind::RulesChanged, None, json!({"rules": sha256, "policy": policy}));
            announcement.extend(act.trail(&self.authority.key));
        }
        let (saved_at, is_shared) = (config.saved_at, self.store().is_shared());
        let listed = config.roster.clone();
        let replace = move |books: &mut Books| {
            let Some(before) = books.get(&books::rules())? else {
                books.set(books::rules(), &rules);
                return Ok(Some(Vec::new()));
            };
            if before.sha256 == sha256 {
                return Ok(Some(Vec::new()));
            }
            if is_shared && books.get(&books::superseded_at(sha256))?.is_some() && saved_at < before.since {
                return Ok(None);
            }
            let recheck = Recheck::new(books.get(&Recheck::entry())?, books.get(&roster())?.as_ref(), &listed);
            books.set(Recheck::entry(), &recheck);
            books.set(books::superseded_at(before.sha256), &rules.since);
            books.set(books::rules(), &rules);
            Ok(Some(affected_pauses(&before, &rules)))
        };
        let step = move |mut books: Books| {
            let was_in_force = books.get(&books::rules()).is_ok_and(|it| it.is_some_and(|it| it.sha256 == sha256));
            let replaced: Result<_, Refusal> = replace(&mut books);
            let is_news = !was_in_force && matches!(replaced, Ok(Some(_)));
            let codes = replaced.clone().ok().flatten().filter(|codes| !codes.is_empty());
            let wake = codes.map(|codes| Wake { tenant: None, codes, voter: None, at: clock::now() });
            let trail = if is_news { announcement.clone() } else { Trail::default() };
            (Changes { books, wake, trail, ..Changes::default() }, replaced.map(|codes| codes.is_some()))
        };
        let basis = Basis::alone(vec![
            books::rules().key,
            books::superseded_at(sha256).key,
            roster().key,
            Recheck::entry().key,
        ]);
        self.store().commit(basis, step).await.map_err(unavailable)?
    }

    /// Whether this node holds the config that is in force, and the release that the database is at.
    pub(crate) async fn check_current(&self) -> Result<(), Refusal> {
        let _no_reload = self.reloading.read().await;
        self.authority.require_own_key()?;
        self.store().require_this_release().await.map_err(|error| match error {
            StoreError::TooNew => {
                Reason::Stale.because("A newer release has migrated the database. Upgrade this node.")
            }
            error => unavailable(error),
        })?;
        let books = self.store().books(&[books::rules().key, books::restore().key]).await.map_err(unavailable)?;
        require_rules_in_force(&books, &self.config().directory)
    }

    /// For a step that was refused as stale: whether this node's own reload overtook it, so that it can be taken anew.
    pub(crate) async fn has_replaced(&self, active: &Active) -> bool {
        let _no_reload = self.reloading.read().await;
        self.config().directory.rules != active.config.directory.rules
    }
}

fn affected_pauses(before: &Rules, after: &Rules) -> Vec<Code> {
    let mut codes = Vec::new();
    if before.timing != after.timing {
        codes.extend([Code::PolicyDeferred, Code::RouteClosed, Code::SignalMissing]);
    }
    // Nobody of a rule's new group could see the actions that wait on its old one, and reminders may be due sooner.
    if before.groups.iter().any(|(name, group)| after.groups.get(name).is_some_and(|current| current != group)) {
        codes.push(Code::ApprovalRequired);
    }
    codes
}
