//! An event in plain words.

use keyturn_base::canonical::text_of;
use keyturn_core::model::{Code, Finding, Kind, Outcome, Reason, State};
use serde_json::Value;

use crate::envelope::Envelope;

impl Envelope {
    /// `None` for an event that would tell a person nothing new.
    pub fn in_words(&self) -> Option<String> {
        let payload = &self.payload;
        let field = |name: &str| text_of(&payload[name]);
        let who = self.principal.as_deref().map_or("The gate", |it| it.split_once(':').map_or(it, |(_, name)| name));
        let because = || because_of(Code::named(&field("code")).map(Code::in_words));
        let against_vote = || because_of(Reason::named(&field("code")).map(Reason::against_a_vote));
        let finding = || Finding::named(&field("finding")).unwrap_or(Finding::Unknown).in_words();
        Some(match Kind::named(&self.kind)? {
            Kind::Proposed => {
                format!("The agent {} proposed {}, in the task {}.", field("agent"), field("tool"), field("task"))
            }
            Kind::Scanned => format!("The scanner found {}.", listed(&payload["findings"])?),
            Kind::SignalReceived => {
                let verdict = match payload["verdict"].as_str() {
                    Some("pass") => "passed it",
                    Some("warn") => "warned of it",
                    _ => "failed it",
                };
                format!("The issuer {} {verdict}, with a score of {}.", field("issuer"), field("score"))
            }
            Kind::SignalRefused => format!("A receipt was refused: {}.", field("cause").trim_end_matches('.')),
            Kind::SignalLapsed => format!("The receipt from {} lapsed: {}.", field("issuer"), field("cause")),
            Kind::Decided => decision(&payload["decision"]),
            Kind::Rechecked if payload["result"] == "stands" => "Checked again, and the decision stood.".to_owned(),
            Kind::VoteCast if self.is_redacted() => {
                format!("{} Their note has been erased.", vote(who, &payload["vote"]))
            }
            Kind::VoteCast => vote(who, &payload["vote"]),
            Kind::VoteRefused => format!("A vote by {who} was refused{}.", against_vote()),
            Kind::VoteLapsed => format!("The vote of {} lapsed{}.", field("person"), against_vote()),
            Kind::Reminded => "The approvers were reminded.".to_owned(),
            Kind::Escalated => format!("Escalated: {} may vote too.", field("group")),
            Kind::QuorumMet => "The quorum was met.".to_owned(),
            Kind::Deferred => format!("Deferred to the route {}.", field("route")),
            Kind::Held => format!("It was held{}.", because()),
            Kind::Superseded => format!("Passed on as action {}.", field("successor")),
            Kind::Cancelled | Kind::Resumed | Kind::Resolved if self.is_redacted() => {
                format!("{who} {} it. Their reason has been erased.", self.kind.trim_start_matches("action."))
            }
            Kind::Cancelled => format!("{who} cancelled it: “{}”", field("reason")),
            Kind::Resumed => format!("{who} resumed it: “{}”", field("reason")),

            Kind::LookedUp if payload["finding"].is_null() => {
                "The database was restored, and the tool cannot be asked whether this had been sent.".to_owned()
            }
            Kind::LookedUp => {
                format!("After a restore of the database, the tool was asked: the effect is {}.", field("finding"))
            }
            Kind::Settled => "It ended, on a call that this record does not have.".to_owned(),

            Kind::Resolved if payload["effect"] == "happened" => {
                format!("{who} said that it happened: “{}”", field("reason"))
            }
            Kind::Resolved => format!("{who} said that it did not happen: “{}”", field("reason")),
            Kind::DispatchStart => "The call was let through, for one attempt.".to_owned(),
            Kind::FenceRenewed => format!("Attempt {} was made.", field("attempt")),
            Kind::ToolAnswered if payload["answer"] == "changed" => {
                "The tool differs from its pin, and was not called.".to_owned()
            }
            Kind::ToolAnswered if payload["answer"] == "not_taken" => {
                format!("The tool did not take the call: {}.", field("why"))
            }
            Kind::ToolAnswered if !payload["why"].is_null() => {
                format!("The tool gave no clear answer: {}.", field("why"))
            }
            Kind::ToolAnswered if payload["reply"]["status"].is_null() => format!("The tool {} it.", field("answer")),
            Kind::ToolAnswered => {
                format!("The tool {} it, with status {}.", field("answer"), payload["reply"]["status"])
            }
            Kind::Checked if payload["kind"] != "absence" => format!("Readback: {}.", finding()),
            Kind::Checked if payload["passed"] == true => "The check that it had no effect passed.".to_owned(),
            Kind::Checked => {
                format!("The check that it had no effect did not pass: {}.", finding())
            }
            Kind::InDoubt => format!("In doubt. {}", field("why")),
            Kind::Alarm if payload["code"] == "effect.mismatch" => {
                "Alarm: what ran is not what was cleared.".to_owned()
            }
            Kind::Alarm => "Alarm: the tool shows an effect that there should not be.".to_owned(),
            Kind::DispatchEnd if payload["state"] == "succeeded" => "It was done.".to_owned(),
            Kind::DispatchEnd => format!("It failed{}.", because()),
            Kind::DispatchRejected => match State::named(&field("state")) {
                Some(State::Cancelled) => "It was cancelled, and never sent.".to_owned(),
                Some(State::Rejected) => "It was rejected, and never sent.".to_owned(),
                Some(State::Expired) => "It expired, and was never sent.".to_owned(),
                Some(State::Returned) => format!("It went back to its agent unsent{}.", because()),
                Some(State::Blocked) => format!("It was blocked{}. It was never sent.", because()),
                _ => format!("It ended unsent{}.", because()),
            },
            Kind::Containment => {
                let outcome = match payload["outcome"].as_str() {
                    Some("PASS") => "Its outcome is confirmed.",
                    Some("FAIL") => "It has an alarm.",
                    _ => "No check has confirmed its outcome.",
                };
                format!("The record was sealed. {outcome}")
            }
            _ => return None,
        })
    }
}

/// A code from a later release is left unsaid.
fn because_of(cause: Option<&str>) -> String {
    cause.map(|cause| format!(", because {cause}")).unwrap_or_default()
}

fn listed(names: &Value) -> Option<String> {
    names
        .as_array()
        .filter(|names| !names.is_empty())
        .map(|names| names.iter().map(text_of).collect::<Vec<_>>().join(", "))
}

fn decision(decision: &Value) -> String {
    let rules = listed(&decision["rules"]).map(|rules| format!(", by the rule {rules}")).unwrap_or_default();
    let asked = decision["approvals"].as_array().into_iter().flatten();
    let asked: String =
        asked.map(|rule| format!(" It needs {} from {}.", rule["quorum"], text_of(&rule["group"]))).collect();
    let outcome = Outcome::named(&text_of(&decision["outcome"])).map_or("made", Outcome::in_words);
    format!("The decision was {outcome}{rules}.{asked}")
}

fn vote(who: &str, vote: &Value) -> String {
    let verb = match vote["statement"]["verdict"].as_str() {
        Some("approve") => "approved it",
        Some("revise") => "sent it back",
        _ => "rejected it",
    };
    let key = if vote["passkey"].is_null() { "key" } else { "passkey" };
    let note = vote["statement"]["note"].as_str().filter(|note| !note.is_empty());
    format!("{who} {verb}, signing with a {key}{}", note.map_or(".".to_owned(), |note| format!(": “{note}”")))
}
