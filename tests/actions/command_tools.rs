//! Tools that are programs.

use tokio::process::Command;

use crate::support::*;

fn project() -> Project {
    Project::new().with_variable("PATH", "/usr/bin:/bin").with_variable("NAMED", "yes")
}

#[tokio::test]
async fn a_program_gets_its_arguments_as_text_and_only_the_variables_named() {
    let project = project();
    project
        .add_tool("echo", r#"command = { argv = ["printf", "%s|", "{args.text}", "--", "{args.last}"] }"#)
        .add_tool("env", r#"command = { argv = ["env"], env = ["NAMED"] }"#)
        .add_tool("cat", r#"command = { argv = ["cat"] }"#);
    let gate = project.serve().await;
    let agent = gate.agent();
    let echoed = agent.call("echo", json!({"text": "a b; $(touch x)", "last": "-f"})).await;
    assert_eq!(echoed["result"]["body"], "a b; $(touch x)|--|-f|");
    for text in ["--force", "a\0b"] {
        assert_is(&agent.call("echo", json!({"text": text, "last": ""})).await, "returned", "arguments.invalid");
    }
    assert_eq!(agent.call("env", json!({})).await["result"]["body"], "NAMED=yes\nPATH=/usr/bin:/bin\n");
    let large = json!({"text": "é".repeat(200_000)});
    assert_eq!(agent.call("cat", large.clone()).await["result"]["body"], large);
}

#[tokio::test]
async fn only_exit_0_is_success_and_only_a_listed_exit_is_a_refusal() {
    let project = project();
    project
        .add_tool("exit", r#"command = { argv = ["sh", "-c", "echo why >&2; exit $0", "{args.code}"], refused = [3] }"#)
        .add_tool("flood", r#"command = { argv = ["head", "-c", "30000000", "/dev/zero"] }"#)
        .add_tool("absent", "retry_for = \"200ms\"\ncommand = { argv = [\"./absent\"] }");
    let gate = project.serve().await;
    let agent = gate.agent();
    for (exit, state, code) in
        [(0, "succeeded", "effect.done"), (3, "failed", "tool.refused"), (1, "in_doubt", "effect.unknown")]
    {
        assert_is(&agent.call("exit", json!({"code": exit})).await, state, code);
    }
    assert_eq!(agent.call("flood", json!({})).await["result"]["truncated"], true);
    assert_is(&agent.call("absent", json!({})).await, "failed", "tool.unreachable");
}

#[tokio::test]
async fn the_timeout_ends_the_whole_process_group() {
    let project = project();
    project.add_tool("hang", "timeout = \"2s\"\ncommand = { argv = [\"sh\", \"-c\", \"sleep 600 > pipe & wait\"] }");
    let gate = project.serve().await;
    // The pipe opens when the grandchild starts, and closes only when it ends.
    Output::of(Command::new("mkfifo").arg(gate.path("pipe"))).await.ok();
    let mut reader = Command::new("cat").arg(gate.path("pipe")).kill_on_drop(true).spawn().unwrap();
    assert_is(&gate.agent().call("hang", json!({})).await, "in_doubt", "effect.unknown");
    assert!(tokio::time::timeout(PATIENCE, reader.wait()).await.unwrap().unwrap().success());
}

#[tokio::test]
async fn another_tool_reads_the_effect_back_and_its_refusal_is_absence() {
    let project = project();
    project
        .add_tool("show", "effect = \"read\"\ncommand = { argv = [\"cat\", \"--\", \"{args.name}\"], refused = [1] }")
        .add_tool(
            "store",
            r#"command = { argv = ["sh", "-c", "[ $1 = true ] && cat > $0; exit 9", "{action.id}", "{args.acts}"] }
readback = { tool = "show", arguments = { name = "{action.id}" }, expect = { "$.acts" = true } }"#,
        );
    let gate = project.serve().await;
    assert_eq!(gate.agent().call("store", json!({"acts": true})).await["result"]["verified"], true);
    let lost = gate.agent().call("store", json!({"acts": false})).await;
    assert_is(&lost, "in_doubt", "effect.unknown");
    assert_eq!(gate.agent().recorded(&lost, "check.recorded").await[0]["finding"], "absent");
}

#[tokio::test]
async fn a_command_ends_by_its_timeout_with_no_gate_alive() {
    let project = project();
    let script = "exec 3> pipe; echo > started; sleep 600; touch effect";
    project.add_tool("hang", &format!("timeout = \"3s\"\ncommand = {{ argv = [\"sh\", \"-c\", \"{script}\"] }}"));
    run_in(&project.path(""), "mkfifo pipe started").await;
    let gate = project.serve().await;
    let mut reader = Command::new("cat").arg(gate.path("pipe")).kill_on_drop(true).spawn().unwrap();
    gate.agent().submit_text("k", 0, r#"{"tool": "hang", "arguments": {}}"#).await.with(201);
    run_in(&gate.path(""), "cat started").await;
    let project = gate.kill().await;
    assert!(tokio::time::timeout(PATIENCE, reader.wait()).await.unwrap().unwrap().success());
    assert!(!project.path("effect").exists());
}

#[tokio::test]
async fn what_a_command_leaves_running_may_print_after_the_gate_is_gone() {
    let project = project();
    let script = "exec 3> pipe; (cat go; yes | head -c 300000 && echo more >&2 && echo lived >&3) & echo started";
    project.add_tool("start", &format!("command = {{ argv = [\"sh\", \"-c\", \"{script}\"] }}"));
    run_in(&project.path(""), "mkfifo pipe go").await;
    let (folder, gate) = (project.path(""), project.serve().await);
    let (heard, _project) = tokio::join!(run_in(&folder, "cat pipe"), async {
        assert_eq!(gate.agent().call("start", json!({})).await["result"]["body"], "started\n");
        let project = gate.kill().await;
        run_in(&folder, "echo > go").await;
        project
    });
    assert_eq!(heard, "lived");
}

#[tokio::test]
async fn a_failed_commands_errors_are_kept_beside_its_output_and_bytes_stay_bytes() {
    let project = project();
    project.add_tool("sh", r#"command = { argv = ["sh", "-c", "{args.script}"] }"#);
    let gate = project.serve().await;
    for (script, result) in [
        (
            "echo half; echo why >&2; exit 1",
            json!({"status": 1, "body": "half\n", "stderr": "why\n", "verified": false}),
        ),
        ("echo why >&2; kill -9 $$", json!({"status": null, "body": "why\n", "verified": false})),
        (
            r"printf '\211PNG'",
            json!({"status": 200, "body": "iVBORw==", "encoding": "base64", "content_type": "application/octet-stream", "verified": false}),
        ),
    ] {
        let action = gate.agent().call("sh", json!({"script": script})).await;
        assert_eq!(gate.agent().now(&action).await["result"], result);
    }
}

#[tokio::test]
async fn a_command_that_fails_takes_its_children_along() {
    let project = project();
    project.add_tool("fail", r#"command = { argv = ["sh", "-c", "exec 3> pipe; sleep 600 & exit 3"] }"#);
    run_in(&project.path(""), "mkfifo pipe").await;
    let (folder, gate) = (project.path(""), project.serve().await);
    let (_, action) = tokio::join!(run_in(&folder, "cat pipe"), async { gate.agent().call("fail", json!({})).await });
    assert_is(&action, "in_doubt", "effect.unknown");
}
