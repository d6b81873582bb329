"""Keeps the analysis of a whole, finished session in its folder, if it was slow to work out. Safe to delete."""

import hashlib
import json
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from ampdiff.answers.analysis import Analysis
from ampdiff.answers.base import ABSENT
from ampdiff.core.files import write_atomically
from ampdiff.core.version import __version__
from ampdiff.store.sessions import Session

if TYPE_CHECKING:
    from pydantic import TypeAdapter

_FILE = "analysis.json"
_WORTH_KEEPING_S = 600
#: The code that decides what an analysis holds.
_PACKAGES = ("analysis", "answers", "findings")


@cache
def analysis_version() -> str:
    """Hash the code itself, so that no change to it can forget to raise a number."""
    source = hashlib.sha256(__version__.encode())
    for package in _PACKAGES:
        for path in sorted((Path(__file__).parents[1] / package).glob("*.py")):
            source.update(path.read_bytes())
    return source.hexdigest()


@cache
def _adapter() -> "TypeAdapter[Analysis]":
    from pydantic import TypeAdapter

    return TypeAdapter(Analysis)


def _stamp(session: Session) -> list[object]:
    revisions = [stream.revision() for stream in session.streams.values()]
    return [analysis_version(), revisions, session.label, session.duration_s, time.tzname[0], time.timezone]


def _is_worth_keeping(session: Session) -> bool:
    return session.state != "recording" and not session.suffix and session.duration_s >= _WORTH_KEEPING_S


def kept_analysis(session: Session) -> Analysis | None:
    if _is_worth_keeping(session):
        with suppress(OSError, ValueError, KeyError, TypeError):
            kept = json.loads((session.folder / _FILE).read_bytes())
            if kept["stamp"] == _stamp(session):
                return _adapter().validate_python(kept["analysis"])
    return None


def keep_analysis(session: Session, analysis: Analysis) -> None:
    if _is_worth_keeping(session) and not analysis.pending:
        text = json.dumps({"stamp": _stamp(session), "analysis": analysis}, default=_present_fields)
        with suppress(OSError):
            write_atomically(session.folder / _FILE, text)


def _present_fields(record: object) -> dict[str, object]:
    """An absent key is its field's default, and so comes back as absent."""
    return {name: value for name, value in vars(record).items() if value is not ABSENT}
