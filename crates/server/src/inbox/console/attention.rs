//! The actions that may not move without an operator, most urgent first.

use std::time::Duration;

use askama::Template;
use axum::extract::State;
use axum::response::Response;
use keyturn_core::directory::Caller;
use keyturn_core::refusal::Refusal;
use keyturn_core::state::State::{AwaitingSignals, Deferred, Executing, InDoubt, Ready};
use keyturn_engine::{Filter, Tab, clock};

use crate::inbox::page::{Chrome, Visit, render};
use crate::inbox::row::Rows;
use crate::inbox::verbatim::Verbatim;
use crate::{App, wording};

const PER_SECTION: usize = 15;
const RUNNING_LOOKED_AT: usize = 300;
const NEAR_EXPIRY: Duration = Duration::from_secs(3600);

pub struct Section {
    pub title: &'static str,
    advice: &'static str,
    /// The filter of all runs that has the rest.
    state: &'static str,
    pub rows: Rows,
}

#[derive(Template)]
#[template(path = "pages/attention.html")]
struct AttentionPage<'a> {
    chrome: &'a Chrome,
    sections: Vec<Section>,
}

pub async fn show(State(app): State<App>, Visit { person, chrome }: Visit) -> Response {
    let page = async {
        super::require_oversight(&chrome)?;
        Ok(render(&AttentionPage { chrome: &chrome, sections: sections(&app, &person).await? }))
    };
    chrome.or_error(page.await)
}

/// Only those that have an action.
pub async fn sections(app: &App, person: &Caller) -> Result<Vec<Section>, Refusal> {
    let (config, some) = (app.engine.config(), Filter { limit: PER_SECTION, ..Filter::default() });
    let mut sections = Vec::new();
    for (state, title, advice) in [
        (None, "Alarms", "The tool shows an effect that these are said not to have had. Find out what made it."),
        (Some(InDoubt), "In doubt", "Look each up at the tool by its id, and resolve it. Resume reads it back now."),
        (Some(Ready), "Held or retrying", "These are cleared and surely unsent. Resume tries now, and skips no check."),
        (Some(AwaitingSignals), "Awaiting signals", "Check the issuer. Resume asks it again now."),
        (Some(Deferred), "Deferred", "These wait for their route's window. Resume releases one now."),
    ] {
        let page = app.engine.list(person, &Filter { state, alarm: state.is_none(), ..some.clone() }).await?;
        sections.push(Section {
            title,
            advice,
            state: state.map_or("alarm", |it| it.as_str()),
            rows: Rows::new(&page, &config),
        });
    }
    let mut running =
        app.engine.list(person, &Filter { state: Some(Executing), limit: RUNNING_LOOKED_AT, ..some.clone() }).await?;
    running.items.retain(|stored| stored.action.run.as_ref().is_some_and(|run| run.failing_since.is_some()));
    running.items.truncate(PER_SECTION);
    sections.push(Section {
        title: "Unconfirmed",
        advice: "These may have been sent, and the gate is still trying to find out. Resume asks now.",
        state: "executing",
        rows: Rows::new(&running, &config),
    });
    let expiring =
        app.engine.waiting(person, Tab::Waiting, &Filter { until: Some(clock::now() + NEAR_EXPIRY), ..some }).await?;
    sections.push(Section {
        title: "Near expiry",
        advice: "These expire within the hour, unless their approvers sign.",
        state: "awaiting_approval",
        rows: Rows::new(&expiring, &config),
    });
    sections.retain(|section| !section.rows.items.is_empty());
    Ok(sections)
}
