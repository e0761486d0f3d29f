//! Several actions, read and signed together. Each still gets a statement of its own.

use askama::Template;
use axum::extract::State;
use axum::response::Response;
use keyturn_base::passkey::MAX_SIGNED_TOGETHER;
use keyturn_core::model::{Reason, Refusal};
use keyturn_core::rules::Caller;

use super::approval_view::ApprovalView;
use super::tally::{Tally, ids_in};
use crate::app::App;
use crate::http::Parameters;
use crate::web::common::{Chrome, Verbatim, Visit, render};
use crate::wording;

/// Further actions are left for another round.
const MAX_DOCUMENT_BYTES: usize = 4 << 20;

#[derive(Template)]
#[template(path = "pages/review.html")]
struct ReviewPage<'a> {
    chrome: &'a Chrome,
    entries: Vec<Entry>,
    /// Those that no longer wait for the reader.
    tally: Tally,
    left_out: usize,
}

struct Entry {
    view: ApprovalView,
    /// How its parent ended, with the note that it was sent back with.
    parent_ending: Option<Verbatim>,
}

pub async fn show(State(app): State<App>, Visit { person, chrome }: Visit, query: Parameters) -> Response {
    chrome.or_error(build(&app, &person, &chrome, &ids_in(query.raw("ids"))).await)
}

async fn build(app: &App, person: &Caller, chrome: &Chrome, ids: &[&str]) -> Result<Response, Refusal> {
    let mut page = ReviewPage { chrome, entries: Vec::new(), tally: Tally::new(app), left_out: ids.len() };
    let mut bytes = 0;
    for id in ids.iter().take(MAX_SIGNED_TOGETHER) {
        let view = match ApprovalView::load(app, person, id, chrome.zone).await {
            Ok(view) => view,
            Err(refusal) if refusal.reason == Reason::Unavailable => return Err(refusal),
            Err(_) => continue,
        };
        page.left_out -= 1;
        if !view.may_approve {
            page.tally.add(&view.stored, &app.gate.live.config(), chrome.zone);
            continue;
        }
        let parent = match &view.action.predecessor {
            Some(parent) => app.gate.queries.action(person, parent).await.ok(),
            None => None,
        };
        let parent_ending = parent.map(|parent| Verbatim::part(&wording::for_people(&parent.action, chrome.zone)));
        bytes += view.document.bytes().len();
        page.entries.push(Entry { view, parent_ending });
        if bytes > MAX_DOCUMENT_BYTES {
            break;
        }
    }
    Ok(render(&page))
}
