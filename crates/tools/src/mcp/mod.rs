//! Tools that are imported from an MCP server.
//!
//! The gate has a client of its own, since it must know of each failure whether the tool can have run, and must keep
//! a result that a strict reader would drop.

mod message;
mod pin;
mod remote;
mod result;
mod routing;
mod session;
mod stdio;
mod upstream;

use std::sync::Arc;
use std::time::Duration;

use keyturn_base::canonical;
use keyturn_core::model::{Answer, Reply};
use memchr::memmem;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};

use self::message::{MAY_FOLLOW_WORK, Outcome};
pub use self::pin::Pin;
pub use self::session::Address;
pub use self::upstream::Upstream;
use crate::call::{Call, Permit};
use crate::client::{Setback, Token};

/// A request that the server could not parse, or whose version or headers it does not take.
const NEVER_RUN: [i64; 3] = [-32700, -32020, -32022];
/// How the official SDKs begin the error that they make of a result which the tool has already given.
const MALFORMED_RESULT: [&str; 3] =
    ["Output validation error", "Invalid tools/call result", "Handler returned an invalid result"];

pub struct McpTool {
    pub upstream: Arc<Upstream>,
    /// As it is pinned.
    pub name: String,
    /// An error means that nothing happened.
    pub clean_errors: bool,
    pub is_read: bool,
}

impl McpTool {
    pub(crate) const OPERATION: &str = "tools/call";

    pub(crate) fn target(&self) -> String {
        format!("mcp:{}/{}", self.upstream.name, self.own_name())
    }

    fn own_name(&self) -> &str {
        self.upstream.pins.get(&self.name).and_then(|pin| pin.name.as_deref()).unwrap_or(&self.name)
    }

    /// As of the tenant's last look at the upstream.
    pub fn differs_from_pin(&self, tenant: &str) -> bool {
        self.upstream.has_drifted(tenant, &self.name)
    }

    pub(crate) async fn send(&self, permit: Permit<'_>, call: Call<'_>, timeout: Duration) -> Answer {
        let deadline = Instant::now() + timeout;
        let ready = async {
            let session = self.upstream.checked(call.tenant, call.credential.cloned()).await?;
            Ok::<_, Setback>((session, upstream::token(call.credential).await?))
        };
        let (session, token) = match timeout_at(deadline, ready).await {
            Ok(Ok(ready)) if Instant::now() < deadline => ready,
            Ok(Err(setback)) => return setback.into(),
            _ => return Answer::not_taken("its server was not ready in time"),
        };
        let Some(pin) = self.upstream.pins.get(&self.name).filter(|_| !self.differs_from_pin(call.tenant)) else {
            return Answer::Changed;
        };
        let parameters = self.parameters(permit, call);
        let answer = match session.request(Self::OPERATION, parameters, &pin.schema, token.as_deref(), deadline).await {
            Ok(outcome) => return self.classify(outcome, token.as_deref()),
            Err(answer) => answer,
        };
        match (&answer, call.credential.zip(token.as_ref())) {
            (Answer::Refused(Reply { status: Some(401), .. }), Some((credential, token)))
                if credential.renew(token).await =>
            {
                return Answer::not_taken("it turned its token down");
            }
            (Answer::NotTaken { retry_after: Some(_), .. } | Answer::Faulted { retry_after: Some(_), .. }, _) => {
                self.upstream.keep_away(call.tenant, answer.clone().into());
            }
            _ => {}
        }
        answer
    }

    fn parameters(&self, permit: Permit<'_>, call: Call<'_>) -> Value {
        let mut meta: Value = call.trace.fields().collect();
        if let Some((fence, gate_key)) = permit {
            let token =
                fence.sign(gate_key, Self::OPERATION, &self.target(), canonical::to_string(call.arguments).as_bytes());
            meta["keyturn/fence"] = token.into();
            meta["keyturn/idempotencyKey"] = call.action_id.into();
        }
        let mut parameters = json!({"name": self.own_name(), "_meta": meta});
        parameters["arguments"] = call.arguments.clone();
        parameters
    }

    /// `clean_errors` speaks for the tool's own errors. It cannot speak for those that its SDK adds after it has run.
    fn classify(&self, outcome: Outcome, token: Option<&Token>) -> Answer {
        let (reply, code) = match outcome.map(|result| result::read(&result, token)) {
            Ok(Ok(result)) if !result.is_error => return Answer::Accepted(result.reply),
            Ok(Ok(result)) => (result.reply, None),
            Ok(Err(why)) => return Answer::unanswered(why),
            Err(error) => (result::of_error(None, Some(error.code), &error.message, token), Some(error.code)),
        };
        // With no reason after it, this is how the Python SDK hides a crash or a result that does not fit.
        let crash = json!(format!("Error executing tool {}", self.own_name())).to_string();
        let may_follow_its_work = code.is_some_and(|code| MAY_FOLLOW_WORK.contains(&code))
            || MALFORMED_RESULT
                .into_iter()
                .chain([crash.as_str()])
                .any(|words| memmem::find(&reply.body, words.as_bytes()).is_some());
        if self.is_read
            || code.is_some_and(|code| NEVER_RUN.contains(&code))
            || (self.clean_errors && !may_follow_its_work)
        {
            return Answer::Refused(reply);
        }
        Answer::faulted("it reported an error", reply)
    }
}
