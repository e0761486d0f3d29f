import json
import pickle
from decimal import Decimal
from pathlib import Path

import pytest

from keyturn import Client, Forbidden, NeedsApproval, Problem, Replan, Result, Unavailable, Waiting
from payments import Handler, Server
from support import PATIENCE, Gate, in_background

SMALL = {"order_id": "A-17", "amount": 25}
LARGE = {"order_id": "A-17", "amount": 250}


def test_a_repeated_call_has_one_effect(client, payments):
    key = ' "ключ" 1 '
    action = client.call("refund", SMALL, key=key, task="ticket-1", context={"reason": "Broken"})

    assert (action.state, action.class_, action.code) == ("succeeded", "ok", "effect.done")
    assert action.result == Result(status=201, body=SMALL, verified=True, truncated=False)
    assert action.result.content is None
    document = action.raw["document"]
    assert (document["key"], document["task"], document["context"]) == (key, "ticket-1", {"reason": "Broken"})
    assert client.call("refund", '{"amount": 25.0, "order_id": "A-17"}', key=key, task="ticket-1").id == action.id
    assert payments.refunds == [SMALL]


def test_long_integers_keep_every_digit(client, payments):
    arguments = {**SMALL, "account": 2**64 - 1}
    action = client.call("refund", arguments, key="k")

    assert payments.refunds == [arguments]
    assert action.raw["document"]["arguments"] == action.result.body == arguments


def test_decimals_reach_the_tool_as_exact_numbers(client, proxy, payments):
    arguments = {"order_id": "A-17", "amount": Decimal("19.90"), "account": Decimal("18446744073709551615.00")}
    context = {"rates": [Decimal("1234567890123.45"), Decimal("1E-7")]}
    action = client.call("refund", arguments, key="k", context=context)

    sent = json.loads(proxy.seen("POST")[0].body, parse_float=Decimal)
    assert (sent["arguments"], sent["context"]) == (arguments, context)
    assert [json.loads(body, parse_float=Decimal) for body in payments.by_action.values()] == [arguments]
    assert client.call("refund", {**arguments, "amount": 19.9}, key="k", context=context).id == action.id


def test_a_decimal_that_would_not_arrive_as_it_is_is_not_sent(client, proxy):
    for amount, message in [
        (Decimal("NaN"), "is not finite"),
        (Decimal("-Infinity"), "is not finite"),
        (Decimal(1) / 3, "round it, or send it as a string"),
        (Decimal("99999999999999.99"), "round it, or send it as a string"),
    ]:
        with pytest.raises(ValueError, match=message):
            client.call("refund", {**SMALL, "amount": amount}, key="k")
    assert proxy.requests == []


def test_an_answer_that_is_not_text_comes_as_bytes(connect, spawn, tmp_path, cleanup):
    image = b"\x89PNG\r\n\x1a\n\x00\xff"

    class Images(Handler):
        def do_POST(self):
            self.body()
            self.answer(200, image, {"Content-Type": "image/png"})

    tool = cleanup.enter_context(Server(Images))
    gate = Gate(spawn, tmp_path, Path(__file__).parent / "gate", {"http://127.0.0.1:9000": tool.url})
    result = connect(gate.url, gate.token).call("blind_refund", SMALL, key="k").result

    assert (result.encoding, result.content_type, result.content) == ("base64", "image/png", image)
    assert result.body == "iVBORw0KGgoA/w=="


def test_each_class_has_its_exception(client, payments):
    for tool, amount, exception, code in [
        ("refund", -1, Replan, "arguments.invalid"),
        ("refund", 9000, Forbidden, "policy.denied"),
        ("refund", 250, NeedsApproval, "approval.required"),
        ("slow_refund", 25, Waiting, "policy.deferred"),
    ]:
        with pytest.raises(exception) as raised:
            client.call(tool, {**SMALL, "amount": amount}, key=code, timeout=0.1)
        assert raised.value.action.code == code
        assert str(raised.value) == raised.value.action.raw["message"]
        assert pickle.loads(pickle.dumps(raised.value)).action == raised.value.action
    assert payments.refunds == []


def test_a_refused_request_is_a_problem_and_is_not_retried(client, connect, proxy):
    client.call("refund", SMALL, key="k")
    for attempt, status, code in [
        (lambda: client.call("refund", LARGE, key="k"), 422, "idempotency.reused"),
        (lambda: client.call("refund", SMALL, key=None), 400, "idempotency.missing"),
        (lambda: client.call("refund", {**SMALL, "account": 2**64}, key="long"), 400, "request.invalid"),
        (lambda: client.wait("0" * 32), 404, "action.unknown"),
        (lambda: connect(proxy.url, "wrong").tools(), 401, "auth.required"),
    ]:
        before = len(proxy.requests)
        with pytest.raises(Problem) as raised:
            attempt()
        assert (raised.value.status, raised.value.code) == (status, code)
        assert len(proxy.requests) == before + 1


def test_an_answer_that_is_not_the_gates_is_a_problem(client, proxy):
    proxy.refuse(200)
    with pytest.raises(Problem, match="200: the answer is not a gate's: '<html>not now"):
        client.call("refund", SMALL, key="k")


def test_a_call_waits_through_a_successor_and_its_approval(client, gate, proxy, payments):
    deferred = client.submit("slow_refund", LARGE, key="k")
    call = in_background(client.call, "slow_refund", LARGE, key="k")
    proxy.await_reads(1)

    gate.as_ana("resume", deferred.id, "--reason", "Go")
    successor = client.get(deferred.id)
    assert successor.state == "awaiting_approval"
    assert successor.raw["document"]["parent"]["digest"] == deferred.raw["digest"]
    gate.approve(successor.id)

    assert call.result(PATIENCE).id == successor.id
    assert client.call("slow_refund", LARGE, key="k", timeout=0).id == successor.id
    assert payments.refunds == [LARGE]


def test_a_wait_outlasts_a_restart_longer_than_retry_for(connect, gate, proxy, payments):
    client = connect(proxy.url, gate.token, retry_for=0)
    call = in_background(client.call, "refund", LARGE, key="k")
    proxy.await_reads(1)

    gate.kill()
    proxy.await_reads(3)
    gate.start()
    [paused] = gate.actions()
    gate.approve(paused["id"])

    assert call.result(PATIENCE).id == paused["id"]
    assert payments.refunds == [LARGE]


def test_a_wait_that_times_out_in_an_outage_gives_the_action_as_last_seen(client, gate, proxy):
    call = in_background(client.call, "refund", LARGE, key="k", timeout=1.5)
    proxy.await_reads(1)
    gate.kill()

    with pytest.raises(NeedsApproval):
        call.result(PATIENCE)


def test_a_rejection_brings_its_note(client, gate):
    paused = client.submit("refund", LARGE, key="k")
    gate.reject(paused.id, "Already paid")

    assert client.wait(paused.id).state == "rejected"
    with pytest.raises(Forbidden, match="Already paid"):
        client.call("refund", LARGE, key="k")


def test_doubt_is_waited_on_at_a_slow_pace(client, proxy, payments, cleanup):
    payments.may_answer.clear()
    cleanup.callback(payments.may_answer.set)
    assert client.submit("blind_refund", SMALL, key="k").state == "in_doubt"

    with pytest.raises(Waiting) as raised:
        client.call("blind_refund", SMALL, key="k", timeout=0.7)
    assert raised.value.action.code == "effect.unknown"
    assert 1 <= len(proxy.seen("GET")) <= 5
    assert payments.refunds == [SMALL]


def test_retries_send_the_same_request_and_heed_retry_after(client, proxy, payments):
    proxy.refuse(429, {"Retry-After": 1})
    proxy.refuse(503)
    proxy.lose_answer()

    assert client.call("refund", SMALL, key="k").state == "succeeded"
    posts = proxy.seen("POST")
    assert [(post.headers["idempotency-key"], post.body) for post in posts] == [('"k"', posts[0].body)] * 4
    assert posts[1].at - posts[0].at >= 1
    assert payments.refunds == [SMALL]


@pytest.mark.parametrize("config_edits", [{"[agents.support]": "[agents.support]\nrate_per_minute = 1"}])
def test_a_retry_after_beyond_retry_for_fails_at_once(connect, gate, payments):
    client = connect(gate.url, gate.token, retry_for=5)
    client.call("refund", SMALL, key="first")

    with pytest.raises(Unavailable) as raised:
        client.call("refund", SMALL, key="second")
    assert raised.value.__cause__.code == "limit.rate"
    assert payments.refunds == [SMALL]


def test_a_gate_that_stays_down_is_unavailable(connect, gate):
    gate.kill()
    with pytest.raises(Unavailable, match="ConnectError"):
        connect(gate.url, gate.token, retry_for=0.2).call("refund", SMALL, key="k")


def test_a_cancel_survives_a_lost_answer_but_cannot_undo(client, proxy):
    paused = client.submit("refund", LARGE, key="paused")
    proxy.lose_answer("/cancel")
    assert client.cancel(paused.id, "Not needed").state == "cancelled"

    with pytest.raises(Problem) as raised:
        client.cancel(client.call("refund", SMALL, key="done").id, "Too late")
    assert raised.value.status == 409


def test_the_environment_names_the_gate(connect, gate, monkeypatch):
    for name, value in gate.agent_env.items():
        monkeypatch.setenv(name, value)
    tools = {tool.name: tool for tool in connect().tools()}

    assert {name: tool.description for name, tool in tools.items()} == {
        "refund": "Refund an order",
        "slow_refund": "",
        "blind_refund": "",
    }
    assert tools["refund"].schema["required"] == ["order_id", "amount"]


def test_a_client_needs_a_token(monkeypatch):
    monkeypatch.delenv("KEYTURN_TOKEN", raising=False)
    with pytest.raises(ValueError, match="KEYTURN_TOKEN"):
        Client()
