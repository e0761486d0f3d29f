//! What a readback proves.

use crate::support::*;

const JOB: &str = r#"http = { url = "TOOL/exports" }
[tools.export.readback]
url = "TOOL/jobs/{result.job}"
expect = { "$.status" = "done" }
pending_when = { "$.status" = ["queued", "running"] }
refused_when = { "$.status" = "failed" }"#;

async fn first_finding(gate: &Gate, action: &Value) -> Value {
    gate.agent().recorded(action, "check.recorded").await[0]["finding"].clone()
}

#[tokio::test]
async fn only_an_answer_about_the_thing_shows_that_it_is_gone() {
    let gate = Gate::start_with(|it| {
        let look = "effect = \"read\"\nhttp = { method = \"GET\", url = \"TOOL/things/{args.id}\", refused = [403, 409], refused_when = { \"$.ok\" = false } }";
        it.add_tool("look", look)
            .add_tool("delete", "retry_for = \"1ms\"\nhttp = { url = \"TOOL/d\" }\nreadback = { tool = \"look\", arguments = { id = \"a-thing\" }, gone = true }")
            .add_tool("never", "http = { url = \"TOOL/n\" }\nreadback = { tool = \"look\", arguments = { id = \"{action.id}\" } }")
            .add_rule(r#"forbid (principal, action == Action::"never", resource);"#)
    })
    .await;
    for (status, is_gone) in
        [(200, false), (401, false), (403, false), (400, false), (500, false), (404, true), (410, true), (409, true)]
    {
        gate.tool.show_raw("*", Raw::json(status, r#"{"ok": false, "error": "invalid_auth"}"#));
        let action = gate.agent().call("delete", json!({"status": status})).await;
        let state = if is_gone { "succeeded" } else { "in_doubt" };
        assert_eq!((&action["state"], &action["result"]["verified"]), (&json!(state), &json!(is_gone)), "{status}");
    }
    gate.tool.show_raw("*", Raw::json(401, "{}"));
    let blocked = gate.agent().call("never", json!({})).await;
    assert_eq!(gate.agent().recorded(&blocked, "containment.recorded").await[0]["outcome"], "UNVERIFIED");
}

#[tokio::test]
async fn an_entry_is_absent_only_from_a_whole_list() {
    let readback = r#"readback = { url = "TOOL/list", select = "$.data[?@.id == 7]", gone = true }"#;
    let tool = format!("retry_for = \"1ms\"\nhttp = {{ url = \"TOOL/d\" }}\n{readback}");
    let gate = Gate::start_with(|it| it.add_tool("delete", &tool)).await;
    let without = r#"{"data": [{"id": 1}]}"#;
    let answers = [
        (Raw::json(200, r#"{"ok": false}"#), "unknown"),
        (Raw::json(200, r#"{"ok": false, "data": []}"#), "unknown"),
        (Raw::json(200, r#"{"data": null}"#), "unknown"),
        (Raw::json(200, r#"{"data": [{"id": 1}], "has_more": true}"#), "unknown"),
        (Raw::json(200, without).with("link", "</list?page=2>; rel=\"next\", </list?page=9>; rel=\"last\""), "unknown"),
        (Raw::json(206, without), "unknown"),
        (Raw::json(202, without), "unknown"),
        (Raw::json(200, without).with("content-range", "0-0/3573"), "unknown"),
        (Raw::json(200, without).with("x-total-count", "2"), "unknown"),
        (Raw::json(200, without).with("x-wp-totalpages", "2"), "unknown"),
        (Raw::json(200, without).with("x-total-count", "1"), "present"),
        (Raw::json(200, &format!("{without}{}", " ".repeat(1 << 20))), "unknown"),
        (Raw::json(200, r#"{"data": [{"id": 7}], "has_more": true}"#), "absent"),
        (Raw::json(200, r#"{"data": [], "has_more": false, "next": null}"#), "present"),
        (Raw::json(200, without).with("link", "</list>; rel=\"self\""), "present"),
    ];
    for (n, (answer, finding)) in answers.into_iter().enumerate() {
        gate.tool.show_raw("list", answer);
        let action = gate.agent().call("delete", json!({"n": n})).await;
        assert_eq!(first_finding(&gate, &action).await, finding, "answer {n}");
    }
}

#[tokio::test]
async fn a_maintenance_page_or_an_error_neither_verifies_nor_differs() {
    let gate = Gate::start_with(|it| {
        it.add_tool("plain", "http = { url = \"TOOL/p\" }\nreadback = { url = \"TOOL/p/{action.id}/status\" }")
    })
    .await;
    for answer in [
        Raw::typed("text/html", "<h1>Back soon. See our status page.</h1>"),
        Raw::json(200, r#"{"ok": false, "error": "ratelimited"}"#),
    ] {
        gate.tool.show_raw("*", answer);
        gate.tool.will([Move::Decline(500), Move::Decline(500)]);
        for action in [gate.agent().call("plain", json!({})).await, gate.agent().refund("A", 5).await] {
            assert_is(&action, "in_doubt", "effect.unknown");
            assert_eq!(first_finding(&gate, &action).await, "unknown");
        }
    }
}

#[tokio::test]
async fn a_lookup_with_no_conditions_verifies_only_an_answer_that_can_be_the_thing() {
    let readback = "readback = { url = \"TOOL/p/{action.id}/a-thing\" }";
    let gate = Gate::start_with(|it| it.add_tool("plain", &format!("http = {{ url = \"TOOL/p\" }}\n{readback}"))).await;
    let answers = [
        (Raw::typed("text/plain", "Service temporarily unavailable"), "unknown"),
        (Raw::json(200, r#"{"ok":false,"err"#), "unknown"),
        (Raw::json(200, "{}").with("content-encoding", "x-own"), "unknown"),
        (Raw::json(200, "null"), "unknown"),
        (Raw::json(200, "[]"), "unknown"),
        (Raw::json(202, r#"{"status": "running"}"#), "unknown"),
        (Raw::typed("text/plain", "Dear customer"), "present"),
        (Raw::typed("application/x-ndjson", "{}\n{}\n"), "present"),
    ];
    for (n, (answer, finding)) in answers.into_iter().enumerate() {
        gate.tool.show_raw("a-thing", answer);
        gate.tool.will([Move::Decline(500)]);
        assert_eq!(
            first_finding(&gate, &gate.agent().call("plain", json!({"n": n})).await).await,
            finding,
            "answer {n}"
        );
    }
}

async fn start_export(gate: &Gate, key: &str) -> Value {
    gate.tool.show("job-1", r#"{"status": "queued"}"#);
    gate.tool.will([Move::Send(Raw::json(202, r#"{"job": "job-1"}"#))]);
    let read = gate.tool.readbacks().len();
    let action = gate.agent().submit_text(key, 0, r#"{"tool": "export", "arguments": {}}"#).await.with(201);
    gate.tool.await_readbacks(read + 2).await;
    action
}

#[tokio::test]
async fn a_job_is_followed_across_a_restart_and_one_that_failed_frees_its_effect() {
    let gate = Gate::start_with(|it| it.add_tool("export", &format!("once_per = \"export\"\n{JOB}"))).await;
    let failing = start_export(&gate, "first").await;
    for status in [503, 400] {
        gate.tool.show_raw("job-1", Raw::json(status, r#"{"status": "failed"}"#));
        gate.tool.await_readbacks(gate.tool.readbacks().len() + 2).await;
    }
    gate.tool.show("job-1", r#"{"status": "failed", "error": "disk"}"#);
    let failed = gate.agent().at_rest(&failing).await;
    assert_is(&failed, "failed", "tool.refused");
    assert_eq!(failed["result"]["body"]["error"], "disk");

    let action = start_export(&gate, "second").await;
    gate.tool.show("job-1", r#"{"status": "running"}"#);
    let gate = gate.restart().await;
    gate.tool.await_readbacks(gate.tool.readbacks().len() + 2).await;
    assert_is(&gate.agent().now(&action).await, "executing", "effect.pending");
    gate.tool.show("job-1", r#"{"status": "done"}"#);
    assert_eq!(gate.agent().at_rest(&action).await["result"]["verified"], true);
    assert_eq!((gate.tool.calls().len(), gate.audit(&[]).await["ok"].clone()), (2, json!(true)));
}

#[tokio::test]
async fn a_job_that_outlasts_retry_for_is_in_doubt_until_it_ends() {
    let gate = Gate::start_with(|it| it.add_tool("export", &format!("retry_for = \"300ms\"\n{JOB}"))).await;
    let action = start_export(&gate, "slow").await;
    assert_is(&gate.agent().at_rest(&action).await, "in_doubt", "effect.unknown");
    gate.tool.show("job-1", r#"{"status": "done"}"#);
    gate.agent().once(&action, "state", "succeeded").await;
}
