"""Sessions as they are logged, listed and kept."""

from typing import Annotated

from ampdiff.answers.base import ABSENT, Absent, Answer, Record, SessionId, SessionState, Unlisted
from ampdiff.core.notes import Amount, Note


class Logging(Answer):
    """The session has started, and goes on in the background."""

    session: SessionId
    planned_s: Annotated[float | None, "Null until it is stopped"]
    disk_bytes_per_hour: int
    start_when: Annotated[str | Absent, "It waits for this, and `planned_s` counts from then"] = ABSENT
    stop_when: str | Absent = ABSENT
    #: Each meter, and whether it is simulated.
    meters: Unlisted[dict[str, bool]]
    disk: Unlisted[Note | None]


class Mark(Answer):
    """Every session that is recording has the mark."""

    session: Annotated[str, "The newest of them"]
    label: str
    time_s: float
    times_s: Unlisted[dict[str, float]]


class RailMean(Record):
    """A rail's plain mean."""

    meter: str
    mean_current_a: float | Absent | None = ABSENT
    mean_power_w: Annotated[float | Absent | None, "In its place, by power"] = ABSENT
    coverage: float
    simulated: bool
    output: str | None
    false_readings: Annotated[bool | Absent, "They wrapped or lie beyond the range, so it has no mean"] = (
        ABSENT
    )
    mean: Unlisted[Amount]


class SessionRow(Record):
    """One session."""

    session: SessionId
    name: str | None
    started_at: str | None
    meters: tuple[str, ...]
    state: SessionState
    duration_s: Annotated[float | None, "Null if nothing of it can be read"]
    commit: str | None
    mode: str | None
    size_bytes: Annotated[int, "On disk"]
    waits_for: Annotated[str | Absent, "The condition that has not yet started it"] = ABSENT
    means: Annotated[tuple[RailMean, ...], "Of its first two rails"]
    damage: Annotated[str | Absent, "What is wrong with a damaged one"] = ABSENT
    is_newer: Unlisted[bool] = False
    is_dirty: Unlisted[bool] = False
    is_baseline: Unlisted[bool] = False


class Sessions(Answer):
    """Those that are recording are listed even beyond the limit."""

    sessions: Annotated[tuple[SessionRow, ...], "Newest first"]
    total: Annotated[int, "How many there are"]
    next_offset: Annotated[int | None, "The `offset` that lists older ones; null if there are none"]
    offset: Unlisted[int]


class Pinned(Answer):
    """The session is the baseline for its mode."""

    session: SessionId
    label: Unlisted[str]


class Renamed(Answer):
    """The session has its new name."""

    session: SessionId
    name: str


class Deleted(Answer):
    """The sessions and their samples are gone."""

    session: Annotated[str | None, "The first of them. Null if none was that old"]
    sessions: Annotated[tuple[str, ...], "Their ids"]
    spared: Annotated[tuple[str, ...], "Those that were that old, and are baselines or still recording"]
    freed_bytes: int
    #: None for a damaged one.
    names: Unlisted[tuple[str | None, ...]]
