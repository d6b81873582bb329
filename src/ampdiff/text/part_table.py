"""A comparison's total and its parts as a table, worded once for reports and the dashboard."""

from typing import NamedTuple

from ampdiff.answers.comparison import ChangeRow, Difference
from ampdiff.core.units import change_figures, format_si
from ampdiff.text.topics.comparison import BASES, format_sides, signed_percent

COLUMNS = ("Part", "Before", "After", "Change", "95% interval", "Verdict")
_NAMES = {
    "sleep_floor": "Sleep floor",
    "wake_rate": "Wake rate",
    "wake_charge": "Charge per wake",
    "new_activity": "New activity",
    "level": "Level",
    "startup": "Start-up",
}
_MEAN_BASES = ("mean_current_a", "mean_power_w")


class PartCells(NamedTuple):
    name: str
    before: str
    after: str
    change: str
    interval: str
    verdict: str


def named_parts(answer: Difference) -> list[tuple[str, ChangeRow]]:
    """List what was judged, and then each part that either side has. False readings have no row."""
    if answer.is_spoiled:
        return []
    parts = [(_NAMES[cause], part) for cause, part in answer.parts.items() if part.baseline or part.candidate]
    if answer.basis not in _MEAN_BASES:
        # A start-up, a lone wake or marked work that was judged is the first row already.
        judged = (answer.baseline, answer.candidate)
        parts = [(name, part) for name, part in parts if (part.baseline, part.candidate) != judged]
    name = BASES[answer.basis].capitalize()
    if "startup" in answer.parts and answer.basis in _MEAN_BASES:
        name = f"{name} after start-up"
    return [(name, answer), *parts]


def part_cells(name: str, part: ChangeRow) -> PartCells:
    """What the verdict's sentence says too has the same digits here."""
    before, after = (format_si(value, part.unit, digits=3) for value in (part.baseline, part.candidate))
    if isinstance(part, Difference):
        before, after = format_sides(part.baseline, part.candidate, part.margin, part.unit)
    change, low, high = _change_and_ends(part)
    if part.change_percent is not None:
        change = f"{change} ({signed_percent(part.change_percent)})"
    return PartCells(name, before, after, change, f"{low} to {high}", part.verdict)


def _change_and_ends(part: ChangeRow) -> list[str]:
    if abs(part.change) > part.margin:
        *figures, unit = change_figures(part.change, part.margin, part.unit)
        return [f"{figure} {unit}" for figure in figures]
    # A change that is lost in its interval cannot set the prefix for the ends.
    values = (part.change, part.change - part.margin, part.change + part.margin)
    return [_signed(value, part) for value in values]


def _signed(value: float, part: ChangeRow) -> str:
    text = format_si(value, part.unit, digits=3, noise=part.margin / 2)
    return f"+{text}" if value > 0 else text
