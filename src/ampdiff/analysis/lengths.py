"""How long a kind of wake lasts, more finely than its bins show, and without a faint tail."""

import numpy as np

from ampdiff.analysis import tuning
from ampdiff.analysis.profiles import pulse_share, without_strays
from ampdiff.analysis.survey import raw_samples
from ampdiff.analysis.wakes import Wakes
from ampdiff.core.blocks import Floats
from ampdiff.core.meter import Quantity
from ampdiff.core.outline import BIN, BIN_S
from ampdiff.core.trace import Trace

_EXEMPLARS = 5
#: A wake of more stored bins than this is timed well enough by them.
_EXEMPLAR_BINS = 400


def usual_length(
    wakes: Wakes, trace: Trace, quantity: Quantity, floor: float, bin_s: float
) -> tuple[float, float]:
    """Give the length of one occurrence, and the charge to add to its excess: from raw samples of a few."""
    lengths = wakes["end_s"] - wakes["start_s"]
    by_size = np.argsort(wakes["excess"])
    picks = np.unique(((np.arange(_EXEMPLARS) + 0.5) / _EXEMPLARS * len(wakes)).astype(int))
    exemplars = wakes[by_size[picks]]
    longest_s = _EXEMPLAR_BINS * max(bin_s, BIN_S)
    if lengths.mean() >= longest_s and len(wakes) >= tuning.REPEATED:
        ends_s = [_end_before_tail(wake, trace, quantity, floor) for wake in exemplars]
        kept = float(np.median((ends_s - exemplars["start_s"]) / (exemplars["end_s"] - exemplars["start_s"])))
        if kept < 0.5:
            exemplars["end_s"], lengths = ends_s, lengths * kept
    shapes = []
    if lengths.mean() < longest_s:
        looked_at = ((wake, _raw_shape(wake, trace, quantity, floor, bin_s)) for wake in exemplars)
        shapes = [(float(wake["excess"]), *shape) for wake, shape in looked_at if shape]
    if shapes:
        excess, lengths_s, beneath = np.transpose(shapes)
        # At their usual height, the length goes with the mean charge even where some last twice as long.
        duration_s = float(np.mean(wakes["excess"]) / np.median(excess / lengths_s))
        duration_s = float(np.clip(duration_s, lengths_s.min(), lengths_s.max()))
        hidden = float(np.median(beneath - floor * lengths_s)) if len(wakes) <= _EXEMPLARS else 0.0
        return duration_s, floor * duration_s + hidden
    # On average a wake touches one bin more than it fills, and it lasts at least its charge over its peak.
    shortest = float(np.mean(wakes["excess"] / np.maximum(wakes["peak"] - floor, 1e-15)))
    duration_s = min(max(float(lengths.mean()) - bin_s, shortest), float(lengths.mean()))
    return duration_s, floor * duration_s


def _end_before_tail(wake: Wakes, trace: Trace, quantity: Quantity, floor: float) -> float:
    """A faint tail dies away. A low last stage, such as a modem's idling, holds its level."""
    view = trace.window(float(wake["start_s"]), float(wake["end_s"]))
    bins = np.concatenate([np.empty(0, BIN), *view.outline(quantity)])
    above = bins["mean"] - floor
    if above.max(initial=0) <= 0:
        return float(wake["end_s"])
    last = np.flatnonzero(above >= tuning.EDGE_HEIGHT * _height(above, bins["covered_s"]))[-1]
    thirds = np.array_split(above[last + 1 :], 3)
    dies_away = len(thirds[-1]) and thirds[0].mean() > tuning.EPISODE_CONTRAST * thirds[-1].mean()
    return float(bins["start_s"][last] + bins["covered_s"][last] if dies_away else wake["end_s"])


def _height(above: Floats, seconds: Floats) -> float:
    """Give the height at which most of a wake's charge is drawn."""
    risen = np.maximum(above, 0) * seconds
    return float(risen @ above / risen.sum())


def _raw_shape(
    wake: Wakes, trace: Trace, quantity: Quantity, floor: float, bin_s: float
) -> tuple[float, float] | None:
    view = trace.window(float(wake["start_s"]) - bin_s, float(wake["end_s"]) + bin_s)
    if not view.has_samples or view.duration_s > 10 * _EXEMPLAR_BINS * max(bin_s, BIN_S):
        return None
    starts, seconds, samples = raw_samples(view, quantity)
    # A taller wake of another kind may ride on this one.
    above = np.minimum(np.nan_to_num(samples - floor), wake["peak"] - floor)
    risen = np.maximum(above, 0) * seconds
    if risen.sum() <= 0:
        return None
    height = _height(above, seconds)
    middles = starts + seconds / 2
    outside = above[(middles < wake["start_s"]) | (middles > wake["end_s"])]
    noise = (
        max(-2.0 * float(outside.min()), tuning.EDGE_NOISE * float(outside.max())) if len(outside) else 0.0
    )
    elapsed = np.cumsum(np.where(above > min(max(height * tuning.EDGE_HEIGHT, noise), height / 2), risen, 0))
    first, last = np.searchsorted(
        elapsed, elapsed[-1] * np.array([tuning.EDGE_CHARGE, 1 - tuning.EDGE_CHARGE])
    )
    first, stop = without_strays(np.append(0.0, elapsed), first, last + 1, pulse_share(wake, quantity))
    last = stop - 1
    duration_s = float(starts[last] + seconds[last] - starts[first])
    charge = float(above[first : last + 1] @ seconds[first : last + 1]) + floor * duration_s
    beneath = charge - float(wake["excess"])
    if last - first >= 2:
        # The wake fills only a part of its first and last sample.
        for edge, inner in ((first, first + 1), (last, last - 1)):
            unfilled_s = float(seconds[edge] * (1 - above[edge] / max(above[edge], above[inner])))
            duration_s, beneath = duration_s - unfilled_s, beneath - floor * unfilled_s
    # The samples only settle what the bins at the edges hid.
    hidden = abs(beneath - floor * duration_s) <= abs(floor) * (view.duration_s - duration_s)
    return duration_s, beneath if hidden else floor * duration_s
