//! A database that has gone back in time.

use crate::containment::budgets::{balances, budget};
use crate::doors::inbox::Browser;
use crate::support::*;

const PLAIN: &str = "http = { url = \"TOOL/plain\" }";

fn refund(order: &str, amount: u32) -> Value {
    json!({"tool": "refund", "arguments": {"order": order, "amount": amount}})
}

async fn brakes(gate: &Gate, by: &str) -> Vec<Value> {
    gate.by(by).get("/v1/brakes").await.with(200)["items"].as_array().unwrap().clone()
}

async fn lift_all(gate: &Gate) {
    for brake in brakes(gate, "olga").await {
        gate.run_as("olga", &["brake", "lift", id(&brake)]).await.ok();
    }
}

async fn assert_is_on_hold(gate: &Gate) {
    for operator in ["olga", "zed"] {
        let [hold] = brakes(gate, operator).await.try_into().unwrap();
        assert_eq!((&hold["outcome"], &hold["set_by"]), (&json!("HOLD"), &json!("keyturn:restore")));
    }
}

#[tokio::test]
async fn what_ran_in_the_lost_time_is_found_and_nothing_is_sent_twice() {
    let gate = Gate::start_with(|it| {
        it.set("tools.refund", "once_per = \"refund:{args.order}\"").add_to_config(&budget("5000", "tenant"))
    })
    .await;
    let agent = gate.agent();
    let half_approved = agent.refund("half", 250).await;
    gate.by("ana").approve(&half_approved).await;
    gate.run_as("olga", &["brake", "set", "--hold", "--reason", "Maintenance"]).await.ok();
    let unsent = agent.refund("unsent", 5).await;
    gate.copy_database("copy").await;

    lift_all(&gate).await;
    gate.by("ben").approve(&half_approved).await;
    let later = [("retried", 7), ("retried late", 9), ("approved", 300)];
    for (key, amount) in later {
        let action = agent.submit(key, &refund(key, amount)).await.with(201);
        if amount > 200 {
            gate.by("ana").approve(&action).await;
            gate.by("ben").approve(&action).await;
        }
    }
    gate.tool.await_calls(5).await;
    let project = gate.kill().await;
    project.restore_database("copy").await;

    let gate = project.serve().await.restart().await;
    let agent = gate.agent();
    assert!(gate.run(&["doctor"]).await.out.contains("has gone back in time"));
    for action in [&half_approved, &unsent] {
        assert_eq!(agent.once(action, "state", "succeeded").await["result"]["verified"], true);
    }
    for (key, amount) in [later[0], later[2]] {
        assert_is(&agent.submit(key, &refund(key, amount)).await.with(201), "succeeded", "effect.done");
    }
    let new = agent.refund("new", 11).await;
    assert_is(&new, "ready", "brake.holding");
    assert_is(&gate.by("foreign").refund("A", 5).await, "ready", "brake.holding");
    assert_eq!(gate.tool.calls().len(), 5);

    lift_all(&gate).await;
    assert_is(&agent.at_rest(&new).await, "succeeded", "effect.done");
    assert_is(&agent.submit("retried late", &refund("retried late", 9)).await.with(201), "succeeded", "effect.done");
    assert_is(&agent.refund("half", 1).await, "blocked", "effect.duplicate");
    assert_eq!(gate.tool.calls().len(), 6);
    assert_eq!(balances(&gate).await[0]["spent"], 250 + 5 + 7 + 9 + 300 + 11);
    let verdict = gate.audit(&[]).await;
    assert_eq!((&verdict["found"], &verdict["admitted"]), (&json!(5), &json!(1)), "{verdict}");
}

#[tokio::test]
async fn what_the_gate_cannot_find_out_is_listed_for_an_operator() {
    let rule =
        r#"@outcome("require_approval") @approval("legal") forbid (principal, action == Action::"plain", resource);"#;
    let gate = Gate::start_with(|it| it.add_tool("plain", PLAIN).add_rule(rule)).await;
    assert!(gate.run_as("olga", &["recovery"]).await.ok().contains("never gone back"));
    let (paid, differs) = (gate.agent().call("plain", json!({})).await, gate.agent().refund("disputed", 5).await);
    let happened = json!({"effect": "happened", "reason": "The bank has it."});
    gate.by("olga").post_to(&paid, "resolve", happened.clone()).await.assert_problem(409, "action.not_in_doubt");
    gate.copy_database("copy").await;
    gate.by("ben").approve(&paid).await;
    gate.agent().at_rest(&paid).await;
    gate.tool.show(id(&differs), r#"{"amount": 6}"#);
    let project = gate.stop().await;
    project.restore_database("copy").await;

    // A command that comes first must not hide it from the gate.
    project.run(&["token", "create", "olga"]).await.ok();
    let gate = project.serve().await;
    assert_is_on_hold(&gate).await;
    gate.agent().once(&differs, "code", "effect.mismatch").await;
    let listed = gate.run_as("audrey", &["recovery"]).await.ok();
    let page = Browser::signed_in(&gate, "olga").await.get("/inbox/recovery").await.text();
    for words in [id(&paid), id(&differs), "cannot be asked", "Brakes", "Revocations", "Erasures"] {
        assert!(listed.contains(words) && page.contains(words), "{words}: {listed}");
    }
    gate.by("ana").get("/v1/recovery").await.assert_problem(403, "auth.forbidden");
    let warned = async || gate.agent().now(&paid).await["message"].as_str()?.contains("sent already").then_some(());
    eventually("the approvers' warning", warned).await;

    let olga = gate.by("olga");
    olga.post_to(&paid, "resolve", json!({"effect": "absent", "reason": "?"}))
        .await
        .assert_problem(409, "action.not_in_doubt");
    for action in [&paid, &differs] {
        assert_is(&olga.post_to(action, "resolve", happened.clone()).await.with(200), "succeeded", "effect.done");
    }
    assert_eq!(olga.get("/v1/recovery").await.with(200)["items"], json!([]));
    lift_all(&gate).await;
    assert_eq!((gate.tool.calls().len(), &gate.audit(&[]).await["found"]), (1, &json!(2)));
}

#[tokio::test]
async fn a_tool_that_cannot_be_asked_is_sent_nothing_until_it_can() {
    let gate = Gate::start().await;
    gate.copy_database("copy").await;
    gate.agent().refund("A", 5).await;
    let project = gate.kill().await;
    project.restore_database("copy").await;
    let gate = project.serve().await;
    gate.tool.show_raw("*", Raw::json(503, "{}"));
    let action = gate.agent().refund("B", 5).await;
    lift_all(&gate).await;
    gate.agent().once(&action, "code", "restore.checking").await;
    gate.tool.await_readbacks(gate.tool.readbacks().len() + 2).await;
    assert_eq!(gate.tool.calls().len(), 1);
    gate.tool.show_raw("*", Raw::json(404, "{}"));
    assert_is(&gate.agent().at_rest(&action).await, "succeeded", "effect.done");
}

#[tokio::test]
async fn a_backup_says_that_it_is_one_where_no_mark_does() {
    let gate = Project::new().on_sqlite().serve().await;
    gate.run(&["backup", "--out", "copy.db"]).await.ok();
    assert!(gate.run(&["backup", "--out", "copy.db"]).await.error().contains("choose a new file"));
    let project = gate.stop().await;
    std::fs::remove_file(project.path("test.mark")).unwrap();
    project.edit("listen", "database = \"sqlite://copy.db\"\nlisten");
    let gate = project.serve().await;
    assert_is_on_hold(&gate).await;
    lift_all(&gate).await;
    assert!(brakes(&gate.restart().await, "olga").await.is_empty());
}

#[tokio::test]
async fn a_braked_start_declares_a_restore_and_blocks_new_actions() {
    let gate = Gate::start().await;
    let action = gate.agent().refund("disputed", 5).await;
    gate.tool.show(id(&action), r#"{"amount": 5}"#);
    let gate = gate.kill().await.serve_with(&["--braked"]).await.restart().await;
    gate.agent().once(&action, "state", "succeeded").await;
    assert_is(&gate.by("foreign").refund("A", 5).await, "blocked", "brake.engaged");
    assert_eq!((brakes(&gate, "olga").await.len(), gate.tool.calls().len()), (1, 0));
}

#[tokio::test]
async fn restarts_crashes_commands_and_a_lost_or_damaged_mark_are_no_restore() {
    let mut gate = Gate::start().await;
    for round in 0..4 {
        gate.agent().start_refund(&format!("A-{round}"), 5).await;
        let project = if round == 0 { gate.stop().await } else { gate.kill().await };
        match round {
            1 => drop(project.run(&["invite", "ana"]).await.ok()),
            2 => project.write("test.mark", &"noise ".repeat(40)),
            3 => std::fs::remove_file(project.path("test.mark")).unwrap(),
            _ => {}
        }
        gate = project.serve().await;
        assert!(brakes(&gate, "olga").await.is_empty(), "round {round}");
    }
}

#[tokio::test]
async fn a_clean_stop_leaves_one_whole_file() {
    let gate = Project::new().on_sqlite().serve().await;
    let action = gate.agent().refund("A", 5).await;
    let project = gate.stop().await;
    let token = project.run(&["token", "create", "olga"]).await.ok();
    assert!(!project.path("keyturn.db-wal").exists());
    std::fs::rename(project.path("keyturn.db"), project.path("moved.db")).unwrap();
    project.edit("listen", "database = \"sqlite://moved.db\"\nlisten");
    let gate = project.serve().await;
    assert_is(&Client::new(&gate.url, "olga", &token).now(&action).await, "succeeded", "effect.done");
    assert!(brakes(&gate, "olga").await.is_empty());
}

#[tokio::test]
async fn a_hold_decides_new_actions_and_keeps_them_where_the_kill_switch_loses_them() {
    let gate = Gate::start().await;
    assert_eq!(gate.run_as("olga", &["brake", "set", "--hold", "--approval", "legal", "--reason", "x"]).await.code, 2);
    gate.run_as("olga", &["brake", "set", "--hold", "--reason", "Maintenance"]).await.ok();
    let (small, large) = (gate.agent().refund("A", 5).await, gate.agent().refund("disputed", 5).await);
    assert_is(&small, "ready", "brake.holding");
    assert_is(&gate.by("ben").approve(&large).await, "ready", "brake.holding");
    assert_is(&gate.agent().refund("C", 9000).await, "blocked", "policy.denied");
    assert!(gate.tool.calls().is_empty());
    lift_all(&gate).await;
    for action in [&small, &large] {
        assert_is(&gate.agent().at_rest(action).await, "succeeded", "effect.done");
    }
    assert_eq!(gate.audit(&[]).await["admitted"], 2);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn on_postgres_nodes_that_keep_running_notice_it_too() {
    let gate = Gate::start().await;
    let idle = gate.elsewhere().serve().await;
    let action = gate.agent().refund("disputed", 5).await;
    gate.copy_database("copy").await;
    gate.by("ben").approve(&action).await;
    // So this node has heard of the commits, and has made none of them.
    assert_is(&idle.agent().at_rest(&action).await, "succeeded", "effect.done");
    let mark = || std::fs::read(idle.path("test.mark")).unwrap();
    let (before, other) = (mark(), gate.agent().refund("B", 5).await);
    idle.agent().at_rest(&other).await;
    eventually("the other node's mark", async || (mark() != before).then_some(())).await;
    let project = gate.kill().await;
    project.restore_database("copy").await;

    eventually("the vote", async || {
        Some(idle.by("ben").vote(&action, "approve", "").await).filter(|it| it.status != 503)
    })
    .await;
    idle.agent().once(&action, "state", "succeeded").await;
    assert_is_on_hold(&idle).await;
    lift_all(&idle).await;
    // The node that was down has lost the same, which is no second restore.
    assert!(brakes(&project.serve().await, "olga").await.is_empty());
    assert_eq!(idle.tool.calls().len(), 2);
}

#[tokio::test]
async fn what_may_have_run_never_ends_as_unsent_by_itself() {
    let gate = Gate::start_with(|it| it.add_tool("plain", PLAIN)).await;
    gate.run_as("olga", &["brake", "set", "--hold", "--reason", "Maintenance"]).await.ok();
    let expiring = gate.agent().propose(&json!({"tool": "plain", "arguments": {"n": 1}, "expires_in": 5})).await;
    let (forbidden, cancelled) =
        (gate.agent().call("plain", json!({"n": 2})).await, gate.agent().call("plain", json!({"n": 3})).await);
    let project = gate.stop().await;
    project.copy_database("copy").await;
    let gate = project.serve().await;
    lift_all(&gate).await;
    gate.agent().at_rest(&forbidden).await;
    let project = gate.stop().await;
    project.restore_database("copy").await;

    let gate = project.serve().await;
    eventually("the restore in its record", async || gate.agent().recorded(&cancelled, "effect.looked_up").await.pop())
        .await;
    gate.by("olga").command(&cancelled, "cancel").await.with(200);
    assert_eq!(gate.agent().recorded(&cancelled, "containment.recorded").await[0]["outcome"], "UNVERIFIED");
    assert_is(&gate.agent().at_rest(&expiring).await, "in_doubt", "effect.unknown");
    gate.add_rule(r#"forbid (principal, action == Action::"plain", resource);"#);
    gate.reload().await;
    assert_is(&gate.agent().at_rest(&forbidden).await, "in_doubt", "effect.unknown");

    lift_all(&gate).await;
    let (new, happened) = (gate.agent().refund("new", 4000).await, json!({"effect": "happened", "reason": "Seen"}));
    gate.by("olga").post_to(&new, "resolve", happened.clone()).await.assert_problem(409, "action.not_in_doubt");
    gate.by("olga").post_to(&forbidden, "resolve", happened).await.with(200);
    assert_eq!(gate.audit(&[]).await["found"], 1);
    gate.edit("listen", "high_water_mark = \"gate.pem\"\nlisten");
    assert!(gate.run(&["check"]).await.error().contains("would overwrite"));
}

#[tokio::test]
async fn what_may_have_run_starts_unticked_and_a_later_page_never_says_that_all_is_decided() {
    let gate = Gate::start_with(|it| it.add_tool("plain", PLAIN)).await;
    gate.add_rule(
        r#"@id("asked") @outcome("require_approval") @approval("finance")
        forbid (principal, action == Action::"plain", resource);"#,
    );
    gate.reload().await;
    let action = gate.agent().call("plain", json!({"n": 1})).await;
    let starts_ticked = async |gate: &Gate| {
        let page = Browser::signed_in(gate, "ana").await.get(&format!("/inbox/review?ids={}", id(&action))).await;
        assert!(page.text().contains(id(&action)));
        page.text().contains(&format!("value=\"{}\" checked", id(&action)))
    };
    assert!(starts_ticked(&gate).await);
    gate.copy_database("copy").await;
    gate.agent().refund("lost", 5).await;
    let project = gate.stop().await;
    project.restore_database("copy").await;
    let gate = project.serve().await;

    eventually("the restore in its record", async || gate.agent().recorded(&action, "effect.looked_up").await.pop())
        .await;
    assert!(!starts_ticked(&gate).await);
    let operator = Browser::signed_in(&gate, "olga").await;
    let last = operator.get("/inbox/recovery?cursor=1").await;
    assert!(last.text().contains("Nothing is left on this page") && !last.text().contains("Nothing is left to decide"));
}
