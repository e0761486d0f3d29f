"""JSON as the client writes it."""

import json
from decimal import Decimal
from typing import Any


def dumps(value: Any) -> str:
    """Integers and decimals keep every digit, and a number that JSON has no form for is a ValueError."""
    return json.dumps(value, allow_nan=False, ensure_ascii=False, default=_exact)


def _exact(value: Any) -> int | float:
    """Give the number that `json` writes with a Decimal's very value."""
    if not isinstance(value, Decimal):
        raise TypeError(f"Object of type {type(value).__name__} is not JSON serializable")
    if not value.is_finite():
        raise ValueError(f"{value!r} is not finite, so JSON has no number for it")
    if -(2**63) <= value < 2**64 and int(value) == value:
        return int(value)
    # The gate holds any other number as a float, and passes on that float's shortest digits, which are its `repr`.
    # If those are not the Decimal's, the tool would get another amount however it was written here.
    nearest = float(value)
    if Decimal(repr(nearest)) != value:
        raise ValueError(f"{value!r} cannot pass through the gate exactly; round it, or send it as a string")
    return nearest
