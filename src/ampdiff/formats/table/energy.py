"""Energy columns: running totals that reset, dip and glitch, and amounts for each interval."""

import numpy as np

from ampdiff.core.units import counted
from ampdiff.formats.capture import ambiguous
from ampdiff.formats.table.numbers import Doubles

#: How many readings a counter has to come back in.
_RECOVERY_ROWS = 1000
#: A counter that falls by less than this share has not been reset.
_DIP = 0.1
#: A glitch comes or goes with at least this share of its height in one step.
_AT_ONCE = 0.8
#: A rise this many times the others may not be energy at all.
_LEAP = 1000


def is_counter(values: Doubles, name: str, *, expected: bool) -> bool:
    """Judged by how often it falls. One that is `expected` to be a counter need only not contradict that."""
    steps = np.diff(values[~np.isnan(values)])
    rises, falls = int(np.count_nonzero(steps > 0)), int(np.count_nonzero(steps < 0))
    if (rises and falls * 3 <= rises) or (expected and falls < 3):
        return True
    if expected:
        raise ambiguous(
            f"{name} falls too often to be a running total of energy.",
            f"If it is a power, pass --column power={name} --unit power=W. Otherwise pass "
            f"--column energy={name} for an amount per row, or --column counter={name} for a total.",
        )
    if falls >= 10 and falls * 3 >= rises * 2:
        return False
    raise ambiguous(
        f"{name} could be a running total, or the energy of each interval.",
        f"Pass --column counter={name} for a total, or --column energy={name} for an amount per row.",
    )


def counter_steps(times: Doubles, totals: Doubles) -> tuple[Doubles, list[str]]:
    """The energy from each reading to the next: never negative, and NaN where it is unknown."""
    totals = totals.copy()
    glitches = _blank_glitches(totals)
    good = ~np.isnan(totals)
    kept_s, kept = times[good], totals[good]
    amounts = np.diff(kept)
    resets = np.flatnonzero(amounts < 0)
    with np.errstate(all="ignore"):
        rates = np.pad(amounts / np.diff(kept_s), 1)
    # What it shows after a reset was counted from zero, if that is in keeping with the rate on either side.
    likely = 2 * np.maximum(rates[resets], rates[resets + 2]) * np.diff(kept_s)[resets]
    fresh = kept[resets + 1]
    amounts[resets] = np.where((fresh > 0) & (fresh <= likely), fresh, np.nan)
    # The energy between two good readings is spread over the rows between them.
    pair = np.searchsorted(kept_s, times[:-1], "right") - 1
    inside = (pair >= 0) & (pair < len(amounts))
    steps = np.full(len(times) - 1, np.nan)
    steps[inside] = amounts[pair[inside]] * (np.diff(times)[inside] / np.diff(kept_s)[pair[inside]])
    warnings = []
    if glitches:
        warnings.append(
            f"The energy counter jumped and came back {counted(glitches, 'time')}: that was ignored."
        )
    if resets.size:
        warnings.append(
            f"The energy counter was reset {counted(resets.size, 'time')}, and counted on from there."
        )
    if share := _share_of_leap(amounts, rates[1:-1]):
        warnings.append(
            f"One step of the energy counter holds {share:.0%} of its energy. That was counted: if the meter "
            "was replaced or set there, analyze the parts before and after it."
        )
    return steps, warnings


def _share_of_leap(amounts: Doubles, rates: Doubles) -> float:
    """Of a step that dwarfs all others, or 0. It may as well be a device's one burst, so it is only reported."""
    rising = rates > 0
    amounts, rates = amounts[rising], rates[rising]
    if len(rates) < 4 or rates.max() < _LEAP * np.partition(rates, -2)[-2]:
        return 0.0
    return float(amounts[np.argmax(rates)] / amounts.sum())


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
        if not at_once and (length := _spike_length(values[max(top - _RECOVERY_ROWS, 0) : top + 2], usual)):
            totals[rows[top + 1 - length : top + 1]] = np.nan
        elif at_once or (back and fall < _DIP * abs(high)):
            resume = top + 1 + back
            totals[rows[top + 1 : resume]] = np.nan
        else:
            continue
        count += 1
    return count
