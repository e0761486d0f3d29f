//! Approvals that are given in advance.

use std::time::Duration;

use futures_util::future::join_all;

use super::stages::in_stages;
use crate::containment::budgets::budget;
use crate::facts::shop::{count, lookups, show_order, with_orders};
use crate::support::*;

const PATH: &str = "/v1/standing";

/// A large refund needs one of finance, who may say so in advance.
pub fn with_standing(project: &Project) -> &Project {
    project.edit("quorum = 2", "quorum = 1\nstanding = \"8h\"")
}

fn in_minutes(minutes: u64) -> String {
    (keyturn_store::now() + Duration::from_secs(60 * minutes)).to_string()
}

/// For five large refunds in any task, unless `changes` says otherwise.
pub async fn terms(gate: &Gate, person: &str, changes: Value) -> Value {
    let sha256 = gate.by("other").refund("to learn the tool's hash", 0).await["document"]["tool_sha256"].take();
    let mut terms = json!({
        "type": "keyturn.standing.v1", "deployment": "test", "person": person, "approval": "finance", "agent": "support",
        "task": null, "tool": "refund", "tool_sha256": sha256, "rules": ["large"], "same": {}, "max_uses": 5,
        "max_cost": null, "expires_at": in_minutes(60),
    });
    terms.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    terms
}

pub async fn grant(gate: &Gate, person: &str, changes: Value) -> Value {
    gate.by(person).post_signed(PATH, &terms(gate, person, changes).await).await.with(201)
}

async fn in_force(gate: &Gate, reader: &str) -> Vec<Value> {
    gate.by(reader).get(PATH).await.with(200)["items"].as_array().unwrap().clone()
}

async fn is_covered(gate: &Gate, amount: impl Into<Value>) -> bool {
    let action = gate.agent().refund("A", amount).await;
    assert!(["succeeded", "awaiting_approval"].contains(&action["state"].as_str().unwrap()), "{action}");
    if action["state"] != "succeeded" {
        gate.agent().command(&action, "cancel").await.with(200);
    }
    action["state"] == "succeeded"
}

#[tokio::test]
async fn it_covers_just_what_was_signed_and_says_whose_it_is() {
    let gate = Gate::start_with(with_standing).await;
    let same = json!({"customer": 3544790567247868102_u64, "rate": 0.5, "to": null});
    let granted = grant(&gate, "ana", json!({"task": "t-7", "same": same})).await;
    let call = |task: &str, more: Value| {
        let mut arguments = json!({"order": "A", "amount": 250, "customer": 3544790567247868102_u64, "rate": 0.5});
        arguments.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        json!({"tool": "refund", "task": task, "arguments": arguments})
    };
    for (agent, other) in [
        ("other", call("t-7", json!({}))),
        ("support", call("t-8", json!({}))),
        ("support", call("t-7", json!({"customer": 3544790567247868103_u64}))),
        ("support", call("t-7", json!({"to": "eve"}))),
        ("support", call("t-7", json!({"order": "disputed"}))),
        ("support", call("t-7", json!({"memo": "pay\u{202e}me"}))),
    ] {
        let action = gate.by(agent).propose(&other).await;
        assert!(
            action["approval"]["needs"].as_array().unwrap().iter().all(|it| it["approved_by"] == json!([])),
            "{action}"
        );
    }
    let action = gate.agent().propose(&call("t-7", json!({}))).await;
    assert_is(&action, "succeeded", "effect.done");
    assert_eq!(action["approval"]["needs"][0]["standing"], json!({"ana": granted["id"]}));
    assert!(action["message"].as_str().unwrap().contains("standing approval by ana"));
    let listed = in_force(&gate, "ana").await;
    assert_eq!((&listed[0]["uses"], &listed[0]["spent"], &listed[0]["same"]), (&json!(1), &json!(250), &same));
    assert!(
        in_force(&gate, "olga").await == listed
            && in_force(&gate, "ben").await.is_empty()
            && in_force(&gate, "zed").await.is_empty()
    );
    gate.agent().get(PATH).await.assert_problem(403, "auth.forbidden");
    assert_eq!(gate.audit(&[]).await["ok"], true);

    gate.by("olga").command(&action, "erase").await.with(200);
    assert!(!format!("{:?}", gate.by("olga").events(&action).await).contains("3544790567247868102"));
    assert_eq!(gate.audit(&[]).await["ok"], true);
}

#[tokio::test]
async fn a_statement_that_is_not_in_order_grants_nothing() {
    let gate = Gate::start_with(with_standing).await;
    for (person, changes, status, code) in [
        ("ana", json!({"expires_at": in_minutes(8 * 60 + 1)}), 403, "standing.refused"),
        ("ben", json!({"approval": "legal"}), 403, "standing.refused"),
        ("ana", json!({"agent": "foreign"}), 403, "standing.refused"),
        ("zed", json!({}), 403, "standing.refused"),
        ("ana", json!({"expires_at": "2020-01-01T00:00:00Z"}), 409, "standing.ended"),
        ("ana", json!({"deployment": "other"}), 409, "vote.mismatch"),
        ("ana", json!({"tool_sha256": "0".repeat(64)}), 409, "vote.mismatch"),
        ("ana", json!({"person": "ben"}), 403, "vote.ineligible"),
        ("dana", json!({}), 403, "vote.ineligible"),
        ("olga", json!({}), 403, "vote.ineligible"),
        ("ana", json!({"max_uses": 0}), 400, "vote.malformed"),
        ("ana", json!({"max_cost": -1}), 400, "vote.malformed"),
        ("ana", json!({"task": ""}), 400, "vote.malformed"),
        ("ana", json!({"type": "keyturn.vote.v1"}), 400, "vote.malformed"),
        ("ana", json!({"max_use": 1}), 400, "vote.malformed"),
        ("ana", json!({"same": {"memo": "x".repeat(9000)}}), 400, "vote.malformed"),
        ("support", json!({}), 403, "auth.forbidden"),
    ] {
        gate.by(person).post_signed(PATH, &terms(&gate, person, changes).await).await.assert_problem(status, code);
    }
    let sound = terms(&gate, "ana", json!({})).await;
    gate.by("ana").post(PATH, &signed(&sound, &key_of("ben"))).await.assert_problem(403, "vote.key");
    let mut widened = signed(&sound, &key_of("ana"));
    widened["statement"]["max_uses"] = json!(500);
    gate.by("ana").post(PATH, &widened).await.assert_problem(403, "vote.signature");
    assert!(in_force(&gate, "olga").await.is_empty() && !is_covered(&gate, 250).await);
}

#[tokio::test]
async fn past_its_uses_or_its_cost_people_are_asked_and_a_repeat_revives_nothing() {
    let gate = Gate::start_with(with_standing).await;
    let statement = terms(&gate, "ana", json!({"max_uses": 3, "max_cost": 750.5})).await;
    let granted = gate.by("ana").post_signed(PATH, &statement).await.with(201);
    gate.tool.will([Move::Say(429, ("retry-after", "0"), String::new())]);
    assert!(is_covered(&gate, 250).await);
    assert_eq!(gate.by("ana").post_signed(PATH, &statement).await.with(200), granted);
    let gate = gate.restart().await;
    assert!(!is_covered(&gate, 500.51).await && is_covered(&gate, 299).await && is_covered(&gate, 201.5).await);
    gate.by("ana").post_signed(PATH, &statement).await.assert_problem(409, "standing.ended");
    assert!(in_force(&gate, "ana").await.is_empty() && !is_covered(&gate, 201).await);
    assert_eq!(gate.audit(&[]).await["ok"], true);
}

#[tokio::test]
async fn it_covers_those_that_wait_oldest_first_on_fresh_facts() {
    let gate = Gate::start_with(|it| with_orders(with_standing(it))).await;
    let mut waiting = Vec::new();
    for order in ["A", "B", "C"] {
        show_order(&gate, order, 300.0);
        waiting.push(gate.agent().refund(order, 250).await);
    }
    show_order(&gate, "A", 100.0);
    let statement = terms(&gate, "ana", json!({"max_uses": 1})).await;
    let before = lookups(&gate);
    gate.by("ana").post_signed(PATH, &statement).await.with(201);
    assert_is(&gate.agent().at_rest(&waiting[0]).await, "returned", "policy.resample");
    assert_is(&gate.agent().at_rest(&waiting[1]).await, "succeeded", "effect.done");
    assert_eq!(gate.agent().now(&waiting[2]).await["approval"]["needs"][0]["approved_by"], json!([]));
    assert!(lookups(&gate) >= before + 2 && gate.tool.calls().len() == 1);
}

#[tokio::test]
async fn it_ends_by_revocation_with_its_key_with_the_right_to_approve_and_at_a_restore() {
    let gate = Gate::start_with(with_standing).await;
    let path = format!("{PATH}/{}", id(&grant(&gate, "ana", json!({})).await));
    let hold = gate.by("olga").post("/v1/brakes", &json!({"outcome": "HOLD", "reason": "wait"})).await.with(201);
    let held = gate.agent().refund("held", 250).await;
    assert_is(&held, "ready", "brake.holding");
    for stranger in ["ben", "audrey", "zed"] {
        gate.by(stranger).delete(&path).await.assert_problem(404, "standing.unknown");
    }
    gate.copy_database("before").await;
    for revoker in ["olga", "ana"] {
        gate.by(revoker).delete(&path).await.with(200);
    }
    gate.by("olga").delete(&format!("/v1/brakes/{}", id(&hold))).await.with(200);
    assert_eq!(
        gate.agent().once(&held, "state", "awaiting_approval").await["approval"]["lapsed"][0]["code"],
        "standing.ended"
    );
    gate.agent().command(&held, "cancel").await.with(200);

    grant(&gate, "ben", json!({})).await;
    gate.run(&["key", "revoke", "ben"]).await.ok();
    grant(&gate, "cleo", json!({})).await;
    gate.edit("groups = [\"finance\"] # cleo's", "# none");
    gate.reload().await;
    let count = "SELECT count(*) FROM shared_state WHERE key LIKE 'standing/%'";
    eventually("their end", async || (gate.number(count).await == 0).then_some(())).await;
    gate.edit("# none", "groups = [\"finance\"]");
    gate.reload().await;
    assert!(in_force(&gate, "olga").await.is_empty() && !is_covered(&gate, 250).await);

    let project = gate.kill().await;
    project.restore_database("before").await;
    assert!(in_force(&project.serve().await, "olga").await.is_empty());
}

#[tokio::test]
async fn a_row_that_is_put_back_or_edited_approves_nothing() {
    let gate = Gate::start_with(with_standing).await;
    let granted = grant(&gate, "ana", json!({"max_uses": 1, "max_cost": 300})).await;
    gate.sql("INSERT INTO shared_state SELECT 'kept', value FROM shared_state WHERE key LIKE 'standing/%'").await;
    gate.sql("UPDATE shared_state SET value = replace(value, ':300,', ':900,') WHERE key LIKE 'standing/%'").await;
    assert!(!is_covered(&gate, 800).await);
    gate.by("ana").delete(&format!("{PATH}/{}", id(&granted))).await.with(200);
    gate.sql("UPDATE shared_state SET key = 'standing/default/support/refund/' WHERE key = 'kept'").await;
    assert!(!is_covered(&gate, 250).await);
}

#[tokio::test]
async fn it_answers_no_brake_and_no_budget_even_where_it_names_them() {
    let terms = format!("{}\napproval = \"finance\"", budget("600", "agent"));
    let gate = Gate::start_with(|it| with_standing(it).add_to_config(&terms)).await;
    let brake = json!({"outcome": "REQUIRE_APPROVAL", "approval": "finance", "reason": "look"});
    let brake = gate.by("olga").post("/v1/brakes", &brake).await.with(201);
    grant(&gate, "ana", json!({"rules": ["large", "budget:refunds", format!("brake:{}", id(&brake))]})).await;
    assert!(!is_covered(&gate, 250).await);
    gate.by("olga").delete(&format!("/v1/brakes/{}", id(&brake))).await.with(200);
    assert!(is_covered(&gate, 400).await && !is_covered(&gate, 250).await);
}

#[tokio::test]
async fn it_is_one_persons_approval_in_one_stage() {
    let gate = Gate::start_with(|it| in_stages(it).set("approvals.finance", "standing = \"1h\"")).await;
    for person in ["ana", "ben"] {
        grant(&gate, person, json!({"expires_at": in_minutes(30)})).await;
    }
    let action = gate.agent().refund("A", 250).await;
    assert_eq!(action["approval"]["needs"][1]["approved_by"], json!([]));
    assert_eq!(gate.by("ben").approve(&action).await["approval"]["needs"][1]["approved_by"], json!(["ana"]));
    assert_is(&gate.by("cleo").approve_and_wait(&action, "60").await.with(200), "succeeded", "effect.done");
    let other = gate.agent().refund("B", 250).await;
    assert_is(&gate.by("olga").approve_and_wait(&other, "60").await.with(200), "succeeded", "effect.done");
    assert_eq!(
        (&in_force(&gate, "ana").await[0]["uses"], &in_force(&gate, "ben").await[0]["uses"]),
        (&json!(2), &json!(1))
    );
    assert_eq!(gate.audit(&[]).await["ok"], true);
}

async fn race(nodes: usize) {
    let project = Project::new();
    assert!(nodes == 1 || project.is_on_postgres(), "set KEYTURN_TEST_POSTGRES");
    with_standing(&project).set("agents.support", "max_pending = 1000\nrate_per_minute = 1000");
    let gates = join_all((0..nodes).map(|_| project.clone().serve())).await;
    grant(&gates[0], "ana", json!({"max_uses": 7})).await;
    grant(&gates[0], "ben", json!({"max_uses": 100, "max_cost": 1100})).await;
    let agents: Vec<_> = gates.iter().map(Gate::agent).collect();
    let orders: Vec<_> = (0..200).map(|order| order.to_string()).collect();
    let actions =
        join_all(orders.iter().zip(agents.iter().cycle()).map(|(order, agent)| agent.refund(order, 250))).await;
    assert_eq!((count(&actions, "effect.done"), count(&actions, "approval.required")), (11, 189));
    assert_eq!(project.tool.calls().len(), 11);
}

#[tokio::test]
async fn its_limits_hold_in_a_race() {
    race(1).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn its_limits_hold_in_a_race_on_two_postgres_nodes() {
    race(2).await;
}

#[tokio::test]
async fn the_command_line_grants_lists_and_revokes_by_the_start_of_an_id() {
    let gate = Gate::start_with(with_standing).await;
    let key = gate.run(&["key", "generate", "--out", "ana.pem"]).await.ok();
    gate.edit(&key_of("ana-phone").public().to_string(), &key);
    gate.reload().await;
    let action = gate.agent().refund("A", 250).await;
    let too_long = ["approve", id(&action), "--key", "ana.pem", "--standing", "--for", "9h"];
    assert!(gate.run_as("ana", &too_long).await.error().contains("at most --for 8h"));
    let flags = ["--standing", "--uses", "2", "--for", "10m", "--same", "order", "--max-cost", "900"];
    let said =
        gate.run_as("ana", &[&["approve", &id(&action)[..7], "--key", "ana.pem"], &flags[..]].concat()).await.ok();
    assert!(said.contains("2 more uses"), "{said}");
    assert!(is_covered(&gate, 300).await);
    assert_eq!(gate.agent().refund("B", 250).await["state"], "awaiting_approval");
    let listed = gate.run_as("ana", &["standing", "list"]).await.ok();
    assert!(
        listed.contains("1 of 2") && listed.contains("300 of 900") && listed.contains(r#"{"order":"A"}"#),
        "{listed}"
    );
    assert!(gate.run_as("ana", &["list"]).await.ok().contains("Refund 300 EUR on order A"));
    let granted = in_force(&gate, "ana").await.remove(0);
    assert!(gate.run_as("ana", &["standing", "revoke", &id(&granted)[..5]]).await.ok().contains(id(&granted)));
    assert!(!is_covered(&gate, 250).await);
}

#[tokio::test]
async fn one_from_the_second_group_counts_once_that_is_asked() {
    let escalate = "escalate = { after = \"1s\", group = \"managers\" }";
    let gate = Gate::start_with(|it| {
        with_standing(it).set("approvals.finance", escalate).set("people.nobody", "groups = [\"managers\"]")
    })
    .await;
    let granted = grant(&gate, "nobody", json!({"same": {"order": "kim-4471"}})).await;
    let action = gate.agent().refund("kim-4471", 250).await;
    assert_is(&action, "awaiting_approval", "approval.required");
    assert_is(&gate.agent().at_rest(&action).await, "succeeded", "effect.done");
    assert!(gate.run(&["erase", "--matching", "kim-4471"]).await.ok().contains(id(&granted)));
}
