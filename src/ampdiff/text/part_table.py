"""A comparison's total and its parts as a table, worded once for reports and the dashboard."""

from typing import NamedTuple

from ampdiff.answers.comparison import ChangeRow, Difference
from ampdiff.core.units import format_si
from ampdiff.text.topics.comparison import BASES, signed_percent

COLUMNS = ("Part", "Before", "After", "Change", "95% interval", "Verdict")
_NAMES = {
    "sleep_floor": "Sleep floor",
    "wake_rate": "Wake rate",
    "wake_charge": "Charge per wake",
    "new_activity": "New activity",
    "level": "Level",
    "startup": "Start-up",
}


class PartCells(NamedTuple):
    name: str
    before: str
    after: str
    change: str
    interval: str
    verdict: str


def named_parts(answer: Difference) -> list[tuple[str, ChangeRow]]:
    """List what was judged, and then each part that either side has."""
    parts = [(_NAMES[cause], part) for cause, part in answer.parts.items() if part.baseline or part.candidate]
    return [(BASES[answer.basis].capitalize(), answer), *parts]


def part_cells(name: str, part: ChangeRow) -> PartCells:
    def signed(value: float) -> str:
        text = format_si(value, part.unit, digits=3, noise=part.margin / 2)
        return f"+{text}" if value > 0 else text

    change = signed(part.change)
    if part.change_percent is not None:
        change = f"{change} ({signed_percent(part.change_percent)})"
    return PartCells(
        name=name,
        before=format_si(part.baseline, part.unit, digits=3),
        after=format_si(part.candidate, part.unit, digits=3),
        change=change,
        interval=f"{signed(part.change - part.margin)} to {signed(part.change + part.margin)}",
        verdict=part.verdict,
    )
