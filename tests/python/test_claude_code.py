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

    def _run(self, name, *options, **fields):
        (group,) = HOOKS[name]
        assert re.fullmatch(group["matcher"], self._event["tool_name"])
        _, *argv = shlex.split(group["hooks"][0]["command"])
        event = json.dumps({**self._event, "hook_event_name": name, **fields})
        return subprocess.run(
            [KEYTURN, *argv, *options], input=event, env=self._env, capture_output=True, text=True, timeout=PATIENCE
        )

    def denial(self, *options):
        """None if the hook says nothing, which leaves the call to Claude Code."""
        done = self._run("PreToolUse", *options)
        if (done.returncode, done.stdout) == (0, ""):
            return None
        output = json.loads(done.stdout)["hookSpecificOutput"]
        assert (done.returncode, output["permissionDecision"]) == (2, "deny")
        return output["permissionDecisionReason"]

    def report(self, name, **fields):
        done = self._run(name, **fields)
        assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def outcomes(gate):
    return [(action["state"], action["code"]) for action in gate.actions()]


def test_the_settings_block_on_failure_and_outlast_the_hooks_deadline():
    assert set(HOOKS) == {"PreToolUse", "PostToolUse", "PostToolUseFailure", "PermissionDenied"}
    assert {(hook["timeout"], hook["onFailure"]) for (group,) in HOOKS.values() for hook in group["hooks"]} == {
        (60, "block")
    }


def test_everyday_work_is_cleared_and_only_a_hash_of_its_output_is_kept(gate):
    calls = [
        Call(gate, "Bash", command="cargo test && git status", description="Run the tests", timeout=120000),
        Call(gate, "Bash", command="curl http://localhost:3000/health; cat ../README.md"),
        Call(gate, "Edit", file_path="/project/a.sql", old_string="", new_string="DROP TABLE drafts;"),
        Call(gate, "Write", file_path="/project/clean.sh", content="rm -rf build\n"),
        Call(gate, "NotebookEdit", notebook_path="/project/a.ipynb", new_source="1 + 1", a_newer_argument=True),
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
    cases = [
        ("Bash", {"command": "rm -rf build"}, paused, "destructive-command"),
        ("Bash", {"command": "git push --force"}, paused, "destructive-command"),
        ("Bash", {"command": "psql -c 'DROP TABLE orders'"}, paused, "destructive-command"),
        ("Bash", {"command": "cat ~/.ssh/id_ed25519"}, paused, "credential-files"),
        ("Bash", {"command": "ls", "dangerouslyDisableSandbox": True}, paused, "unsandboxed"),
        ("Bash", {"command": "echo {} > .claude/settings.json"}, paused, "settings-command"),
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


@pytest.mark.parametrize("name", ["PostToolUseFailure", "PermissionDenied"])
def test_a_failure_or_a_denial_leaves_no_doubt(gate, name):
    call = Call(gate, "Bash", command="false")
    assert call.denial() is None
    call.report(name, error="Exit code 1")
    assert outcomes(gate) == [("failed", "tool.refused")]


@pytest.mark.parametrize("config_edits", [{'timeout = "1h"': 'timeout = "1s"'}])
def test_a_declined_prompt_lapses(gate):
    assert Call(gate, "Bash", command="make").denial() is None
    (action,) = gate.actions()
    gate.read(f"/v1/actions/{action['id']}?wait=60")
    assert outcomes(gate) == [("failed", "claim.lapsed")]


def test_a_stopped_gate_denies_the_call(gate):
    gate.kill()
    assert "did not clear this call" in Call(gate, "Bash", command="ls").denial()


def test_a_failure_that_was_cut_inside_a_character_is_reported(gate):
    call = Call(gate, "Bash", command="make")
    assert call.denial() is None
    call.report("PostToolUseFailure", error="Exit code 1\n\ud83d")
    assert outcomes(gate) == [("failed", "tool.refused")]


@pytest.mark.parametrize("options", [[], ["--revise"]], ids=["reject", "revise"])
def test_a_note_that_came_between_two_tries_reaches_the_model(gate, options):
    assert Call(gate, "Bash", command="rm -rf build").denial(*BRIEFLY)
    (action,) = gate.actions()
    gate.as_ana("reject", action["id"], "--key", "ana.pem", "--note", "Use make clean", *options)
    assert "Use make clean" in Call(gate, "Bash", command="rm -rf build").denial(*BRIEFLY)
