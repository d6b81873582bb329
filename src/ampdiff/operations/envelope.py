"""The one shape of every answer, and the one place where a failure becomes it."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ampdiff.core.errors import AmpdiffError, Status
from ampdiff.core.result import Result, plain
from ampdiff.core.units import iso_time

EXIT_CODES: dict[Status, int] = {"ok": 0, "error": 2, "unavailable": 3, "denied": 4}

_log = logging.getLogger("ampdiff")
_log.addHandler(logging.NullHandler())


@dataclass(frozen=True)
class Envelope:
    status: Status
    summary: str
    data: dict[str, Any]
    error: dict[str, str] | None = None
    image: bytes | None = field(default=None, repr=False)

    @classmethod
    def of(cls, result: Result) -> "Envelope":
        warnings = list(dict.fromkeys(result.warnings))
        return cls("ok", result.summary, plain(result.data) | {"warnings": warnings}, image=result.image)

    @classmethod
    def failure(cls, error: AmpdiffError, data: dict[str, Any] | None = None) -> "Envelope":
        detail = {
            "code": error.code,
            "message": error.message,
            "hint": error.hint,
            "time": iso_time(time.time()),
        }
        return cls(error.status, str(error), {"warnings": []} | plain(data or {}), detail)

    def as_json(self) -> dict[str, Any]:
        return {"status": self.status, "summary": self.summary, "data": self.data, "error": self.error}

    def as_text(self) -> str:
        summary = self.summary if self.status == "ok" else f"{self.status.capitalize()}: {self.summary}"
        return "\n".join([summary, *(f"Warning: {warning}" for warning in self.data.get("warnings", ()))])


def enveloped(operation: Callable[[], Result]) -> Envelope:
    try:
        return Envelope.of(operation())
    except Exception as error:
        return Envelope.failure(as_ampdiff_error(error))


def as_ampdiff_error(error: Exception) -> AmpdiffError:
    if isinstance(error, AmpdiffError):
        return error
    _log.error("An operation failed", exc_info=error)
    if isinstance(error, OSError):
        where = f": {error.filename}" if error.filename else ""
        hint = "Check the path, its permissions and the disk's free space."
        return AmpdiffError(f"{error.strerror or error}{where}.", hint=hint, code="system")
    hint = "This is a fault in the tool. `ampdiff --debug` logs where it happened, for a bug report."
    return AmpdiffError(f"{type(error).__name__}: {str(error)[:300]}", hint=hint, code="internal")
