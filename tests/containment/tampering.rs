//! Editing brakes and revocations in the database lifts none.

use crate::operations::doctor::examine;
use crate::support::*;

const SET: &str = "key LIKE 'brakes/%' OR key LIKE 'revoked/%' OR key LIKE 'seal/%'";

/// Keeps a copy of the set from before the kill switch, the revocation and the offboarding.
async fn restricted() -> Gate {
    let gate = Gate::start().await;
    gate.sql(&format!("CREATE TABLE earlier AS SELECT * FROM shared_state WHERE {SET}; UPDATE gate SET value = value"))
        .await;
    gate.run_as("olga", &["brake", "set", "--agent", "other", "--reason", "Stop"]).await.ok();
    gate.run(&["key", "revoke", "ben"]).await.ok();
    gate.run(&["offboard", "cleo", "--reason", "Left"]).await.ok();
    assert_eq!(examine(&gate).await.1["brakes_and_revocations"], "ok");
    gate
}

fn edits() -> [String; 5] {
    [
        "DELETE FROM shared_state WHERE key LIKE 'brakes/%'".to_owned(),
        "DELETE FROM shared_state WHERE key LIKE 'revoked/%'".to_owned(),
        "UPDATE shared_state SET value = replace(value, 'other', 'nobody') WHERE key LIKE 'brakes/%'".to_owned(),
        "DELETE FROM shared_state".to_owned(),
        format!("DELETE FROM shared_state WHERE {SET}; INSERT INTO shared_state SELECT * FROM earlier"),
    ]
}

async fn assert_all_stand_and_the_gate_holds(gate: &Gate) {
    gate.await_log(0, "every tenant is on hold").await;
    assert_is(&gate.by("other").refund("A", 5).await, "blocked", "brake.engaged");
    let disputed = gate.agent().refund("disputed", 5).await;
    gate.by("ben").vote(&disputed, "approve", "").await.assert_problem(403, "vote.key");
    gate.by("cleo").get("/v1/me").await.assert_problem(401, "auth.required");
    let held = gate.agent().refund("B", 5).await;
    assert_is(&held, "ready", "brake.holding");
    assert_eq!(examine(gate).await.1["brakes_and_revocations"], "failed");
    assert!(gate.tool.calls().is_empty());

    for operator in ["olga", "zed"] {
        let brakes = gate.by(operator).get("/v1/brakes").await.with(200);
        let hold = brakes["items"].as_array().unwrap().iter().find(|it| it["set_by"] == "keyturn:tampering").unwrap();
        gate.run_as(operator, &["brake", "lift", id(hold)]).await.ok();
    }
    assert_is(&gate.agent().at_rest(&held).await, "succeeded", "effect.done");
    assert_eq!(
        (&examine(gate).await.1["brakes_and_revocations"], &gate.audit(&[]).await["ok"]),
        (&json!("ok"), &json!(true))
    );
}

#[tokio::test]
async fn an_edit_while_the_gate_is_stopped_fails_the_doctor_and_is_undone_at_the_start() {
    for edit in edits() {
        let project = restricted().await.kill().await;
        project.sql(&edit).await;
        assert_eq!(examine(&project).await.1["brakes_and_revocations"], "failed", "{edit}");
        assert_all_stand_and_the_gate_holds(&project.serve().await).await;
    }
}

#[tokio::test]
async fn it_is_undone_also_with_the_ledgers_marks_cleared_or_under_cover_of_a_migration() {
    let unmarked = format!("DELETE FROM shared_state WHERE {SET}; UPDATE ledger SET restricts = 0");
    let old_tables = "CREATE TABLE format_1_books (key TEXT, value TEXT);
        CREATE TABLE format_1_actions (seq BIGINT, data TEXT, record TEXT, document TEXT, result TEXT, erasure TEXT);
        CREATE TABLE format_1_ledger (tenant TEXT, seq BIGINT, listed_at BIGINT, action_seq BIGINT, event TEXT, nodes TEXT)";
    for edit in [format!("{unmarked}; {old_tables}"), unmarked] {
        let gate = restricted().await;
        gate.by("audrey").get("/v1/ledger/checkpoint").await;
        let project = gate.kill().await;
        project.sql(&edit).await;
        assert_all_stand_and_the_gate_holds(&project.serve().await).await;
    }
}

#[tokio::test]
async fn an_edit_under_a_running_gate_lets_nothing_through_and_is_undone() {
    let mend = async |edit: String| {
        let gate = restricted().await;
        assert_is(&gate.by("other").refund("A", 5).await, "blocked", "brake.engaged");
        gate.sql(&edit).await;
        let at_once =
            gate.by("other").submit("key", &json!({"tool": "refund", "arguments": {"order": "A", "amount": 5}})).await;
        assert!(at_once.status == 503 || at_once.json()["code"] == "brake.engaged", "{edit}: {}", at_once.text());
        assert_all_stand_and_the_gate_holds(&gate).await;
    };
    futures_util::future::join_all(edits().map(mend)).await;
}

#[tokio::test]
async fn a_brake_that_was_lifted_or_has_run_out_is_not_missed() {
    let gate = Gate::start().await;
    let (olga, until) = (gate.by("olga"), keyturn_store::now() + std::time::Duration::from_secs(2));
    olga.post("/v1/brakes", &json!({"outcome": "HOLD", "reason": "Briefly", "until": until})).await.with(201);
    gate.agent().at_rest(&gate.agent().refund("A", 5).await).await;
    let brake = olga.post("/v1/brakes", &json!({"outcome": "BLOCK", "reason": "Stop"})).await.with(201);
    gate.run_as("olga", &["brake", "lift", id(&brake)]).await.ok();
    assert_is(&gate.restart().await.agent().refund("B", 5).await, "succeeded", "effect.done");
}
