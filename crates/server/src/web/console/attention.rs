//! The actions that may not move without an operator, most urgent first.

use askama::Template;
use axum::extract::State;
use axum::response::Response;
use keyturn_core::model::{Action, Refusal};
use keyturn_core::rules::Caller;

use super::concerns::{CONCERNS, Concern};
use super::doubt::ToolAnswer;
use super::figure::Figure;
use crate::app::App;
use crate::http::Parameters;
use crate::web::common::{Chrome, Rows, Verbatim, Visit, render};
use crate::wording;

const PER_SECTION: usize = 50;

struct Section {
    concern: Concern,
    total: Figure,
    rows: Rows,
}

impl Section {
    /// An open action with an alarm is in two sections.
    fn row_id(&self, action: &Action) -> String {
        format!("{}{}", if self.concern.is_alarm() && !action.state().is_final() { "alarm" } else { "a" }, action.id)
    }
}

#[derive(Template)]
#[template(path = "pages/attention.html")]
struct AttentionPage<'a> {
    chrome: &'a Chrome,
    total: Figure,
    /// It shows a further page of one section.
    is_continued: bool,
    sections: Vec<Section>,
}

impl AttentionPage<'_> {
    fn message(&self, action: &Action) -> Verbatim {
        Verbatim::part(&wording::for_people(action, self.chrome.zone))
    }
}

pub async fn show(State(app): State<App>, Visit { person, chrome }: Visit, query: Parameters) -> Response {
    chrome.or_error(build(&app, &person, &chrome, &query).await)
}

async fn build(app: &App, person: &Caller, chrome: &Chrome, query: &Parameters) -> Result<Response, Refusal> {
    crate::web::common::require_oversight(chrome)?;
    let from_a_link = "from a link on this page";
    let only = query.get("section", from_a_link, |name| CONCERNS.into_iter().find(|it| it.name == name))?;
    let cursor = query.get("cursor", from_a_link, |text| text.parse::<i64>().ok())?.filter(|_| only.is_some());
    let (mut total, mut sections) = (Figure::ZERO, Vec::new());
    for concern in CONCERNS {
        let count = concern.count(&app.gate, person).await?;
        total = total.plus(count);
        if count.count == 0 || only.is_some_and(|only| only.name != concern.name) {
            continue;
        }
        let page = concern.page(&app.gate, person, cursor, PER_SECTION).await?;
        if !page.items.is_empty() {
            sections.push(Section { concern, total: count, rows: Rows::new(&page, &app.gate.live.config()) });
        }
    }
    Ok(render(&AttentionPage { chrome, total, is_continued: only.is_some(), sections }))
}
