//! What is left to do after a restore.

use askama::Template;
use axum::extract::State;
use axum::response::Response;
use keyturn_engine::admin::{MAY_BE_LOST, Recovery, Undecided};

use crate::app::App;
use crate::http::Parameters;
use crate::web::common::{Chrome, Row, Verbatim, Visit, render};
use crate::wording;

#[derive(Template)]
#[template(path = "pages/recovery.html")]
struct RecoveryPage<'a> {
    chrome: &'a Chrome,
    recovery: &'a Recovery,
    rows: Vec<(Row, Undecided)>,
    is_continued: bool,
}

pub async fn show(State(app): State<App>, Visit { person, chrome }: Visit, query: Parameters) -> Response {
    let page = async {
        let cursor = query.get("cursor", "from a link on this page", |text| text.parse().ok())?;
        let (recovery, config) = (app.gate.restores.recovery(&person, cursor).await?, app.gate.live.config());
        let rows = recovery.undecided.iter().filter_map(|(stored, why)| Some((Row::new(stored, &config).ok()?, *why)));
        Ok(render(&RecoveryPage {
            chrome: &chrome,
            recovery: &recovery,
            rows: rows.collect(),
            is_continued: cursor.is_some(),
        }))
    };
    chrome.or_error(page.await)
}
