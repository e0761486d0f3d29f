//! An action in an approver's words, for pages and emails alike.

use keyturn_config::{Config, Tool};
use keyturn_core::action::Action;
use keyturn_core::document::{Document, EffectClass};
use keyturn_core::receipt::SignalVerdict;
use keyturn_core::state::{Class, State};
use keyturn_core::text::excerpt;
use keyturn_policy::scanner::FINDINGS;
use keyturn_tools::template::Values;

const SUMMARY_CHARS: usize = 240;
const SUBJECT_CHARS: usize = 48;

/// The tool's own `summary`, or else its name with the amount and the first text among the arguments.
pub fn summary(action: &Action, document: &Document, config: &Config) -> String {
    let (tool, arguments) = (config.tools.get(&action.tool), &document.arguments);
    let values = Values { arguments, action_id: Some(&action.id), result: None };
    let own = tool
        .and_then(|tool| tool.summary.as_ref()?.render_each(values, shortened).ok())
        .filter(|_| arguments.is_object());
    let sentence = own.unwrap_or_else(|| {
        let verb = label(action.tool.rsplit('.').next().unwrap_or_default());
        match (amount(document, config), subject(document, tool)) {
            (Some(amount), Some((name, value))) => format!("{verb} {amount} on {name} {value}"),
            (Some(amount), None) => format!("{verb} {amount}"),
            (None, Some((name, value))) if verb.ends_with(&name) => format!("{verb} {value}"),
            (None, Some((name, value))) => format!("{verb}: {name} {value}"),
            (None, None) => verb,
        }
    });
    excerpt(&sentence, SUMMARY_CHARS).replace(['\n', '\t'], " ")
}

/// So that a value cannot push the rest of a sentence out of sight.
fn shortened(value: &str) -> String {
    excerpt(&value.split_whitespace().take(SUBJECT_CHARS).collect::<Vec<_>>().join(" "), SUBJECT_CHARS)
}

/// Only a declared argument, so that an agent cannot choose the words around its value.
fn subject(document: &Document, tool: Option<&Tool>) -> Option<(String, String)> {
    tool?.schema.source()["properties"].as_object()?.iter().find_map(|(key, property)| {
        let value = document.arguments[key].as_str().filter(|value| !value.trim().is_empty())?;
        let name = property["title"].as_str().unwrap_or(key).replace('_', " ").to_lowercase();
        Some((name.trim_end_matches(" id").to_owned(), shortened(value)))
    })
}

pub fn amount(document: &Document, config: &Config) -> Option<String> {
    let tool = config.tools.get(&document.tool).filter(|tool| tool.cost.is_from_arguments())?;
    let cost = tool.cost.of(&document.arguments).ok()?.to_plain_string();
    Some(tool.cost_unit.as_ref().map_or(cost.clone(), |unit| format!("{cost} {unit}")))
}

/// `order_id` as "Order id".
pub fn label(name: &str) -> String {
    let spaced = name.replace('_', " ");
    let mut characters = spaced.chars();
    characters.next().into_iter().flat_map(char::to_uppercase).chain(characters).collect()
}

pub fn status(state: &State) -> &'static str {
    match state {
        State::AwaitingApproval => "Needs approval",
        State::AwaitingSignals => "Awaiting signals",
        State::Deferred => "Deferred",
        State::AwaitingClaim => "Cleared for its agent",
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

/// The class that colours its status.
pub fn tone(action: &Action) -> &'static str {
    match action.state.class() {
        _ if action.alarm || matches!(action.state, State::InDoubt | State::Failed) => "bad",
        Class::Ok => "good",
        Class::Forbidden => "bad",
        Class::NeedsApproval | Class::Waiting => "open",
        Class::Replan => "plain",
    }
}

pub fn undoing(action: &Action) -> &'static str {
    match action.effect {
        Some(EffectClass::Read) => "Only reads",
        Some(EffectClass::Reversible) => "Can be undone",
        Some(EffectClass::Irreversible) | None => "Cannot be undone",
    }
}

/// Each finding's name, and what it means.
pub fn findings(action: &Action) -> Vec<&'static (&'static str, &'static str)> {
    let found = action.decision.iter().flat_map(|decided| &decided.terms.findings);
    found.filter_map(|name| FINDINGS.iter().find(|(known, _)| known == name)).collect()
}

/// The signals that did not simply pass.
pub fn warnings(action: &Action) -> Vec<String> {
    let signals = action.signals().into_iter().filter(|(_, signal)| signal.verdict != SignalVerdict::Pass);
    signals
        .map(|(issuer, it)| {
            format!("The signal from {issuer} is “{}”, with a score of {} of 100.", it.verdict, it.score)
        })
        .collect()
}

/// The policy's own words, or else the rules' names.
pub fn reasons(action: &Action) -> Vec<String> {
    let messages = action.approval.iter().flat_map(|approval| approval.messages.clone()).collect::<Vec<_>>();
    let rules = action.decision.iter().flat_map(|decided| &decided.terms.rules);
    if messages.is_empty() {
        rules.map(|rule| format!("The rule {rule} asks for approval.")).collect()
    } else {
        messages
    }
}

/// 12345 as "12,345".
pub fn grouped(number: impl ToString) -> String {
    let digits: Vec<_> = number.to_string().chars().collect();
    digits.rchunks(3).rev().map(String::from_iter).collect::<Vec<_>>().join(",")
}
