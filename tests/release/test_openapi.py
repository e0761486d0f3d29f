"""Schemathesis against the gate's own document: no 5xx, and no answer outside the schema."""

import pytest
import schemathesis

from support import run, starter_gate

CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_headers_conformance,response_schema_conformance"
)
TABLES = """
[tools.note]
run    = "agent"
schema = { type = "object" }

[budgets.refunds]
tools = ["refund"]
limit = 100000
per   = "agent"
"""
# Left to chance, every id would be unknown and every tool too. No poll may wait.
SETTINGS = """
[dictionaries.ids]
values = {ids}
[dictionaries.tools]
values = ["refund", "note"]
[dictionaries.keys]
values = {keys}
[dictionaries.arguments]
values = ['{{"order_id": "B-1", "amount": 5}}', '{{"order_id": "B-2", "amount": 250}}']

[parameters]
"query.wait"             = 0
"path.id"                = {{ dictionary = "ids", probability = 0.8 }}
"header.Idempotency-Key" = {{ dictionary = "keys", probability = 0.8 }}
"body.tool"              = {{ dictionary = "tools", probability = 0.8 }}
"body.arguments"         = {{ dictionary = "arguments", probability = 0.5 }}
"""


def actions_in_many_states(agent):
    orders = [("A-1", 5), ("A-2", 250), ("A-3", 9000), ("A-4", -1), ("refused", 5), ("lost", 5)]
    actions = [agent.propose(order_id=order, amount=amount) for order, amount in orders] + [agent.propose("note")]
    states = ["succeeded", "awaiting_approval", "blocked", "returned", "failed", "in_doubt", "awaiting_claim"]
    assert [action["state"] for action in actions] == states
    return [action["id"] for action in actions]


@pytest.fixture
def gate(tmp_path):
    with starter_gate(tmp_path / "gate", tables=TABLES, refund='timeout = "3s"\nretry_for = "1s"') as gate:
        yield gate


@pytest.mark.parametrize("caller", ["support", "ana"], ids=["agent", "operator"])
def test_every_answer_fits_the_document(gate, tmp_path, caller):
    ids = actions_in_many_states(gate.client("support"))
    (tmp_path / "schemathesis.toml").write_text(SETTINGS.format(ids=ids, keys=[f"key-{n}" for n in range(500)]))
    client = gate.client(caller)
    report = run(
        *("schemathesis", "run", f"{client.url}/openapi.json", "--header", f"Authorization: Bearer {client.token}"),
        *("--checks", CHECKS, "--seed", "1", "--max-examples", "25", "--generation-database", "none"),
        *("--phases", "examples,coverage,fuzzing", "--suppress-health-check", "all", "--no-shrink", "--no-color"),
        cwd=tmp_path,
    )
    print(report)


def test_the_successes_that_chance_seldom_reaches_fit_it_too(gate):
    agent, operator = gate.client("support"), gate.client("ana")
    document = schemathesis.openapi.from_dict(agent.request("GET", "/openapi.json").json())

    def succeed(client, method, route, subject=None, **body):
        answer = client.request(method, route.format(id=subject), {"Idempotency-Key": "key"}, json=body or None)
        assert answer.ok, answer.text
        document[route][method].validate_response(answer)
        return answer.json()

    done, paused, *_, doubted, claimable = actions_in_many_states(agent)
    succeed(agent, "POST", "/v1/actions/prepare", tool="note", arguments={})
    succeed(agent, "POST", "/v1/actions", tool="refund", arguments={"order_id": "C-1", "amount": 5})
    succeed(agent, "POST", "/v1/actions/{id}/claim", claimable)
    succeed(agent, "POST", "/v1/actions/{id}/report", claimable, ok=True, result=[1])
    succeed(agent, "POST", "/v1/tasks", id="child", grant=["note"], budget=3)
    succeed(operator, "POST", "/v1/actions/{id}/resume", doubted, reason="Look again")
    succeed(operator, "POST", "/v1/actions/{id}/cancel", paused, reason="Not wanted")
    succeed(operator, "POST", "/v1/actions/{id}/erase", done, reason="Asked for")
    brake = succeed(operator, "POST", "/v1/brakes", outcome="BLOCK", reason="A drill")
    for route in ("/v1/actions", "/v1/brakes", "/v1/budgets", "/v1/ledger"):
        succeed(operator, "GET", route)
    succeed(operator, "DELETE", "/v1/brakes/{id}", brake["id"])
