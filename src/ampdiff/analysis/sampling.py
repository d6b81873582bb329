"""What a meter that reads an instant cannot know of a wake that lasts only a few of its samples."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ampdiff.analysis import tuning
from ampdiff.analysis.survey import raw_samples, sample_interval
from ampdiff.analysis.wakes import Indexes, Mask, Wakes
from ampdiff.core.blocks import FAST_INTERVAL_S, Floats
from ampdiff.core.meter import Quantity
from ampdiff.core.trace import Trace

#: A wake that the samples always meet alike is known only to a whole sample. This error's 95% margin is that.
ONE_SAMPLE = 0.52
_RAW_SAMPLES = 200_000
#: One sample is under half a percent of a longer wake, which is not worth reading.
_FEW_SAMPLES = 200
#: A period of a whole number of samples holds the phase still, and one of halves or thirds nearly so. The bound on
#: finer fractions is too small to count.
_MOST_PHASES = 12
#: Of a running average with a time constant of one sample: an impulse reads as this many samples of its peak,
#: which is 1 / (1 - 1/e).
_IMPULSE_SAMPLES = 1.58
#: Its charge reads 0.58 to 1.58 of the truth, so the truth lies within this share of the reading.
_IMPULSE_ERROR = 0.72
#: By where its edges fall, a longer wake gains or loses up to this many samples of its height.
_EDGE_SAMPLES = 0.125


@dataclass(frozen=True)
class Sampling:
    #: In one wake, on average.
    samples: float
    #: The error, as a share of its load, that more wakes do not average out, because the samples fall on them alike.
    bias: float
    #: The share of its cycles in which it may have fallen between two samples.
    missed: float
    #: The samples are a running average, so that a wake's height too depends on where they fall.
    smoothed: bool = False

    @property
    def single(self) -> bool:
        """One sample shows neither how long a wake is nor how high."""
        return self.samples < tuning.SINGLE_SAMPLE

    @property
    def misses(self) -> bool:
        """Whether the wakes look shorter than a sample, so that only some are caught."""
        return self.missed > 0

    def count_error(self, count: int) -> float:
        """As a share of the count."""
        return tuning.STREAKS * math.sqrt(self.missed / count)


def how_sampled(wakes: Wakes, trace: Trace, quantity: Quantity, floor: float) -> Sampling | None:
    """None where one sample is too small a part of the wakes to matter, or they are too few to tell."""
    sample_s = sample_interval(trace, quantity)
    height = float(np.median(wakes["peak"])) - floor
    most = tuning.FEW_FAST_SAMPLES if sample_s <= 1.001 * FAST_INTERVAL_S else _FEW_SAMPLES
    usual = float(np.median(wakes["excess"])) / (sample_s * max(height, 1e-15))
    if trace.info.details.get("running_average"):
        return _how_smoothed(wakes, usual, sample_s) if usual <= _FEW_SAMPLES else None
    if len(wakes) < tuning.REPEATED:
        # A stray sample may be all that shows of a wake that is mostly missed.
        return Sampling(usual, ONE_SAMPLE, 0.0) if usual < tuning.SINGLE_SAMPLE else None
    if usual > most or not trace.has_samples:
        return None
    start_s = float(wakes["start_s"][0])
    excerpt = trace.window(start_s, start_s + _RAW_SAMPLES * sample_s)
    starts_s, seconds, levels = raw_samples(excerpt, quantity)
    above, peaks = (levels - floor) / height, (wakes["peak"] - floor) / height
    found, first, last = _tall_parts(wakes, peaks, starts_s + seconds / 2, above)
    if len(found) < tuning.REPEATED:
        return None
    # From here on, times are in samples and levels in heights of a wake.
    charges = wakes["excess"][found] / (sample_s * height)
    # Another activity may ride on some.
    alone = charges < np.median(charges) + tuning.SAMPLE_SLACK
    samples = float(charges[alone].mean())
    if _edges_blur(above, first, last):
        return Sampling(samples, 0.0, 0.0)
    # A polled meter's samples are unevenly spaced, but it is their number that counts.
    intervals = np.maximum(np.round(np.diff(starts_s[first]) / sample_s), 1)
    period = _period(intervals, may_miss=samples < tuning.SINGLE_SAMPLE)
    missed = (
        1 - len(intervals) / float(_cycles(intervals, period).sum())
        if samples < tuning.SINGLE_SAMPLE
        else 0.0
    )
    # Wakes that the samples meet in different ways, and that still keep their charge, lose nothing between them.
    jump = 1.0 if missed else min(float(np.ptp(charges[alone])), 1.0)
    reshaped = np.ptp((last - first)[alone]) > 0
    doubts = [
        (jump if slid > 0 or reshaped else 1.0) / (phases * max(2 * slid - 1, 1))
        for phases, slid in _slides(intervals, period)
    ]
    # A wake of several samples cannot have come unseen at the grid's other points.
    on_grid = min(_grid_points(intervals), math.inf if samples < tuning.SINGLE_SAMPLE else 1.0)
    return Sampling(samples, ONE_SAMPLE * max([on_grid, *doubts]) / samples, missed)


def _how_smoothed(wakes: Wakes, samples: float, sample_s: float) -> Sampling:
    """A running average misses no wake, but weighs each by how long before a sample it came."""
    worst = _IMPULSE_ERROR
    if samples > _IMPULSE_SAMPLES:
        worst = min(worst, _EDGE_SAMPLES / (samples - _IMPULSE_SAMPLES))
    # That averages out only as far as the wakes slide over the samples.
    in_step = 1.0
    if len(wakes) >= tuning.REPEATED:
        intervals = np.maximum(np.round(np.diff(wakes["start_s"]) / sample_s), 1)
        slides = _slides(intervals, _period(intervals, may_miss=False))
        in_step = max((1 / (phases * max(2 * slid - 1, 1)) for phases, slid in slides), default=0.0)
    return Sampling(samples, ONE_SAMPLE * in_step * worst, 0.0, smoothed=True)


def _tall_parts(
    wakes: Wakes, peaks: Floats, times_s: Floats, above: Floats
) -> tuple[Indexes, Indexes, Indexes]:
    """Which wakes these samples hold, and the first and last sample of each that reaches half its height."""
    owners = np.maximum(np.searchsorted(wakes["start_s"], times_s) - 1, 0)
    tall = np.flatnonzero((above > np.minimum(peaks[owners], 1) / 2) & (times_s < wakes["end_s"][owners]))
    found, firsts, counts = np.unique(owners[tall], return_index=True, return_counts=True)
    return found, tall[firsts], tall[firsts + counts - 1]


def _edges_blur(above: Floats, first: Indexes, last: Indexes) -> bool:
    """A meter that averages shows both edges of a wake at any level, as they move within its samples."""

    def scatter(at: Indexes) -> float:
        pairs = above.take(at, mode="clip") + above.take(at + 1, mode="clip")
        return float(np.ptp(np.percentile(pairs, [25, 75])))

    apart = np.median(last - first) >= 1
    return bool(
        apart and min(scatter(first - 1), scatter(last)) > tuning.BLURRED_EDGE + 2 * scatter(first - 3)
    )


def _period(intervals: Floats, *, may_miss: bool) -> float:
    """The shortest usual interval. Or a fraction of it that fits them all, since no two in a row need be caught."""
    short = intervals[intervals < tuning.SKIPPED_TURN * np.percentile(intervals, 5, method="lower") + 0.5]
    usual = np.percentile(short, 50, method="lower")
    shortest = float(intervals[np.abs(intervals - usual) <= 1].mean())
    periods = [shortest / parts for parts in range(1, tuning.MOST_UNSEEN_TURNS + 1) if may_miss]
    return next(
        (period for period in periods if _on_time(intervals, period).mean() > tuning.PERIOD_FIT), shortest
    )


def _cycles(intervals: Floats, period: float) -> Floats:
    cycles: Floats = np.maximum(np.round(intervals / period), 1)
    return cycles


def _on_time(intervals: Floats, period: float) -> Mask:
    on_time: Mask = np.abs(intervals - _cycles(intervals, period) * period) < tuning.SAMPLE_SLACK
    return on_time


def _grid_points(intervals: Floats) -> float:
    """For each wake seen, the points of a grid of whole samples that all keep to; 0 if there is no such grid.

    At each point, a wake may have had one sample more or fewer, or have been missed.
    """
    grid = int(np.gcd.reduce(intervals.astype(np.int64)))
    by_chance = len(intervals) * math.log10(grid) < 2
    return 0.0 if by_chance else float(intervals.mean()) / grid


def _slides(intervals: Floats, period: float) -> Iterator[tuple[int, float]]:
    """For each number of phases, how many of their places the wakes slid over. Nothing if they keep no clock."""
    # A stall, or a wake that joined another, leaves the rest in step.
    on_time = _on_time(intervals, period)
    if on_time.mean() < tuning.BEAT_SHARE:
        return
    intervals, cycles = intervals[on_time], _cycles(intervals[on_time], period)
    period = float(intervals.sum() / cycles.sum())
    for phases in range(1, _MOST_PHASES + 1):
        offsets = np.cumsum(np.append(0, phases * intervals - cycles * round(phases * period)))
        yield phases, float(np.ptp(offsets)) - phases + 1
