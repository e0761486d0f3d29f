//! DEFER: routes, their windows and successors.

use std::time::Duration;

use keyturn_store::clock;

use crate::support::*;

const DEFER: &str = r#"@id("later") @outcome("defer") @route("office") @message("Not at night.")
    forbid (principal, action == Action::"refund", resource);"#;
/// Open for one minute in 28 years.
const CLOSED: &str = "0 0 29 2 */7";
const OPEN: &str = "* * * * *";

async fn gate_with_window(window: &str) -> Gate {
    Gate::start_with(|it| it.add_to_config(&format!("[routes.office]\nwindow = \"{window}\"")).add_rule(DEFER)).await
}

async fn followed(gate: &Gate, action: &Value, wait: u32) -> Value {
    gate.agent().get(&format!("/v1/actions/{}?follow=true&wait={wait}", id(action))).await.with(200)
}

#[tokio::test]
async fn an_operator_releases_a_deferral_to_a_successor_with_a_new_digest() {
    let gate = Gate::start_with(|it| it.add_to_config("[routes.office]").add_rule(DEFER)).await;
    let deferred = gate.agent().refund("A", 5).await;
    assert_is(&deferred, "deferred", "policy.deferred");
    assert_eq!(
        (&deferred["decision"]["outcome"], &deferred["decision"]["rules"]),
        (&json!("DEFER"), &json!(["later"]))
    );

    let gate = gate.restart().await;
    gate.agent().command(&deferred, "resume").await.assert_problem(403, "auth.forbidden");
    assert!(gate.tool.calls().is_empty());
    let superseded = gate.by("olga").command(&deferred, "resume").await.with(200);
    assert_is(&superseded, "superseded", "action.superseded");
    assert_eq!((&superseded["final"], &superseded["class"]), (&json!(true), &json!("waiting")));

    let successor = followed(&gate, &deferred, 60).await;
    assert_is(&successor, "succeeded", "effect.done");
    assert_eq!((&successor["id"], &successor["expires_at"]), (&superseded["successor"], &deferred["expires_at"]));
    assert_eq!(successor["document"]["parent"], json!({"digest": deferred["digest"], "route": "office"}));
    assert!(
        successor["digest"] != deferred["digest"]
            && successor["document"]["key"].as_str().unwrap().starts_with("keyturn:")
    );
    assert_eq!(gate.agent().recorded(&deferred, "dispatch.rejected").await[0]["code"], "action.superseded");
    gate.by("olga").command(&deferred, "resume").await.assert_problem(409, "action.final");
    assert_eq!(gate.tool.calls().len(), 1);
}

#[tokio::test]
async fn a_defer_rule_does_not_apply_while_its_window_is_open() {
    let gate = gate_with_window(OPEN).await;
    assert_is(&gate.agent().refund("A", 5).await, "succeeded", "effect.done");
}

#[tokio::test]
#[ignore = "waits up to 70 s for the clock to reach a window"]
async fn a_window_that_opens_releases_its_actions_by_itself() {
    let minute = (clock::now() + Duration::from_secs(70)).seconds() / 60 % 60;
    let gate = gate_with_window(&format!("{minute} * * * *")).await;
    let deferred = gate.agent().refund("A", 5).await;
    assert_is(&deferred, "deferred", "policy.deferred");
    let gate = gate.restart().await;
    followed(&gate, &deferred, 60).await;
    assert_is(&followed(&gate, &deferred, 60).await, "succeeded", "effect.done");
}

#[tokio::test]
async fn after_an_outage_only_a_window_that_is_open_now_releases() {
    let gate = gate_with_window(CLOSED).await;
    let deferred = gate.agent().refund("A", 5).await;
    let witness = gate
        .agent()
        .propose(&json!({"tool": "refund", "arguments": {"order": "B", "amount": 5}, "expires_in": 1}))
        .await;
    let project = gate.kill().await;
    // As if its window had come and gone while the gate was down.
    project.sql(&format!("UPDATE actions SET due_at = 1 WHERE id = '{}'", id(&deferred))).await;
    let gate = project.serve().await;
    assert_is(&gate.agent().at_rest(&witness).await, "expired", "action.expired");
    assert_is(&gate.agent().now(&deferred).await, "deferred", "policy.deferred");

    let project = gate.kill().await;
    project.edit(CLOSED, OPEN);
    let gate = project.serve().await;
    assert_is(&followed(&gate, &deferred, 60).await, "succeeded", "effect.done");
}

#[tokio::test]
async fn a_successor_passes_every_check_and_needs_its_own_votes() {
    let gate = gate_with_window(CLOSED).await;
    let (large, refused) = (gate.agent().refund("A", 250).await, gate.agent().refund("by-route", 5).await);
    gate.by("olga").vote(&large, "approve", "").await.assert_problem(400, "vote.malformed");
    gate.add_rule(r#"forbid (principal, action == Action::"refund", resource) when { context.route == "office" && context.args.order == "by-route" };"#);
    gate.reload().await;
    for action in [&large, &refused] {
        gate.by("olga").command(action, "resume").await.with(200);
    }
    assert_is(&followed(&gate, &refused, 0).await, "blocked", "policy.denied");
    let successor = followed(&gate, &large, 0).await;
    assert_is(&successor, "awaiting_approval", "approval.required");
    gate.by("ana").approve(&successor).await;
    gate.by("ben").approve(&successor).await;
    assert_is(&followed(&gate, &large, 60).await, "succeeded", "effect.done");
}

#[tokio::test]
async fn an_approved_action_is_held_while_its_window_is_closed() {
    let gate = gate_with_window(OPEN).await;
    let (first, second) = (gate.agent().refund("A", 250).await, gate.agent().refund("B", 250).await);
    gate.edit(OPEN, CLOSED);
    gate.reload().await;
    for action in [&first, &second] {
        gate.by("ana").approve(action).await;
        assert_is(&gate.by("ben").approve(action).await, "ready", "route.closed");
    }
    assert!(gate.tool.calls().is_empty());
    gate.by("olga").command(&first, "resume").await.with(200);
    assert_is(&gate.agent().at_rest(&first).await, "succeeded", "effect.done");

    gate.edit(CLOSED, OPEN);
    gate.reload().await;
    let done = gate.agent().at_rest(&second).await;
    assert_eq!((&done["state"], &done["decision"]), (&json!("succeeded"), &second["decision"]));
}

#[tokio::test]
async fn deferrals_count_as_pending_and_a_second_route_can_defer_the_chain() {
    let second = r#"@outcome("defer") @route("audit") forbid (principal, action == Action::"refund", resource);"#;
    let routes = "[routes.office]\n[routes.audit]";
    let gate = Gate::start_with(|it| {
        it.add_to_config(routes).add_rule(DEFER).add_rule(second).set("agents.support", "max_pending = 1")
    })
    .await;
    let first = gate.agent().refund("A", 5).await;
    gate.by("olga").command(&first, "resume").await.with(200);
    let again = followed(&gate, &first, 0).await;
    assert_is(&again, "deferred", "policy.deferred");
    let body = json!({"tool": "refund", "arguments": {"order": "B", "amount": 5}});
    gate.agent().submit("k", &body).await.assert_problem(429, "limit.pending");
    gate.by("olga").command(&again, "resume").await.with(200);
    assert_eq!(followed(&gate, &first, 60).await["document"]["parent"]["route"], "audit");
    gate.agent().submit("k", &body).await.with(201);
}

#[tokio::test]
async fn a_deferrals_message_follows_its_window() {
    let gate = gate_with_window(CLOSED).await;
    let deferred = gate.agent().refund("A", 5).await;
    gate.edit(&format!("window = \"{CLOSED}\""), "");
    gate.reload().await;
    let message = "Not at night. It is deferred until an operator releases it from the route office. Wait for this action, and do not submit it again under a new key.";
    gate.agent().once(&deferred, "message", message).await;
}

#[tokio::test]
async fn a_policy_sees_which_routes_are_open() {
    let routes = "[routes.always]\nwindow = \"* * * * *\"\n[routes.manual]";
    let rule = r#"forbid (principal, action == Action::"refund", resource) unless { context.open_routes.contains(context.args.order) };"#;
    let gate = Gate::start_with(|it| it.add_to_config(routes).add_rule(rule)).await;
    assert_eq!(gate.agent().refund("always", 5).await["state"], "succeeded");
    assert_eq!(gate.agent().refund("manual", 5).await["state"], "blocked");
}
