//! A tool that is a program.

use std::time::Duration;

use futures_util::future::BoxFuture;
use keyturn_core::model::{Answer, Reply};

use super::kind::Kind;
use super::shown::Shown;
use crate::call::{Call, Permit};
use crate::command::CommandTool;
use crate::template::{RenderError, Values};

impl Kind for CommandTool {
    fn operation(&self) -> &str {
        "exec"
    }

    fn target(&self, _: &str, values: Values<'_>) -> Result<String, RenderError> {
        self.target(values)
    }

    fn send<'a>(&'a self, _: Permit<'a>, call: Call<'a>, timeout: Duration) -> BoxFuture<'a, Answer> {
        Box::pin(self.run(call, timeout))
    }

    fn shown(&self, answer: &Answer, reply: &Reply, _: Call<'_>) -> Shown {
        match (answer, reply.status) {
            (Answer::Accepted(_), _) => Shown::Something,
            (Answer::Refused(_), _) => Shown::Refusal,
            // It was killed, so its output is not its last word.
            (_, None) => Shown::Unusable,
            (_, Some(_)) => Shown::Failure,
        }
    }
}
