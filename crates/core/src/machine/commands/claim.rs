//! Tools that the agent runs itself. The claim is the arming, and the report is the tool's answer.

use keyturn_base::digest::Digest;

use crate::events::{Alarm, Payload, UNEXPECTED_EFFECT};
use crate::machine::checks::Fetched;
use crate::machine::context::{Machine, Progress};
use crate::model::{Answer, Code, Next, Phase, Reason, Reply, State};
use crate::rules::Caller;

#[derive(Clone, Debug)]
pub struct ClaimTerms {
    /// Somebody may yet decline the call, in which case no report comes.
    pub declinable: bool,
    pub label: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Report {
    /// Whether it happened. `None` for a call that ran and ended in an error, and so may have done part of its work.
    pub ok: Option<bool>,
    pub reply: Reply,
    /// The hash of the arguments that it ran with.
    pub ran: Option<Digest>,
}

impl Machine<'_> {
    pub(crate) fn is_by_agent(&self) -> bool {
        self.terms().is_some_and(|terms| terms.by_agent)
    }

    pub(crate) fn await_claim(&mut self) -> Progress {
        self.pause_until(Phase::AwaitingClaim, Code::ClaimReady, "It is cleared.".to_owned(), None);
        Ok(())
    }

    /// It passes every check again, and a step that ends otherwise than armed is committed and refused.
    pub(crate) fn claim(&mut self, by: &Caller, terms: &ClaimTerms, receipts: &[Fetched]) -> Progress {
        self.require_own_agent(by)?;
        let closed = |state: State| {
            let state = state.in_words();
            Reason::ClaimClosed.because(format!("The action is {state}, so do not run it. Load it again to see why."))
        };
        if self.action.run.is_some() {
            return Err(Reason::ClaimTaken.because("The action has been armed before, so do not run it."));
        }
        if self.action.state() != State::AwaitingClaim {
            return Err(closed(self.action.state()));
        }
        self.is_claimed = true;
        self.renew_receipts(receipts)?;
        self.advance()?;
        // Only certainty may free a `once_per` effect, so there silence stays doubt.
        let holds_an_effect = self.action.reservation.as_ref().is_some_and(|it| it.once_per.is_some());
        match &mut self.action.run {
            Some(run) => {
                (run.declinable, run.claim_label) = (terms.declinable && !holds_an_effect, terms.label.clone())
            }
            None => self.refusal = Some(closed(self.action.state())),
        }
        Ok(())
    }

    /// There is only ever one attempt, so a late report is still that attempt's answer.
    pub(crate) fn report(&mut self, by: &Caller, Report { ok, reply, ran }: &Report) -> Progress {
        self.require_own_agent(by)?;
        let (code, is_by_agent, has_run) = (self.action.code, self.is_by_agent(), *ok != Some(false));
        let Some(run) = self.action.run.as_ref().filter(|run| is_by_agent && run.attempt > 0) else {
            if is_by_agent && ran.is_some() && *ok == Some(true) {
                self.raise_alarm(UNEXPECTED_EFFECT);
            }
            let detail = "The action has not been claimed, so there is nothing to report.";
            self.refusal = Some(Reason::ClaimMissing.because(detail));
            return Ok(());
        };
        let (attempt, accepted) = (run.attempt, run.accepted);
        let ok = ok.or(self.terms().is_some_and(|terms| terms.clean_errors).then_some(false));
        if has_run && ran.is_some_and(|ran| ran != self.action.arguments_sha256) {
            return self.ran_otherwise(attempt, reply);
        }
        if matches!(code, Code::ClaimLapsed | Code::EffectAbsent) {
            self.action.alarm |= ok != Some(false) && !self.action.is_read();
            return Ok(());
        }
        let settled_otherwise = || Reason::ActionFinal.because("The action's outcome has been settled otherwise.");
        if accepted || self.action.state().is_final() {
            let is_repeat = ok.is_none_or(|ok| ok == (accepted || code == Code::EffectDone));
            return is_repeat.then_some(()).ok_or_else(settled_otherwise);
        }
        if code == Code::EffectMismatch && self.action.alarm {
            return Err(settled_otherwise());
        }
        let answer = match ok {
            Some(true) => Answer::Accepted(reply.clone()),
            Some(false) => Answer::Refused(reply.clone()),
            None if self.action.result.is_some() => return Ok(()),
            None => {
                Answer::faulted("it ran and ended in an error, so it may have done part of its work", reply.clone())
            }
        };
        if let Some(run) = &mut self.action.run {
            (run.next, run.unanswered) = (Next::Answer, false);
        }
        self.answered(attempt, &answer, None)
    }

    fn ran_otherwise(&mut self, attempt: u32, reply: &Reply) -> Progress {
        if self.action.state().is_final() || (self.action.alarm && self.action.code == Code::EffectMismatch) {
            self.action.alarm = true;
            return Ok(());
        }
        let reply = Reply { status: None, ..reply.clone() };
        self.record_answer(attempt, &Answer::faulted("it ran with other arguments than were cleared", reply.clone()));
        self.action.result = Some(reply);
        self.raise_alarm(Code::EffectMismatch.as_str());
        self.doubt(Code::EffectMismatch, "What ran is not what was cleared.")
    }

    /// It goes into the record while that is open, and else stands beside it.
    fn raise_alarm(&mut self, code: &str) {
        if !self.action.alarm && !self.action.sealed {
            self.record(Payload::Alarm(Alarm { code: code.to_owned(), subject: None }));
        }
        self.action.alarm = true;
    }

    /// A restart of the gate does not stop its agent, which has the whole of its time.
    pub(crate) fn await_report(&mut self, attempt: u32) -> Progress {
        let Some(run) = &self.action.run else { return Ok(()) };
        if self.world.now < run.fence_expires_at {
            self.action.due_at = Some(run.fence_expires_at);
            return Ok(());
        }
        let silence = Answer::unanswered("its agent sent no report in time");
        if !run.declinable {
            return self.answered(attempt, &silence, None);
        }
        self.record_answer(attempt, &silence);
        self.lapse()
    }

    fn require_own_agent(&self, by: &Caller) -> Progress {
        self.require_visibility(by)?;
        by.agent()
            .map(drop)
            .ok_or_else(|| Reason::Forbidden.because("Only the action's agent claims it and reports on it."))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::command::Command;
    use crate::machine::rig::Rig;
    use crate::machine::rig::agent;
    use crate::machine::rig::reply;
    use crate::rules::Readback;

    #[test]
    fn a_call_is_claimed_once_and_an_unclear_end_is_doubt() {
        for (ok, state) in [(Some(true), State::Succeeded), (Some(false), State::Failed), (None, State::InDoubt)] {
            let mut rig = Rig::new(Readback::None);
            rig.directory.tools.get_mut("refund").unwrap().by_agent = true;
            rig.submit("first").unwrap();
            let claim = Command::Claim {
                by: agent(),
                terms: ClaimTerms { declinable: false, label: None },
                receipts: Vec::new(),
                facts: None,
            };
            let report = Command::Report { by: agent(), report: Report { ok, reply: reply(200), ran: None } };
            assert_eq!(rig.step(report.clone()), Err(Reason::ClaimMissing));
            rig.step(claim.clone()).unwrap();
            assert_eq!(rig.step(claim), Err(Reason::ClaimTaken));
            rig.step(report).unwrap();
            assert_eq!(rig.action.state(), state);
        }
    }
}
