//! Tools that are imported from an MCP server.

mod connection;
mod upstream;

use std::sync::Arc;
use std::time::Duration;

use keyturn_core::call::{Answer, Reply};
use keyturn_core::canonical;
use rmcp::ServiceError;
use rmcp::model::{CallToolRequestParams, CallToolResponse, ErrorCode, RequestMetaObject};
use rmcp::transport::streamable_http_client::StreamableHttpError;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};

pub use self::connection::Address;
use self::connection::Connection;
pub use self::upstream::{Pin, Upstream};
use crate::command::reply;
use crate::executor::{Call, Permit};
use crate::transport::root_cause;

/// MCP has no statuses, so these stand in for a result and an error.
const DONE: u16 = 200;
const ERROR: u16 = 422;

pub struct McpTool {
    pub upstream: Arc<Upstream>,
    /// As the upstream knows it.
    pub name: String,
    /// An error means that nothing happened.
    pub clean_errors: bool,
}

impl McpTool {
    pub(crate) const OPERATION: &str = "tools/call";

    pub(crate) fn target(&self) -> String {
        format!("mcp:{}/{}", self.upstream.name, self.name)
    }

    /// As of the last look at the upstream.
    pub fn differs_from_pin(&self) -> bool {
        self.upstream.has_drifted(&self.name)
    }

    pub(crate) async fn send(&self, permit: Permit<'_>, call: Call<'_>, timeout: Duration) -> Answer {
        let deadline = Instant::now() + timeout;
        let connection = match timeout_at(deadline, self.upstream.checked(call.credential.cloned())).await {
            Ok(Ok(connection)) if Instant::now() < deadline => connection,
            Ok(Err(why)) => return Answer::not_taken(why),
            _ => return Answer::not_taken("its server was not ready in time"),
        };
        if self.differs_from_pin() {
            return Answer::Changed;
        }
        let answered = timeout_at(deadline, connection.peer().call_tool_once(self.parameters(permit, call))).await;
        let answer = match answered {
            Ok(Ok(CallToolResponse::Complete(mut result))) => {
                (result.result_type, result.meta) = (None, None);
                let is_error = result.is_error == Some(true);
                let reply = connection.reply(if is_error { ERROR } else { DONE }, &json!(result));
                return if is_error { self.error(reply, false) } else { Answer::Accepted(reply) };
            }
            Ok(Ok(_)) => return Answer::unanswered("its server wants input or a task, which the gate does not offer"),
            Ok(Err(ServiceError::McpError(error))) => {
                let was_not_run = [ErrorCode::INVALID_PARAMS, ErrorCode::METHOD_NOT_FOUND].contains(&error.code);
                let result = json!({"isError": true, "content": [{"type": "text", "text": error.message}]});
                return self.error(connection.reply(ERROR, &result), was_not_run);
            }
            Ok(Err(error)) => lost(&error),
            Err(_) => Answer::unanswered("it timed out"),
        };
        self.upstream.retire(&connection);
        answer
    }

    fn parameters(&self, permit: Permit<'_>, call: Call<'_>) -> CallToolRequestParams {
        let mut meta = RequestMetaObject::default();
        if let Some(text) = call.traceparent {
            meta.insert("traceparent".to_owned(), text.into());
        }
        if let Some((fence, gate_key)) = permit {
            let token =
                fence.sign(gate_key, Self::OPERATION, &self.target(), canonical::to_string(call.arguments).as_bytes());
            meta.insert("keyturn/fence".to_owned(), token.into());
            meta.insert("keyturn/idempotencyKey".to_owned(), call.action_id.into());
        }
        let mut parameters = CallToolRequestParams::new(self.name.clone());
        (parameters.arguments, parameters.meta) = (call.arguments.as_object().cloned(), Some(meta));
        parameters
    }

    fn error(&self, reply: Reply, was_not_run: bool) -> Answer {
        if self.clean_errors || was_not_run {
            Answer::Refused(reply)
        } else {
            Answer::Faulted { why: "it reported an error".to_owned(), reply }
        }
    }
}

impl Connection {
    fn reply(&self, status: u16, result: &Value) -> Reply {
        let body = self.token.iter().fold(result.to_string().into(), |body, token| token.redact(body));
        reply(status, body.into())
    }
}

/// The server's own words are left out, since they would go into the record.
fn lost(error: &ServiceError) -> Answer {
    let over_http = match error {
        ServiceError::TransportSend(sending) => sending.error.downcast_ref::<StreamableHttpError<reqwest::Error>>(),
        _ => None,
    };
    match (error, over_http) {
        (_, Some(StreamableHttpError::Client(error))) if error.is_connect() => Answer::not_taken(root_cause(error)),
        (_, Some(StreamableHttpError::AuthRequired(_))) => Answer::not_taken("its server turned the credential down"),
        (_, Some(StreamableHttpError::HttpStatus(error))) if error.status == 429 => {
            Answer::not_taken("it answered with status 429")
        }
        (ServiceError::ResponseTooLarge { .. }, _) | (_, Some(StreamableHttpError::ResponseBodyTooLarge { .. })) => {
            Answer::unanswered("its answer was larger than 16 MiB")
        }
        (ServiceError::TransportClosed, _) => Answer::unanswered("its server ended while it held the call"),
        _ => Answer::unanswered("its server gave no answer that is MCP"),
    }
}
