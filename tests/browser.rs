//! The inbox in real Chromium. The scripts in `browser/` play the people; the effects are checked here.

use std::process::Stdio;

use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

use crate::support::*;

async fn play(script: &str, input: &Value) {
    Output::of(
        Command::new("node")
            .arg(repository().join("tests/browser").join(script))
            .arg(input.to_string())
            .kill_on_drop(true),
    )
    .await
    .ok();
}

#[tokio::test]
#[ignore = "needs Chromium, Node.js and `npm ci`"]
async fn two_people_enrol_and_carry_an_action_through_to_its_effect() {
    let gate = Gate::start_with(|it| it.add_to_config(&crate::budgets::budget("5000", "agent"))).await;
    let origin = gate.url.replace("127.0.0.1", "localhost");
    let invite = async |person| gate.run(&["invite", person]).await.ok().replace("http://localhost:0", &origin);
    let arguments = json!({"order": "A-17", "amount": 250, "customer": 3544790567247868102_u64, "memo": "<b>pay\u{202e}me</b>\r\n\u{85}😀"});
    let paid = gate
        .agent()
        .propose(&json!({"tool": "refund", "arguments": arguments, "context": {"reason": "It arrived broken."}}))
        .await;
    let (returned, rejected) = (gate.agent().refund("B-2", 300).await, gate.agent().refund("C-3", 400).await);

    let urls = json!({"ana": invite("ana").await, "ben": invite("ben").await, "paid": paid["url"], "returned": returned["url"], "rejected": rejected["url"]});
    play("two-people.js", &urls).await;

    assert_eq!(gate.agent().now(&paid).await["approval"]["needs"][0]["approved_by"], json!(["ana", "ben"]));
    let [call] = gate.tool.calls().try_into().unwrap();
    assert_eq!(serde_json::from_str::<Value>(&call.body).unwrap(), arguments);
    let returned = gate.agent().now(&returned).await;
    assert_is(&returned, "returned", "approval.revise");
    assert!(returned["message"].as_str().unwrap().contains("Only the shipping, \"bitte\" – 5 €"));
    assert_is(&gate.agent().now(&rejected).await, "rejected", "approval.rejected");
}

#[tokio::test]
#[ignore = "needs Chromium, Node.js and `npm ci`"]
async fn the_demo_pays_once_after_a_click() {
    let folder = tempfile::tempdir().unwrap();
    let mut demo =
        keyturn(folder.path()).arg("demo").env("TMPDIR", folder.path()).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(demo.stdout.take().unwrap()).lines();
    let mut printed = String::new();
    while let Some(line) = lines.next_line().await.unwrap() {
        if line.trim().starts_with("http://") {
            play("demo.js", &json!(line.trim())).await;
        }
        printed += &line;
    }
    assert!(demo.wait().await.unwrap().success());
    assert!(printed.matches("250 EUR on order A-17").count() == 1 && printed.contains("Record verified"), "{printed}");
}
