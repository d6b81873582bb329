"""Takes mains hum out of an outline. Its troughs would pass for the floor, and its crests would hide small wakes."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ampdiff.analysis import tuning
from ampdiff.analysis.wakes import Indexes, bin_width
from ampdiff.core.blocks import FAST_INTERVAL_S, Floats
from ampdiff.core.outline import BIN_S, Outline

MAINS_HZ = (50, 60)
#: A rectifier's ripple shows only in fine bins.
_RIPPLE_HZ = (100, 120)
#: This holds whole cycles of each, and the grid's frequency does not drift within it.
BLOCK_S = 0.2
#: So many blocks, spread over the trace, stand for it.
_MOST_BLOCKS = 32
#: These are evenly spaced, and lie below most wakes.
_LOWER_PERCENTILES = (10, 35, 60)
#: Each round of a fit keeps the steps that the last one missed by less than so many usual steps.
_KEPT_STEPS = (2.5, 1.0, 0.5)
#: Bins of half a cycle show only one of a sine's two phases. This much doubt of each keeps the fit solvable.
RIDGE = 0.01
#: A jump spoils the medians of two blocks at most, so the floor there is the median of so many on either side.
_NEARBY_BLOCKS = 2
#: A crest lies within so many cycles of a trough, even where a wake hides the next one.
_JUMP_CYCLES = 2


def without_hum(bins: Outline) -> tuple[Outline, float]:
    """Give the bins with the hum taken from their means, and its amplitude: 0 if there is none."""
    calm, amplitude = _without_sine(bins)
    if amplitude and bin_width(bins) <= FAST_INTERVAL_S:
        # Hum and ripple may come together.
        calm, _ = _without_sine(calm)
    return calm, amplitude


def some_blocks(count: int, length: int) -> Indexes:
    heads = np.linspace(0, count - length, min(count // length, _MOST_BLOCKS)).astype(np.intp)
    return heads[:, None] + np.arange(length)


def phases_of(blocks: Outline, hz: float) -> Floats:
    angles = 2 * np.pi * hz * blocks["start_s"]
    return np.stack([np.cos(angles), np.sin(angles)], axis=-1)


def _without_sine(bins: Outline) -> tuple[Outline, float]:
    width_s = bin_width(bins)
    length = round(BLOCK_S / width_s)
    if length < round(BLOCK_S / BIN_S) or len(bins) < length:
        return bins, 0.0
    some = bins[some_blocks(len(bins), length)]
    hz = _hum_hz(some, MAINS_HZ if width_s > FAST_INTERVAL_S else MAINS_HZ + _RIPPLE_HZ)
    if hz is None:
        return bins, 0.0
    half_cycle = round(1 / (2 * hz * width_s))
    if _is_a_beat(some["mean"]) or _is_square(some, hz, half_cycle):
        return bins, 0.0
    heads = np.minimum(np.arange(0, len(bins), length), len(bins) - length)
    blocks = heads[:, None] + np.arange(length)
    hum = np.empty(len(bins))
    hum[blocks] = _fitted(bins[blocks], hz, half_cycle)
    calm = bins.copy()
    calm["mean"] -= hum
    amplitude = float(np.percentile(hum, 100 - tuning.LOW_PERCENTILE))
    calm["mean"] = _without_jumps(calm["mean"], blocks, half_cycle, amplitude)
    return calm, amplitude


def _hum_hz(blocks: Outline, choices_hz: tuple[int, ...]) -> int | None:
    # Wakes lie above the median, so the lower half holds only the troughs.
    middles = np.median(blocks["mean"], axis=1, keepdims=True)
    troughs = np.minimum(blocks["mean"] - middles, 0).astype(np.float64)
    share, hz = max((float(np.median(_share_at(hz, troughs, blocks["start_s"]))), hz) for hz in choices_hz)
    return hz if share > tuning.HUM_SHARE else None


def _share_at(hz: float, levels: Floats, times_s: Floats) -> Floats:
    """Give the share of each row's variance that a sine of this frequency explains."""
    centred = levels - levels.mean(axis=1, keepdims=True)
    power = 2 * np.abs(np.mean(centred * np.exp(2j * np.pi * hz * times_s), axis=1)) ** 2
    share: Floats = power / np.maximum(centred.var(axis=1), 1e-30)
    return share


def _is_a_beat(levels: Floats) -> bool:
    """Wakes that come at the mains' frequency leave troughs too, next to zero."""
    low, middle, high = np.median(np.percentile(levels, _LOWER_PERCENTILES, axis=1), axis=1)
    # Only hum takes the troughs far below zero.
    if -low * tuning.ROUTINE_SWING > high:
        return False
    return bool(high > tuning.DEEP_DIP * max(abs(low), middle - low))


def _is_square(blocks: Outline, hz: int, half_cycle: int) -> bool:
    """Taking a sine from a square beat leaves its flat parts steeper than they were."""
    eighth = half_cycle // 4
    if not eighth:
        return False
    calm = blocks["mean"] - _fitted(blocks, hz, half_cycle)
    return _usual_step(calm, eighth) > tuning.HUM_STEEPER * _usual_step(blocks["mean"], eighth)


def _usual_step(levels: Floats, lag: int) -> float:
    """Average the rows' median steps, so that a wild fit in a few of them shows."""
    return float(np.median(np.abs(levels[:, lag:] - levels[:, :-lag]), axis=1).mean())


def _fitted(blocks: Outline, hz: float, half_cycle: int) -> Floats:
    """Fit a sine to each row by trimmed least squares, which leaves out the edges of its wakes."""

    def steps_of(rows: Floats) -> Floats:
        # Over half a cycle hum goes from trough to crest, while a floor or a plateau stays where it is.
        return rows[:, half_cycle:] - rows[:, :-half_cycle]

    phases = phases_of(blocks, hz)
    terms = steps_of(phases)
    steps = steps_of(blocks["mean"].astype(np.float64))[..., None]
    # Hum may swell for a while, as when a hand nears the leads.
    usual_step = np.maximum(np.median(np.abs(steps)), np.median(np.abs(steps), axis=1, keepdims=True))
    weights = np.zeros((len(blocks), 2, 1))
    for most in _KEPT_STEPS:
        kept = (terms * (np.abs(steps - terms @ weights) < most * usual_step)).mT
        weights = np.linalg.solve(kept @ terms + RIDGE * np.eye(2), kept @ steps)
    sines: Floats = (phases @ weights)[..., 0]
    return sines


def _without_jumps(levels: Floats, blocks: Indexes, half_cycle: int, amplitude: float) -> Floats:
    """Level the cycles that a fit left where hum jumps within a block. Their troughs show them: no wake has one."""
    rest = _local_rest(levels, blocks)
    opposite = _around(levels, half_cycle)[:, [0, -1]]
    depths = np.minimum(rest, opposite.min(axis=1)) - levels
    usual_depth = float(np.median(depths[blocks].max(axis=1)))
    # A trough and its crest share what may be left.
    is_deep = depths > max(tuning.HUM_JUMP * usual_depth, tuning.HUM_LEFT * amplitude / 2)
    # A device's own dip, or the ringing after a wake, has no crest to match it.
    heights = opposite.T - rest
    has_crest = np.any((heights < tuning.HUM_JUMP * depths) & (depths < tuning.HUM_JUMP * heights), axis=0)
    depths[~(is_deep & has_crest)] = 0
    if not depths.any():
        return levels
    swings = _around(depths, 2 * _JUMP_CYCLES * half_cycle).max(axis=1)
    # A crest cancels against its trough, and a small wake does not.
    cancelled = np.maximum(rest, (levels + opposite.min(axis=1)) / 2)
    return np.where(np.abs(levels - rest) < tuning.HUM_JUMP * swings, cancelled, levels)


def _local_rest(levels: Floats, blocks: Indexes) -> Floats:
    """Give the level around each bin, but no more than the usual one, so that a plateau's dips are no troughs."""
    middles = np.median(levels[blocks], axis=1)
    nearby = np.median(_around(middles, _NEARBY_BLOCKS), axis=1)
    rest = np.empty(len(levels))
    rest[blocks] = np.minimum(nearby, np.median(middles))[:, None]
    return rest


def _around(values: Floats, reach: int) -> Floats:
    """Give a row for each value: itself, with so many neighbours on either side."""
    return sliding_window_view(np.pad(values, reach, mode="reflect"), 2 * reach + 1)
