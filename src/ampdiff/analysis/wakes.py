"""The table of wakes, and how stretches of an outline are measured into it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ampdiff.analysis import tuning
from ampdiff.core.blocks import Floats
from ampdiff.core.outline import Outline

Mask = NDArray[np.bool_]
Indexes = NDArray[np.intp]

#: `excess` is the charge above the `floor` around it. A wake that is `cut` touches an end of the data, or a gap. One
#: that is `hidden` was not seen, and is inferred from its beat. Its `host` is the wake that hid it.
WAKE = np.dtype(
    [
        ("start_s", "f8"),
        ("end_s", "f8"),
        ("excess", "f4"),
        ("floor", "f4"),
        ("peak", "f4"),
        ("cut", "?"),
        ("hidden", "?"),
        ("host", "?"),
    ]
)
Wakes = NDArray[Any]

#: Two wakes have room for a bin of margin each, and one of floor.
_ROOM_BINS = 3


@dataclass(frozen=True)
class Detection:
    wakes: Wakes
    #: Per bin: whether it belongs to the floor.
    quiet: Mask
    #: How much further the floor would sink, where each wake's tail reaches the next.
    left_to_sink: float = 0.0


def bin_width(bins: Outline) -> float:
    return float(np.median(bins["covered_s"]))


def stretches(mask: Mask) -> tuple[Indexes, Indexes]:
    """Where each stretch of True starts and stops."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return edges[::2], edges[1::2]


def as_mask(first: Indexes, stop: Indexes, length: int) -> Mask:
    steps = np.bincount(first, minlength=length + 1) - np.bincount(stop, minlength=length + 1)
    return np.cumsum(steps[:-1]) > 0


def sums(values: Floats, first: Indexes, stop: Indexes) -> Floats:
    running = np.concatenate(([0.0], np.cumsum(values, dtype=np.float64)))
    return running[stop] - running[first]


def peaks_of(bins: Outline, first: Indexes, stop: Indexes) -> Floats:
    edges = np.column_stack((first, stop)).ravel()
    return np.maximum.reduceat(np.pad(bins["max"], (0, 1)), edges)[::2]


def breaks_in(bins: Outline) -> Mask:
    """Mark the bins' edges at which the data begins, begins again after a gap or another episode, and ends."""
    seconds = bins["covered_s"]
    ends = bins["start_s"] + seconds
    return np.concatenate(([True], bins["start_s"][1:] - ends[:-1] > seconds[:-1], [True]))


def measure(bins: Outline, first: Indexes, stop: Indexes, quiet: Mask) -> Wakes:
    seconds, charge = bins["covered_s"], bins["mean"] * bins["covered_s"]
    # A bin either side holds the edges that stayed under the threshold. It leaves the floor too.
    room = np.append(first, len(bins) + 1) - np.append(-1, stop) > _ROOM_BINS
    wide_first, wide_stop = first - room[:-1], stop + room[1:]
    if quiet.sum() > 2 * room.sum():
        quiet &= ~as_mask(wide_first, wide_stop, len(bins))
    else:
        wide_first, wide_stop = first, stop
    near = np.maximum(first - tuning.DRIFT_BINS // 2, 0), np.minimum(stop + tuning.DRIFT_BINS // 2, len(bins))
    floor = sums(charge * quiet, *near) / np.maximum(sums(seconds * quiet, *near), 1e-12)
    ends = bins["start_s"] + seconds
    wakes = np.zeros(len(first), WAKE)
    wakes["start_s"], wakes["end_s"] = bins["start_s"][first], ends[stop - 1]
    wakes["excess"] = sums(charge, wide_first, wide_stop) - floor * sums(seconds, wide_first, wide_stop)
    wakes["floor"] = floor
    wakes["peak"] = peaks_of(bins, first, stop)
    wakes["cut"] = sums(breaks_in(bins) * 1.0, first, stop + 1) > 0
    return wakes


def is_brief(wakes: Wakes, bin_s: float) -> Mask:
    """Too short to be a plateau, on which other wakes may ride."""
    brief: Mask = wakes["end_s"] - wakes["start_s"] < tuning.PLATEAU_BINS * bin_s
    return brief


def is_familiar(excess: Floats, ascending: Floats, factor: float) -> Mask:
    """Mark the charges that lie within `factor` of several of those in `ascending`."""
    return count_alike(excess, ascending, factor) >= tuning.REPEATED


def count_alike(excess: Floats, ascending: Floats, factor: float) -> Indexes:
    """Count, for each charge, those in `ascending` that lie within `factor` of it."""
    return np.searchsorted(ascending, excess * factor) - np.searchsorted(ascending, excess * (1 / factor))
