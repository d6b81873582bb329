"""A series of runs, each judged from those before it, and its lasting changes."""

from typing import Annotated

from ampdiff.answers.base import ABSENT, Absent, Answer, Cause, Record, SessionId, Unlisted, Verdict
from ampdiff.core.notes import Note


class BandRow(Record):
    """The usual level of one figure when a run was judged, and the band within which a run passes."""

    usual: float
    low: float
    high: float


class RunRow(Record):
    """One run."""

    session: SessionId
    name: str
    mode: str | None
    commit: str | None
    started_at: str | None
    series: Annotated[int, "From 0. Runs that are comparable share one"]
    passed: Annotated[bool | None, "Null if it cannot tell"]
    cause: Cause | None
    odd: Annotated[bool, "It is unlike the runs on both sides of it"]
    mean_current_a: float | None
    sleep_current_a: float | None
    startup_charge_c: float | None
    mean_power_w: Annotated[float | Absent, "By power"] = ABSENT
    sleep_power_w: Annotated[float | Absent | None, "By power"] = ABSENT
    startup_energy_j: Annotated[float | Absent | None, "By power"] = ABSENT
    against: Annotated[tuple[int, ...], "The places of the first and the last run that it was judged against"]
    bands: Annotated[dict[str, BandRow], "By the figure's key. Empty for the first eight runs"]
    change_percent: float | None
    oddity: Unlisted[Note | None]
    simulated: Unlisted[bool]


class StepRow(Record):
    """A lasting change."""

    index: Annotated[int, "The place of its first run, from 0"]
    session: SessionId
    commit: str | None
    mode: str | None
    verdict: Verdict
    cause: Cause
    basis: Annotated[str, "The figure that changed, such as `mean_current_a`"]
    rail: Annotated[str | Absent, "Where it is one rail's"] = ABSENT
    before: Annotated[float, "The median of the runs since the step before"]
    after: float
    name: Unlisted[str]
    unit: Unlisted[str]


class Trend(Answer):
    """Runs that are not comparable are judged apart."""

    runs: Annotated[tuple[RunRow, ...], "In the order given"]
    steps: Annotated[tuple[StepRow, ...], "In that order too"]
    path: Annotated[str | Absent, "Of the picture"] = ABSENT
    #: What one run can show, for each series that has enough.
    sensitivities: Unlisted[tuple[Note, ...]]
