"""A figure with its uncertainty, and how to get one from a series whose neighbours are alike."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from statistics import NormalDist

import numpy as np

from ampdiff.core.blocks import Floats

#: How far two runs of one firmware differ for reasons that neither run shows (a standard deviation).
RUN_DRIFT = 0.0085
#: How far one wake may be from the next, where only one was seen.
LONE_WAKE_SPREAD = 0.2
#: What was seen once may come never again, or up to twice as often.
ONE_OFF_SPREAD = 0.55
BLOCKS = 16
_TIMED_INTERVALS = 200
#: Shares of the timing error that adds up, and the odds of each beforehand.
_ADDING_SHARES = np.array([0.0, 0.02, 0.1, 0.4, 1.0])
_ADDING_ODDS = np.array([4, 1, 1, 1, 4])


@dataclass(frozen=True)
class Estimate:
    """A value and its standard error, which is already widened where it rests on few observations."""

    value: float
    error: float = 0.0

    def margin(self, confidence: float = 0.95) -> float:
        return NormalDist().inv_cdf(0.5 + confidence / 2) * self.error

    def interval(self, confidence: float = 0.95) -> tuple[float, float]:
        return self.value - self.margin(confidence), self.value + self.margin(confidence)

    def widened(self, error: float) -> "Estimate":
        return Estimate(self.value, math.hypot(self.error, error))

    def narrowed(self, error: float) -> "Estimate":
        return Estimate(self.value, math.sqrt(max(self.error**2 - error**2, 0.0)))

    def drifting(self) -> "Estimate":
        """As a forecast of another run."""
        return self.widened(RUN_DRIFT * self.value)

    def scaled(self, factor: float) -> "Estimate":
        return Estimate(self.value * factor, self.error * abs(factor))

    def times(self, other: "Estimate") -> "Estimate":
        return self.scaled(other.value).widened(self.value * other.error)


def total(parts: Iterable[Estimate]) -> Estimate:
    """The sum of independent estimates."""
    listed = list(parts)
    return Estimate(math.fsum(part.value for part in listed), math.hypot(*(part.error for part in listed)))


@cache
def small_sample_factor(degrees: int) -> float:
    """Student's 95% quantile over the normal one."""
    from scipy.special import stdtrit

    return float(stdtrit(max(degrees, 1), 0.975)) / NormalDist().inv_cdf(0.975)


def block_means(values: Floats, weights: Floats, count: int) -> tuple[Floats, Floats]:
    """At most `count` consecutive blocks: the weighted mean and the weight of each."""
    starts = np.unique(np.arange(count) * len(values) // count)
    weight = np.add.reduceat(weights, starts)
    return np.add.reduceat(values * weights, starts) / weight, weight


def series_mean(values: Floats, weights: Floats | None = None) -> Estimate:
    """The mean of a series in time order. Its error comes from long blocks, never from single values."""
    weights = np.ones(len(values)) if weights is None else weights
    means, weight = block_means(values.astype(np.float64), weights, BLOCKS)
    mean, count = float(np.average(means, weights=weight)), len(means)
    deviations = (means - mean) * weight / weight.mean()
    squares = float(deviations @ deviations)
    if count < 2 or squares == 0:
        return Estimate(mean)
    # Blocks that follow their neighbours are wandering, and count as fewer.
    likeness = float(deviations[1:] @ deviations[:-1]) / squares
    independent = count * (1 - likeness) / (1 + likeness) if likeness > 0.3 else count
    error = math.sqrt(squares / (count - 1) / max(independent, 1.0))
    return Estimate(mean, error * small_sample_factor(count - 1))


def tapered_mean(times_s: Floats, values: Floats, seconds: Floats, cycles: int) -> Estimate:
    """The mean of a series whose slowest beat comes `cycles` times, whatever else beats in it.

    Fading both ends in and out leaves no part of a cycle over. Waves slower than any beat hold only noise, as much as
    the mean does.
    """
    turns = 2 * np.pi * (times_s + seconds / 2 - times_s[0]) / (times_s[-1] + seconds[-1] - times_s[0])
    weights = (1 - np.cos(turns)) * seconds
    weights /= weights.sum()
    mean = float(weights @ values)
    slow = np.arange(1, min(cycles - 3, BLOCKS))
    noise = np.abs(np.exp(1j * np.outer(slow, turns)) @ (weights * (values - mean)))
    return Estimate(mean, math.sqrt(np.mean(noise**2)) * small_sample_factor(len(slow)))


def interval_error(intervals: Floats) -> float:
    """The standard error of the mean of the intervals between wakes.

    Where each wake is timed from the last, errors add up. Where each jitters about a steady clock, a late one is
    followed by an early one and they cancel. Each mixture of the two counts by how well it fits.
    """
    count = len(intervals)
    if count == 1:
        return 0.3 * float(intervals[0])
    adding_up = float(intervals.std(ddof=1)) / math.sqrt(count) * small_sample_factor(count - 1)
    wandering = series_mean(intervals).error
    if count < 8 or wandering > 1.6 * adding_up or adding_up < 1e-9 * intervals.mean():
        return max(adding_up, wandering)
    # Around the oddest interval, since one stall anywhere rules out a steady clock.
    oddest = int(np.abs(intervals - intervals.mean()).argmax())
    some = intervals[max(min(oddest - _TIMED_INTERVALS // 2, count - _TIMED_INTERVALS), 0) :][
        :_TIMED_INTERVALS
    ]
    # Sine waves are the independent directions of every such mixture.
    angles = np.pi * np.arange(1, len(some) + 1) / (len(some) + 1)
    waves = np.sin(np.outer(angles, np.arange(1, len(some) + 1))) * math.sqrt(2 / (len(some) + 1))
    seen, constant = waves @ (some - some.mean()), waves.sum(axis=1)
    precision = 1 / (_ADDING_SHARES[:, None] + (1 - _ADDING_SHARES[:, None]) * (1 - np.cos(angles)))
    information = precision @ constant**2
    squares = precision @ seen**2 - (precision @ (seen * constant)) ** 2 / information
    squares = np.maximum(squares, 1e-30 * some.mean() ** 2)
    fit = (np.log(precision).sum(axis=1) - np.log(information) - (len(some) - 1) * np.log(squares)) / 2
    variances = float(intervals.var(ddof=1)) * (_ADDING_SHARES * count + 1 - _ADDING_SHARES) / count**2
    weights = _ADDING_ODDS * np.exp(fit - fit.max())
    return math.sqrt(np.average(variances, weights=weights)) * small_sample_factor(count - 1)
