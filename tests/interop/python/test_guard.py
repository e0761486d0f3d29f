import threading
from decimal import Decimal

import pytest

from keyturn import AsyncClient, Client, Forbidden, NeedsApproval, Replan, Waiting, idempotency_key
from support import PATIENCE, in_background

LOCAL_TOOL = """
[tools.local_refund]
run     = "agent"
schema  = "refund.schema.json"
cost    = "$.amount"
timeout = "{timeout}"

[routes.by_hand]
"""


@pytest.fixture
def report_within():
    return "30s"


@pytest.fixture
def config_edits(report_within):
    return {
        'grant = ["refund"': 'grant = ["local_refund"',
        "[routes.by_hand]": LOCAL_TOOL.format(timeout=report_within),
    }


@pytest.fixture
def runs():
    return []


@pytest.fixture
def guarded(client, runs):
    def make(outcome=lambda: {"receipt": 2**63}, **options):
        @client.guard("local_refund", key=lambda arguments: idempotency_key("job", arguments["order_id"]), **options)
        def refund(order_id, amount=25, **more):
            runs.append({"order_id": order_id, "amount": amount, **more})
            return outcome()

        return refund

    return make


def fail():
    raise LookupError("no such order")


def test_a_function_runs_once_and_a_repeat_gets_its_result(guarded, gate, runs):
    refund = guarded(task="ticket-1")

    assert refund("A-17", account=7) == {"receipt": 2**63}
    assert refund(order_id="A-17", amount=25, account=7) == {"receipt": 2**63}
    [action] = gate.actions()
    assert (action["state"], action["document"]["task"]) == ("succeeded", "ticket-1")
    assert runs == [action["document"]["arguments"]] == [{"order_id": "A-17", "amount": 25, "account": 7}]


def test_decimals_are_arguments_keys_and_results(client, gate, runs):
    @client.guard("local_refund", key=lambda arguments: idempotency_key("job", arguments))
    def refund(order_id, amount):
        runs.append(repr(amount))
        return {"refunded": amount}

    assert refund("A-17", Decimal("19.90")) == {"refunded": Decimal("19.90")}
    assert refund("A-17", 19.9) == {"refunded": 19.9}
    assert runs == ["Decimal('19.90')"]
    [action] = gate.actions()
    assert action["document"]["arguments"]["amount"] == 19.9


def test_a_reported_error_that_may_have_acted_leaves_doubt(client, proxy):
    action = client.submit("local_refund", {"order_id": "A-17", "amount": 25}, key="k")
    client.claim(action.id)
    proxy.lose_answer("/report")
    action = client.report(action.id, ok=None, result="The bank hung up")

    assert (action.state, action.code) == ("in_doubt", "effect.unknown")
    assert (action.result.status, action.result.body) == (None, "The bank hung up")


def test_a_call_that_is_not_cleared_does_not_run(guarded, runs):
    for amount, exception in [(-1, Replan), (9000, Forbidden), (250, NeedsApproval)]:
        with pytest.raises(exception):
            guarded(timeout=0.1)(f"A{amount}", amount)
    assert runs == []


def test_it_runs_what_was_approved_across_a_restart(guarded, gate, proxy, runs):
    items = ["lamp"]
    call = in_background(guarded(), "A-17", 250, items=items)
    proxy.await_reads(1)
    items.append("sofa")
    gate.kill()
    gate.start()
    assert runs == []
    gate.approve(gate.actions()[0]["id"])

    assert call.result(PATIENCE) == {"receipt": 2**63}
    assert runs == [{"order_id": "A-17", "amount": 250, "items": ["lamp"]}]


def test_the_loser_of_a_claim_gets_the_winners_result(guarded, connect, gate, proxy, runs):
    rival = connect(gate.url, gate.token)
    claimed = []
    proxy.before("/claim", lambda: claimed.append(rival.claim(gate.actions()[0]["id"])))
    call = in_background(guarded(), "A-17")
    proxy.await_reads(1)

    assert claimed[0].raw["fence"].count(".") == 2
    rival.report(claimed[0].id, ok=True, result="the rival's")
    assert call.result(PATIENCE) == "the rival's"
    assert runs == []


def test_a_call_cancelled_just_before_its_claim_does_not_run(guarded, gate, proxy, runs):
    proxy.before("/claim", lambda: gate.as_ana("cancel", gate.actions()[0]["id"], "--reason", "Stop"))

    with pytest.raises(Forbidden) as raised:
        guarded()("A-17")
    assert raised.value.action.code == "action.cancelled"
    assert runs == []


def test_a_brake_just_before_the_claim_holds_the_call_until_it_is_lifted(guarded, gate, proxy, runs):
    proxy.before("/claim", lambda: gate.as_ana("brake", "set", "--reason", "Incident"))
    call = in_background(guarded(), "A-17")
    proxy.await_reads(1)
    assert runs == []

    gate.as_ana("brake", "lift", gate.read("/v1/brakes")["items"][0]["id"])
    assert call.result(PATIENCE) == {"receipt": 2**63}
    assert len(runs) == 1


def test_a_claim_whose_answer_is_lost_does_not_run(guarded, proxy, runs):
    proxy.lose_answer("/claim")
    with pytest.raises(Waiting) as raised:
        guarded(timeout=0.5)("A-17")
    assert raised.value.action.state == "executing"
    assert runs == []


def test_a_report_whose_answer_is_lost_still_returns(guarded, gate, proxy, runs):
    proxy.lose_answer("/report")
    assert guarded()("A-17") == {"receipt": 2**63}
    assert [action["state"] for action in gate.actions()] == ["succeeded"]
    assert len(runs) == 1


def test_a_report_outlasts_a_restart_during_the_work(guarded, gate, runs):
    assert guarded(lambda: (gate.kill(), gate.start(), "done")[-1])("A-17") == "done"
    assert [(action["state"], action["result"]["body"]) for action in gate.actions()] == [("succeeded", "done")]
    assert len(runs) == 1


def test_a_refusal_fails_the_action(guarded, runs):
    refund = guarded(fail, refusals=(LookupError,))
    for _ in range(2):
        with pytest.raises(Replan) as raised:
            refund("A-17")
        assert raised.value.action.state == "failed"
        assert raised.value.action.result.body == "LookupError: no such order"
    assert len(runs) == 1


@pytest.mark.parametrize("report_within", ["1s"])
def test_any_other_exception_leaves_doubt(guarded, gate, runs):
    refund = guarded(fail, timeout=0.1)
    with pytest.raises(LookupError):
        refund("A-17")

    assert gate.read(f"/v1/actions/{gate.actions()[0]['id']}?wait=4")["state"] == "in_doubt"
    with pytest.raises(Waiting):
        refund("A-17")
    assert len(runs) == 1


def test_a_result_that_cannot_be_stored_is_still_a_success(guarded, gate):
    for order, value in enumerate([threading.Event(), 2**64, "x" * 2**20, Decimal("NaN")]):
        assert guarded(lambda value=value: value)(str(order)) is value
    assert [action["state"] for action in gate.actions()] == ["succeeded"] * 4


def test_functions_whose_work_would_outlive_the_report_are_refused():
    def plain():
        pass

    async def coroutine():
        pass

    def generator():
        yield

    for kind, function, message in [
        (Client, coroutine, "with an AsyncClient"),
        (AsyncClient, plain, "with a Client"),
        (Client, generator, "is a generator"),
    ]:
        with pytest.raises(TypeError, match=message):
            kind(token="unused").guard("local_refund", key=str)(function)


def test_a_keyword_cannot_hide_a_positional_argument(client, gate):
    refund = client.guard("local_refund", key=str)(lambda amount, /, **more: None)
    with pytest.raises(TypeError, match="two arguments are named 'amount'"):
        refund(9000, order_id="A-17", amount=1)
    assert gate.actions() == []
