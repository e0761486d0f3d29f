//! Every action of the tenant, newest first.

use std::time::Duration;

use askama::Template;
use axum::extract::State;
use axum::response::Response;
use keyturn_core::state;
use keyturn_core::time::Time;
use keyturn_engine::Filter;

use crate::api::Parameters;
use crate::inbox::page::{Chrome, Visit, render};
use crate::inbox::row::{self, Choices, Rows};
use crate::inbox::verbatim::Verbatim;
use crate::{App, wording};

const PER_PAGE: usize = 50;
const DAY: Duration = Duration::from_secs(24 * 3600);

#[derive(Template)]
#[template(path = "pages/runs.html")]
struct RunsPage<'a> {
    chrome: &'a Chrome,
    query: &'a Parameters,
    choices: Choices,
    rows: Rows,
}

pub async fn show(State(app): State<App>, Visit { person, chrome }: Visit, query: Parameters) -> Response {
    let page = async {
        super::require_oversight(&chrome)?;
        let day = |name| {
            query.get(name, "a date, such as 2027-01-02", |text| format!("{text}T00:00:00Z").parse::<Time>().ok())
        };
        let filter = Filter {
            state: state::State::named(query.raw("state")),
            alarm: query.raw("state") == "alarm",
            task: query.text("task")?,
            since: day("from")?,
            until: day("to")?.map(|day| day + DAY),
            ..row::filter(&query, PER_PAGE)?
        };
        let config = app.engine.config();
        let rows = Rows::new(&app.engine.list(&person, &filter).await?, &config);
        Ok(render(&RunsPage { chrome: &chrome, query: &query, choices: Choices::new(&config, &person), rows }))
    };
    chrome.or_error(page.await)
}
