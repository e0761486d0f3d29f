//! Answers that come after their lease has ended, and clocks that are set.

use std::time::Duration;

use crate::support::*;

fn without_readback(project: Project, terms: &str) -> Project {
    project.edit("readback =", "# readback =").set("tools.refund", terms);
    project
}

/// The timers sleep on the uptime, so they see a clock that was set only once something wakes them.
async fn set_clock(gate: &Gate, ahead: &str) {
    let soon_due = json!({"tool": "refund", "arguments": {"order": "due", "amount": 250}, "expires_in": 1});
    gate.agent().propose(&soon_due).await;
    gate.write("clock.new", ahead);
    std::fs::rename(gate.path("clock.new"), gate.path("clock")).unwrap();
}

#[tokio::test]
#[ignore = "waits for the clock"]
async fn what_arrived_during_a_freeze_is_kept() {
    let project = without_readback(Project::new(), "timeout = \"3s\"").with_variable("PATH", "/usr/bin:/bin");
    project.add_tool("slow", "timeout = \"3s\"\ncommand = { argv = [\"sh\", \"-c\", \"echo > started; cat go\"] }");
    run_in(&project.path(""), "mkfifo started go").await;
    let gate = project.serve().await;
    let mut actions = vec![gate.agent().submit_text("k", 0, r#"{"tool": "slow", "arguments": {}}"#).await.with(201)];
    run_in(&gate.path(""), "cat started").await;
    gate.tool.will(vec![Move::Hold { acts: true }; 8]);
    for order in 0..8 {
        actions.push(gate.agent().start_refund(&order.to_string(), 5).await);
    }
    gate.tool.await_calls(8).await;
    gate.signal("STOP").await;
    gate.tool.release();
    run_in(&gate.path(""), "echo done > go").await;
    tokio::time::sleep(Duration::from_secs(8)).await;
    gate.signal("CONT").await;
    for action in &actions {
        gate.agent().once(action, "state", "succeeded").await;
    }
    assert_eq!((gate.tool.calls().len(), gate.audit(&[]).await["ok"].clone()), (8, json!(true)));
}

#[tokio::test]
#[ignore = "needs libfaketime"]
async fn a_late_answer_settles_its_doubt_or_raises_an_alarm_if_it_was_resolved_otherwise() {
    let gate = without_readback(with_settable_clock(Project::new()), "timeout = \"10m\"").serve().await;
    gate.tool.will(vec![Move::Hold { acts: true }; 2]);
    let (waiting, resolved) = (gate.agent().start_refund("A", 5).await, gate.agent().start_refund("B", 5).await);
    gate.tool.await_calls(2).await;
    set_clock(&gate, "+1h").await;
    for action in [&waiting, &resolved] {
        assert_is(&gate.agent().at_rest(action).await, "in_doubt", "effect.unknown");
    }
    gate.by("olga").post_to(&resolved, "resolve", json!({"effect": "absent", "reason": "none seen"})).await.with(200);
    gate.tool.release();
    assert_eq!(gate.agent().once(&waiting, "state", "succeeded").await["result"]["status"], 201);
    gate.agent().once(&resolved, "alarm", true).await;
}

#[tokio::test]
#[ignore = "needs libfaketime"]
async fn a_late_answer_counts_after_a_resend_was_refused() {
    let terms = "timeout = \"10m\"\nidempotent_for = \"24h\"\nretry_for = \"24h\"";
    let gate = without_readback(with_settable_clock(Project::new()), terms).serve().await;
    gate.tool.will([Move::Hold { acts: true }, Move::Decline(400)]);
    let action = gate.agent().start_refund("A", 5).await;
    gate.tool.await_calls(1).await;
    set_clock(&gate, "+1h").await;
    assert_is(&gate.agent().at_rest(&action).await, "in_doubt", "effect.unknown");
    gate.tool.release();
    gate.agent().once(&action, "state", "succeeded").await;
    assert_eq!((gate.tool.calls().len(), gate.audit(&[]).await["ok"].clone()), (2, json!(true)));
}

#[tokio::test]
#[ignore = "needs libfaketime, and waits for the clock"]
async fn a_clock_that_is_set_back_does_not_lengthen_idempotent_for() {
    let terms = "timeout = \"3s\"\nidempotent_for = \"5s\"";
    let gate = without_readback(with_settable_clock(Project::new()), terms).serve().await;
    gate.tool.will([Move::Hold { acts: true }]);
    let action = gate.agent().start_refund("A", 5).await;
    gate.tool.await_calls(1).await;
    let project = gate.kill().await;
    project.write("clock", "-1h");
    tokio::time::sleep(Duration::from_secs(2)).await;
    let gate = project.serve().await;
    assert_is(&gate.agent().at_rest(&action).await, "in_doubt", "effect.unknown");
    assert_eq!(gate.tool.calls().len(), 1);
}
