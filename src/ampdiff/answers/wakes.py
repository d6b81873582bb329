"""The wakes of one activity, and the stages inside them."""

from typing import Annotated

from ampdiff.answers.base import ABSENT, Absent, Answer, Record, SessionId, Unlisted
from ampdiff.core.notes import Amount


class StageRow(Record):
    """A part of one wake at one level."""

    offset_s: Annotated[float, "From the start of the wake"]
    duration_s: float
    mean_a: float | Absent = ABSENT
    charge_c: Annotated[float | Absent, "With the floor beneath it"] = ABSENT
    mean_w: Annotated[float | Absent, "By power"] = ABSENT
    energy_j: Annotated[float | Absent, "By power"] = ABSENT
    share: Annotated[float, "Of the wake's charge"]
    label: Annotated[str | None, "The log line, mark or digital line that goes with it"]
    level: Unlisted[Amount]
    cost: Unlisted[Amount]


class WakeRow(Record):
    """One occurrence."""

    start_s: float
    duration_s: float
    charge_c: float | Absent = ABSENT
    peak_a: float | Absent = ABSENT
    energy_j: Annotated[float | Absent, "By power"] = ABSENT
    peak_w: Annotated[float | Absent, "By power"] = ABSENT
    cost: Unlisted[Amount]
    peak: Unlisted[Amount]


class VariantRow(Record):
    """The wakes that cost clearly more than the typical one, as retries do, or clearly less."""

    count: int
    first_s: float
    charge_c: Annotated[float | Absent, "Of one, on average"] = ABSENT
    energy_j: Annotated[float | Absent, "By power"] = ABSENT
    cost: Unlisted[Amount]


class WakeList(Answer):
    """One activity's wakes and stages."""

    session: SessionId
    activity: Annotated[str | None, "Its id, as `analyze` gives it. Null where there is no wake"]
    count: int
    period_s: float | None
    stages: Annotated[tuple[StageRow, ...], "In time order: of the typical wake, or of the one asked for"]
    at_s: Annotated[float | Absent, "When the one that was asked for begins"] = ABSENT
    variants: Annotated[tuple[VariantRow, ...], "They are left out of the typical wake"]
    wakes: Annotated[tuple[WakeRow, ...], "The costliest first"]
    other_activities: tuple[str, ...]

    label: Unlisted[str]
    share: Unlisted[float]
    duty: Unlisted[float] = 1.0
