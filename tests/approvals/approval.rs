//! Votes and quorums.

use tokio::join;

use crate::support::*;

fn approved_by(action: &Value) -> Vec<&Value> {
    action["approval"]["needs"].as_array().unwrap().iter().map(|need| &need["approved_by"]).collect()
}

#[tokio::test]
async fn a_vote_survives_a_kill_and_the_action_runs_once() {
    let gate = Gate::start().await;
    let action = gate.agent().refund("A", 250).await;
    assert_is(&action, "awaiting_approval", "approval.required");
    assert_eq!((&action["class"], &action["final"]), (&json!("needs_approval"), &json!(false)));
    assert_eq!(action["decision"]["rules"], json!(["large"]));
    gate.by("ana").approve(&action).await;

    let gate = gate.restart().await;
    assert!(gate.tool.calls().is_empty());
    gate.by("ben").approve(&action).await;
    let done = gate.agent().at_rest(&action).await;
    assert_is(&done, "succeeded", "effect.done");
    assert_eq!(done["approval"]["needs"], json!([{"name": "finance", "quorum": 2, "approved_by": ["ana", "ben"]}]));
    assert_eq!(gate.tool.calls().len(), 1);
}

#[tokio::test]
async fn the_last_vote_cast_twice_at_once_and_again_later_runs_it_once() {
    let gate = Gate::start().await;
    let (agent, ana, ben) = (gate.agent(), gate.by("ana"), gate.by("ben"));
    for round in 1..=10 {
        let action = agent.refund("A", 250).await;
        ana.approve(&action).await;
        join!(ben.approve(&action), ben.approve(&action));
        agent.at_rest(&action).await;
        assert_is(&ben.approve(&action).await, "succeeded", "effect.done");
        gate.by("cleo").vote(&action, "approve", "").await.assert_problem(409, "vote.closed");
        assert_eq!(agent.recorded(&action, "vote.cast").await.len(), 2);
        assert_eq!(gate.tool.calls().len(), round);
    }
}

#[tokio::test]
async fn only_the_vote_that_releases_a_call_waits_for_its_outcome() {
    let gate = Gate::start().await;
    let (agent, ana, ben) = (gate.agent(), gate.by("ana"), gate.by("ben"));
    let quick = agent.refund("A", 250).await;
    ana.approve_and_wait(&quick, "soon").await.assert_problem(400, "request.invalid");
    assert_is(&ana.approve_and_wait(&quick, "60").await.with(200), "awaiting_approval", "approval.required");
    assert_is(&ben.approve_and_wait(&quick, "60").await.with(200), "succeeded", "effect.done");

    gate.tool.will([Move::Hold { acts: true }]);
    let slow = agent.refund("B", 250).await;
    ana.approve(&slow).await;
    assert_is(&ben.approve(&slow).await, "executing", "effect.pending");
}

#[tokio::test]
async fn each_paused_call_of_a_task_is_decided_on_its_own() {
    let gate = Gate::start().await;
    let agent = gate.agent();
    let call = |order| json!({"tool": "refund", "task": "t", "arguments": {"order": order, "amount": 300}});
    let (first, second, third) =
        (agent.propose(&call("1")).await, agent.propose(&call("2")).await, agent.propose(&call("3")).await);
    gate.by("ana").approve(&second).await;
    gate.by("ben").approve(&second).await;
    gate.by("ana").vote(&first, "reject", "").await.with(200);

    assert_is(&agent.at_rest(&second).await, "succeeded", "effect.done");
    assert_is(&agent.now(&first).await, "rejected", "approval.rejected");
    assert_eq!(agent.now(&third).await, third);
    assert_eq!(gate.tool.calls().iter().map(|call| &call.body).collect::<Vec<_>>(), [r#"{"amount":300,"order":"2"}"#]);
}

#[tokio::test]
async fn a_vote_right_after_the_submission_counts() {
    let gate = Gate::start().await;
    let (agent, ana) = (gate.agent(), gate.by("ana"));
    for _ in 0..20 {
        assert_eq!(approved_by(&ana.approve(&agent.start_refund("A", 250).await).await), [&json!(["ana"])]);
    }
}

#[tokio::test]
async fn two_keys_of_one_person_count_once() {
    let gate = Gate::start().await;
    let (action, ana) = (gate.agent().refund("A", 250).await, gate.by("ana"));
    ana.approve(&action).await;
    let after = ana.cast(&action, &statement(&action, "ana", "approve", "again"), &key_of("ana-phone")).await.with(200);
    assert_is(&after, "awaiting_approval", "approval.required");
    assert_eq!(approved_by(&after), [&json!(["ana"])]);
}

#[tokio::test]
async fn an_agent_can_neither_claim_nor_relay_an_approval() {
    let gate = Gate::start().await;
    let agent = gate.agent();
    let claim = json!({"tool": "refund", "arguments": {"order": "A", "amount": 250}, "context": {"approved": true}});
    let action = agent.propose(&claim).await;
    assert_is(&action, "awaiting_approval", "approval.required");
    agent.vote(&action, "approve", "").await.assert_problem(403, "vote.ineligible");
    agent
        .cast(&action, &statement(&action, "ana", "approve", ""), &key_of("ana"))
        .await
        .assert_problem(403, "vote.ineligible");
    assert_eq!(approved_by(&agent.now(&action).await), [&json!([])]);
    assert_eq!(agent.recorded(&action, "vote.refused").await.len(), 2);
}

#[tokio::test]
async fn resume_skips_no_vote() {
    let gate = Gate::start().await;
    let action = gate.agent().refund("A", 250).await;
    gate.by("ana").approve(&action).await;
    assert_is(&gate.by("olga").command(&action, "resume").await.with(200), "awaiting_approval", "approval.required");
    for name in ["dana", "ana", "support", "audrey"] {
        gate.by(name).command(&action, "resume").await.assert_problem(403, "auth.forbidden");
    }
    assert_eq!(gate.agent().recorded(&action, "action.resumed").await[0]["reason"], "for the test");
    assert!(gate.tool.calls().is_empty());
}

#[tokio::test]
async fn a_quorum_of_zero_is_refused() {
    let project = Project::new();
    project.edit("quorum = 2", "quorum = 0");
    for command in ["check", "serve"] {
        let error = project.run(&[command]).await.error();
        assert!(error.contains("keyturn.toml:") && error.contains("quorum of 0"), "{error}");
    }
}

#[tokio::test]
async fn a_rejected_call_stays_blocked_under_a_new_key_and_asks_nobody() {
    let gate = Gate::start().await;
    let (action, twin) = (gate.agent().refund("A", 250).await, gate.agent().refund("A", 250).await);
    gate.by("ana").approve(&action).await;
    let rejected = gate.by("ana").vote(&action, "reject", "wrong customer").await.with(200);
    assert_is(&rejected, "rejected", "approval.rejected");
    assert!(rejected["message"].as_str().unwrap().contains("wrong customer"));

    let gate = gate.restart().await;
    let rephrased =
        r#"{"tool": "refund", "task": "other", "context": {"a": 1}, "arguments": {"amount": 250.0, "order": "A"}}"#;
    let again = gate.agent().submit_text("new", 0, rephrased).await.with(201);
    assert_is(&again, "blocked", "approval.rejected");
    assert_eq!(again["approval"], Value::Null);
    gate.by("ben").approve(&twin).await;
    assert_is(&gate.by("cleo").approve(&twin).await, "blocked", "approval.rejected");

    assert_is(&gate.agent().refund("A", 251).await, "awaiting_approval", "approval.required");
    assert_is(&gate.by("other").refund("A", 250).await, "awaiting_approval", "approval.required");
    assert!(gate.tool.calls().is_empty());
}

#[tokio::test]
async fn the_veto_ends_when_the_approval_would_have_expired() {
    let gate = Gate::start_with(|project| project.set("approvals.finance", "expires_after = \"3s\"")).await;
    let action = gate.agent().refund("A", 250).await;
    gate.by("ana").vote(&action, "reject", "").await.with(200);
    let later = gate.agent().refund("B", 250).await;
    assert_is(&gate.agent().at_rest(&later).await, "expired", "action.expired");
    gate.by("ana").vote(&later, "approve", "").await.assert_problem(409, "vote.closed");
    assert_is(&gate.agent().refund("A", 250).await, "awaiting_approval", "approval.required");
}

#[tokio::test]
async fn a_cancel_that_races_the_last_vote_leaves_exactly_one_winner() {
    let gate = Gate::start().await;
    let (agent, ana, ben) = (gate.agent(), gate.by("ana"), gate.by("ben"));
    for round in 0..20 {
        let action = agent.refund("A", 250).await;
        ana.approve(&action).await;
        let late_cancel = async {
            for _ in 0..round % 4 {
                agent.now(&action).await;
            }
            agent.command(&action, "cancel").await
        };
        let (vote, cancel) = join!(ben.vote(&action, "approve", ""), late_cancel);
        let state = agent.at_rest(&action).await["state"].clone();
        let calls = gate.tool.calls().iter().filter(|call| call.header("idempotency-key") == id(&action)).count();
        let outcome = (vote.status, cancel.status, state.as_str().unwrap(), calls);
        assert!([(200, 409, "succeeded", 1), (409, 200, "cancelled", 0)].contains(&outcome), "{outcome:?}");
    }
}

#[tokio::test]
async fn every_matched_rule_must_be_met_and_one_vote_can_serve_several() {
    let gate = Gate::start_with(|project| project.set("approvals.legal", "expires_after = \"1h\"")).await;
    let action = gate.agent().refund("disputed-1", 250).await;
    let time = |value: &Value| value.as_str().unwrap().parse::<keyturn_base::time::Time>().unwrap();
    assert_eq!(time(&action["approval"]["expires_at"]).since(time(&action["created_at"])).as_secs(), 3600);
    gate.by("ana").approve(&action).await;
    assert_is(&gate.by("cleo").approve(&action).await, "awaiting_approval", "approval.required");
    assert_eq!(approved_by(&gate.by("ben").approve(&action).await), [&json!(["ana", "cleo", "ben"]), &json!(["ben"])]);
    assert_is(&gate.agent().at_rest(&action).await, "succeeded", "effect.done");
}

#[tokio::test]
async fn the_owner_may_reject_but_approves_only_where_the_rule_allows() {
    let gate = Gate::start_with(|project| project.set("approvals.legal", "allow_requester = true")).await;
    let (dana, action) = (gate.by("dana"), gate.agent().refund("A", 250).await);
    dana.vote(&action, "approve", "").await.assert_problem(403, "vote.ineligible");
    assert_is(&dana.vote(&action, "reject", "").await.with(200), "rejected", "approval.rejected");
    let both = gate.agent().refund("disputed-1", 250).await;
    assert_eq!(approved_by(&dana.approve(&both).await), [&json!([]), &json!(["dana"])]);
}

#[tokio::test]
async fn a_quorum_that_the_tenant_cannot_make_blocks() {
    let gate = Gate::start_with(|project| project.edit("quorum = 1", "quorum = 2")).await;
    assert_is(&gate.agent().refund("disputed-1", 5).await, "blocked", "approval.unreachable");
    assert_is(&gate.by("foreign").refund("A", 250).await, "blocked", "approval.unreachable");
    assert_is(&gate.by("other").refund("disputed-1", 5).await, "awaiting_approval", "approval.required");
}

#[tokio::test]
async fn revise_sends_it_back_with_the_note_and_sets_no_veto() {
    let gate = Gate::start().await;
    let action = gate.agent().refund("A", 250).await;
    let returned = gate.by("ana").vote(&action, "revise", "only the shipping").await.with(200);
    assert_is(&returned, "returned", "approval.revise");
    assert!(returned["message"].as_str().unwrap().contains("only the shipping"));
    assert_is(&gate.agent().refund("A", 250).await, "awaiting_approval", "approval.required");
}

#[tokio::test]
async fn a_vote_that_is_not_bound_to_this_action_and_person_is_refused_and_recorded() {
    let gate = Gate::start().await;
    let (action, other, ana) =
        (gate.agent().refund("A", 250).await, gate.agent().refund("B", 250).await, gate.by("ana"));
    let good = statement(&action, "ana", "approve", "");
    for (field, value, status, code) in [
        ("action", other["digest"].clone(), 409, "vote.mismatch"),
        ("decision", other["decision"]["digest"].clone(), 409, "vote.mismatch"),
        ("deployment", json!("staging"), 409, "vote.mismatch"),
        ("expires_at", json!("2099-01-01T00:00:00Z"), 409, "vote.mismatch"),
        ("person", json!("ben"), 403, "vote.ineligible"),
        ("type", json!("keyturn.vote.v2"), 400, "vote.malformed"),
        ("verdict", json!(true), 400, "vote.malformed"),
        ("extra", json!(""), 400, "vote.malformed"),
        ("note", json!("x".repeat(2001)), 400, "vote.malformed"),
    ] {
        let mut altered = good.clone();
        altered[field] = value;
        ana.cast(&action, &altered, &key_of("ana")).await.assert_problem(status, code);
    }
    ana.cast(&action, &good, &key_of("ben")).await.assert_problem(403, "vote.key");
    ana.cast(&action, &good, &key_of("stranger")).await.assert_problem(403, "vote.key");
    let forged =
        json!({"statement": good, "key": key_of("ana").public(), "signature": key_of("ana").sign(b"something else")});
    ana.post(&format!("/v1/actions/{}/votes", id(&action)), &forged).await.assert_problem(403, "vote.signature");
    gate.by("olga").vote(&action, "approve", "").await.assert_problem(403, "vote.ineligible");
    gate.by("olga").vote(&action, "reject", "").await.assert_problem(403, "vote.ineligible");
    gate.by("nobody").vote(&action, "approve", "").await.assert_problem(404, "action.unknown");

    assert_eq!(gate.agent().now(&action).await["approval"], action["approval"]);
    assert_eq!(gate.agent().recorded(&action, "vote.refused").await.len(), 15);
}

#[tokio::test]
async fn only_its_agent_or_an_operator_cancels() {
    let gate = Gate::start().await;
    let action = gate.agent().refund("A", 250).await;
    for name in ["ana", "dana", "audrey"] {
        gate.by(name).command(&action, "cancel").await.assert_problem(403, "auth.forbidden");
    }
    assert_is(&gate.by("olga").command(&action, "cancel").await.with(200), "cancelled", "action.cancelled");
    assert_is(&gate.agent().command(&action, "cancel").await.with(200), "cancelled", "action.cancelled");
    gate.by("olga").command(&action, "resume").await.assert_problem(409, "action.final");
}
