//! A tool that is imported from an MCP server.

use std::time::Duration;

use futures_util::future::BoxFuture;
use keyturn_core::model::{Answer, Reply};

use super::kind::Kind;
use super::shown::Shown;
use crate::call::{Call, Permit};
use crate::mcp::McpTool;
use crate::template::{RenderError, Values};

impl Kind for McpTool {
    fn operation(&self) -> &str {
        Self::OPERATION
    }

    fn target(&self, _: &str, _: Values<'_>) -> Result<String, RenderError> {
        Ok(self.target())
    }

    fn send<'a>(&'a self, permit: Permit<'a>, call: Call<'a>, timeout: Duration) -> BoxFuture<'a, Answer> {
        Box::pin(self.send(permit, call, timeout))
    }

    fn shown(&self, answer: &Answer, reply: &Reply, _: Call<'_>) -> Shown {
        match (answer, reply.status) {
            (Answer::Accepted(_), _) => Shown::Something,
            // With a status, the server has turned the request away before any tool saw it.
            (_, Some(_)) => Shown::Unusable,
            (_, None) => Shown::Failure,
        }
    }
}
