use std::time::Duration;

use serde_json::json;

use super::{Machine, Progress};
use crate::action::Next;
use crate::call::{Answer, Readback, Reading};
use crate::decision::Stop;
use crate::event::Kind;
use crate::state::{Code, State};

impl Machine<'_> {
    pub(super) fn answered(&mut self, attempt: u32, answer: &Answer, reading: Option<&Reading>) -> Progress {
        let is_read = self.action.is_read();
        // The report of an attempt that has been given up for lost changes nothing.
        let Some(run) = self.action.run.as_mut().filter(|run| run.attempt == attempt && run.next == Next::Answer)
        else {
            return Ok(());
        };
        run.next = Next::Readback;
        run.accepted |= matches!(answer, Answer::Accepted(_));
        run.unanswered |= matches!(answer, Answer::Unanswered { .. } | Answer::Faulted { .. });
        let unanswered = run.unanswered;
        self.record(
            Kind::ToolAnswered,
            json!({"attempt": attempt, "answer": answer.kind(), "why": answer.why(), "reply": answer.reply()}),
        );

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
                let stop = Stop::unpinned(&self.action.tool);
                self.end_unsent(State::Returned, stop.code, stop.message)
            }
            Answer::Refused(reply) if unanswered && !is_read => {
                let why = format!("The tool refused a resend with status {}, but may have acted before.", reply.status);
                self.doubt(Code::EffectUnknown, &why)
            }
            Answer::Refused(reply) => {
                self.action.result = Some(reply.clone());
                let message = if self.is_by_agent() {
                    "Its agent reported that it failed.".to_owned()
                } else {
                    format!("The tool refused it with status {}, and did nothing. See the result.", reply.status)
                };
                self.fail(Code::ToolRefused, message)
            }
            Answer::Accepted(reply) => {
                self.action.result = Some(reply.clone());
                match self.readback() {
                    Readback::None if reply.status == 202 && !is_read => {
                        self.doubt(Code::EffectUnknown, "The tool queued the call, and has no readback to confirm it.")
                    }
                    Readback::None => self.succeed(None),
                    Readback::Confirms | Readback::Settles => self.use_or_start_readback(reading),
                }
            }
            Answer::Faulted { why, reply } => {
                self.action.result = Some(reply.clone());
                self.follow_silence(why, None, reading)
            }
            Answer::Unanswered { why, retry_after } => self.follow_silence(why, *retry_after, reading),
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
