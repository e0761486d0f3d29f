//! An operator's word that an alarm has been dealt with.

use crate::support::*;

async fn alarmed(gate: &Gate) -> Value {
    let action = gate.agent().refund("A", 250).await;
    gate.tool.show(id(&action), r#"{"amount": 250}"#);
    gate.by("ana").vote(&action, "reject", "").await.with(200);
    gate.agent().once(&action, "alarm", true).await
}

#[tokio::test]
async fn an_acknowledged_alarm_stays_on_its_action_and_leaves_what_needs_attention() {
    let gate = Gate::start().await;
    let action = alarmed(&gate).await;
    assert!(gate.run_as("olga", &["list", "--stuck"]).await.ok().contains(id(&action)));

    let printed = gate.run_as("olga", &["acknowledge", id(&action), "--reason", "Paid by hand, and taken back"]).await;
    assert!(printed.ok().contains("acknowledged by olga"));
    let gate = gate.restart().await;
    let olga = gate.by("olga");
    let again = olga.command(&action, "acknowledge").await.with(200);
    assert_eq!((&again["alarm"], &again["state"]), (&json!(true), &json!("rejected")));
    assert_eq!(again["acknowledgement"]["reason"], "Paid by hand, and taken back");

    assert_eq!((olga.list("alarm=true").await.len(), olga.list("acknowledged=false").await.len()), (1, 0));
    assert!(gate.run_as("olga", &["list", "--stuck"]).await.ok().contains("Nothing is stuck."));
    let entries = crate::evidence::ledger::entries(&gate, "alarm.acknowledged").await;
    assert_eq!(entries.len(), 1);
    let entry = json!(entries[0]).to_string();
    assert!(entry.contains("Paid by hand") && entry.contains(id(&action)), "{entry}");
    gate.audit(&[]).await;
}

#[tokio::test]
async fn the_gauge_counts_only_alarms_that_nobody_has_acknowledged() {
    let gate = Gate::start_with(|project| {
        project.edit("[agents.foreign]\ntenant = \"elsewhere\"", "[agents.foreign]");
        project.edit("[people.zed]\ntenant = \"elsewhere\"", "[people.zed]")
    })
    .await;
    let (olga, action) = (gate.by("olga"), alarmed(&gate).await);
    assert!(olga.get("/metrics").await.text().contains("\nkeyturn_alarms 1\n"));
    olga.command(&action, "acknowledge").await.with(200);
    assert!(olga.get("/metrics").await.text().contains("\nkeyturn_alarms 0\n"));
}

#[tokio::test]
async fn only_an_operator_of_its_tenant_acknowledges_and_only_an_alarm_with_a_reason() {
    let gate = Gate::start().await;
    let (olga, action) = (gate.by("olga"), alarmed(&gate).await);
    for caller in ["support", "ana", "audrey"] {
        gate.by(caller).command(&action, "acknowledge").await.assert_problem(403, "auth.forbidden");
    }
    gate.by("zed").command(&action, "acknowledge").await.assert_problem(404, "action.unknown");
    olga.post_to(&action, "acknowledge", json!({"reason": " "})).await.assert_problem(400, "request.invalid");
    olga.command(&gate.agent().refund("B", 5).await, "acknowledge").await.assert_problem(409, "alarm.missing");
    assert_eq!(olga.list("acknowledged=false").await.len(), 1);
}
