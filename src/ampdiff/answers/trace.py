"""A window of a session, as a few points and its log."""

from typing import Annotated

from ampdiff.answers.base import ABSENT, Absent, Answer, Record, SessionId, Unlisted


class LogRow(Record):
    """A line of the firmware's log, or a mark."""

    time_s: float
    text: str
    kind: Annotated[str | Absent, "Of a mark: `user`, `window`, `flash`, `mode` or `supply`"] = ABSENT


class Points(Answer):
    """Each point is a stretch of time. One that has no samples has no point."""

    session: SessionId
    meter: str
    unit: Annotated[str, "`A`, or `W` by power"]
    start_s: float
    end_s: float
    points: Annotated[tuple[tuple[float, float, float, float], ...], "`[time_s, mean, min, max]` each"]
    log: Annotated[tuple[LogRow, ...], "In time order"]
    log_count: Annotated[int, "How many lines and marks the window has, or how many match"]

    label: Unlisted[str]
    match: Unlisted[str | None]
    #: The time that each point's samples cover, and the most that one may.
    covered_s: Unlisted[tuple[float, ...]]
    width_s: Unlisted[float]
