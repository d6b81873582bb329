"""Energy columns: running totals that reset, dip and glitch, and amounts for each interval."""

import re

import numpy as np

from ampdiff.core.units import counted
from ampdiff.formats.capture import argument, no_samples, too_large
from ampdiff.formats.questions import OUTLIERS, Need, ambiguous
from ampdiff.formats.table.clock import Ends
from ampdiff.formats.table.column import Column, often_falls, rises_and_falls
from ampdiff.formats.table.layout import Layout
from ampdiff.formats.table.numbers import Doubles
from ampdiff.formats.table.spill import Spill
from ampdiff.formats.table.timing import Timing

_TOTAL = re.compile(r"\b(total|cumulative|counter|accumulated)\b|zähler|累计")
#: A history is worked on in memory.
_MOST_ROWS = 20_000_000
#: How many readings a counter has to come back in.
_RECOVERY_ROWS = 1000
#: A counter that sinks by less than this share, and comes back, has not been reset.
_DIP = 0.1
#: Amounts may rise this many times in a row by chance.
_FEWEST_RISES = 8
#: A leap is also this many times the usual step.
_LARGE_STEP = 10
#: More leaps than this are how the device works.
_MOST_LEAPS = 3
#: A glitch comes or goes with at least this share of its height in one step.
_AT_ONCE = 0.8
#: Rises this many times as fast as the busiest other may not be energy at all.
_LEAP = 1000
#: Nor may a single one, from this factor on.
_LONE_LEAP = 100
#: So many jumps of that size are looked at. A counter with more is being reset.
_MOST_UNIT_CHANGES = 1000


def as_amounts(spill: Spill, layout: Layout, column: Column, timing: Timing) -> tuple[Spill, bool]:
    """Give rows that each hold the energy of their own interval, and whether they held a running total."""
    if spill.rows > _MOST_ROWS:
        raise too_large("The number of rows", f"{_MOST_ROWS:,} for an energy history")
    rows = spill.read(0, spill.rows)
    is_total = _holds_totals(layout, column, timing, rows["energy"])
    repeated = np.diff(rows["time"], append=np.inf) == 0
    if not is_total:
        has_own_interval = layout.dialect.counter is False or isinstance(timing.lengths, Ends)
        repeated &= (np.diff(rows["energy"], append=np.inf) == 0) & has_own_interval
        if repeated.any():
            layout.warnings.append(f"Left out {counted(repeated.sum(), 'row')} that the file holds twice.")
    rows = {name: values[~repeated] for name, values in rows.items()}
    if is_total:
        if np.count_nonzero(~np.isnan(rows["energy"])) < 2:
            raise no_samples("an energy counter needs two readings at different times")
        steps = _counter_steps(rows["time"], rows["energy"], layout)
        lengths = np.diff(rows["time"])
        rows = {name: values[:-1] for name, values in rows.items()} | {"energy": steps, "duration": lengths}
    amounts = Spill(spill.source)
    amounts.append(rows)
    return amounts, is_total


def _holds_totals(layout: Layout, column: Column, timing: Timing, values: Doubles) -> bool:
    """Judge by how often it falls. What the heading leads one to expect need only not be contradicted."""
    if (typed := layout.options.columns).keys() & {"counter", "energy"}:
        return "counter" in typed
    if layout.dialect.counter is False or re.search(r"\b(per|interval|delta|step)\b", column.words):
        return False
    name = argument(column.typed_name)
    kind = Need("--column", f"KIND={column.typed_name}", f"energy={column.typed_name}")
    if layout.dialect.counter or _TOTAL.search(column.words):
        if not often_falls(values):
            return True
        raise ambiguous(
            f"{name} falls too often to be a running total of energy.",
            f"If it is a power, pass --column power={name} --unit power=W. Otherwise pass "
            f"--column energy={name} for an amount per row, or --column counter={name} for a total.",
            kind,
        )
    rises, falls = rises_and_falls(values)
    # A row with a start and an end mostly holds what was used between them.
    if isinstance(timing.lengths, Ends) and (falls * 10 > rises or rises < _FEWEST_RISES):
        return False
    if rises and falls * 3 <= rises:
        return True
    if falls >= 10 and falls * 3 >= rises * 2:
        return False
    raise ambiguous(
        f"{name} could be a running total, or the energy of each interval.",
        f"Pass --column counter={name} for a total, or --column energy={name} for an amount per row.",
        kind,
    )


def _counter_steps(times: Doubles, totals: Doubles, layout: Layout) -> Doubles:
    """The energy from each reading to the next: never negative, and NaN where it is unknown."""
    totals = totals.copy()
    _check_one_unit(totals[~np.isnan(totals)])
    glitches = _blank_glitches(totals)
    good = ~np.isnan(totals)
    kept_s, kept = times[good], totals[good]
    amounts = np.diff(kept)
    resets = np.flatnonzero(amounts < 0)
    with np.errstate(all="ignore"):
        rates = np.pad(amounts / np.diff(kept_s), 1)
    layout.warnings += _settle_leaps(amounts, rates[1:-1], layout.options.units.get("outliers"))
    # What it shows after a reset was counted from zero, if that is in keeping with the rate on either side.
    likely = 2 * np.maximum(rates[resets], rates[resets + 2]) * np.diff(kept_s)[resets]
    fresh = kept[resets + 1]
    amounts[resets] = np.where((fresh > 0) & (fresh <= likely), fresh, np.nan)
    # The energy between two good readings is spread over the rows between them.
    pair = np.searchsorted(kept_s, times[:-1], "right")
    shares = np.diff(times) / np.diff(kept_s, prepend=np.nan, append=np.nan)[pair]
    steps: Doubles = np.pad(amounts, 1)[pair] * shares
    if glitches:
        layout.warnings.append(
            f"The energy counter jumped and came back {counted(glitches, 'time')}: that was ignored."
        )
    if resets.size:
        layout.warnings.append(
            f"The energy counter was reset or set back {counted(resets.size, 'time')}, and counted on from there."
        )
    return steps


def _check_one_unit(totals: Doubles) -> None:
    """Refuse a counter that goes on in Wh after kWh, or the reverse: its reading and its steps scale together."""
    rises = np.diff(totals)
    with np.errstate(all="ignore"):
        powers = np.round(np.log(totals[1:] / totals[:-1]) / np.log(_LEAP))
    for at in np.flatnonzero(np.abs(powers) == 1)[:_MOST_UNIT_CHANGES].tolist():
        near = rises[max(at - _RECOVERY_ROWS, 0) : at], rises[at + 1 : at + _RECOVERY_ROWS]
        before, after = (side[side > 0] for side in near)
        scale = _LEAP ** powers[at]
        if min(len(before), len(after)) < _FEWEST_RISES:
            continue
        counts_on = -1 <= (totals[at + 1] / scale - totals[at]) / np.median(before) <= _LARGE_STEP
        if counts_on and 1 / _LARGE_STEP < np.median(after) / np.median(before) / scale < _LARGE_STEP:
            raise ambiguous(
                f"After {counted(at + 1, 'reading')}, the energy counter and its steps change {_LEAP:,}-fold, as if"
                " its unit had changed.",
                "Convert one part to the other's unit, or save the two parts as files of their own.",
            )


def _settle_leaps(amounts: Doubles, rates: Doubles, outliers: str | None) -> list[str]:
    """A step that dwarfs all others may be a new meter, or a device's one burst. Only the user knows."""
    rising = np.flatnonzero(rates > 0)
    # At least three ordinary steps must be left to compare with.
    fastest = rising[np.argsort(-rates[rising])][: min(_MOST_LEAPS + 1, max(len(rising) - 2, 0))]
    factors = np.where(np.arange(len(fastest[1:])) == 0, _LONE_LEAP, _LEAP)
    cliffs = np.flatnonzero(rates[fastest[:-1]] >= factors * rates[fastest[1:]])
    if not cliffs.size:
        return []
    leaps = fastest[: cliffs[-1] + 1]
    # An ordinary step between two readings that came together is fast, and no leap.
    leaps = leaps[amounts[leaps] > _LARGE_STEP * np.median(amounts[rising])]
    if not leaps.size:
        return []
    share = amounts[leaps].sum() / amounts[rising].sum()
    found = (
        f"The energy counter leaps {counted(len(leaps), 'time')}, at over {_LONE_LEAP} times any other rate, "
        f"by {share:.0%} of its whole rise."
    )
    if outliers is None:
        raise ambiguous(
            found,
            "Pass --unit outliers=gap if the meter was replaced or set, or --unit outliers=keep if that was used.",
            OUTLIERS,
        )
    if outliers == "keep":
        return [f"{found} That was counted."]
    amounts[leaps] = np.nan
    return [f"{found} That is a gap."]


def _spike_length(values: Doubles, usual_rise: float) -> int:
    """How many readings before the last one, which falls, stood above the counter's true course."""
    below = np.flatnonzero(values[:-1] <= values[-1])
    if not below.size:
        return 0
    length, (base, first) = len(values) - 2 - int(below[-1]), values[below[-1] : below[-1] + 2]
    if length == 1:
        return int(base > 0)
    # From near zero, this is rather a day that began with its heaviest load, and then a reset.
    at_once = first - base >= _AT_ONCE * (values[-2] - values[-1])
    return length if at_once and base > 10 * usual_rise else 0


def _blank_glitches(totals: Doubles) -> int:
    """Set the readings of dips and spikes to NaN, and count those events."""
    rows = np.flatnonzero(~np.isnan(totals))
    values = totals[rows]
    count = resume = 0
    rises = np.diff(values)[np.diff(values) > 0]
    usual = float(np.median(rises)) if rises.size else 0.0
    if len(rises) > 2 and values[0] == 0 and rises[0] > _LEAP * usual:
        # A sensor that shows 0 until it has heard from the meter.
        count, resume = 1, int(np.argmax(values > 0))
        totals[rows[:resume]] = np.nan
    for top in np.flatnonzero(np.diff(values) < 0).tolist():
        if top < resume:
            continue
        high, ahead = values[top], values[top + 1 : top + 1 + _RECOVERY_ROWS]
        back = int(np.argmax(ahead >= high))
        fall = high - ahead[: back or 1].min()
        at_once = back and ahead[back] - ahead[back - 1] >= _AT_ONCE * fall
        # One that fell in a single step, and counted on from there, was set back.
        sank = back and fall < _DIP * abs(high) and ahead[0] > ahead[:back].min()
        if not at_once and (length := _spike_length(values[max(top - _RECOVERY_ROWS, 0) : top + 2], usual)):
            totals[rows[top + 1 - length : top + 1]] = np.nan
        elif at_once or sank:
            resume = top + 1 + back
            totals[rows[top + 1 : resume]] = np.nan
        else:
            continue
        count += 1
    return count
