"""Equal calls with no idempotency key: which of them are two calls, and which are one call and its retry."""

import json
import signal
import subprocess
import time

import pytest

from mcp_clients import CURRENT, DONE, PREVIOUS, ClientError, NodeClient, PythonClient
from shops import shop_address
from support import KEYTURN, PATIENCE, in_background, open_gate

CALL = ("shop_pay_slowly", {"order": "A"})
PAID = "paid A"
# Equal calls that arrive within 0.4 s are made at the same moment, and nothing shows when that has passed.
A_MOMENT = 0.5
WAYS = pytest.mark.parametrize(
    "way", [(it, door) for it in [CURRENT, PREVIOUS] for door in ["http", "bridge"]], ids="-".join
)


@pytest.fixture
def gate(spawn, tmp_path, witness):
    return open_gate(spawn, tmp_path, f"[mcp.shop]\n{shop_address(spawn, 'typescript', 'http', witness)}")


def catch_up(client):
    """A call that starts after the client's earlier messages, and has further to go than they have."""
    assert client.call("shop_count", {}).outcome == DONE


def finish_first(gate, witness):
    witness.release.set()
    assert gate.read(f"/v1/actions/{gate.actions()[0]['id']}?wait=60")["state"] == "succeeded"


def assert_one_effect(result, gate, witness):
    assert (result.id, result.outcome, result.text) == (gate.actions()[0]["id"], DONE, "Paid A")
    assert "shared" not in result.action
    assert witness.events.count(PAID) == 1


@WAYS
def test_two_equal_calls_at_the_same_moment_are_two_effects(cleanup, gate, witness, way):
    clients = [PythonClient(cleanup, gate, *way) for _ in range(2)]
    for client in clients:
        catch_up(client)
    calls = [client.start(*CALL) for client in clients]
    witness.expect(PAID, count=2)
    witness.release.set()
    results = [call.result(PATIENCE) for call in calls]
    assert [(it.outcome, it.text, it.action.get("shared")) for it in results] == [(DONE, "Paid A", None)] * 2
    assert results[0].id != results[1].id
    assert witness.events.count(PAID) == 2


@pytest.mark.parametrize("door", ["http", "bridge"])
def test_a_later_equal_call_is_not_sent_and_its_caller_is_told(cleanup, gate, witness, door):
    first, second = (PythonClient(cleanup, gate, door=door) for _ in range(2))
    waiting = first.start(*CALL)
    witness.expect(PAID)
    time.sleep(A_MOMENT)
    later = second.start(*CALL)
    catch_up(second)
    witness.release.set()

    own, shared = waiting.result(PATIENCE), later.result(PATIENCE)
    assert_one_effect(own, gate, witness)
    assert (shared.id, shared.outcome, shared.action.get("shared")) == (own.id, DONE, True)
    assert shared.text.startswith("This call was not sent.")
    assert shared.text.endswith("make it again now.\nPaid A")

    again = second.call(*CALL)
    assert (again.outcome, again.text, witness.events.count(PAID)) == (DONE, "Paid A", 2)


@WAYS
def test_a_retry_straight_after_a_cancel_is_the_same_call(cleanup, gate, witness, way):
    client = PythonClient(cleanup, gate, *way)
    first = client.start(*CALL)
    witness.expect(PAID)
    first.cancel()
    retry = client.start(*CALL)
    catch_up(client)
    witness.release.set()
    assert_one_effect(retry.result(PATIENCE), gate, witness)


@pytest.mark.parametrize("door", ["http", "bridge"])
@pytest.mark.parametrize("library", ["python", "client", "sdk"])
def test_a_retry_after_the_clients_timeout_is_the_same_call(cleanup, spawn, gate, witness, library, door):
    revision = PREVIOUS if library == "sdk" else CURRENT
    is_python = library == "python"
    client = PythonClient(cleanup, gate, door=door) if is_python else NodeClient(spawn, gate, library, revision, door)
    catch_up(client)
    with pytest.raises(ClientError, match=r"(?i)timed out"):
        client.call("shop_pay_slowly", {"order": "A"}, timeout=1)
    witness.expect(PAID)
    witness.release.set()
    _, slow = gate.actions()
    assert gate.read(f"/v1/actions/{slow['id']}?wait=60")["state"] == "succeeded"
    retry = client.call(*CALL)
    assert (retry.id, retry.outcome, retry.text, retry.action.get("shared")) == (slow["id"], DONE, "Paid A", None)
    assert witness.events.count(PAID) == 1


@pytest.mark.parametrize("door", ["http", "bridge"])
def test_a_retry_after_the_clients_death_is_the_same_call(cleanup, spawn, gate, witness, door):
    client = NodeClient(spawn, gate, "sdk", PREVIOUS, door)
    in_background(client.call, *CALL)
    witness.expect(PAID)
    client.process.kill()
    finish_first(gate, witness)
    # The bridge has the client's standard error, so this waits for its end too.
    client.process.finish(-signal.SIGKILL)
    assert_one_effect(PythonClient(cleanup, gate, door=door).call(*CALL), gate, witness)


def test_the_bridge_ends_with_its_reader_though_its_input_stays_open(cleanup, gate, witness):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    bridge = cleanup.enter_context(subprocess.Popen([KEYTURN, "mcp"], env=gate.agent_env, text=True, **pipes))
    cleanup.callback(bridge.kill)
    params = {"name": CALL[0], "arguments": CALL[1]}
    print(
        json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}), file=bridge.stdin, flush=True
    )
    witness.expect(PAID)
    bridge.stdout.close()
    assert bridge.wait(PATIENCE) == 0
    finish_first(gate, witness)
    assert_one_effect(PythonClient(cleanup, gate, door="bridge").call(*CALL), gate, witness)
