//! An approver changes some arguments. The action ends, and its successor is decided in the same commit.

use crate::events::{Amended, Payload, Superseded};
use crate::machine::context::{Machine, Progress};
use crate::model::{
    Action, AmendTerms, Amendment, Change, Code, MAX_AMENDMENTS, MAX_NOTE_CHARS, Phase, Reason, Signed, State,
    successor_id,
};
use crate::rules::Caller;
use crate::shared::entries;

pub(crate) fn reads(signed: &Signed) -> String {
    entries::revoked_at(signed.proof.key_id()).key
}

/// For a call that came without a key, and has other arguments now: the action that it made.
pub(crate) fn first_if_changed(action: &Action) -> Option<&String> {
    action.attaches_to.as_ref().filter(|_| action.proposed_sha256.is_some_and(|first| first != action.arguments_sha256))
}

impl Machine<'_> {
    pub(crate) fn amend(&mut self, by: &Caller, signed: &Signed) -> Progress {
        self.require_visibility(by)?;
        let terms = AmendTerms::read(signed)?;
        self.require_right_to_amend(by, &terms, signed)?;
        if self.action.amendments.len() >= MAX_AMENDMENTS {
            return Err(
                Reason::AmendInvalid.because(format!("It has been changed {MAX_AMENDMENTS} times. Send it back."))
            );
        }
        let amendable = self.terms().map_or(&[][..], |terms| &terms.amendable);
        let changes = Change::all(&self.world.evaluation.document().arguments, &terms.changes, amendable)?;

        let (person, arguments) = (terms.person, changes.iter().map(|change| change.argument.clone()).collect());
        let successor = successor_id(&self.world.directory.deployment, &self.action);
        let message = format!("{person} has changed its arguments, and action {successor} takes its place.");
        self.record_by(
            by,
            Payload::Amended(Box::new(Amended { person: person.clone(), arguments, signed: signed.clone() })),
        );
        self.record(Payload::Superseded(Superseded { successor: successor.clone(), route: None, released: false }));
        self.action.voters.insert(person.clone());
        self.action.amendments.push(Amendment { person, changes, note: terms.note });
        self.end_unsent(Phase::Superseded { successor }, Code::ActionSuperseded, message)
    }

    /// A model that has read of the change may make the changed call itself. While this one is open, that joins it.
    pub(crate) fn let_the_changed_call_attach(&mut self) -> Progress {
        let Some(first) = first_if_changed(&self.action) else { return Ok(()) };
        let entry = entries::undelivered_as_amended(&self.action);
        let mut ids = self.world.shared.get(&entry)?.unwrap_or_default();
        if ids.0.contains(first) == self.action.state().is_final() {
            ids.0.retain(|id| id != first);
            ids.0.extend((!self.action.state().is_final()).then(|| first.clone()));
            if ids.0.is_empty() { self.world.shared.remove(entry) } else { self.world.shared.set(entry, &ids) }
        }
        Ok(())
    }

    fn require_right_to_amend(&self, by: &Caller, terms: &AmendTerms, signed: &Signed) -> Progress {
        if *by != Caller::Person(terms.person.clone()) {
            return Err(Reason::VoteIneligible.because("Only the person whom the statement names can post it."));
        }
        if terms.note.chars().count() > MAX_NOTE_CHARS {
            return Err(Reason::VoteMalformed
                .because(format!("The note has more than {MAX_NOTE_CHARS} characters. Shorten it.")));
        }
        let is_open = self.action.state() == State::AwaitingApproval && !self.is_overdue();
        let Some(approval) = self.action.approval.as_ref().filter(|_| is_open) else {
            return Err(Reason::VoteClosed.because(match self.action.phase.successor() {
                Some(successor) => format!("Action {successor} has already taken its place. Go on with that one."),
                None => "The action does not wait for approval now, so it cannot be changed.".to_owned(),
            }));
        };
        self.mismatch(approval, (&terms.deployment, terms.action, terms.decision, &terms.expires_at))
            .map_or(Ok(()), Err)?;
        self.signers().flaw_in(&terms.person, signed)?.map_or(Ok(()), Err)?;
        if !self.world.directory.may_approve_any(&terms.person, &self.action) {
            return Err(self.ineligible(&terms.person));
        }
        // Its successor has another id, under which the tool would show no lost call.
        if self.may_have_run_unseen()? {
            let detail = "The database was restored while this waited, so it may have been sent. It cannot be changed.";
            return Err(Reason::VoteClosed.because(detail));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::machine::Command;
    use crate::machine::rig::{Rig, key, person};
    use crate::rules::Readback;

    fn amend(rig: &mut Rig, name: &str, changes: Value) -> Result<(), Reason> {
        let approval = rig.action.approval.as_ref().unwrap();
        let statement = json!({
            "type": "keyturn.amend.v1", "deployment": "test", "person": name, "action": rig.action.digest,
            "decision": approval.decision, "expires_at": approval.expires_at, "changes": changes,
        });
        rig.step(Command::Amend { by: person(name), signed: Box::new(Signed::by(&key(name), &statement)) })
    }

    #[test]
    fn only_an_approver_supersedes_it_and_only_by_a_real_change_that_is_allowed() {
        let mut rig = Rig::awaiting_approval(Readback::None);
        assert_eq!(amend(&mut rig, "olga", json!({"order": "B"})), Err(Reason::VoteIneligible));
        for changes in [json!({}), json!({"order": "A-1"}), json!({"order": "B", "amount": 1})] {
            assert_eq!(amend(&mut rig, "ana", changes), Err(Reason::AmendInvalid));
        }
        amend(&mut rig, "ana", json!({"order": "B"})).unwrap();
        assert_eq!(rig.stands(), (State::Superseded, Code::ActionSuperseded));
        assert_eq!(amend(&mut rig, "ben", json!({"order": "C"})), Err(Reason::VoteClosed));
    }
}
