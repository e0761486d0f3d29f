//! A reload reaches the actions that wait, with nobody touching them.

use crate::support::*;

const LATER: &str = r#"@outcome("defer") @route("office")
    forbid (principal, action == Action::"refund", resource) when { context.args.order like "*later" };"#;

#[tokio::test]
async fn a_new_forbid_blocks_what_waits_and_leaves_the_rest_unwritten() {
    let gate = Gate::start_with(|it| it.add_to_config("[routes.office]").add_rule(LATER)).await;
    let agent = gate.agent();
    gate.run_as("olga", &["brake", "set", "--hold", "--reason", "Maintenance"]).await.ok();
    let mut untouched = Vec::new();
    for n in 0..20 {
        untouched.push(agent.refund(&format!("good-{n}"), 250).await);
    }
    let waiting = [agent.refund("bad", 250).await, agent.refund("bad", 5).await, agent.refund("bad-later", 5).await];
    let events = agent.events(&untouched[0]).await;
    gate.add_rule(
        r#"forbid (principal, action == Action::"refund", resource) when { context.args.order like "bad*" };"#,
    );
    gate.reload().await;
    for action in &waiting {
        assert_is(&agent.at_rest(action).await, "blocked", "policy.denied");
    }
    assert_eq!((agent.events(&untouched[0]).await, agent.list("state=awaiting_approval").await.len()), (events, 20));
}

#[tokio::test]
async fn a_change_made_while_the_gate_was_down_reaches_them_too() {
    let gate = Gate::start().await;
    let action = gate.agent().refund("A", 250).await;
    gate.by("ana").approve(&action).await;
    gate.add_rule(r#"@outcome("require_approval") @approval("legal") forbid (principal, action, resource);"#);
    let gate = gate.restart().await;
    let needs = async || gate.agent().now(&action).await["approval"]["needs"].get(1).cloned();
    assert_eq!(eventually("the new need", needs).await["name"], "legal");
}

#[tokio::test]
async fn a_vote_lapses_when_its_person_leaves_the_group_and_a_spent_budget_ends_nothing() {
    let gate = Gate::start_with(|it| it.add_to_config(&crate::containment::budgets::budget("300", "tenant"))).await;
    let action = gate.agent().refund("A", 250).await;
    gate.by("cleo").approve(&action).await;
    gate.agent().refund("B", 100).await;
    gate.edit("groups = [\"finance\"] # cleo's", "");
    gate.reload().await;
    let lapsed = async || Some(gate.agent().now(&action).await).filter(|it| it["approval"]["lapsed"].is_array());
    let now = eventually("the lapse", lapsed).await;
    assert_is(&now, "awaiting_approval", "approval.required");
    assert_eq!(now["approval"]["lapsed"], json!([{"person": "cleo", "code": "vote.ineligible"}]));
    assert_eq!(now["approval"]["needs"][0]["approved_by"], json!([]));
}
