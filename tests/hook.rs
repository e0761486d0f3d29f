//! The Claude Code hook.

use crate::support::*;

const HOOK: [&str; 2] = ["hook", "claude-code"];

async fn gate() -> Gate {
    Gate::start_with(|it| {
it.edit("grant = [", "grant = [\"Bash\", ").add_to_config("[tools.Bash]\nrun = \"agent\"\nschema = { type = \"object\", required = [\"command\"], properties = { command = { type = \"string\" } } }")
.add_rule(r#"@id("wipe") @message("Nothing is wiped.") forbid (principal, action == Action::"Bash", resource) when { context.findings.contains("shell.destructive") };"#)
.add_rule(r#"@id("deploy") @outcome("require_approval") @approval("legal") forbid (principal, action == Action::"Bash", resource) when { context.args.command == "deploy" };"#) }).await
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
        [("PostToolUse", "succeeded"), ("PostToolUseFailure", "failed"), ("PermissionDenied", "failed")]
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
    assert_denied(gate.feed(&hurried, &event("PreToolUse", "first", "deploy")).await, "awaiting_approval");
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
