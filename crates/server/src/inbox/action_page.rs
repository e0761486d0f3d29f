//! One action, exactly as it will be sent, and the vote on it.

use std::time::Duration;

use askama::Template;
use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use keyturn_core::directory::Caller;
use keyturn_core::refusal::Refusal;
use keyturn_core::reply::Content;
use keyturn_core::time::Time;
use keyturn_engine::{Balance, Filter, Tab};
use keyturn_tools::Executor;
use serde_json::{Value, json};

use super::arguments::{Change, changes};
use super::console::budget_name;
use super::dossier::Dossier;
use super::page::{Chrome, Visit, render};
use super::row::Rows;
use super::session::ScriptSession;
use super::verbatim::{Folded, Verbatim};
use crate::api::{PathId, read_vote};
use crate::problem::Problem;
use crate::{App, wording};

#[derive(Template)]
#[template(path = "pages/action.html")]
struct ActionPage<'a> {
    chrome: &'a Chrome,
    dossier: &'a Dossier,
    description: Option<&'a str>,
    amount: Option<String>,
    budgets: Vec<Balance>,
    /// How the parent ended, and what differs from it.
    parent: Option<(Verbatim, Vec<Change>)>,
    earlier: Rows,
    /// Another action that waits for the reader.
    next: Option<String>,
}

impl ActionPage<'_> {
    fn result(&self) -> Option<Folded> {
        let reply = self.dossier.action.result.as_ref().filter(|_| self.dossier.stored.erased_at.is_none());
        let output = match reply?.content() {
            Content::Text(text) => text.to_owned(),
            Content::Binary { media_type, bytes } => format!("[{} bytes of {media_type}]", bytes.len()),
        };
        let errors = reply?.errors().map(|errors| format!("\nStandard error:\n{errors}"));
        Some(Folded::new(&(output + &errors.unwrap_or_default())))
    }

    fn is_by_agent(&self) -> bool {
        self.dossier.document.operation.as_deref() == Some(Executor::Agent.operation())
    }

    fn timeline(&self) -> Vec<(Time, Verbatim)> {
        self.dossier
            .record
            .events
            .iter()
            .filter_map(|event| Some((event.time, Verbatim::new(&event.in_words()?))))
            .collect()
    }
}

pub async fn show(State(app): State<App>, Visit { person, chrome }: Visit, PathId(id): PathId) -> Response {
    chrome.or_error(build(&app, &person, &chrome, &id).await)
}

async fn build(app: &App, person: &Caller, chrome: &Chrome, id: &str) -> Result<Response, Refusal> {
    let (dossier, config) = (Dossier::load(app, person, id).await?, app.engine.config());
    let (action, document) = (&dossier.action, &dossier.document);
    let background = app.engine.background(action).await?;
    let parent =
        background.parent.filter(|it| it.erased_at.or(dossier.stored.erased_at).is_none()).and_then(|parent| {
            Some((
                Verbatim::new(&parent.action.message),
                changes(&parent.document().ok()?.arguments, &document.arguments),
            ))
        });
    let waiting = app.engine.waiting(person, Tab::Mine, &Filter { limit: 2, ..Filter::default() }).await?;
    Ok(render(&ActionPage {
        chrome,
        dossier: &dossier,
        description: config.tools.get(&action.tool).and_then(|tool| tool.description.as_deref()),
        amount: wording::amount(document, &config),
        budgets: if action.state.is_stoppable() {
            app.engine.budgets_of(action, &config.directory).await?
        } else {
            Vec::new()
        },
        parent,
        earlier: Rows::new(&background.earlier, &config),
        next: waiting.items.iter().map(|stored| stored.action.id.clone()).find(|other| other != id),
    }))
}

pub async fn vote(
    State(app): State<App>,
    ScriptSession(session): ScriptSession,
    PathId(id): PathId,
    body: Body,
) -> Result<Json<Value>, Problem> {
    let stored = app.engine.vote(&session.person, &id, read_vote(body).await, Duration::ZERO).await?;
    Ok(Json(json!({"state": stored.action.state})))
}

pub async fn record(
    State(app): State<App>,
    Visit { person, .. }: Visit,
    PathId(id): PathId,
) -> Result<Response, Problem> {
    let stored = app.engine.evidence(&person, &id).await?;
    let attachment = format!("attachment; filename=\"{}.cbor\"", stored.action.id);
    Ok(([(CONTENT_TYPE, "application/cbor"), (CONTENT_DISPOSITION, &attachment)], stored.record().clone())
        .into_response())
}
