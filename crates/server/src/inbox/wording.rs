//! An action in an approver's words.

use keyturn_config::Config;
use keyturn_core::action::Action;
use keyturn_core::document::Document;
use keyturn_core::state::{Class, State};
use keyturn_core::vote::Verdict;

use super::page::Verbatim;

/// What a row and a page both say about an action.
pub struct Headline {
    pub title: Verbatim,
    pub amount: Option<String>,
    pub status: &'static str,
    /// The class that colours the status.
    pub tone: &'static str,
}

impl Headline {
    pub fn new(action: &Action, document: &Document, config: &Config) -> Self {
        let tool = config.tools.get(&action.tool);
        let amount = tool.and_then(|tool| {
            let cost = tool.cost.of(&document.arguments).ok().filter(|_| tool.cost.is_from_arguments())?;
            Some(
                format!("{} {}", cost.to_plain_string(), tool.cost_unit.as_deref().unwrap_or_default())
                    .trim_end()
                    .to_owned(),
            )
        });
        let tone = match action.state.class() {
            Class::Ok => "good",
            Class::Forbidden => "bad",
            Class::NeedsApproval | Class::Waiting => "open",
            Class::Replan => "plain",
        };
        Self { title: Verbatim::new(&label(&action.tool)), amount, status: status(action.state), tone }
    }
}

/// `order_id` as "Order id".
pub fn label(name: &str) -> String {
    let spaced = name.replace('_', " ");
    let mut characters = spaced.chars();
    characters.next().into_iter().flat_map(char::to_uppercase).chain(characters).collect()
}

fn status(state: State) -> &'static str {
    match state {
        State::AwaitingApproval => "Needs approval",
        State::AwaitingSignals => "Awaiting signals",
        State::Deferred => "Deferred",
        State::Superseded => "Passed on",
        State::Ready => "Cleared, not sent yet",
        State::Executing => "Running",
        State::InDoubt => "In doubt",
        State::Succeeded => "Done",
        State::Failed => "Failed",
        State::Returned => "Sent back",
        State::Expired => "Expired",
        State::Blocked => "Blocked",
        State::Rejected => "Rejected",
        State::Cancelled => "Cancelled",
    }
}

/// Whether this person's approval would bring the action nearer to its quorum.
pub fn waits_for(person: &str, action: &Action, config: &Config) -> bool {
    let Some(approval) = action.approval.as_ref().filter(|_| action.state == State::AwaitingApproval) else {
        return false;
    };
    !approval.has_vote(person, Verdict::Approve)
        && approval
            .needs
            .iter()
            .any(|need| need.missing() > 0 && config.directory.may_approve(person, &need.rule, action))
}
