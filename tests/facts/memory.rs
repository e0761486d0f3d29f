//! What a task has done.

use crate::containment::tasks::child;
use crate::support::*;

const SEEN: &str = r#"@id("unseen") forbid (principal, action == Action::"refund", resource)
    unless { context.task.orders.contains(context.args.order) };"#;

fn remembering(project: &Project) -> &Project {
    project.add_to_config("[tools.lookup.remember]\norders = \"{result.ids}\"").add_rule(SEEN)
}

async fn look_up(gate: &Gate, by: &Client, status: u16, ids: Value) {
    gate.tool.will([Move::Send(Raw::json(status, &json!({"ids": ids}).to_string()))]);
    by.call("lookup", json!({"order": "any"})).await;
}

#[tokio::test]
async fn a_success_is_remembered_for_its_task_and_that_tasks_children_alone() {
    let gate = Gate::start_with(remembering).await;
    let task = |id| json!({"id": id, "grant": ["refund", "lookup"]});
    let tokens = [task("one"), task("two")].map(async |it| gate.agent().post("/v1/tasks", &it).await.with(201));
    let tokens = futures_util::future::join_all(tokens).await;
    let by = |gate: &Gate, n: usize| Client::new(&gate.url, "support", tokens[n]["token"].as_str().unwrap());
    assert_is(&by(&gate, 0).refund("A", 1).await, "blocked", "policy.denied");
    look_up(&gate, &by(&gate, 0), 400, json!(["C"])).await;
    look_up(&gate, &child(&gate, &by(&gate, 0), task("inner")).await, 200, json!(["A", 7])).await;

    let gate = gate.restart().await;
    for (task, order, state) in [(0, "A", "succeeded"), (0, "7", "succeeded"), (0, "C", "blocked"), (1, "A", "blocked")]
    {
        assert_eq!(by(&gate, task).refund(order, 1).await["state"], state, "{task} {order}");
    }
    assert_is(&gate.agent().refund("A", 1).await, "blocked", "policy.denied");
}

#[tokio::test]
async fn a_set_that_has_overflowed_blocks_the_rules_that_name_it() {
    let gate = Gate::start_with(remembering).await;
    look_up(&gate, &gate.agent(), 200, (0..1000).collect()).await;
    assert_is(&gate.agent().refund("999", 1).await, "succeeded", "effect.done");
    look_up(&gate, &gate.agent(), 200, json!("one more")).await;
    assert_is(&gate.agent().refund("999", 2).await, "blocked", "policy.error");
    assert_is(&gate.agent().call("lookup", json!({"order": "A"})).await, "succeeded", "effect.done");
}

#[tokio::test]
async fn an_agent_whose_tasks_are_issued_cannot_name_one() {
    let project = Project::new();
    let warned = remembering(&project).run(&["check"]).await.err;
    assert!(warned.contains("context.task.orders") && warned.contains("[agents.support]"), "{warned}");
    project.set("agents.support", "tasks = \"issued\"");
    assert!(!project.run(&["check"]).await.err.contains("[agents.support]"));
    let gate = project.serve().await;
    let task = child(&gate, &gate.agent(), json!({"id": "t", "grant": ["lookup"]})).await;
    for name in [json!(null), json!("t"), json!("fresh")] {
        let body = json!({"tool": "lookup", "arguments": {"order": "A"}, "task": name});
        gate.agent().submit("key", &body).await.assert_problem(403, "task.required");
    }
    assert_is(&task.call("lookup", json!({"order": "A"})).await, "succeeded", "effect.done");
}
