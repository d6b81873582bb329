"""When a device changed its ways: start-up, and lasting steps in the floor or in a wake's period."""

import itertools
import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ampdiff.analysis import tuning
from ampdiff.analysis.estimate import batch_means, is_within
from ampdiff.analysis.kinds import keeps_time
from ampdiff.analysis.survey import Tiles
from ampdiff.analysis.wakes import Wakes
from ampdiff.core.blocks import Floats

_SCAN_BLOCKS = 256
#: A level is the median of this many blocks.
_SIDE = 5
#: Only the costliest kinds of wake are searched for a change of period.
_MAIN_KINDS = 3


@dataclass(frozen=True)
class Step:
    time_s: float
    before: float
    after: float


def steps(
    times_s: Floats,
    values: Floats,
    weights: Floats,
    *,
    least: float,
    resolution: float,
    blocks: int = _SCAN_BLOCKS,
) -> list[Step]:
    """Sudden, lasting changes of at least the fraction `least`, well clear of the noise."""
    if len(values) < 4 * _SIDE:
        return []
    means, _ = batch_means(values, weights, blocks)
    edges = np.append(np.unique(np.arange(blocks) * len(values) // blocks), len(values))
    windows = sliding_window_view(means, _SIDE)
    levels, spreads = np.median(windows, axis=1), np.median(np.abs(np.diff(windows, axis=1)), axis=1)
    before, after = levels[:-_SIDE], levels[_SIDE:]
    size = np.abs(after - before)
    # A slope shows on both sides, and is no step.
    calmer, rougher = np.sort([spreads[:-_SIDE], spreads[_SIDE:]], axis=0)
    noise = np.maximum(np.maximum(calmer, rougher / 2), np.median(np.abs(np.diff(means))))
    needed = np.maximum(
        least * np.minimum(np.abs(before), np.abs(after)),
        np.maximum(tuning.STEP_NOISE * noise, 2 * resolution),
    )
    size[size <= needed] = 0
    found = []
    while size.any():
        at = int(size.argmax())
        size[max(at - _SIDE, 0) : at + _SIDE + 1] = 0
        near = slice(edges[at], edges[at + 2 * _SIDE])
        low, high = sorted((before[at], after[at]))
        leaning = (np.clip(values[near], low, high) - (low + high) / 2) * np.sign(after[at] - before[at])
        index = min(near.start + int(np.cumsum(leaning).argmin()) + 1, len(values) - 1)
        found.append(Step(float(times_s[index]), float(before[at]), float(after[at])))
    return sorted(found, key=lambda step: step.time_s)


def floor_series(tiles: Tiles) -> tuple[Floats, Floats, Floats]:
    """When the floor was seen, its level then, and for how long."""
    quiet = tiles[tiles["quiet_s"] > 0]
    return quiet["start_s"], quiet["quiet_charge"] / quiet["quiet_s"], quiet["quiet_s"]


def lasting_steps(found: list[Step], tiles: Tiles) -> list[Step]:
    """Leave out small steps that ebb away again, as the ends of wakes' tails do."""
    times_s, levels, _ = floor_series(tiles)
    stretches = np.split(levels, np.searchsorted(times_s, [step.time_s for step in found]))
    kept = np.diff([np.median(each) if len(each) else np.nan for each in stretches])
    sizes = np.array([step.after - step.before for step in found])
    is_small = np.array([is_within(tuning.NEW_FLOOR, step.before, step.after) for step in found], bool)
    ebbs = is_small & (np.abs(kept) * tuning.ROUTINE_SWING < np.abs(sizes))
    if ebbs.sum() > 1:
        # The capture may end before the last one has.
        is_alike = math.isclose(sizes[-1], np.median(sizes[ebbs]), rel_tol=tuning.RETRY_PEAK)
        held = np.median([len(each) for each in itertools.compress(stretches[1:], ebbs)])
        ebbs[-1] |= is_alike and len(stretches[-1]) < held / 2
    return list(itertools.compress(found, ~ebbs))


def steps_of_floor(tiles: Tiles, resolution: float) -> list[Step]:
    """Small steps are sought in blocks that hold several of a regulator's pulses, or one more would pass for one."""
    times_s, levels, seconds = floor_series(tiles)
    blocks = int(np.clip(2 * tuning.PULSE_HZ * seconds.sum(), 8 * _SIDE, _SCAN_BLOCKS))
    large = steps(times_s, levels, seconds, least=tuning.ROUTINE_SWING, resolution=resolution)
    found = steps(times_s, levels, seconds, least=tuning.LEAST_SHIFT, resolution=resolution, blocks=blocks)
    if not large:
        return found
    small = [step for step in found if is_within(1 + tuning.ROUTINE_SWING, step.before, step.after)]
    return sorted([*large, *small], key=lambda step: step.time_s)


def period_steps(wakes: Wakes, bin_s: float) -> list[Step]:
    intervals = np.diff(wakes["start_s"])
    found = steps(
        wakes["start_s"][:-1],
        intervals,
        np.ones(len(intervals)),
        least=tuning.LEAST_PERIOD_SHIFT,
        resolution=bin_s,
    )
    return [step for step in found if _is_periodic_around(wakes["start_s"], step)]


def _is_periodic_around(starts_s: Floats, step: Step) -> bool:
    """Wakes that come by chance have runs of short and long intervals, but no period either side."""
    at, intervals = int(np.searchsorted(starts_s, step.time_s)), np.diff(starts_s)
    sides = (intervals[max(at - _SIDE, 0) : at], intervals[at : at + _SIDE])
    return all(
        len(side) and np.median(np.abs(side / np.median(side) - 1)) < tuning.STEADY_PERIOD for side in sides
    )


def _began_faster(starts_s: Floats, found: list[Step]) -> bool:
    """A device starts on a faster beat. One that was slower for a while only lost some turns, as to retries."""
    later_s = np.median(np.diff(starts_s[starts_s >= found[-1].time_s]))
    return bool(found[0].before * (1 + tuning.LEAST_PERIOD_SHIFT) < later_s)


def startup_end(kinds: list[Wakes], start_s: float, end_s: float, bin_s: float, charge: float) -> float:
    """Where the device settles into what it does for the rest of the trace; `start_s` if it always had."""
    limit_s = start_s + min((end_s - start_s) * tuning.BRIEF_STARTUP_TIME, tuning.LONGEST_STARTUP_S)
    early = [
        kind for kind in kinds if kind["start_s"][-1] < limit_s and kind["end_s"][-1] < (start_s + end_s) / 2
    ]
    lasting = [kind for kind in kinds if kind["start_s"][-1] >= limit_s]
    changes: list[Step] = []
    for kind in lasting[:_MAIN_KINDS]:
        found = period_steps(kind, bin_s)
        if found and found[-1].time_s < limit_s and _began_faster(kind["start_s"], found):
            changes += found
    settled_s = max((step.time_s for step in changes), default=start_s)
    repeated = [kind["start_s"] for kind in lasting if len(kind) >= tuning.REPEATED]
    routine_s = min((float(starts_s[0]) for starts_s in repeated), default=start_s)
    underway_s = float(repeated[0][tuning.REPEATED - 1]) if repeated else end_s
    for kind in sorted(early, key=lambda kind: float(kind["start_s"][0])):
        # With nothing after it, a tall wake may be the very thing that was captured.
        minor = kind["excess"].sum() < charge * tuning.BRIEF_STARTUP_CHARGE
        # Retries that happened to come early are spread among the routine's wakes, at no set time.
        is_spread = kind["start_s"][-1] > max(underway_s, settled_s) and not keeps_time(kind["start_s"])
        if (
            (lasting or minor)
            and not is_spread
            and kind["start_s"][0] <= max(routine_s, settled_s + 2 * bin_s)
        ):
            settled_s = max(settled_s, float(kind["end_s"].max()))
    return settled_s
