//! A tool that is an HTTP request.

use std::time::Duration;

use futures_util::future::BoxFuture;
use keyturn_core::model::{Answer, Reply};

use super::kind::Kind;
use super::shown::{Shown, is_stray, of_error};
use crate::call::{Call, Permit};
use crate::http_tool::HttpTool;
use crate::template::{RenderError, Values};

impl Kind for HttpTool {
    fn operation(&self) -> &str {
        self.operation()
    }

    fn target(&self, _: &str, values: Values<'_>) -> Result<String, RenderError> {
        self.target(values)
    }

    fn send<'a>(&'a self, permit: Permit<'a>, call: Call<'a>, timeout: Duration) -> BoxFuture<'a, Answer> {
        Box::pin(self.send(permit, call, timeout))
    }

    fn shown(&self, answer: &Answer, reply: &Reply, call: Call<'_>) -> Shown {
        match (answer, reply.status) {
            (Answer::Accepted(_), _) if is_stray(reply, call.arguments) => Shown::Unusable,
            (Answer::Accepted(_), _) => Shown::Something,
            (Answer::Refused(_), Some(status)) if status != 404 && self.declares(status, call.values()) => {
                Shown::Refusal
            }
            (Answer::Refused(_), Some(200..=299)) | (_, None) => Shown::Failure,
            (_, Some(status)) => of_error(status),
        }
    }
}
