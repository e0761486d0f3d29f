"""Running a local function only under a claim."""

import copy
import inspect
from collections.abc import Awaitable, Callable
from typing import Any, Required, TypedDict

from ._caller import Caller, Deadline, Submission, backoff
from ._errors import ActionError, Problem, Replan, succeeded
from ._types import Action


class Guard(TypedDict, total=False):
    """The options of `guard`."""

    key: Required[Callable[[dict[str, Any]], str]]
    task: str
    timeout: float | None
    refusals: tuple[type[Exception], ...]


def signature_of(function: Callable[..., Any], *, is_async: bool) -> inspect.Signature:
    """Refuse a function whose work would not be done by the time that it is reported."""
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise TypeError(f"{function!r} is a generator, which cannot be guarded")
    if inspect.iscoroutinefunction(function) != is_async:
        raise TypeError(f"guard {function!r} with {'a Client' if is_async else 'an AsyncClient'}")
    return inspect.signature(function)


async def run_guarded(
    gate: Caller, tool: str, guard: Guard, function: Callable[..., Awaitable[Any]], bound: inspect.BoundArguments
) -> Any:
    bound.apply_defaults()
    # A copy, so that what runs is what was approved even if the caller's objects change during the pause.
    bound.arguments = copy.deepcopy(bound.arguments)
    arguments = _by_name(bound)
    deadline = Deadline(guard.get("timeout"))
    fields = Submission(task=guard["task"]) if "task" in guard else Submission()
    action = await gate.submit(tool, arguments, key=guard["key"](arguments), wait=min(deadline.left, 10), **fields)

    pauses = backoff()
    while (action := await gate._follow(action, deadline)).claimable:
        if await _claim(gate, action):
            return await _run(gate, action, guard, lambda: function(*bound.args, **bound.kwargs))
        await gate._sleep(min(next(pauses), deadline.left))
        action = await gate.get(action.id)
        if not deadline.left:
            break
    if succeeded(action).amended:
        # A bare result would pass for that of the caller's own arguments.
        raise ActionError(action)
    result = action.result
    return result and result.body


def _by_name(bound: inspect.BoundArguments) -> dict[str, Any]:
    arguments = dict(bound.arguments)
    for parameter in bound.signature.parameters.values():
        if parameter.kind is parameter.VAR_KEYWORD:
            extra = arguments.pop(parameter.name)
            # An extra keyword could otherwise hide a positional argument from the gate.
            if hidden := extra.keys() & arguments.keys():
                raise TypeError(f"two arguments are named {min(hidden)!r}")
            arguments.update(extra)
    return arguments


async def _claim(gate: Caller, action: Action) -> bool:
    try:
        await gate.claim(action.id)
    except Problem as problem:
        # A claim of ours whose answer was lost looks just like a rival's, so neither lets the function run.
        if problem.code in ("claim.taken", "claim.closed"):
            return False
        raise
    return True


async def _run(gate: Caller, action: Action, guard: Guard, work: Callable[[], Awaitable[Any]]) -> Any:
    # Any other exception goes unreported: the work may be half done, which is what `in_doubt` is for.
    try:
        value = await work()
    except guard.get("refusals", ()) as refusal:
        raise Replan(await _report(gate, action, False, f"{type(refusal).__name__}: {refusal}")) from refusal
    await _report(gate, action, True, value)
    return value


async def _report(gate: Caller, action: Action, ok: bool, result: Any) -> Action:
    try:
        return await gate.report(action.id, ok=ok, result=result)
    except (TypeError, ValueError, Problem) as error:
        if isinstance(error, Problem) and error.status not in (400, 413):
            raise
    # A result that is not JSON, or too large, must not leave a known outcome in doubt.
    return await gate.report(action.id, ok=ok)
