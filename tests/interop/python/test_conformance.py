"""MCP's conformance suite, as far as it is about tools. The gate has no prompts, resources, logging or sampling."""

import json

import httpx
import pytest

from mcp_clients import NODE, PACKAGES
from payments import Handler, Server
from support import PATIENCE, Gate
from upstream import OverHttp, Upstream

SCENARIOS = [
    "server-initialize",
    "ping",
    "tools-list",
    "tools-call-simple-text",
    "tools-call-image",
    "tools-call-audio",
    "tools-call-embedded-resource",
    "tools-call-mixed-content",
    "tools-call-error",
    "json-schema-2020-12",
    "dns-rebinding-protection",
]
TEXT = {"type": "text", "text": "Some text"}
IMAGE = {"type": "image", "mimeType": "image/png", "data": "iVBORw0KGgo="}
RESOURCE = {"type": "resource", "resource": {"uri": "test://note", "mimeType": "text/plain", "text": "A note"}}
CONTENT = {
    "simple_text": [TEXT],
    "image_content": [IMAGE],
    "audio_content": [{"type": "audio", "mimeType": "audio/wav", "data": "UklGRg=="}],
    "embedded_resource": [RESOURCE],
    "multiple_content_types": [TEXT, IMAGE, RESOURCE],
    "error_handling": [TEXT],
}
CONFIG = """
deployment = "conformance"
listen     = "127.0.0.1:8470"

[agents.support]
grant = ["*"]

[people.ana]
roles = ["operator"]

[mcp.test]
url          = "ADDRESS"
clean_errors = true

[tools.json_schema_2020_12_tool]
description = "Has a schema with the newer keywords"
schema      = "schema.json"
command     = { argv = ["true"] }
"""
SCHEMA = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "type": "object",
    "$defs": {"address": {"type": "object", "properties": {"city": {"type": "string"}}}},
    "properties": {"name": {"type": "string"}, "address": {"$ref": "#/$defs/address"}},
    "additionalProperties": False,
}


class Expected(Upstream):
    """Imported as `test`, its tools get the names that the suite calls."""

    def tools(self):
        return [{"name": name, "description": name, "inputSchema": {"type": "object"}} for name in CONTENT]

    def call(self, name, arguments):
        return {"content": CONTENT[name], "isError": name == "error_handling"}


class AddToken(Handler):
    def relay(self):
        gate = self.server.gate
        headers = {**self.headers, "Authorization": f"Bearer {gate.token}"}
        answer = httpx.request(
            self.command, gate.url + self.path, headers=headers, content=self.body(), timeout=PATIENCE
        )
        self.answer(answer.status_code, answer.content, {"Content-Type": answer.headers.get("Content-Type", "")})

    do_GET = do_POST = do_DELETE = relay


@pytest.fixture
def gate(spawn, cleanup, tmp_path):
    source = tmp_path / "source"
    source.mkdir()
    (source / "keyturn.toml").write_text(CONFIG)
    (source / "schema.json").write_text(json.dumps(SCHEMA))
    (source / "policy.cedar").write_text("permit (principal, action, resource);")
    return Gate(spawn, tmp_path, source, {"ADDRESS": cleanup.enter_context(OverHttp(Expected(tmp_path))).url})


def test_the_scenarios_that_apply_pass(spawn, cleanup, gate, tmp_path):
    proxy = cleanup.enter_context(Server(AddToken))
    proxy.gate = gate
    for scenario in SCENARIOS:
        options = ["--url", f"{proxy.url}/mcp", "--scenario", scenario]
        suite = spawn(NODE, PACKAGES / "conformance/dist/index.js", "server", *options, cwd=tmp_path)
        assert ", 0 failed" in suite.expect("Passed: ")
        suite.finish()
    # The suite would take a refusal for the text, or for the error, that it expects.
    assert [action["code"] for action in gate.actions()] == ["effect.done"] * 5 + ["tool.refused"]
