"""Measures mains hum in bins fine enough to follow it, where its troughs would pass for the floor."""

import numpy as np

from ampdiff.analysis import tuning
from ampdiff.core.blocks import FAST_INTERVAL_S, Floats
from ampdiff.core.outline import Outline

_MAINS_HZ = (50, 60)
#: This holds whole cycles of both, and the grid's frequency does not drift within it.
_BLOCK_S = 0.2
#: So many blocks, spread over the trace, stand for it.
_MOST_BLOCKS = 32
#: These are evenly spaced, and lie below most wakes.
_LOWER_PERCENTILES = (10, 35, 60)


def hum_amplitude(bins: Outline) -> float:
    """Give how far the hum reaches below the floor, or 0 if there is none."""
    bin_s = float(np.median(bins["covered_s"]))
    length = round(_BLOCK_S / bin_s)
    if bin_s > FAST_INTERVAL_S or len(bins) < length:
        return 0.0
    count = min(len(bins) // length, _MOST_BLOCKS)
    heads = np.linspace(0, len(bins) - length, count).astype(np.intp)
    blocks = bins[heads[:, None] + np.arange(length)]
    if _is_tail(blocks["mean"]):
        return 0.0
    # Wakes lie above the median, so the lower half holds only the troughs.
    middles = np.median(blocks["mean"], axis=1, keepdims=True)
    troughs = np.minimum(blocks["mean"] - middles, 0).astype(np.float64)
    share = max(float(np.median(_share_at(hz, troughs, blocks["start_s"]))) for hz in _MAINS_HZ)
    return -float(np.median(troughs.min(axis=1))) if share > tuning.HUM_SHARE else 0.0


def _is_tail(levels: Floats) -> bool:
    """The tails of wakes that come at the mains' frequency have troughs too, but rise ever more steeply from them."""
    low, middle, high = np.median(np.percentile(levels, _LOWER_PERCENTILES, axis=1), axis=1)
    return bool(high - middle > tuning.HUM_SKEW * (middle - low))


def _share_at(hz: float, levels: Floats, times_s: Floats) -> Floats:
    """Give the share of each row's variance that a sine of this frequency explains."""
    centred = levels - levels.mean(axis=1, keepdims=True)
    power = 2 * np.abs(np.mean(centred * np.exp(2j * np.pi * hz * times_s), axis=1)) ** 2
    share: Floats = power / np.maximum(centred.var(axis=1), 1e-30)
    return share
