//! The last event of every record, with the fields of `aidefend.high-risk-action-containment.v1`.

use keyturn_core::action::{Absence, Action};
use keyturn_core::digest::Digest;
use keyturn_core::event::{Event, Kind};
use keyturn_core::receipt::SCANNER;
use serde_json::json;

/// `hashes_of` gives the SHA-256 of each of the record's events of a kind, in order.
pub fn event(action: &Action, hashes_of: impl Fn(Kind) -> Vec<Digest>) -> Event {
    let last = |kind| hashes_of(kind).pop();
    let decided = action.decision.as_ref();
    let was_unsent = last(Kind::DispatchRejected).is_some();
    let mut population: Vec<_> = action.issuers.iter().map(String::as_str).chain([SCANNER]).collect();
    population.sort_unstable();
    let signals = [hashes_of(Kind::Scanned), hashes_of(Kind::SignalReceived)].concat();
    let outcome = match action.absence {
        Some(Absence::Contradicted) => "FAIL",
        Some(Absence::Confirmed) => "PASS",
        _ if action.verified => "PASS",
        _ => "UNVERIFIED",
    };
    let payload = json!({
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
        "signal_population_sha256": Digest::of_json(&json!(population)),
        "signal_receipt_sha256s": signals,
        "decision": decided.map(|decided| decided.terms.outcome),
        "decision_sha256": decided.map(|decided| decided.digest),
        "approval_receipt_sha256": last(Kind::QuorumMet),
        "enforcement_receipt_sha256": last(Kind::Checked),
        "effect_receipt_sha256": last(Kind::ToolAnswered).filter(|_| !was_unsent),
        "outcome": outcome,
    });
    Event { kind: Kind::Containment, by: None, payload }
}
