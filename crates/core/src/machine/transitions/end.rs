//! The ways in which an action ends.

use serde_json::json;

use crate::machine::context::{Machine, Progress};
use crate::model::{Code, Kind, State};

impl Machine<'_> {
    pub(crate) fn end_unsent(&mut self, state: State, code: Code, message: impl Into<String>) -> Progress {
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
        self.record(Kind::DispatchRejected, json!({"call": 1, "code": code, "state": state}));
        self.enter(state, code, message, None);
        self.give_back_reservation()?;
        self.check_absence()
    }

    /// `check` is the readback that confirmed it.
    pub(crate) fn succeed(&mut self, check: Option<u32>) -> Progress {
        self.action.verified = check.is_some();
        self.keep_reservation();
        let (result, message) = match check {
            Some(_) if self.action.is_found_unarmed() => {
                ("success", "It was done before the database was restored, and readback confirmed the effect.")
            }
            Some(_) => ("success", "It was done, and readback confirmed the effect."),
            None => ("unverified", "It was done, by the tool's own word."),
        };
        self.settle(State::Succeeded, Code::EffectDone, message);
        self.seal(result, check)
    }

    pub(crate) fn fail(&mut self, code: Code, message: impl Into<String>) -> Progress {
        self.give_back_reservation()?;
        self.settle(State::Failed, code, message);
        self.seal("failure", None)
    }

    /// Nobody has said that it did not run, so its budget stays spent.
    pub(crate) fn lapse(&mut self) -> Progress {
        self.settle(
            State::Failed,
            Code::ClaimLapsed,
            "It was cleared, and no report came. Nobody knows whether it ran.",
        );
        self.seal("unverified", None)
    }

    fn settle(&mut self, state: State, code: Code, message: impl Into<String>) {
        if self.action.is_found_unarmed() {
            self.record(Kind::Settled, json!({"code": code, "state": state}));
        } else {
            self.record(Kind::DispatchEnd, json!({"call": 1, "code": code, "state": state}));
        }
        self.enter(state, code, message, None);
    }

    pub(crate) fn seal(&mut self, result: &str, check: Option<u32>) -> Progress {
        let mut outcome = json!({"result": result, "issuers": self.action.issuers});
        if let Some(check) = check {
            outcome["check"] = check.into();
        }
        self.record(Kind::Outcome, outcome);
        self.action.sealed = true;
        Ok(())
    }
}
