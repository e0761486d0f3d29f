//! Calling a tool: never twice, and never a guess.

use futures_util::future::join_all;
use keyturn_base::digest::Digest;
use keyturn_base::jws;
use keyturn_base::keys::Keyring;

use crate::support::*;

const IDEMPOTENT: &str = "idempotent_for = \"1h\"";

fn without_readback(project: &Project) -> &Project {
    project.edit("readback =", "# readback =")
}

#[tokio::test]
async fn the_call_carries_the_canonical_arguments_the_key_the_credential_and_a_fence() {
    let gate = Gate::start().await;
    let body = r#"{"tool": "refund", "arguments": {"order": "Zoë", "id": 3544790567247868102, "amount": 4.50}}"#;
    let reply = gate.agent().submit_text("k", 60, body).await;
    let (action, sent) = (reply.with(201), r#"{"amount":4.5,"id":3544790567247868102,"order":"Zoë"}"#);
    assert_eq!(reply.text().matches(sent).count(), 2, "in the document and in the result");
    assert_eq!((&action["result"]["status"], &action["result"]["verified"]), (&json!(201), &json!(true)));

    let [call] = gate.tool.calls().try_into().unwrap();
    assert_eq!((call.method.as_str(), call.body.as_str(), call.header("idempotency-key")), ("POST", sent, id(&action)));
    assert_eq!(call.header("authorization"), format!("Bearer {}", Project::SECRET));
    assert!(call.header("user-agent").starts_with("keyturn/"));
    assert_eq!(gate.tool.readbacks()[0].header("authorization"), call.header("authorization"));

    let keys = Keyring::from_jwks(&gate.agent().get("/.well-known/jwks.json").await.with(200)).unwrap();
    let fence: Value = jws::verify(call.header("keyturn-fence"), "keyturn-fence+jwt", &keys).unwrap();
    let expected = json!({
        "iss": "test", "aud": "refund", "sub": action["digest"], "decision": action["decision"]["digest"],
        "jti": fence["jti"].as_str().unwrap(), "iat": fence["iat"], "exp": fence["iat"].as_i64().unwrap() + 30,
        "htm": "POST", "htu": format!("{}/refunds", gate.tool.url), "body_sha256": Digest::of(sent),
    });
    assert_eq!(fence, expected);
}

#[tokio::test]
async fn each_answer_of_a_tool_that_is_not_idempotent_settles_as_documented() {
    let gate = Gate::start().await;
    let redirect = Move::Say(307, ("location", "/elsewhere"), String::new());
    for (round, (next, state, code)) in [
        (Move::Decline(400), "failed", "tool.refused"),
        (Move::Decline(404), "failed", "tool.refused"),
        (Move::Act(500), "succeeded", "effect.done"),
        (Move::Decline(500), "in_doubt", "effect.unknown"),
        (Move::Decline(408), "in_doubt", "effect.unknown"),
        (Move::Decline(409), "in_doubt", "effect.unknown"),
        (redirect, "in_doubt", "effect.unknown"),
        (Move::Distort(r#"{"amount": 6}"#), "in_doubt", "effect.mismatch"),
    ]
    .into_iter()
    .enumerate()
    {
        gate.tool.will([next]);
        assert_is(&gate.agent().refund("A", 5).await, state, code);
        assert_eq!(gate.tool.calls().len(), round + 1);
    }
}

#[tokio::test]
async fn without_readback_a_2xx_is_unverified_and_a_202_is_in_doubt() {
    let gate = Gate::start_with(without_readback).await;
    let done = gate.agent().refund("A", 5).await;
    assert_eq!((&done["state"], &done["result"]["verified"]), (&json!("succeeded"), &json!(false)));
    gate.tool.will([Move::Act(202)]);
    assert_is(&gate.agent().refund("A", 5).await, "in_doubt", "effect.unknown");
}

#[tokio::test]
async fn a_restart_never_repeats_a_call_that_the_tool_is_holding() {
    let gate = Gate::start().await;
    gate.tool.will([Move::Hold { acts: true }, Move::Hold { acts: false }]);
    let paid = gate.agent().start_refund("A", 5).await;
    gate.tool.await_calls(1).await;
    let unknown = gate.agent().start_refund("B", 6).await;
    gate.tool.await_calls(2).await;
    gate.agent().command(&paid, "cancel").await.assert_problem(409, "action.sent");

    let gate = gate.restart().await;
    let paid = gate.agent().at_rest(&paid).await;
    assert_eq!((&paid["state"], &paid["result"]["verified"]), (&json!("succeeded"), &json!(true)));
    assert_is(&gate.agent().at_rest(&unknown).await, "in_doubt", "effect.unknown");
    gate.by("olga").command(&unknown, "resume").await.with(200);
    gate.by("olga").command(&unknown, "cancel").await.assert_problem(409, "action.sent");

    gate.tool.show(id(&unknown), r#"{"amount": 6.0}"#);
    assert_eq!(gate.agent().once(&unknown, "state", "succeeded").await["result"]["verified"], true);
    assert_eq!(gate.tool.calls().len(), 2);
}

#[tokio::test]
async fn a_timeout_is_unanswered() {
    let gate = Gate::start_with(|project| project.set("tools.refund", "timeout = \"2s\"")).await;
    gate.tool.will([Move::Hold { acts: false }]);
    assert_is(&gate.agent().refund("A", 5).await, "in_doubt", "effect.unknown");
    assert_eq!(gate.tool.calls().len(), 1);
}

#[tokio::test]
async fn an_idempotent_tool_is_sent_the_same_key_under_a_new_fence() {
    let gate = Gate::start_with(|project| project.set("tools.refund", IDEMPOTENT)).await;
    gate.tool.will([Move::Decline(503), Move::Hold { acts: false }]);
    let action = gate.agent().start_refund("A", 5).await;
    gate.tool.await_calls(2).await;
    let gate = gate.restart().await;
    assert_is(&gate.agent().at_rest(&action).await, "succeeded", "effect.done");
    let calls = gate.tool.calls();
    assert_eq!(calls.iter().map(|call| call.header("idempotency-key")).collect::<Vec<_>>(), [id(&action); 3]);
    assert_ne!(calls[0].header("keyturn-fence"), calls[1].header("keyturn-fence"));
}

#[tokio::test]
async fn a_refusal_after_an_unanswered_attempt_settles_nothing() {
    let gate = Gate::start_with(|project| project.set("tools.refund", IDEMPOTENT)).await;
    gate.tool.will([Move::Decline(500), Move::Decline(400)]);
    assert_is(&gate.agent().refund("A", 5).await, "in_doubt", "effect.unknown");
}

#[tokio::test]
async fn nothing_is_resent_that_could_outlast_the_tools_memory_of_the_key() {
    let gate = Gate::start_with(|project| project.set("tools.refund", "idempotent_for = \"30s\"")).await;
    gate.tool.will([Move::Decline(500)]);
    assert_is(&gate.agent().refund("A", 5).await, "in_doubt", "effect.unknown");
    assert_eq!(gate.tool.calls().len(), 1);
}

#[tokio::test]
async fn a_shortened_idempotent_for_holds_for_a_call_that_is_under_way() {
    let gate = Gate::start_with(|project| project.set("tools.refund", IDEMPOTENT)).await;
    gate.tool.will([Move::Hold { acts: false }]);
    let action = gate.agent().start_refund("A", 5).await;
    gate.tool.await_calls(1).await;
    gate.edit(IDEMPOTENT, "idempotent_for = \"30s\"");
    let gate = gate.restart().await;
    assert_is(&gate.agent().at_rest(&action).await, "in_doubt", "effect.unknown");
    assert_eq!(gate.tool.calls().len(), 1);
}

#[tokio::test]
async fn an_answer_outlasts_an_outage_of_the_store_that_outlasts_its_lease() {
    let project = Project::new().on_sqlite();
    without_readback(&project).set("tools.refund", "timeout = \"3s\"");
    let gate = project.serve().await;
    gate.tool.will([Move::Hold { acts: true }]);
    let action = gate.agent().start_refund("A", 5).await;
    gate.tool.await_calls(1).await;
    // A write that would store the answer fails. Any other, such as giving the call up for lost, would pass.
    gate.sql(
        "CREATE TRIGGER outage BEFORE UPDATE ON actions WHEN NEW.state = 'succeeded' BEGIN SELECT RAISE(ABORT, 'full'); END; \
         UPDATE gate SET value = value",
    )
    .await;
    gate.tool.release();
    gate.await_log(0, "a due action could not be stepped").await;
    gate.sql("DROP TRIGGER outage; UPDATE gate SET value = value").await;
    assert_is(&gate.agent().at_rest(&action).await, "succeeded", "effect.done");
}

#[tokio::test]
async fn votes_are_kept_while_the_tool_refuses_connections() {
    let gate = Project::with_closed_tool().serve().await;
    let (action, withdrawn) = (gate.agent().refund("A", 250).await, gate.agent().start_refund("B", 5).await);
    gate.by("ana").approve(&action).await;
    gate.by("ben").approve(&action).await;
    assert_is(&gate.agent().once(&action, "state", "ready").await, "ready", "tool.retrying");
    // A cancel that meets an attempt under way is rightly refused.
    while gate.agent().command(&withdrawn, "cancel").await.status == 409 {}

    gate.tool.open();
    assert_is(&gate.agent().at_rest(&action).await, "succeeded", "effect.done");
    assert_eq!(gate.tool.calls().len(), 1);
}

#[tokio::test]
async fn a_tool_that_stays_unreachable_fails_the_action() {
    let project = Project::with_closed_tool();
    project.set("tools.refund", "retry_for = \"300ms\"");
    let gate = project.serve().await;
    assert_is(&gate.agent().refund("A", 5).await, "failed", "tool.unreachable");
}

#[tokio::test]
async fn retry_after_is_honoured_and_an_operator_can_try_now() {
    let gate = Gate::start().await;
    gate.tool.will([Move::Say(429, ("retry-after", "200"), String::new())]);
    let action = gate.agent().start_refund("A", 5).await;
    gate.agent().once(&action, "state", "ready").await;
    assert_is(
        &gate.agent().get(&format!("/v1/actions/{}?wait=0.5", id(&action))).await.with(200),
        "ready",
        "tool.retrying",
    );
    gate.by("olga").command(&action, "resume").await.with(200);
    assert_is(&gate.agent().at_rest(&action).await, "succeeded", "effect.done");
}

#[tokio::test]
async fn readback_waits_for_a_slow_effect_and_doubts_one_that_never_shows() {
    let gate = Gate::start().await;
    gate.tool.will([Move::Decline(200), Move::Decline(200)]);
    let slow = gate.agent().start_refund("A", 5).await;
    gate.tool.await_readbacks(2).await;
    gate.tool.show(id(&slow), r#"{"amount": 5}"#);
    assert_is(&gate.agent().at_rest(&slow).await, "succeeded", "effect.done");

    gate.set("tools.refund", "retry_for = \"300ms\"");
    gate.reload().await;
    assert_is(&gate.agent().refund("B", 5).await, "in_doubt", "effect.unknown");
    assert_eq!(gate.tool.calls().len(), 2);
}

#[tokio::test]
async fn a_readback_that_does_not_name_the_action_settles_no_unanswered_call() {
    let gate = Gate::start_with(|project| project.edit("{action.id}", "{args.order}")).await;
    gate.tool.show("A", r#"{"amount": 5}"#);
    assert_eq!(gate.agent().refund("A", 5).await["result"]["verified"], true);
    gate.tool.will([Move::Decline(500)]);
    assert_is(&gate.agent().refund("A", 5).await, "in_doubt", "effect.unknown");
}

#[tokio::test]
async fn a_read_is_retried_and_never_in_doubt() {
    let gate = Gate::start().await;
    let lookup = json!({"tool": "lookup", "arguments": {"order": "a/b"}});
    gate.tool.will([Move::Decline(500)]);
    assert_is(&gate.agent().post("/v1/actions", &lookup).await.with(201), "succeeded", "effect.done");
    assert_eq!((gate.tool.calls()[1].uri.as_str(), gate.tool.calls()[1].body.as_str()), ("/orders/a%2Fb", ""));
    gate.tool.will(vec![Move::Decline(500); 100]);
    assert_is(&gate.agent().propose(&lookup).await, "failed", "tool.unreachable");
}

#[tokio::test]
async fn every_http_key_shapes_or_judges_the_exchange() {
    let tool = r#"
        [tools.charge]
        schema = { type = "object" }
        http = { method = "PUT", url = "TOOL/c/{+args.path}", encoding = "form", headers = { X-Note = "{args.note}" }, query = { v = 2, tag = "{args.tag}" }, body = { cents = "{args.cents}", meta = { id = "{action.id}" } }, refused = [409], refused_when = { "$.ok" = false } }
        readback = { url = "TOOL/list", select = "$.data[?@.cents == {args.cents}]", expect = { "$.paid" = true } }
        [tools.erase]
        schema = { type = "object" }
        http = { method = "DELETE", url = "TOOL/c/1" }
        readback = { url = "TOOL/c/1", gone = true }"#;
    let gate = Gate::start_with(|project| project.add_to_config(tool).edit("\"lookup\"]", "\"*\"]")).await;
    let charge = async |note: &str| {
        gate.agent().propose(&json!({"tool": "charge", "arguments": {"path": "a/b", "cents": 7, "note": note}})).await
    };
    gate.tool.show("list", r#"{"data": [{"cents": 1, "paid": false}, {"cents": 7, "paid": true}]}"#);
    gate.tool.will([Move::Say(200, ("x", "y"), r#"{"ok": true}"#.into())]);
    let done = charge("hello").await;
    assert_eq!(
        (&done["result"]["verified"], &done["document"]["target"]),
        (&json!(true), &json!(format!("{}/c/a/b?v=2", gate.tool.url)))
    );
    let call = &gate.tool.calls()[0];
    assert_eq!((call.method.as_str(), call.uri.as_str(), call.header("x-note")), ("PUT", "/c/a/b?v=2", "hello"));
    assert_eq!(call.body, format!("cents=7&meta%5Bid%5D={}", id(&done)));

    gate.tool.will([Move::Decline(409), Move::Say(200, ("x", "y"), r#"{"ok": false}"#.into())]);
    assert_is(&charge("").await, "failed", "tool.refused");
    assert_is(&charge("").await, "failed", "tool.refused");
    gate.tool.will([Move::Say(200, ("x", "y"), r#"{"ok": false, "error": "cut \ud83d"}"#.into())]);
    assert_is(&charge("").await, "failed", "tool.refused");
    let smuggled = charge("a\r\nX-Admin: 1").await;
    assert_eq!((&smuggled["code"], &smuggled["errors"][0]["path"]), (&json!("arguments.invalid"), &json!("/note")));
    assert_eq!(gate.agent().propose(&json!({"tool": "erase", "arguments": {}})).await["result"]["verified"], true);
}

#[tokio::test]
async fn an_answer_is_cut_at_the_limit_and_never_shows_the_credential() {
    let gate = Gate::start_with(without_readback).await;
    gate.tool.will([
        Move::Say(200, ("x", "y"), "x".repeat(3 << 20)),
        Move::Say(401, ("x", "y"), format!("bad key {}", Project::SECRET)),
    ]);
    let result = &gate.agent().refund("A", 5).await["result"];
    assert_eq!((result["body"].as_str().unwrap().len(), &result["truncated"]), (1 << 20, &json!(true)));
    assert_eq!(gate.agent().refund("A", 5).await["result"]["body"], "bad key [redacted]");
    assert!(!gate.log().contains(Project::SECRET));
}

#[tokio::test]
async fn a_client_that_hangs_up_cancels_nothing() {
    let gate = Gate::start().await;
    gate.tool.will([Move::Hold { acts: true }]);
    let (agent, body) = (gate.agent(), json!({"tool": "refund", "arguments": {"order": "A", "amount": 5}}));
    tokio::select! {
        _ = agent.submit("k", &body) => panic!("it answered while the tool held the call"),
        () = gate.tool.await_calls(1) => {}
    }
    gate.tool.release();
    assert_is(&gate.agent().submit("k", &body).await.with(200), "succeeded", "effect.done");
    assert_eq!(gate.tool.calls().len(), 1);
}

#[tokio::test]
async fn sigterm_lets_a_call_finish() {
    let gate = Gate::start_with(without_readback).await;
    gate.tool.will([Move::Hold { acts: true }]);
    let action = gate.agent().start_refund("A", 5).await;
    gate.tool.await_calls(1).await;
    gate.signal("TERM").await;
    gate.await_log(0, "stopping").await;
    gate.tool.release();
    let gate = gate.exited().await.serve().await;
    assert_is(&gate.agent().now(&action).await, "succeeded", "effect.done");
}

#[tokio::test]
async fn sixty_four_clients_at_once_each_get_one_effect() {
    let gate = Gate::start().await;
    let client = async |client: usize| {
        let agent = gate.agent();
        for round in 0..5 {
            assert_is(&agent.refund(&format!("{client}-{round}"), 5).await, "succeeded", "effect.done");
        }
    };
    join_all((0..64).map(client)).await;
    assert_eq!(gate.tool.calls().len(), 64 * 5);
    assert_eq!(gate.log(), "");
}

#[tokio::test]
async fn a_second_gate_on_the_same_file_is_refused() {
    let gate = Project::new().on_sqlite().serve().await;
    assert!(gate.run(&["serve"]).await.error().contains("already serving"));
    gate.agent().get("/readyz").await.with(200);
}

#[tokio::test]
async fn paused_actions_of_every_kind_resume_after_a_further_migration() {
    let deferring = "@id(\"later\") @outcome(\"defer\") @route(\"desk\") \
        forbid (principal, action == Action::\"refund\", resource) when { context.args.order == \"later\" };";
    let gate = Gate::start_with(|project| project.add_to_config("[routes.desk]").add_rule(deferring)).await;
    let (voted, deferred) = (gate.agent().refund("A", 250).await, gate.agent().refund("later", 5).await);
    let held = gate.agent().refund("disputed", 5).await;
    gate.by("ana").approve(&voted).await;
    let brake = gate.by("olga").post("/v1/brakes", &json!({"outcome": "BLOCK", "reason": "upgrade"})).await.with(201);
    assert_is(&gate.by("ben").approve(&held).await, "ready", "brake.holding");

    let project = gate.kill().await;
    project.sql(include_str!("../data/further_migration.sql")).await;
    let gate = project.serve().await;
    Reply::to(gate.by("olga").request(reqwest::Method::DELETE, &format!("/v1/brakes/{}", id(&brake)))).await.with(200);
    gate.by("ben").approve(&voted).await;
    let successor = json!({"id": gate.by("olga").command(&deferred, "resume").await.with(200)["successor"]});
    for action in [voted, held, successor] {
        assert_is(&gate.agent().at_rest(&action).await, "succeeded", "effect.done");
    }
    assert_eq!(gate.tool.calls().len(), 3);
}
