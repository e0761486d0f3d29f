//! Budgets and `once_per`.

use futures_util::future::join_all;

use crate::support::*;

const ONCE: &str = "once_per = \"refund:{args.order}\"";

pub fn budget(limit: &str, per: &str) -> String {
    format!("[budgets.refunds]\ntools = [\"refund\"]\nlimit = {limit}\nper = \"{per}\"")
}

pub async fn balances(gate: &Gate) -> Vec<Value> {
    gate.by("olga").get("/v1/budgets").await.with(200)["items"].as_array().unwrap().clone()
}

fn count(actions: &[Value], code: &str) -> usize {
    actions.iter().filter(|action| action["code"] == code).count()
}

#[tokio::test]
async fn sixty_racing_actions_spend_a_budget_to_the_cent_and_no_further() {
    let gate = Gate::start_with(|it| it.add_to_config(&budget("2.3", "tenant"))).await;
    let actions =
        join_all((0..60).map(async |n| gate.by(["support", "other"][n % 2]).refund(&n.to_string(), 0.1).await)).await;
    assert_eq!(
        (count(&actions, "effect.done"), count(&actions, "budget.exceeded"), gate.tool.calls().len()),
        (23, 37, 23)
    );
    let gate = gate.restart().await;
    let expected = json!({"name": "refunds", "per": "tenant", "agent": null, "task": null, "limit": 2.3, "spent": 2.3, "left": 0, "resets_at": null});
    assert_eq!(balances(&gate).await, [expected]);
    assert_is(&gate.by("foreign").refund("A", 2.3).await, "succeeded", "effect.done");
    gate.agent().get("/v1/budgets").await.assert_problem(403, "auth.forbidden");
}

#[tokio::test]
async fn each_agent_or_task_has_its_own() {
    for (per, expected) in [("agent", [true, false, false, true]), ("task", [true, false, true, true])] {
        let gate = Gate::start_with(|it| it.add_to_config(&budget("10", per))).await;
        for ((agent, task), is_paid) in
            [("support", "a/b"), ("support", "a/b"), ("support", "c"), ("other", "a/b")].into_iter().zip(expected)
        {
            let action = gate
                .by(agent)
                .propose(&json!({"tool": "refund", "task": task, "arguments": {"order": "A", "amount": 6}}))
                .await;
            assert_eq!(action["code"], if is_paid { "effect.done" } else { "budget.exceeded" }, "{per} {agent} {task}");
        }
        let first = &balances(&gate).await[0];
        let task = if per == "task" { json!("a/b") } else { Value::Null };
        assert_eq!((&first["agent"], &first["task"], &first["left"]), (&json!("other"), &task, &json!(4)));
    }
}

#[tokio::test]
async fn a_budget_is_reserved_at_arming_and_nobody_is_asked_in_vain() {
    let gate = Gate::start_with(|it| it.add_to_config(&budget("400", "tenant"))).await;
    let too_large = gate.agent().refund("A", 401).await;
    assert_eq!((&too_large["code"], &too_large["approval"]), (&json!("budget.exceeded"), &Value::Null));
    let waiting = gate.agent().refund("B", 250).await;
    assert_is(&gate.agent().refund("C", 200).await, "succeeded", "effect.done");
    gate.by("ana").approve(&waiting).await;
    assert_is(&gate.by("ben").approve(&waiting).await, "blocked", "budget.exceeded");
}

#[tokio::test]
async fn certain_absence_gives_reservations_back_and_doubt_keeps_them() {
    let gate = Gate::start_with(|it| it.add_to_config(&budget("100", "tenant")).set("tools.refund", ONCE)).await;
    let (agent, spent) = (gate.agent(), async || balances(&gate).await[0]["spent"].clone());
    let throttled = || Move::Say(429, ("retry-after", "200"), String::new());
    gate.tool.will([Move::Decline(400), throttled(), throttled(), Move::Decline(500)]);
    assert_is(&agent.refund("A", 100).await, "failed", "tool.refused");
    assert_eq!(spent().await, 0);

    let retrying = agent.start_refund("A", 100).await;
    agent.once(&retrying, "state", "ready").await;
    assert_is(&gate.by("olga").command(&retrying, "resume").await.with(200), "executing", "effect.pending");
    agent.once(&retrying, "state", "ready").await;
    assert_eq!(spent().await, 100, "a retry is charged once");
    agent.command(&retrying, "cancel").await.with(200);

    let doubtful = agent.refund("A", 60).await;
    assert_is(&doubtful, "in_doubt", "effect.unknown");
    assert_eq!(spent().await, 60);
    assert_is(&agent.refund("A", 1).await, "blocked", "effect.in_progress");
    gate.tool.show(id(&doubtful), r#"{"amount": 60}"#);
    agent.once(&doubtful, "state", "succeeded").await;
    assert_is(&agent.refund("A", 1).await, "blocked", "effect.duplicate");
}

#[tokio::test]
async fn a_reset_starts_a_new_period_that_an_old_refund_does_not_credit() {
    let resets = format!("{}\nresets = \"0 0 1 1 *\"\ntimezone = \"Europe/Berlin\"", budget("100", "tenant"));
    let gate = Gate::start_with(|it| it.add_to_config(&resets)).await;
    gate.tool.will([Move::Say(429, ("retry-after", "200"), String::new())]);
    let old = gate.agent().start_refund("A", 100).await;
    gate.agent().once(&old, "state", "ready").await;
    assert_is(&gate.agent().refund("B", 1).await, "blocked", "budget.exceeded");
    // As if that had been years ago.
    gate.sql("UPDATE shared_state SET value = '{\"spent\":\"100\",\"opened_at\":\"2020-06-01T00:00:00Z\"}' WHERE key LIKE 'spent/%'").await;
    assert_is(&gate.agent().refund("B", 70).await, "succeeded", "effect.done");
    gate.agent().command(&old, "cancel").await.with(200);
    let balance = &balances(&gate).await[0];
    assert!(
        balance["spent"] == 70 && balance["resets_at"].as_str().unwrap().ends_with("12-31T23:00:00.000Z"),
        "{balance}"
    );
}

#[tokio::test]
async fn sixty_racing_actions_have_a_once_per_effect_once() {
    let gate = Gate::start_with(|it| it.set("tools.refund", ONCE)).await;
    let approved_too_late = gate.agent().refund("A", 250).await;
    let actions = join_all((1..=60).map(async |n| gate.by(["support", "other"][n % 2]).refund("A", n).await)).await;
    assert_eq!(
        (count(&actions, "effect.done"), count(&actions, "effect.duplicate") + count(&actions, "effect.in_progress")),
        (1, 59)
    );

    let gate = gate.restart().await;
    gate.by("ana").approve(&approved_too_late).await;
    assert_is(&gate.by("ben").approve(&approved_too_late).await, "blocked", "effect.duplicate");
    assert_eq!(gate.tool.calls().len(), 1);
    assert_is(&gate.by("foreign").refund("A", 5).await, "succeeded", "effect.done");
}

#[tokio::test]
async fn a_budget_may_reset_by_a_crontabs_nickname() {
    let budget = "[budgets.daily]\ntools = [\"refund\"]\nlimit = 9\nper = \"agent\"\nresets = \"@daily\"";
    let gate = Gate::start_with(|it| it.add_to_config(budget)).await;
    gate.agent().refund("A", 5).await;
    let resets_at = gate.by("olga").get("/v1/budgets").await.with(200)["items"][0]["resets_at"].to_string();
    assert!(resets_at.contains("T00:00:00.000Z"), "{resets_at}");
}
