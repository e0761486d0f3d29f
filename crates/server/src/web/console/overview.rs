//! How the gate is doing.

use askama::Template;
use axum::extract::State;
use axum::response::Response;
use keyturn_base::time::Time;
use keyturn_core::model::Refusal;
use keyturn_core::model::State::{AwaitingApproval, Succeeded};
use keyturn_core::rules::Caller;
use keyturn_engine::admin::Balance;
use keyturn_store::{Filter, clock};

use super::charts::{Charts, PERIODS, Period, SERIES};
use super::concerns::CONCERNS;
use super::figure::Figure;
use super::selection::STOPPED;
use crate::app::App;
use crate::http::Parameters;
use crate::web::common::{Chrome, Visit, render};
use crate::wording;

const BUDGETS_SHOWN: usize = 20;

#[derive(Template)]
#[template(path = "pages/overview.html")]
struct OverviewPage<'a> {
    chrome: &'a Chrome,
    period: Period,
    start: Time,
    tiles: [Tile; 4],
    charts: Charts,
    /// The most used first.
    budgets: Vec<Balance>,
    accounts: usize,
}

/// It is counted just as the list that it opens.
struct Tile {
    label: &'static str,
    figure: Figure,
    list: String,
}

pub async fn show(State(app): State<App>, Visit { person, chrome }: Visit, query: Parameters) -> Response {
    let period = PERIODS.into_iter().find(|period| period.name == query.raw("period")).unwrap_or(PERIODS[0]);
    chrome.or_error(build(&app, &person, &chrome, period).await)
}

async fn build(app: &App, person: &Caller, chrome: &Chrome, period: Period) -> Result<Response, Refusal> {
    crate::web::common::require_oversight(chrome)?;
    let starts = period.starts(clock::now(), chrome.zone);
    let start = starts.first().copied().unwrap_or_default();
    let charts = Charts::new(&app.gate.proofs.tallies(person, start).await?, period, &starts, chrome.zone);
    let tiles = tiles(app, person, start).await?;
    let (budgets, accounts) = app.gate.budgets.most_used_budgets(person, BUDGETS_SHOWN).await?;
    Ok(render(&OverviewPage { chrome, period, start, tiles, charts, budgets, accounts }))
}

async fn tiles(app: &App, person: &Caller, start: Time) -> Result<[Tile; 4], Refusal> {
    let proposed = app.gate.queries.count_by_state(person, &Filter { since: Some(start), ..Filter::default() }).await?;
    let waiting =
        app.gate.queries.count_by_state(person, &Filter { state: Some(AwaitingApproval), ..Filter::default() }).await?;
    let mut stuck = Figure::ZERO;
    for concern in CONCERNS {
        stuck = stuck.plus(concern.count(&app.gate, person).await?);
    }
    let tile = |label, figure, list| Tile { label, figure, list };
    Ok([
        tile("Done", Figure::of(&proposed, &[Succeeded]), format!("runs?state=succeeded&since={start}")),
        tile("Stopped", Figure::of(&proposed, STOPPED), format!("runs?state=stopped&since={start}")),
        tile("Await approval now", Figure::of(&waiting, &[]), "runs?state=awaiting_approval".to_owned()),
        tile("Need attention now", stuck, "attention".to_owned()),
    ])
}
