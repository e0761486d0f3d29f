//! An action as a model gets it: a tool's result, or a task.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use keyturn_config::WAIT_TOOL;
use keyturn_core::model::{Action, Content, Refusal, Reply, State};
use keyturn_store::Stored;
use keyturn_tools::mcp::McpTool;
use rmcp::model::{
    CallToolResult, ContentBlock, DetailedTask, MetaObject, ResourceContents, Task, TaskPayload, TaskStatus,
};
use serde_json::json;

use crate::app::App;
use crate::links::action_url;

const POLL_EVERY_MS: u64 = 1000;

pub fn result(stored: &Stored, app: &App) -> CallToolResult {
    let action = &*stored.action;
    let mut brief = json!({"id": action.id, "state": action.state(), "class": action.state().class(), "code": action.code, "url": action_url(&app.url, &action.id)});
    let reply = action.result.as_ref().filter(|_| stored.erased_at.is_none());
    let is_imported =
        app.gate.live.config().tools.get(&action.tool).is_some_and(|tool| tool.executor.of_kind::<McpTool>().is_some());
    let is_from_readback = action.state() == State::Succeeded && action.run.as_ref().is_some_and(|run| !run.accepted);
    let upstreams = reply
        .filter(|_| is_imported && !is_from_readback)
        .and_then(|reply| serde_json::from_slice::<CallToolResult>(&reply.body).ok());
    let body = reply.map(|reply| blocks(reply, &action.id)).filter(|blocks| !blocks.is_empty());
    let mut result = match (action.state(), upstreams, body) {
        (State::Succeeded, Some(upstreams), _) => upstreams,
        (State::Succeeded, None, Some(body)) => CallToolResult::success(body),
        (_, upstreams, body) => {
            let said = upstreams.map_or_else(|| body.unwrap_or_default(), |it| it.content);
            let mut result =
                CallToolResult::success([ContentBlock::text(explain(action))].into_iter().chain(said).collect());
            result.is_error = Some(action.is_at_rest() && action.state() != State::Succeeded);
            brief["message"] = explain(action).into();
            // Some clients show a model only this where there is both, so it must not hide what the tool said.
            result.structured_content = (result.content.len() == 1).then(|| brief.clone());
            result
        }
    };
    // Any other answer has this in its message.
    if let Some(changes) = action.changes_in_words().filter(|_| brief.get("message").is_none()) {
        result
            .content
            .insert(0, ContentBlock::text(format!("{changes} What follows is the result of the changed call.")));
        result.structured_content = None;
        brief["message"] = changes.into();
    }
    let mut meta = MetaObject::default();
    meta.insert("keyturn/action".to_owned(), brief);
    result.meta = Some(meta);
    result
}

/// For a caller whose call the gate could not tell from the retry of another, whose caller has had this result too.
pub fn shared(stored: &Stored, app: &App) -> CallToolResult {
    let note = format!(
        "This call was not sent. An equal call was under way, and the gate cannot tell whether this is its retry. What \
         follows is the result of that call, action {}. If you meant a second call, make it again now.",
        stored.action.id
    );
    let mut result = result(stored, app);
    result.content.insert(0, ContentBlock::text(note));
    result.structured_content = None;
    if let Some(brief) = result.meta.as_mut().and_then(|meta| meta.get_mut("keyturn/action")) {
        brief["shared"] = true.into();
    }
    result
}

/// The answer of a tool that is no MCP server.
fn blocks(reply: &Reply, id: &str) -> Vec<ContentBlock> {
    let cut = if reply.truncated { "\n[The answer was cut at 1 MiB.]" } else { "" };
    let output = match reply.content() {
        Content::Text("") => None,
        Content::Text(text) => Some(ContentBlock::text(format!("{text}{cut}"))),
        Content::Binary { media_type, .. } if reply.truncated => Some(ContentBlock::text(format!(
            "[The answer was {media_type}, and is left out since it was cut at 1 MiB.]"
        ))),
        Content::Binary { media_type, bytes } => Some(match (media_type.split('/').next(), STANDARD.encode(bytes)) {
            (Some("image"), data) => ContentBlock::image(data, media_type),
            (Some("audio"), data) => ContentBlock::audio(data, media_type),
            (_, data) => ContentBlock::resource(
                ResourceContents::blob(data, format!("keyturn:result/{id}")).with_mime_type(media_type),
            ),
        }),
    };
    output
        .into_iter()
        .chain(reply.errors().map(|errors| ContentBlock::text(format!("Standard error:\n{errors}"))))
        .collect()
}

fn explain(action: &Action) -> String {
    let (id, state, code) = (&action.id, action.state(), action.code);
    let mut text = format!("Action {id} is {state} ({code}). {}", action.message_with_advice());
    for error in action.phase.errors().iter().filter(|error| !action.message.contains(&error.message)) {
        text += &format!("\n{}: {}", error.path, error.message);
    }
    if !state.is_final() {
        text += &format!(" To wait, call {WAIT_TOOL} with {{\"id\": \"{id}\"}}.");
    }
    text
}

pub fn refusal(refusal: &Refusal) -> CallToolResult {
    let wait = refusal.retry_after.map(|wait| format!(" Try again in {} s.", wait.as_secs() + 1)).unwrap_or_default();
    CallToolResult::error(vec![ContentBlock::text(format!("{} ({}){wait}", refusal.detail, refusal.reason))])
}

/// `id` stays that of the first action, whichever successor has taken over.
pub fn working(id: &str, action: &Action) -> Task {
    Task::new(id, TaskStatus::Working, action.created_at.to_string(), action.updated_at.to_string())
        .with_status_message(
            action
                .changes_in_words()
                .map_or_else(|| action.message.clone(), |changes| format!("{changes} {}", action.message)),
        )
        .with_poll_interval_ms(POLL_EVERY_MS)
}

pub fn task(id: &str, stored: &Stored, app: &App) -> DetailedTask {
    let payload = match stored.action.state() {
        State::Cancelled => TaskPayload::Cancelled,
        _ if stored.action.is_at_rest() => {
            TaskPayload::Completed { result: rmcp::model::object(json!(result(stored, app))) }
        }
        _ => TaskPayload::Working,
    };
    DetailedTask::new(working(id, &stored.action), payload)
}
