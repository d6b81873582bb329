"""Whether a change made the device draw more, and why."""

from typing import Annotated

from ampdiff.answers.base import ABSENT, Absent, Answer, Cause, Record, Unlisted, Verdict
from ampdiff.core.notes import Note


class ChangeRow(Record):
    """One figure on both sides."""

    verdict: Verdict
    baseline: float
    candidate: float
    change: float
    change_percent: Annotated[float | None, "Null where the baseline is nothing"]
    interval_percent: Annotated[tuple[float, float] | None, "With 95% confidence"]


class BatteryChange(Record):
    """The days of battery that a change won or lost."""

    cell: str
    baseline_days: float
    candidate_days: float
    change_days: float


class Difference(ChangeRow, Answer):
    """The figures are in the unit of `basis`."""

    basis: Annotated[str, "What was judged, such as `mean_current_a`"]
    cause: Cause | None
    rail: Annotated[str | None, "The rail that changed"]
    advice: Annotated[Note | None, "The usual cause, or what to measure next"]
    parts: Annotated[dict[Cause, ChangeRow], "What each cause adds to the figure, the largest change first"]
    battery: Annotated[BatteryChange | Absent | None, "Where a battery is chosen"] = ABSENT
    commits: Annotated[tuple[str, ...] | Absent, "Those between the two sides, newest first"] = ABSENT
    commit_count: int | Absent = ABSENT

    headline: Unlisted[Note]
    reasons: Unlisted[tuple[Note, ...]]
    battery_note: Unlisted[Note | None] = None
    commit_titles: Unlisted[tuple[str, ...]] = ()
