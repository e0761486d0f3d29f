"""The official MCP clients behind one blocking interface, which gives results as they were on the wire."""

import json
import os
from dataclasses import dataclass

import mcp
from anyio.from_thread import start_blocking_portal
from mcp.client.oauth import BearerAuth

from support import KEYTURN, PATIENCE, ROOT

CURRENT, PREVIOUS = "2026-07-28", "2025-11-25"
NODE = os.environ.get("NODE_BIN", "node")
INSTALLED = ROOT / "target/mcp"
PACKAGES = INSTALLED / "node_modules/@modelcontextprotocol"


class ClientError(Exception):
    pass


@dataclass
class Result:
    raw: dict

    @property
    def text(self):
        return "\n".join(block["text"] for block in self.raw["content"])

    @property
    def is_error(self):
        return self.raw.get("isError", False)

    @property
    def action(self):
        return self.raw["_meta"]["keyturn/action"]

    @property
    def id(self):
        return self.action["id"]

    @property
    def outcome(self):
        return self.action["state"], self.action["code"], self.is_error


DONE = ("succeeded", "effect.done", False)
PAUSED = ("awaiting_approval", "approval.required", False)
IN_DOUBT = ("in_doubt", "effect.unknown", True)
REFUSED = ("failed", "tool.refused", True)
UNREACHABLE = ("failed", "tool.unreachable", True)
HELD = ("blocked", "effect.in_progress", True)


def as_json(model):
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)


class PythonClient:
    def __init__(self, cleanup, gate, revision=CURRENT, door="http", **options):
        if door == "bridge":
            server = mcp.StdioServerParameters(command=str(KEYTURN), args=["mcp"], env=gate.agent_env)
        else:
            server = f"{gate.url}/mcp"
            options.update(auth=BearerAuth(gate.token), keep_open_on_network_error=True)
        client = mcp.Client(server, mode="legacy" if revision == PREVIOUS else "auto", **options)
        self.portal = cleanup.enter_context(start_blocking_portal())
        entered = self.portal.wrap_async_context_manager(client)
        self.client = entered.__enter__()
        cleanup.callback(entered.__exit__, None, None, None)

    def revision(self):
        return self.client.protocol_version

    def tools(self):
        return as_json(self.portal.call(self.client.list_tools))["tools"]

    def call(self, name, arguments, timeout=PATIENCE, meta=None):
        return self.start(name, arguments, timeout, meta).result()

    def start(self, name, arguments, timeout=PATIENCE, meta=None):
        """Cancelling the future cancels the call."""
        return self.portal.start_task_soon(self._call, name, arguments, timeout, meta)

    async def _call(self, name, arguments, timeout, meta):
        try:
            return Result(as_json(await self.client.call_tool(name, arguments, timeout, meta=meta)))
        except mcp.MCPError as error:
            raise ClientError(str(error)) from error


class NodeClient:
    def __init__(self, spawn, gate, library, revision, door):
        script = ROOT / "tests/interop/mcp/client.js"
        self.process = spawn(NODE, script, library, revision, door, KEYTURN, env=gate.agent_env, cwd=INSTALLED)

    def _ask(self, *request):
        self.process.send(json.dumps(request))
        answer = json.loads(self.process.expect("answer ").removeprefix("answer "))
        if "error" in answer:
            raise ClientError(answer["error"])
        return answer["result"]

    def revision(self):
        return self._ask("revision")

    def tools(self):
        return self._ask("tools")

    def call(self, name, arguments, timeout=PATIENCE):
        return Result(self._ask("call", {"name": name, "arguments": arguments}, timeout * 1000))
