"""How the gate starts, replaces and stops the servers behind it."""

import fcntl
import json
import sys
from pathlib import Path

import pytest

from mcp_clients import DONE, UNREACHABLE, PythonClient
from shops import serve_shop
from support import PATIENCE, free_port, in_background, open_gate
from upstream import Upstream


def stubborn_gate(spawn, folder, witness, ends_at, tables=""):
    command = [sys.executable, str(Path(__file__).parent / "stubborn_server.py"), witness.url, ends_at]
    return open_gate(spawn, folder, f"[mcp.mock]\ncommand = {json.dumps(command)}\n{tables}")


@pytest.mark.parametrize("occasion", ["stop", "reload"])
@pytest.mark.parametrize(
    ("ends_at", "steps"), [("input", ["input"]), ("SIGTERM", ["input", "SIGTERM"]), ("SIGKILL", ["input", "SIGTERM"])]
)
def test_a_server_is_stopped_no_harder_than_it_needs(spawn, cleanup, tmp_path, witness, occasion, ends_at, steps):
    gate = stubborn_gate(spawn, tmp_path, witness, ends_at)
    assert PythonClient(cleanup, gate).call("mock_echo", {}).outcome == DONE
    (call,) = Upstream(tmp_path).calls("echo")
    getattr(gate, occasion)()
    with (tmp_path / f"{call['pid']}.lock").open() as alive:
        in_background(fcntl.flock, alive, fcntl.LOCK_EX).result(PATIENCE)
    heard = [event.split() for event in witness.events]
    assert [step for pid, step in heard if pid == str(call["pid"])] == steps


def test_a_server_that_dies_at_start_is_not_started_for_every_try(spawn, cleanup, tmp_path, witness):
    gate = stubborn_gate(spawn, tmp_path, witness, "input", '[tools."mock.look"]\nretry_for = "2s"')
    client = PythonClient(cleanup, gate)
    (tmp_path / "broken").touch()
    gate.reload()
    for call in [client.start("mock_look", {"size": size}) for size in range(8)]:
        result = call.result(PATIENCE)
        assert result.outcome == UNREACHABLE
        assert "exit status: 3" in result.text
    # The pause doubles from half a second, so a sixth start would come after 15 s.
    assert 1 <= witness.events.count("died") <= 5

    (tmp_path / "broken").unlink()
    assert client.call("mock_echo", {"text": "Back"}).text == "Back"


def test_a_session_that_its_server_has_lost_is_replaced_and_ended_with_the_gate(spawn, cleanup, tmp_path, witness):
    port = free_port()
    server = serve_shop(spawn, "typescript", "http", witness, port)
    gate = open_gate(spawn, tmp_path, f'[mcp.shop]\nurl = "http://127.0.0.1:{port}/mcp"')
    client = PythonClient(cleanup, gate)
    assert [client.call("shop_count", {}).text for _ in range(2)] == ["1", "2"]
    server.kill()
    serve_shop(spawn, "typescript", "http", witness, port)
    assert client.call("shop_count", {}).text == "1"
    witness.events.clear()
    gate.stop()
    assert witness.events == ["closed"]
