//! Every action of the tenant, newest first.

use askama::Template;
use axum::extract::State;
use axum::response::Response;
use keyturn_base::text::excerpt;
use keyturn_core::model::{Action, Refusal, state};
use keyturn_core::rules::Caller;
use keyturn_store::Filter;

use super::figure::Figure;
use super::selection;
use crate::app::App;
use crate::http::Parameters;
use crate::web::common::{Choices, Chrome, Rows, Verbatim, Visit, render};
use crate::wording;

const PER_PAGE: usize = 50;
const REASON_CHARS: usize = 300;

#[derive(Template)]
#[template(path = "pages/runs.html")]
struct RunsPage<'a> {
    chrome: &'a Chrome,
    query: &'a Parameters,
    choices: Choices,
    selected: Filter,
    total: Figure,
    /// Under every filter but that of the state, so that each leads to its own list.
    by_state: Vec<StateCount>,
    rows: Rows,
}

struct StateCount {
    state: state::State,
    figure: Figure,
    is_chosen: bool,
}

impl RunsPage<'_> {
    /// Why it ended without its effect, or is stuck.
    fn reason(&self, action: &Action) -> Option<Verbatim> {
        use state::State::{AwaitingApproval, AwaitingClaim, Executing, Succeeded};
        let needs_none = matches!(action.state(), AwaitingApproval | AwaitingClaim | Executing | Succeeded);
        (!needs_none).then(|| Verbatim::part(&excerpt(&wording::for_people(action, self.chrome.zone), REASON_CHARS)))
    }
}

pub async fn show(State(app): State<App>, Visit { person, chrome }: Visit, query: Parameters) -> Response {
    chrome.or_error(build(&app, &person, &chrome, &query).await)
}

async fn build(app: &App, person: &Caller, chrome: &Chrome, query: &Parameters) -> Result<Response, Refusal> {
    crate::web::common::require_oversight(chrome)?;
    let filter = selection::filter(query, chrome.zone, PER_PAGE)?;
    let in_any_state = Filter { state: None, states: Vec::new(), alarm: false, ..filter.clone() };
    let (page, counts) = tokio::try_join!(
        app.gate.queries.list(person, &filter),
        app.gate.queries.count_by_state(person, &in_any_state)
    )?;
    let chosen: Vec<_> = filter.state.iter().chain(&filter.states).copied().collect();
    let total = if filter.alarm {
        Figure::of(&app.gate.queries.count_by_state(person, &filter).await?, &[])
    } else {
        Figure::of(&counts, &chosen)
    };
    let count = |state: &state::State| StateCount {
        state: *state,
        figure: Figure::of(&counts, &[*state]),
        is_chosen: chosen.contains(state),
    };
    let by_state = state::State::ALL.iter().map(count).filter(|it| it.figure.count > 0).collect();
    let config = app.gate.live.config();
    Ok(render(&RunsPage {
        chrome,
        query,
        choices: Choices::new(&config, person),
        selected: filter,
        total,
        by_state,
        rows: Rows::new(&page, &config),
    }))
}
