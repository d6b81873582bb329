"""Jobs, as a client sees them."""

from typing import Annotated, Any, Literal

from ampdiff.answers.base import ABSENT, Absent, Answer, Record, SessionId, Unlisted
from ampdiff.core.notes import Note

JobState = Literal["running", "done", "failed", "cancelled"]


class Problem(Record):
    """Why it failed."""

    code: str
    message: str


class JobStatus(Answer):
    """A command waits for its job, and prints `result` as its `data`, with `job` beside it."""

    job: Annotated[str, "The id of a job, or of a timed session"]
    state: JobState
    progress: Annotated[float, "From 0 to 1"]
    result: Annotated[Answer | None, "Once it is done: a check, a ranking, a bisect or an analysis"]
    error: Problem | Absent = ABSENT
    mode: Annotated[str | Absent, "The mode that was set"] = ABSENT
    #: What to say in place of the result's own summary.
    remarks: Unlisted[tuple[Note, ...]] = ()


class RunRow(Record):
    """One finished run of a job."""

    session: SessionId
    note: str


class JobRow(Record):
    """One job."""

    job: str
    kind: str
    title: str
    started_at: str
    state: JobState
    progress: float
    step: str
    summary: Annotated[Note, "How it ended"]
    session: Annotated[str | None, "The one that a check measured"]
    runs: tuple[RunRow, ...]
    warnings: tuple[str, ...]
    #: The `data` of its answer, once it is done.
    result: Unlisted[dict[str, Any] | None]


class Jobs(Answer):
    """The last 200 are kept."""

    jobs: Annotated[tuple[JobRow, ...], "Newest first"]


class ModeSet(Answer):
    """The device is in this mode."""

    mode: str


class Hook(Answer):
    """The git hook that measures each commit."""

    hook: Annotated[str | None, "Its file, or null once it is removed"]
    remarks: Unlisted[tuple[Note, ...]]
