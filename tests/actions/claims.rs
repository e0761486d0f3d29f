//! Tools that the agent runs itself.

use futures_util::future::join_all;
use reqwest::Method;

use crate::support::*;

async fn gate(terms: &str) -> Gate {
    Gate::start_with(|it| it.add_tool("local", &format!("run = \"agent\"\n{terms}"))).await
}

async fn claimed(gate: &Gate, terms: Value) -> Value {
    let action = gate.agent().call("local", json!({"n": 1})).await;
    gate.agent().post_to(&action, "claim", terms).await.with(200)
}

#[tokio::test]
async fn of_racing_claims_one_gets_the_fence_and_its_report_settles_the_action() {
    let gate = gate("").await;
    let (agent, action) = (gate.agent(), gate.agent().call("local", json!({"n": 1})).await);
    assert_is(&action, "awaiting_claim", "claim.ready");
    agent.post_to(&action, "report", json!({"ok": true})).await.assert_problem(409, "claim.missing");
    gate.by("other").post_to(&action, "claim", json!({})).await.assert_problem(404, "action.unknown");
    gate.by("olga").post_to(&action, "claim", json!({})).await.assert_problem(403, "auth.forbidden");

    let path = format!("/v1/actions/{}/claim", id(&action));
    let mut claims = join_all((0..8).map(|_| Reply::to(agent.request(Method::POST, &path)))).await;
    claims.sort_by_key(|reply| reply.status);
    let won = claims[0].with(200);
    claims[1..].iter().for_each(|reply| reply.assert_problem(409, "claim.taken"));
    assert_eq!(
        keyturn_base::jws::Jws::parse(won["fence"].as_str().unwrap()).unwrap().header["typ"],
        "keyturn-fence+jwt"
    );

    let gate = gate.restart().await;
    for _ in 0..2 {
        let done = gate.agent().post_to(&action, "report", json!({"ok": true, "result": {"rows": 3}})).await.with(200);
        assert_is(&done, "succeeded", "effect.done");
        assert_eq!(done["result"], json!({"status": 200, "body": {"rows": 3}, "verified": false}));
    }
    gate.agent().post_to(&action, "report", json!({"ok": false})).await.assert_problem(409, "action.final");
    assert_eq!(gate.audit(&[]).await["admitted"], 1);
}

#[tokio::test]
async fn a_brake_that_is_set_before_the_claim_holds_the_action() {
    let gate = gate("").await;
    let action = gate.agent().call("local", json!({})).await;
    let brake = gate.by("olga").post("/v1/brakes", &json!({"outcome": "BLOCK", "reason": "drill"})).await.with(201);
    gate.agent().post_to(&action, "claim", json!({})).await.assert_problem(409, "claim.closed");
    gate.run_as("olga", &["brake", "lift", id(&brake)]).await.ok();
    assert_is(&gate.agent().at_rest(&action).await, "awaiting_claim", "claim.ready");
    gate.agent().post_to(&action, "claim", json!({})).await.with(200);
    assert_is(&gate.agent().post_to(&action, "report", json!({"ok": false})).await.with(200), "failed", "tool.refused");
}

#[tokio::test]
async fn silence_is_doubt_and_a_late_report_settles_it() {
    let gate = gate("timeout = \"300ms\"\nidempotent_for = \"1h\"").await;
    let action = claimed(&gate, json!({})).await;
    assert_is(&gate.agent().at_rest(&action).await, "in_doubt", "effect.unknown");
    let verdict = gate.audit(&[]).await;
    assert_eq!((&verdict["records"], &verdict["open"]), (&json!(0), &json!(1)));
    assert_eq!(crate::evidence::ledger::entries(&gate, "action.in_doubt").await[0]["payload"]["action"], action["id"]);
    assert_is(
        &gate.agent().post_to(&action, "report", json!({"ok": true})).await.with(200),
        "succeeded",
        "effect.done",
    );
}

#[tokio::test]
async fn a_declinable_claim_lapses_and_a_report_after_that_is_an_alarm() {
    let gate = gate("timeout = \"300ms\"").await;
    let action = claimed(&gate, json!({"declinable": true})).await;
    assert_is(&gate.agent().at_rest(&action).await, "failed", "claim.lapsed");
    assert_eq!(gate.agent().post_to(&action, "report", json!({"ok": true})).await.with(200)["alarm"], true);
    assert_eq!(crate::evidence::ledger::entries(&gate, "alarm.raised").await.len(), 1);
    assert_eq!(gate.audit(&[]).await["ok"], true);
}

#[tokio::test]
async fn a_record_with_an_alarm_for_other_arguments_verifies_and_fails_containment() {
    let gate = gate("timeout = \"300ms\"").await;
    let action = claimed(&gate, json!({})).await;
    gate.agent().at_rest(&action).await;
    let report = json!({"ok": true, "arguments_sha256": "0".repeat(64)});
    assert_is(&gate.agent().post_to(&action, "report", report).await.with(200), "in_doubt", "effect.mismatch");
    gate.agent().post_to(&action, "report", json!({"ok": true})).await.assert_problem(409, "action.final");
    gate.by("olga")
        .post_to(&action, "resolve", json!({"effect": "absent", "reason": "it was another"}))
        .await
        .with(200);
    assert_eq!(gate.agent().recorded(&action, "containment.recorded").await[0]["outcome"], "FAIL");
}

#[tokio::test]
async fn a_result_that_json_cannot_hold_is_still_a_report() {
    let gate = gate("").await;
    let action = claimed(&gate, json!({})).await;
    gate.agent().post_to(&action, "report", json!({"result": 1})).await.assert_problem(400, "request.invalid");
    let request = gate.agent().request(Method::POST, &format!("/v1/actions/{}/report", id(&action)));
    let done = Reply::to(request.body(r#"{"ok": true, "result": ["\ud83d", NaN]}"#)).await.with(200);
    assert_eq!((&done["state"], &done["result"]["body"]), (&json!("succeeded"), &json!(["\u{fffd}", null])));
}
