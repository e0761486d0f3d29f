//! What follows from a tool's answer, or from the lack of one.

use std::time::Duration;

use crate::events::{Payload, ToolAnswered};
use crate::machine::context::{Machine, Progress};
use crate::model::{Answer, Code, Denial, Finding, Next, Phase, Reading, Reply};
use crate::rules::Readback;

impl Machine<'_> {
    pub(crate) fn answered(&mut self, attempt: u32, answer: &Answer, reading: Option<&Reading>) -> Progress {
        let Some(run) = &mut self.action.run else { return Ok(()) };
        if run.overdue.contains(&attempt) {
            return self.answered_late(attempt, answer, reading);
        }
        if run.attempt != attempt || run.next != Next::Answer {
            return Ok(());
        }
        run.unanswered |= answer.is_unclear();
        run.only_overdue &= !answer.is_unclear();
        self.record_answer(attempt, answer);
        self.follow(answer, reading)
    }

    /// The attempt's lease has ended. Its node may be dead, or only slow.
    pub(crate) fn give_up_on(&mut self, attempt: u32) -> Progress {
        let Some(run) = &mut self.action.run else { return Ok(()) };
        run.only_overdue |= !run.unanswered;
        run.unanswered = true;
        run.overdue.insert(attempt);
        let silence = Answer::unanswered("the gate stopped or stalled while the tool held the call");
        self.record_answer(attempt, &silence);
        self.follow(&silence, None)
    }

    /// It settles the doubt of its own attempt, and of no other unless the tool acted.
    fn answered_late(&mut self, attempt: u32, answer: &Answer, reading: Option<&Reading>) -> Progress {
        let has_acted = matches!(answer, Answer::Accepted(_));
        if self.action.state().is_final() {
            self.action.alarm |= has_acted && self.action.code == Code::EffectAbsent && !self.action.is_read();
            return Ok(());
        }
        let Some(run) = &mut self.action.run else { return Ok(()) };
        run.overdue.remove(&attempt);
        run.only_overdue &= !answer.is_unclear();
        run.unanswered &= !(run.only_overdue && run.overdue.is_empty());
        let was_accepted = run.accepted;
        let has_seen_its_job = matches!(run.finding, Some(Finding::Pending | Finding::Mismatch));
        let is_surely_undone = !run.unanswered && run.next != Next::Answer && !has_seen_its_job;
        self.record_answer(attempt, answer);
        if was_accepted {
            return Ok(());
        }
        if !has_acted && !is_surely_undone {
            self.action.result = answer.reply().cloned().or(self.action.result.take());
            return Ok(());
        }
        if let Some(run) = &mut self.action.run {
            (run.resend_held, run.failing_since, run.finding) = (false, None, None);
        }
        self.enter(Phase::Executing, Code::EffectPending, "The tool is being called.", None);
        self.follow(answer, reading)
    }

    pub(crate) fn record_answer(&mut self, attempt: u32, answer: &Answer) {
        // What an agent reports has no status of the tool's.
        let reply = answer.reply().map(|it| Reply { status: it.status.filter(|_| !self.is_by_agent()), ..it.clone() });
        let (why, answer) = (answer.why().map(str::to_owned), answer.kind().into());
        self.record(Payload::ToolAnswered(ToolAnswered { attempt, answer, why, reply }));
    }

    fn follow(&mut self, answer: &Answer, reading: Option<&Reading>) -> Progress {
        let is_read = self.action.is_read();
        let Some(run) = &mut self.action.run else { return Ok(()) };
        run.next = Next::Readback;
        run.accepted |= matches!(answer, Answer::Accepted(_));
        let unanswered = run.unanswered;
        self.action.result = answer.reply().cloned().or(self.action.result.take());
        let with_status = |reply: &Reply| reply.status.map(|it| format!(" with status {it}")).unwrap_or_default();

        match answer {
            Answer::NotTaken { why, retry_after } if unanswered => self.plan_resend(why, *retry_after),
            Answer::NotTaken { why, retry_after } => self.plan_retry(why, *retry_after),
            Answer::Changed if unanswered && !is_read => {
                self.doubt(Code::EffectUnknown, "The tool did not answer, and has changed since.")
            }
            Answer::Changed if unanswered => {
                self.fail(Code::ToolUnreachable, "The tool did not answer, and has changed since.")
            }
            Answer::Changed => {
                let denial = Denial::unpinned(&self.action.tool);
                self.end_unsent(Phase::Returned { errors: Vec::new() }, denial.code, denial.message)
            }
            Answer::Refused(reply) if unanswered && !is_read => {
                let why = format!("The tool refused a resend{}, but may have acted before.", with_status(reply));
                self.doubt(Code::EffectUnknown, &why)
            }
            Answer::Refused(_) if self.is_by_agent() => {
                self.fail(Code::ToolRefused, "Its agent reported that it did nothing.")
            }
            Answer::Refused(reply) => {
                let message = format!("The tool refused it{}, and did nothing. See the result.", with_status(reply));
                self.fail(Code::ToolRefused, message)
            }
            Answer::Accepted(reply) => match self.readback() {
                Readback::None if reply.status == Some(202) && !is_read => {
                    self.doubt(Code::EffectUnknown, "The tool queued the call, and has no readback to confirm it.")
                }
                Readback::None => self.succeed(None),
                Readback::Confirms | Readback::Settles => self.use_or_start_readback(reading),
            },
            Answer::Faulted { why, retry_after, .. } | Answer::Unanswered { why, retry_after } => {
                self.follow_silence(why, *retry_after, reading)
            }
        }
    }

    fn follow_silence(&mut self, why: &str, retry_after: Option<Duration>, reading: Option<&Reading>) -> Progress {
        if self.action.is_read() || self.readback() != Readback::Settles {
            return self.plan_resend(why, retry_after);
        }
        if let Some(run) = &mut self.action.run {
            run.not_before = retry_after.map(|wait| self.world.now + wait);
        }
        self.use_or_start_readback(reading)
    }

    fn use_or_start_readback(&mut self, reading: Option<&Reading>) -> Progress {
        match reading {
            Some(reading) => self.judge(reading),
            None => self.start_readback(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::rig::Rig;
    use crate::machine::rig::reply;
    use crate::model::State;

    #[test]
    fn only_a_certain_refusal_frees_the_effect() {
        for (answer, state, is_held) in [
            (Answer::Accepted(reply(200)), State::Succeeded, true),
            (Answer::Accepted(reply(202)), State::InDoubt, true),
            (Answer::unanswered("it timed out"), State::InDoubt, true),
            (Answer::Refused(reply(422)), State::Failed, false),
        ] {
            let mut rig = Rig::running(Readback::None);
            rig.answer(1, answer);
            assert_eq!((rig.action.state(), rig.holds_its_effect()), (state, is_held));
        }
    }

    #[test]
    fn an_answer_that_comes_after_its_lease_still_settles_the_doubt() {
        let mut rig = Rig::running(Readback::None);
        rig.tick_when_due();
        assert_eq!(rig.stands(), (State::InDoubt, Code::EffectUnknown));
        rig.answer(1, Answer::Accepted(reply(200)));
        assert_eq!(rig.stands(), (State::Succeeded, Code::EffectDone));
    }
}
