"""Gives each wake its tail where that reaches the next one, as a large capacitor behind a meter's shunt makes it."""

import itertools
import math
from dataclasses import replace

import numpy as np

from ampdiff.analysis import tuning
from ampdiff.analysis.wakes import (
    Detection,
    Indexes,
    Mask,
    Wakes,
    as_mask,
    breaks_in,
    measure,
    stretches,
    sums,
)
from ampdiff.core.blocks import Floats
from ampdiff.core.outline import Outline

#: A rest is read in this many slices, and the last is its floor. In fewer, a cycle of hum may seem only to fall.
_SLICES = 6


def with_tails(bins: Outline, found: Detection) -> Detection:
    """Lengthen the costly wakes. The smaller ones between them then ride on their tails."""
    is_main = _are_main(found.wakes)
    main = found.wakes[is_main]
    if len(main) <= tuning.REPEATED:
        return found
    first = np.searchsorted(bins["start_s"], main["start_s"])
    stop = np.searchsorted(bins["start_s"], main["end_s"] - bins["covered_s"].min() / 2)
    breaks = np.flatnonzero(breaks_in(bins))
    ends = breaks[np.searchsorted(breaks, first, side="right")]
    rests = first[1:] - stop[:-1]
    usual = int(np.median(rests))
    is_usual = (rests >= _SLICES) & (rests < tuning.SKIPPED_TURN * usual) & (first[1:] < ends[:-1])
    # Longer rests show the floor itself, and wakes that overlap have none.
    if rests.min() < 0 or rests[is_usual].sum() <= tuning.BEAT_SHARE * rests.sum():
        return found
    levels = _slices(bins, found.quiet, stop[:-1][is_usual], rests[is_usual])
    if not _fall_after_each_wake(levels):
        return found
    is_followed = np.append(first[1:] < ends[:-1], False)
    lengths = np.where(is_followed, np.minimum(np.append(rests, usual), usual), usual)
    stop = np.maximum(np.minimum(stop + lengths * (_SLICES - 1) // _SLICES, ends), stop)
    # What an end or a gap left of a wake, or is no higher than a tail, may be a piece of one.
    is_piece = found.wakes["cut"] | (found.wakes["peak"] < tuning.EPISODE_CONTRAST * levels[:, 0].mean())
    tailed = _remeasured(bins, found, is_main, is_piece, *_with_openings(first, stop, breaks, usual))
    if not tailed.quiet.any():
        return found
    floor = max(float(bins["mean"][tailed.quiet].mean()), float(levels[:, -1].mean()))
    return Detection(tailed.wakes, tailed.quiet, max(floor - _limit(levels.mean(axis=0)), 0.0))


def with_overlaps(bins: Outline, rests: Mask, tailed: Detection) -> Detection:
    """The tails of unlike wakes overlap, so only the `rests` between them all show how far the floor would sink."""
    if (limit := _limit_of_rests(bins, rests)) is None:
        return tailed
    floor = float(bins["mean"][tailed.quiet].mean())
    return replace(tailed, left_to_sink=max(tailed.left_to_sink, floor - limit))


def _limit_of_rests(bins: Outline, quiet: Mask) -> float | None:
    """Give the level towards which the quiet stretches fall, or None if they do not."""
    first, stop = stretches(quiet)
    lengths = stop - first
    is_long = (lengths >= _SLICES) & ~breaks_in(bins)[first]
    if is_long.sum() < tuning.REPEATED:
        return None
    levels = _slices(bins, quiet, first[is_long], lengths[is_long])
    course = np.average(levels, axis=0, weights=lengths[is_long])
    thirds = levels.reshape(len(levels), 3, -1).mean(axis=2)
    falls = -np.diff(thirds, axis=1)
    goes_on = _are_sure(falls)
    # A floor that drifts down falls in every rest too, but no wake lifts it again.
    is_lifted = np.mean(thirds[1:, 0] - thirds[:-1, -1]) > falls.sum(axis=1).mean() / 2
    if not (goes_on and is_lifted and _is_a_tail(course)):
        return None
    # A step in mid-rest looks like a straight fall by thirds. Only a tail still falls at the very end.
    return _limit(course) if _are_sure(levels[:, -2] - levels[:, -1]) else float(course[-1])


def _is_a_tail(course: Floats) -> bool:
    """Say whether it falls far enough to matter, and ever more slowly. Past its crest, hum falls ever faster."""
    early, late = _falls_by_thirds(course)
    matters = 0 < course[-1] * (1 + tuning.LEAST_SHIFT) < course.mean()
    return bool(matters and early > late / (1 + tuning.WAKE_CONTRAST))


def _are_sure(falls: Floats) -> bool:
    """Say whether each column's mean stands clear above zero. A row is a rest."""
    errors = falls.std(axis=0, ddof=1) / math.sqrt(len(falls))
    return bool(np.all(falls.mean(axis=0) > tuning.TAIL_EVIDENCE * errors))


def _are_main(wakes: Wakes) -> Mask:
    """Mark the wakes that cost about as much as those that take most of the charge, or more."""
    excess = np.sort(wakes["excess"][wakes["excess"] > 0]).astype(np.float64)
    if not len(excess):
        return np.zeros(len(wakes), bool)
    usual = excess[np.searchsorted(np.cumsum(excess), excess.sum() / 2)]
    is_main: Mask = wakes["excess"] > usual / tuning.COSTLY_WAKE
    return is_main


def _slices(bins: Outline, quiet: Mask, heads: Indexes, lengths: Indexes) -> Floats:
    """Give a row for each rest that is quiet in all its slices: their means."""
    edges = [heads + lengths * number // _SLICES for number in range(_SLICES + 1)]
    totals, counts = (
        np.column_stack([sums(values, start, end) for start, end in itertools.pairwise(edges)])
        for values in (bins["mean"] * quiet, quiet * 1.0)
    )
    is_whole = (counts > 0).all(axis=1)
    return totals[is_whole] / counts[is_whole]


def _fall_after_each_wake(levels: Floats) -> bool:
    """Say whether the rests fall all the way, from a height to which each wake lifts them again."""
    if len(levels) < tuning.REPEATED:
        return False
    usual = np.median(levels, axis=0)
    falls = -np.diff(levels, axis=1)
    errors = falls.std(axis=0, ddof=1) / math.sqrt(len(falls))
    never_rises = np.all(falls.mean(axis=0) > -tuning.TAIL_EVIDENCE * errors)
    # One spoilt slice, as beside a wake's edge, is no tail.
    goes_on = _are_sure(falls[:, :2])
    lifts = levels[1:, 0] - levels[:-1, -1]
    is_lifted = np.mean(lifts > (usual[0] - usual[-1]) / 2) >= tuning.PERIOD_FIT
    return bool(never_rises and goes_on and is_lifted and _is_a_tail(usual))


def _with_openings(first: Indexes, stop: Indexes, breaks: Indexes, rest: int) -> tuple[Indexes, Indexes]:
    """Add the tails of wakes that were missed, in which the data opens."""
    following = np.append(first, breaks[-1])[np.searchsorted(first, breaks[:-1])]
    stops = np.minimum(following - math.ceil(rest / _SLICES), breaks[1:])
    is_free = ~as_mask(first, stop, breaks[-1])[breaks[:-1]]
    is_tail = is_free & (breaks[:-1] < stops) & (stops < breaks[:-1] + rest)
    return np.sort(np.append(first, breaks[:-1][is_tail])), np.sort(np.append(stop, stops[is_tail]))


def _remeasured(
    bins: Outline, found: Detection, is_main: Mask, is_piece: Mask, first: Indexes, stop: Indexes
) -> Detection:
    quiet = found.quiet & ~as_mask(first, stop, len(bins))
    hosts = measure(bins, first, stop, quiet)
    main = found.wakes[is_main]
    own = np.searchsorted(hosts["start_s"], main["start_s"])
    hosts["peak"][own] = main["peak"]
    others = found.wakes[~is_main]
    latest = np.maximum(np.searchsorted(hosts["start_s"], others["start_s"], side="right") - 1, 0)
    rides = (hosts["start_s"][latest] <= others["start_s"]) & (others["start_s"] < hosts["end_s"][latest])
    is_kept = ~(rides & is_piece[~is_main])
    others, latest, rides = others[is_kept], latest[is_kept], rides[is_kept]
    hosts["excess"] -= np.bincount(latest[rides], others["excess"][rides], len(hosts))
    wakes = np.concatenate([hosts, others])
    return Detection(wakes[np.argsort(wakes["start_s"], kind="stable")], quiet)


def _falls_by_thirds(course: Floats) -> tuple[float, float]:
    early, late = -np.diff(course.reshape(3, -1).mean(axis=1))
    return float(early), float(late)


def _limit(course: Floats) -> float:
    """Follow it on as an exponential, by Aitken's formula. It cannot sink below zero."""
    early, late = _falls_by_thirds(course)
    last = float(course.reshape(3, -1)[-1].mean())
    return max(last - late**2 / (early - late), 0.0) if early > late else 0.0
