"""Captures that are read, and exports, pictures and reports that are written."""

from typing import Annotated, Any, Literal

from ampdiff.answers.base import ABSENT, Absent, Answer, Record, SessionId, Unlisted
from ampdiff.core.notes import Amount, Note

#: A NumPy array. Importing NumPy to say so would slow `--help` down.
Array = Any


class Imported(Answer):
    """The file is a session now."""

    session: SessionId
    state: Literal["complete"] = "complete"
    name: str | None
    started_at: str | None
    samples: int
    duration_s: float
    coverage: float
    source: Annotated[dict[str, Any], "How it was read"]
    file_name: Unlisted[str]
    mean: Unlisted[Amount]
    how_read: Unlisted[Note]


class Importing(Answer):
    """A model gets this where the file takes longer to read than its call may."""

    session: Annotated[str, "The id that it will have"]
    state: Literal["importing"] = "importing"
    progress: float
    file_name: Unlisted[str]


class Exported(Answer):
    """The file is written."""

    session: SessionId
    path: str
    format: str
    duration_s: float
    rows: int
    averaged: Annotated[bool, "Whether a row is the mean of several samples"]
    rate_hz: Annotated[float | Absent, "Of a `.ppk2`"] = ABSENT
    label: Unlisted[str]
    typed_path: Unlisted[str]


class Samples(Answer):
    """NumPy arrays of one length. A gap has no samples, and an invalid sample is NaN."""

    session: SessionId
    meter: str
    time_s: Annotated[Array, "From the session's start"]
    duration_s: Annotated[Array, "The time that each sample stands for"]
    current_a: Array | None
    voltage_v: Array | None
    power_w: Array | None
    digital: Annotated[Array | None, "Bit 0 is D0"]
    label: Unlisted[str]


class Curve(Record):
    """One trace in a picture."""

    name: str
    simulated: bool
    #: Their values are None where it has no samples.
    mean: Amount
    peak: Amount
    is_spoiled: Unlisted[bool] = False


class Picture(Answer):
    """The picture itself is the result's `image`."""

    sessions: tuple[str, ...]
    start_s: float
    end_s: float
    path: Annotated[str | Absent, "Where it was written"] = ABSENT
    title: Unlisted[str]
    curves: Unlisted[tuple[Curve, ...]]
    image: Unlisted[bytes]


class Report(Answer):
    """It also has the keys of the analysis or the comparison that it reports."""

    path: Annotated[str | Absent, "Where it was written"] = ABSENT
    subject: Unlisted[Answer]
    #: Its conclusion or, where it is printed, all of it.
    text: Unlisted[str]


class Page(Answer):
    """Some lines of a text, which are in the summary."""

    commit: Annotated[str | Absent, "For a diff"] = ABSENT
    total_lines: int
    next_line: Annotated[int | None, "Where the next page starts"]
    title: Unlisted[Note]
    start_line: Unlisted[int]
    lines: Unlisted[tuple[str, ...]]


class Written(Answer):
    """The file has its new text."""

    file_path: str
    lines: int
