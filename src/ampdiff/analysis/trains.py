"""Levels each train of brief pulses in a wake, such as a modem's pagings, so that it is one stage.

A pulse that is no wider than a cell is tall or low by where it falls, and the wakes' median may lose it altogether.
Only its charge and its beat are sure.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ampdiff.analysis import tuning
from ampdiff.analysis.wakes import Indexes, stretches, sums
from ampdiff.core.blocks import Floats


def without_trains(levels: Floats) -> Floats:
    """`levels` are the means of equal cells. Those of a train are given their mean."""
    base = _beneath_pulses(levels)
    first, stop = stretches(levels - base > np.maximum(np.abs(base), tuning.STAGE_CONTRAST * levels.mean()))
    charges = sums(levels - base, first, stop)
    even = levels.copy()
    done = 0
    for train in _trains(first, charges):
        begin, end = _extent(levels, base, first[train], stop[train])
        begin = max(begin, done)
        even[begin:end] = levels[begin:end].mean()
        done = end
    return even


def _beneath_pulses(levels: Floats) -> Floats:
    """Take a morphological opening, which keeps whatever is wider than a pulse."""
    width = max(round(tuning.TRAIN_PULSE_SHARE * len(levels)), tuning.PULSE_BINS) + 1
    lowest = sliding_window_view(np.pad(levels, width - 1), width).min(axis=1)
    base: Floats = sliding_window_view(lowest, width).max(axis=1)
    return base


def _trains(starts: Indexes, charges: Floats) -> list[slice]:
    """List the longest rows of pulses that keep one beat and one charge."""
    found = []
    first = 0
    while first + tuning.RIPPLE_CRESTS <= len(starts):
        stop = first + tuning.RIPPLE_CRESTS - 1
        while stop < len(starts) and _is_train(starts[first : stop + 1], charges[first : stop + 1]):
            stop += 1
        if stop - first >= tuning.RIPPLE_CRESTS:
            found.append(slice(first, stop))
            first = stop
        else:
            first += 1
    return found


def _is_train(starts: Indexes, charges: Floats) -> bool:
    # A cell is added, since where the pulses fall among the cells moves them by one.
    spacings = np.diff(starts) + 1
    return bool(
        spacings.max() <= tuning.RIPPLE_BEAT * spacings.min()
        and charges.max() <= tuning.RIPPLE_HEIGHT**2 * charges.min()
    )


def _extent(levels: Floats, base: Floats, first: Indexes, stop: Indexes) -> tuple[int, int]:
    """Take in the part of a cycle that lies at either end, as far as it rests where the train does."""
    pause = int(np.max(first[1:] - stop[:-1]))
    inside = slice(first[0], stop[-1])
    rest = np.median(base[inside])
    is_apart = np.abs(levels - rest) > tuning.STAGE_CONTRAST * (levels[inside].mean() - rest)
    before = np.append(is_apart[: first[0]][::-1][:pause], True).argmax()
    after = np.append(is_apart[stop[-1] :][:pause], True).argmax()
    return int(first[0] - before), int(stop[-1] + after)
