use serde_json::{Value, json};

use super::{Machine, Progress};
use crate::action::Next;
use crate::call::{Answer, Readback, Reading};
use crate::event::Kind;
use crate::state::Code;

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
        run.unanswered |= matches!(answer, Answer::Unanswered { .. });
        let unanswered = run.unanswered;
        self.record(Kind::ToolAnswered, describe(attempt, answer));

        match answer {
            Answer::NotTaken { why, retry_after } if unanswered => self.plan_resend(why, *retry_after),
            Answer::NotTaken { why, retry_after } => self.plan_retry(why, *retry_after),
            Answer::Refused(reply) if unanswered && !is_read => {
                let why = format!("The tool refused a resend with status {}, but may have acted before.", reply.status);
                self.doubt(Code::EffectUnknown, &why)
            }
            Answer::Refused(reply) => {
                self.action.result = Some(reply.clone());
                let message =
                    format!("The tool refused it with status {}, and did nothing. See the result.", reply.status);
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
            Answer::Unanswered { why, retry_after } if is_read || self.readback() != Readback::Settles => {
                self.plan_resend(why, *retry_after)
            }
            Answer::Unanswered { retry_after, .. } => {
                self.use_or_start_readback(reading)?;
                self.delay_resend(*retry_after);
                Ok(())
            }
        }
    }

    fn use_or_start_readback(&mut self, reading: Option<&Reading>) -> Progress {
        match reading {
            Some(reading) => self.judge(reading),
            None => self.start_readback(),
        }
    }
}

fn describe(attempt: u32, answer: &Answer) -> Value {
    let (kind, why, reply) = match answer {
        Answer::NotTaken { why, .. } => ("not_taken", Some(why), None),
        Answer::Unanswered { why, .. } => ("unanswered", Some(why), None),
        Answer::Accepted(reply) => ("accepted", None, Some(reply)),
        Answer::Refused(reply) => ("refused", None, Some(reply)),
    };
    json!({"attempt": attempt, "answer": kind, "why": why, "reply": reply})
}
