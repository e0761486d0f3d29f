//! Standing approvals that cover an action: counting them, checking them again, and taking their uses.

use bigdecimal::BigDecimal;

use crate::events::{Payload, StandingApplied};
use crate::machine::context::{Machine, Progress};
use crate::model::{Action, Assent, Cover, Reason, Refusal, Requirement, Standing, StandingTerms};
use crate::rules::Directory;
use crate::shared::{Entry, entries};
use crate::standing::{Grantor, keep};

pub(super) fn reads(action: &Action, directory: &Directory) -> impl Iterator<Item = String> {
    places(action, directory).map(|place| place.key)
}

/// Its task's own first, which spares those that other tasks could use.
fn places(action: &Action, directory: &Directory) -> impl Iterator<Item = Entry<Vec<Standing>>> {
    let may_have_any = directory.allows_standing() && directory.tools.contains_key(&action.tool);
    let tasks = [Some(action.task.as_str()), None].into_iter().filter(move |_| may_have_any);
    tasks.map(|task| entries::standing(&action.tenant, &action.agent, &action.tool, task))
}

impl Machine<'_> {
    /// A standing approval must answer these too, though they add no approval to the decision.
    pub(crate) fn note_who_asks(&mut self, requirements: &[Requirement]) {
        let is_new =
            |rule: &String| self.world.directory.allows_standing() && !self.action.asked_by().any(|it| it == rule);
        let rules: Vec<_> = Requirement::rules(requirements).into_iter().filter(is_new).collect();
        self.action.approval.iter_mut().for_each(|approval| approval.also_asked_by.extend(rules.clone()));
    }

    /// Counts as many as the action lacks, and no more.
    pub(crate) fn count_standing(&mut self) -> Progress {
        while let Some(cover) = self.next_cover()? {
            let Cover { id, person, approval, signed, .. } = cover.clone();
            self.record(Payload::StandingApplied(Box::new(StandingApplied { id, person, approval, signed })));
            if let Some(approval) = &mut self.action.approval {
                approval.lapsed.retain(|lapsed| lapsed.person != cover.person);
                approval.ballots.push(Assent::Standing(cover));
            }
            self.recount();
        }
        Ok(())
    }

    fn next_cover(&self) -> Result<Option<Cover>, Refusal> {
        let Some(approval) = self.action.approval.as_ref().filter(|it| !it.is_met()) else { return Ok(None) };
        for Standing { id, signed, granted_at, .. } in self.granted()? {
            let Ok(StandingTerms { person, approval: name, .. }) = StandingTerms::read(&signed) else { continue };
            let is_wanted = approval.asked_needs().any(|need| need.rule.name == name && need.has_place_for(&person));
            let cover = Cover { id, person, approval: name, signed, granted_at, taken: None };
            if is_wanted && approval.covers().all(|it| it.id != cover.id) && self.flaw_in_cover(&cover)?.is_none() {
                return Ok(Some(cover));
            }
        }
        Ok(None)
    }

    fn granted(&self) -> Result<Vec<Standing>, Refusal> {
        let found = places(&self.action, self.world.directory).map(|place| self.world.shared.get(&place));
        Ok(found.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().flatten().collect())
    }

    fn cost(&self) -> Option<BigDecimal> {
        self.world.evaluation.charge(self.action.fact_values()).ok().map(|charge| charge.cost)
    }

    pub(crate) fn flaw_in_cover(&self, cover: &Cover) -> Result<Option<Reason>, Refusal> {
        let (action, directory) = (&self.action, self.world.directory);
        let covers = |terms: &StandingTerms| {
            action.is_ordinary() && terms.fits(self.world.evaluation.document()) && terms.answers(action.asked_by())
        };
        let Some((terms, cost)) = StandingTerms::read(&cover.signed).ok().filter(covers).zip(self.cost()) else {
            return Ok(Some(Reason::StandingRefused));
        };
        if !action
            .needs()
            .any(|need| need.rule.name == terms.approval && directory.may_approve(&terms.person, need, action))
        {
            return Ok(Some(Reason::VoteIneligible));
        }
        let has_room = cover.taken.as_ref().is_some_and(|taken| cost <= *taken)
            || self.granted()?.iter().any(|it| it.id == cover.id && it.has_room(&terms, &cost));
        if !has_room {
            return Ok(Some(Reason::StandingEnded));
        }
        let grantor = Grantor { directory, gate_keys: self.world.gate_keys, now: self.world.now };
        let flaw = grantor.flaw_in(&cover.signed, &terms, (&cover.id, cover.granted_at), &self.world.shared)?;
        Ok(flaw.map(|flaw| if flaw.reason == Reason::VoteKey { Reason::VoteKey } else { Reason::StandingEnded }))
    }

    /// In the step that arms the call, which has just checked that they have room.
    pub(crate) fn take_standing_uses(&mut self) -> Progress {
        let counted: Vec<_> = self.action.needs().flat_map(|need| need.standing.values().cloned()).collect();
        let Some(cost) = counted.first().and_then(|_| self.cost()) else { return Ok(()) };
        let mut taken = Vec::new();
        for assent in self.action.approval.iter_mut().flat_map(|approval| &mut approval.ballots) {
            if let Assent::Standing(cover) = assent
                && counted.contains(&cover.id)
                && cover.taken.as_ref().is_none_or(|earlier| *earlier < cost)
            {
                cover.taken = Some(cost.clone());
                taken.push(cover.id.clone());
            }
        }
        for place in places(&self.action, self.world.directory) {
            let mut all = self.world.shared.get(&place)?.unwrap_or_default();
            if !all.iter().any(|standing| taken.contains(&standing.id)) {
                continue;
            }
            for standing in all.iter_mut().filter(|standing| taken.contains(&standing.id)) {
                standing.uses += 1;
                standing.spent += &cost;
            }
            self.world.shared.set(place.clone(), &all);
            let has_uses = |it: &Standing| StandingTerms::read(&it.signed).is_ok_and(|terms| it.uses < terms.max_uses);
            keep(&place.key, &mut self.world.shared, |standing, _| has_uses(standing))?;
        }
        Ok(())
    }
}
