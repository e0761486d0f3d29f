//! The kill switch, the brake that demands approval, and the repeat breaker.

use std::collections::HashSet;
use std::time::Duration;

use futures_util::future::join_all;
use keyturn_store::clock;

use crate::support::*;

pub async fn set(gate: &Gate, mut terms: Value) -> Value {
    terms["reason"] = "an incident".into();
    terms["outcome"] = if terms.get("approval").is_some() { "REQUIRE_APPROVAL" } else { "BLOCK" }.into();
    gate.by("olga").post("/v1/brakes", &terms).await.with(201)
}

async fn lift(gate: &Gate, name: &str, brake: &Value) -> Reply {
    Reply::to(gate.by(name).request(reqwest::Method::DELETE, &format!("/v1/brakes/{}", id(brake)))).await
}

#[tokio::test]
async fn a_kill_switch_blocks_exactly_its_scope() {
    let gate = Gate::start().await;
    let calls =
        [("support", "refund", "t"), ("support", "lookup", "u"), ("other", "refund", "u"), ("foreign", "refund", "t")];
    for (scope, expected) in [
        (json!({}), [true, true, true, false]),
        (json!({"agent": "other"}), [false, false, true, false]),
        (json!({"tool": "ref*"}), [true, false, true, false]),
        (json!({"task": "u"}), [false, true, true, false]),
        (json!({"agent": "support", "task": "u"}), [false, true, false, false]),
    ] {
        let brake = set(&gate, scope.clone()).await;
        for ((agent, tool, task), is_blocked) in calls.into_iter().zip(expected) {
            let action = gate
                .by(agent)
                .propose(&json!({"tool": tool, "task": task, "arguments": {"order": "A", "amount": 5}}))
                .await;
            assert_eq!(
                action["code"],
                if is_blocked { "brake.engaged" } else { "effect.done" },
                "{scope} {agent} {tool}"
            );
        }
        lift(&gate, "olga", &brake).await.with(200);
    }
}

#[tokio::test]
async fn a_waiting_action_takes_votes_is_held_across_a_restart_and_runs_once_lifted() {
    let gate = Gate::start().await;
    let action = gate.agent().refund("A", 250).await;
    let brake = set(&gate, json!({})).await;
    gate.by("ana").approve(&action).await;
    assert_is(&gate.by("ben").approve(&action).await, "ready", "brake.holding");

    let gate = gate.restart().await;
    assert_is(&gate.by("olga").command(&action, "resume").await.with(200), "ready", "brake.holding");
    assert_eq!(gate.by("audrey").get("/v1/brakes").await.with(200)["items"][0]["id"], brake["id"]);
    assert!(gate.tool.calls().is_empty());
    lift(&gate, "zed", &brake).await.assert_problem(404, "brake.unknown");
    lift(&gate, "audrey", &brake).await.assert_problem(403, "auth.forbidden");
    lift(&gate, "olga", &brake).await.with(200);
    assert_is(&gate.agent().at_rest(&action).await, "succeeded", "effect.done");
}

#[tokio::test]
async fn a_brake_ends_at_its_time() {
    let gate = Gate::start().await;
    let action = gate.agent().refund("disputed", 5).await;
    let until = clock::now() + Duration::from_secs(2);
    set(&gate, json!({"until": until})).await;
    gate.by("ben").approve(&action).await;
    let done = gate.agent().at_rest(&action).await;
    assert!(
        done["state"] == "succeeded" && done["updated_at"].as_str().unwrap() >= until.to_string().as_str(),
        "{done}"
    );
    assert_eq!(gate.by("olga").get("/v1/brakes").await.with(200)["items"], json!([]));
}

#[tokio::test]
async fn cancel_pending_cancels_what_waits_in_its_scope() {
    let gate = Gate::start().await;
    let waiting = join_all((0..40).map(async |_| gate.agent().refund("A", 250).await)).await;
    let other = gate.by("other").refund("A", 250).await;
    set(&gate, json!({"agent": "support", "cancel_pending": true})).await;
    assert_eq!(gate.agent().list("state=cancelled").await.len(), waiting.len());
    assert_is(&gate.by("other").now(&other).await, "awaiting_approval", "approval.required");
}

#[tokio::test]
async fn an_approval_brake_adds_its_rule_to_new_and_waiting_actions_for_good() {
    let gate = Gate::start().await;
    let waiting = gate.agent().refund("A", 250).await;
    let brake = set(&gate, json!({"approval": "legal"})).await;
    let (new, tightened) = (gate.agent().refund("B", 5).await, gate.agent().now(&waiting).await);
    assert_eq!(new["approval"]["needs"], json!([{"name": "legal", "quorum": 1, "approved_by": []}]));
    assert_eq!(tightened["approval"]["needs"][1]["name"], "legal");
    assert_is(&gate.agent().refund("C", 9000).await, "blocked", "policy.denied");
    gate.by("ben").approve(&new).await;
    assert_is(&gate.agent().at_rest(&new).await, "succeeded", "effect.done");

    lift(&gate, "olga", &brake).await.with(200);
    gate.by("ana").approve(&tightened).await;
    assert_is(&gate.by("cleo").approve(&tightened).await, "awaiting_approval", "approval.required");
}

#[tokio::test]
async fn nothing_is_armed_after_a_kill_switch_has_answered() {
    let gate = Gate::start().await;
    let keys =
        || gate.tool.calls().iter().map(|call| call.header("idempotency-key").to_owned()).collect::<HashSet<_>>();
    let client = async |_| while gate.agent().refund("A", 5).await["code"] != "brake.engaged" {};
    let operator = async {
        gate.tool.await_calls(40).await;
        let brake = set(&gate, json!({})).await;
        let in_flight = brake["in_flight"].as_array().unwrap().iter().map(|id| id.as_str().unwrap().to_owned());
        in_flight.chain(keys()).collect::<HashSet<_>>()
    };
    let (_, accounted_for) = tokio::join!(join_all((0..16).map(client)), operator);
    assert_eq!(keys(), accounted_for);
}

#[tokio::test]
async fn nothing_is_sent_again_under_a_brake() {
    let gate = Gate::start_with(|it| it.set("tools.refund", "idempotent_for = \"1h\"")).await;
    gate.tool.will([Move::Say(429, ("retry-after", "200"), String::new()), Move::Hold { acts: false }]);
    let retrying = gate.agent().start_refund("A", 5).await;
    gate.agent().once(&retrying, "state", "ready").await;
    let held = gate.agent().start_refund("B", 5).await;
    gate.tool.await_calls(2).await;
    let brake = set(&gate, json!({"tool": "refund"})).await;
    assert_eq!(brake["in_flight"], json!([held["id"]]));

    let gate = gate.restart().await;
    assert_is(&gate.agent().at_rest(&held).await, "in_doubt", "effect.unknown");
    assert!(gate.run_as("olga", &["list", "--stuck"]).await.ok().contains("`keyturn brake lift` sends it again"));
    gate.by("olga").command(&held, "resume").await.with(200);
    assert_is(&gate.by("olga").command(&retrying, "resume").await.with(200), "ready", "brake.holding");
    gate.tool.await_readbacks(3).await;
    assert_eq!(gate.tool.calls().len(), 2);

    lift(&gate, "olga", &brake).await.with(200);
    for action in [&retrying, &held] {
        gate.agent().once(action, "state", "succeeded").await;
    }
}

#[tokio::test]
async fn a_brake_that_would_do_nothing_is_refused() {
    let gate = Gate::start().await;
    let terms = |name: &str, value: Value| json!({"outcome": "BLOCK", "reason": "r", name: value});
    for bad in [
        terms("agent", json!("suport")),
        terms("agent", json!("foreign")),
        terms("tool", json!("refnd")),
        terms("task", json!("ticket-1 ")),
        terms("outcome", json!("ALLOW")),
        terms("outcome", json!("REQUIRE_APPROVAL")),
        terms("approval", json!("finance")),
        terms("until", json!("2001-01-01T00:00:00Z")),
        terms("until", json!("9999-12-31T23:59:59-05:00")),
        terms("reason", json!("")),
        terms("agnet", json!("support")),
    ] {
        gate.by("olga").post("/v1/brakes", &bad).await.assert_problem(400, "request.invalid");
    }
    let another_tenants = json!({"outcome": "REQUIRE_APPROVAL", "approval": "legal", "reason": "r"});
    gate.by("zed").post("/v1/brakes", &another_tenants).await.assert_problem(400, "request.invalid");
    for name in ["support", "ana", "audrey"] {
        gate.by(name).post("/v1/brakes", &terms("task", json!("t"))).await.assert_problem(403, "auth.forbidden");
    }
    gate.agent().get("/v1/brakes").await.assert_problem(403, "auth.forbidden");
}

#[tokio::test]
async fn the_repeat_breaker_trips_on_one_call_in_a_row_and_survives_a_restart() {
    let gate = Gate::start_with(|it| it.edit("repeat_limit = 1000", "repeat_limit = 2")).await;
    let code = async |gate: &Gate, tool: &str, task: &str, amount: u32| {
        gate.agent().propose(&json!({"tool": tool, "task": task, "arguments": {"order": "A", "amount": amount}})).await
            ["code"]
            .clone()
    };
    for tool in ["refund", "lookup", "lookup", "lookup", "refund"] {
        assert_eq!(code(&gate, tool, "t", 5).await, "effect.done");
    }
    let gate = gate.restart().await;
    assert_eq!(code(&gate, "refund", "t", 5).await, "brake.repeat");
    for (task, amount) in [("u", 5), ("t", 6), ("t", 5)] {
        assert_eq!(code(&gate, "refund", task, amount).await, "effect.done");
    }
}

#[tokio::test]
async fn an_operator_brakes_from_a_terminal() {
    let gate = Gate::start().await;
    let printed = gate
        .run_as("olga", &["brake", "set", "--tool", "refund", "--until", "1h", "--reason", "fraud", "--json"])
        .await
        .ok();
    assert_is(&gate.agent().refund("A", 5).await, "blocked", "brake.engaged");
    assert!(gate.run_as("olga", &["brake", "list"]).await.ok().contains("tool refund"));
    gate.run_as("olga", &["brake", "lift", id(&serde_json::from_str(&printed).unwrap())]).await.ok();
    assert_is(&gate.agent().refund("A", 5).await, "succeeded", "effect.done");

    gate.run_as("olga", &["brake", "set", "--approval", "legal", "--reason", "audit"]).await.ok();
    let waiting = gate.agent().refund("B", 5).await;
    assert_eq!(waiting["approval"]["needs"], json!([{"name": "legal", "quorum": 1, "approved_by": []}]));
    gate.run_as("olga", &["brake", "set", "--cancel-pending", "--reason", "fraud"]).await.ok();
    assert_is(&gate.agent().now(&waiting).await, "cancelled", "action.cancelled");
}
