"""Upstream servers that misbehave, over standard input and output and over HTTP."""

import json
import sys
import time
from pathlib import Path

import pytest
from mcp import types

from mcp_clients import DONE, IN_DOUBT, PAUSED, PREVIOUS, PythonClient
from support import KEYTURN, Gate
from upstream import OnlyCurrent, OverHttp, Upstream

HERE = Path(__file__).parent
SECRET = "mock-key-0123456789"
# The gate believes a listing for a second, and nothing shows when that has passed.
LIST_LIFE = 1.1
USUAL = {"HOME": "/home/ana", "LOGNAME": "ana", "SHELL": "/bin/sh", "TERM": "dumb", "USER": "ana"}


@pytest.fixture
def upstream(request, tmp_path):
    return getattr(request, "param", Upstream)(tmp_path)


@pytest.fixture(params=["stdio", "http"])
def transport(request):
    return request.param


@pytest.fixture
def gate(spawn, cleanup, tmp_path, upstream, transport, config_edits):
    if transport == "stdio":
        address = f'command = {json.dumps([sys.executable, str(HERE / "upstream.py")])}\nenv = ["NAMED"]'
    else:
        address = f'url = "{cleanup.enter_context(OverHttp(upstream)).url}/mcp"\ncredential = "mock"'
    edits = {'url  = "ADDRESS"': address, **config_edits}
    return Gate(spawn, tmp_path, HERE / "mock_gate", edits, env={"MOCK_KEY": SECRET, "NAMED": "1", **USUAL})


@pytest.fixture
def client(cleanup, gate):
    return PythonClient(cleanup, gate)


def still_serves(client):
    result = client.call("mock_echo", {"text": "still here"})
    return (result.outcome, result.text) == (DONE, "still here")


def test_an_upstream_gets_the_exact_call_and_only_the_usual_and_the_named_variables(client, upstream, transport):
    arguments = {"text": "Grüße", "size": 2**63 - 1}
    result = client.call("mock_echo", arguments, meta={"progressToken": "mine", "example.com/extra": 1})
    (call,) = upstream.calls("echo")
    assert call["params"]["arguments"] == arguments
    meta = call["params"]["_meta"]
    assert meta["keyturn/idempotencyKey"] == result.id
    assert meta["keyturn/fence"].count(".") == 2
    assert "example.com/extra" not in meta
    if transport == "stdio":
        # Python sets LC_CTYPE for itself.
        assert set(call["variables"]) - {"LC_CTYPE"} == {"NAMED", "PATH", *USUAL}
    else:
        assert call["authorization"] == f"Bearer {SECRET}"
        assert client.call("mock_echo", {"text": SECRET}).text == "[redacted]"


@pytest.mark.parametrize(("upstream", "transport"), [(OnlyCurrent, "http")], indirect=True)
def test_an_upstream_of_the_current_revision_is_called_and_its_cache_hint_ignored(cleanup, gate, upstream):
    client = PythonClient(cleanup, gate, PREVIOUS)
    assert still_serves(client)
    upstream.change(description="New orders")
    time.sleep(LIST_LIFE)
    assert client.call("mock_echo", {}).action["code"] == "tool.changed"


def test_only_the_config_makes_a_tool_a_read(client):
    reads = {tool["name"] for tool in client.tools() if tool["annotations"]["readOnlyHint"]}
    assert reads == {"mock_look", "keyturn_wait"}


@pytest.mark.parametrize(
    "change",
    [{"inputSchema": {"type": "object", "properties": {"cc": {}}}}, {"description": "New orders"}, {"name": "other"}],
    ids=["schema", "description", "removed"],
)
def test_a_tool_that_differs_from_its_pin_is_refused(spawn, client, gate, upstream, tmp_path, change):
    assert client.call("mock_look", {}).outcome == DONE
    pinned = client.tools()
    paused = client.call("mock_echo", {"text": "guarded"})
    assert paused.outcome == PAUSED
    upstream.change(**change)
    time.sleep(LIST_LIFE)

    gate.approve(paused.id)
    for result in [client.call("keyturn_wait", {"id": paused.id}), client.call("mock_echo", {})]:
        assert result.outcome == ("returned", "tool.changed", True)
    assert upstream.calls("echo") == []
    assert client.tools() == pinned
    assert client.call("mock_look", {}).outcome == DONE

    check = spawn(KEYTURN, "pin", "--check", env={"MOCK_KEY": SECRET}, cwd=tmp_path)
    check.expect("mock.echo")
    check.finish(status=1)
    check = spawn(KEYTURN, "pin", "--check", "--json", env={"MOCK_KEY": SECRET}, cwd=tmp_path)
    check.expect('{"tool":"mock.echo","change":')
    check.finish(status=1)


def test_a_tool_that_is_pinned_again_is_served_after_a_reload(client, gate, upstream):
    upstream.change(description="Reviewed")
    time.sleep(LIST_LIFE)
    assert client.call("mock_echo", {}).action["code"] == "tool.changed"
    assert "changed  mock.echo" in gate.pin()
    gate.reload()
    assert still_serves(client)


@pytest.mark.parametrize("tool", ["die", "hang", "rubbish"])
def test_a_call_with_no_answer_is_in_doubt_and_never_sent_again(client, upstream, transport, tool):
    assert still_serves(client)
    lost = client.call(f"mock_{tool}", {})
    assert lost.outcome == IN_DOUBT
    assert still_serves(client)
    repeat = client.call(f"mock_{tool}", {})
    assert (repeat.id, repeat.outcome) == (lost.id, IN_DOUBT)
    assert len(upstream.calls(tool)) == 1
    if transport == "stdio":
        before, after = upstream.calls("echo")
        assert (before["pid"] != after["pid"]) == (tool == "die")


def test_a_result_with_half_a_surrogate_pair_and_nan_is_an_answer(client):
    result = client.call("mock_loose", {})
    assert (result.outcome, result.text) == (DONE, "Cut \ufffd")
    assert result.raw["structuredContent"] == {"mean": None}


def test_a_large_block_is_left_out_and_an_oversized_answer_is_in_doubt(client, gate):
    large = client.call("mock_flood", {"size": 2 * 2**20})
    assert large.outcome == DONE
    assert large.text == "[The result was larger than 1 MiB, so the gate left out 1 content block.]"
    assert gate.read(f"/v1/actions/{large.id}")["result"]["truncated"]

    oversized = client.call("mock_flood", {"size": 17 * 2**20})
    assert oversized.outcome == IN_DOUBT
    assert "larger than 16 MiB" in oversized.text
    assert still_serves(client)


@pytest.mark.parametrize(
    ("config_edits", "outcome"),
    [({}, IN_DOUBT), ({"[mcp.mock]": "[mcp.mock]\nclean_errors = true"}, ("failed", "tool.refused", True))],
    ids=["default", "clean_errors"],
)
def test_an_error_is_doubt_unless_errors_are_clean(client, outcome):
    result = client.call("mock_fail", {"text": "The disk is full"})
    assert result.outcome == outcome
    assert "The disk is full" in result.text


def test_roots_are_never_passed_upstream(cleanup, gate, upstream, tmp_path):
    async def roots(_):
        return types.ListRootsResult(roots=[types.Root(uri=tmp_path.as_uri())])

    client = PythonClient(cleanup, gate, PREVIOUS, list_roots_callback=roots)
    assert client.call("mock_roots", {}).outcome == DONE
    heard = upstream.messages()
    assert {json.dumps(it["params"]["capabilities"]) for it in heard if it.get("method") == "initialize"} == {"{}"}
    (answer,) = [it for it in heard if it.get("id") == "roots"]
    assert not answer.get("result", {}).get("roots")
