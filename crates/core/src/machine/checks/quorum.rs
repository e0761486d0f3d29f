//! Counting votes, on who and what is valid now.

use crate::events::{Payload, VoteLapsed};
use crate::machine::context::{Machine, Progress};
use crate::model::{Ballot, CANNOT_TELL, Code, Lapsed, Phase, Reason, Refusal, Vote, holder_of};
use crate::shared::entries;

pub(crate) fn reads<'a>(ballots: impl IntoIterator<Item = &'a Ballot>) -> impl Iterator<Item = String> {
    ballots.into_iter().map(|ballot| entries::revoked_at(ballot.vote.proof.key_id()).key)
}

impl Machine<'_> {
    /// Why a ballot does not prove its person's word, if it does not.
    pub(crate) fn flaw_in(&self, ballot: &Ballot) -> Result<Option<Refusal>, Refusal> {
        let Vote { statement, proof } = &ballot.vote;
        let key = proof.key_id();
        let holder = holder_of(key, ballot.enrolment.as_deref(), self.world.directory, self.world.gate_keys);
        let holder = holder.filter(|holder| holder.person == statement.person);
        Ok(if holder.is_none() {
            Some(Reason::VoteKey.because("The key is not enrolled for this person. Sign with one that is."))
        } else if self.world.shared.get(&entries::revoked_at(key))?.is_some() {
            Some(Reason::VoteKey.because("The key has been revoked. Ask for a new invite."))
        } else if !self.world.evaluation.is_signed(&ballot.vote, holder.and_then(|holder| holder.passkey).as_ref()) {
            Some(Reason::VoteSignature.because("The signature does not verify. Sign the statement's canonical JSON."))
        } else {
            None
        })
    }

    /// Checks every standing vote again, and drops those that would not be accepted today.
    pub(crate) fn drop_lapsed_votes(&mut self) -> Progress {
        let ballots = self.action.approval.as_mut().map(|approval| std::mem::take(&mut approval.ballots));
        for ballot in ballots.unwrap_or_default() {
            let is_eligible = self.world.directory.may_approve_any(ballot.person(), &self.action);
            let flaw = self.flaw_in(&ballot)?.map(|flaw| flaw.reason);
            if let Some(code) = flaw.or((!is_eligible).then_some(Reason::VoteIneligible)) {
                let (person, key) = (ballot.person().to_owned(), ballot.vote.proof.key_id());
                self.record(Payload::VoteLapsed(VoteLapsed { person, key, code: code.into() }));
                if let Some(approval) = &mut self.action.approval {
                    approval.lapsed.push(Lapsed { person: ballot.person().to_owned(), code });
                }
            } else if let Some(approval) = &mut self.action.approval {
                approval.ballots.push(ballot);
            }
        }
        self.recount();
        Ok(())
    }

    /// The ballots of an open action are all approvals, one for each person.
    pub(crate) fn recount(&mut self) {
        let Some(mut approval) = self.action.approval.take() else { return };
        for need in &mut approval.needs {
            let counts = |person: &&str| self.world.directory.may_approve(person, need, &self.action);
            need.approved_by = approval.ballots.iter().map(Ballot::person).filter(counts).map(str::to_owned).collect();
        }
        approval.met_at = approval.is_met().then(|| approval.met_at.unwrap_or(self.world.now));
        self.action.approval = Some(approval);
    }

    pub(crate) fn await_votes(&mut self) {
        let Some(approval) = &self.action.approval else { return };
        let open = approval.open_needs();
        let wanted: Vec<_> = open
            .map(|need| format!("{} from {}", need.missing(), need.groups().collect::<Vec<_>>().join(" or ")))
            .collect();
        let mut sentences = approval.messages.clone();
        sentences.extend(self.action.is_unaccounted_for().then(|| CANNOT_TELL.to_owned()));
        sentences.push(format!("It is paused until people approve it; still needed: {}.", wanted.join(" and ")));
        self.pause_until(Phase::AwaitingApproval, Code::ApprovalRequired, sentences.join(" "), self.next_reminding());
    }
}
