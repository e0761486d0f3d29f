//! An approver changes an action's arguments.

use futures_util::future::join_all;

use super::standing::grant;
use crate::facts::shop::{approve_twice, show_order, with_orders};
use crate::support::*;

pub fn with_amending(project: &Project) -> &Project {
    project.set("tools.refund", "amendable = [\"amount\"]")
}

fn terms(action: &Value, person: &str, changes: Value) -> Value {
    let mut terms = statement(action, person, "", "Only one item was broken");
    (terms["type"], terms["changes"]) = (json!("keyturn.amend.v1"), changes);
    terms.as_object_mut().unwrap().remove("verdict");
    terms
}

pub async fn amend(gate: &Gate, person: &str, action: &Value, changes: Value) -> Reply {
    gate.by(person).post_signed(&format!("/v1/actions/{}/amend", id(action)), &terms(action, person, changes)).await
}

#[tokio::test]
async fn the_successor_needs_the_same_approvals_anew_and_the_agent_is_told() {
    let gate = Gate::start_with(|it| with_amending(it).set("approvals.finance", "standing = \"8h\"")).await;
    let call = json!({"tool": "refund", "arguments": {"order": "A", "amount": 250}});
    let action = gate.agent().submit("key", &call).await.with(201);
    gate.by("ben").approve(&action).await;
    let successor = amend(&gate, "ana", &action, json!({"amount": 80.5})).await.with(200);
    grant(&gate, "cleo", json!({"rules": ["large", "amendment"]})).await;
    assert_eq!(
        gate.by("ana").now(&successor).await["approval"]["needs"],
        json!([{"name": "finance", "quorum": 2, "approved_by": [], "standing_for": 28800}])
    );
    amend(&gate, "ana", &action, json!({"amount": 80.5})).await.assert_problem(409, "vote.closed");
    gate.by("cleo").vote(&action, "approve", "").await.assert_problem(409, "vote.closed");
    let last = amend(&gate, "ben", &successor, json!({"amount": 70})).await.with(200);
    assert_is(&approve_twice(&gate, &last).await, "succeeded", "effect.done");
    let [sent] = gate.tool.calls().try_into().unwrap();
    assert_eq!(sent.body, r#"{"amount":70,"order":"A"}"#);

    let repeat = gate.agent().submit("key", &call).await.with(200);
    assert_eq!((&repeat["state"], &repeat["successor"]), (&json!("superseded"), &successor["id"]));
    let again = gate.agent().request(reqwest::Method::POST, "/v1/actions?follow=true").header("Idempotency-Key", "key");
    assert_eq!(Reply::to(again.json(&call)).await.with(200)["id"], last["id"]);
    assert!(gate.agent().command(&action, "cancel").await.text().contains(id(&successor)));
    let followed = gate.agent().get(&format!("/v1/actions/{}?follow=true", id(&action))).await.with(200);
    let message = followed["message"].as_str().unwrap();
    for told in [
        "your own arguments were not sent",
        "ana changed amount from 250 to 80.5",
        "ben changed amount from 80.5 to 70",
        "Only one item",
    ] {
        assert!(followed["id"] == last["id"] && message.contains(told), "{followed}");
    }
    assert_eq!(gate.audit(&[]).await["ok"], true);

    gate.by("olga").command(&last, "erase").await.with(200);
    for erased in [&action, &successor, &last] {
        let left = format!("{} {:?}", gate.by("olga").now(erased).await, gate.by("olga").events(erased).await);
        assert!(!left.contains("Only one") && !left.contains("amount from") && !left.contains(":80.5"), "{left}");
    }
    assert_eq!(gate.audit(&[]).await["ok"], true);
}

#[tokio::test]
async fn a_change_that_is_not_in_order_leaves_the_action_as_it_was() {
    let gate = Gate::start_with(with_amending).await;
    let (action, other) = (gate.agent().refund("A", 250).await, gate.agent().refund("B", 250).await);
    for changes in [
        json!({"order": "B"}),
        json!({"amount": "80"}),
        json!({"amount": null}),
        json!({"amount": -1}),
        json!({"amount": 250.0}),
        json!({}),
    ] {
        amend(&gate, "ana", &action, changes).await.assert_problem(422, "amend.invalid");
    }
    let (path, sound) = (format!("/v1/actions/{}/amend", id(&action)), terms(&action, "ana", json!({"amount": 80})));
    for (person, status, code) in [
        ("dana", 403, "vote.ineligible"),
        ("olga", 403, "vote.ineligible"),
        ("support", 403, "vote.ineligible"),
        ("zed", 404, "action.unknown"),
    ] {
        amend(&gate, person, &action, json!({"amount": 80})).await.assert_problem(status, code);
    }
    gate.by("ana")
        .post_signed(&path, &terms(&other, "ana", json!({"amount": 80})))
        .await
        .assert_problem(409, "vote.mismatch");
    gate.by("ana").post(&path, &signed(&sound, &key_of("ben"))).await.assert_problem(403, "vote.key");
    let mut widened = signed(&sound, &key_of("ana"));
    widened["statement"]["changes"]["amount"] = json!(800);
    gate.by("ana").post(&path, &widened).await.assert_problem(403, "vote.signature");
    assert_eq!(gate.agent().now(&action).await, action);

    let raced =
        join_all(["ana", "ben", "cleo"].map(|person| amend(&gate, person, &action, json!({"amount": person.len()}))))
            .await;
    assert_eq!(raced.iter().filter(|reply| reply.status == 200).count(), 1);
}

#[tokio::test]
async fn the_successor_meets_every_check_afresh() {
    let gate = Gate::start_with(|it| with_orders(it).set("tools.refund", "amendable = [\"amount\", \"order\"]")).await;
    for order in ["A", "disputed"] {
        show_order(&gate, order, 300.0);
    }
    let changed = async |changes| amend(&gate, "ana", &gate.agent().refund("A", 250).await, changes).await.with(200);
    assert_is(&changed(json!({"amount": 301})).await, "returned", "policy.resample");
    assert_is(&changed(json!({"order": "unknown"})).await, "returned", "fact.missing");
    let disputed = changed(json!({"order": "disputed", "amount": 5})).await;
    assert_eq!(disputed["approval"]["needs"].as_array().unwrap().len(), 2, "{disputed}");
    assert!(gate.tool.calls().is_empty());
}

#[tokio::test]
async fn a_changed_call_that_a_restore_has_lost_keeps_the_first_from_being_sent() {
    let gate = Gate::start_with(with_amending).await;
    let action = gate.agent().refund("A", 250).await;
    gate.copy_database("copy").await;
    let successor = amend(&gate, "ana", &action, json!({"amount": 80})).await.with(200);
    assert_is(&approve_twice(&gate, &successor).await, "succeeded", "effect.done");
    let project = gate.kill().await;
    project.restore_database("copy").await;
    let gate = project.serve().await;
    assert_is(&gate.agent().at_rest(&action).await, "in_doubt", "effect.mismatch");
    assert_eq!(gate.tool.calls().len(), 1);
}

#[tokio::test]
async fn the_command_line_amends_and_the_config_refuses_what_cannot_be() {
    let gate = Gate::start_with(with_amending).await;
    let key = gate.run(&["key", "generate", "--out", "ana.pem"]).await.ok();
    gate.edit(&key_of("ana-phone").public().to_string(), &key);
    gate.reload().await;
    let action = gate.agent().refund("A", 250).await;
    let amend = ["amend", &id(&action)[..8], "--key", "ana.pem", "--set"];
    assert!(gate.run_as("ana", &[&amend[..], &["amount=eighty"]].concat()).await.error().contains("not JSON"));
    let said = gate.run_as("ana", &[&amend[..], &["amount=80", "--approve"]].concat()).await.ok();
    assert!(said.contains("ana changed amount from 250 to 80") && said.contains("finance: 1 of 2 ana"), "{said}");

    gate.edit("[\"amount\"]", "[\"order\"]");
    gate.reload().await;
    let other = gate.agent().refund("B", 250).await;
    let disputed = ["amend", id(&other), "--key", "ana.pem", "--set", "order=disputed", "--approve"];
    assert!(gate.run_as("ana", &disputed).await.ok().contains("finance: 0 of 2"));

    gate.edit("[\"order\"]", "[\"amuont\"]");
    assert!(gate.run(&["check"]).await.error().contains("`amount`"));
    gate.edit("[\"amuont\"]", "[]").add_to_config("[tools.shell]\nrun = \"agent\"\nschema = {}\namendable = [\"a\"]");
    assert!(gate.run(&["check"]).await.error().contains("nobody can change them"));
}

#[tokio::test]
async fn the_start_of_an_id_must_fit_one_action() {
    let gate = Gate::start().await;
    let mut ids = Vec::new();
    for order in 0..17 {
        ids.push(id(&gate.agent().refund(&order.to_string(), 0).await).to_owned());
    }
    ids.sort();
    let shared = &ids.windows(2).find(|pair| pair[0][..1] == pair[1][..1]).unwrap()[0][..1];
    assert!(gate.run_as("olga", &["show", shared]).await.error().contains("several ids begin"));
    assert!(gate.run(&["erase", shared]).await.error().contains("several ids begin"));
    assert!(gate.run_as("olga", &["show", &ids[0][..12].to_uppercase()]).await.ok().contains(&ids[0]));
    assert!(gate.run_as("zed", &["show", &ids[0][..12]]).await.error().contains("action.unknown"));
    assert!(gate.run(&["erase", &ids[0][..12]]).await.ok().contains(&ids[0]));
}

#[tokio::test]
async fn somebody_of_the_second_group_can_approve_what_they_have_changed() {
    let escalate = "escalate = { after = \"1s\", group = \"managers\" }";
    let gate = Gate::start_with(|it| {
        with_amending(it).set("approvals.finance", escalate).set("people.nobody", "groups = [\"managers\"]")
    })
    .await;
    gate.agent().refund("A", 250).await;
    let action = eventually("the escalation", async || gate.by("nobody").list("").await.pop()).await;
    let successor = amend(&gate, "nobody", &action, json!({"amount": 80})).await.with(200);
    assert_eq!(gate.by("nobody").approve(&successor).await["approval"]["needs"][0]["approved_by"], json!(["nobody"]));
}
