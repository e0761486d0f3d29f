"""Readback by an MCP tool, whose error means "not there" only where `absent_when` says so."""

import pytest

from mcp_clients import DONE, IN_DOUBT, PythonClient
from support import open_gate
from upstream import OverHttp, Upstream

TABLES = """
[mcp.mock]
url  = "{url}"
read = ["look"]

[tools."mock.echo"]
retry_for = "1s"

[tools."mock.echo".readback]
tool      = "mock.look"
arguments = {{ text = "{{args.text}}" }}
gone      = true
{absent_when}
"""
ABSENT_WHEN = """absent_when = { "$.content[0].text" = "No such record: {args.text}" }"""


class Records(Upstream):
    """`echo` deletes a record, and `look` fails with `error`."""

    error = None

    def call(self, name, arguments):
        return super().call("fail", {"text": self.error}) if name == "look" else super().call(name, arguments)


@pytest.mark.parametrize(
    ("absent_when", "error", "outcome"),
    [
        (ABSENT_WHEN, "No such record: A", DONE),
        (ABSENT_WHEN, "The token has expired", IN_DOUBT),
        ("", "No such record: A", IN_DOUBT),
    ],
    ids=["named", "another error", "none named"],
)
def test_only_the_named_error_verifies_a_deletion(spawn, cleanup, tmp_path, absent_when, error, outcome):
    upstream = Records(tmp_path)
    upstream.error = error
    url = cleanup.enter_context(OverHttp(upstream)).url
    gate = open_gate(spawn, tmp_path, TABLES.format(url=url, absent_when=absent_when))
    result = PythonClient(cleanup, gate).call("mock_echo", {"text": "A"})
    assert result.outcome == outcome
    assert gate.read(f"/v1/actions/{result.id}")["result"]["verified"] == (outcome == DONE)
    assert upstream.calls("look")[0]["params"]["arguments"] == {"text": "A"}
    assert len(upstream.calls("echo")) == 1


def test_a_rejected_lookup_verifies_nothing_whatever_it_says(spawn, cleanup, tmp_path):
    server = cleanup.enter_context(OverHttp(Upstream(tmp_path)))
    gate = open_gate(spawn, tmp_path, TABLES.format(url=server.url, absent_when='absent_when = { "$.isError" = true }'))
    for _ in range(100):
        server.refuse("look", 401)
    assert PythonClient(cleanup, gate).call("mock_echo", {"text": "A"}).outcome == IN_DOUBT
    assert server.upstream.calls("look")
