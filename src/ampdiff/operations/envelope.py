"""The one shape of every answer, and the one place where a failure becomes it."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ampdiff.answers.analysis import Analysis
from ampdiff.answers.base import Answer, Line
from ampdiff.core.errors import AmpdiffError, Status
from ampdiff.core.result import plain
from ampdiff.core.units import iso_time
from ampdiff.project.context import Caller
from ampdiff.text.notes import Reader
from ampdiff.text.reply import Reply, reply_to
from ampdiff.text.shorten import for_model, shorten

EXIT_CODES: dict[Status, int] = {"ok": 0, "error": 2, "unavailable": 3, "denied": 4}

_log = logging.getLogger("ampdiff")
_log.addHandler(logging.NullHandler())


@dataclass(frozen=True)
class Envelope:
    """An answer or a failure, worded for one caller."""

    reply: Reply
    #: All of it, typed. None where the operation raised.
    answer: Answer | None = None
    exception: AmpdiffError | None = None
    #: The exception, as the caller is told of it.
    error: dict[str, str] | None = None

    @classmethod
    def of(cls, answer: Answer, caller: Caller) -> "Envelope":
        reply = reply_to(answer, caller.reader)
        if caller.length == "model":
            reply = for_model(answer, reply)
        # The other long answers are lists whose length the person chose.
        elif caller.length == "screen" and isinstance(answer, Analysis):
            reply = shorten(reply, text_only=True)
        error = _error_data(answer.failure, caller.reader) if answer.failure else None
        return cls(reply, answer, answer.failure, error)

    @classmethod
    def failure(cls, exception: AmpdiffError, reader: Reader = "person") -> "Envelope":
        error = _error_data(exception, reader)
        text = f"{error['message']} {error['hint']}".strip()
        return cls(Reply(lines=[Line(text)], data={}, gist=text), None, exception, error)

    @property
    def status(self) -> Status:
        return self.exception.status if self.exception else "ok"

    @property
    def summary(self) -> str:
        return self.reply.summary

    @cached_property
    def data(self) -> dict[str, Any]:
        return dict(plain(self.reply.data), warnings=self.reply.warnings)

    def as_json(self) -> dict[str, Any]:
        return {"status": self.status, "summary": self.summary, "data": self.data, "error": self.error}

    def as_text(self) -> str:
        summary = self.summary if self.status == "ok" else f"{self.status.capitalize()}: {self.summary}"
        return "\n".join([summary, *(f"Warning: {warning}" for warning in self.reply.warnings)])


def _error_data(error: AmpdiffError, reader: Reader) -> dict[str, str]:
    hint = error.model_hint if reader == "model" else error.hint
    return {"code": error.code, "message": error.message, "hint": hint, "time": iso_time(time.time())}


def enveloped(work: Callable[[], Answer], caller: Caller) -> Envelope:
    try:
        return Envelope.of(work(), caller)
    except Exception as error:
        return Envelope.failure(as_ampdiff_error(error), caller.reader)


def as_ampdiff_error(error: Exception) -> AmpdiffError:
    if isinstance(error, AmpdiffError):
        return error
    _log.error("An operation failed", exc_info=error)
    if isinstance(error, OSError):
        where = f": {error.filename}" if error.filename else ""
        hint = "Check the path, its permissions and the disk's free space."
        wrapped = AmpdiffError(f"{error.strerror or error}{where}.", hint=hint, code="system")
    else:
        hint = "This is a fault in the tool. `ampdiff --debug` logs where it happened, for a bug report."
        wrapped = AmpdiffError(
            f"{type(error).__name__}: {str(error)[:300].rstrip('.')}.", hint=hint, code="internal"
        )
    wrapped.__cause__ = error
    return wrapped
