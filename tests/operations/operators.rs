//! What operators can do about stuck actions, and after a restore.

use futures_util::future::{join_all, select_all};

use crate::support::*;

async fn resolve(gate: &Gate, name: &str, action: &Value, effect: &str) -> Reply {
    gate.by(name)
        .post(&format!("/v1/actions/{}/resolve", id(action)), &json!({"effect": effect, "reason": "I looked"}))
        .await
}

/// An action whose attempt timed out, which is when its fence expires.
async fn timed_out(gate: &Gate, order: &str) -> Value {
    gate.tool.will([Move::Hold { acts: false }]);
    let action = gate.agent().refund(order, 5).await;
    assert_is(&action, "in_doubt", "effect.unknown");
    action
}

fn impatient(project: &Project) -> &Project {
    project.set("tools.refund", "timeout = \"2s\"\nonce_per = \"{args.order}\"")
}

#[tokio::test]
async fn only_an_operator_resolves_and_only_doubt_whose_fence_has_expired() {
    let gate = Gate::start().await;
    gate.tool.will([Move::Decline(500)]);
    let (doubtful, waiting) = (gate.agent().refund("A", 5).await, gate.agent().refund("B", 250).await);
    resolve(&gate, "olga", &doubtful, "absent").await.assert_problem(409, "fence.live");
    resolve(&gate, "olga", &waiting, "happened").await.assert_problem(409, "action.not_in_doubt");
    resolve(&gate, "olga", &doubtful, "maybe").await.assert_problem(400, "request.invalid");
    for name in ["support", "dana", "audrey"] {
        resolve(&gate, name, &doubtful, "absent").await.assert_problem(403, "auth.forbidden");
    }
}

#[tokio::test]
async fn happened_is_a_claim_that_keeps_the_reservation() {
    let gate = Gate::start_with(impatient).await;
    let action = timed_out(&gate, "A").await;
    let listed = gate.run_as("olga", &["list", "--stuck"]).await.ok();
    assert!(listed.contains(id(&action)) && listed.contains("keyturn resolve"), "{listed}");
    gate.run_as(
        "olga",
        &["resolve", id(&action), "--effect", "happened", "--reason", "seen", "--result", "{\"n\": 1}"],
    )
    .await
    .ok();

    let done = gate.agent().now(&action).await;
    assert_eq!(
        (&done["state"], &done["result"]),
        (&json!("succeeded"), &json!({"status": 200, "body": {"n": 1}, "verified": false}))
    );
    let claim =
        gate.agent().events(&action).await.into_iter().find(|event| event["type"] == "action.resolved").unwrap();
    assert_eq!((&claim["principal"], &claim["payload"]["reason"]), (&json!("person:olga"), &json!("seen")));
    assert_eq!(gate.agent().recorded(&action, "containment.recorded").await[0]["outcome"], "UNVERIFIED");
    assert_is(&gate.agent().refund("A", 5).await, "blocked", "effect.duplicate");
    assert_eq!(gate.run_as("olga", &["list", "--stuck"]).await.ok(), "Nothing is stuck.");
}

#[tokio::test]
async fn absent_gives_the_reservation_back_and_a_later_effect_raises_an_alarm() {
    let gate = Gate::start_with(impatient).await;
    let action = timed_out(&gate, "A").await;
    assert_is(&resolve(&gate, "olga", &action, "absent").await.with(200), "failed", "effect.absent");
    assert_is(&gate.agent().refund("A", 5).await, "succeeded", "effect.done");

    let gate = gate.restart().await;
    let events = gate.agent().events(&action).await;
    gate.tool.show(id(&action), r#"{"amount": 5}"#);
    assert!(gate.await_log(0, "alarm").await.contains(id(&action)));
    assert_eq!(gate.by("olga").list("alarm=true").await.iter().map(id).collect::<Vec<_>>(), [id(&action)]);
    assert_eq!(gate.agent().events(&action).await, events, "the sealed record stays as it is");
}

#[tokio::test]
async fn a_tool_that_hangs_gets_a_bounded_number_of_calls_and_starves_no_other() {
    let gate = Gate::start().await;
    gate.tool.will(vec![Move::Hold { acts: true }; 256]);
    let agent = gate.agent();
    for _ in 0..8 {
        join_all((0..32).map(|_| agent.start_refund("A", 5))).await;
    }
    gate.tool.await_calls(256).await;
    let one_more = agent.start_refund("B", 5).await;
    assert_is(&agent.once(&one_more, "state", "ready").await, "ready", "tool.retrying");
    assert_is(
        &agent.propose(&json!({"tool": "lookup", "arguments": {"order": "A"}})).await,
        "succeeded",
        "effect.done",
    );
    gate.tool.release();
    assert_is(&agent.at_rest(&one_more).await, "succeeded", "effect.done");
}

#[tokio::test]
async fn a_submission_past_the_bound_is_shed_and_none_that_was_taken_is_lost() {
    rlimit::increase_nofile_limit(4096).unwrap();
    let gate = Gate::start_with(|it| it.set("agents.support", "rate_per_minute = 100000\nmax_pending = 100000")).await;
    gate.tool.will(vec![Move::Hold { acts: true }; 256]);
    let agent = gate.agent();
    let submit = async |n: usize| {
        let call = json!({"tool": "refund", "arguments": {"order": n.to_string(), "amount": 5}});
        agent.submit_text(&n.to_string(), 60, call.to_string()).await
    };
    let (shed, n, taken) = select_all((0..1025).map(|n| Box::pin(submit(n)))).await;
    shed.assert_problem(503, "gate.unavailable");
    assert_eq!(shed.headers["retry-after"], "1");
    assert_is(
        &agent.propose(&json!({"tool": "lookup", "arguments": {"order": "A"}})).await,
        "succeeded",
        "effect.done",
    );
    gate.tool.release();
    join_all(taken).await.iter().for_each(|reply| assert_is(&reply.with(201), "succeeded", "effect.done"));
    assert_is(&submit(n).await.with(201), "succeeded", "effect.done");
}
