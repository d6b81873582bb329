"""The meters, their readings and their supplies."""

from typing import Annotated, Literal

from ampdiff.answers.base import ABSENT, Absent, Answer, Record, Unlisted
from ampdiff.answers.budgets import BudgetRow
from ampdiff.core.notes import Note

MeterState = Literal["idle", "starting", "live", "logging", "unavailable", "busy"]


class MeterRow(Record):
    """One configured meter."""

    name: str
    driver: str
    description: str
    state: Annotated[MeterState, "`busy` is in another project"]
    output: Annotated[str | None, "`on`, `off`, `unknown`, or null with no switch"]
    pid: Annotated[int | None, "Of its recorder"]
    simulated: bool
    fed_by: Unlisted[str | None]


class Meters(Answer):
    """Nothing is opened to find these out."""

    meters: tuple[MeterRow, ...]


class ReadingRow(Record):
    """One meter's latest reading."""

    meter: str
    time: str
    voltage_v: float | None
    current_a: float | None
    power_w: float | None
    energy_j: float | None
    energy_since: Annotated[str | None, "Null for the meter's own counter"]
    noise_a: Annotated[float | None, "The scatter of one reading"]
    share: Annotated[float | Absent | None, "With several meters"] = ABSENT

    simulated: Unlisted[bool]
    stale: Unlisted[bool]
    voltage_assumed: Unlisted[bool]
    #: Why it has no value.
    missing: Unlisted[str | None]
    #: The share of a figure that is noise.
    noise_share: Unlisted[float]
    #: How far one reading can be trusted.
    remarks: Unlisted[tuple[Note, ...]]
    feeds_others: Unlisted[bool] = False


class Total(Record):
    """The sum of the rails that no other feeds."""

    power_w: float | None
    current_a: Annotated[float | None, "Only if they share a voltage"]


class Readings(Answer):
    """Each is the mean of the last half second, or of the last five replies."""

    readings: tuple[ReadingRow, ...]
    total: Annotated[Total | Absent, "With several meters"] = ABSENT
    budgets: Annotated[tuple[BudgetRow, ...] | Absent, "Those on a mean, where the load is steady"] = ABSENT
    unavailable: Annotated[tuple[str, ...] | Absent, "The meters that did not answer"] = ABSENT


class BinRow(Record):
    """One stretch of a meter's last hour."""

    time: str
    covered_s: float
    mean: float
    min: float
    max: float


class LastHour(Answer):
    """As much of the last hour as the meter's recorder has seen."""

    meter: str
    quantity: Annotated[str, "What the bins hold"]
    coverage: float
    bins: tuple[BinRow, ...]
    duration_s: Unlisted[float]
    unit: Unlisted[str]


class Supply(Answer):
    """What the output is set to now."""

    meter: str
    output: str
    on: bool | None
    voltage_v: float | None
    current_limit_a: float | None
    setting: Unlisted[str]


class Release(Answer):
    """Their ports are free."""

    released: tuple[str, ...]
    were_running: Unlisted[bool]
