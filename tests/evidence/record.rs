//! The signed record, and what it protects.

use keyturn_base::digest::Digest;

use crate::support::*;

async fn save(gate: &Gate, action: &Value) -> Vec<u8> {
    std::fs::write(gate.path("jwks.json"), gate.agent().get("/.well-known/jwks.json").await.bytes).unwrap();
    let record = gate.agent().get(&format!("/v1/actions/{}/record", id(action))).await.bytes;
    std::fs::write(gate.path("record.cbor"), &record).unwrap();
    record
}

async fn verify(gate: &Gate) -> Output {
    gate.run(&["verify", "record.cbor", "--jwks", "jwks.json"]).await
}

#[tokio::test]
async fn every_ending_has_a_sealed_record_that_verifies() {
    let gate = Gate::start().await;
    let agent = gate.agent();
    let (approved, rejected, cancelled) =
        (agent.refund("1", 250).await, agent.refund("2", 250).await, agent.refund("3", 250).await);
    save(&gate, &approved).await;
    assert!(verify(&gate).await.ok().contains("not sealed"));
    gate.by("ana").approve(&approved).await;
    gate.by("ben").approve(&approved).await;
    agent.at_rest(&approved).await;
    gate.by("ana").vote(&rejected, "reject", "").await.with(200);
    agent.command(&cancelled, "cancel").await.with(200);
    gate.tool.will([Move::Decline(400)]);

    for (action, dispatches, containment) in [
        (approved, &["dispatch.start", "dispatch.end"][..], "PASS"),
        (agent.refund("4", 5).await, &["dispatch.start", "dispatch.end"], "UNVERIFIED"),
        (
            agent.propose(&json!({"tool": "lookup", "arguments": {"order": "A"}})).await,
            &["dispatch.start", "dispatch.end"],
            "UNVERIFIED",
        ),
        (agent.refund("5", 9000).await, &["dispatch.rejected"], "PASS"),
        (agent.propose(&json!({"tool": "unknown", "arguments": {}})).await, &["dispatch.rejected"], "PASS"),
        (rejected, &["dispatch.rejected"], "PASS"),
        (cancelled, &["dispatch.rejected"], "PASS"),
    ] {
        let (action, events) = (agent.now(&action).await, agent.events(&action).await);
        save(&gate, &action).await;
        assert!(verify(&gate).await.ok().contains(&format!("ended as {}", action["state"].as_str().unwrap())));
        let lifecycle: Vec<_> =
            events.iter().filter(|event| event["type"].as_str().unwrap().starts_with("dispatch.")).collect();
        assert_eq!(lifecycle.iter().map(|event| &event["type"]).collect::<Vec<_>>(), dispatches);
        assert_eq!(lifecycle.last().unwrap()["payload"]["code"], action["code"]);
        let claims_success = agent.recorded(&action, "outcome.recorded").await[0]["result"] == "success";
        assert_eq!(claims_success, action["result"]["verified"] == true);

        let last = events.last().unwrap();
        assert_eq!((&last["type"], &last["payload"]["outcome"]), (&json!("containment.recorded"), &json!(containment)));
        assert_eq!(
            (&last["payload"]["action_sha256"], &last["payload"]["decision_sha256"]),
            (&action["digest"], &action["decision"]["digest"])
        );
        let (salt, plain) =
            (action["document"]["salt"].as_str().unwrap(), Digest::of_json(&action["document"]["arguments"]));
        assert_eq!(last["payload"]["arguments_sha256"], json!(Digest::of(format!("{salt}{plain}"))));
    }
}

#[tokio::test]
async fn votes_and_the_decision_are_recorded_whole_and_arguments_only_as_hashes() {
    let gate = Gate::start().await;
    let action = gate.agent().refund("private-order", 250).await;
    gate.by("ana").approve(&action).await;
    gate.by("ben").approve(&action).await;
    gate.agent().at_rest(&action).await;
    let decision = &gate.agent().recorded(&action, "decision.made").await[0]["decision"];
    assert_eq!(json!(Digest::of_json(decision)), action["decision"]["digest"]);
    let vote = gate.agent().recorded(&action, "vote.cast").await[1]["vote"].clone();
    assert_eq!(vote["statement"], statement(&action, "ben", "approve", ""));
    let vote: keyturn_core::model::Vote = serde_json::from_value(vote).unwrap();
    assert!(vote.proof.verifies(&vote.statement.canonical(), None));
    let record = String::from_utf8_lossy(&save(&gate, &action).await).into_owned();
    assert!(!record.contains("private-order") && !record.contains(Project::SECRET));
}

#[tokio::test]
async fn a_changed_record_or_another_key_fails_with_its_code() {
    let gate = Gate::start().await;
    let record = save(&gate, &gate.agent().refund("A", 5).await).await;
    let code = |output: Output| (output.code, output.out.split(' ').next().unwrap().to_owned());
    let own = hex::encode(keyturn_identity::key_file::read(&gate.path("gate.pem")).unwrap().public().0);
    gate.run(&["verify", "record.cbor", "--key", &own]).await.ok();
    let stranger = hex::encode(key_of("stranger").public().0);
    assert_eq!(
        code(gate.run(&["verify", "record.cbor", "--key", &stranger]).await),
        (1, "sign.signature_invalid".into())
    );
    assert_eq!(code(gate.run(&["verify", "record.cbor"]).await), (1, "sign.unknown_key".into()));

    let mut edited = record.clone();
    edited[record.windows(5).position(|window| window == b"ALLOW").unwrap()] = b'B';
    for (bytes, expected) in [(&edited[..], "record.root_mismatch"), (&record[..record.len() - 1], "record.decode")] {
        std::fs::write(gate.path("record.cbor"), bytes).unwrap();
        assert_eq!(code(verify(&gate).await), (1, expected.into()));
    }
    let keys = keyturn_base::keys::Keyring::from_jwks(&serde_json::from_str(&gate.read("jwks.json")).unwrap()).unwrap();
    for at in (0..record.len()).step_by(7) {
        let mut flipped = record.clone();
        flipped[at] ^= 1 << (at % 8);
        assert!(keyturn_record::verify(&flipped, &keys).is_err(), "byte {at}");
    }
}

#[tokio::test]
async fn no_edit_of_the_database_stands_in_for_a_vote_or_gets_signed() {
    let gate = Gate::start().await;
    let bystander = gate.agent().refund("B", 250).await;
    let replace = |bytes: &[u8], from: &str, to: &str| {
        let text = str::from_utf8(bytes).unwrap();
        assert!(text.contains(from));
        text.replace(from, to).into_bytes()
    };
    for edit in ["quorum", "state", "amount", "record", "all"] {
        let action = gate.agent().refund("A", 250).await;
        let (mut body, other) = (gate.body(id(&action)).await, gate.body(id(&bystander)).await);
        let document = |action: &Value| keyturn_base::canonical::to_string(&action["document"]).into_bytes();
        match edit {
            "quorum" => body.state = replace(&body.state, "\"quorum\":2", "\"quorum\":1").into(),
            "state" => body.state = replace(&body.state, "awaiting_approval", "ready").into(),
            "amount" => gate.set_document(id(&action), &replace(&document(&action), ":250", ":950")).await,
            "record" => body.record = other.record,
            _ => {
                body = other;
                gate.set_document(id(&action), &document(&bystander)).await;
            }
        }
        gate.set_body(id(&action), body).await;
        gate.sql(&format!("UPDATE actions SET due_at = 0 WHERE id = '{}'", id(&action))).await;
        gate.by("ana").vote(&action, "approve", "").await.assert_problem(500, "record.invalid");
        gate.by("olga").command(&action, "resume").await.assert_problem(500, "record.invalid");
    }
    let gate = gate.restart().await;
    gate.await_log(0, "could not be stepped").await;
    assert!(gate.tool.calls().is_empty());
    let expiring = gate
        .agent()
        .propose(&json!({"tool": "refund", "arguments": {"order": "C", "amount": 250}, "expires_in": 0.2}))
        .await;
    assert_is(&gate.agent().at_rest(&expiring).await, "expired", "action.expired");
}
