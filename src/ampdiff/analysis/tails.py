"""Gives each wake its tail where that reaches the next one, as a large capacitor behind a meter's shunt makes it."""

import itertools
import math

import numpy as np

from ampdiff.analysis import tuning
from ampdiff.analysis.wakes import Indexes, sums
from ampdiff.core.blocks import Floats
from ampdiff.core.outline import Outline

#: A rest is read in this many slices, and the last is its floor. In fewer, a cycle of hum may seem only to fall.
_SLICES = 6


def with_tails(bins: Outline, first: Indexes, stop: Indexes) -> tuple[Indexes, Indexes, float]:
    """Give the bins at which the wakes then start and stop, and how much further the floor would have sunk."""
    if len(first) <= tuning.REPEATED:
        return first, stop, 0.0
    rests = first[1:] - stop[:-1]
    usual = int(np.median(rests))
    is_usual = (rests >= _SLICES) & (rests < tuning.SKIPPED_TURN * usual)
    # Longer rests show the floor itself.
    if is_usual.sum() < tuning.REPEATED or rests[is_usual].sum() < tuning.BEAT_SHARE * rests.sum():
        return first, stop, 0.0
    levels = _slices(bins, stop[:-1][is_usual], rests[is_usual])
    if not _fall_after_each_wake(levels):
        return first, stop, 0.0
    tails = np.minimum(np.append(rests, usual), usual) * (_SLICES - 1) // _SLICES
    stop = np.minimum(stop + tails, len(bins))
    # The capture opens in the tail of a wake that it missed.
    if 0 < (opening := first[0] - math.ceil(usual / _SLICES)) < usual:
        first, stop = np.append(0, first), np.append(opening, stop)
    return first, stop, _left_to_sink(levels.mean(axis=0))


def _slices(bins: Outline, heads: Indexes, lengths: Indexes) -> Floats:
    """Give a row for each rest: the means of its slices."""
    edges = [heads + lengths * number // _SLICES for number in range(_SLICES + 1)]
    means = [sums(bins["mean"], start, end) / (end - start) for start, end in itertools.pairwise(edges)]
    return np.column_stack(means)


def _fall_after_each_wake(levels: Floats) -> bool:
    """Say whether the rests fall all the way, from a height to which each wake lifts them again."""
    usual = np.median(levels, axis=0)
    if not 0 < usual[-1] * (1 + tuning.LEAST_SHIFT) < usual.mean():
        return False
    falls = -np.diff(levels, axis=1)
    errors = falls.std(axis=0, ddof=1) / math.sqrt(len(falls))
    never_rises = np.all(falls.mean(axis=0) > -tuning.TAIL_EVIDENCE * errors)
    # One spoilt slice, as beside a wake's edge, is no tail.
    goes_on = np.all((falls.mean(axis=0) > tuning.TAIL_EVIDENCE * errors)[:2])
    lifts = levels[1:, 0] - levels[:-1, -1]
    is_lifted = np.mean(lifts > (usual[0] - usual[-1]) / 2) >= tuning.PERIOD_FIT
    return bool(never_rises and goes_on and is_lifted)


def _left_to_sink(course: Floats) -> float:
    """Follow it on as an exponential, by Aitken's formula. It cannot sink below zero."""
    early, middle, late = course.reshape(3, -1).mean(axis=1)
    slowing = (early - middle) - (middle - late)
    limit = late - (middle - late) ** 2 / slowing if slowing > 0 else 0.0
    return float(np.clip(course[-1] - limit, 0, course[-1]))
