"""An approver changes a call. Each way in leads to the successor, and says what was changed."""

import pytest

from keyturn import ActionError
from mcp_clients import DONE, PAUSED, PythonClient

LARGE = {"order_id": "A-17", "amount": 250}
TOLD = "your own arguments were not sent. ana changed amount from 250 to 80."


@pytest.fixture
def config_edits():
    return {"[tools.refund]": '[tools.refund]\namendable = ["amount"]'}


def amend(gate, action_id):
    gate.as_ana("amend", action_id, "--key", "ana.pem", "--set", "amount=80", "--approve")


def test_the_client_follows_from_the_same_key(client, gate):
    amend(gate, client.submit("refund", LARGE, key="k").id)
    action = client.call("refund", LARGE, key="k")
    assert (action.amended, action.arguments["amount"]) == (True, 80)
    assert TOLD in action.message
    assert not client.call("refund", {**LARGE, "amount": 5}, key="other").amended


@pytest.mark.parametrize("way", ["wait", "repeat"])
def test_the_model_reads_of_the_change_before_the_result(cleanup, gate, way):
    client = PythonClient(cleanup, gate)
    paused = client.call("refund", LARGE)
    assert paused.outcome == PAUSED
    amend(gate, paused.id)
    result = client.call("keyturn_wait", {"id": paused.id}) if way == "wait" else client.call("refund", LARGE)
    assert result.outcome == DONE
    assert TOLD in result.raw["content"][0]["text"]
    assert not result.raw.get("structuredContent")
    assert client.call("refund", LARGE).outcome == PAUSED


def test_the_changed_call_joins_its_open_action_and_is_new_after_that(cleanup, gate):
    client = PythonClient(cleanup, gate)
    gate.as_ana("amend", client.call("refund", LARGE).id, "--key", "ana.pem", "--set", "amount=80")
    joined = client.call("refund", {**LARGE, "amount": 80})
    assert (joined.outcome, len(gate.actions())) == (PAUSED, 2)
    gate.approve(joined.id)
    assert client.call("keyturn_wait", {"id": joined.id}).outcome == DONE
    assert client.call("refund", {**LARGE, "amount": 80}).id != joined.id


def test_a_guard_does_not_pass_a_changed_calls_result_off_as_its_own(client, gate):
    amend(gate, client.submit("refund", LARGE, key="k").id)
    with pytest.raises(ActionError, match=TOLD):
        client.guard("refund", key=lambda _: "k")(lambda order_id, amount: None)(**LARGE)
