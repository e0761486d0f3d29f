"""A LangGraph agent whose tool calls go through Keyturn. Usage: agent.py TICKET"""

import json
import sys
from typing import Any

from langchain_core.language_models import LanguageModelLike
from langchain_core.language_models.fake_chat_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import tools_condition
from langgraph.types import Command, interrupt

from keyturn import Client, idempotency_key


def build(model: LanguageModelLike, gate: Client) -> StateGraph[MessagesState]:
    def think(state: MessagesState) -> dict[str, Any]:
        return {"messages": [model.invoke(state["messages"])]}

    def act(state: MessagesState, config: RunnableConfig) -> dict[str, Any]:
        request = state["messages"][-1]
        assert isinstance(request, AIMessage)
        thread, step = config["configurable"]["thread_id"], config["metadata"]["langgraph_step"]
        answers = []
        for position, call in enumerate(request.tool_calls):
            # A resumed node runs again from its first line. The key makes that find the same actions.
            key = idempotency_key(thread, step, position)
            action = gate.submit(call["name"], call["args"], key=key, task=thread)
            while not action.settled:
                interrupt({"id": action.id, "url": action.url})
                action = gate.get(action.id)
            answer = {"message": action.message, "result": action.result and action.result.body}
            answers.append(ToolMessage(json.dumps(answer), tool_call_id=call["id"]))
        return {"messages": answers}

    graph = StateGraph(MessagesState).add_node("model", think).add_node("tools", act)
    return graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")


def scripted_model() -> LanguageModelLike:
    """Like some real models, it numbers its calls from zero in every reply."""

    def refunds(*calls: tuple[str, int]) -> AIMessage:
        tool_calls = [
            {"id": f"call_{number}", "name": "refund", "args": {"order_id": order, "amount": amount}}
            for number, (order, amount) in enumerate(calls)
        ]
        return AIMessage("", tool_calls=tool_calls)

    return FakeMessagesListChatModel(
        responses=[refunds(("A-17", 9000)), refunds(("A-17", 90), ("A-18", 250)), AIMessage("Both are dealt with.")]
    )


def main(ticket: str) -> None:
    with Client() as gate:
        agent = build(scripted_model(), gate).compile(checkpointer=InMemorySaver())
        config: RunnableConfig = {"configurable": {"thread_id": ticket}}
        # "sync" stores the model's reply before its calls are made, so a crash cannot make it choose again.
        state = agent.invoke({"messages": [HumanMessage("Refund A-17 and A-18.")]}, config, durability="sync")
        while "__interrupt__" in state:
            paused = state["__interrupt__"][0].value
            print("Waiting for", paused["url"], flush=True)
            gate.wait(paused["id"])
            state = agent.invoke(Command(resume=True), config, durability="sync")
        for message in state["messages"]:
            if message.content:
                print(f"{message.type}: {message.content}")


if __name__ == "__main__":
    main(sys.argv[1])
