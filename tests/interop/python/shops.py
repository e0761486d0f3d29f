"""Starts the servers that are written with the official SDKs."""

import json
import sys
from pathlib import Path

from mcp_clients import INSTALLED, NODE
from support import ROOT, free_port

PROGRAMS = {
    "python": [sys.executable, str(Path(__file__).parent / "sdk_server.py")],
    "typescript": [NODE, str(ROOT / "tests/interop/mcp/server.js"), str(INSTALLED)],
}


def serve_shop(spawn, sdk, transport, witness, port):
    server = spawn(*PROGRAMS[sdk], transport, witness.url, str(port))
    server.expect("running on")
    return server


def shop_address(spawn, sdk, transport, witness):
    """The line of an [mcp.NAME] table that names it. The transport `current` is HTTP with revision 2026-07-28 alone."""
    if transport == "stdio":
        return f"command = {json.dumps([*PROGRAMS[sdk], transport, witness.url])}"
    port = free_port()
    serve_shop(spawn, sdk, transport, witness, port)
    return f'url = "http://127.0.0.1:{port}/mcp"'
