//! An action as one line of a list, and the filters that lists share.

use std::sync::Arc;

use keyturn_base::time::Time;
use keyturn_config::Config;
use keyturn_core::model::{Action, Refusal, State};
use keyturn_core::rules::Caller;
use keyturn_engine::evaluate::summary;
use keyturn_store::{Filter, Page, Stored};

use super::verbatim::Headline;
use crate::http::Parameters;
use crate::wording;

pub struct Row {
    pub action: Arc<Action>,
    pub title: Headline,
}

pub struct Rows {
    pub items: Vec<Row>,
    pub next: Option<i64>,
    /// Where a search ran out of time. `next` goes on from there.
    pub looked_back_to: Option<Time>,
}

impl Row {
    pub fn new(stored: &Stored, config: &Config) -> Result<Self, Refusal> {
        let title = Headline::new(&summary(&stored.action, &stored.document()?, config));
        Ok(Self { action: stored.action.clone(), title })
    }

    pub fn is_waiting(&self) -> bool {
        self.action.state() == State::AwaitingApproval
    }

    pub fn is_flagged(&self) -> bool {
        let action = &self.action;
        !wording::findings(action).is_empty() || !wording::warnings(action).is_empty() || self.title.is_marked()
    }

    /// How many approvals it has, and how many it needs.
    pub fn progress(&self) -> String {
        let quorum: usize = self.action.needs().map(|need| need.rule.quorum).sum();
        format!("{} of {quorum}", quorum - self.action.needs().map(|need| need.missing()).sum::<usize>())
    }
}

impl Rows {
    pub fn new(page: &Page<Stored>, config: &Config) -> Self {
        let items = page.items.iter().filter_map(|stored| Row::new(stored, config).ok()).collect();
        Self { items, next: page.next, looked_back_to: page.looked_back_to }
    }
}

pub fn filter(query: &Parameters, limit: usize) -> Result<Filter, Refusal> {
    Ok(Filter {
        search: query.text("q")?,
        tool: query.text("tool")?,
        agent: query.text("agent")?,
        cursor: query.get("cursor", "from a link on this page", |text| text.parse().ok())?,
        limit,
        ..Filter::default()
    })
}

/// What the filters offer: the tenant's agents, and the tools that they are granted.
pub struct Choices {
    pub agents: Vec<String>,
    pub tools: Vec<String>,
}

impl Choices {
    pub fn new(config: &Config, person: &Caller) -> Self {
        let tenant = config.directory.tenant_of(person);
        let agents = || config.directory.agents.iter().filter(|(_, agent)| Some(agent.tenant.as_str()) == tenant);
        Self {
            agents: agents().map(|(name, _)| name.clone()).collect(),
            tools: config
                .tools
                .keys()
                .filter(|tool| agents().any(|(_, agent)| agent.is_granted(tool)))
                .cloned()
                .collect(),
        }
    }
}
