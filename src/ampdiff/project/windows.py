"""A window of a session, as `NAME@FROM..TO` writes it: in seconds from its start, or by the clock."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, time, timedelta

from ampdiff.core.errors import InputError
from ampdiff.core.units import format_duration, iso_time, parse_duration
from ampdiff.store.sessions import Session

_WINDOW = re.compile(r"(?P<name>.+)@(?P<start>[^@/\\]{0,64}?)\.\.(?P<end>[^@/\\]{0,64})", re.DOTALL)
_TIME_OF_DAY = re.compile(r"\d{1,2}:\d\d(:\d\d(\.\d+)?)?")
#: A clock time is written to the second, so the one at which a session began lies this far before it at most.
_CLOCK_STEP_S = 1.0


def split_window(reference: str) -> tuple[str, str, str] | None:
    """Give the name and the two edges, of which one may be empty."""
    found = _WINDOW.fullmatch(reference)
    return (found["name"], found["start"].strip(), found["end"].strip()) if found else None


def window_of(session: Session, start: str, end: str) -> Session:
    start_s = moment_in(session, start) if start else None
    end_s = moment_in(session, end) if end else None
    check_window(session, start_s, end_s)
    return session.window(start_s, end_s, f"@{start}..{end}")


def check_window(session: Session, start_s: float | None, end_s: float | None) -> None:
    first_s = max(start_s or 0.0, session.start_s)
    is_past_the_end = bool(start_s) and first_s >= session.end_s
    if (start_s or 0) < 0 or is_past_the_end or (end_s is not None and end_s <= first_s):
        raise InputError(
            f"That window is not inside {session.label}, which lasts {format_duration(session.duration_s)}.",
            hint="Give a start before the end, both in seconds from the session's start.",
        )


def moment_in(session: Session, typed: str) -> float:
    """Read `40s`, `13:20:00`, `Jan 5 13:20:00` or an ISO date and time, as seconds from the session's start."""
    with suppress(InputError):
        return parse_duration(typed)
    started_at = session.manifest.started_at
    moments = [*_clock_times(typed, started_at or 0.0, session.end_s)]
    if not moments:
        hint = "Write it as 40s, 5m, 13:20:00 or 2026-01-05T13:20:00."
        raise InputError(f"{typed[:64]!r} is not a time.", hint=hint, code="bad_arguments")
    if started_at is None:
        raise InputError(
            f"{session.label} has no clock time.", hint="Give seconds from its start, such as 40s."
        )
    offsets_s = [moment.timestamp() - started_at for moment in moments]
    inside_s = [each for each in offsets_s if -_CLOCK_STEP_S <= each <= session.end_s + _CLOCK_STEP_S]
    if len(inside_s) != 1:
        span = f"{session.label}, which runs from {iso_time(started_at)} to {iso_time(started_at + session.end_s)}"
        if inside_s:
            raise InputError(f"{typed} comes more than once in {span}.", hint="Give its date too.")
        raise InputError(f"{typed} is not inside {span}.", hint="Give a time between those, or leave it out.")
    return max(inside_s[0], 0.0)


def _clock_times(typed: str, started_at: float, duration_s: float) -> Iterator[datetime]:
    """List the local times that the text may mean: on each day, or in each year, of the session."""
    first = datetime.fromtimestamp(started_at)
    last = datetime.fromtimestamp(started_at + duration_s)
    with suppress(ValueError):
        if _TIME_OF_DAY.fullmatch(typed):
            clock = time.fromisoformat(typed if typed[2] == ":" else f"0{typed}")
            for days in range((last.date() - first.date()).days + 1):
                yield datetime.combine(first.date() + timedelta(days), clock)
        elif typed[:1].isdigit():
            yield datetime.fromisoformat(typed)
        else:
            for year in range(first.year, last.year + 1):
                yield datetime.strptime(f"{year} {typed}", "%Y %b %d %H:%M:%S")
