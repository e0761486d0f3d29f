"""What an MCP server's HTTP status or protocol error proves about a call."""

import json

import pytest

from mcp_clients import DONE, HELD, IN_DOUBT, REFUSED, UNREACHABLE, PythonClient
from support import KEYTURN, open_gate
from upstream import OverHttp, Upstream

ORDER = {"text": "A"}


@pytest.fixture
def server(cleanup, tmp_path):
    return cleanup.enter_context(OverHttp(Upstream(tmp_path)))


@pytest.fixture
def gate(spawn, tmp_path, server):
    once = 'once_per = "order:{args.text}"'
    return open_gate(
        spawn,
        tmp_path,
        f'[mcp.mock]\nurl = "{server.url}/mcp"\n[tools."mock.echo"]\n{once}\n[tools."mock.look"]\n{once}',
    )


@pytest.fixture
def client(cleanup, gate):
    return PythonClient(cleanup, gate)


def error(code, message):
    return json.dumps({"jsonrpc": "2.0", "id": "ID", "error": {"code": code, "message": message}}).encode()


REJECTIONS = {
    "401": (401, b'{"error": "invalid_token"}', "invalid_token"),
    "403": (403, b"<html>Forbidden by the proxy</html>", "Forbidden by the proxy"),
    "413": (413, b"Request body too large", "too large"),
    "version": (400, error(-32000, "Bad Request: Unsupported protocol version"), "Unsupported protocol version"),
    "current version": (400, error(-32022, "Unsupported protocol version"), "Unsupported protocol version"),
    "header": (400, error(-32020, "Header mismatch"), "Header mismatch"),
}
UNCLEAR = {
    "499": (499, b"Client closed request", "Client closed request"),
    "500": (500, error(-32603, "The database is away"), "The database is away"),
    "503": (503, b"Upstream reset", "Upstream reset"),
    "-32601": (200, error(-32601, "Method not found"), "Method not found"),
    "-32601 in a 404": (404, error(-32601, "Method not found"), "Method not found"),
    "-32602": (200, error(-32602, "Invalid result"), "Invalid result"),
    "-32602 in a 400": (400, error(-32602, "Invalid result"), "Invalid result"),
}


@pytest.mark.parametrize(("status", "body", "said"), REJECTIONS.values(), ids=REJECTIONS)
def test_a_request_that_was_plainly_rejected_did_nothing(client, server, status, body, said):
    server.refuse("tools/call", status, body)
    rejected = client.call("mock_echo", ORDER)
    assert rejected.outcome == REFUSED
    assert said in rejected.text
    assert client.call("mock_echo", ORDER).outcome == DONE
    assert len(server.upstream.calls("echo")) == 2


@pytest.mark.parametrize(("status", "body", "said"), UNCLEAR.values(), ids=UNCLEAR)
def test_an_error_that_may_follow_the_effect_is_doubt(client, server, status, body, said):
    server.refuse("tools/call", status, body)
    lost = client.call("mock_echo", ORDER)
    assert lost.outcome == IN_DOUBT
    assert said in lost.text
    assert client.call("mock_look", ORDER).outcome == HELD
    assert len(server.upstream.calls("echo")) == 1


def test_a_call_is_sent_again_no_sooner_than_retry_after(client, server):
    server.refuse("tools/call", 429, headers={"Retry-After": 2})
    assert client.call("mock_echo", ORDER).outcome == DONE
    refused, taken = server.upstream.calls("echo")
    assert taken["at"] - refused["at"] >= 2


@pytest.mark.parametrize("method", ["initialize", "tools/list", "tools/call"])
def test_a_retry_after_beyond_retry_for_fails_the_call_and_keeps_others_away(client, gate, server, method):
    assert client.call("mock_look", {"text": "B"}).outcome == DONE
    server.refuse(method, 429, headers={"Retry-After": 1800})
    gate.reload()
    assert client.call("mock_echo", ORDER).outcome == UNREACHABLE
    heard = server.upstream.messages()
    assert client.call("mock_look", ORDER).outcome == UNREACHABLE
    assert server.upstream.messages() == heard
    assert heard[-1]["method"] == method


@pytest.mark.parametrize(
    ("status", "cause"), [(307, "a redirect to {}/mcp/,"), (401, "status 401"), (503, "status 503")]
)
def test_pin_gives_the_real_cause(spawn, tmp_path, server, status, cause):
    (tmp_path / "keyturn.toml").write_text(f'deployment = "pin"\n[mcp.mock]\nurl = "{server.url}/mcp"')
    server.refuse("initialize", status, headers={"Location": "/mcp/"})
    pin = spawn(KEYTURN, "pin", cwd=tmp_path)
    assert cause.format(server.url) in pin.expect("[mcp.mock] cannot be pinned")
    pin.finish(status=1)
    assert len(server.upstream.messages()) == 1
    assert not (tmp_path / "keyturn.lock").exists()
