//! What an operator needs to judge a doubt: the tool's answer, and what readback shows.

use axum::Json;
use axum::extract::State;
use keyturn_base::canonical;
use keyturn_base::text::{excerpt, reveal};
use keyturn_core::model::{Action, Content, Finding, Reply, state};
use serde_json::{Value, json};

use crate::app::App;
use crate::http::{PathId, Problem};
use crate::web::common::{ScriptSession, Verbatim};

const IN_A_ROW_CHARS: usize = 300;
const IN_A_DIALOG_CHARS: usize = 4000;

pub struct ToolAnswer {
    pub lead: String,
    pub body: Option<Verbatim>,
}

impl ToolAnswer {
    /// Only for an action whose outcome is unknown.
    pub fn of(action: &Action) -> Option<Self> {
        if !matches!(action.state(), state::State::InDoubt | state::State::Executing) {
            return None;
        }
        let Some(reply) = &action.result else {
            return Some(Self { lead: "The gate has no answer from the tool.".to_owned(), body: None });
        };
        let status = reply.status.map(|status| format!(" with status {status}")).unwrap_or_default();
        let body = body_of(reply, IN_A_ROW_CHARS);
        Some(Self {
            lead: format!("The tool answered{status}{}", if body.is_empty() { ", and no text." } else { ":" }),
            body: (!body.is_empty()).then(|| Verbatim::code(&body)),
        })
    }
}

/// A record keeps only the hash of what readback found, so the tool is asked again.
pub async fn compare(
    State(app): State<App>,
    ScriptSession(session): ScriptSession,
    PathId(id): PathId,
) -> Result<Json<Value>, Problem> {
    let (document, reading) = app.gate.commands.look_closer(&session.person, &id).await?;
    let detail = match reading.finding {
        Finding::Mismatch => "The tool shows an effect that differs from this action.",
        Finding::Present => "Nothing differs any more. Resume reads it back, and ends it as done.",
        Finding::Absent => "The tool now shows no effect.",
        Finding::Pending => "The tool now shows a job that is still going.",
        Finding::Refused => "The tool now shows a job that ended with no effect.",
        Finding::Unknown => "The tool gave no answer that can be compared. Try again, or look it up by its id.",
    };
    let shown = reading.reply.as_ref().and_then(Reply::json).unwrap_or_default();
    let mut lines = differences(&document.arguments, &shown);
    lines.push(format!("The arguments:\n{}", excerpt(&document.arguments.to_string(), IN_A_DIALOG_CHARS)));
    lines.extend(reading.reply.iter().map(|reply| format!("The tool shows:\n{}", body_of(reply, IN_A_DIALOG_CHARS))));
    let lines: Vec<_> = lines.iter().map(|line| reveal(line)).collect();
    Ok(Json(json!({"detail": detail, "lines": lines})))
}

/// The arguments that the tool shows under the same name, with another value.
fn differences(arguments: &Value, shown: &Value) -> Vec<String> {
    let short = |value: &Value| excerpt(&value.to_string(), IN_A_ROW_CHARS);
    let differing = |(name, asked): (&String, &Value)| {
        let found = shown.get(name).filter(|found| !canonical::equal(found, asked))?;
        Some(format!("{name}\nAsked for: {}\nAt the tool: {}", short(asked), short(found)))
    };
    arguments.as_object().into_iter().flatten().filter_map(differing).collect()
}

fn body_of(reply: &Reply, limit: usize) -> String {
    let output = match reply.content() {
        Content::Text(text) => excerpt(text.trim(), limit),
        Content::Binary { media_type, bytes } => format!("[{} bytes of {media_type}]", bytes.len()),
    };
    let errors = reply.errors().map(|errors| excerpt(errors.trim(), limit)).unwrap_or_default();
    format!("{output}\n{errors}").trim().to_owned()
}
