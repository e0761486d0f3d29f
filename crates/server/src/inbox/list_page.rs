//! The inbox itself.

use askama::Template;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use keyturn_config::Config;
use keyturn_core::refusal::Refusal;
use keyturn_core::text::excerpt;
use keyturn_core::{canonical, state};
use keyturn_engine::{Filter, Stored};

use super::page::{Chrome, Verbatim, render, render_error};
use super::session::Session;
use super::wording::{Headline, waits_for};
use crate::App;
use crate::api::Parameters;

const WAITING_PER_PAGE: usize = 100;
const RECENT: usize = 15;

#[derive(Template)]
#[template(path = "pages/inbox.html")]
struct InboxPage<'a> {
    chrome: Chrome<'a>,
    for_me: Vec<Entry>,
    for_others: Vec<Entry>,
    recent: Vec<Entry>,
    older: Option<i64>,
}

struct Entry {
    stored: Stored,
    headline: Headline,
    gist: Verbatim,
}

pub async fn show(State(app): State<App>, session: Session, query: Parameters) -> Response {
    match build(&app, &session, &query).await {
        Ok(page) => render(StatusCode::OK, &page),
        Err(refusal) => render_error(Chrome::new(&app, Some(&session)), &refusal),
    }
}

async fn build<'a>(app: &App, session: &'a Session, query: &Parameters) -> Result<InboxPage<'a>, Refusal> {
    let config = app.engine.config();
    let cursor = query.get("older", "from a link on this page", |text| text.parse().ok())?;
    let waiting =
        Filter { state: Some(state::State::AwaitingApproval), cursor, limit: WAITING_PER_PAGE, ..Filter::default() };
    let waiting = app.engine.list(&session.person, &waiting).await?;
    let recent = app.engine.list(&session.person, &Filter { limit: RECENT, ..Filter::default() }).await?.items;

    let mut entries = to_entries(waiting.items, &config)?;
    entries.sort_by_key(|entry| entry.stored.action.deadline());
    let (for_me, for_others) =
        entries.into_iter().partition(|entry| waits_for(session.person.name(), &entry.stored.action, &config));
    let recent =
        to_entries(recent.into_iter().filter(|stored| stored.action.state != state::State::AwaitingApproval), &config)?;
    Ok(InboxPage { chrome: Chrome::new(app, Some(session)), for_me, for_others, recent, older: waiting.next })
}

fn to_entries(actions: impl IntoIterator<Item = Stored>, config: &Config) -> Result<Vec<Entry>, Refusal> {
    let to_entry = |stored: Stored| {
        let document = stored.document()?;
        let pairs = document.arguments.as_object().into_iter().flatten().take(8);
        let pairs: Vec<_> =
            pairs.map(|(key, value)| format!("{key}: {}", excerpt(&canonical::text_of(value), 40))).collect();
        let gist = Verbatim::new(&excerpt(&pairs.join(" · "), 140));
        Ok(Entry { headline: Headline::new(&stored.action, &document, config), gist, stored })
    };
    actions.into_iter().map(to_entry).collect()
}
