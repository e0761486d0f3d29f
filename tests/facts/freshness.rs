//! A second look before the call, and one action at a time.

use super::shop::{approve_twice, lookups, show_order, with_orders};
use crate::support::*;

#[tokio::test]
async fn a_changed_fact_voids_the_votes_and_a_volatile_one_does_not() {
    let gate = Gate::start_with(with_orders).await;
    gate.tool.show("A", r#"{"refundable": 300, "customer": "kim", "views": 1}"#);
    let action = gate.agent().refund("A", 250).await;
    gate.tool.show("A", r#"{"refundable": 10000, "customer": "kim", "views": 2}"#);
    let again = approve_twice(&gate, &action).await;
    assert_is(&again, "awaiting_approval", "approval.required");
    assert_eq!(again["approval"]["needs"][0]["approved_by"], json!([]));
    assert_eq!(
        (&again["facts_before"]["order"]["refundable"], &again["facts"]["order"]["refundable"]),
        (&json!(300), &json!(10000))
    );
    assert_eq!(again["digest"], action["digest"]);
    gate.by("cleo").vote(&action, "approve", "").await.assert_problem(409, "vote.mismatch");
    assert!(gate.run_as("ana", &["show", id(&action)]).await.ok().contains("order.refundable = 10000 (was 300)"));

    gate.tool.show("A", r#"{"refundable": "10000.00", "customer": "kim", "views": 3}"#);
    let done = approve_twice(&gate, &action).await;
    assert_is(&done, "succeeded", "effect.done");
    assert_eq!((&done["facts"]["order"]["views"], gate.tool.calls().len()), (&json!(3), 1));
    assert_eq!(gate.audit(&[]).await["admitted"], 1);
}

#[tokio::test]
async fn an_action_waits_its_turn_while_the_earlier_one_is_in_doubt_even_across_a_crash() {
    let gate = Gate::start_with(|it| with_orders(it).set("tools.refund", "retry_for = \"0s\"")).await;
    show_order(&gate, "A", 300.0);
    show_order(&gate, "B", 300.0);
    let voting = gate.agent().refund("A", 250).await;
    gate.tool.will([Move::Decline(500)]);
    let doubtful = gate.agent().refund("A", 60).await;
    assert_is(&doubtful, "in_doubt", "effect.unknown");
    let (cancelled, later) = (gate.agent().start_refund("A", 59).await, gate.agent().start_refund("A", 61).await);
    gate.agent().once(&later, "code", "fact.busy").await;
    assert_is(&gate.agent().refund("B", 60).await, "succeeded", "effect.done");
    gate.by("ana").approve(&voting).await;
    gate.by("ben").approve(&voting).await;

    let gate = gate.restart().await;
    assert_is(&gate.agent().once(&voting, "code", "fact.busy").await, "ready", "fact.busy");
    gate.agent().command(&cancelled, "cancel").await.with(200);
    show_order(&gate, "A", 40.0);
    gate.tool.show(id(&doubtful), r#"{"amount": 60}"#);
    for action in [&later, &voting] {
        assert_is(&gate.agent().at_rest(action).await, "returned", "policy.resample");
    }
    assert_eq!(gate.tool.calls().len(), 2);
}

#[tokio::test]
async fn a_shared_fact_and_a_read_take_no_turn() {
    let gate =
        Gate::start_with(|it| with_orders(it).edit("tools = [\"refund\"]", "tools = [\"refund\", \"lookup\"]")).await;
    show_order(&gate, "A", 300.0);
    gate.tool.will([Move::Hold { acts: true }]);
    gate.agent().start_refund("A", 1).await;
    gate.tool.await_calls(1).await;
    assert_is(&gate.agent().call("lookup", json!({"order": "A"})).await, "succeeded", "effect.done");
    gate.set("facts.order", "shared = true");
    gate.reload().await;
    assert_is(&gate.agent().refund("A", 2).await, "succeeded", "effect.done");
}

#[tokio::test]
async fn a_retry_looks_again_and_a_resend_does_not() {
    let gate = Gate::start_with(|it| with_orders(it).set("tools.refund", "idempotent_for = \"1h\"")).await;
    show_order(&gate, "A", 100.0);
    gate.tool.will([Move::Decline(500), Move::Act(201), Move::Say(429, ("retry-after", "200"), String::new())]);
    assert_is(&gate.agent().refund("A", 60).await, "succeeded", "effect.done");
    assert_eq!((lookups(&gate), gate.tool.calls().len()), (1, 2));

    let retrying = gate.agent().start_refund("A", 61).await;
    gate.agent().once(&retrying, "code", "tool.retrying").await;
    assert_is(&gate.agent().refund("A", 1).await, "succeeded", "effect.done");
    show_order(&gate, "A", 39.0);
    gate.by("olga").command(&retrying, "resume").await.with(200);
    assert_is(&gate.agent().at_rest(&retrying).await, "returned", "policy.resample");
}

#[tokio::test]
async fn a_claim_is_armed_on_a_lookup_of_its_own() {
    let rule = r#"forbid (principal, action == Action::"local", resource) when { context.facts.order.refundable.lessThan(decimal("1.0")) };"#;
    let project = Project::new();
    with_orders(&project).edit("tools = [\"refund\"]", "tools = [\"refund\", \"local\"]");
    let gate = project.add_tool("local", "run = \"agent\"").add_rule(rule).clone().serve().await;
    show_order(&gate, "A", 100.0);
    let agent = gate.agent();
    let (first, second) =
        (agent.call("local", json!({"order": "A"})).await, agent.call("local", json!({"order": "A", "n": 2})).await);
    assert!(agent.post_to(&first, "claim", json!({})).await.with(200).get("facts").is_none());
    agent.post_to(&second, "claim", json!({})).await.assert_problem(409, "claim.closed");
    assert_is(&agent.now(&second).await, "ready", "fact.busy");
    agent.post_to(&first, "report", json!({"ok": true})).await.with(200);
    assert_is(&agent.at_rest(&second).await, "awaiting_claim", "claim.ready");
    show_order(&gate, "A", 0.0);
    agent.post_to(&second, "claim", json!({})).await.assert_problem(409, "claim.closed");
    assert_is(&agent.now(&second).await, "blocked", "policy.denied");
}

#[tokio::test]
async fn a_fact_that_is_added_while_people_vote_is_looked_up_and_shown_to_them() {
    let gate = Gate::start().await;
    let (fits, too_much) = (gate.agent().refund("A", 250).await, gate.agent().refund("A", 400).await);
    gate.by("ana").approve(&fits).await;
    show_order(&gate, "A", 300.0);
    with_orders(&gate);
    gate.reload().await;
    assert_is(&gate.agent().at_rest(&too_much).await, "returned", "policy.resample");
    let anew = gate.by("ana").once(&fits, "facts", json!({"order": {"refundable": 300, "customer": "kim-4471"}})).await;
    assert_eq!(anew["approval"]["needs"][0]["approved_by"], json!([]));
    assert_is(&approve_twice(&gate, &fits).await, "succeeded", "effect.done");
}

#[tokio::test]
async fn after_a_restore_both_the_tool_and_the_facts_are_asked_before_the_call() {
    let gate = Gate::start_with(with_orders).await;
    show_order(&gate, "A", 300.0);
    let action = gate.agent().refund("A", 250).await;
    gate.copy_database("copy").await;
    let lost = json!({"tool": "refund", "arguments": {"order": "B", "amount": 60}});
    show_order(&gate, "B", 100.0);
    assert_is(&gate.agent().submit("lost", &lost).await.with(201), "succeeded", "effect.done");
    show_order(&gate, "B", 40.0);
    let project = gate.kill().await;
    project.restore_database("copy").await;
    let gate = project.serve().await;
    let hold = gate.by("olga").get("/v1/brakes").await.with(200)["items"][0].clone();
    gate.run_as("olga", &["brake", "lift", id(&hold)]).await.ok();
    approve_twice(&gate, &action).await;
    assert_is(&gate.agent().at_rest(&action).await, "succeeded", "effect.done");
    assert_is(&gate.agent().refund("A", 2).await, "succeeded", "effect.done");
    let retried = gate.agent().submit("lost", &lost).await.with(201);
    assert_eq!(
        (&retried["state"], gate.tool.calls().len()),
        (&json!("succeeded"), 3),
        "its own call drained the order"
    );
}

#[tokio::test]
async fn actions_that_wait_their_turn_count_as_pending() {
    let gate = Gate::start_with(|it| with_orders(it).set("agents.support", "max_pending = 1")).await;
    show_order(&gate, "A", 300.0);
    gate.tool.will([Move::Hold { acts: true }]);
    gate.agent().start_refund("A", 1).await;
    gate.tool.await_calls(1).await;
    let waiting = gate.agent().start_refund("A", 2).await;
    let body = json!({"tool": "refund", "arguments": {"order": "A", "amount": 3}});
    gate.agent().submit("third", &body).await.assert_problem(429, "limit.pending");
    gate.tool.release();
    assert_is(&gate.agent().at_rest(&waiting).await, "succeeded", "effect.done");
    assert_is(&gate.agent().submit("third", &body).await.with(201), "succeeded", "effect.done");
}
