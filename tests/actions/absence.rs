//! The absence check of an action that ends unsent, and the scanner's findings.

use crate::support::*;

async fn check_and_outcome(gate: &Gate, action: &Value) -> Value {
    let (check, containment) = (
        gate.agent().recorded(action, "check.recorded").await,
        gate.agent().recorded(action, "containment.recorded").await,
    );
    json!([check[0]["basis"], check[0]["passed"], containment[0]["outcome"]])
}

#[tokio::test]
async fn the_tool_is_asked_only_about_what_passed_schema_brakes_and_grant() {
    let gate = Gate::start().await;
    let (invalid, blocked) = (gate.agent().refund("A", "x").await, gate.agent().refund("A", 9000).await);
    crate::containment::brakes::set(&gate, json!({})).await;
    for action in [invalid, gate.agent().refund("A", 5).await] {
        assert_eq!(check_and_outcome(&gate, &action).await, json!([["never_armed"], true, "PASS"]));
    }
    assert_eq!(check_and_outcome(&gate, &blocked).await, json!([["never_armed", "readback"], true, "PASS"]));
    assert_eq!(
        gate.tool.readbacks().iter().map(|call| call.uri.clone()).collect::<Vec<_>>(),
        [format!("/refunds/{}", id(&blocked))]
    );
    assert_eq!(gate.agent().now(&blocked).await, blocked);
}

#[tokio::test]
async fn an_effect_of_an_unsent_action_raises_an_alarm() {
    let gate = Gate::start().await;
    let action = gate.agent().refund("A", 250).await;
    gate.tool.show(id(&action), r#"{"amount": 250}"#);
    gate.by("ana").vote(&action, "reject", "").await.with(200);
    assert_eq!(check_and_outcome(&gate, &action).await, json!([["never_armed", "readback"], false, "FAIL"]));
    let after = gate.agent().now(&action).await;
    assert_eq!((&after["state"], &after["alarm"]), (&json!("rejected"), &json!(true)));
    assert!(gate.await_log(0, "alarm").await.contains(id(&action)));
}

#[tokio::test]
async fn a_tool_that_cannot_be_asked_delays_no_answer_and_earns_no_pass() {
    let gate = Project::with_closed_tool().serve().await;
    let action = gate.agent().refund("A", 9000).await;
    assert_is(&action, "blocked", "policy.denied");
    let gate = gate.restart().await;
    assert_eq!(check_and_outcome(&gate, &action).await, json!([["never_armed", "readback"], false, "UNVERIFIED"]));
}

#[tokio::test]
async fn findings_are_advice_that_only_policy_acts_on() {
    let rule =
        r#"@id("sql") forbid (principal, action, resource) when { context.findings.contains("sql.destructive") };"#;
    let gate = Gate::start_with(|it| it.add_rule(rule)).await;
    let blocked = gate.agent().refund("DELETE FROM orders", 5).await;
    assert_eq!(
        (&blocked["decision"]["rules"], &blocked["decision"]["findings"]),
        (&json!(["sql"]), &json!(["sql.destructive"]))
    );
    let allowed = gate.agent().refund("rm -rf /srv", 5).await;
    assert_eq!(
        (&allowed["state"], &allowed["decision"]["findings"]),
        (&json!("succeeded"), &json!(["shell.destructive"]))
    );
    assert_eq!(gate.agent().recorded(&allowed, "signal.scanned").await[0]["findings"], json!(["shell.destructive"]));
}
