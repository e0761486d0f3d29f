//! People who leave, by `offboard` or from the config.

use crate::doors::inbox::{Browser, invite};
use crate::support::*;

/// All that ana can act with.
struct Belongings {
    session: Browser,
    token: String,
    invite: String,
    action: Value,
}

/// A team of two, as in the starter.
async fn gate() -> Gate {
    let project = Project::new();
    project
        .edit("groups = [\"finance\"] # cleo's", "")
        .edit("[people.dana]\ngroups = [\"finance\", ", "[people.dana]\ngroups = [");
    project.serve().await
}

async fn belongings(gate: &Gate) -> Belongings {
    let mut session = Browser::new(gate);
    session.enrol(&invite(gate, "ana").await, &key_of("enrolled")).await.with(200);
    let action = gate.agent().refund("A", 250).await;
    gate.by("ana").approve(&action).await;
    Belongings {
        session,
        token: gate.run(&["token", "create", "ana"]).await.ok(),
        invite: invite(gate, "ana").await,
        action,
    }
}

fn remove_ana(gate: &Gate) -> String {
    let whole = gate.read("keyturn.toml");
    let (from, to) = (whole.find("[people.ana]").unwrap(), whole.find("[people.ben]").unwrap());
    gate.write("keyturn.toml", &[&whole[..from], &whole[to..]].concat());
    whole
}

async fn assert_all_has_ended(gate: &Gate, hers: &Belongings) {
    for client in [gate.by("ana"), Client::new(&gate.url, "ana", &hers.token)] {
        client.get("/v1/me").await.assert_problem(401, "auth.required");
    }
    assert!(!hers.session.is_signed_in().await);
    Browser::new(gate).enrol(&hers.invite, &key_of("late")).await.assert_problem(410, "invite.invalid");
    for key in ["ana", "ana-phone", "enrolled"] {
        let mut browser = Browser::new(gate);
        let possession = browser.signed("keyturn.sign-in.v1", &key_of(key)).await;
        browser.script("/inbox/sign-in", &possession).await.assert_problem(403, "vote.key");
    }
    let voted = gate.by("ben").approve(&hers.action).await;
    assert_is(&voted, "awaiting_approval", "approval.required");
    assert_eq!(voted["approval"]["needs"][0]["approved_by"], json!(["ben"]));
    assert_eq!(voted["approval"]["lapsed"][0]["person"], "ana");
    assert!(gate.tool.calls().is_empty());
}

#[tokio::test]
async fn offboarding_ends_everything_whatever_state_the_config_is_in() {
    for config in ["as it was", "without her", "not even TOML"] {
        let gate = gate().await;
        let hers = belongings(&gate).await;
        if config != "as it was" {
            remove_ana(&gate);
        }
        if config == "not even TOML" {
            gate.add_to_config("[people.");
        }
        assert!(gate.run(&["offboard", "anna", "--reason", "Left"]).await.error().contains("did you mean `ana`"));
        assert!(gate.run(&["offboard", "ana", "--reason", " "]).await.error().contains("`reason`"));
        assert!(hers.session.is_signed_in().await);
        for _ in 0..2 {
            gate.run(&["offboard", "ana", "--reason", "Left the company"]).await.ok();
        }
        assert_all_has_ended(&gate, &hers).await;
        let [entry] = crate::evidence::ledger::entries(&gate, "person.offboarded").await.try_into().unwrap();
        assert_eq!(entry["payload"]["reason"], "Left the company", "{config}");
    }
}

#[tokio::test]
async fn a_reload_takes_a_leaver_out_though_too_few_are_left_and_the_name_gets_nothing_back() {
    let gate = gate().await;
    let hers = belongings(&gate).await;
    let whole = remove_ana(&gate);
    assert!(gate.run(&["check"]).await.error().contains("can never be met"));
    gate.reload().await;
    assert_all_has_ended(&gate, &hers).await;
    assert_is(&gate.agent().refund("B", 250).await, "blocked", "approval.unreachable");

    gate.write("keyturn.toml", &whole);
    gate.reload().await;
    assert_all_has_ended(&gate, &hers).await;
    Browser::new(&gate).enrol(&invite(&gate, "ana").await, &key_of("another ana")).await.with(200);
}

#[tokio::test]
async fn a_quorum_that_was_never_met_is_still_refused_and_one_that_a_leaver_left_still_starts() {
    let gate = gate().await;
    let whole = gate.read("keyturn.toml");
    gate.edit("quorum = 2", "quorum = 3");
    assert!(gate.try_reload().await.contains("not reloaded"));
    gate.write("keyturn.toml", &whole);
    remove_ana(&gate);
    gate.restart().await.await_log(0, "needs mending").await;
}

#[tokio::test]
async fn an_agent_that_is_listed_again_gets_no_issued_token_back() {
    let gate = Gate::start().await;
    let token = gate.run(&["token", "create", "other"]).await.ok();
    for (from, to) in [("agents.other", "agents.another"), ("agents.another", "agents.other")] {
        gate.edit(from, to);
        gate.reload().await;
    }
    Client::new(&gate.url, "other", &token).get("/v1/me").await.assert_problem(401, "auth.required");
}
