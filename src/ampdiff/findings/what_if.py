"""Changes a measured routine as the user supposes: a wake less often, gone or added, or another floor."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ampdiff.analysis.activity import Activity
from ampdiff.analysis.estimate import Estimate, total
from ampdiff.analysis.explanation import Explanation
from ampdiff.analysis.rails import combined
from ampdiff.core.errors import InputError
from ampdiff.core.meter import CHARGE_UNITS, UNITS
from ampdiff.core.units import format_duration, parse_duration, parse_quantity

_HINT = "Write it as 'A1 every 8s', 'A2 off', 'floor 2uA' or 'add 40mC every 24h'."
_FORMS = re.compile(
    r"(?P<name>A\d+)\s+(?:every\s+(?P<period>.+)|off)"
    r"|(?:sleep\s+)?floor\s+(?P<floor>.+)"
    r"|add\s+(?P<charge>.+?)\s+every\s+(?P<added_period>.+)",
    re.IGNORECASE,
)
_LONGEST_TEXT = 200
#: Episodes whose floors lie within this share of the routine's rest in the same way.
_SAME_FLOOR = 0.3


@dataclass(frozen=True)
class _Supposed:
    #: The new period of each activity that has one, by the identity of its wakes. None where it is gone.
    periods_s: dict[int, float | None]
    #: The routine's floor becomes this many times what it was.
    floor_factor: float
    added: float


def suppose(rails: Sequence[Explanation], texts: Sequence[str]) -> tuple[list[Explanation], bool]:
    """Give the rails as they would be, and whether a load of unknown peak was added."""
    supposed = _read(combined(rails), texts)
    changed = [_rail(rail, supposed) for rail in rails]
    first = changed[0]
    changed[0] = _adding(
        replace(first, others=[_adding(kind, supposed.added) for kind in first.others]), supposed.added
    )
    return changed, supposed.added > 0


def _read(whole: Explanation, texts: Sequence[str]) -> _Supposed:
    named = whole.named_activities
    periods_s: dict[int, float | None] = {}
    floor_factor = 1.0
    added = 0.0
    for text in texts:
        if not (form := _FORMS.fullmatch(text.strip()[:_LONGEST_TEXT])):
            raise InputError(f"{text[:_LONGEST_TEXT]!r} is not a what-if.", hint=_HINT, code="bad_arguments")
        if form["floor"]:
            if not (whole.sleep and whole.sleep.value > 0):
                raise InputError("This session shows no sleep floor to change.", hint="Record it asleep too.")
            floor_factor = parse_quantity(form["floor"], UNITS[whole.quantity]) / whole.sleep.value
        elif form["charge"]:
            added += parse_quantity(form["charge"], CHARGE_UNITS[whole.quantity]) / _period_s(
                form["added_period"], 0
            )
        elif (activity := named.get(form["name"].upper())) is None:
            hint = f"Its activities are {', '.join(named)}." if named else "It has no activities."
            raise InputError(
                f"This session has no activity {form['name']}.", hint=hint, code="unknown_activity"
            )
        else:
            periods_s[id(activity.wakes)] = (
                _period_s(form["period"], activity.duration_s) if form["period"] else None
            )
    return _Supposed(periods_s, floor_factor, added)


def _period_s(text: str, duration_s: float) -> float:
    period_s = parse_duration(text)
    if period_s <= duration_s:
        message = f"It cannot come every {text}, since it lasts {format_duration(duration_s)}."
        raise InputError(message, hint="Give a longer period.", code="bad_arguments")
    return period_s


def _rail(rail: Explanation, supposed: _Supposed) -> Explanation:
    def changed(kind: Explanation) -> Explanation:
        rests_alike = abs(kind.rest.value - rail.rest.value) <= _SAME_FLOOR * abs(rail.rest.value)
        return _kind(kind, supposed, supposed.floor_factor if rests_alike else 1.0)

    return replace(changed(rail), others=[changed(kind) for kind in rail.others])


def _kind(kind: Explanation, supposed: _Supposed, floor_factor: float) -> Explanation:
    stated = [each for each in kind.activities if id(each.wakes) in supposed.periods_s]
    if not stated:
        return replace(kind, mean=kind.mean.at(kind.mean.value + (floor_factor - 1) * kind.rest.value))
    kept: list[Activity] = [each for each in kind.activities if each not in stated]
    timed = [
        replace(each, rate=Estimate(each.turns_kept / period_s))
        for each in stated
        if (period_s := supposed.periods_s[id(each.wakes)])
    ]
    # A capture that was too short to show a period is long enough once that is stated.
    is_short = kind.too_short and any(not each.is_repeated for each in kept)
    return replace(
        kind,
        mean=total([kind.rest.scaled(floor_factor), *(each.load for each in [*kept, *timed])]),
        activities=[*kept, *timed],
        too_short=is_short,
        shortfalls=kind.shortfalls if is_short else (),
    )


def _adding(kind: Explanation, load: float) -> Explanation:
    return replace(kind, mean=kind.mean.at(kind.mean.value + load))
