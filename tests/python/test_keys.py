import hashlib

import pytest

from keyturn import idempotency_key


def test_the_derivation_is_fixed():
    # A change here would make an upgraded agent repeat the effects that it was retrying.
    expected = hashlib.sha256(rb'["ticket-1",2,{"a":250,"b":"\u00e9"}]').hexdigest()
    assert idempotency_key("ticket-1", 2, {"b": "é", "a": 250.0}) == expected


def test_parts_do_not_run_together():
    parts = [("ab", "c"), ("a", "bc"), ("a", "b", "c"), ("a", 1), ("a", "1"), ("a", 2**63), ("a", 2**63 + 1)]
    assert len({idempotency_key(*each) for each in parts}) == len(parts)


@pytest.mark.parametrize("scope", ["", None])
def test_a_missing_scope_is_refused(scope):
    with pytest.raises(ValueError, match="must name a conversation"):
        idempotency_key(scope, "call_0")


def test_a_part_with_no_stable_form_is_refused():
    with pytest.raises(TypeError, match="not JSON serializable"):
        idempotency_key("ticket-1", object())
