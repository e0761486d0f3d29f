//! A tool of any kind.

use std::any::Any;
use std::time::Duration;

use keyturn_base::keys::Signer;
use keyturn_core::model::{Answer, ArgumentError, Document, Fence, Reply};
use serde_json::Value;

use super::kind::Kind;
use super::shown::Shown;
use crate::call::{Call, Permit};
use crate::http_tool::{HttpTool, Preview};
use crate::template::Values;

pub struct Executor(Box<dyn Kind>);

impl Executor {
    pub fn new(kind: impl Kind) -> Self {
        Self(Box::new(kind))
    }

    /// For what only one kind has.
    pub fn of_kind<T: Any>(&self) -> Option<&T> {
        (&*self.0 as &dyn Any).downcast_ref()
    }

    pub fn operation(&self) -> &str {
        self.0.operation()
    }

    /// Where these arguments would go, if they make a whole request.
    pub fn target(&self, tool: &str, arguments: &Value) -> Result<String, ArgumentError> {
        let target = self.0.target(tool, Values::of(arguments));
        target.map_err(|error| error.into_argument_error().unwrap_or_default())
    }

    /// `None` for the kinds of tool that get the arguments as they are.
    pub fn preview(&self, action_id: &str, arguments: &Value) -> Option<Preview> {
        self.of_kind::<HttpTool>()?.preview(Values { action_id: Some(action_id), ..Values::of(arguments) })
    }

    /// Makes the one attempt that the fence allows, with the arguments of the document that it names.
    pub async fn call(&self, fence: Fence, document: &Document, call: Call<'_>, gate_key: &dyn Signer) -> Answer {
        let time_left = fence.expires_at().since(call.now);
        if time_left.is_zero() || fence.action() != document.digest() {
            return Answer::not_taken("its fence expired before it could be sent");
        }
        self.send(Some((fence, gate_key)), Call { arguments: &document.arguments, ..call }, time_left).await
    }

    pub(crate) async fn send(&self, permit: Permit<'_>, call: Call<'_>, timeout: Duration) -> Answer {
        self.0.send(permit, call, timeout).await
    }

    pub(crate) fn shown(&self, answer: &Answer, reply: &Reply, call: Call<'_>) -> Shown {
        self.0.shown(answer, reply, call)
    }
}
