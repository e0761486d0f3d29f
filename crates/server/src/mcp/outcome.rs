//! An action as a model gets it: a tool's result, or a task.

use keyturn_config::WAIT_TOOL;
use keyturn_core::action::Action;
use keyturn_core::refusal::Refusal;
use keyturn_core::state::State;
use keyturn_engine::Stored;
use keyturn_tools::Executor;
use rmcp::model::{CallToolResult, ContentBlock, DetailedTask, MetaObject, Task, TaskPayload, TaskStatus};
use serde_json::json;

use crate::{App, action_url};

const POLL_EVERY_MS: u64 = 1000;

pub fn result(stored: &Stored, app: &App) -> CallToolResult {
    let action = &*stored.action;
    let mut brief = json!({"id": action.id, "state": action.state, "class": action.state.class(), "code": action.code, "url": action_url(&app.url, &action.id)});
    let reply = action.result.as_ref().filter(|_| stored.erased_at.is_none());
    let is_imported =
        app.engine.config().tools.get(&action.tool).is_some_and(|tool| matches!(tool.executor, Executor::Mcp(_)));
    let is_from_readback = action.state == State::Succeeded && action.run.as_ref().is_some_and(|run| !run.accepted);
    let upstreams = reply
        .filter(|_| is_imported && !is_from_readback)
        .and_then(|reply| serde_json::from_slice::<CallToolResult>(&reply.body).ok());
    let cut = |is_cut| if is_cut { "\n[The answer was cut at 1 MiB.]" } else { "" };
    let body = reply
        .filter(|reply| !reply.body.is_empty())
        .map(|reply| ContentBlock::text(format!("{}{}", String::from_utf8_lossy(&reply.body), cut(reply.truncated))));
    let mut result = match (action.state, upstreams, body) {
        (State::Succeeded, Some(upstreams), _) => upstreams,
        (State::Succeeded, None, Some(body)) => CallToolResult::success(vec![body]),
        (_, upstreams, body) => {
            let said = upstreams.map_or_else(|| body.into_iter().collect(), |it| it.content);
            let mut result =
                CallToolResult::success([ContentBlock::text(explain(action))].into_iter().chain(said).collect());
            result.is_error = Some(action.is_at_rest() && action.state != State::Succeeded);
            brief["message"] = explain(action).into();
            // Some clients show a model only this where there is both, so it must not hide what the tool said.
            result.structured_content = (result.content.len() == 1).then(|| brief.clone());
            result
        }
    };
    let mut meta = MetaObject::default();
    meta.insert("keyturn/action".to_owned(), brief);
    result.meta = Some(meta);
    result
}

fn explain(action: &Action) -> String {
    let Action { id, state, code, .. } = action;
    let mut text = format!("Action {id} is {state} ({code}). {}", action.message_with_advice());
    for error in action.errors.iter().filter(|error| !action.message.contains(&error.message)) {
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
        .with_status_message(&action.message)
        .with_poll_interval_ms(POLL_EVERY_MS)
}

pub fn task(id: &str, stored: &Stored, app: &App) -> DetailedTask {
    let payload = match stored.action.state {
        State::Cancelled => TaskPayload::Cancelled,
        _ if stored.action.is_at_rest() => {
            TaskPayload::Completed { result: rmcp::model::object(json!(result(stored, app))) }
        }
        _ => TaskPayload::Working,
    };
    DetailedTask::new(working(id, &stored.action), payload)
}
