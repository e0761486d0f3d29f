"""Idempotency keys."""

import hashlib
import json
from typing import Any

from ._json import dumps


def idempotency_key(scope: str, step: Any, /, *more: Any) -> str:
    """Derive a key that is the same for every retry of one intended effect, and differs for any other.

    `scope` names a conversation, thread or workflow, and is never used for another. `step` and `more` are JSON values,
    which may hold Decimals, that single out the call within it. All of them must come out the same after a crash.

    A model's call id is no key: the same id turns up again for other calls, and a model that is asked again may give
    the same call a new one.
    """
    if not isinstance(scope, str) or not scope:
        raise ValueError(f"the scope must name a conversation, thread or workflow, not {scope!r}")
    # Read back once, so that 250.0, 250 and Decimal("250.00") give one key: to the gate they are one value.
    parts = json.loads(dumps([scope, step, *more]), parse_float=_number)
    return hashlib.sha256(json.dumps(parts, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def _number(text: str) -> int | float:
    value = float(text)
    return int(value) if value.is_integer() else value
