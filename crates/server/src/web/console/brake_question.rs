//! What a brake would do, for the operator to read before it is set.

use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use keyturn_base::text::reveal;
use keyturn_core::model::{Reason, Refusal, state};
use keyturn_core::rules::Caller;
use keyturn_core::shared::{Brake, BrakeOutcome, BrakeTerms};
use keyturn_engine::Gate;
use keyturn_store::{Filter, clock};
use serde_json::{Value, json};

use super::banner::scope;
use super::figure::Figure;
use crate::app::App;
use crate::http::{Problem, body};
use crate::web::common::ScriptSession;

/// A slow count must not keep anyone from the kill switch.
const COUNTING_TIME: Duration = Duration::from_secs(2);
const COUNTED_AT_ONCE: usize = 500;

pub async fn ask(
    State(app): State<App>,
    ScriptSession(session): ScriptSession,
    body: Body,
) -> Result<Json<Value>, Problem> {
    if !app.gate.live.config().directory.is_operator(&session.person) {
        return Err(Reason::Forbidden.because("Only an operator can set or lift a brake.").into());
    }
    let terms: BrakeTerms = body::typed(body).await?;
    let counted = tokio::time::timeout(COUNTING_TIME, count_unsent(&app.gate, &session.person, &terms)).await;
    let title = match terms.outcome {
        BrakeOutcome::Block => "Set the kill switch?",
        BrakeOutcome::Hold => "Set a hold?",
        BrakeOutcome::RequireApproval => "Demand approval?",
    };
    let detail = consequence(&terms, counted.ok().and_then(Result::ok));
    Ok(Json(json!({"title": title, "subject": reveal(&format!("For {}", scope(&terms))), "detail": reveal(&detail)})))
}

fn consequence(terms: &BrakeTerms, unsent: Option<Figure>) -> String {
    let approval = terms.approval.as_deref().unwrap_or_default();
    let (new, waiting) = match terms.outcome {
        BrakeOutcome::Block => ("are blocked".to_owned(), "held until it ends"),
        BrakeOutcome::Hold => ("are decided, and then wait".to_owned(), "held until it ends"),
        BrakeOutcome::RequireApproval => (format!("need the approval “{approval}”"), "put to that approval too"),
    };
    let waiting = if terms.cancel_pending { "cancelled, which cannot be undone" } else { waiting };
    let unsent = match unsent {
        None => format!("The unsent actions, which could not be counted, will be {waiting}."),
        Some(Figure { count: 0, .. }) if terms.task.is_some() => {
            "It covers no unsent action now, so check the task's name.".to_owned()
        }
        Some(Figure { count: 0, .. }) => "It covers no unsent action now.".to_owned(),
        Some(figure) => format!("{} will be {waiting}.", figure.with_noun("unsent action")),
    };
    format!("New actions in its scope {new}. {unsent} A call that is under way runs on.")
}

async fn count_unsent(gate: &Gate, person: &Caller, terms: &BrakeTerms) -> Result<Figure, Refusal> {
    let states: Vec<_> = state::State::ALL.iter().copied().filter(|state| state.is_stoppable()).collect();
    let mut filter = Filter { states, agent: terms.agent.clone(), limit: COUNTED_AT_ONCE, ..Filter::default() };
    // A list's filter knows neither a task's descendants nor a wildcard.
    if terms.task.is_none() && !terms.tool.as_ref().is_some_and(|tool| tool.contains('*')) {
        filter.tool = terms.tool.clone();
        return Ok(Figure::of(&gate.queries.count_by_state(person, &filter).await?, &[]));
    }
    let brake = Brake { id: String::new(), terms: terms.clone(), set_by: String::new(), created_at: clock::now() };
    let mut figure = Figure::ZERO;
    loop {
        let page = gate.queries.list(person, &filter).await?;
        figure.count += page.items.iter().filter(|stored| brake.covers(&stored.action)).count() as i64;
        let Some(next) = page.next else { return Ok(figure) };
        filter.cursor = Some(next);
    }
}
