"""Errors, sorted by the caller's next move."""

from typing import ClassVar, Literal

Status = Literal["ok", "error", "unavailable", "denied"]


class AmpdiffError(Exception):
    """Root of every error that ampdiff raises. `message` names the cause and `hint` the next step."""

    status: ClassVar[Status] = "error"
    default_code: ClassVar[str] = "failed"

    def __init__(
        self, message: str, *, hint: str = "", code: str | None = None, model_hint: str | None = None
    ) -> None:
        """Give `model_hint` where `hint` names a command, and a model should call a tool instead."""
        super().__init__(f"{message} {hint}".strip())
        self.message = message
        self.hint = hint
        self.model_hint = hint if model_hint is None else model_hint
        self.code = code or self.default_code


class InputError(AmpdiffError):
    """An argument, a file or the configuration is wrong: correct it."""

    default_code = "bad_input"


class UnavailableError(AmpdiffError):
    """A meter or service did not answer this time: check it, and try again."""

    status = "unavailable"
    default_code = "unavailable"


class DeniedError(AmpdiffError):
    """Not approved, or beyond the operator's limits. Nothing was changed."""

    status = "denied"
    default_code = "denied"


def extra_hint(extra: str) -> str:
    """Say how to add an extra. It names no package, since `ampdiff` on the index is not this project."""
    return f'Install ampdiff again from its clone, as before, with ".[{extra}]" in place of ".".'
