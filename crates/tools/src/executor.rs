//! The kinds of tool, behind the one way to call them.

use std::time::Duration;

use keyturn_base::canonical;
use keyturn_base::keys::Signer;
use keyturn_core::model::{Answer, ArgumentError, Document, Fence};
use serde_json::Value;

use crate::call::{Call, Permit};
use crate::command::CommandTool;
use crate::http_tool::{HttpTool, Preview};
use crate::mcp::McpTool;
use crate::template::{RenderError, Values};

pub enum Executor {
    Http(Box<HttpTool>),
    Command(CommandTool),
    Mcp(McpTool),
    /// The agent runs it, under a claim.
    Agent,
}

impl Executor {
    pub fn operation(&self) -> &str {
        match self {
            Self::Http(http) => http.operation(),
            Self::Command(_) => "exec",
            Self::Mcp(_) => McpTool::OPERATION,
            Self::Agent => "claim",
        }
    }

    /// Where these arguments would go, if they make a whole request.
    pub fn target(&self, tool: &str, arguments: &Value) -> Result<String, ArgumentError> {
        let values = Values { arguments, action_id: None, result: None };
        let target = match self {
            Self::Http(http) => http.target(values),
            Self::Command(command) => command.target(values),
            Self::Mcp(mcp) => Ok(mcp.target()),
            Self::Agent => Ok(format!("agent:{tool}")),
        };
        target.map_err(|error: RenderError| error.into_argument_error().unwrap_or_default())
    }

    /// `None` for the kinds of tool that get the arguments as they are.
    pub fn preview(&self, action_id: &str, arguments: &Value) -> Option<Preview> {
        let Self::Http(http) = self else { return None };
        http.preview(Values { arguments, action_id: Some(action_id), result: None })
    }

    /// Makes the one attempt that the fence allows, with the arguments of the document that it names.
    pub async fn call(&self, fence: Fence, document: &Document, call: Call<'_>, gate_key: &dyn Signer) -> Answer {
        let time_left = fence.expires_at().since(call.now);
        if time_left.is_zero() || fence.action() != document.digest() {
            return Answer::not_taken("its fence expired before it could be sent");
        }
        self.send(Some((fence, gate_key)), Call { arguments: &document.arguments, ..call }, time_left).await
    }

    /// What an agent gets for its claim.
    pub fn sign_claim(fence: Fence, document: &Document, gate_key: &dyn Signer) -> String {
        let (target, body) =
            (document.target.as_deref().unwrap_or_default(), canonical::to_string(&document.arguments));
        fence.sign(gate_key, Self::Agent.operation(), target, body.as_bytes())
    }

    /// Only a readback, by a tool that reads, goes without a permit.
    pub(crate) async fn send(&self, permit: Permit<'_>, call: Call<'_>, timeout: Duration) -> Answer {
        match self {
            Self::Http(http) => http.send(permit, call, timeout).await,
            Self::Command(command) => command.run(call, timeout).await,
            Self::Mcp(mcp) => mcp.send(permit, call, timeout).await,
            Self::Agent => Answer::not_taken("its agent runs it"),
        }
    }
}
