//! How the gate is doing.

use askama::Template;
use axum::extract::State;
use axum::response::Response;
use keyturn_core::budget::TASK_BUDGET;
use keyturn_core::time::Time;
use keyturn_engine::{Balance, Filter, MAX_COUNT, Tab, clock};

use super::attention;
use super::charts::{Charts, PERIODS, Period, SERIES};
use crate::api::Parameters;
use crate::inbox::page::{Chrome, Visit, render};
use crate::inbox::verbatim::Verbatim;
use crate::{App, wording};

const BUDGETS_SHOWN: usize = 20;

#[derive(Template)]
#[template(path = "pages/overview.html")]
struct OverviewPage<'a> {
    chrome: &'a Chrome,
    period: Period,
    start: Time,
    charts: Charts,
    waiting: String,
    attention: String,
    /// The most used first.
    budgets: Vec<Balance>,
    has_more_budgets: bool,
}

pub fn budget_name(budget: &Balance) -> Verbatim {
    let name = if budget.name == TASK_BUDGET { "Own budget".to_owned() } else { format!("Budget {}", budget.name) };
    let holder = budget.task.as_ref().map(|task| format!(" of the task {task}"));
    Verbatim::new(
        &(name + &holder.or_else(|| budget.agent.as_ref().map(|agent| format!(" of {agent}"))).unwrap_or_default()),
    )
}

fn at_least(count: impl ToString, has_more: bool) -> String {
    wording::grouped(count) + if has_more { "+" } else { "" }
}

pub async fn show(State(app): State<App>, Visit { person, chrome }: Visit, query: Parameters) -> Response {
    let page = async {
        let period = PERIODS.into_iter().find(|period| period.name == query.raw("period")).unwrap_or(PERIODS[0]);
        let start = period.start(clock::now());
        let charts = Charts::new(&app.engine.tallies(&person, start).await?, period, start);
        let inbox = app.engine.inbox(&person, Tab::Mine, &Filter::default()).await?;
        let sections = attention::sections(&app, &person).await?;
        let (mut budgets, next) = app.engine.budgets(&person, None).await?;
        budgets.sort_by_cached_key(Balance::share_left);
        let has_more_budgets = next.is_some() || budgets.len() > BUDGETS_SHOWN;
        budgets.truncate(BUDGETS_SHOWN);
        Ok(render(&OverviewPage {
            chrome: &chrome,
            period,
            start,
            charts,
            waiting: at_least(inbox.mine + inbox.others, inbox.mine.max(inbox.others) == MAX_COUNT),
            attention: at_least(
                sections.iter().map(|it| it.rows.items.len()).sum::<usize>(),
                sections.iter().any(|it| it.rows.next.is_some()),
            ),
            budgets,
            has_more_budgets,
        }))
    };
    chrome.or_error(page.await)
}
