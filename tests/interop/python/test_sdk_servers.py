"""Servers that are written with the official SDKs, over each of their transports."""

import base64
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest

from mcp_clients import DONE, HELD, IN_DOUBT, REFUSED, PythonClient
from shops import shop_address
from support import Gate, spawner
from witness import Witness

WITH_SESSIONS = ["python-stdio", "python-http", "typescript-stdio", "typescript-http"]


@pytest.fixture(scope="module", params=[*WITH_SESSIONS, "python-current"])
def shop(request, tmp_path_factory):
    """Its tests share a gate, since an SDK is slow to start. So each has orders of its own."""
    with ExitStack() as cleanup:
        spawn, witness = spawner(cleanup), cleanup.enter_context(Witness())
        edits = {'url = "ADDRESS"': shop_address(spawn, *request.param.split("-"), witness)}
        gate = Gate(spawn, tmp_path_factory.mktemp("shop"), Path(__file__).parent / "sdk_gate", edits)
        client = PythonClient(cleanup, gate)
        # Once this is answered the server has started, so no test's timeout is spent on that.
        assert client.call("shop_pay", {"order": "first"}).text == "Paid first"
        yield SimpleNamespace(kind=request.param, gate=gate, witness=witness, call=client.call)


def only(shop, *kinds):
    if shop.kind not in kinds:
        pytest.skip(f"This does not apply to {shop.kind}")


@pytest.mark.parametrize("tool", ["garble", "garble_too", "mangle", "misfit"])
def test_an_error_that_follows_the_tools_work_is_doubt_even_if_errors_are_clean(shop, tool):
    if (shop.kind, tool) == ("python-current", "mangle"):
        pytest.skip("This SDK sends no error here, as the next test shows")
    lost = shop.call(f"shop_{tool}", {"order": tool})
    assert lost.outcome == IN_DOUBT, lost.text
    assert shop.call("shop_pay", {"order": tool}).outcome == HELD
    assert shop.witness.events.count(f"paid {tool}") == 1


def test_a_malformed_result_that_the_sdk_sends_as_an_empty_success_is_done(shop):
    only(shop, "python-current")
    result = shop.call("shop_mangle", {"order": "emptied"})
    assert (result.outcome, result.text) == (DONE, "")
    assert shop.witness.events.count("paid emptied") == 1


def test_errors_are_clean_only_for_the_tool_that_says_so(shop):
    for tool, outcome, next_outcome in [("decline", IN_DOUBT, HELD), ("decline_too", REFUSED, DONE)]:
        declined = shop.call(f"shop_{tool}", {"order": tool})
        assert declined.outcome == outcome
        assert f"The card for {tool} was declined" in declined.text
        assert shop.call("shop_pay", {"order": tool}).outcome == next_outcome


def test_a_request_that_is_too_large_for_the_server_did_nothing(shop):
    only(shop, "python-http", "python-current")
    refused = shop.call("shop_pay", {"order": "large", "note": "Please. " * 8000})
    assert refused.outcome == REFUSED
    assert "status 413" in refused.text
    assert shop.call("shop_pay", {"order": "large"}).outcome == DONE
    assert shop.witness.events.count("paid large") == 1


def test_a_result_that_is_cut_within_a_surrogate_pair_is_an_answer(shop):
    only(shop, "typescript-stdio", "typescript-http")
    result = shop.call("shop_preview", {})
    assert (result.outcome, result.text) == (DONE, "Paid \ufffd")


def test_a_large_result_loses_only_what_does_not_fit(shop):
    def picture(size):
        result = shop.call("shop_picture", {"size": size})
        assert result.outcome == DONE
        blocks = [it.get("text") or len(base64.b64decode(it["data"])) for it in result.raw["content"]]
        return blocks, "structuredContent" in result.raw

    note = "[The result was larger than 1 MiB, so the gate left out {}.]".format
    assert picture(300_000) == (["Before", 300_000, "After"], True)
    assert picture(450_000) == (["Before", 450_000, "After", note("the structured content")], False)
    assert picture(900_000) == (["Before", "After", note("1 content block and the structured content")], False)


def test_a_timeout_cancels_the_call_and_the_server_keeps_its_state(shop):
    before = int(shop.call("shop_count", {}).text)
    assert shop.call("shop_stall", {}).outcome == IN_DOUBT
    assert int(shop.call("shop_count", {}).text) == before + 1
    shop.witness.expect("cancelled")


def test_a_session_is_shared_within_a_tenant_and_never_between_two(cleanup, shop):
    only(shop, *WITH_SESSIONS)
    colleague, stranger = (PythonClient(cleanup, shop.gate.for_agent(name)) for name in ["colleague", "stranger"])
    before = int(shop.call("shop_count", {}).text)
    counts = [int(caller.call("shop_count", {}).text) for caller in [stranger, colleague, stranger, shop]]
    assert counts == [1, before + 1, 2, before + 2]


def test_an_answer_is_fetched_after_the_server_has_closed_its_stream(shop):
    only(shop, "python-http", "typescript-http")
    result = shop.call("shop_detour", {"order": "detour"})
    assert (result.outcome, result.text) == (DONE, "Paid detour")
    assert [shop.witness.events.count(event) for event in ["paid detour", "resumed"]] == [1, 1]
