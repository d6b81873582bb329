"""Whether a change made the device draw more, and why."""

from typing import Annotated, Literal

from ampdiff.answers.base import ABSENT, Absent, Answer, Cause, Record, Unlisted, Verdict
from ampdiff.answers.wakes import StageRow
from ampdiff.core.notes import Amount, Note


class ChangeRow(Record):
    """One figure on both sides."""

    verdict: Verdict
    baseline: float
    candidate: float
    change: float
    change_percent: Annotated[float | None, "Null where the baseline is nothing"]
    interval_percent: Annotated[tuple[float, float] | None, "With 95% confidence"]
    unit: Unlisted[str]
    #: Half the width of the change's interval.
    margin: Unlisted[float]


class StageChangeRow(Record):
    """One stage of a wake on both sides. An activity's rows add up to the change in its typical wake."""

    activity: Annotated[str | None, "Its id in the candidate"]
    baseline: Annotated[StageRow | None, "Null if it is new"]
    candidate: Annotated[StageRow | None, "Null if it is gone"]
    change_c: float | Absent = ABSENT
    interval_c: Annotated[tuple[float, float] | Absent, "With 95% confidence"] = ABSENT
    change_j: Annotated[float | Absent, "By power"] = ABSENT
    interval_j: Annotated[tuple[float, float] | Absent, "By power"] = ABSENT
    verdict: Verdict
    how: Annotated[
        Literal["longer", "shorter", "higher", "lower", "new", "gone"] | None, "Null where it does not differ"
    ]
    change: Unlisted[Amount]
    margin: Unlisted[float]
    #: Its place in the wake, from 0.
    place: Unlisted[int]


class WakeLines(Record):
    """The typical wake on both sides, for drawing. Each line is the edges of its cells in seconds, and their levels."""

    activity: str | None
    unit: str
    baseline: tuple[list[float], list[float]]
    candidate: tuple[list[float], list[float]]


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
    stages: Annotated[
        tuple[StageChangeRow, ...], "Of the wakes that both sides have, the largest change first"
    ]
    battery: Annotated[BatteryChange | Absent | None, "Where a battery is chosen"] = ABSENT
    commits: Annotated[tuple[str, ...] | Absent, "Those between the two sides, newest first"] = ABSENT
    commit_count: int | Absent = ABSENT

    headline: Unlisted[Note]
    reasons: Unlisted[tuple[Note, ...]]
    is_spoiled: Unlisted[bool] = False
    wake_lines: Unlisted[tuple[WakeLines, ...]] = ()
    battery_note: Unlisted[Note | None] = None
    commit_titles: Unlisted[tuple[str, ...]] = ()
