"""Counts a regulator's pulses into the floor, where they are too large or too rare to be known but by their shape."""

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ampdiff.analysis import tuning
from ampdiff.analysis.survey import Survey, per_ampere, raw_samples, sample_interval
from ampdiff.analysis.wakes import Mask, Wakes
from ampdiff.core.meter import Quantity
from ampdiff.core.trace import Trace

#: So many of the small wakes are read, spread over their range of charge.
_MOST_LOOKS = 12
#: A pulse has begun at this share of its height, and is over once that share of its charge is left.
_EDGE = 0.1
#: The level between two pulses is the median with so many intervals on either side.
_NEIGHBOURS = 2


def without_refresh(found: Survey, trace: Trace, quantity: Quantity) -> Survey:
    if not trace.has_samples or sample_interval(trace, quantity) > tuning.REFRESH_RISE_S / 2:
        return found
    is_pulse = _pulses(found, trace, quantity)
    if not is_pulse.any() or found.end_s < trace.end_s:
        return found
    return replace(_spread(found, found.wakes[is_pulse]), wakes=found.wakes[~is_pulse])


def _pulses(found: Survey, trace: Trace, quantity: Quantity) -> Mask:
    """Mark the wakes of a charge at which all that were read have a pulse's shape."""
    wakes = found.wakes
    is_small = (wakes["excess"] > 0) & (wakes["excess"] <= tuning.LARGEST_REFRESH_C * per_ampere(quantity))
    small = np.sort(wakes[is_small & ~wakes["cut"]], order="excess")
    looks = min(len(small), _MOST_LOOKS)
    read = small[((np.arange(looks) + 0.5) * len(small) // max(looks, 1)).astype(np.intp)]
    is_needle = np.array([_is_needle(wake, found.bin_s, trace, quantity) for wake in read], bool)
    if is_needle.sum() < tuning.FEWEST_PULSES:
        return np.zeros(len(wakes), bool)
    least = read["excess"][is_needle].min() / tuning.KINDS_APART
    most = read["excess"][is_needle].max() * tuning.KINDS_APART
    others = read["excess"][~is_needle]
    is_one_kind = not np.any((least < others) & (others < most))
    is_pulse: Mask = is_one_kind & ((least < wakes["excess"]) | wakes["cut"]) & (wakes["excess"] < most)
    return is_pulse


def _is_needle(wake: Wakes, bin_s: float, trace: Trace, quantity: Quantity) -> bool:
    """Say whether it leaps at once, and is gone at once or dies away as a capacitor's current does."""
    view = trace.window(float(wake["start_s"]) - bin_s, float(wake["end_s"]) + bin_s)
    if view.duration_s > tuning.BUMP_S:
        return False
    starts_s, seconds, levels = raw_samples(view, quantity)
    above = np.nan_to_num(levels - wake["floor"])
    top = int(above.argmax())
    begins = int(np.argmax(above > _EDGE * above[top]))
    if above[top] <= 0 or starts_s[top] - starts_s[begins] > tuning.REFRESH_RISE_S:
        return False
    charge = np.cumsum(above[begins:] * seconds[begins:])
    ends = begins + int(np.argmax(charge >= (1 - _EDGE) * charge[-1]))
    length_s = starts_s[ends] + seconds[ends] - starts_s[begins]
    decay_s = charge[-1] / above[top]
    shortest, longest = tuning.REFRESH_DECAYS
    return bool(length_s <= tuning.REFRESH_RISE_S or shortest * decay_s < length_s < longest * decay_s)


def _spread(found: Survey, pulses: Wakes) -> Survey:
    """Each pulse gives back what the sleep drew since the last, so its charge is spread over that time."""
    tiles = found.tiles.copy()
    owners = np.searchsorted(tiles["start_s"], pulses["start_s"], side="right") - 1
    tiles["charge"] -= np.bincount(owners, pulses["excess"], len(tiles))
    # This clock stops during gaps and other episodes.
    edges_s = np.append(0.0, np.cumsum(tiles["covered_s"]))
    within_s = np.minimum(pulses["start_s"] - tiles["start_s"][owners], tiles["covered_s"][owners])
    times_s = (edges_s[owners] + within_s)[~pulses["cut"]]
    charges = pulses["excess"][~pulses["cut"]][1:].astype(np.float64)
    levels = charges / np.diff(times_s)
    # A wake may take a pulse's turn, which is no dip of the floor.
    calm = np.median(sliding_window_view(np.pad(levels, _NEIGHBOURS, "reflect"), 2 * _NEIGHBOURS + 1), axis=1)
    drawn = np.append(0.0, np.cumsum(calm * np.diff(times_s)))
    before_s, after_s = np.minimum(edges_s - times_s[0], 0), np.maximum(edges_s - times_s[-1], 0)
    drawn_by_edges = np.interp(edges_s, times_s, drawn) + calm[0] * before_s + calm[-1] * after_s
    spread = np.diff(drawn_by_edges) * charges.sum() / drawn[-1]
    tiles["charge"] += spread
    tiles["quiet_charge"] += spread * tiles["quiet_s"] / tiles["covered_s"]
    flicker = 2 * float(np.median(np.abs(np.diff(levels))))
    return replace(found, tiles=tiles, flicker=flicker, left_to_sink=0.0)
