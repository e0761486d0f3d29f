//! How the gate is doing.

use askama::Template;
use axum::extract::State;
use axum::response::Response;
use keyturn_core::directory::Caller;
use keyturn_core::refusal::Refusal;
use keyturn_core::state::State::{AwaitingApproval, Succeeded};
use keyturn_core::time::Time;
use keyturn_engine::{Balance, Filter, clock};

use super::charts::{Charts, PERIODS, Period, SERIES};
use super::concerns::CONCERNS;
use super::figure::Figure;
use super::selection::STOPPED;
use crate::api::Parameters;
use crate::inbox::page::{Chrome, Visit, render};
use crate::{App, wording};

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
    super::require_oversight(chrome)?;
    let starts = period.starts(clock::now(), chrome.zone);
    let start = starts.first().copied().unwrap_or_default();
    let charts = Charts::new(&app.engine.tallies(person, start).await?, period, &starts, chrome.zone);
    let tiles = tiles(app, person, start).await?;
    let (budgets, accounts) = app.engine.most_used_budgets(person, BUDGETS_SHOWN).await?;
    Ok(render(&OverviewPage { chrome, period, start, tiles, charts, budgets, accounts }))
}

async fn tiles(app: &App, person: &Caller, start: Time) -> Result<[Tile; 4], Refusal> {
    let proposed = app.engine.count_by_state(person, &Filter { since: Some(start), ..Filter::default() }).await?;
    let waiting =
        app.engine.count_by_state(person, &Filter { state: Some(AwaitingApproval), ..Filter::default() }).await?;
    let mut stuck = Figure::ZERO;
    for concern in CONCERNS {
        stuck = stuck.plus(concern.count(&app.engine, person).await?);
    }
    let tile = |label, figure, list| Tile { label, figure, list };
    Ok([
        tile("Done", Figure::of(&proposed, &[Succeeded]), format!("runs?state=succeeded&since={start}")),
        tile("Stopped", Figure::of(&proposed, STOPPED), format!("runs?state=stopped&since={start}")),
        tile("Await approval now", Figure::of(&waiting, &[]), "runs?state=awaiting_approval".to_owned()),
        tile("Need attention now", stuck, "attention".to_owned()),
    ])
}
