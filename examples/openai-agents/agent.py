"""An OpenAI Agents SDK agent whose tools are those that Keyturn grants it. Usage: agent.py TICKET"""

import asyncio
import json
import sys
from dataclasses import dataclass
from typing import Any

from agents import Agent, FunctionTool, Model, Runner, ToolCallOutputItem, set_tracing_disabled
from agents.testing import ScriptedModel, assistant_message, function_call
from agents.tool_context import ToolContext

from keyturn import AsyncClient, Tool, idempotency_key


@dataclass(frozen=True)
class Turn:
    """The customer's message that a run answers. It comes from your own store, so a rerun has the same one."""

    ticket: str
    number: int


def gated(gate: AsyncClient, tool: Tool) -> FunctionTool:
    async def invoke(context: ToolContext[Turn], arguments: str) -> str:
        turn = context.context
        # A rerun asks the model again, and its call ids and order may change. What it asks for is what counts.
        key = idempotency_key(turn.ticket, turn.number, tool.name, parsed(arguments))
        action = await gate.submit(tool.name, arguments, key=key, task=turn.ticket)
        if not action.settled:
            print("Waiting for", action.url, flush=True)
            action = await gate.wait(action.id)
        return json.dumps({"message": action.message, "result": action.result and action.result.body})

    # The gate checks the arguments, so its schema need not fit OpenAI's strict subset.
    return FunctionTool(tool.name.replace(".", "_"), tool.description, tool.schema, invoke, strict_json_schema=False)


def parsed(arguments: str) -> Any:
    """Spacing and the order of fields must not change the key. Broken JSON is for the gate to explain."""
    try:
        return json.loads(arguments, parse_constant=str)
    except ValueError:
        return arguments


def scripted_model() -> Model:
    """Like some real models, it numbers its calls from zero in every run."""
    return ScriptedModel(
        [
            [function_call("refund", '{"order_id": "A-17", "amount": ', call_id="call_0")],
            [function_call("refund", '{"order_id": "A-17", "amount": 90}', call_id="call_1")],
            [function_call("refund", '{"amount":90.0,"order_id":"A-17"}', call_id="call_2")],
            [assistant_message("A-17 is dealt with.")],
            [function_call("refund", '{"order_id": "A-18", "amount": 250}', call_id="call_0")],
            [assistant_message("A-18 is dealt with.")],
        ]
    )


async def main(ticket: str) -> None:
    set_tracing_disabled(True)
    async with AsyncClient() as gate:
        agent = Agent[Turn]("Support", model=scripted_model(), tools=[gated(gate, tool) for tool in await gate.tools()])
        for number, text in enumerate(["Refund A-17.", "And A-18, please."]):
            run = await Runner.run(agent, text, context=Turn(ticket, number))
            for item in run.new_items:
                if isinstance(item, ToolCallOutputItem):
                    print("tool:", item.output)
            print("ai:", run.final_output)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
