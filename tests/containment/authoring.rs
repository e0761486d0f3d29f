//! The tools for policy authors.

use crate::support::*;

#[tokio::test]
async fn check_call_shows_each_check_and_the_rules_that_matched() {
    let project = Project::new();
    project.write("call.json", r#"{"tool": "refund", "arguments": {"order": "A", "amount": 9000}}"#);
    let printed = project.run(&["check", "--call", "call.json", "--agent", "support"]).await.ok();
    for expected in [
        "BLOCK (policy.denied)",
        "grant     passed",
        "policy    failed",
        "budget    not reached",
        "ceiling gives the outcome",
        "large also matches",
        "decimal(\"5000.0\")",
    ] {
        assert!(printed.contains(expected), "{expected}: {printed}");
    }
    project.add_to_config("[issuers.auth]\nkind = \"authorization\"\nkey = \"KEY(auth)\"\ntools = [\"refund\"]");
    let printed =
        project.run(&["check", "--call", "call.json", "--agent", "support", "--signal", "auth=fail"]).await.ok();
    assert!(printed.contains("signal.failed") && printed.contains("signals   failed"), "{printed}");
}

#[tokio::test]
async fn the_starter_policy_passes_its_own_tests() {
    let folder = tempfile::tempdir().unwrap();
    Output::of(keyturn(folder.path()).arg("init")).await.ok();
    assert_eq!(Output::of(keyturn(folder.path()).args(["policy", "test"])).await.ok(), "6 passed, 0 failed");
}

/// Defers refunds outside office hours in New York.
fn with_office_hours() -> Project {
    let project = Project::new();
    project.add_to_config("[routes.office]\nwindow = \"* 9-16 * * 1-5\"\ntimezone = \"America/New_York\"");
    project.add_rule(r#"@outcome("defer") @route("office") forbid (principal, action == Action::"refund", resource);"#);
    project
}

#[tokio::test]
async fn check_call_decides_as_at_a_given_time() {
    let project = with_office_hours();
    project.write("call.json", r#"{"tool": "refund", "arguments": {"order": "A", "amount": 5}}"#);
    for (at, outcome) in [("2027-01-08T14:00:00Z", "ALLOW"), ("2027-01-08T13:59:00Z", "DEFER")] {
        let printed = project.run(&["check", "--call", "call.json", "--agent", "support", "--at", at, "--json"]).await;
        assert_eq!(serde_json::from_str::<Value>(&printed.ok()).unwrap()["outcome"], outcome, "{at}");
    }
}

#[tokio::test]
async fn policy_test_names_each_call_that_differs_and_fails() {
    let project = with_office_hours();
    let case = |at: &str, expect: &str| json!({"tool": "refund", "arguments": {"order": "A", "amount": 5}, "at": at, "expect": expect});
    let cases = [
        case("2027-01-08T14:00:00Z", "ALLOW"),
        case("2027-01-08T13:59:00Z", "DEFER"),
        case("2027-01-10T14:00:00Z", "ALLOW"),
    ];
    for text in [
        format!("\u{feff}{}\r\n{}\r\n{}\r\n", cases[0], cases[1], cases[2]),
        format!("[{},\n{},\n{}]", cases[0], cases[1], cases[2]),
    ] {
        project.write("cases", &text);
        let output = project.run(&["policy", "test", "cases", "--agent", "support"]).await;
        assert!(
            output.out.contains("cases:3: refund: expected ALLOW, but got DEFER")
                && output.out.contains("2 passed, 1 failed"),
            "{}",
            output.out
        );
        output.error();
    }
    for (text, cause) in
        [("", "nothing was tested"), ("{\"tool\": \"refund\", \"arguments\": {}}", "expect"), ("{", "not JSON")]
    {
        project.write("cases", text);
        assert!(
            project.run(&["policy", "test", "cases", "--agent", "support"]).await.error().contains(cause),
            "{cause}"
        );
    }
}

#[tokio::test]
async fn policy_replay_lists_exactly_the_actions_that_an_edit_would_change() {
    let gate = Gate::start_with(|it| it.add_to_config(&super::budgets::budget("1000", "agent"))).await;
    let agent = gate.agent();
    let changed = agent.refund("A", 150).await;
    for amount in [json!(5), json!(250), json!(2000), json!(9000), json!("x")] {
        agent.refund("B", amount).await;
    }
    assert_eq!(gate.run(&["policy", "replay"]).await.ok(), "");
    gate.write("policy.cedar", &gate.read("policy.cedar").replace("200.0", "100.0"));
    let output = gate.run(&["policy", "replay", "--json"]).await;
    assert!(output.err.contains("1 of 6"), "{}", output.err);
    let line: Value = serde_json::from_str(&output.ok()).unwrap();
    let (before, after) = (&line["before"]["outcome"], &line["after"]["outcome"]);
    assert_eq!(
        json!([line["id"], before, after, line["rules"]]),
        json!([changed["id"], "ALLOW", "REQUIRE_APPROVAL", ["large"]])
    );
}
