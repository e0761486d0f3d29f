//! Approvers' pages in real Chromium, off the straight path: Back, reloads, slips, and text that could mislead.

use tokio::io::AsyncWriteExt;

use super::inbox::{play, serve};
use crate::approvals::routing::with_owners;
use crate::approvals::standing::with_standing;
use crate::facts::shop;
use crate::support::*;

#[tokio::test]
#[ignore = "needs Chromium, Node.js and `npm ci`"]
async fn only_what_was_chosen_is_signed_across_back_and_reload() {
    let (gate, input) = serve(Project::new(), "", &["ana", "ben"]).await;
    play("choosing.js", &input).await;
    let mut notes = Vec::new();
    for action in gate.agent().list("state=rejected").await {
        let votes = gate.agent().recorded(&action, "vote.cast").await;
        notes.extend(votes.iter().map(|cast| cast["vote"]["statement"]["note"].clone()));
    }
    assert_eq!(json!(notes), json!(["", "", "", ""]));
}

#[tokio::test]
#[ignore = "needs Chromium, Node.js and `npm ci`"]
async fn nothing_that_acts_moves_under_a_finger_or_a_pointer() {
    let (_gate, input) = serve(Project::new(), "", &["ana", "ben"]).await;
    play("steadiness.js", &input).await;
}

#[tokio::test]
#[ignore = "needs Chromium, Node.js and `npm ci`"]
async fn what_is_shown_is_what_is_sent() {
    let project = Project::new();
    let transfer = r#"summary = "Transfer {args.amount} EUR: {args.from} → {args.to}"
http = { url = "TOOL/refunds", body = { sum = "{args.amount}", payee = "{args.to}", speed = "instant", token = "s3cret" } }"#;
    project.add_tool("transfer", transfer).add_tool("write", r#"http = { url = "TOOL/refunds" }"#);
    for tool in ["transfer", "write"] {
        project.add_rule(&format!(
            r#"@outcome("require_approval") @approval("finance") forbid (principal, action == Action::"{tool}", resource);"#
        ));
    }
    let (_gate, input) = serve(project, "", &["ana", "olga"]).await;
    play("showing.js", &input).await;
}

#[tokio::test]
#[ignore = "needs Chromium, Node.js and `npm ci`"]
async fn every_vote_ends_in_a_true_sentence() {
    let (gate, input) = serve(Project::new(), "", &["ana", "ben"]).await;
    gate.tool.will([Move::Decline(400), Move::Decline(400), Move::Distort(r#"{"amount": 1}"#)]);
    play("endings.js", &input).await;
}

#[tokio::test]
#[ignore = "needs Chromium, Node.js and `npm ci`"]
async fn an_approver_gets_around_with_many_tabs_and_large_text() {
    let (_gate, input) = serve(Project::new(), "/gate/", &["ana", "ben", "olga"]).await;
    play("flow.js", &input).await;
}

#[tokio::test]
#[ignore = "needs Chromium, Node.js and `npm ci`"]
async fn facts_stand_beside_the_arguments_with_what_has_changed() {
    let project = Project::new();
    shop::with_orders(&project);
    let (gate, mut input) = serve(project, "", &["ana"]).await;
    gate.tool.show("A-17", r#"{"refundable": 300, "customer": "<b>kim</b>", "views": 7}"#);
    let action = gate.agent().refund("A-17", 250).await;
    gate.tool.show("A-17", r#"{"refundable": 280, "customer": "<b>kim</b>", "views": 7}"#);
    input["changed"] = shop::approve_twice(&gate, &action).await["url"].clone();
    let cue = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    input["shrink"] = format!("http://{}", cue.local_addr().unwrap()).into();
    let shrink = async {
        let (mut asked, _) = cue.accept().await.unwrap();
        gate.tool.show("A-17", r#"{"refundable": 260, "customer": "<b>kim</b>", "views": 7}"#);
        shop::approve_twice(&gate, &action).await;
        asked.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").await.unwrap();
        asked
    };
    tokio::join!(play("facts.js", &input), shrink);
}

const LAST_ARGUMENT: &str = r#"title = "Amount" }"#;
const MORE_ARGUMENTS: &str = r#"title = "Amount" }, currency = { enum = ["EUR", "USD"] }, memo = { type = "string" }, tags = { type = "array" }"#;

#[tokio::test]
#[ignore = "needs Chromium, Node.js and `npm ci`"]
async fn the_page_shows_the_chain_of_stages_and_whose_turn_it_is() {
    let project = Project::new();
    with_owners(&project).set("approvals.owner", "after = \"legal\"");
    let (gate, input) = serve(project, "", &["ana", "ben"]).await;
    gate.tool.show("A-17", r#"{"owners": ["ana"]}"#);
    play("stages.js", &input).await;
}

#[tokio::test]
#[ignore = "needs Chromium, Node.js and `npm ci`"]
async fn one_form_approves_an_action_and_ones_like_it() {
    let project = Project::new();
    with_standing(&project).edit(LAST_ARGUMENT, MORE_ARGUMENTS);
    let (gate, input) = serve(project, "", &["ana", "ben", "olga"]).await;
    play("standing.js", &input).await;
    assert_eq!((gate.tool.calls().len(), &gate.audit(&[]).await["ok"]), (6, &json!(true)));
}

#[tokio::test]
#[ignore = "needs Chromium, Node.js and `npm ci`"]
async fn an_approver_changes_an_action_and_approves_the_result() {
    let project = Project::new();
    with_standing(&project).edit(LAST_ARGUMENT, MORE_ARGUMENTS);
    project.set("tools.refund", r#"amendable = ["amount", "currency", "memo", "tags"]"#);
    let (gate, input) = serve(project, "", &["ana", "ben"]).await;
    play("amending.js", &input).await;
    let sent = r#"{"amount":80.5,"currency":"USD","memo":"\nLine one\r\nLine two","order":"A-17","tags":[3544790567247868102]}"#;
    assert_eq!(gate.tool.calls().iter().map(|call| &call.body).collect::<Vec<_>>(), [sent, sent]);
    assert_eq!(gate.audit(&[]).await["ok"], true);
}
