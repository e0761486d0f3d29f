//! Giving the gate a new signing key.

use crate::support::*;

#[tokio::test]
async fn records_paused_actions_enrolments_and_tokens_carry_over_to_a_new_key() {
    let gate = Gate::start().await;
    let invite = gate.run(&["invite", "ana"]).await.ok();
    crate::doors::inbox::Browser::new(&gate)
        .enrol(invite.split_once('#').unwrap().1, &key_of("enrolled"))
        .await
        .with(200);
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

#[tokio::test]
async fn a_retired_key_vouches_for_nothing_new_and_all_that_it_signed_goes_on() {
    let gate = Gate::start().await;
    let old_kid =
        gate.agent().get("/.well-known/jwks.json").await.with(200)["keys"][0]["kid"].as_str().unwrap().to_owned();
    crate::doors::inbox::Browser::new(&gate)
        .enrol(&crate::doors::inbox::invite(&gate, "ana").await, &key_of("enrolled"))
        .await
        .with(200);
    let token = gate.run(&["token", "create", "ben"]).await.ok();
    let (old, paused) = (gate.agent().refund("old", 5).await, gate.agent().refund("paused", 250).await);
    gate.by("ana").cast(&paused, &statement(&paused, "ana", "approve", ""), &key_of("enrolled")).await.with(200);
    gate.download("audrey", &format!("/v1/actions/{}/record", id(&old)), "record").await;
    assert!(gate.run(&["key", "retire", &old_kid]).await.error().contains("only a later key"));
    assert!(gate.run(&["key", "retire", "nonsense"]).await.error().contains("no such key"));

    gate.run(&["key", "rotate", "--out", "second.pem"]).await.ok();
    gate.write("leaked.toml", &gate.read("keyturn.toml"));
    gate.edit("listen", "signing_key = \"second.pem\"\nlisten");
    let gate = gate.restart().await;
    let said = gate.run(&["key", "retire", &old_kid]).await.ok();
    assert!(
        ["of person:ben", &key_of("enrolled").public().to_string(), id(&paused)].iter().all(|it| said.contains(it)),
        "{said}"
    );
    let mint = ["--config", "leaked.toml", "token", "create", "olga"];
    assert!(gate.run(&mint).await.error().contains("has been retired"));
    assert_eq!(gate.verify("record", &["record"]).await["kid"], old_kid);

    // Whoever also has the database can take the retirement out of it, and the gate that runs still knows.
    gate.sql("DELETE FROM gate WHERE name LIKE 'retir%'").await;
    let minted = gate.run(&["--config", "leaked.toml", "token", "create", "olga"]).await.ok();
    Client::new(&gate.url, "olga", &minted).get("/v1/me").await.assert_problem(401, "auth.required");

    Client::new(&gate.url, "ben", &token).approve(&paused).await;
    assert_is(&gate.agent().at_rest(&paused).await, "succeeded", "effect.done");
    let new = gate.agent().refund("new", 250).await;
    gate.by("ana").cast(&new, &statement(&new, "ana", "approve", ""), &key_of("enrolled")).await.with(200);
    assert_eq!(gate.audit(&[]).await["admitted"], 2);
}
