//! The kill switch, and the other brakes.

use askama::Template;
use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use serde_json::{Value, json};

use crate::api::PathId;
use crate::inbox::page::{Chrome, Visit, render};
use crate::inbox::row::Choices;
use crate::inbox::session::ScriptSession;
use crate::inbox::verbatim::Verbatim;
use crate::problem::Problem;
use crate::{App, body};

#[derive(Template)]
#[template(path = "pages/brakes.html")]
struct BrakesPage<'a> {
    chrome: &'a Chrome,
    choices: Choices,
    approvals: Vec<&'a String>,
}

pub async fn show(State(app): State<App>, Visit { person, chrome }: Visit) -> Response {
    let config = app.engine.config();
    let (choices, approvals) = (Choices::new(&config, &person), config.directory.approvals.keys().collect());
    chrome.or_error(
        super::require_oversight(&chrome).map(|()| render(&BrakesPage { chrome: &chrome, choices, approvals })),
    )
}

pub async fn set(
    State(app): State<App>,
    ScriptSession(session): ScriptSession,
    body: Body,
) -> Result<Json<Value>, Problem> {
    let set = app.engine.set_brake(&session.person, body::typed(body).await?).await?;
    Ok(Json(json!({"in_flight": set.in_flight})))
}

pub async fn lift(
    State(app): State<App>,
    ScriptSession(session): ScriptSession,
    PathId(id): PathId,
) -> Result<StatusCode, Problem> {
    app.engine.lift_brake(&session.person, &id).await?;
    Ok(StatusCode::NO_CONTENT)
}
