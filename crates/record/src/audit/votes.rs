//! Verifying each vote, and counting the quorum again.

use std::collections::BTreeSet;

use keyturn_base::time::Time;
use keyturn_core::events::QuorumMet;
use keyturn_core::model::{Ballot, Enrolment, Verdict, Vote};
use serde_json::json;

use super::context::Audit;
use crate::envelope::Envelope;
use crate::failure::{Failure, require};

impl Audit<'_> {
    pub(super) fn vote(&mut self, ballot: Ballot, event: &Envelope) -> Result<(), Failure> {
        let Ballot { vote: Vote { statement, proof }, enrolment } = ballot;
        let (proposal, person, key) = (&self.account.proposal, &statement.person, proof.key_id());
        let is_its_enrolment = |it: &Enrolment| {
            (&it.deployment, &it.tenant, &it.person, it.key) == (&proposal.deployment, &proposal.tenant, person, key)
        };
        // A key that the config lists has no enrolment: the record's own signature vouches for it.
        let enrolment = enrolment.map(|token| Enrolment::verify(&token, self.keys).filter(is_its_enrolment).ok_or(()));
        let enrolment = enrolment.transpose().map_err(|()| {
            Failure::new(
                "keyturn.enrolment_invalid",
                format!("no trusted key of the gate enrolled this key for {person}"),
            )
        })?;
        let is_theirs_alone = self.votes.holders.entry(key).or_insert_with(|| person.clone()) == person;
        require(is_theirs_alone, "keyturn.enrolment_invalid", "one key votes for two people")?;
        let is_signed = proof.verifies(&statement.canonical(), enrolment.and_then(|it| it.passkey).as_ref());
        let is_erased = event.is_redacted() && statement.note.is_empty();
        require(is_signed || is_erased, "keyturn.vote_invalid", "the vote's signature does not verify")?;
        self.account.notes_erased.extend(is_erased.then(|| person.clone()));
        self.account.key_uses.push((key, event.time));
        let is_on_this = self.decided.as_ref().is_some_and(|(digest, decision)| {
            (&statement.deployment, statement.action, statement.decision)
                == (&proposal.deployment, proposal.action, *digest)
                && json!(decision.expires_at) == statement.expires_at
        });
        require(is_on_this, "keyturn.vote_invalid", "the vote is on another action or decision")?;
        match statement.verdict {
            Verdict::Approve => drop(self.votes.approvers.insert(statement.person, key)),
            Verdict::Reject | Verdict::Revise => self.votes.is_refused = true,
        }
        Ok(())
    }

    /// Who is in which group is the gate's word. That each of them signed is not.
    pub(super) fn recount(&mut self, met: &QuorumMet, at: Time) -> Result<(), Failure> {
        let decided = self.decided.as_ref().filter(|(digest, _)| met.decision == *digest);
        let rules = decided.map_or(&[][..], |(_, decision)| &decision.approvals);
        require(!rules.is_empty(), "keyturn.quorum_unmet", "it names no decision that asks for approval")?;
        for rule in rules {
            let need = met.needs.iter().find(|need| need.name == rule.name);
            let mut counted: BTreeSet<String> = need.into_iter().flat_map(|need| need.approved_by.clone()).collect();
            let is_barred =
                |person: &String| !rule.allow_requester && self.account.proposal.owner.as_ref() == Some(person);
            counted.retain(|person| self.votes.approvers.contains_key(person) && !is_barred(person));
            if counted.len() < rule.quorum.max(1) {
                let detail = format!("{} needs {} approvals, and {} verify", rule.name, rule.quorum, counted.len());
                return Err(Failure::new("keyturn.quorum_unmet", detail));
            }
            let keys = counted.iter().filter_map(|person| self.votes.approvers.get(person));
            self.account.key_uses.extend(keys.map(|key| (*key, at)));
            self.account.approved_by.extend(counted);
        }
        self.votes.is_met = true;
        Ok(())
    }
}
