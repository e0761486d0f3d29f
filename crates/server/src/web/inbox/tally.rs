//! What became of a batch of actions: one sentence, and a link to each.

use std::collections::HashSet;

use askama::Template;
use chrono_tz::Tz;
use keyturn_base::passkey::MAX_SIGNED_TOGETHER;
use keyturn_config::Config;
use keyturn_core::model::{Code, Reason, Refusal, State};
use keyturn_core::rules::Caller;
use keyturn_store::Stored;

use crate::app::App;
use crate::web::common::{Row, Verbatim};
use crate::wording;

#[derive(Template)]
#[template(path = "fragments/tally.html")]
pub struct Tally {
    base: String,
    outcomes: Vec<Outcome>,
}

struct Outcome {
    row: Row,
    /// As it goes after a count.
    word: String,
    /// It did not go as its voter meant, so it comes first, with the reason.
    is_surprise: bool,
    message: Verbatim,
}

/// The ids in a link, each once.
pub fn ids_in(list: &str) -> Vec<&str> {
    let mut seen = HashSet::new();
    list.split(',').filter(|id| !id.is_empty() && seen.insert(*id)).collect()
}

impl Tally {
    pub fn new(app: &App) -> Self {
        Self { base: format!("{}/inbox", app.url.path), outcomes: Vec::new() }
    }

    /// Those that the reader may not see are left out.
    pub async fn load(app: &App, person: &Caller, ids: &[&str], zone: Tz) -> Result<Self, Refusal> {
        let mut tally = Self::new(app);
        for id in ids.iter().take(MAX_SIGNED_TOGETHER) {
            match app.gate.queries.action(person, id).await {
                Ok(stored) => tally.add(&stored, &app.gate.live.config(), zone),
                Err(refusal) if refusal.reason == Reason::Unavailable => return Err(refusal),
                Err(_) => {}
            }
        }
        Ok(tally)
    }

    pub fn add(&mut self, stored: &Stored, config: &Config, zone: Tz) {
        let Ok(row) = Row::new(stored, config) else { return };
        let action = &stored.action;
        let word = match action.state() {
            _ if action.alarm => "with an alarm".to_owned(),
            State::AwaitingApproval => "still waiting for approval".to_owned(),
            State::Ready => "not sent yet".to_owned(),
            state => wording::status(&state).to_lowercase(),
        };
        let is_surprise = match action.state() {
            State::Blocked | State::Failed | State::InDoubt | State::Expired | State::Cancelled => true,
            State::Returned => action.code != Code::ApprovalRevise || action.alarm,
            State::AwaitingApproval => action.approval.as_ref().is_some_and(|it| it.ballots.is_empty()),
            _ => action.alarm,
        };
        let message = Verbatim::part(&wording::for_people(action, zone));
        self.outcomes.push(Outcome { row, word, is_surprise, message });
    }

    pub fn is_empty(&self) -> bool {
        self.outcomes.is_empty()
    }

    /// "2 done, 1 blocked, 1 failed."
    pub fn sentence(&self) -> String {
        let mut words: Vec<_> =
            self.outcomes.iter().map(|it| (it.row.action.state() != State::Succeeded, &it.word)).collect();
        words.sort();
        let groups = words.chunk_by(|left, right| left == right);
        let counts: Vec<_> = groups.map(|group| format!("{} {}", group.len(), group[0].1)).collect();
        format!("{}.", counts.join(", "))
    }

    pub fn tone(&self) -> &'static str {
        if self.outcomes.iter().any(|it| it.is_surprise) {
            "bad"
        } else if self.outcomes.iter().all(|it| it.row.action.state() == State::Succeeded) {
            "good"
        } else {
            "plain"
        }
    }

    fn surprises_first(&self) -> Vec<&Outcome> {
        let mut outcomes: Vec<_> = self.outcomes.iter().collect();
        outcomes.sort_by_key(|it| !it.is_surprise);
        outcomes
    }
}

impl askama::filters::HtmlSafe for Tally {}
