"""The LangGraph and OpenAI Agents SDK examples, run as their READMEs say."""

import sys

import pytest

from support import EXAMPLES

REFUNDS = [{"order_id": "A-17", "amount": 90}, {"order_id": "A-18", "amount": 250}]


@pytest.mark.parametrize(
    ("example", "first_code", "refusal"),
    [
        ("langgraph", "policy.denied", "No refund may be over 5,000 EUR."),
        ("openai-agents", "arguments.invalid", "JSON"),
    ],
)
def test_each_refund_happens_once_for_a_ticket(example, first_code, refusal, spawn, gate, payments):
    def until_paused(ticket):
        agent = spawn(sys.executable, EXAMPLES / example / "agent.py", ticket, env=gate.agent_env)
        return agent, agent.expect("Waiting for").rpartition("/")[2]

    agent, paused = until_paused("ticket-1")
    assert payments.refunds == REFUNDS[:1]

    agent.kill()
    agent, paused_again = until_paused("ticket-1")
    assert paused_again == paused
    gate.approve(paused)
    answers = [line for line in agent.finish() if line.startswith("tool:")]

    assert payments.refunds == REFUNDS
    assert [action["code"] for action in gate.actions()] == [first_code, "effect.done", "effect.done"]
    assert refusal in answers[0]
    assert '"order_id": "A-18"' in answers[-1]

    # The same call ids and arguments in another conversation are other effects.
    agent, paused = until_paused("ticket-2")
    gate.reject(paused, "Already paid")
    assert "Already paid" in "".join(agent.finish())
    assert payments.refunds == [*REFUNDS, REFUNDS[0]]
