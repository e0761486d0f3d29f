//! Approval by the people whom a fact names.

use crate::doors::inbox::Browser;
use crate::support::*;

const OWNER: &str = r#"
[tools.get_account]
effect = "read"
schema = { type = "object" }
http = { method = "GET", url = "TOOL/orders/{args.id}" }

[facts.account]
tools = ["refund"]
tool = "get_account"
arguments = { id = "{args.order}" }
fields = { owners = { strings = "$.owners[*]" } }

[approvals.owner]
people = "{facts.account.owners}"
"#;
const RULE: &str = r#"@id("owned") @outcome("require_approval") @approval("owner")
    forbid (principal, action == Action::"refund", resource);"#;

/// Every refund needs one of its order's owners.
pub fn with_owners(project: &Project) -> &Project {
    project.add_to_config(OWNER).add_rule(RULE).set("people.nobody", "email = \"Kim.Nobody@example.com\"")
}

pub async fn owned_by(gate: &Gate, order: &str, owners: Value) -> Value {
    gate.tool.show(order, &json!({"owners": owners}).to_string());
    gate.agent().refund(order, 5).await
}

#[tokio::test]
async fn only_the_named_are_asked_and_the_agent_does_not_learn_who() {
    let gate = Gate::start_with(with_owners).await;
    let action = owned_by(&gate, "A", json!([" kim.nobody@EXAMPLE.com", "zed", "dana", "a stranger"])).await;
    let told = format!("{action} {:?}", gate.agent().events(&action).await);
    assert!(action["state"] == "awaiting_approval" && !told.contains("nobody"), "{told}");
    assert_eq!(gate.by("olga").now(&action).await["approval"]["needs"][0]["people"], json!(["nobody"]));
    gate.by("ana").vote(&action, "approve", "").await.assert_problem(404, "action.unknown");
    for person in ["olga", "dana"] {
        gate.by(person).vote(&action, "approve", "").await.assert_problem(403, "vote.ineligible");
    }
    for (person, is_listed) in [("nobody", true), ("ana", false), ("olga", false)] {
        let page = Browser::signed_in(&gate, person).await.get("/inbox").await.text();
        assert_eq!(page.contains(id(&action)), is_listed, "{person}");
    }
    assert_eq!(gate.by("nobody").list("").await.len(), 1);
    assert_is(&gate.by("nobody").approve_and_wait(&action, "60").await.with(200), "succeeded", "effect.done");
    assert!(Browser::signed_in(&gate, "nobody").await.get("/inbox?tab=done").await.text().contains(id(&action)));
    assert_eq!(gate.audit(&[]).await["ok"], true);
}

#[tokio::test]
async fn where_too_few_are_named_the_fallback_is_asked_or_nobody() {
    let gate = Gate::start_with(with_owners).await;
    for owners in [json!([]), json!(["dana"]), json!(["zed"])] {
        assert_is(&owned_by(&gate, "A", owners).await, "blocked", "approval.unreachable");
    }
    gate.set("approvals.owner", "fallback = \"legal\"");
    gate.reload().await;
    let (unowned, owned) = (owned_by(&gate, "B", json!(["dana"])).await, owned_by(&gate, "C", json!(["cleo"])).await);
    assert_is(&gate.by("ben").approve_and_wait(&unowned, "60").await.with(200), "succeeded", "effect.done");
    gate.by("ben").vote(&owned, "approve", "").await.assert_problem(404, "action.unknown");

    gate.edit("[people.cleo]", "[people.cleopatra]");
    gate.reload().await;
    let is_asked = async || gate.by("ben").list("state=awaiting_approval").await.pop();
    let owned = eventually("the fallback being asked", is_asked).await;
    assert_is(&gate.by("ben").approve_and_wait(&owned, "60").await.with(200), "succeeded", "effect.done");
}

#[tokio::test]
async fn a_new_owner_takes_over_and_the_old_ones_vote_sends_nothing() {
    let gate = Gate::start_with(with_owners).await;
    let action = owned_by(&gate, "A", json!(["ana"])).await;
    gate.tool.show("A", r#"{"owners": ["cleo"]}"#);
    let again = gate.by("ana").approve_and_wait(&action, "60").await.with(200);
    assert_eq!(
        (&again["state"], &again["approval"]["needs"][0]["people"]),
        (&json!("awaiting_approval"), &json!(["cleo"]))
    );
    gate.by("ana").vote(&again, "approve", "").await.assert_problem(403, "vote.ineligible");
    assert_is(&gate.by("cleo").approve_and_wait(&again, "60").await.with(200), "succeeded", "effect.done");
}

#[tokio::test]
async fn no_config_lets_the_agent_choose_its_approver() {
    for (people, complaint) in [
        ("\"{args.order}\"", "its own approver"),
        ("[\"ana\", \"{facts.own.who}\"]", "its own approver"),
        ("\"{facts.account.onwers}\"", "`owners`"),
        ("\"anna\"", "`ana`"),
        ("\"{user.manager}\"\ngroup = \"legal\"", "takes the place"),
    ] {
        let project = Project::new();
        with_owners(&project).edit("\"{facts.account.owners}\"", people);
        project.add_to_config("[facts.own]\ntools = [\"refund\"]\nfields = { who = { string = \"$.order\" } }");
        let error = project.run(&["check"]).await.error();
        assert!(error.contains(complaint), "{error}");
    }
}
