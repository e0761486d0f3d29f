"""A Temporal worker whose agent workflow makes its tool calls through Keyturn."""

import asyncio
import os
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.exceptions import ApplicationError
from temporalio.worker import Worker

with workflow.unsafe.imports_passed_through():
    import keyturn


@dataclass
class Call:
    id: str
    tool: str
    arguments: dict[str, Any]


@activity.defn
async def ask_model(transcript: list[str]) -> Call | None:
    """A scripted model. Like some real ones, it gives the first call of every reply the same id."""
    script = [
        Call("call_0", "refund", {"order_id": "A-17", "amount": 9000}),
        Call("call_0", "refund", {"order_id": "A-17", "amount": 90}),
        None,
    ]
    return script[len(transcript)]


@activity.defn
async def call_tool(call: Call) -> str:
    info = activity.info()
    assert info.workflow_id
    print(f"Activity {info.activity_id}, attempt {info.attempt}: {call.tool} {call.arguments}", flush=True)
    # Every attempt at an activity has the same ids, on whichever worker it runs.
    key = keyturn.idempotency_key(info.workflow_id, info.activity_id)
    heart = asyncio.create_task(beat())
    try:
        async with keyturn.AsyncClient() as gate:
            return (await gate.call(call.tool, call.arguments, key=key, task=info.workflow_id)).message
    except (keyturn.Replan, keyturn.Forbidden) as refusal:
        return str(refusal)
    except keyturn.Problem as problem:
        # The same request would be refused again, unless the fault is the gate's.
        raise ApplicationError(str(problem), type=problem.code, non_retryable=problem.status < 500) from problem
    finally:
        heart.cancel()


async def beat() -> None:
    """Let Temporal tell a long wait for approval from a dead worker."""
    while True:
        activity.heartbeat()
        await asyncio.sleep(1)


@workflow.defn
class Support:
    @workflow.run
    async def run(self) -> list[str]:
        transcript: list[str] = []
        while call := await workflow.execute_activity(
            ask_model, transcript, start_to_close_timeout=timedelta(minutes=1)
        ):
            answer = await workflow.execute_activity(
                call_tool, call, start_to_close_timeout=timedelta(days=7), heartbeat_timeout=timedelta(seconds=5)
            )
            transcript.append(answer)
        return transcript


async def main() -> None:
    temporal = await Client.connect(os.environ.get("TEMPORAL_ADDRESS", "localhost:7233"))
    await Worker(temporal, task_queue="support", workflows=[Support], activities=[ask_model, call_tool]).run()


if __name__ == "__main__":
    asyncio.run(main())
