//! Whom a waiting action waits for. Many actions share one queue, so an inbox sorts the queues, and not the actions.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::model::{Action, Need, State};
use crate::rules::Directory;

#[derive(Debug, Serialize, Deserialize)]
pub struct Queue {
    agent: String,
    owner: Option<String>,
    needs: Vec<Need>,
    voters: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum InboxTab {
    Mine,
    Others,
    Unseen,
}

impl Queue {
    pub fn of(action: &Action) -> Option<Self> {
        (action.state == State::AwaitingApproval).then(|| Self {
            agent: action.agent.clone(),
            owner: action.owner.clone(),
            needs: action.needs().cloned().collect(),
            voters: action.voters.clone(),
        })
    }

    pub fn tab_of(&self, name: &str, tenant: &str, directory: &Directory) -> InboxTab {
        let Some(person) = directory.people.get(name).filter(|person| person.tenant == tenant) else {
            return InboxTab::Unseen;
        };
        let is_owner = directory.agents.get(&self.agent).is_some_and(|agent| agent.owner.as_deref() == Some(name));
        let counts = |need: &&Need| directory.counts(person, need, is_owner || self.owner.as_deref() == Some(name));
        let mut theirs = self.needs.iter().filter(counts).peekable();
        let may_see = theirs.peek().is_some() || is_owner || self.voters.contains(name) || person.oversees();
        if theirs.any(|need| need.missing() > 0 && !need.approved_by.iter().any(|voter| voter == name)) {
            InboxTab::Mine
        } else if may_see {
            InboxTab::Others
        } else {
            InboxTab::Unseen
        }
    }
}
