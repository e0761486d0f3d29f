//! Records that a dishonest gate signed. Their signatures are good, so only the verifier's own recount can fail them.

use keyturn_base::keys::Keyring;
use keyturn_base::time::Time;
use keyturn_core::events::Kind;
use keyturn_core::model::{Action, Document};
use keyturn_record::{Draft, Stream, read_events, verify};

use crate::support::*;

fn first(events: &[Draft], kind: Kind) -> usize {
    events.iter().position(|event| event.kind == kind).unwrap()
}

fn payload(events: &mut [Draft], kind: Kind) -> &mut Value {
    &mut events[first(events, kind)].payload
}

#[tokio::test]
async fn a_record_signed_by_a_trusted_key_fails_unless_its_events_bear_each_other_out() {
    let gate = Gate::start().await;
    let approved = async |order| {
        let action = gate.agent().refund(order, 250).await;
        gate.by("ana").approve(&action).await;
        gate.by("ben").approve(&action).await;
        gate.agent().at_rest(&action).await;
        let record = gate.agent().get(&format!("/v1/actions/{}/record", id(&action))).await.bytes;
        let events = read_events(&record).unwrap().into_iter();
        let events = events.map(|it| Draft { kind: Kind::named(&it.kind).unwrap(), by: None, payload: it.payload });
        (id(&action).to_owned(), events.collect::<Vec<_>>())
    };
    let ((id, mut honest), (_, mut other)) = (approved("A").await, approved("B").await);
    // The seal has the hashes of the events, and those change with their times.
    let seal = honest.pop().unwrap();
    let document = r#"{"type": "keyturn.action.v1", "deployment": "", "tenant": "", "agent": "", "task": "", "key": "", "tool": ""}"#;
    let mut action = Action::proposed(&Document::from_bytes(document.into()).unwrap(), Vec::new());
    std::sync::Arc::make_mut(&mut action.header).id = id;
    let key = key_of("forger");
    let verdict = |forge: &dyn Fn(&mut Vec<Draft>)| {
        let mut events = honest.clone();
        forge(&mut events);
        let record = Stream::default().extend(&action, b"", events, Time(0), &key);
        verify(&record, &Keyring::of(key.public())).map_or_else(|failure| failure.code, |_| "verified")
    };
    let without = |kind| verdict(&|events| drop(events.remove(first(events, kind))));
    let with = |kind, pointer: &str, value: Value| {
        verdict(&|events| *payload(events, kind).pointer_mut(pointer).unwrap() = value.clone())
    };
    let vote = first(&honest, Kind::VoteCast);

    assert_eq!(verdict(&|_| ()), "verified");
    assert_eq!(without(Kind::VoteCast), "keyturn.quorum_unmet");
    assert_eq!(without(Kind::QuorumMet), "keyturn.quorum_unmet");
    assert_eq!(verdict(&|events| events[vote + 1] = events[vote].clone()), "keyturn.quorum_unmet");
    assert_eq!(with(Kind::VoteCast, "/vote/statement/person", json!("cy")), "keyturn.vote_invalid");
    assert_eq!(with(Kind::VoteCast, "", payload(&mut other, Kind::VoteCast).clone()), "keyturn.vote_invalid");
    assert_eq!(verdict(&|events| events[vote].payload["enrolment"] = json!("a.b.c")), "keyturn.enrolment_invalid");
    assert_eq!(with(Kind::VoteCast, "/vote/statement", json!(1)), "keyturn.malformed");
    assert_eq!(with(Kind::Decided, "/decision/approvals/0/quorum", json!(1)), "keyturn.decision_invalid");
    assert_eq!(
        with(Kind::DispatchStart, "/action", payload(&mut other, Kind::DispatchStart)["action"].clone()),
        "keyturn.fence_invalid"
    );
    assert_eq!(with(Kind::ToolAnswered, "/attempt", json!(2)), "keyturn.fence_invalid");
    let receipt = Draft {
        kind: Kind::SignalReceived,
        by: None,
        payload: json!({"issuer": "fraud", "receipt": "a.b.c", "verdict": "pass", "score": 0}),
    };
    assert_eq!(verdict(&|events| events.insert(1, receipt.clone())), "keyturn.receipt_invalid");
    assert_eq!(without(Kind::Proposed), "keyturn.chain_broken");
    assert_eq!(verdict(&|events| events.push(seal.clone())), "keyturn.containment_mismatch");
}
