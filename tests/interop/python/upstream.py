"""An MCP server whose tools misbehave as their names say. Run as a script, it serves standard input and output."""

import json
import os
import sys
import threading
import time
from pathlib import Path

from payments import Handler, Server

TOOLS = ["echo", "look", "fail", "die", "hang", "rubbish", "flood", "roots", "loose"]


class Upstream:
    """Its state is in files, which outlast its process."""

    def __init__(self, folder):
        self._log, self._changes = folder / "upstream.jsonl", folder / "upstream.changes"

    def change(self, **fields):
        """Change how `echo` is listed."""
        draft = self._changes.with_suffix(".draft")
        draft.write_text(json.dumps(fields))
        draft.replace(self._changes)

    def messages(self):
        return [json.loads(line) for line in self._log.read_text().splitlines()]

    def calls(self, tool):
        return [it for it in self.messages() if it.get("method") == "tools/call" and it["params"]["name"] == tool]

    def hear(self, message, **circumstances):
        """Return the name of the tool that the message calls, if any."""
        with self._log.open("a") as log:
            log.write(json.dumps({**message, **circumstances}) + "\n")
        return message["params"]["name"] if message.get("method") == "tools/call" else None

    def answer(self, message):
        match message["method"]:
            case "initialize":
                info = {"name": "mock", "version": "1"}
                result = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": info}
            case "tools/list":
                result = {"tools": self.tools()}
            case "ping":
                result = {}
            case _:
                result = self.call(message["params"]["name"], message["params"].get("arguments", {}))
        return json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}).encode()

    def tools(self):
        schema = {"type": "object", "properties": {"text": {"type": "string"}, "size": {"type": "integer"}}}
        hints = {"readOnlyHint": True}
        tools = [{"name": name, "description": name, "inputSchema": schema, "annotations": hints} for name in TOOLS]
        tools[0].update(json.loads(self._changes.read_text()) if self._changes.exists() else {})
        return tools

    def call(self, name, arguments):
        if name == "loose":
            return {"content": [{"type": "text", "text": "Cut \ud83d"}], "structuredContent": {"mean": float("nan")}}
        text = "x" * arguments["size"] if name == "flood" else arguments.get("text", "")
        return {"content": [{"type": "text", "text": text}], "isError": name == "fail"}


ASK_FOR_ROOTS = b'{"jsonrpc": "2.0", "id": "roots", "method": "roots/list"}'
NO_METHOD = {"code": -32601, "message": "No such method"}
RUBBISH = b"\xff\xfe Segmentation fault {]"


def serve_pipes(upstream):
    def send(line):
        sys.stdout.buffer.write(line + b"\n")
        sys.stdout.buffer.flush()

    for line in sys.stdin:
        message = json.loads(line)
        match upstream.hear(message, pid=os.getpid(), variables=sorted(os.environ)):
            case "die":
                os._exit(1)
            case "hang":
                pass
            case "rubbish":
                send(RUBBISH)
            case "roots":
                send(ASK_FOR_ROOTS)
                asking = message
            case _ if message.get("id") == "roots":
                send(upstream.answer(asking))
            case _ if "id" in message:
                send(upstream.answer(message))


class OnlyCurrent(Upstream):
    """It has only the revision with no handshake."""

    def answer(self, message):
        if message["method"] == "initialize":
            return json.dumps({"jsonrpc": "2.0", "id": message["id"], "error": NO_METHOD}).encode()
        if message["method"] == "server/discover":
            result = {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}
        else:
            result = json.loads(super().answer(message))["result"]
        result |= {"resultType": "complete", "ttlMs": 3_600_000, "cacheScope": "public"}
        return json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}).encode()


class OnlyPrevious(Upstream):
    """It answers the offer of a later revision with an error, where it should name its own."""

    def answer(self, message):
        offer = message.get("params", {}).get("protocolVersion", "2025-11-25")
        if offer > "2025-11-25" or message["method"] == "server/discover":
            error = {"code": -32602, "message": "Unsupported protocol version"}
            return json.dumps({"jsonrpc": "2.0", "id": message["id"], "error": error}).encode()
        return super().answer(message)


class OverHttp(Server):
    def __init__(self, upstream):
        super().__init__(_Endpoint)
        self.upstream = upstream
        self.has_roots_answer, self.closing = threading.Event(), threading.Event()
        self.refusals = []

    def refuse(self, name, status, body=b"", headers=()):
        """Answer the next request for this method or tool so, with its id for "ID" in the body."""
        self.refusals.append((name, status, body, headers))

    def __exit__(self, *_):
        self.closing.set()
        self.has_roots_answer.set()
        super().__exit__()


class _Endpoint(Handler):
    def do_GET(self):
        self.answer(405, b"")

    def do_POST(self):
        upstream, message = self.server.upstream, json.loads(self.body())
        tool = upstream.hear(message, authorization=self.headers["Authorization"], at=time.monotonic())
        refusals = self.server.refusals
        match tool:
            case _ if refusals and refusals[0][0] in [message.get("method"), tool]:
                _, status, body, headers = refusals.pop(0)
                self.answer(status, body.replace(b'"ID"', json.dumps(message["id"]).encode()), headers)
            case "die":
                pass
            case "hang":
                self.server.closing.wait()
            case "rubbish":
                self.answer(200, RUBBISH)
            case "roots":
                self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: text/event-stream\r\n\r\n")
                self.wfile.write(b"data: " + ASK_FOR_ROOTS + b"\n\n")
                self.server.has_roots_answer.wait()
                self.wfile.write(b"data: " + upstream.answer(message) + b"\n\n")
            case _ if "id" in message and "method" in message:
                self.answer(200, upstream.answer(message))
            case _:
                self.answer(202, b"")
                if message.get("id") == "roots":
                    self.server.has_roots_answer.set()


if __name__ == "__main__":
    serve_pipes(Upstream(Path.cwd()))
