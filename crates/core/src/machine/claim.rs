//! Tools that the agent runs itself. The claim is the arming, and the report is the tool's answer.

use serde_json::json;

use super::{Machine, Progress};
use crate::action::Next;
use crate::call::{Answer, Reply};
use crate::directory::Caller;
use crate::event::Kind;
use crate::refusal::Reason;
use crate::state::{Code, State};

impl Machine<'_> {
    pub(super) fn is_by_agent(&self) -> bool {
        self.terms().is_some_and(|terms| terms.by_agent)
    }

    pub(super) fn await_claim(&mut self) -> Progress {
        self.pause_until(State::AwaitingClaim, Code::ClaimReady, "It is cleared.".to_owned(), None);
        Ok(())
    }

    /// It passes every check again, and a step that ends otherwise than armed is committed and refused.
    pub(super) fn claim(&mut self, by: &Caller, declinable: bool) -> Progress {
        self.require_own_agent(by)?;
        let closed = |state| {
            Reason::ClaimClosed.because(format!("The action is {state}, so do not run it. Load it again to see why."))
        };
        if self.action.run.is_some() {
            return Err(Reason::ClaimTaken.because("The action has been armed before, so do not run it."));
        }
        if self.action.state != State::AwaitingClaim {
            return Err(closed(self.action.state));
        }
        self.is_claimed = true;
        self.advance()?;
        // Only certainty may free a `once_per` effect, so there silence stays doubt.
        let holds_an_effect = self.action.reservation.as_ref().is_some_and(|it| it.once_per.is_some());
        match &mut self.action.run {
            Some(run) => run.declinable = declinable && !holds_an_effect,
            None => self.refusal = Some(closed(self.action.state)),
        }
        Ok(())
    }

    /// There is only ever one attempt, so a late report is still that attempt's answer.
    pub(super) fn report(&mut self, by: &Caller, ok: bool, reply: &Reply) -> Progress {
        self.require_own_agent(by)?;
        let (code, is_by_agent) = (self.action.code, self.is_by_agent());
        let Some(run) = self.action.run.as_mut().filter(|_| is_by_agent) else {
            return Err(Reason::ClaimMissing.because("The action has not been claimed, so there is nothing to report."));
        };
        if matches!(code, Code::ClaimLapsed | Code::EffectAbsent) {
            self.action.alarm |= ok && !self.action.is_read();
            return Ok(());
        }
        if run.accepted || self.action.state.is_final() {
            let is_repeat = ok == (run.accepted || code == Code::EffectDone);
            let differs = || Reason::ActionFinal.because("The action's outcome has been settled otherwise.");
            return is_repeat.then_some(()).ok_or_else(differs);
        }
        (run.next, run.unanswered) = (Next::Answer, false);
        let (attempt, reply) = (run.attempt, reply.clone());
        self.answered(attempt, &if ok { Answer::Accepted(reply) } else { Answer::Refused(reply) }, None)
    }

    /// A restart of the gate does not stop its agent, which has the whole of its time.
    pub(super) fn await_report(&mut self, attempt: u32) -> Progress {
        let Some(run) = &self.action.run else { return Ok(()) };
        if self.world.now < run.fence_expires_at {
            self.action.due_at = Some(run.fence_expires_at);
            return Ok(());
        }
        if !run.declinable {
            return self.answered(attempt, &Answer::unanswered("its agent sent no report in time"), None);
        }
        self.record(
            Kind::ToolAnswered,
            json!({"attempt": attempt, "answer": "unanswered", "why": "no report came, as when a call is declined"}),
        );
        self.lapse()
    }

    fn require_own_agent(&self, by: &Caller) -> Progress {
        self.require_sight(by)?;
        by.agent()
            .map(drop)
            .ok_or_else(|| Reason::Forbidden.because("Only the action's agent claims it and reports on it."))
    }
}
