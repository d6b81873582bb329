"""One pass over a trace, in bounded memory: every wake, and the floor through time."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ampdiff.analysis import tuning
from ampdiff.analysis.detect import detect
from ampdiff.analysis.hum import without_hum
from ampdiff.analysis.hum_in_step import bias_in_step, humming_rests
from ampdiff.analysis.tails import with_overlaps, with_tails
from ampdiff.analysis.threshold import Sensitivity
from ampdiff.analysis.wakes import WAKE, Detection, Mask, Wakes, bin_width
from ampdiff.core.blocks import FAST_INTERVAL_S, Floats, durations, times, values
from ampdiff.core.meter import Quantity
from ampdiff.core.outline import BIN, BIN_S, Outline, block_outline, coarsen, merge_bins
from ampdiff.core.stats import Stats
from ampdiff.core.trace import Trace

#: A slice of time: its charge, and the part of both that belongs to the floor.
TILE = np.dtype([(name, "f8") for name in ("start_s", "covered_s", "charge", "quiet_s", "quiet_charge")])
Tiles = NDArray[Any]

MOST_WAKES = 2_000_000
_TILES = 16_384
_PAGE_BINS = 200_000
#: Where the outline is too coarse, so many raw samples are read into so many bins: for all of a trace, and else
#: for its first part.
_WHOLE_SAMPLES = 30_000_000
_PART_SAMPLES = 6_000_000
_FINE_BINS = 300_000
_TYPICAL_V = 3.0
#: A closer look takes bins this many times as fine, or at least that many, which still part Bluetooth's events.
_ZOOM = 50
_LEAST_ZOOM = 10
#: Readings are rounded to a step if so many of the lowest values lie on it, to within that share of it.
_ON_STEP_VALUES = 5
_ON_STEP = 0.02


@dataclass(frozen=True)
class Survey:
    wakes: Wakes
    tiles: Tiles
    bin_s: float
    #: Wakes are listed up to here: the trace's end, unless they are too many.
    end_s: float
    #: Whether what passed for floor is itself full of wakes, closer together than a bin.
    crowded: bool
    #: Whether it may be. Only a closer look can tell.
    suspect: bool
    #: How far the floor may be off, where the wakes keep step with hum.
    hum_bias: float
    #: How much further it would sink, where each wake's tail reaches the next.
    left_to_sink: float
    #: How far it seems to step by chance, where a regulator's rare pulses carry it.
    flicker: float = 0.0

    @property
    def floor_bias(self) -> float:
        """Give both as a standard error. The true floor may lie anywhere within the second."""
        return math.hypot(self.hum_bias, self.left_to_sink / math.sqrt(3))


def resolution(trace: Trace, quantity: Quantity) -> float:
    """The finest step that the meter shows in a quantity, or 0 if unknown."""
    info = trace.info
    if quantity == "current_a":
        return info.resolution_a or 0.0
    volts = trace.stats("voltage_v")
    return info.resolution_w or ((info.resolution_a or 0.0) * abs(volts.mean) if volts else 0.0)


def per_ampere(quantity: Quantity) -> float:
    """Give the factor that turns a threshold in amperes into one in this quantity."""
    return 1.0 if quantity == "current_a" else _TYPICAL_V


def sample_interval(trace: Trace, quantity: Quantity) -> float:
    """The mean time from one sample to the next, or 0 if there are none."""
    stats = trace.stats(quantity)
    return stats.covered_s / max(stats.samples, 1)


def raw_samples(view: Trace, quantity: Quantity) -> tuple[Floats, Floats, Floats]:
    """The start, length and value of every sample in a short view."""
    columns = [
        (times(block), durations(block), samples)
        for block in view.blocks()
        if (samples := values(block, quantity, mains=view.info.mains)) is not None
    ]
    starts_s, seconds, levels = np.concatenate([np.empty((3, 0)), *columns], axis=1)
    return starts_s, seconds, levels


def _evident_step(stats: Stats) -> float:
    """The step that the readings of a file are rounded to, where they show it; else 0."""
    lowest = stats.levels[:8].astype(np.float64)
    if len(lowest) < _ON_STEP_VALUES or (step := float(np.diff(lowest).min())) <= 0:
        return 0.0
    return step if np.allclose(lowest / step, np.round(lowest / step), rtol=0, atol=_ON_STEP) else 0.0


def survey(trace: Trace, quantity: Quantity) -> Survey:
    """From the outline, or from raw samples where a capture is too short or too busy for its bins."""
    stats = trace.stats(quantity)
    sample_s = sample_interval(trace, quantity)
    sensitivity = Sensitivity(
        resolution(trace, quantity) or _evident_step(stats),
        tuning.REFRESH_PULSE_C * per_ampere(quantity),
        tuning.REFRESH_A * per_ampere(quantity),
        tuning.ASLEEP_A * per_ampere(quantity),
    )
    can_zoom = trace.has_samples and sample_s <= FAST_INTERVAL_S
    bin_s = BIN_S
    while can_zoom and stats.covered_s < tuning.FEWEST_BINS * bin_s and bin_s > 2 * sample_s:
        bin_s /= 10
    pieces = trace.outline(quantity) if bin_s == BIN_S else _fine_outline(trace, quantity, bin_s)
    found = _survey(pieces, trace, stats, sensitivity, bin_s if sample_s <= FAST_INTERVAL_S else 0.0)
    fine_s = max(bin_s / _ZOOM, sample_s)
    fitting_s = max(fine_s, stats.covered_s / _FINE_BINS)
    can_read_all = stats.samples <= _WHOLE_SAMPLES and fitting_s <= max(bin_s / _LEAST_ZOOM, fine_s)
    # Wakes only a few bins apart run into one another, and are worth a closer look if it can take in everything.
    crowd = stats.covered_s / (tuning.CLOSE_WAKE_BINS * bin_s)
    is_dense = found.crowded or (can_read_all and len(found.wakes) > crowd)
    if not (can_zoom and (is_dense or (can_read_all and found.suspect))):
        return found
    if can_read_all:
        excerpt, fine_s = trace, round(fitting_s / sample_s) * sample_s
    else:
        # The bins cannot tell the wakes apart at all, and a look at the first part is better than none.
        excerpt = trace.window(end_s=trace.start_s + min(_PART_SAMPLES * sample_s, _FINE_BINS * fine_s))
    finer = _survey(_fine_outline(excerpt, quantity, fine_s), excerpt, stats, sensitivity, fine_s)
    is_borne_out = len(finer.wakes) > (0 if is_dense else crowd)
    return finer if is_borne_out else found


def _even_out(bins: Outline, width_s: float) -> Outline:
    """Short bins are noisier than the rest, and would pass for wakes.

    A fast meter with uneven times has a bin a sample; one with even times has a stub at the end of each block.
    """
    if bin_width(bins) < width_s / 2:
        bins = coarsen(bins, 0.0, width_s)
    ends = bins["start_s"] + bins["covered_s"]
    stub = (bins["covered_s"][1:] < tuning.STUB_BIN * width_s) & (
        bins["start_s"][1:] - ends[:-1] < width_s / 2
    )
    stub[1:] &= ~stub[:-1]
    return merge_bins(bins, np.flatnonzero(np.append(True, ~stub))) if stub.any() else bins


def _fine_outline(trace: Trace, quantity: Quantity, bin_s: float) -> Iterator[Outline]:
    for block in trace.blocks():
        if (samples := values(block, quantity, mains=trace.info.mains)) is not None:
            yield block_outline(block, samples, bin_s)


def _pages(pieces: Iterable[Outline]) -> Iterator[tuple[Outline, bool]]:
    """Pages of bins, each with whether it is the last. None is much shorter than the rest."""
    held: list[Outline] = [np.empty(0, BIN)]
    count = 0
    for piece in pieces:
        held.append(piece)
        count += len(piece)
        while count >= 2 * _PAGE_BINS:
            bins = held[0] if len(held) == 1 else np.concatenate(held)
            yield bins[:_PAGE_BINS], False
            held, count = [bins[_PAGE_BINS:]], count - _PAGE_BINS
    if count:
        yield np.concatenate(held), True


def _survey(
    pieces: Iterable[Outline], trace: Trace, stats: Stats, sensitivity: Sensitivity, width_s: float
) -> Survey:
    """`width_s` is that of a fast meter's bins, or 0 for a slow meter."""
    wakes, tiles = [np.empty(0, WAKE)], [np.empty(0, TILE)]
    carried = np.empty(0, BIN)
    count, end_s, bin_s = 0, trace.end_s, BIN_S
    crowded = suspect = False
    doubts = []
    for number, (page, last) in enumerate(_pages(pieces)):
        read = np.concatenate((carried, _even_out(page, width_s) if width_s else page))
        bins, found, bias = _detect(read, sensitivity)
        # End the page in the middle of a sleep, so that no wake is cut in two.
        stop = len(bins) if last else _late_sleep(found.quiet)
        carried = read[stop:]
        if number == 0:
            bin_s = bin_width(bins)
            # Beside a moment of real sleep, close wakes pass for one long wake instead.
            usual = bins[found.quiet] if found.quiet.mean() > tuning.DENSE_SHARE else bins
            crowded = _is_crowded(usual, sensitivity.pulse_height)
            suspect = _may_hide_a_beat(usual, stats, sensitivity.asleep)
        doubts.append((bias, found.left_to_sink))
        tiles.append(_tile(bins[:stop], found.quiet[:stop], trace.duration_s / _TILES))
        if count < MOST_WAKES:
            until_s = float(carried["start_s"][0]) if len(carried) else np.inf
            wakes.append(found.wakes[found.wakes["start_s"] < until_s])
            count += len(wakes[-1])
            end_s = min(until_s, trace.end_s) if count >= MOST_WAKES else end_s
    hum_bias, left_to_sink = map(float, np.mean(doubts or [(0, 0)], axis=0))
    return Survey(
        np.concatenate(wakes), np.concatenate(tiles), bin_s, end_s, crowded, suspect, hum_bias, left_to_sink
    )


def _detect(read: Outline, sensitivity: Sensitivity) -> tuple[Outline, Detection, float]:
    """Give the bins without hum, their wakes, and how far hum that keeps step with those may have moved the floor."""
    bins, hum = without_hum(read)
    found = detect(bins, replace(sensitivity, hum=hum))
    if rests := humming_rests(read, found.wakes):
        found = detect(read, replace(sensitivity, hum=rests.swing / tuning.HUM_LEFT))
        return read, found, rests.bias(read, found.quiet)
    # The tails of wakes at the mains' frequency are no hum.
    if hum and bin_width(read) <= FAST_INTERVAL_S:
        raw = detect(read, sensitivity)
        if (tailed := with_tails(read, raw)).left_to_sink:
            return read, with_overlaps(read, raw.quiet, tailed), 0.0
    tailed = with_tails(bins, found)
    bias = 0.0 if tailed.left_to_sink else bias_in_step(bins, tailed.quiet)
    return bins, with_overlaps(bins, found.quiet, tailed), bias


def _late_sleep(quiet: Mask) -> int:
    half = len(quiet) // 2
    asleep = np.flatnonzero(quiet[half:-1] & quiet[half + 1 :])
    return half + int(asleep[-1]) + 1 if len(asleep) else len(quiet)


def _is_crowded(quiet: Outline, refresh: float) -> bool:
    if len(quiet) == 0:
        return False
    mean = quiet["mean"].mean()
    # Quartiles, since mains hum has its crests in every other bin and its troughs in the rest.
    low = np.percentile(quiet["min"], 25)
    high = np.percentile(quiet["max"], 75)
    # The swing must lie within bins: a floor that steps, or a coarse meter's flicker, has none there.
    swings = np.percentile(quiet["max"] - quiet["min"], 75) > mean / 2
    return bool(
        swings and mean > refresh and low < mean / 2 and high - mean > tuning.CROWDED_SKEW * (mean - low)
    )


def _may_hide_a_beat(quiet: Outline, stats: Stats, running: float) -> bool:
    """Say whether the floor swings as far as from rest to a running processor, and dwells at the bottom."""
    low = stats.percentile(100 * tuning.LEAST_FLOOR_SHARE)
    high = np.percentile(quiet["max"], 75)
    dwells = stats.percentile(25) - low < tuning.FLAT_BOTTOM * (high - low)
    return bool(dwells and high > max(running, tuning.ROUTINE_SWING * low))


def _tile(bins: Outline, quiet: Mask, width_s: float) -> Tiles:
    starts = np.flatnonzero(np.diff(np.floor(bins["start_s"] / width_s), prepend=-np.inf))
    seconds, charge = bins["covered_s"], bins["mean"] * bins["covered_s"]
    tiles = np.empty(len(starts), TILE)
    tiles["start_s"] = bins["start_s"][starts]
    columns = {
        "covered_s": seconds,
        "charge": charge,
        "quiet_s": seconds * quiet,
        "quiet_charge": charge * quiet,
    }
    for name, column in columns.items():
        tiles[name] = np.add.reduceat(column, starts)
    return tiles
