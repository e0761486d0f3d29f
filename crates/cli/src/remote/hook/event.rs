//! What Claude Code tells its hook, and how that names an action.

use keyturn_base::canonical;
use keyturn_base::digest::Digest;
use reqwest::Method;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::remote::client::Client;

#[derive(Deserialize)]
pub struct Event {
    pub hook_event_name: String,
    pub session_id: String,
    /// Set in a subagent.
    agent_id: Option<String>,
    tool_use_id: String,
    pub tool_name: String,
    pub tool_input: Box<RawValue>,
    pub tool_response: Option<Box<RawValue>>,
    pub error: Option<Box<RawValue>>,
}

pub enum Moment {
    Before,
    /// `ok` is `None` for a call that ran and failed, and so may have done part of its work.
    After {
        ok: Option<bool>,
    },
}

impl Event {
    pub fn moment(&self) -> Option<Moment> {
        match self.hook_event_name.as_str() {
            "PreToolUse" => Some(Moment::Before),
            "PostToolUse" => Some(Moment::After { ok: Some(true) }),
            "PostToolUseFailure" => Some(Moment::After { ok: None }),
            "PermissionDenied" => Some(Moment::After { ok: Some(false) }),
            _ => None,
        }
    }

    /// A call's id alone is not enough, since some models number their calls afresh in each conversation.
    pub fn key(&self) -> String {
        format!(
            "claude-code:{}",
            Digest::of_json(&json!([self.session_id, self.agent_id, self.tool_use_id, self.tool_name]))
        )
    }

    /// Null if they cannot be read. After an accepted `sed`, Claude Code adds its own preview of the edit.
    pub fn arguments(&self) -> Value {
        let mut arguments = canonical::parse_stored(self.tool_input.get().as_bytes()).unwrap_or_default();
        arguments.as_object_mut().and_then(|it| it.shift_remove("_simulatedSedEdit"));
        arguments
    }

    /// The session's actions for this very call, newest first. A call that is tried again has a new id.
    pub async fn earlier_tries(&self, client: &Client, filter: &[(&str, &str)]) -> anyhow::Result<Vec<Value>> {
        let arguments = self.arguments();
        let mut actions = self.actions(client, filter).await?;
        actions.retain(|action| canonical::equal(&action["document"]["arguments"], &arguments));
        Ok(actions)
    }

    /// The session's actions with this tool.
    pub async fn actions(&self, client: &Client, filter: &[(&str, &str)]) -> anyhow::Result<Vec<Value>> {
        let request =
            client.request(Method::GET, "/v1/actions").query(&[("task", &self.session_id), ("tool", &self.tool_name)]);
        let mut page = client.send(request.query(filter)).await?.json()?;
        Ok(page["items"].as_array_mut().map(std::mem::take).unwrap_or_default())
    }
}
