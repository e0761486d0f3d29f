//! The ways in which an action ends.

use crate::events::{Ended, OutcomeRecorded, Payload};
use crate::machine::context::{Machine, Progress};
use crate::model::{Code, Phase, State};

impl Machine<'_> {
    pub(crate) fn end_unsent(&mut self, phase: Phase, code: Code, message: impl Into<String>) -> Progress {
        let state = phase.state();
        let is_by_a_person = matches!(code, Code::ActionCancelled | Code::ApprovalRejected | Code::ApprovalRevise);
        if !is_by_a_person && state != State::Superseded && self.may_have_run_unseen()? {
            // Its agent would take "it was not sent" for leave to propose it again.
            self.assume_lost_call()?;
            let why = format!(
                "It goes no further, because {}. But it may have been sent before the database was restored.",
                code.in_words()
            );
            return self.doubt(Code::EffectUnknown, &why);
        }
        self.record(Payload::DispatchRejected(Ended { call: Some(1), code: code.into(), state: state.into() }));
        self.enter(phase, code, message, None);
        self.give_back_reservation()?;
        self.check_absence()
    }

    /// `check` is the readback that confirmed it.
    pub(crate) fn succeed(&mut self, check: Option<u32>) -> Progress {
        self.keep_reservation();
        self.remember()?;
        let (result, message) = match check {
            Some(_) if self.action.is_found_unarmed() => {
                ("success", "It was done before the database was restored, and readback confirmed the effect.")
            }
            Some(_) => ("success", "It was done, and readback confirmed the effect."),
            None => ("unverified", "It was done, by the tool's own word."),
        };
        self.settle(Phase::Succeeded { verified: check.is_some() }, Code::EffectDone, message);
        self.seal(result, check)
    }

    pub(crate) fn fail(&mut self, code: Code, message: impl Into<String>) -> Progress {
        self.give_back_reservation()?;
        self.settle(Phase::Failed, code, message);
        self.seal("failure", None)
    }

    /// Nobody has said that it did not run, so its budget stays spent.
    pub(crate) fn lapse(&mut self) -> Progress {
        self.settle(
            Phase::Failed,
            Code::ClaimLapsed,
            "It was cleared, and no report came. Nobody knows whether it ran.",
        );
        self.seal("unverified", None)
    }

    fn settle(&mut self, phase: Phase, code: Code, message: impl Into<String>) {
        let state = phase.state();
        if self.action.is_found_unarmed() {
            self.record(Payload::Settled(Ended { call: None, code: code.into(), state: state.into() }));
        } else {
            self.record(Payload::DispatchEnd(Ended { call: Some(1), code: code.into(), state: state.into() }));
        }
        self.enter(phase, code, message, None);
    }

    pub(crate) fn seal(&mut self, result: &str, check: Option<u32>) -> Progress {
        let issuers = self.action.issuers.clone();
        self.record(Payload::Outcome(OutcomeRecorded { result: result.to_owned(), issuers, check }));
        self.action.sealed = true;
        Ok(())
    }
}
