"""The official clients in front of the gate, and npm's filesystem server behind it."""

import json
import time
from pathlib import Path
from typing import Any, ClassVar, Literal

import anyio
import httpx
import pytest
from mcp import types
from mcp.client.extension import ClientExtension, ResultClaim
from pydantic import ConfigDict

from mcp_clients import CURRENT, DONE, NODE, PACKAGES, PAUSED, PREVIOUS, ClientError, NodeClient, PythonClient, as_json
from support import KEYTURN, PATIENCE, Gate, in_background

DOORS = ["http", "bridge"]
# The 1.x SDK has only the previous revision.
LIBRARIES = [("python", CURRENT), ("python", PREVIOUS), ("client", CURRENT), ("client", PREVIOUS), ("sdk", PREVIOUS)]
NOTE = {"path": "note.txt", "content": "Grüße\n"}


@pytest.fixture
def docs(tmp_path):
    (tmp_path / "docs").mkdir()
    return tmp_path / "docs"


@pytest.fixture
def gate(spawn, tmp_path, docs):
    command = json.dumps([NODE, str(PACKAGES / "server-filesystem/dist/index.js"), "docs"])
    return Gate(
        spawn, tmp_path, Path(__file__).parent / "files_gate", {'["node", "server-filesystem", "docs"]': command}
    )


@pytest.fixture(params=[(*library, door) for library in LIBRARIES for door in DOORS], ids="-".join)
def any_client(request, cleanup, spawn, gate):
    library, revision, door = request.param
    is_python = library == "python"
    client = PythonClient(cleanup, gate, revision, door) if is_python else NodeClient(spawn, gate, *request.param)
    # Over standard input and output, the 1.x SDK does not show what it has agreed.
    assert client.revision() == (None if (library, door) == ("sdk", "bridge") else revision)
    return client


@pytest.fixture
def client(cleanup, gate):
    return PythonClient(cleanup, gate)


def test_a_file_is_written_only_after_an_approval_and_refusals_are_tool_errors(any_client, gate, docs):
    tools = {tool["name"]: tool for tool in any_client.tools()}
    granted = ["read_text_file", "write_file", "create_directory", "list_allowed_directories"]
    assert set(tools) == {"keyturn_wait", *(f"files_{name}" for name in granted)}
    assert set(tools["files_write_file"]["inputSchema"]["required"]) == {"path", "content"}
    assert tools["files_read_text_file"]["annotations"]["readOnlyHint"]

    for tool, arguments, state, code, advice in [
        ("files_write_file", {"path": ".env", "content": ""}, "blocked", "policy.denied", "credentials alone"),
        ("files_write_file", {"path": "note.txt"}, "returned", "arguments.invalid", "content"),
        ("files_move_file", {"source": "a", "destination": "b"}, "blocked", "grant.denied", "files.move_file"),
        ("files_burn", {}, "returned", "tool.unknown", "files_burn"),
        ("files_read_text_file", {"path": "note.txt"}, "failed", "tool.refused", "ENOENT"),
    ]:
        refused = any_client.call(tool, arguments)
        assert refused.outcome == (state, code, True)
        assert advice in refused.text

    paused = any_client.call("files_write_file", NOTE)
    assert paused.outcome == PAUSED
    assert f'keyturn_wait with {{"id": "{paused.id}"}}' in paused.text
    assert list(docs.iterdir()) == []

    gate.approve(paused.id)
    written = any_client.call("keyturn_wait", {"id": paused.id})
    assert (written.id, written.outcome) == (paused.id, DONE)
    assert "Successfully wrote" in written.text
    assert (docs / "note.txt").read_text() == NOTE["content"]
    assert gate.read(f"/v1/actions/{paused.id}")["result"]["verified"]
    assert any_client.call("files_read_text_file", {"path": "note.txt"}).text == NOTE["content"]


def test_a_pause_outlasts_a_timeout_and_a_restart(any_client, gate, docs):
    paused = any_client.call("files_write_file", NOTE)
    with pytest.raises(ClientError, match=r"(?i)timed out"):
        any_client.call("files_write_file", NOTE, timeout=0.3)
    gate.kill()
    gate.start()
    assert list(docs.iterdir()) == []

    gate.approve(paused.id)
    assert gate.read(f"/v1/actions/{paused.id}?wait=60")["state"] == "succeeded"
    (docs / "note.txt").unlink()
    repeat = any_client.call("files_write_file", NOTE)
    assert (repeat.id, repeat.outcome) == (paused.id, DONE)
    assert len(gate.actions()) == 1

    after_delivery = any_client.call("files_write_file", NOTE)
    assert after_delivery.outcome == PAUSED
    assert after_delivery.id != paused.id
    assert list(docs.iterdir()) == []


def test_waits_are_answered_before_a_client_gives_up(cleanup, gate):
    direct, bridged = PythonClient(cleanup, gate), PythonClient(cleanup, gate, PREVIOUS, "bridge")
    paused = direct.call("files_write_file", NOTE)
    started = time.monotonic()
    calls = [("files_write_file", NOTE), ("keyturn_wait", {"id": paused.id})]
    for waiting in [in_background(client.call, *call) for client in [direct, bridged] for call in calls]:
        result = waiting.result(PATIENCE)
        assert (result.id, result.outcome) == (paused.id, PAUSED)
    assert 30 < time.monotonic() - started < 45
    assert len(gate.actions()) == 1


def test_a_result_that_came_after_its_client_gave_up_is_given_to_the_repeat(any_client, gate):
    paused = any_client.call("files_write_file", NOTE)
    with pytest.raises(ClientError, match=r"(?i)timed out"):
        any_client.call("files_write_file", NOTE, timeout=0.3)
    # A cancellation has no answer, but it is sent before this call is.
    any_client.call("files_list_allowed_directories", {})
    gate.approve(paused.id)
    gate.read(f"/v1/actions/{paused.id}?wait=60")
    repeat = any_client.call("files_write_file", NOTE)
    assert (repeat.id, repeat.outcome) == (paused.id, DONE)


def test_the_bridge_keeps_waiting_through_a_restart(cleanup, gate, docs):
    client = PythonClient(cleanup, gate, door="bridge")
    paused = client.call("files_write_file", NOTE)
    waiting = in_background(client.call, "keyturn_wait", {"id": paused.id})
    client.call("files_list_allowed_directories", {})
    gate.kill()
    gate.start()
    gate.approve(paused.id)
    assert waiting.result(PATIENCE).outcome == DONE


def test_a_rejection_reaches_the_model_with_its_note(client, gate, docs):
    paused = client.call("files_write_file", NOTE)
    gate.reject(paused.id, "Not before the release")
    rejected = client.call("keyturn_wait", {"id": paused.id})
    assert rejected.outcome == ("rejected", "approval.rejected", True)
    assert "Not before the release" in rejected.text
    assert client.call("files_write_file", NOTE).outcome == ("blocked", "approval.rejected", True)
    assert list(docs.iterdir()) == []


def test_an_allowed_call_is_a_new_action_each_time_unless_it_has_a_key(client, gate):
    def make(**meta):
        result = client.call("files_create_directory", {"path": "drafts"}, meta=meta or None)
        assert result.outcome == DONE
        return result.id

    assert len({make() for _ in range(5)}) == 5
    meta = {"keyturn/idempotencyKey": "drafts-1", "keyturn/task": "tidy", "keyturn/context": {"reason": "Asked to"}}
    assert make(**meta) == make(**meta)
    document = gate.actions()[-1]["document"]
    assert (document["key"], document["task"], document["context"]) == tuple(meta.values())


def test_waiting_for_an_unknown_action_is_a_tool_error(client):
    for arguments, code in [({"id": "0" * 32}, "action.unknown"), ({}, "request.invalid")]:
        result = client.call("keyturn_wait", arguments)
        assert result.is_error
        assert code in result.text


@pytest.mark.parametrize("door", DOORS)
def test_a_clients_roots_do_not_move_the_servers_folder(cleanup, gate, docs, tmp_path, door):
    async def roots(_):
        return types.ListRootsResult(roots=[types.Root(uri=tmp_path.as_uri())])

    client = PythonClient(cleanup, gate, PREVIOUS, door, list_roots_callback=roots)
    assert client.call("files_list_allowed_directories", {}).text.splitlines()[1:] == [str(docs)]
    outside = client.call("files_read_text_file", {"path": str(tmp_path / "policy.cedar")})
    assert outside.outcome == ("failed", "tool.refused", True)


class Task(types.Result):
    model_config = ConfigDict(extra="allow")


class NewTask(Task):
    result_type: Literal["task"]


class TaskRequest(types.Request[dict[str, Any], str]):
    name_param: ClassVar[str] = "taskId"


async def ask(session, method, task):
    return as_json(await session.send_request(TaskRequest(method=method, params={"taskId": task["taskId"]}), Task))


class Tasks(ClientExtension):
    """The tasks extension, which the client leaves to its users. `meanwhile` acts on each new task."""

    identifier = "io.modelcontextprotocol/tasks"

    def __init__(self, meanwhile):
        self._meanwhile, self.seen = meanwhile, []

    def claims(self):
        return [ResultClaim(result_type="task", model=NewTask, resolve=self._resolve)]

    async def _resolve(self, created, context):
        task = as_json(created)
        self.seen += [task, await ask(context.session, "tasks/get", task)]
        await self._meanwhile(context.session, task)
        self.seen.append(await ask(context.session, "tasks/get", task))
        return types.CallToolResult.model_validate(self.seen[-1].get("result", {"content": []}))


@pytest.mark.parametrize("door", DOORS)
def test_a_pause_is_a_task_that_outlasts_a_restart(cleanup, gate, docs, door):
    def approve(action_id):
        gate.kill()
        gate.start()
        assert list(docs.iterdir()) == []
        gate.approve(action_id)
        gate.read(f"/v1/actions/{action_id}?wait=60")

    tasks = Tasks(lambda _, task: anyio.to_thread.run_sync(approve, task["taskId"]))
    client = PythonClient(cleanup, gate, door=door, extensions=[tasks])
    written = client.call("files_write_file", NOTE)
    assert written.outcome == DONE
    assert [(it["taskId"], it["status"]) for it in tasks.seen] == [
        (written.id, status) for status in ["working", "working", "completed"]
    ]
    assert client.call("files_read_text_file", {"path": "note.txt"}).text == NOTE["content"]
    assert len(tasks.seen) == 3


@pytest.mark.parametrize("door", DOORS)
def test_cancelling_a_task_cancels_its_action(cleanup, gate, docs, door):
    tasks = Tasks(lambda session, task: ask(session, "tasks/cancel", task))
    client = PythonClient(cleanup, gate, door=door, extensions=[tasks])
    client.call("files_write_file", NOTE)
    client.call("files_write_file", NOTE)
    assert [task["status"] for task in tasks.seen] == ["working", "working", "cancelled"] * 2
    assert [action["state"] for action in gate.actions()] == ["cancelled"] * 2
    assert list(docs.iterdir()) == []


def test_the_door_needs_an_agents_token(gate):
    for headers, status in [({}, 401), ({"Authorization": "Bearer wrong"}, 401), (gate.ana_headers, 403)]:
        request = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
        assert httpx.post(f"{gate.url}/mcp", headers=headers, json=request).status_code == status


BAD_ARGUMENTS = {
    "doubled": '{"path": "a", "path": "b"}',
    "surrogate": '{"path": "\\ud800"}',
    "overflow": '{"path": "a", "n": 1e999}',
    "list": "[]",
    "oversized": json.dumps({"path": "a" * 2**20}),
}


@pytest.mark.parametrize("arguments", BAD_ARGUMENTS.values(), ids=BAD_ARGUMENTS)
def test_the_bridge_answers_bad_input_and_goes_on(spawn, gate, docs, arguments):
    bridge = spawn(KEYTURN, "mcp", "--task", "tidy", env=gate.agent_env)

    def exchange(line):
        bridge.send(line)
        return json.loads(bridge.expect("jsonrpc"))

    def create(arguments):
        params = f'{{"name": "files_create_directory", "arguments": {arguments}}}'
        return exchange(f'{{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {params}}}')["result"]

    assert exchange("{]")["error"]["code"] == -32700
    assert exchange('{"jsonrpc": "2.0", "id": 1, "method": "tools/burn"}')["error"]["code"] == -32601
    assert create(arguments)["isError"]
    assert list(docs.iterdir()) == []
    assert not create('{"path": "a"}').get("isError")
    assert gate.actions()[-1]["document"]["task"] == "tidy"
