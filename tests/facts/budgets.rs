//! Budgets by value, over a window, and with approval.

use super::shop::{approve_twice, show_order, with_orders};
use crate::containment::budgets::{balances, budget};
use crate::doors::inbox::Browser;
use crate::support::*;

#[tokio::test]
async fn an_action_past_the_limit_can_be_approved_and_is_then_charged() {
    let terms = format!("{}\napproval = \"finance\"", budget("100", "{args.order}"));
    let gate = Gate::start_with(|it| it.add_to_config(&terms)).await;
    for order in ["A", "B"] {
        assert_is(&gate.agent().refund(order, 70).await, "succeeded", "effect.done");
    }
    let action = gate.agent().refund("A", 50).await;
    assert_eq!(
        (&action["state"], &action["decision"]["rules"]),
        (&json!("awaiting_approval"), &json!(["budget:refunds"]))
    );
    let page = Browser::signed_in(&gate, "ana").await.get(&format!("/inbox/actions/{}", id(&action))).await.text();
    assert!(page.contains("30 of 100 EUR left; 20 over after this"), "{page}");
    assert_is(&approve_twice(&gate, &action).await, "succeeded", "effect.done");
    let mut spent: Vec<_> =
        balances(&gate).await.iter().map(|it| format!("{} {} {}", it["per"], it["value"], it["spent"])).collect();
    spent.sort();
    assert_eq!(spent, [r#""value" "A" 120"#, r#""value" "B" 70"#]);
}

#[tokio::test]
#[ignore = "needs libfaketime"]
async fn each_charge_leaves_the_window_in_its_own_time() {
    let project = with_settable_clock(Project::new());
    let gate = project.add_to_config(&format!("{}\nwindow = \"10h\"", budget("100", "agent"))).clone().serve().await;
    for (clock, amount, code) in [
        ("+0", 60, "effect.done"),
        ("+6h", 40, "effect.done"),
        ("+9h", 1, "budget.exceeded"),
        ("+11h", 61, "budget.exceeded"),
        ("+11h", 60, "effect.done"),
        ("+17h", 41, "budget.exceeded"),
        ("+17h", 40, "effect.done"),
    ] {
        gate.write("clock", clock);
        assert_eq!(gate.agent().refund("A", amount).await["code"], code, "{clock} {amount}");
    }
}

#[tokio::test]
async fn a_cost_from_a_fact_is_charged_as_it_stands_at_the_call_and_kept_from_the_agent() {
    let project = Project::new();
    with_orders(&project).edit("cost = \"$.amount\"", "cost = \"{facts.order.refundable}\"");
    let gate = project.add_to_config(&format!("{}\nwindow = \"1h\"", budget("100", "tenant"))).clone().serve().await;
    show_order(&gate, "A", 80.0);
    gate.tool.will([Move::Say(429, ("retry-after", "200"), String::new())]);
    let action = gate.agent().start_refund("A", 1).await;
    gate.agent().once(&action, "code", "tool.retrying").await;
    show_order(&gate, "A", 90.0);
    gate.by("olga").command(&action, "resume").await.with(200);
    assert_is(&gate.agent().at_rest(&action).await, "succeeded", "effect.done");
    assert_eq!(balances(&gate).await[0]["spent"], 90);

    show_order(&gate, "B", 77.25);
    let blocked = gate.agent().refund("B", 1).await;
    assert!(blocked["code"] == "budget.exceeded" && !blocked["message"].to_string().contains("77"), "{blocked}");
    show_order(&gate, "C", -5.0);
    assert_is(&gate.agent().refund("C", 1).await, "blocked", "fact.invalid");
}

#[tokio::test]
async fn votes_on_a_call_within_its_budget_do_not_take_it_past_the_limit() {
    let terms = format!("{}\napproval = \"finance\"", budget("300", "agent"));
    let gate = Gate::start_with(|it| it.add_to_config(&terms)).await;
    let action = gate.agent().refund("A", 250).await;
    assert_is(&gate.agent().refund("B", 70).await, "succeeded", "effect.done");
    let again = approve_twice(&gate, &action).await;
    assert_is(&again, "awaiting_approval", "approval.required");
    assert!(again["decision"]["rules"].as_array().unwrap().contains(&json!("budget:refunds")), "{again}");
    assert_is(&approve_twice(&gate, &action).await, "succeeded", "effect.done");
}
