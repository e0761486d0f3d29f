//! What every page shares.

use askama::Template;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use keyturn_core::refusal::{Reason, Refusal};
use keyturn_core::text::is_hidden;

use super::session::Session;
use crate::App;
use crate::problem::status_of;

pub struct Chrome<'a> {
    /// The inbox's own path, under which all its links lie.
    pub base: String,
    pub deployment: String,
    pub session: Option<&'a Session>,
}

impl<'a> Chrome<'a> {
    pub fn new(app: &App, session: Option<&'a Session>) -> Self {
        Self {
            base: format!("{}/inbox", app.url.path),
            deployment: app.engine.config().directory.deployment.clone(),
            session,
        }
    }
}

/// Somebody else's text. It is escaped, its hidden characters are made visible, and its `textContent` stays exact.
#[derive(Template)]
#[template(path = "fragments/verbatim.html")]
pub struct Verbatim {
    /// Runs of ordinary text, each with the hidden character that follows it.
    pieces: Vec<(String, Option<char>)>,
}

impl Verbatim {
    pub fn new(text: &str) -> Self {
        let split = |piece: &str| match piece.chars().next_back().filter(|last| is_hidden(*last)) {
            Some(hidden) => (piece[..piece.len() - hidden.len_utf8()].to_owned(), Some(hidden)),
            None => (piece.to_owned(), None),
        };
        Self { pieces: text.split_inclusive(is_hidden).map(split).collect() }
    }

    pub fn hides_something(&self) -> bool {
        self.pieces.iter().any(|(_, hidden)| hidden.is_some())
    }

    fn code(&self, hidden: &char) -> String {
        format!("U+{:04X}", u32::from(*hidden))
    }
}

impl askama::filters::HtmlSafe for Verbatim {}

#[derive(Template)]
#[template(path = "pages/error.html")]
struct ErrorPage<'a> {
    chrome: Chrome<'a>,
    title: &'a str,
    refusal: &'a Refusal,
}

pub fn render(status: StatusCode, page: &impl Template) -> Response {
    match page.render() {
        Ok(html) => (status, Html(html)).into_response(),
        Err(error) => {
            tracing::error!(%error, "a page could not be rendered");
            StatusCode::INTERNAL_SERVER_ERROR.into_response()
        }
    }
}

pub fn render_error(chrome: Chrome<'_>, refusal: &Refusal) -> Response {
    let title = if refusal.reason == Reason::ActionUnknown { "No such action" } else { "This page cannot be shown" };
    render(status_of(refusal.reason), &ErrorPage { chrome, title, refusal })
}
