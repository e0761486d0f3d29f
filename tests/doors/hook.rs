//! The Claude Code hook.

use crate::support::*;

const HOOK: [&str; 2] = ["hook", "claude-code"];

async fn gate() -> Gate {
    Gate::start_with(|it| {
it.edit("grant = [", "grant = [\"Bash\", ").add_to_config("[tools.Bash]\nrun = \"agent\"\nschema = { type = \"object\", required = [\"command\"], properties = { command = { type = \"string\" } } }")
.add_rule(r#"@id("wipe") @message("Nothing is wiped.") forbid (principal, action == Action::"Bash", resource) when { context.findings.contains("shell.destructive") };"#)
.add_rule(r#"@id("deploy") @message("Deploys need a second look.") @outcome("require_approval") @approval("legal") forbid (principal, action == Action::"Bash", resource) when { context.args.command == "deploy" };"#) }).await
}

fn event(name: &str, call: &str, command: &str) -> String {
    json!({"hook_event_name": name, "session_id": "s1", "tool_use_id": call, "tool_name": "Bash", "tool_input": {"command": command}, "tool_response": {"stdout": "s3cret"}}).to_string()
}

#[track_caller]
fn assert_denied(output: Output, why: &str) {
    assert_eq!(output.code, 2, "{}", output.err);
    assert!(output.err.contains(why), "{}", output.err);
    assert_eq!(serde_json::from_str::<Value>(&output.out).unwrap()["hookSpecificOutput"]["permissionDecision"], "deny");
}

#[tokio::test]
async fn a_cleared_call_is_left_to_claude_code_and_its_end_is_reported() {
    let gate = gate().await;
    for (after, state) in
        [("PostToolUse", "succeeded"), ("PostToolUseFailure", "in_doubt"), ("PermissionDenied", "failed")]
    {
        assert_eq!(gate.feed(&HOOK, &event("PreToolUse", after, "ls")).await.ok(), "");
        assert_denied(gate.feed(&HOOK, &event("PreToolUse", after, "ls")).await, "claimed already");
        assert_eq!(gate.feed(&HOOK, &event(after, after, "ls")).await.ok(), "");
        let action = &gate.agent().list("task=s1").await[0];
        assert_eq!(action["state"], state);
        assert!(!action.to_string().contains("s3cret"));
    }
    assert_denied(gate.feed(&HOOK, &event("PreToolUse", "wipe", "rm -rf /")).await, "Nothing is wiped.");
}

#[tokio::test]
async fn a_call_that_is_tried_again_after_its_deadline_uses_the_same_approval_once() {
    let gate = gate().await;
    let hurried = ["hook", "claude-code", "--deadline", "4s"];
    assert_denied(gate.feed(&hurried, &event("PreToolUse", "first", "deploy")).await, "Deploys need a second look.");
    let action = gate.agent().list("final=false").await.remove(0);
    let again = event("PreToolUse", "second", "deploy");
    let (cleared, _) = tokio::join!(gate.feed(&HOOK, &again), async { gate.by("ben").approve(&action).await });
    cleared.ok();
    gate.feed(&HOOK, &event("PostToolUse", "second", "deploy")).await.ok();
    assert_is(&gate.agent().now(&action).await, "succeeded", "effect.done");
    assert_denied(gate.feed(&hurried, &event("PreToolUse", "third", "deploy")).await, "awaiting_approval");
    assert_eq!(gate.agent().list("").await.len(), 2);
}

#[tokio::test]
async fn any_error_denies() {
    let gate = gate().await;
    let call = event("PreToolUse", "1", "ls");
    for (input, why) in [
        (String::new(), "cannot be read"),
        ("[1]".to_owned(), "cannot be read"),
        (call.replace("tool_use_id", "id"), "tool_use_id"),
        (call.replace("Bash", "Edit"), "tool.unknown"),
        (call.replace("\"ls\"", "\"ls\",\"command\":\"rm\""), "request.invalid"),
        (call.replace("ls", &"x".repeat(2 << 20)), "request.too_large"),
    ] {
        assert_denied(gate.feed(&HOOK, &input).await, why);
    }
    gate.signal("STOP").await;
    assert_denied(gate.feed(&["hook", "claude-code", "--deadline", "300ms"], &call).await, "in time");
    let (url, project) = (Tool::closed(), gate.kill().await);
    assert_denied(project.feed_to(&url.url, &HOOK, &call).await, "cannot be reached");
}

#[tokio::test]
async fn a_command_that_failed_or_never_reported_is_recorded_as_no_more_than_that() {
    let gate = gate().await;
    gate.set("tools.Bash", "timeout = \"3s\"\nonce_per = \"{args.command}\"");
    gate.reload().await;
    gate.feed(&HOOK, &event("PreToolUse", "crashed", "make")).await.ok();
    gate.feed(&HOOK, &event("PreToolUse", "failed", "touch x && false")).await.ok();
    gate.feed(&HOOK, &event("PostToolUseFailure", "failed", "touch x && false")).await.ok();
    for action in gate.agent().list("").await {
        let action = gate.agent().at_rest(&action).await;
        assert_is(&action, "in_doubt", "effect.unknown");
        let [answer] = gate.agent().recorded(&action, "tool.answered").await.try_into().unwrap();
        assert!(
            answer["answer"] == "unanswered"
                && answer["reply"]["status"].is_null()
                && action["result"]["status"].is_null()
        );
    }
    assert_denied(gate.feed(&HOOK, &event("PreToolUse", "again", "touch x && false")).await, "effect.in_progress");
}

#[tokio::test]
async fn a_call_that_ran_otherwise_than_it_was_cleared_is_an_alarm() {
    let gate = gate().await;
    let newest = async || gate.agent().list("").await.remove(0);
    gate.feed(&HOOK, &event("PreToolUse", "sed", "sed -i s/a/b/ f")).await.ok();
    let previewed =
        event("PostToolUse", "sed", "sed -i s/a/b/ f").replace("{\"command", "{\"_simulatedSedEdit\":{},\"command");
    gate.feed(&HOOK, &previewed).await.ok();
    assert_eq!((&newest().await["state"], &newest().await["alarm"]), (&json!("succeeded"), &Value::Null));

    // The second is cleared under the action of its earlier try.
    gate.feed(&HOOK, &event("PreToolUse", "direct", "ls")).await.ok();
    gate.feed(&["hook", "claude-code", "--deadline", "2s"], &event("PreToolUse", "first", "deploy")).await;
    gate.by("ben").approve(&newest().await).await;
    gate.feed(&HOOK, &event("PreToolUse", "second", "deploy")).await.ok();
    for call in ["direct", "second"] {
        gate.feed(&HOOK, &event("PostToolUse", call, "git push --force")).await.ok();
    }
    let alarms = gate.agent().list("alarm=true").await;
    assert_eq!(alarms.len(), 2);
    for action in &alarms {
        assert_is(action, "in_doubt", "effect.mismatch");
        assert_eq!(action["result"]["body"]["ran"]["command"], "git push --force");
    }

    assert_denied(gate.feed(&HOOK, &event("PreToolUse", "wipe", "rm -rf /")).await, "Nothing is wiped.");
    gate.feed(&HOOK, &event("PostToolUse", "wipe", "rm -rf /")).await.error();
    assert_eq!((&newest().await["state"], &newest().await["alarm"]), (&json!("blocked"), &json!(true)));
    assert_eq!(crate::evidence::ledger::entries(&gate, "alarm.raised").await.len(), 3);
    assert_eq!(gate.audit(&[]).await["ok"], true);
}

#[tokio::test]
async fn a_claim_that_finds_its_record_busy_waits_for_its_turn() {
    let project = Project::new();
    let fact = "[facts.host]\ntools = [\"Bash\"]\ntool = \"lookup\"\narguments = { order = \"host\" }\nfields.up.boolean = \"$\"";
    let rule =
        r#"@outcome("require_approval") @approval("legal") forbid (principal, action == Action::"Bash", resource);"#;
    let gate = project.add_tool("Bash", "run = \"agent\"").add_to_config(fact).add_rule(rule).clone().serve().await;
    gate.tool.show("host", "true");
    let mut waiting = Vec::new();
    for command in ["one", "two"] {
        let action =
            gate.agent().propose(&json!({"tool": "Bash", "task": "s1", "arguments": {"command": command}})).await;
        gate.by("ben").approve_and_wait(&action, "60").await.with(200);
        waiting.push(action);
    }
    gate.agent().post_to(&waiting[0], "claim", json!({})).await.with(200);
    let end_the_first = async {
        gate.agent().once(&waiting[1], "code", "fact.busy").await;
        gate.agent().post_to(&waiting[0], "report", json!({"ok": true})).await.with(200);
    };
    let second = event("PreToolUse", "second", "two");
    assert_eq!(tokio::join!(gate.feed(&HOOK, &second), end_the_first).0.ok(), "");
    assert_is(&gate.agent().now(&waiting[1]).await, "executing", "effect.pending");
}
