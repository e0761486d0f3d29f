"""A fact that an MCP tool looks up, whose error means "not there" only where `absent_when` says so."""

import pytest

from keyturn import Client
from support import open_gate
from upstream import OverHttp, Upstream

TABLES = """
[mcp.mock]
url  = "{url}"
read = ["look"]

[facts.file]
tools       = ["mock.echo"]
tool        = "mock.look"
arguments   = {{ text = "{{args.text}}" }}
absent_when = {{ "$.content[0].text" = "No such file" }}
fields      = {{ size = {{ integer = "$.structuredContent.size" }} }}
"""
RULE = """forbid (principal, action == Action::"mock.echo", resource) when { context.facts.file.size > 100 };"""
ERRORS = {"gone": "No such file", "locked": "The token has expired"}


class Files(Upstream):
    """A file is as large as its name says."""

    def call(self, name, arguments):
        if name != "look":
            return super().call(name, arguments)
        if arguments["text"] in ERRORS:
            return super().call("fail", {"text": ERRORS[arguments["text"]]})
        return {"content": [], "structuredContent": {"size": int(arguments["text"])}}


@pytest.mark.parametrize(
    ("name", "code"),
    [("100", "effect.done"), ("101", "policy.denied"), ("gone", "fact.missing"), ("locked", "fact.unavailable")],
)
def test_the_policy_decides_on_what_the_server_shows(spawn, cleanup, tmp_path, name, code):
    upstream = Files(tmp_path)
    url = cleanup.enter_context(OverHttp(upstream)).url
    gate = open_gate(spawn, tmp_path, TABLES.format(url=url))
    with (tmp_path / "policy.cedar").open("a") as policy:
        policy.write(RULE)
    gate.reload()
    client = cleanup.enter_context(Client(gate.url, gate.token))
    assert client.submit("mock.echo", {"text": name}, key="k").code == code
    assert len(upstream.calls("echo")) == (code == "effect.done")
