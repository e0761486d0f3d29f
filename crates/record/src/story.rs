//! An event in plain words.

use keyturn_core::canonical::text_of;
use keyturn_core::event::Kind;
use serde_json::Value;

use crate::envelope::Envelope;

impl Envelope {
    /// `None` for an event that would tell a person nothing new.
    pub fn in_words(&self) -> Option<String> {
        let payload = &self.payload;
        let field = |name: &str| text_of(&payload[name]);
        let who = self.principal.as_deref().map_or("The gate", |it| it.split_once(':').map_or(it, |(_, name)| name));
        Some(match Kind::named(&self.kind)? {
            Kind::Proposed => {
                format!("The agent {} proposed {}, in the task {}.", field("agent"), field("tool"), field("task"))
            }
            Kind::Scanned => format!("The scanner found {}.", listed(&payload["findings"])?),
            Kind::SignalReceived => {
                format!("{} signalled {}, score {}.", field("issuer"), field("verdict"), field("score"))
            }
            Kind::SignalRefused => format!("A receipt was refused: {}.", field("cause").trim_end_matches('.')),
            Kind::SignalLapsed => format!("The receipt from {} lapsed: {}.", field("issuer"), field("cause")),
            Kind::Decided => decision(&payload["decision"]),
            Kind::Rechecked if payload["result"] == "stands" => "Checked again, and the decision stood.".to_owned(),
            Kind::VoteCast if self.is_redacted() => {
                format!("{} Their note has been erased.", vote(who, &payload["vote"]))
            }
            Kind::VoteCast => vote(who, &payload["vote"]),
            Kind::VoteRefused => format!("A vote by {who} was refused ({}).", field("code")),
            Kind::VoteLapsed => format!("The vote of {} lapsed ({}).", field("person"), field("code")),
            Kind::Reminded => "The approvers were reminded.".to_owned(),
            Kind::Escalated => format!("Escalated: {} may vote too.", field("group")),
            Kind::QuorumMet => "The quorum was met.".to_owned(),
            Kind::Deferred => format!("Deferred to the route {}.", field("route")),
            Kind::Held => format!("Held ({}).", field("code")),
            Kind::Superseded => format!("Passed on as action {}.", field("successor")),
            Kind::Cancelled | Kind::Resumed | Kind::Resolved if self.is_redacted() => {
                format!("{who} {} it. Their reason has been erased.", self.kind.trim_start_matches("action."))
            }
            Kind::Cancelled => format!("{who} cancelled it: “{}”", field("reason")),
            Kind::Resumed => format!("{who} resumed it: “{}”", field("reason")),
            Kind::Resolved => format!("{who} resolved it as {}: “{}”", field("effect"), field("reason")),
            Kind::LookedUp if payload["finding"].is_null() => {
                "The database was restored, and the tool cannot be asked whether this had been sent.".to_owned()
            }
            Kind::LookedUp => {
                format!("After a restore of the database, the tool was asked: the effect is {}.", field("finding"))
            }
            Kind::Settled => format!("It ended as {}, on a call that this record does not have.", field("state")),
            Kind::DispatchStart => "The call was admitted, under a fence for one attempt.".to_owned(),
            Kind::FenceRenewed => format!("Attempt {} was made.", field("attempt")),
            Kind::ToolAnswered if payload["answer"] == "changed" => {
                "The tool differs from its pin, and was not called.".to_owned()
            }
            Kind::ToolAnswered if !payload["why"].is_null() => {
                format!("The tool gave no clear answer: {}.", field("why"))
            }
            Kind::ToolAnswered if payload["reply"]["status"].is_null() => format!("The tool {} it.", field("answer")),
            Kind::ToolAnswered => {
                format!("The tool {} it, with status {}.", field("answer"), payload["reply"]["status"])
            }
            Kind::Checked if payload["kind"] != "absence" && payload["finding"] == "refused" => {
                "Readback: the job ended with no effect.".to_owned()
            }
            Kind::Checked if payload["kind"] != "absence" => format!("Readback: the effect is {}.", field("finding")),
            Kind::Checked if payload["passed"] == true => "The check that it had no effect passed.".to_owned(),
            Kind::Checked => {
                format!("The check that it had no effect did not pass: the effect is {}.", field("finding"))
            }
            Kind::InDoubt => format!("In doubt. {}", field("why")),
            Kind::Alarm if payload["code"] == "effect.mismatch" => {
                "Alarm: what ran is not what was cleared.".to_owned()
            }
            Kind::Alarm => "Alarm: the tool shows an effect that there should not be.".to_owned(),
            Kind::DispatchEnd => format!("It ended as {} ({}).", field("state"), field("code")),
            Kind::DispatchRejected => format!("It ended unsent, as {} ({}).", field("state"), field("code")),
            Kind::Containment => format!("The record was sealed, with containment {}.", field("outcome")),
            _ => return None,
        })
    }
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
    format!("The decision was {}{rules}.{asked}", text_of(&decision["outcome"]))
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
