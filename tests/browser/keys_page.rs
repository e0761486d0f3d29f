//! Keys and devices, in real Chromium.

use super::inbox::{play, serve};
use crate::support::*;

#[tokio::test]
#[ignore = "needs Chromium, Node.js and `npm ci`"]
async fn keys_are_named_added_by_a_qr_code_and_revoked_with_those_added_from_them() {
    let (gate, input) = serve(Project::new(), "/gate", &["audrey"]).await;
    play("keys.js", &input).await;

    let listed: Value = serde_json::from_str(&gate.run(&["key", "list", "audrey", "--json"]).await.ok()).unwrap();
    let named = |name: &str| listed["items"].as_array().unwrap().iter().find(|key| key["name"] == name).unwrap();
    let (laptop, phone, tablet) = (named("<b>Laptop</b>"), named("Phone"), named("Tablet"));
    assert_eq!([&phone["added_from"], &tablet["added_from"]], [&laptop["key"]; 2]);
    assert_eq!([laptop, phone, tablet].map(|key| key["revoked_at"].is_string()), [true, false, true]);
    assert!(gate.run(&["key", "list", "audrey"]).await.ok().contains("(<b>Laptop</b>)"));
}

#[tokio::test]
#[ignore = "needs Chromium, Node.js and `npm ci`"]
async fn a_revoked_passkey_is_never_chosen_over_its_successor() {
    let (gate, mut input) = serve(Project::new(), "", &["ana"]).await;
    input["second"] = gate.run(&["invite", "ana"]).await.ok().into();
    play("keys-replaced.js", &input).await;
}

#[tokio::test]
#[ignore = "needs Chromium, Node.js and `npm ci`"]
async fn a_cut_off_link_a_lost_answer_and_a_lost_passkey_each_get_their_own_advice() {
    let (_gate, input) = serve(Project::new(), "", &["ana", "ben", "cleo", "dana"]).await;
    play("keys-mishaps.js", &input).await;
}
