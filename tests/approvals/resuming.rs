//! What is checked again when a pause ends.

use crate::support::*;

/// Ana approves, the config changes, and Ben completes the quorum. Gives the action before and after his vote.
async fn change_between_votes(change: impl FnOnce(&Project) -> &Project) -> (Gate, Value, Value) {
    let gate = Gate::start().await;
    let action = gate.agent().refund("A", 250).await;
    gate.by("ana").approve(&action).await;
    change(&gate);
    gate.reload().await;
    // The gate's own recheck may come first, and must come to the same.
    assert!([200, 409].contains(&gate.by("ben").vote(&action, "approve", "").await.status));
    let after = gate.agent().now(&action).await;
    (gate, action, after)
}

#[tokio::test]
async fn a_tool_that_was_forbidden_meanwhile_is_blocked() {
    let (gate, _, after) =
        change_between_votes(|it| it.add_rule("@id(\"freeze\") forbid (principal, action, resource);")).await;
    assert_is(&after, "blocked", "policy.denied");
    assert_eq!(after["decision"]["rules"], json!(["freeze"]));
    assert!(gate.tool.calls().is_empty());
}

#[tokio::test]
async fn a_grant_that_was_withdrawn_meanwhile_blocks() {
    let (_gate, _, after) = change_between_votes(|it| it.edit("[\"refund\", \"lookup\"]", "[]")).await;
    assert_is(&after, "blocked", "grant.denied");
}

#[tokio::test]
async fn a_tool_that_changed_meanwhile_returns_the_action() {
    let (gate, _, after) =
        change_between_votes(|it| it.edit("credential = \"payments\"", "body = { amount = 9999 }")).await;
    assert_is(&after, "returned", "tool.changed");
    assert!(gate.tool.calls().is_empty());
}

#[tokio::test]
async fn a_harmless_change_leaves_the_signed_decision_standing() {
    let (gate, before, _) =
        change_between_votes(|it| it.add_rule("// A comment.").set("tools.refund", "timeout = \"9s\"")).await;
    let done = gate.agent().at_rest(&before).await;
    assert_is(&done, "succeeded", "effect.done");
    assert_eq!(done["decision"], before["decision"]);
    assert_eq!(gate.agent().recorded(&done, "dispatch.start").await[0]["decision"], before["decision"]["digest"]);
    assert_ne!(gate.agent().recorded(&done, "decision.rechecked").await[0]["policy"], before["decision"]["policy"]);
}

#[tokio::test]
async fn a_further_rule_is_a_new_decision_with_new_votes_within_the_first_expiry() {
    let rule = "@outcome(\"require_approval\") @approval(\"legal\") forbid (principal, action, resource);";
    let (gate, before, after) = change_between_votes(|it| it.add_rule(rule)).await;
    assert_is(&after, "awaiting_approval", "approval.required");
    assert_ne!(after["decision"]["digest"], before["decision"]["digest"]);
    let needs =
        json!([{"name": "finance", "quorum": 2, "approved_by": []}, {"name": "legal", "quorum": 1, "approved_by": []}]);
    assert_eq!(after["approval"], json!({"expires_at": before["approval"]["expires_at"], "needs": needs}));

    gate.by("ana").vote(&before, "approve", "").await.assert_problem(409, "vote.mismatch");
    gate.by("ana").approve(&after).await;
    gate.by("ben").approve(&after).await;
    assert_is(&gate.agent().at_rest(&after).await, "succeeded", "effect.done");
}

#[tokio::test]
async fn a_raised_quorum_holds() {
    let (_gate, _, after) = change_between_votes(|it| it.edit("quorum = 2", "quorum = 3")).await;
    assert_is(&after, "awaiting_approval", "approval.required");
    assert_eq!(after["approval"]["needs"][0]["quorum"], 3);
}

#[tokio::test]
async fn a_looser_policy_or_quorum_releases_nothing() {
    let gate = Gate::start().await;
    let action = gate.agent().refund("A", 250).await;
    gate.edit("quorum = 2", "quorum = 1").write("policy.cedar", "permit (principal, action, resource);");
    gate.reload().await;
    gate.by("ana").approve(&action).await;
    assert_is(&gate.by("olga").command(&action, "resume").await.with(200), "awaiting_approval", "approval.required");
    assert!(gate.tool.calls().is_empty());
}

#[tokio::test]
async fn the_vote_of_someone_who_left_the_group_lapses() {
    let (gate, action, after) = change_between_votes(|it| it.edit("groups = [\"finance\"]", "groups = []")).await;
    assert_eq!(after["approval"]["needs"][0]["approved_by"], json!(["ben"]));
    assert_eq!(gate.agent().recorded(&action, "vote.lapsed").await[0]["person"], "ana");
    gate.by("ana").now(&action).await;
    assert!(gate.tool.calls().is_empty());
}

#[tokio::test]
async fn a_revoked_keys_vote_lapses_and_its_person_can_vote_with_another() {
    let gate = Gate::start().await;
    let (action, ana) = (gate.agent().refund("A", 250).await, gate.by("ana"));
    ana.approve(&action).await;
    gate.run(&["key", "revoke", &key_of("ana").public().to_string()]).await.ok();
    assert_is(&gate.by("ben").approve(&action).await, "awaiting_approval", "approval.required");
    ana.vote(&action, "approve", "").await.assert_problem(403, "vote.key");
    ana.cast(&action, &statement(&action, "ana", "approve", ""), &key_of("ana-phone")).await.with(200);
    assert_is(&gate.agent().at_rest(&action).await, "succeeded", "effect.done");
}

#[tokio::test]
async fn a_bad_config_on_sighup_keeps_the_old_one_and_says_why() {
    let gate = Gate::start().await;
    gate.edit("[\"refund\", \"lookup\"]", "[]").edit("quorum = 2", "qourum = 2");
    let logged = gate.try_reload().await;
    assert!(
        logged.contains("not reloaded") && logged.contains("keyturn.toml:") && logged.contains("qourum"),
        "{logged}"
    );
    gate.edit("qourum", "quorum").edit("deployment = \"test\"", "deployment = \"renamed\"");
    assert!(gate.try_reload().await.contains("cannot change while the gate runs"));
    assert_is(&gate.agent().refund("A", 5).await, "succeeded", "effect.done");
}

#[tokio::test]
async fn an_action_expires_on_time_across_a_restart() {
    let gate = Gate::start().await;
    let action = gate
        .agent()
        .propose(&json!({"tool": "refund", "arguments": {"order": "A", "amount": 250}, "expires_in": 1}))
        .await;
    assert_eq!(action["approval"]["expires_at"], action["expires_at"]);
    let gate = gate.restart().await;
    let expired = gate.agent().at_rest(&action).await;
    assert_is(&expired, "expired", "action.expired");
    assert!(expired["updated_at"].as_str() >= action["expires_at"].as_str());
}

#[tokio::test]
async fn a_rule_that_moves_to_another_group_takes_its_waiting_actions_along() {
    let gate = Gate::start().await;
    let action = gate.agent().refund("disputed", 5).await;
    gate.edit("group = \"legal\"", "group = \"finance\"");
    let gate = gate.restart().await;
    let message = "It is paused until people approve it; still needed: 1 from finance. Wait for this action, and do not submit it again under a new key.";
    gate.by("ana").approve(&gate.agent().once(&action, "message", message).await).await;
    assert_is(&gate.agent().at_rest(&action).await, "succeeded", "effect.done");
}

#[tokio::test]
async fn reloads_under_load_refuse_no_submission() {
    let gate = Gate::start().await;
    let submit = async |client: usize| {
        for round in 0..15 {
            assert_is(&gate.agent().refund(&format!("{client}-{round}"), 5).await, "succeeded", "effect.done");
        }
    };
    let reload = async {
        for round in 0..10 {
            gate.add_rule(&format!("// {round}"));
            gate.reload().await;
        }
    };
    tokio::join!(futures_util::future::join_all((0..8).map(submit)), reload);
}
