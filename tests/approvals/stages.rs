//! Approvals that come one after another.

use keyturn_base::time::Time;

use super::routing::{owned_by, with_owners};
use crate::doors::inbox::Browser;
use crate::support::*;

/// A large refund needs Ben of legal, or Olga, and then two of finance, where Ben is too.
pub fn in_stages(project: &Project) -> &Project {
    project.set("approvals.finance", "after = \"legal\"").set("people.olga", "groups = [\"legal\"]")
}

fn counted(action: &Value) -> Value {
    action["approval"]["needs"]
        .as_array()
        .unwrap()
        .iter()
        .map(|need| json!([need["name"], need["approved_by"]]))
        .collect()
}

async fn waits_for(gate: &Gate, person: &str, action: &Value) -> bool {
    Browser::signed_in(gate, person).await.get("/inbox").await.text().contains(id(action))
}

#[tokio::test]
async fn a_later_stage_is_asked_only_in_its_turn_and_by_other_people() {
    let gate = Gate::start_with(in_stages).await;
    let action = gate.agent().refund("A", 250).await;
    assert!(action["message"].as_str().unwrap().contains("1 from legal, then 2 from finance"), "{action}");
    let time = |value: &Value| value.as_str().unwrap().parse::<Time>().unwrap();
    assert_eq!(time(&action["approval"]["expires_at"]).since(time(&action["created_at"])).as_secs(), 2 * 24 * 3600);
    gate.by("ana").vote(&action, "approve", "").await.assert_problem(409, "vote.early");
    assert!(waits_for(&gate, "ben", &action).await && !waits_for(&gate, "ana", &action).await);

    gate.by("ben").approve(&action).await;
    assert!(!waits_for(&gate, "ben", &action).await && waits_for(&gate, "ana", &action).await);
    gate.by("ben").approve(&action).await;
    assert_eq!(counted(&gate.by("ana").approve(&action).await), json!([["legal", ["ben"]], ["finance", ["ana"]]]));
    assert_is(&gate.by("cleo").approve_and_wait(&action, "60").await.with(200), "succeeded", "effect.done");

    let other = gate.agent().refund("B", 250).await;
    gate.by("olga").approve(&other).await;
    assert_eq!(counted(&gate.by("ben").approve(&other).await), json!([["legal", ["olga"]], ["finance", ["ben"]]]));
    assert_is(
        &gate.by("cleo").vote(&gate.agent().refund("C", 250).await, "reject", "").await.with(200),
        "rejected",
        "approval.rejected",
    );
    assert_eq!(gate.audit(&[]).await["ok"], true);
}

#[tokio::test]
async fn somebody_whom_a_later_stage_cannot_do_without_is_kept_for_it() {
    let gate = Gate::start_with(|it| in_stages(it).edit("quorum = 2", "quorum = 3")).await;
    let action = gate.agent().refund("A", 250).await;
    gate.by("ben").vote(&action, "approve", "").await.assert_problem(409, "vote.early");
    for person in ["olga", "ben", "ana", "cleo"] {
        assert!(waits_for(&gate, person, &action).await, "{person}");
        gate.by(person).approve(&action).await;
    }
    assert_is(&gate.agent().at_rest(&action).await, "succeeded", "effect.done");

    gate.edit("groups = [\"legal\"]\n", "");
    gate.reload().await;
    assert_is(&gate.agent().refund("B", 250).await, "blocked", "approval.unreachable");
}

#[tokio::test]
async fn when_the_first_stage_lapses_the_second_is_asked_again_after_it() {
    let gate = Gate::start_with(in_stages).await;
    let action = gate.agent().refund("A", 250).await;
    gate.by("olga").approve(&action).await;
    gate.by("ana").approve(&action).await;
    gate.run(&["key", "revoke", "olga"]).await.ok();
    gate.by("cleo").vote(&action, "approve", "").await.assert_problem(409, "vote.early");
    assert_eq!(counted(&gate.by("ben").approve(&action).await), json!([["legal", ["ben"]], ["finance", []]]));
    assert!(waits_for(&gate, "ana", &action).await);
    gate.by("ana").approve(&action).await;
    assert_is(&gate.by("cleo").approve_and_wait(&action, "60").await.with(200), "succeeded", "effect.done");
    assert_eq!(gate.audit(&[]).await["ok"], true);
}

#[tokio::test]
async fn a_vote_that_counted_elsewhere_does_not_count_ahead_of_its_stage() {
    let gate = Gate::start_with(|it| in_stages(with_owners(it))).await;
    gate.tool.show("A", r#"{"owners": ["ana"]}"#);
    let action = gate.agent().refund("A", 250).await;
    for person in ["ana", "olga", "cleo"] {
        assert_is(&gate.by(person).approve(&action).await, "awaiting_approval", "approval.required");
    }
    assert_is(&gate.by("ana").approve_and_wait(&action, "60").await.with(200), "succeeded", "effect.done");
    assert_eq!(gate.audit(&[]).await["ok"], true);
}

#[tokio::test]
async fn a_named_person_whom_an_earlier_stage_needs_gives_way_to_the_fallback() {
    let gate =
        Gate::start_with(|it| with_owners(it).set("approvals.owner", "after = \"legal\"\nfallback = \"finance\""))
            .await;
    for (owner, field, asked) in [("ben", "fallback", json!("finance")), ("ana", "people", json!(["ana"]))] {
        let action = owned_by(&gate, owner, json!([owner])).await;
        assert_eq!(gate.by("olga").now(&action).await["approval"]["needs"][1][field], asked);
    }
}

#[tokio::test]
async fn check_names_one_person_who_could_meet_two_rules_and_refuses_a_circle() {
    let project = Project::new();
    let said = async || {
        let output = project.run(&["check"]).await;
        output.out + &output.err
    };
    project.edit("quorum = 2", "quorum = 1");
    assert!(
        said()
            .await
            .contains("one vote by ben could meet both the approvals finance and legal; to ask two people, add after")
    );
    in_stages(&project);
    assert!(!said().await.contains("could meet"));
    project.set("approvals.legal", "after = \"finance\"");
    assert!(project.run(&["check"]).await.error().contains("in a circle"));
}

#[tokio::test]
async fn an_order_that_the_config_drops_still_holds_for_what_waits_and_one_that_it_reverses_does_not() {
    let gate = Gate::start_with(in_stages).await;
    let action = gate.agent().refund("A", 250).await;
    gate.edit("after = \"legal\"", "");
    gate.reload().await;
    gate.by("olga").command(&action, "resume").await.with(200);
    gate.by("ana").vote(&action, "approve", "").await.assert_problem(409, "vote.early");
    gate.set("approvals.legal", "after = \"finance\"");
    gate.reload().await;
    let action = gate.by("olga").command(&action, "resume").await.with(200);
    assert_eq!(counted(&gate.by("ana").approve(&action).await), json!([["finance", ["ana"]], ["legal", []]]));
}
