"""A shop on the official Python SDK, like tests/interop/mcp/server.js. Arguments: TRANSPORT WITNESS [PORT]."""

import base64
import sys
from collections import Counter

import anyio
from mcp import MCPError, types
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.server.streamable_http import EventMessage, EventStore

from witness import tell

transport, witness, *port = sys.argv[1:]
counts = Counter()


async def refuse_handshake(context, call_next):
    if context.method == "initialize":
        raise MCPError(types.METHOD_NOT_FOUND, "Method not found")
    return await call_next(context)


shop = MCPServer("shop", middleware=[refuse_handshake] if transport == "current" else [])


@shop.tool()
def pay(order: str, note: str = "") -> str:
    tell(witness, f"paid {order}")
    return f"Paid {order}"


@shop.tool("garble")
@shop.tool("garble_too")
def garble(order: str) -> str:
    pay(order)
    raise MCPError(types.INVALID_PARAMS, "The receipt is malformed")


@shop.tool()
def mangle(order: str) -> types.CallToolResult:
    pay(order)
    return types.CallToolResult.model_construct(content=[{"type": "text"}])


@shop.tool()
def misfit(order: str) -> int:
    return pay(order)


@shop.tool("decline")
@shop.tool("decline_too")
def decline(order: str) -> str:
    raise ToolError(f"The card for {order} was declined")


@shop.tool()
def count(context: Context) -> str:
    session = (context.headers or {}).get("mcp-session-id")
    counts[session] += 1
    return str(counts[session])


@shop.tool()
async def stall() -> str:
    try:
        await anyio.sleep_forever()
    finally:
        tell(witness, "cancelled")


@shop.tool()
def picture(size: int) -> types.CallToolResult:
    image = types.ImageContent(data=base64.b64encode(bytes(size)).decode(), mime_type="image/png")
    blocks = [types.TextContent(text="Before"), image, types.TextContent(text="After")]
    return types.CallToolResult(content=blocks, structured_content={"data": image.data})


@shop.tool()
async def detour(order: str, context: Context) -> str:
    await context.close_sse_stream()
    return pay(order)


class Events(EventStore):
    def __init__(self):
        self._all = []

    async def store_event(self, stream_id, message):
        self._all.append((stream_id, message))
        return str(len(self._all) - 1)

    async def replay_events_after(self, last_event_id, send_callback):
        tell(witness, "resumed")
        last = int(last_event_id)
        for number, (stream, message) in enumerate(self._all):
            if number > last and stream == self._all[last][0] and message:
                await send_callback(EventMessage(message, str(number)))
        return self._all[last][0]


if transport == "stdio":
    shop.run()
else:
    options = {"event_store": Events(), "retry_interval": 50, "max_request_body_size": 50_000}
    shop.run("streamable-http", port=int(*port), **options)
