//! The last event of every record, with the fields of `aidefend.high-risk-action-containment.v1`.

use keyturn_base::digest::Digest;
use keyturn_core::model::{Absence, Action, Event, Kind, SCANNER};
use serde_json::{Value, json};

/// `hashes_of` gives the SHA-256 of each of the record's events of a kind, in order.
pub fn event(action: &Action, hashes_of: impl Fn(Kind) -> Vec<Digest>) -> Event {
    let decided = action.decision.as_ref();
    let outcome = match action.absence {
        _ if !hashes_of(Kind::Alarm).is_empty() => "FAIL",
        Some(Absence::Confirmed) => "PASS",
        _ if action.verified => "PASS",
        _ => "UNVERIFIED",
    };
    let mut payload = json!({
        "schema_version": "aidefend.high-risk-action-containment.v1",
        "control": "AID-I-003.004",
        "action_id": action.id,
        "action_sha256": action.digest,
        "tenant_id": action.tenant,
        "task_id": action.task,
        "agent_id": action.agent,
        "tool_id": action.tool,
        "target_sha256": action.target_sha256,
        "arguments_sha256": action.arguments_sha256,
        "risk_class": action.effect,
        "policy_sha256": decided.map(|decided| decided.terms.policy),
        "decision": decided.map(|decided| decided.terms.outcome),
        "decision_sha256": decided.map(|decided| decided.digest),
        "outcome": outcome,
    });
    for (field, hash) in links(&action.issuers, hashes_of) {
        payload[field] = hash;
    }
    Event { kind: Kind::Containment, by: None, payload }
}

/// The fields that tie it to the record's other events.
pub fn links(issuers: &[String], hashes_of: impl Fn(Kind) -> Vec<Digest>) -> [(&'static str, Value); 5] {
    let last = |kind| hashes_of(kind).pop();
    let was_unsent = last(Kind::DispatchRejected).is_some();
    let mut population: Vec<_> = issuers.iter().map(String::as_str).chain([SCANNER]).collect();
    population.sort_unstable();
    [
        ("signal_population_sha256", json!(Digest::of_json(&json!(population)))),
        ("signal_receipt_sha256s", json!([hashes_of(Kind::Scanned), hashes_of(Kind::SignalReceived)].concat())),
        ("approval_receipt_sha256", json!(last(Kind::QuorumMet))),
        ("enforcement_receipt_sha256", json!(last(Kind::Checked))),
        ("effect_receipt_sha256", json!(last(Kind::ToolAnswered).filter(|_| !was_unsent))),
    ]
}
