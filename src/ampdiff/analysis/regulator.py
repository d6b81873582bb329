"""Counts a regulator's pulses into the floor, where they are too large or too rare to be known but by their shape."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ampdiff.analysis import tuning
from ampdiff.analysis.activity import Activity, Setting
from ampdiff.analysis.survey import Survey, per_ampere, raw_samples, sample_interval
from ampdiff.analysis.wakes import Indexes, Mask, Wakes
from ampdiff.core.blocks import Floats
from ampdiff.core.meter import Quantity
from ampdiff.core.trace import Trace

#: So many of the small wakes are read, spread over their range of charge.
_MOST_LOOKS = 12
#: A pulse rises between this share of its height and the rest, and is over once that share of its charge is left.
_EDGE = 0.1
#: The level between two pulses is the median with so many intervals on either side.
_NEIGHBOURS = 2


def without_refresh(found: Survey, trace: Trace, quantity: Quantity) -> Survey:
    is_fast = trace.has_samples and sample_interval(trace, quantity) <= tuning.REFRESH_RISE_S / 2
    if not is_fast or found.end_s < trace.end_s:
        return found
    is_pulse = _pulses(found, trace, quantity)
    return _spread(found, is_pulse) if is_pulse.any() else found


def may_be_refresh(activities: Sequence[Activity], setting: Setting) -> Activity | None:
    """Find pulses that would add much to the floor, and whose shape does not show a processor at work."""
    trace, quantity = setting.trace, setting.quantity
    rise_s = max(tuning.REFRESH_BURST_S, tuning.SHAPELESS_SAMPLES * sample_interval(trace, quantity))
    for each in activities if trace.has_samples and quantity == "current_a" else ():
        is_small = each.charge <= tuning.PULSE_CHARGE_SPREAD * tuning.LARGEST_REFRESH_C
        matters = each.load.value > tuning.WAKE_CONTRAST * abs(setting.floor)
        if is_small and matters and each.count >= tuning.FEWEST_PULSES:
            middling = np.sort(each.wakes, order="excess")[len(each.wakes) // 2]
            if _is_needle(middling, setting.bin_s, trace, quantity, rise_s):
                return each
    return None


def _pulses(found: Survey, trace: Trace, quantity: Quantity) -> Mask:
    """Mark the wakes of a charge and a height at which nearly all that were read have a pulse's shape."""
    wakes = found.wakes
    most_charge = tuning.LARGEST_REFRESH_C * per_ampere(quantity)
    is_small = (wakes["excess"] > 0) & (wakes["excess"] <= tuning.KINDS_APART * most_charge)
    # The shape of one that rides on a wake does not show.
    small = np.sort(wakes[is_small & _are_alone(wakes) & ~wakes["cut"]], order="excess")
    looks = min(len(small), _MOST_LOOKS)
    read = small[((np.arange(looks) + 0.5) * len(small) // max(looks, 1)).astype(np.intp)]
    is_needle = [_is_needle(each, found.bin_s, trace, quantity, tuning.REFRESH_RISE_S) for each in read]
    needles = read[np.array(is_needle, bool)]
    is_plain = (
        len(needles) >= tuning.FEWEST_PULSES
        and np.median(needles["excess"]) <= most_charge
        and len(needles) >= tuning.BEAT_SHARE * _are_like(read, needles).sum()
    )
    if not is_plain:
        return np.zeros(len(wakes), bool)
    is_part = wakes["cut"] & (wakes["excess"] < needles["excess"].max())
    is_pulse: Mask = _are_like(wakes, needles) | is_part
    return is_pulse


def _are_alone(wakes: Wakes) -> Mask:
    is_alone: Mask = wakes["start_s"] >= np.maximum.accumulate(np.append(-np.inf, wakes["end_s"]))[:-1]
    return is_alone


def _are_like(wakes: Wakes, needles: Wakes) -> Mask:
    is_like = np.ones(len(wakes), bool)
    for figure in ("excess", "peak"):
        is_like &= wakes[figure] > needles[figure].min() / tuning.KINDS_APART
        is_like &= wakes[figure] < needles[figure].max() * tuning.KINDS_APART
    return is_like


def _is_needle(wake: Wakes, bin_s: float, trace: Trace, quantity: Quantity, rise_s: float) -> bool:
    """Say whether it leaps within `rise_s`, and is gone as soon or dies away as a capacitor's current does."""
    if wake["end_s"] - wake["start_s"] > tuning.BUMP_S:
        return False
    view = trace.window(float(wake["start_s"]) - bin_s, float(wake["end_s"]) + bin_s)
    starts_s, seconds, levels = raw_samples(view, quantity)
    above = np.nan_to_num(levels - wake["floor"])
    if above.max(initial=0) <= 0:
        return False
    height = float(above.max())
    begins = int(np.argmax(above > _EDGE * height))
    risen = int(np.argmax(above > (1 - _EDGE) * height))
    if starts_s[risen] - starts_s[begins] > rise_s:
        return False
    charge = np.cumsum(above[begins:] * seconds[begins:])
    ends = begins + int(np.argmax(charge >= (1 - _EDGE) * charge[-1]))
    length_s = starts_s[ends] + seconds[ends] - starts_s[begins]
    decay_s = charge[-1] / height
    shortest, longest = tuning.REFRESH_DECAYS
    return bool(length_s <= rise_s or shortest * decay_s < length_s < longest * decay_s)


def _spread(found: Survey, is_pulse: Mask) -> Survey:
    """Each pulse gives back what the sleep drew since the last, so its charge is spread over that sleep."""
    wakes, pulses = _parted(found.wakes, is_pulse)
    whole = pulses[~pulses["cut"]]
    if len(whole) < tuning.FEWEST_PULSES:
        return found
    # This clock stops during gaps, other episodes and wakes.
    tiles = found.tiles.copy()
    edges_s = np.append(0.0, np.cumsum(tiles["covered_s"]))
    awake_s = _seen_s(found, np.column_stack((wakes["start_s"], wakes["end_s"])).ravel())
    edges_s = _asleep_s(edges_s, awake_s)
    seen_s = _seen_s(found, whole["start_s"])
    times_s = _asleep_s(seen_s, awake_s)
    intervals_s = np.diff(times_s)
    # With a long wake between every two, they do not show what the sleep alone draws.
    if np.median(intervals_s) < tuning.BEAT_SHARE * np.median(np.diff(seen_s)):
        return found
    if not _fill_the_sleep(np.concatenate(([times_s[0]], intervals_s, [edges_s[-1] - times_s[-1]]))):
        return found
    charges = whole["excess"][1:].astype(np.float64)
    levels = charges / np.maximum(intervals_s, found.bin_s)
    # A wake may take a pulse's turn, which is no dip of the floor.
    calm = _running_median(levels)
    middles_s = (edges_s[:-1] + edges_s[1:]) / 2
    drawn = np.interp(middles_s, times_s[1:] - intervals_s / 2, calm)
    drawn *= charges.sum() / (drawn @ np.diff(np.clip(edges_s, times_s[0], times_s[-1])))
    tiles["charge"] += drawn * np.diff(edges_s)
    tiles["charge"] -= np.bincount(_tile_of(found, pulses["start_s"]), pulses["excess"], len(tiles))
    tiles["quiet_charge"] += drawn * tiles["quiet_s"]
    beneath = drawn[_tile_of(found, wakes["start_s"])]
    wakes["floor"] += beneath
    wakes["excess"] -= beneath * (wakes["end_s"] - wakes["start_s"]) * _are_alone(wakes)
    flicker = 2 * float(np.median(np.abs(np.diff(levels))))
    return replace(found, wakes=wakes, tiles=tiles, flicker=flicker, left_to_sink=0.0)


def _parted(every: Wakes, is_pulse: Mask) -> tuple[Wakes, Wakes]:
    """Give the wakes, with the pulses that rode on them, and the other pulses."""
    is_alone = _are_alone(every)
    hosts = np.maximum.accumulate(np.arange(len(every)) * is_alone)
    rides = is_pulse & ~is_alone
    every = every.copy()
    every["excess"] += np.bincount(hosts[rides], every["excess"][rides], len(every))
    return every[~is_pulse], every[is_pulse & is_alone]


def _fill_the_sleep(pauses_s: Floats) -> bool:
    """A regulator never pauses. Pulses that come for only a part of the time are something else."""
    return bool(np.all(pauses_s < tuning.STOPPED_PERIODS * _running_median(pauses_s)))


def _running_median(values: Floats) -> Floats:
    windows = sliding_window_view(np.pad(values, _NEIGHBOURS, "reflect"), 2 * _NEIGHBOURS + 1)
    medians: Floats = np.median(windows, axis=1)
    return medians


def _tile_of(found: Survey, times_s: Floats) -> Indexes:
    return np.maximum(np.searchsorted(found.tiles["start_s"], times_s, side="right") - 1, 0)


def _seen_s(found: Survey, times_s: Floats) -> Floats:
    """Give the time that the tiles cover up to each of these."""
    tiles, at = found.tiles, _tile_of(found, times_s)
    before_s = np.cumsum(tiles["covered_s"]) - tiles["covered_s"]
    seen_s: Floats = before_s[at] + np.minimum(times_s - tiles["start_s"][at], tiles["covered_s"][at])
    return seen_s


def _asleep_s(seen_s: Floats, awake_s: Floats) -> Floats:
    """Leave out the time in wakes, whose starts and ends take turns in `awake_s`."""
    edges_s = np.maximum.accumulate(np.append(0.0, awake_s))
    lost_s = np.cumsum(np.diff(edges_s, prepend=0.0) * (np.arange(len(edges_s)) % 2 == 0))
    asleep_s: Floats = seen_s - np.interp(seen_s, edges_s, lost_s)
    return asleep_s
