//! Giving the gate a new signing key.

use crate::support::*;

#[tokio::test]
async fn records_paused_actions_enrolments_and_tokens_carry_over_to_a_new_key() {
    let gate = Gate::start().await;
    let invite = gate.run(&["invite", "ana"]).await.ok();
    crate::inbox::Browser::new(&gate).enrol(invite.split_once('#').unwrap().1, &key_of("enrolled")).await.with(200);
    let token = gate.run(&["token", "create", "ben"]).await.ok();
    gate.agent().refund("old", 5).await;
    let paused = gate.agent().refund("paused", 250).await;
    gate.by("ana").cast(&paused, &statement(&paused, "ana", "approve", ""), &key_of("enrolled")).await.with(200);
    let old_node = if gate.is_on_postgres() { Some(gate.elsewhere().serve().await) } else { None };

    let kid = gate.run(&["key", "rotate", "--out", "second.pem"]).await.ok();
    assert!(gate.run(&["key", "rotate", "--out", "fork.pem"]).await.error().contains("already has a successor"));
    assert!(!gate.path("fork.pem").exists());
    assert_eq!(gate.agent().get("/.well-known/jwks.json").await.with(200)["keys"].as_array().unwrap().len(), 2);
    gate.edit("listen", "signing_key = \"second.pem\"\nlisten");
    std::fs::remove_file(gate.path("gate.pem")).unwrap();
    let gate = gate.restart().await;

    Client::new(&gate.url, "ben", &token).approve(&paused).await;
    assert_is(&gate.agent().at_rest(&paused).await, "succeeded", "effect.done");
    gate.download("audrey", &format!("/v1/actions/{}/record", id(&paused)), "record").await;
    assert_eq!(gate.verify("record", &["record"]).await["kid"], kid);

    let (new, other) = (gate.agent().refund("new", 250).await, old_node.as_ref().unwrap_or(&gate));
    other.by("ana").approve(&new).await;
    other.by("ben").approve(&new).await;
    assert_is(&gate.agent().at_rest(&new).await, "succeeded", "effect.done");
    assert_eq!(gate.audit(&[]).await["admitted"], 3);
}

#[tokio::test]
async fn a_row_in_the_database_adds_no_key() {
    let gate = Gate::start().await;
    let own = gate.agent().get("/.well-known/jwks.json").await.with(200);
    let (old, forger) = (own["keys"][0]["x"].as_str().unwrap(), key_of("forger"));
    let signature = forger.sign(format!("keyturn.handover.v1 {old} {}", forger.public()).as_bytes());
    let handover = json!({"key": forger.public(), "by_old": signature, "by_new": signature});
    gate.sql(&format!("INSERT INTO gate VALUES ('successor/{old}', '{handover}')")).await;
    assert_eq!(gate.restart().await.agent().get("/.well-known/jwks.json").await.with(200), own);
}
