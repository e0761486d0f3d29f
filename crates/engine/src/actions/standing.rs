//! Granting, listing and revoking standing approvals.

use std::sync::Arc;

use keyturn_core::events::{Payload, StandingGranted, StandingRevoked};
use keyturn_core::machine::Command;
use keyturn_core::model::{Action, Code, Reason, Refusal, Signed, Standing, StandingTerms, State};
use keyturn_core::rules::{Caller, Directory};
use keyturn_core::shared::{SharedState, entries, entry};
use keyturn_core::standing::{self, Grantor};
use keyturn_identity::PersonalKeys;
use keyturn_ledger::LedgerEntry;
use keyturn_store::{Changes, Filter, GateKeys, ReadSet, Store, Stored, Wake, busy, clock, unavailable};

use super::queries::Queries;
use crate::commit::Committer;
use crate::evaluate::is_name;
use crate::runtime::{Lifecycle, LiveConfig, Wakeups};

const PAGE: usize = 100;

pub struct InForce {
    pub standing: Standing,
    pub terms: StandingTerms,
}

pub struct StandingApprovals {
    pub(crate) committer: Arc<Committer>,
    pub(crate) gate_keys: Arc<GateKeys>,
    pub(crate) lifecycle: Arc<Lifecycle>,
    pub(crate) live: Arc<LiveConfig>,
    pub(crate) personal_keys: Arc<PersonalKeys>,
    pub(crate) queries: Arc<Queries>,
    pub(crate) store: Store,
    pub(crate) wakeups: Arc<Wakeups>,
}

impl StandingApprovals {
    /// Gives its id, and whether it is new. By then it has been counted for the actions that were waiting.
    pub async fn grant(self: &Arc<Self>, by: &Caller, mut signed: Signed) -> Result<(String, bool), Refusal> {
        let (tenant, terms) = (persons_tenant(&self.live.config().directory, by)?, StandingTerms::read(&signed)?);
        if ![&terms.agent, &terms.tool].into_iter().chain(&terms.task).all(|name| is_name(name)) {
            return Err(
                Reason::VoteMalformed.because("`agent`, `tool` and `task` must be names. For any task, write null.")
            );
        }
        signed.enrolment = self.personal_keys.enrolment_of(signed.proof.key_id()).await?;
        let id = standing::id_of(&signed, &self.store.shared(&[]).await.map_err(unavailable)?);
        let StandingTerms { person, approval, agent, task, tool, max_uses, expires_at, .. } = terms.clone();
        let keys = [entries::standing(&tenant, &agent, &tool, task.as_deref()).key, entries::granted(&id).key];
        let granted = StandingGranted { id: id.clone(), person, approval, agent, task, tool, max_uses, expires_at };
        let (this, by) = (self.clone(), by.clone());
        let task = self.lifecycle.tasks.spawn(async move {
            let listed = LedgerEntry::new(&tenant, Some(&by), Payload::StandingGranted(granted));
            let (outgoing, grantee) = (listed.outgoing(this.gate_keys.signer()), by.clone());
            let grant = move |grantor: &Grantor<'_>, shared: &mut SharedState| {
                let is_new = grantor.grant(&grantee, &signed, shared)?;
                Ok(is_new.then(|| Changes { outgoing: outgoing.clone(), ..Changes::default() }))
            };
            let is_new = this.commit(ReadSet::of_entries([standing::reads(), keys.into()].concat()), grant).await?;
            this.cover_those_waiting(&by, &tenant, &id, &terms).await?;
            Ok((id, is_new))
        });
        task.await.map_err(|_| busy("The step was interrupted."))?
    }

    /// Oldest first, for as long as it has uses.
    async fn cover_those_waiting(
        &self,
        by: &Caller,
        tenant: &str,
        id: &str,
        terms: &StandingTerms,
    ) -> Result<(), Refusal> {
        let (place, mut cursor) = (entries::standing(tenant, &terms.agent, &terms.tool, terms.task.as_deref()), None);
        while self.store.entry(&place).await?.is_some_and(|all| all.iter().any(|it| it.id == id)) {
            let (waiting, next) = self.waiting_for(by, terms, cursor).await?;
            for stored in waiting {
                // One that cannot be stepped now still meets it at its next vote or reminder.
                self.committer.apply(&stored.action.id, Command::Covered).await.ok();
            }
            let Some(next) = next else { break };
            cursor = Some(next);
        }
        Ok(())
    }

    /// One page of the waiting actions that these terms would cover, but for their limits, and the next page's cursor.
    pub async fn waiting_for(
        &self,
        by: &Caller,
        terms: &StandingTerms,
        cursor: Option<i64>,
    ) -> Result<(Vec<Stored>, Option<i64>), Refusal> {
        let filter = Filter {
            state: Some(State::AwaitingApproval),
            agent: Some(terms.agent.clone()),
            tool: Some(terms.tool.clone()),
            task: terms.task.clone(),
            oldest_first: true,
            cursor,
            limit: PAGE,
            ..Filter::default()
        };
        let (mut page, config) = (self.queries.list(by, &filter).await?, self.live.config());
        let asks_them = |action: &Action| {
            let mut needs = action.needs().filter(|need| need.rule.name == terms.approval && need.missing() > 0);
            needs.any(|need| need.has_place_for(by.name()) && config.directory.may_approve(by.name(), need, action))
        };
        page.items.retain(|stored| {
            let action = &stored.action;
            action.is_ordinary()
                && terms.answers(action.asked_by())
                && asks_them(action)
                && stored.document().is_ok_and(|it| terms.fits(&it))
        });
        Ok((page.items, page.next))
    }

    /// A person's own, or for an operator or an auditor all of the tenant's. The soonest to expire comes first.
    pub async fn list(&self, by: &Caller) -> Result<Vec<InForce>, Refusal> {
        let (config, gate_keys) = (self.live.config(), self.gate_keys.all());
        let directory = &config.directory;
        let prefix = format!("{}{}/", entries::STANDING, persons_tenant(directory, by)?);
        let sees_all = directory.people.get(by.name()).is_some_and(|person| person.oversees());
        let (grantor, mut found, mut after) =
            (Grantor { directory, gate_keys: &gate_keys, now: clock::now() }, Vec::new(), String::new());
        while let Some((places, shared)) = self.places_under(&prefix, &mut after).await? {
            for standing in
                places.into_iter().filter_map(|place| shared.get::<Vec<Standing>>(&entry(place)).ok()?).flatten()
            {
                let is_theirs = StandingTerms::read(&standing.signed).is_ok_and(|it| it.person == by.name());
                let terms = (sees_all || is_theirs).then(|| grantor.terms_in_force(&standing, &shared)).flatten();
                found.extend(terms.map(|terms| InForce { standing, terms }));
            }
        }
        found.sort_by_key(|it| it.terms.expires_at);
        Ok(found)
    }

    /// Once this returns, it counts for no action that is still unsent. A repeat changes nothing.
    pub async fn revoke(&self, by: &Caller, id: &str) -> Result<(), Refusal> {
        let config = self.live.config();
        let tenant = persons_tenant(&config.directory, by)?;
        let granted = if is_name(id) { self.store.entry(&entries::granted(id)).await? } else { None };
        let granted =
            granted.filter(|it| it.tenant == tenant && (it.person == by.name() || config.directory.is_operator(by)));
        let granted = granted.ok_or_else(|| {
            Reason::StandingUnknown
                .because("There is no such standing approval, or it is not yours to revoke. Check the id.")
        })?;
        let reads = ReadSet::alone([standing::reads(), vec![granted.place.clone()]].concat());
        let (id, by, skew, gate_keys) = (id.to_owned(), by.clone(), self.store.skew(), self.gate_keys.clone());
        let revoke = move |grantor: &Grantor<'_>, shared: &mut SharedState| {
            let (person, at) = (granted.person.clone(), grantor.now);
            let revoked = StandingRevoked {
                id: id.clone(),
                person: person.clone(),
                expires_at: granted.expires_at,
                in_force_at: at + skew,
            };
            let outgoing =
                LedgerEntry::new(&tenant, Some(&by), Payload::StandingRevoked(revoked)).outgoing(gate_keys.signer());
            // So that the actions which counted on it ask for a vote at once.
            let wake = Some(Wake { tenant: Some(tenant.clone()), codes: Code::UNSENT.into(), voter: Some(person), at });
            Ok(grantor.revoke(&id, &granted, shared)?.then(|| Changes { wake, outgoing, ..Changes::default() }))
        };
        self.commit(reads, revoke).await?;
        self.wakeups.timers.wake_by(clock::now());
        tokio::time::sleep(skew).await;
        Ok(())
    }

    /// After a change of the rules.
    pub(crate) async fn end_those_unfounded(&self) -> Result<(), Refusal> {
        let mut after = String::new();
        while let Some((places, _)) = self.places_under(entries::STANDING, &mut after).await? {
            let reads = ReadSet::of_entries([standing::reads(), places.clone()].concat());
            let prune = move |grantor: &Grantor<'_>, shared: &mut SharedState| {
                places.iter().try_for_each(|place| grantor.prune(place, shared)).map(|()| Some(Changes::default()))
            };
            self.commit(reads, prune).await?;
        }
        Ok(())
    }

    /// The next keys, with their entries and all else that a `Grantor` reads.
    async fn places_under(
        &self,
        prefix: &str,
        after: &mut String,
    ) -> Result<Option<(Vec<String>, SharedState)>, Refusal> {
        let rows = self.store.entries_under(prefix, after, PAGE).await.map_err(unavailable)?;
        let places: Vec<_> = rows.into_iter().map(|(key, _)| key).collect();
        let Some(last) = places.last() else { return Ok(None) };
        after.clone_from(last);
        let shared = self.store.shared(&[standing::reads(), places.clone()].concat()).await.map_err(unavailable)?;
        Ok(Some((places, shared)))
    }

    /// `edit` gives what else is to be stored, unless it has changed nothing. This gives whether it has.
    async fn commit(
        &self,
        reads: ReadSet,
        edit: impl Fn(&Grantor<'_>, &mut SharedState) -> Result<Option<Changes>, Refusal> + Send + 'static,
    ) -> Result<bool, Refusal> {
        let (config, gate_keys) = (self.live.config(), self.gate_keys.all());
        let step = move |mut shared: SharedState| {
            let grantor = Grantor { directory: &config.directory, gate_keys: &gate_keys, now: clock::now() };
            match edit(&grantor, &mut shared) {
                Ok(Some(changes)) => (Changes { shared, ..changes }, Ok(true)),
                unchanged => (Changes::default(), unchanged.map(|_| false)),
            }
        };
        let has_changed = self.store.commit(reads, step).await.map_err(unavailable)??;
        self.wakeups.ledger.wake_by(clock::now());
        self.wakeups.mark_change();
        Ok(has_changed)
    }
}

fn persons_tenant(directory: &Directory, by: &Caller) -> Result<String, Refusal> {
    let tenant = directory.tenant_of(by).filter(|_| by.agent().is_none()).map(str::to_owned);
    tenant.ok_or_else(|| Reason::Forbidden.because("Standing approvals are for people."))
}
