//! Amounts as floating-point arithmetic leaves them.

use crate::support::*;

#[tokio::test]
async fn a_sum_with_rounding_noise_passes_and_a_hair_over_the_limit_does_not() {
    let rule = r#"@id("over") forbid (principal, action == Action::"refund", resource)
        when { context.args.amount.greaterThan(decimal("200.0")) };"#;
    let gate = Gate::start_with(|it| it.add_rule(rule)).await;
    assert_is(&gate.agent().refund("A", 59.96999999999999).await, "succeeded", "effect.done");
    assert!(gate.tool.calls()[0].body.contains("59.96999999999999"));
    assert_is(&gate.agent().refund("B", 200.00001).await, "blocked", "policy.denied");
}

#[tokio::test]
async fn the_starter_takes_every_amount_in_cents_and_sends_any_other_back() {
    let project = Project::new();
    project.run(&["init", "starter"]).await.ok();
    let case = |amount: f64, expect| json!({"agent": "support", "tool": "refund", "arguments": {"order_id": "A", "amount": amount}, "facts": {"order": {"refundable": 300}}, "expect": expect});
    let whole = (1..2000).map(|cents| case(f64::from(cents * 7) / 100.0, "ALLOW"));
    let cases: Vec<_> =
        whole.chain([case(0.001, "RESAMPLE"), case(19.995, "RESAMPLE")]).map(|it| it.to_string()).collect();
    project.write("starter/policy.tests.jsonl", &cases.join("\n"));
    Output::of(keyturn(&project.path("starter")).args(["policy", "test"])).await.ok();
}
