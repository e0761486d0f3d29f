"""One exception for each class of action but `ok`, and two for requests that gave no action."""

from ._types import Action


class KeyturnError(Exception):
    """The base of this package's exceptions."""


class Problem(KeyturnError):
    """The gate refused the request itself. `code` is stable, and empty if the answer was not the gate's."""

    def __init__(self, status: int, code: str, detail: str) -> None:
        super().__init__(status, code, detail)
        self.status = status
        self.code = code
        self.detail = detail

    def __str__(self) -> str:
        return f"{self.code or self.status}: {self.detail}"


class Unavailable(KeyturnError):
    """Retries ran out. The request may have been carried out: send it again under the same key, never a new one."""


class ActionError(KeyturnError):
    """The action has not succeeded. The text is the gate's message for the model."""

    def __init__(self, action: Action) -> None:
        super().__init__(action)
        self.action = action

    def __str__(self) -> str:
        return self.action.message


class NeedsApproval(ActionError):
    """People have yet to vote. Wait for it, and do not submit it under a new key."""


class Waiting(ActionError):
    """It is held, running or in doubt. Wait for it, and do not submit it under a new key."""


class Replan(ActionError):
    """It did not happen. Propose something else, under a new key."""


class Forbidden(ActionError):
    """It did not happen, and must not. Neither retry nor rephrase it."""


_BY_CLASS = {"needs_approval": NeedsApproval, "waiting": Waiting, "replan": Replan, "forbidden": Forbidden}


def succeeded(action: Action) -> Action:
    """Return the action if it succeeded, and else raise the exception of its class."""
    if action.class_ != "ok":
        raise _BY_CLASS.get(action.class_, ActionError)(action)
    return action
