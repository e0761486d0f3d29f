//! Promise 6: who really approved an action that is being armed, and in what order.

use keyturn_base::time::Time;
use keyturn_core::events::{Event, Kind, Payload};
use keyturn_core::machine::Step;
use keyturn_core::model::Action;

use crate::audit::{Auditor, Verdict, require};
use crate::database::{Database, Row};
use crate::rules::{COST, Rules, is_a_manager};

/// A person, with the place of their vote in the record. A standing approval has none.
type Approval = (String, Option<usize>);

impl Auditor {
    pub fn check_quorums(
        &mut self,
        database: &Database,
        before: &Row,
        step: &Step,
        rules: Rules,
        now: Time,
    ) -> Verdict {
        let (action, is_braked) =
            (&step.action, database.brakes.iter().any(|it| it.terms.until.is_none_or(|end| now < end)));
        let earlier = database.records.get(&action.id).into_iter().flat_map(|record| &record.events);
        let events: Vec<_> = earlier.chain(&step.events).collect();
        let predecessor = action.predecessor.as_ref().and_then(|id| database.rows.get(id));
        let needed_finance = |action: &Action| action.approval_rules().any(|rule| rule.name == "finance");
        let is_in_finance = |(name, _): &&Approval| rules.is_in_finance(name) && name != "dana";
        if rules.needs_approval(&before.document)
            || is_braked
            || needed_finance(&before.action)
            || predecessor.is_some_and(|it| needed_finance(&it.action))
        {
            let all = self.approvals_of(action, &events, "finance", now)?;
            let people: std::collections::BTreeSet<_> =
                all.iter().filter(is_in_finance).map(|(name, _)| name).collect();
            require(people.len() >= rules.quorum(), "promise 6: an action was armed without a quorum")?;
        }
        if before.document.arguments["staged"] == true {
            let (first, second) = (
                self.approvals_of(action, &events, "manager", now)?,
                self.approvals_of(action, &events, "second", now)?,
            );
            let is_followed = |(manager, at): &Approval| {
                second
                    .iter()
                    .filter(is_in_finance)
                    .any(|(other, later)| other != manager && (later.is_none() || at < later))
            };
            require(
                first.iter().filter(|(name, _)| is_a_manager(name)).any(is_followed),
                "promise 6: a stage was skipped",
            )?;
        }
        Ok(())
    }

    fn approvals_of(
        &mut self,
        action: &Action,
        events: &[&Event],
        rule: &str,
        now: Time,
    ) -> Result<Vec<Approval>, String> {
        let decision = action.decision.as_ref().map(|decided| decided.digest);
        let mut found = Vec::new();
        for (_, _, name) in
            self.approvals.iter().filter(|(digest, signed, _)| (*digest, Some(*signed)) == (action.digest, decision))
        {
            let is_theirs = |event: &Event| {
                event.kind() == Kind::VoteCast && event.by.as_ref().is_some_and(|by| by.name() == *name)
            };
            found.extend(
                events.iter().enumerate().filter(|(_, it)| is_theirs(it)).map(|(at, _)| ((*name).to_owned(), Some(at))),
            );
        }
        let met =
            events.iter().rev().find_map(|it| if let Payload::QuorumMet(met) = &it.payload { Some(met) } else { None });
        for id in met
            .into_iter()
            .flat_map(|met| &met.needs)
            .filter(|need| need.name == rule)
            .flat_map(|need| need.standing.values())
        {
            let terms = self
                .standing
                .get(id)
                .filter(|it| it.approval == rule && now < it.expires_at && action.amendments.is_empty());
            let terms = terms.ok_or("promise 6: a standing approval counted where it should not")?;
            let uses = self.uses.entry(id.clone()).or_default();
            uses.insert(action.id.clone());
            let is_within_cost =
                terms.max_cost.as_ref().is_none_or(|limit| limit.as_u64() >= Some(uses.len() as u64 * COST));
            require(
                uses.len() <= terms.max_uses as usize && is_within_cost,
                "promise 6: a standing approval was overrun",
            )?;
            found.push((terms.person.clone(), None));
        }
        found.retain(|(name, _)| !self.revoked.contains(name.as_str()));
        Ok(found)
    }
}
