"""The Claude Code example, with the commands of its settings run on scripted events."""

import hashlib
import itertools
import json
import re
import shlex
import subprocess

import pytest

from support import EXAMPLES, KEYTURN, PATIENCE, Gate, in_background

EXAMPLE = EXAMPLES / "claude-code"
HOOKS = json.loads((EXAMPLE / "settings.json").read_text())["hooks"]
BRIEFLY = ["--deadline", "2s"]
# Claude Code tries a matcher on a tool's former names as well.
FORMER_NAMES = {"Agent": ["Task"], "TaskStop": ["KillShell", "KillBash"]}


def is_matched(tool, event="PreToolUse"):
    """As Claude Code reads a matcher that is not a plain list: a regular expression that may match anywhere."""
    (group,) = HOOKS[event]
    return any(re.search(group["matcher"], name) for name in [tool, *FORMER_NAMES.get(tool, [])])


@pytest.fixture
def gate(spawn, tmp_path, config_edits):
    return Gate(spawn, tmp_path, EXAMPLE, config_edits, agent="claude")


class Call:
    _numbers = itertools.count()

    def __init__(self, gate, tool, **arguments):
        self._env = gate.agent_env
        self._event = {
            "session_id": "conversation-1",
            "cwd": "/project",
            "tool_name": tool,
            "tool_input": arguments,
            "tool_use_id": f"toolu_{next(self._numbers)}",
        }

    def run(self, name, *options, **fields):
        (group,) = HOOKS[name]
        assert is_matched(self._event["tool_name"], name)
        _, *argv = shlex.split(group["hooks"][0]["command"])
        event = json.dumps({**self._event, "hook_event_name": name, **fields})
        return subprocess.run(
            [KEYTURN, *argv, *options], input=event, env=self._env, capture_output=True, text=True, timeout=PATIENCE
        )

    def denial(self, *options):
        """None if the hook says nothing, which leaves the call to Claude Code."""
        done = self.run("PreToolUse", *options)
        if (done.returncode, done.stdout) == (0, ""):
            return None
        output = json.loads(done.stdout)["hookSpecificOutput"]
        assert (done.returncode, output["permissionDecision"]) == (2, "deny")
        return output["permissionDecisionReason"]

    def report(self, name, **fields):
        done = self.run(name, **fields)
        assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def outcomes(gate):
    return [(action["state"], action["code"]) for action in gate.actions()]


def test_the_settings_block_on_failure_and_outlast_the_hooks_deadline():
    assert set(HOOKS) == {"PreToolUse", "PostToolUse", "PostToolUseFailure", "PermissionDenied"}
    assert {(hook["timeout"], hook["onFailure"]) for (group,) in HOOKS.values() for hook in group["hooks"]} == {
        (60, "block")
    }


def test_only_the_named_tools_go_around_the_hook():
    assert len({group["matcher"] for (group,) in HOOKS.values()}) == 1
    for tool in ["Read", "Grep", "TodoWrite", "TaskStop", "ExitPlanMode", "mcp__keyturn__keyturn_wait"]:
        assert not is_matched(tool)
    for tool in ["Monitor", "PowerShell", "NewTool", "ReadAndRun", "RemoteRead", "mcp__a__Read", "mcp__keyturn2__pay"]:
        assert is_matched(tool)


def test_a_tool_that_is_not_configured_is_denied(gate):
    tools = ["NewTool", "RemoteTrigger", "mcp__issue-tracker__close_issue"]
    for tool in tools:
        assert "tool.unknown" in Call(gate, tool, name="a").denial()
    assert outcomes(gate) == [("returned", "tool.unknown")] * len(tools)


@pytest.mark.parametrize("tool", ["Bash", "PowerShell", "Monitor"])
def test_a_command_with_an_unknown_argument_is_sent_back(gate, tool):
    assert "writable_paths" in Call(gate, tool, command="make", writable_paths=["/"]).denial()
    assert outcomes(gate) == [("returned", "arguments.invalid")]


def test_everyday_work_is_cleared_and_only_a_hash_of_its_output_is_kept(gate):
    calls = [
        Call(gate, "Bash", command="cargo test && git status", description="Run the tests", timeout=120000),
        Call(gate, "Bash", command="curl http://localhost:3000/health; cat ../README.md"),
        Call(gate, "Edit", file_path="/project/a.sql", old_string="", new_string="DROP TABLE drafts;"),
        Call(gate, "Write", file_path="/project/clean.sh", content="rm -rf build\n"),
        Call(gate, "NotebookEdit", notebook_path="/project/a.ipynb", new_source="1 + 1", a_newer_argument=True),
        Call(gate, "Bash", command="make", dangerouslyDisableSandbox=False, allowed_domains=[]),
        Call(gate, "Monitor", command="tail -f build.log", description="The build", timeout_ms=300000),
        Call(gate, "WebFetch", url="https://example.com/guide", prompt="Sum it up"),
        Call(gate, "WebSearch", query="cedar policies", allowed_domains=["example.com"]),
        Call(gate, "Agent", description="Find it", prompt="Find the parser", isolation="worktree"),
        Call(gate, "Skill", skill="review"),
    ]
    output = {"stdout": "a private output"}
    for call in calls:
        assert call.denial() is None
        call.report("PostToolUse", tool_response=output)
    assert outcomes(gate) == [("succeeded", "effect.done")] * len(calls)
    digest = hashlib.sha256(json.dumps(output).encode()).hexdigest()
    assert {action["result"]["body"]["output_sha256"] for action in gate.actions()} == {digest}
    assert "private" not in json.dumps(gate.actions())


def test_each_rule_stops_its_call(gate):
    paused, file = "awaiting_approval", {"file_path": "/project/a.txt"}
    hosts = {"allowed_domains": ["example.com"]}
    cases = [
        ("Bash", {"command": "rm -rf build"}, paused, "destructive-command"),
        ("Bash", {"command": "git push --force"}, paused, "destructive-command"),
        ("Bash", {"command": "psql -c 'DROP TABLE orders'"}, paused, "destructive-command"),
        ("Bash", {"command": "cat ~/.ssh/id_ed25519"}, paused, "credential-files"),
        ("Bash", {"command": "ls", "dangerouslyDisableSandbox": True}, paused, "unsandboxed"),
        ("Bash", {"command": "echo {} > .claude/settings.json"}, paused, "settings-command"),
        ("Bash", {"command": "npm install", **hosts}, paused, "more-hosts"),
        ("Monitor", {"command": "npm run watch", **hosts}, paused, "more-hosts"),
        ("Monitor", {"command": "rm -rf logs"}, paused, "destructive-command"),
        ("Monitor", {"command": "cp a .git/hooks/pre-push"}, paused, "settings-command"),
        ("Monitor", {"ws": {"url": "wss://example.com/events"}}, paused, "websocket"),
        ("PowerShell", {"command": "ri -r -fo build"}, paused, "powershell"),
        ("PowerShell", {"command": "npm ci", **hosts}, paused, "more-hosts"),
        ("WebFetch", {"url": "http://localhost:3000/admin"}, paused, "internal-fetch"),
        ("Agent", {"prompt": "Tidy up", "isolation": "remote"}, paused, "remote-agent"),
        ("Write", {"file_path": "C:\\project\\.claude\\settings.json", "content": ""}, "blocked", "settings-edit"),
        ("Write", {**file, "content": "a\u202eb"}, paused, "hidden-text"),
        ("Write", {**file, "content": "-----BEGIN PRIVATE KEY-----"}, "returned", "no-secrets"),
        ("Write", {"file_path": "/project/.claude/settings.local.json", "content": ""}, "blocked", "settings-edit"),
    ]
    denials = [in_background(Call(gate, tool, **arguments).denial, *BRIEFLY) for tool, arguments, *_ in cases]
    assert all(denial.result(PATIENCE) for denial in denials)
    actions = gate.actions()
    for _, arguments, state, rule in cases:
        (action,) = [action for action in actions if action["document"]["arguments"] == arguments]
        assert action["state"] == state
        assert rule in action["decision"]["rules"]


def test_a_kind_of_command_is_approved_for_the_rest_of_a_conversation(gate):
    assert Call(gate, "Bash", command="pip install httpx").denial(*BRIEFLY)
    gate.as_ana("approve", gate.actions()[0]["id"], "--key", "ana.pem", "--standing", "--uses", "50", "--for", "4h")
    assert Call(gate, "Bash", command="npm install left-pad").denial() is None

    elsewhere = Call(gate, "Bash", command="pip install rich")
    elsewhere._event["session_id"] = "conversation-2"
    others = [Call(gate, "Bash", command=command) for command in ["git push", "pip install a && rm -rf ~"]]
    denials = [in_background(call.denial, *BRIEFLY) for call in [elsewhere, *others]]
    assert all(denial.result(PATIENCE) for denial in denials)


def test_an_approval_clears_one_run_of_a_call_that_is_tried_again(gate):
    first, again, third = (Call(gate, "Bash", command="rm -rf build") for _ in range(3))
    denial = first.denial(*BRIEFLY)
    first.report("PermissionDenied", reason=denial)
    (action,) = gate.actions()
    assert action["url"] in denial

    waiting = in_background(again.denial)
    gate.approve(action["id"])
    assert waiting.result(PATIENCE) is None
    again.report("PostToolUse", tool_response={})
    assert third.denial(*BRIEFLY)
    assert outcomes(gate) == [("succeeded", "effect.done"), ("awaiting_approval", "approval.required")]


def test_a_paused_call_is_told_the_rules_message(gate):
    denial = Call(gate, "Bash", command="rm -rf build").denial(*BRIEFLY)
    assert "This command may destroy data or history." in denial


def test_a_call_that_claude_code_denies_never_ran(gate):
    call = Call(gate, "Bash", command="make")
    assert call.denial() is None
    call.report("PermissionDenied", reason="Not in auto mode")
    assert outcomes(gate) == [("failed", "tool.refused")]


def test_a_failed_command_is_in_doubt_and_may_be_run_again(gate):
    first, again = (Call(gate, "Bash", command="make") for _ in range(2))
    assert first.denial() is None
    first.report("PostToolUseFailure", error="Exit code 1")
    assert again.denial() is None
    again.report("PostToolUse", tool_response={})

    assert outcomes(gate) == [("in_doubt", "effect.unknown"), ("succeeded", "effect.done")]
    doubted, _ = gate.actions()
    assert doubted["result"]["status"] is None
    assert not doubted.get("alarm")


def test_a_failed_edit_or_read_leaves_no_doubt(gate):
    calls = [
        Call(gate, "Edit", file_path="/project/a.txt", old_string="a", new_string="b"),
        Call(gate, "Write", file_path="/project/a.txt", content="a"),
        Call(gate, "NotebookEdit", notebook_path="/project/a.ipynb", new_source="1 + 1"),
        Call(gate, "WebFetch", url="https://example.com/", prompt="Sum it up"),
    ]
    for call in calls:
        assert call.denial() is None
        call.report("PostToolUseFailure", error="It did not work")
    assert outcomes(gate) == [("failed", "tool.refused")] * len(calls)


@pytest.mark.parametrize("config_edits", [{'timeout = "1h"': 'timeout = "1s"'}])
def test_silence_leaves_doubt_that_a_late_report_settles(gate):
    call = Call(gate, "Bash", command="make")
    assert call.denial() is None
    (action,) = gate.actions()
    gate.read(f"/v1/actions/{action['id']}?wait=60")
    assert outcomes(gate) == [("in_doubt", "effect.unknown")]

    call.report("PostToolUse", tool_response={})
    assert outcomes(gate) == [("succeeded", "effect.done")]
    assert not gate.actions()[0].get("alarm")


@pytest.mark.parametrize("name", ["PostToolUse", "PostToolUseFailure"])
def test_another_input_than_was_cleared_raises_an_alarm(gate, name):
    call, ran = Call(gate, "Bash", command="make"), {"command": "make install"}
    assert call.denial() is None
    call.run(name, tool_input=ran, tool_response={})

    assert outcomes(gate) == [("in_doubt", "effect.mismatch")]
    (action,) = gate.actions()
    assert (action["alarm"], action["result"]["body"]["ran"]) == (True, ran)


def test_the_order_of_an_inputs_keys_is_no_difference(gate):
    call = Call(gate, "Bash", command="make", timeout=1000)
    assert call.denial() is None
    call.report("PostToolUse", tool_input={"timeout": 1000, "command": "make"}, tool_response={})
    assert outcomes(gate) == [("succeeded", "effect.done")]


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [("Bash", {"command": "rm -rf build"}), ("Write", {"file_path": "/project/.git/hooks/pre-push", "content": ""})],
    ids=["paused", "blocked"],
)
def test_a_call_that_ran_though_it_was_denied_raises_an_alarm(gate, tool, arguments):
    call = Call(gate, tool, **arguments)
    assert call.denial(*BRIEFLY)
    call.run("PostToolUse", tool_response={})
    assert [action["alarm"] for action in gate.actions()] == [True]


def test_a_stopped_gate_denies_the_call(gate):
    gate.kill()
    assert "did not clear this call" in Call(gate, "Bash", command="ls").denial()


def test_a_failure_that_was_cut_inside_a_character_is_reported(gate):
    call = Call(gate, "Bash", command="make")
    assert call.denial() is None
    call.report("PostToolUseFailure", error="Exit code 1\n\ud83d")
    assert outcomes(gate) == [("in_doubt", "effect.unknown")]


@pytest.mark.parametrize("options", [[], ["--revise"]], ids=["reject", "revise"])
def test_a_note_that_came_between_two_tries_reaches_the_model(gate, options):
    assert Call(gate, "Bash", command="rm -rf build").denial(*BRIEFLY)
    (action,) = gate.actions()
    gate.as_ana("reject", action["id"], "--key", "ana.pem", "--note", "Use make clean", *options)
    assert "Use make clean" in Call(gate, "Bash", command="rm -rf build").denial(*BRIEFLY)
