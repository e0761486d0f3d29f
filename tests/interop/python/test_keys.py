import hashlib
from decimal import Decimal, localcontext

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


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("19.90", 19.9),
        ("250.00", 250),
        ("2.5E+2", 250.0),
        ("-0.00", 0),
        ("0.00000010", 1e-7),
        ("1E+30", 1e30),
        ("9007199254740993.0", 2**53 + 1),
        ("-9223372036854775808", -(2**63)),
    ],
)
def test_a_decimal_gives_the_key_of_the_same_number(text, number):
    with localcontext(prec=2):
        assert idempotency_key("a", {"amounts": [Decimal(text)]}) == idempotency_key("a", {"amounts": [number]})
    assert idempotency_key("a", Decimal(text)) != idempotency_key("a", text)


@pytest.mark.parametrize("text", ["NaN", "sNaN", "Infinity", "-Infinity"])
def test_a_decimal_that_is_not_finite_is_refused(text):
    with pytest.raises(ValueError, match="is not finite"):
        idempotency_key("a", Decimal(text))


@pytest.mark.parametrize("text", ["0.10000000000000001", "18446744073709551617", "1E+999999999", "1E-999999999"])
def test_a_decimal_is_not_rounded_into_another_numbers_key(text):
    with pytest.raises(ValueError, match="cannot pass through the gate exactly"):
        idempotency_key("a", Decimal(text))
