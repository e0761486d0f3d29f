"""Lists of tools that the official clients take, though the specifications do not."""

import json
import re

import pytest

from mcp_clients import DONE, PythonClient
from support import KEYTURN, open_gate
from upstream import OnlyPrevious, OverHttp, Upstream

INVALID = ("returned", "arguments.invalid", True)


class Listing(Upstream):
    """It has a sound tool beside the test's, and each gives back its name and arguments."""

    listed = ()

    def tools(self):
        return [super().tools()[0], *self.listed]

    def call(self, name, arguments):
        return {"content": [{"type": "text", "text": json.dumps([name, arguments])}]}


@pytest.fixture
def upstream(tmp_path):
    return Listing(tmp_path)


@pytest.fixture
def serve(spawn, cleanup, tmp_path, upstream):
    def start(*tools, upstream=upstream):
        upstream.listed = tools
        gate = open_gate(spawn, tmp_path, f'[mcp.mock]\nurl = "{cleanup.enter_context(OverHttp(upstream)).url}"')
        return gate, PythonClient(cleanup, gate)

    return start


def tool(**properties):
    return {"name": "odd", "inputSchema": {"type": "object", "properties": properties}}


def reaches(client, served, name, arguments):
    result = client.call(served, arguments)
    assert result.outcome == DONE, result.text
    return json.loads(result.text) == [name, arguments]


def test_another_order_of_required_is_no_change(spawn, serve, upstream, tmp_path):
    def listed(*required):
        return {"name": "odd", "inputSchema": {"type": "object", "required": required}}

    gate, client = serve(listed("a", "b", "c"))
    lock = (tmp_path / "keyturn.lock").read_text()
    upstream.listed = [listed("c", "a", "b")]
    gate.reload()
    assert reaches(client, "mock_odd", "odd", {"a": 1, "b": 2, "c": 3})
    spawn(KEYTURN, "pin", "--check", cwd=tmp_path).finish()
    gate.pin()
    assert (tmp_path / "keyturn.lock").read_text() == lock

    upstream.listed = [listed("c", "a")]
    spawn(KEYTURN, "pin", "--check", cwd=tmp_path).finish(status=1)


BARE = {"absent": {}, "null": {"inputSchema": None}, "empty": {"inputSchema": {}}}
BARE["no properties"] = {"inputSchema": {"type": "object"}}


@pytest.mark.parametrize("fields", BARE.values(), ids=BARE)
def test_a_tool_with_a_bare_schema_or_none_is_served_with_properties(serve, fields):
    _, client = serve({"name": "odd", **fields})
    schemas = {it["name"]: it["inputSchema"] for it in client.tools()}
    assert schemas["mock_odd"] == {"type": "object", "properties": {}}
    assert reaches(client, "mock_odd", "odd", {})
    assert reaches(client, "mock_echo", "echo", {"text": "Sound"})


def test_a_pattern_means_what_it_does_in_javascript(serve):
    cases = {
        "file": (r"^[\w-.]+$", "a-b.txt", "a/b"),
        "mail": (r"^\w+\@\w+$", "a@b", "ab"),
        "slot": (r"^{[a-z]+}$", "{name}", "name"),
        "ahead": (r"^(?!\.)[\w-.]+$", "a.b", ".a"),
        "named": (r"^(?<twice>\d)\k<twice>$", "77", "78"),
    }
    listed = tool(**{name: {"type": "string", "pattern": pattern} for name, (pattern, *_) in cases.items()})
    _, client = serve(listed)
    assert listed["inputSchema"] in [it["inputSchema"] for it in client.tools()]
    for name, (_, fit, misfit) in cases.items():
        assert reaches(client, "mock_odd", "odd", {name: fit})
        assert client.call("mock_odd", {name: misfit}).outcome == INVALID, name


def test_formats_are_the_servers_business(serve):
    _, client = serve(tool(at={"type": "string", "format": "date-time"}, link={"type": "string", "format": "uri"}))
    assert reaches(client, "mock_odd", "odd", {"at": "2027-05-04T18:30:00", "link": "example.com/a b"})
    assert client.call("mock_odd", {"at": 1830}).outcome == INVALID


def test_what_is_no_json_schema_is_named_at_pin_and_the_rest_is_checked(spawn, serve, tmp_path):
    _, client = serve(
        tool(a={"type": "string", "required": True}, b={"$ref": "#/$defs/gone"}), {"description": "No name"}
    )
    assert reaches(client, "mock_odd", "odd", {"a": "text", "b": 1})
    assert client.call("mock_odd", {"a": 1}).outcome == INVALID
    warnings = {line for line in spawn(KEYTURN, "pin", cwd=tmp_path).finish() if "warning" in line}
    assert warnings == {
        f"warning: mock.odd: /properties/{place} in its schema is not valid, so only its server checks it"
        for place in ["a/required", "b/$ref"]
    }


def test_every_name_is_served_as_one_that_model_apis_take(spawn, serve, tmp_path):
    names = ["repos/list issues", "größe", "user@host", "a..b", "x" * 70 + "1", "x" * 70 + "2"]
    _, client = serve(*({**tool(), "name": name, "description": name} for name in [*names, "y" * 200]))
    served = {it["description"]: it["name"] for it in client.tools() if it["name"].startswith("mock_")}
    assert set(served) == {"echo", *names}
    for name in names:
        assert re.fullmatch(r"[A-Za-z0-9_-]{1,64}", served[name])
        assert reaches(client, served[name], name, {})
    said = "\n".join(spawn(KEYTURN, "pin", cwd=tmp_path).finish())
    assert f"mock.größe is served as {served['größe']}" in said
    assert f"mock.{'y' * 200} is left out: its name is longer than 128 bytes" in said


def test_a_server_that_refuses_every_later_revision_is_served(serve, tmp_path):
    _, client = serve(upstream=OnlyPrevious(tmp_path))
    result = client.call("mock_echo", {"text": "Hello"})
    assert (result.outcome, result.text) == (DONE, "Hello")
