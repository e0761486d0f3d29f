//! Proposing an action.

use futures_util::future::join_all;
use keyturn_base::digest::Digest;

use crate::support::*;

fn refund(amount: u32) -> Value {
    json!({"tool": "refund", "arguments": {"order": "A", "amount": amount}})
}

#[tokio::test]
async fn the_document_has_exactly_its_fields_and_its_hash_is_the_digest() {
    let gate = Gate::start().await;
    let action = gate.agent().submit("call-1", &refund(5)).await.with(201);
    let expected = json!({
        "type": "keyturn.action.v1", "deployment": "test", "tenant": "default", "agent": "support", "task": "default",
        "key": "call-1", "tool": "refund", "tool_version": "1", "tool_sha256": action["document"]["tool_sha256"].as_str().unwrap(),
        "operation": "POST", "target": format!("{}/refunds", gate.tool.url), "arguments": {"order": "A", "amount": 5},
        "credential": "payments", "effect": "irreversible", "context": {}, "parent": null, "salt": action["document"]["salt"].as_str().unwrap(),
    });
    assert_eq!(action["document"], expected);
    assert_eq!(action["digest"], json!(Digest::of_json(&expected)));
    assert_eq!(action["decision"]["policy"], json!(Digest::of(gate.read("policy.cedar"))));
}

#[tokio::test]
async fn each_failed_check_has_its_outcome_and_calls_nothing() {
    let gate = Gate::start().await;
    for (agent, body, state, code, outcome, class) in [
        ("support", json!({"tool": "refnd", "arguments": {}}), "returned", "tool.unknown", "RESAMPLE", "replan"),
        (
            "other",
            json!({"tool": "lookup", "arguments": {"order": 1}}),
            "returned",
            "arguments.invalid",
            "RESAMPLE",
            "replan",
        ),
        (
            "other",
            json!({"tool": "lookup", "arguments": {"order": "A"}}),
            "blocked",
            "grant.denied",
            "BLOCK",
            "forbidden",
        ),
        (
            "support",
            json!({"tool": "lookup", "arguments": {"order": ".."}}),
            "returned",
            "arguments.invalid",
            "RESAMPLE",
            "replan",
        ),
        (
            "support",
            json!({"tool": "refund", "arguments": {"order": "A", "amount": -1}}),
            "returned",
            "arguments.invalid",
            "RESAMPLE",
            "replan",
        ),
        (
            "support",
            json!({"tool": "refund", "arguments": {"order": "A", "amount": 1e30}}),
            "blocked",
            "policy.error",
            "BLOCK",
            "forbidden",
        ),
        ("support", refund(0), "returned", "policy.resample", "RESAMPLE", "replan"),
        ("support", refund(9000), "blocked", "policy.denied", "BLOCK", "forbidden"),
    ] {
        let action = gate.by(agent).propose(&body).await;
        assert_is(&action, state, code);
        assert_eq!(
            (&action["decision"]["outcome"], &action["class"], &action["final"]),
            (&json!(outcome), &json!(class), &json!(true))
        );
    }
    assert!(gate.tool.calls().is_empty());
}

#[tokio::test]
async fn a_returned_action_tells_the_model_what_to_fix() {
    let gate = Gate::start().await;
    let unknown = gate.agent().propose(&json!({"tool": "refnd", "arguments": {}})).await;
    assert!(unknown["message"].as_str().unwrap().contains("did you mean `refund`?"));
    for field in ["tool_version", "tool_sha256", "operation", "target", "credential", "effect"] {
        assert_eq!(unknown["document"].get(field), Some(&Value::Null), "{field}");
    }
    let invalid = gate.agent().propose(&json!({"tool": "refund", "arguments": {"amount": "5"}})).await;
    let mut paths: Vec<_> =
        invalid["errors"].as_array().unwrap().iter().map(|error| error["path"].as_str().unwrap()).collect();
    paths.sort_unstable();
    assert_eq!((paths, &invalid["document"]["target"]), (vec!["/amount", "/order"], &Value::Null));
}

#[tokio::test]
async fn arguments_may_come_as_a_string() {
    let gate = Gate::start().await;
    let wrapped = |text: &str| json!({"tool": "refund", "arguments": text});
    let action = gate.agent().submit("k", &wrapped(r#"{"order": "A", "amount": 5.0}"#)).await.with(201);
    assert_eq!(gate.agent().submit("k", &refund(5)).await.with(200), action);
    for text in
        ["{\"order\": ", "[]", "", r#"{"order": "A", "amount": 1, "amount": 2}"#, r#"{"order": "A", "amount": 1e20}"#]
    {
        let returned = gate.agent().propose(&wrapped(text)).await;
        assert_is(&returned, "returned", "arguments.invalid");
        assert_eq!(returned["errors"][0]["path"], "");
    }
}

#[tokio::test]
async fn a_key_names_one_call_of_one_agent_for_good() {
    let gate = Gate::start().await;
    let (agent, body) = (gate.agent(), refund(5));
    let replies = join_all((0..16).map(|_| agent.submit("k", &body))).await;
    assert_eq!(replies.iter().filter(|reply| reply.status == 201).count(), 1);
    assert!(replies.iter().all(|reply| reply.json() == replies[0].json()));

    let gate = gate.restart().await;
    let agent = gate.agent();
    let with = |field: &str, value: Value| {
        let mut body = refund(5);
        body[field] = value;
        body
    };
    let retried = agent.submit("\"k\"", &with("context", json!({"try": 2}))).await.with(200);
    assert_eq!(retried["document"], replies[0].json()["document"]);
    for other in [refund(6), with("task", json!("t")), with("tool", json!("lookup"))] {
        agent.submit("k", &other).await.assert_problem(422, "idempotency.reused");
    }
    assert_eq!(gate.tool.calls().len(), 1);
    assert_ne!(id(&gate.by("other").submit("k", &body).await.with(201)), id(&replies[0].json()));
}

#[tokio::test]
async fn only_a_read_goes_without_a_key() {
    let gate = Gate::start().await;
    let agent = gate.agent();
    agent.post("/v1/actions", &refund(5)).await.assert_problem(400, "idempotency.missing");
    for key in ["keyturn:1", "\"\"", "\"open", &"k".repeat(256)] {
        agent.submit(key, &refund(5)).await.assert_problem(400, "idempotency.invalid");
    }
    let lookup = json!({"tool": "lookup", "arguments": {"order": "A"}});
    assert_ne!(
        id(&agent.post("/v1/actions", &lookup).await.with(201)),
        id(&agent.post("/v1/actions", &lookup).await.with(201))
    );
}

#[tokio::test]
async fn replaces_makes_a_returned_action_the_parent() {
    let gate = Gate::start().await;
    let replacing =
        |action: &Value| json!({"tool": "refund", "arguments": {"order": "A", "amount": 5}, "replaces": action["id"]});
    let returned = gate.agent().propose(&refund(0)).await;
    let child = gate.agent().propose(&replacing(&returned)).await;
    assert_eq!(child["document"]["parent"], json!({"digest": returned["digest"], "route": null}));
    gate.agent().submit("x", &replacing(&child)).await.assert_problem(422, "replaces.invalid");
    gate.by("other").submit("x", &replacing(&returned)).await.assert_problem(404, "action.unknown");
}

#[tokio::test]
async fn expires_in_cannot_lengthen_max_wait() {
    let gate = Gate::start_with(|project| project.edit("listen", "max_wait = \"1s\"\nlisten")).await;
    let action = gate
        .agent()
        .propose(&json!({"tool": "refund", "arguments": {"order": "A", "amount": 250}, "expires_in": 1e30}))
        .await;
    assert_is(&gate.agent().at_rest(&action).await, "expired", "action.expired");
}

#[tokio::test]
async fn past_the_rate_a_new_submission_is_refused_and_a_retry_is_not() {
    let gate = Gate::start_with(|project| project.set("agents.support", "rate_per_minute = 2")).await;
    let agent = gate.agent();
    for (key, status) in [("1", 201), ("1", 200), ("1", 200), ("2", 201), ("1", 200)] {
        agent.submit(key, &refund(5)).await.with(status);
    }
    let refused = agent.submit("3", &refund(5)).await;
    refused.assert_problem(429, "limit.rate");
    assert!((1..=30).contains(&refused.headers["retry-after"].to_str().unwrap().parse::<u32>().unwrap()));
    assert_eq!(agent.list("").await.len(), 2);
    gate.by("other").propose(&refund(5)).await;
}

#[tokio::test]
async fn max_pending_holds_under_a_race_and_across_a_restart() {
    let gate = Gate::start_with(|project| project.set("agents.support", "max_pending = 3")).await;
    let replies = join_all((0..20).map(async |key| gate.agent().submit(&key.to_string(), &refund(250)).await)).await;
    assert_eq!(replies.iter().filter(|reply| reply.status == 201).count(), 3);

    let gate = gate.restart().await;
    let agent = gate.agent();
    let refused = agent.submit("new", &refund(250)).await;
    refused.assert_problem(429, "limit.pending");
    assert!(refused.headers.contains_key("retry-after"));
    let [paused, _, _] = agent.list("").await.try_into().unwrap();
    agent.submit(paused["document"]["key"].as_str().unwrap(), &refund(250)).await.with(200);
    assert_is(&agent.propose(&refund(5)).await, "succeeded", "effect.done");
    agent.command(&paused, "cancel").await.with(200);
    agent.submit("new", &refund(250)).await.with(201);
}

#[tokio::test]
async fn a_key_that_a_json_library_reserves_is_shown_and_sent_like_any_other() {
    let gate = Gate::start().await;
    let arguments = r#"{"amount":5,"order":"A","x":{"$serde_json::private::RawValue":"1"}}"#;
    let reply = gate.agent().submit_text("k", 60, format!(r#"{{"tool": "refund", "arguments": {arguments}}}"#)).await;
    assert!(reply.text().contains(&format!("\"arguments\":{arguments}")), "{}", reply.text());
    assert_eq!(gate.tool.calls()[0].body, arguments);
}
