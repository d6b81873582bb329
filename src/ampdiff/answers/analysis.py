"""Where a session's charge goes."""

from typing import Annotated, Any, Literal

from ampdiff.answers.base import ABSENT, Absent, Answer, Record, SessionState, Unlisted
from ampdiff.answers.budgets import BudgetRow
from ampdiff.core.notes import Amount, Note


class Spread(Record):
    """Statistics over time. Of several rails' sum, only the mean is known."""

    mean: float
    std: float | None
    min: float | None
    max: float | None
    p50: float | None
    p99: float | None


class ActivityRow(Record):
    """One kind of wake."""

    id: Annotated[str, "`A1`, `A2`…, by share"]
    episode: Annotated[str, "The kind of episode that it comes in"]
    meter: Annotated[str | Absent, "Where rails are summed"] = ABSENT
    count: int
    first_s: float
    period_s: Annotated[float | None, "Within its episodes. Null if it came once"]
    duration_s: float
    charge_c: Annotated[float | None, "Of one wake, with the floor beneath it but no other activity"]
    mean_a: Annotated[float | None, "Its level"]
    peak_a: float | None
    energy_j: Annotated[float | Absent, "By power"] = ABSENT
    mean_w: Annotated[float | Absent, "By power"] = ABSENT
    peak_w: Annotated[float | Absent, "By power"] = ABSENT
    share: Annotated[float, "Of all the charge"]
    regular: Unlisted[bool]
    duty: Unlisted[float]
    cost: Unlisted[Amount]
    level: Unlisted[Amount]
    peak: Unlisted[Amount]


class EpisodeRow(Record):
    """A stretch in which the device keeps one routine."""

    start_s: float
    end_s: float
    kind: Annotated[str, "`E1`, `E2`…; like episodes share one"]
    role: Literal["off", "startup", "routine", "other"]
    may_be_sleep: Annotated[bool | Absent, "True where `off` may as well be a very deep sleep"] = ABSENT
    charge_c: float | None
    mean_current_a: float | None
    sleep_current_a: Annotated[float | None, "Where it rests. Null with no power, and during start-up"]
    energy_j: Annotated[float | Absent, "By power"] = ABSENT
    mean_power_w: Annotated[float | Absent, "By power"] = ABSENT
    sleep_power_w: Annotated[float | Absent | None, "By power"] = ABSENT
    cost: Unlisted[Amount]
    mean: Unlisted[Amount]
    floor: Unlisted[Amount]
    share: Unlisted[float]


class StartupRow(Record):
    """The opening stretch that is unlike the rest."""

    end_s: float
    charge_c: float | Absent = ABSENT
    energy_j: Annotated[float | Absent, "By power"] = ABSENT
    cost: Unlisted[Amount]
    share: Unlisted[float]


class RailRow(Record):
    """One rail's means."""

    current_a: float | None
    power_w: float | None
    sleep_current_a: Annotated[float | Absent | None, "With several rails"] = ABSENT
    share: Annotated[float | None, "Of the total, less what it passes on"]
    draw: Unlisted[Amount]
    feeds_others: Unlisted[bool]


class FindingRow(Record):
    """One departure from routine."""

    kind: str
    time_s: float
    time: str | None
    meter: Annotated[str | Absent, "With several rails"] = ABSENT
    notes: Unlisted[tuple[Note, ...]]
    unix_s: Unlisted[float | None]


class MarkerRow(Record):
    """The stretches of one label. The figures are those of one, on average."""

    label: str
    count: int
    start_s: Annotated[float, "Of the first"]
    duration_s: float
    charge_c: float | Absent = ABSENT
    energy_j: float | Absent = ABSENT
    operations: float | Absent = ABSENT
    current_a: float | Absent = ABSENT
    power_w: Annotated[float | Absent, "Where there is no current"] = ABSENT
    coverage: Annotated[float | Absent, "Where it has gaps"] = ABSENT
    energy_per_operation_j: float | Absent = ABSENT


class DigitalRow(Record):
    """The time for which the digital lines were in one state."""

    bits: Annotated[int, "Bit 0 is D0"]
    duration_s: float
    current_a: float | Absent = ABSENT
    power_w: Annotated[float | Absent, "By power"] = ABSENT
    draw: Unlisted[Amount]


class Between(Record):
    """The stretches between two log lines or marks, or the pulses of a digital line."""

    count: int
    duration_s: Annotated[float | None, "Of one, on average"]
    charge_c: Annotated[float | None, "Likewise"]
    max_charge_c: float | None
    energy_j: Annotated[float | Absent, "By power"] = ABSENT
    max_energy_j: Annotated[float | Absent, "By power"] = ABSENT
    worst_s: Annotated[float | None, "When the costliest begins"]
    subject: Unlisted[Note]
    cost: Unlisted[Amount]
    most: Unlisted[Amount]


class Breakdown(Record):
    """How sure the floor and the long-run average are."""

    mains: bool
    #: None for a steady load.
    floor: Amount | None
    floor_margin: float
    floor_share: float
    #: Whether that share holds other levels of the floor too.
    floor_steps: bool
    #: None where it would only repeat the mean, or the capture is too short.
    long_run: Amount | None
    long_run_margin_share: float


class Analysis(Answer):
    """With several rails the top level is their total, and has a current only if they share a voltage."""

    session: Annotated[str | None, "Null for a live window"]
    state: SessionState
    source: Annotated[dict[str, Any] | Absent, "How a file was read"] = ABSENT
    window_s: Annotated[float | Absent, "The live window that was asked for"] = ABSENT
    started_at: str | None
    samples: int
    duration_s: float
    coverage: Annotated[float, "The share of the time that has samples"]
    charge_c: float | None
    energy_j: float | None
    current_a: Spread | None
    voltage_v: Spread | None
    power_w: Spread | None
    long_run_current_a: Annotated[
        float | Absent | None, "The routine's. Null if the capture is too short"
    ] = ABSENT
    long_run_power_w: Annotated[float | Absent | None, "In its place, by power"] = ABSENT
    sleep_current_a: Annotated[
        float | None, "The routine's. Null for one steady level, or while it may be starting"
    ]
    sleep_power_w: Annotated[float | Absent, "By power"] = ABSENT
    episodes: Annotated[tuple[EpisodeRow, ...], "In time order. They tile the session"]
    activities: Annotated[tuple[ActivityRow, ...], "Of all episodes, the costliest first"]
    startup: StartupRow | Absent = ABSENT
    rails: Annotated[dict[str, RailRow], "By name, the largest first"]
    digest: Annotated[tuple[FindingRow, ...] | Absent, "What was unusual, the weightiest first"] = ABSENT
    markers: tuple[MarkerRow, ...] | Absent = ABSENT
    digital: Annotated[tuple[DigitalRow, ...] | Absent, "The costliest first"] = ABSENT
    between: Annotated[Between | Absent, "Where it was asked for"] = ABSENT
    budgets: Annotated[tuple[BudgetRow, ...] | Absent, "Those of the project that apply"] = ABSENT
    pending: Annotated[bool | Absent, "While the analysis is still running"] = ABSENT
    exit_code: Annotated[int | Absent | None, "Of the command after `record --`"] = ABSENT

    title: Unlisted[Note]
    #: The rails whose sum is the total, and those of them that have no samples.
    top_rails: Unlisted[tuple[str, ...]]
    empty_rails: Unlisted[tuple[str, ...]]
    #: Its value is None where the rails cannot be added up.
    mean: Unlisted[Amount]
    breakdown: Unlisted[Breakdown | None]
    #: Its readings cannot be true, so it has no figures. A caveat says why.
    is_spoiled: Unlisted[bool] = False
    #: These close the summary.
    remarks: Unlisted[tuple[Note, ...]] = ()
