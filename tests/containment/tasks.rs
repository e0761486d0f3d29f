//! Child tasks.

use super::budgets::{balances, budget};
use crate::support::*;

pub async fn child(gate: &Gate, parent: &Client, task: Value) -> Client {
    Client::new(&gate.url, "support", parent.post("/v1/tasks", &task).await.with(201)["token"].as_str().unwrap())
}

#[tokio::test]
async fn grants_and_budgets_only_narrow() {
    let gate = Gate::start().await;
    let task = child(&gate, &gate.agent(), json!({"id": "t", "grant": ["refund"], "budget": 10})).await;
    for (by, body, status, code) in [
        (&gate.agent(), json!({"id": "u", "grant": ["*"]}), 403, "task.wider"),
        (&task, json!({"id": "u", "grant": ["lookup"]}), 403, "task.wider"),
        (&task, json!({"id": "u", "grant": ["refund*"]}), 403, "task.wider"),
        (&task, json!({"id": "u", "grant": [], "budget": 10.01}), 403, "task.wider"),
        (&task, json!({"id": "u", "grant": [], "budget": -1}), 400, "request.invalid"),
        (&task, json!({"id": "default", "grant": []}), 400, "request.invalid"),
        (&task, json!({"id": "t", "grant": []}), 409, "task.exists"),
        (&gate.by("olga"), json!({"id": "u", "grant": []}), 403, "auth.forbidden"),
    ] {
        by.post("/v1/tasks", &body).await.assert_problem(status, code);
    }
    assert_is(&task.propose(&json!({"tool": "lookup", "arguments": {"order": "A"}})).await, "blocked", "grant.denied");
    assert_eq!(task.get("/v1/tools").await.with(200)["items"].as_array().unwrap().len(), 1);
    gate.edit("[\"refund\", \"lookup\"]", "[]");
    gate.reload().await;
    assert_is(&task.refund("A", 1).await, "blocked", "grant.denied");
}

#[tokio::test]
async fn a_token_names_only_its_task_and_sees_only_its_descendants() {
    let gate = Gate::start().await;
    let make = async |parent: &Client, id| child(&gate, parent, json!({"id": id, "grant": ["refund"]})).await;
    let (parent, sibling) = (make(&gate.agent(), "parent").await, make(&gate.agent(), "sibling").await);
    let grandchild = make(&parent, "grandchild").await;
    let body = json!({"tool": "refund", "arguments": {"order": "A", "amount": 250}});
    let agents = gate.agent().submit("k", &body).await.with(201);
    let (parents, grandchilds) = (parent.propose(&body).await, grandchild.propose(&body).await);
    assert_eq!(grandchilds["document"]["task"], "grandchild");

    let ids =
        async |client: &Client| client.list("").await.iter().map(|action| action["id"].clone()).collect::<Vec<_>>();
    assert_eq!(ids(&parent).await, [grandchilds["id"].clone(), parents["id"].clone()]);
    assert_eq!((ids(&grandchild).await.len(), ids(&sibling).await.len(), ids(&gate.agent()).await.len()), (1, 0, 3));
    grandchild.command(&parents, "cancel").await.assert_problem(404, "action.unknown");
    let replay = parent.submit("k", &body).await;
    replay.assert_problem(422, "idempotency.reused");
    assert!(!replay.text().contains(id(&agents)));
    parent
        .submit("x", &json!({"tool": "refund", "task": "sibling", "arguments": {}}))
        .await
        .assert_problem(403, "auth.forbidden");
    parent.vote(&parents, "approve", "").await.assert_problem(403, "vote.ineligible");

    super::brakes::set(&gate, json!({"task": "parent"})).await;
    assert_is(&grandchild.refund("B", 1).await, "blocked", "brake.engaged");
    assert_is(&sibling.refund("B", 1).await, "succeeded", "effect.done");
}

#[tokio::test]
async fn spending_counts_against_every_ancestor_and_the_agent() {
    let gate = Gate::start_with(|it| it.add_to_config(&budget("100", "agent"))).await;
    let parent =
        child(&gate, &gate.agent(), json!({"id": "parent", "grant": ["refund", "lookup"], "budget": 10})).await;
    let unlimited = child(&gate, &parent, json!({"id": "a", "grant": ["refund"]})).await;
    assert_is(&unlimited.refund("A", 9).await, "succeeded", "effect.done");
    assert_is(&unlimited.refund("B", 1.5).await, "blocked", "budget.exceeded");
    let lookup = json!({"tool": "lookup", "task": "parent", "arguments": {"order": "A"}});
    assert_is(&parent.propose(&lookup).await, "succeeded", "effect.done");
    assert_is(&gate.agent().propose(&lookup).await, "blocked", "budget.exceeded");

    let spent: Vec<_> =
        balances(&gate).await.iter().map(|it| json!([it["name"], it["agent"], it["task"], it["spent"]])).collect();
    assert_eq!(
        json!(spent),
        json!([
            ["keyturn:task", "support", "parent", 10],
            ["refunds", "other", null, 0],
            ["refunds", "support", null, 9]
        ])
    );
}

#[tokio::test]
async fn a_child_cannot_take_over_a_name_of_its_agents() {
    let gate = Gate::start().await;
    let task = child(&gate, &gate.agent(), json!({"id": "t", "grant": []})).await;
    let under = |name: &str| json!({"tool": "refund", "task": name, "arguments": {"order": "A", "amount": 5}});
    gate.agent().propose(&under("ticket-1")).await;
    task.post("/v1/tasks", &json!({"id": "ticket-1", "grant": []})).await.assert_problem(409, "task.exists");
    child(&gate, &task, json!({"id": "ticket-2", "grant": []})).await;
    assert_is(&gate.agent().propose(&under("ticket-2")).await, "succeeded", "effect.done");
    assert!(task.list("").await.is_empty());
}

#[tokio::test]
async fn tasks_count_against_the_rate_and_end_with_their_agents_token() {
    let gate = Gate::start_with(|it| it.set("agents.support", "rate_per_minute = 1")).await;
    let token = gate.run(&["token", "create", "support"]).await.ok();
    let task = child(&gate, &Client::new(&gate.url, "support", &token), json!({"id": "t", "grant": []})).await;
    task.post("/v1/tasks", &json!({"id": "u", "grant": []})).await.assert_problem(429, "limit.rate");
    gate.run(&["token", "revoke", &token]).await.ok();
    task.get("/v1/me").await.assert_problem(401, "auth.required");
}
