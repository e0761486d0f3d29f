//! One action, exactly as it will be sent, and the vote on it.

use std::time::Duration;

use askama::Template;
use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use keyturn_core::action::Action;
use keyturn_core::budget::TASK_BUDGET;
use keyturn_core::digest::Digest;
use keyturn_core::document::{Document, EffectClass};
use keyturn_core::refusal::Refusal;
use keyturn_core::vote::Verdict;
use keyturn_engine::Balance;
use keyturn_policy::scanner::FINDINGS;
use serde_json::{Value, json};

use super::arguments::{Row, rows};
use super::page::{Chrome, Verbatim, render, render_error};
use super::session::{ScriptSession, Session};
use super::wording::Headline;
use crate::App;
use crate::api::{Parameters, PathId, read_vote};
use crate::problem::Problem;

/// Below the minute at which proxies commonly give up.
const CHANGE_WAIT: Duration = Duration::from_secs(45);

#[derive(Template)]
#[template(path = "pages/action.html")]
struct ActionPage<'a> {
    chrome: Chrome<'a>,
    action: &'a Action,
    document: &'a Document,
    headline: Headline,
    description: Option<&'a str>,
    arguments: Vec<Row>,
    context: Vec<Row>,
    budgets: Vec<Balance>,
    canonical: Verbatim,
    stamp: Digest,
    has_approved: bool,
    may_approve: bool,
    may_reject: bool,
}

impl ActionPage<'_> {
    fn undoing(&self) -> &'static str {
        match self.action.effect {
            Some(EffectClass::Read) => "Only reads",
            Some(EffectClass::Reversible) => "Can be undone",
            Some(EffectClass::Irreversible) | None => "Cannot be undone",
        }
    }

    fn findings(&self) -> Vec<&'static (&'static str, &'static str)> {
        let found = self.action.decision.iter().flat_map(|decided| &decided.terms.findings);
        found.filter_map(|name| FINDINGS.iter().find(|(known, _)| known == name)).collect()
    }

    fn describe(&self, budget: &Balance) -> Verbatim {
        let name = if budget.name == TASK_BUDGET { "Own budget".to_owned() } else { format!("Budget {}", budget.name) };
        let whose = budget.task.as_ref().map(|task| format!(" of the task {task}")).unwrap_or_default();
        Verbatim::new(&format!(
            "{name}{whose}: {} of {} left.",
            budget.left.to_plain_string(),
            budget.limit.to_plain_string()
        ))
    }

    fn has_hidden_characters(&self) -> bool {
        let hides =
            |row: &Row| row.label.hides_something() || row.value.as_ref().is_some_and(Verbatim::hides_something);
        self.canonical.hides_something() || self.arguments.iter().chain(&self.context).any(hides)
    }

    fn result(&self) -> Option<Verbatim> {
        self.action.result.as_ref().map(|reply| Verbatim::new(&String::from_utf8_lossy(&reply.body)))
    }
}

/// Changes whenever the page would.
fn stamp(action: &Action) -> Digest {
    Digest::of_json(&json!([
        action.state,
        action.code,
        action.approval.as_ref().map(|approval| (approval.decision, &approval.needs))
    ]))
}

pub async fn show(State(app): State<App>, session: Session, PathId(id): PathId) -> Response {
    let page = build(&app, &session, &id).await;
    page.unwrap_or_else(|refusal| render_error(Chrome::new(&app, Some(&session)), &refusal))
}

async fn build(app: &App, session: &Session, id: &str) -> Result<Response, Refusal> {
    let stored = app.engine.action(&session.person, id).await?;
    // Nobody is shown a state that the gate did not sign.
    app.engine.events(&stored)?;
    let (action, document, config) = (&*stored.action, stored.document()?, app.engine.config());
    let (person, tool) = (session.person.name(), config.tools.get(&action.tool));
    let voting = action.approval.as_ref().filter(|_| action.state.is_stoppable());
    let has_approved = voting.is_some_and(|approval| {
        approval.has_vote(person, Verdict::Approve)
            && approval.ballots.iter().any(|ballot| ballot.vote.key == session.key)
    });
    let page = ActionPage {
        chrome: Chrome::new(app, Some(session)),
        headline: Headline::new(action, &document, &config),
        description: tool.and_then(|tool| tool.description.as_deref()),
        arguments: rows(&document.arguments, tool.map_or(&Value::Null, |tool| tool.schema.source())),
        context: rows(&document.context, &json!({"properties": {"reason": {"title": "Reason"}}})),
        canonical: Verbatim::new(&String::from_utf8_lossy(document.bytes())),
        budgets: if action.state.is_stoppable() {
            app.engine.budgets_of(action, &config.directory).await?
        } else {
            Vec::new()
        },
        stamp: stamp(action),
        has_approved,
        may_approve: voting.is_some() && !has_approved && config.directory.may_approve_any(person, action),
        may_reject: voting.is_some() && config.directory.may_reject(person, action),
        document: &document,
        action,
    };
    Ok(render(StatusCode::OK, &page))
}

pub async fn vote(
    State(app): State<App>,
    ScriptSession(session): ScriptSession,
    PathId(id): PathId,
    body: Body,
) -> Result<Json<Value>, Problem> {
    let stored = app.engine.vote(&session.person, &id, read_vote(body).await).await?;
    Ok(Json(json!({"state": stored.action.state})))
}

/// Answers once the action differs from the page that has this stamp.
pub async fn await_change(
    State(app): State<App>,
    ScriptSession(session): ScriptSession,
    PathId(id): PathId,
    query: Parameters,
) -> Result<Json<Value>, Problem> {
    let shown = query.get("stamp", "the page's stamp", |text| text.parse().ok())?;
    let has_changed = |action: &Action| Some(stamp(action)) != shown;
    let stored = app.engine.await_action(&session.person, &id, CHANGE_WAIT, has_changed).await?;
    Ok(Json(json!({"changed": has_changed(&stored.action)})))
}

pub async fn record(State(app): State<App>, session: Session, PathId(id): PathId) -> Result<Response, Problem> {
    let stored = app.engine.evidence(&session.person, &id).await?;
    let attachment = format!("attachment; filename=\"{}.cbor\"", stored.action.id);
    Ok(([(CONTENT_TYPE, "application/cbor"), (CONTENT_DISPOSITION, &attachment)], stored.record().clone())
        .into_response())
}
