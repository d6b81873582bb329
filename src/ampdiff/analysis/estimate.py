"""A figure with its uncertainty, and how to get one from a series whose neighbours are alike."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist

import numpy as np

from ampdiff.analysis import tuning
from ampdiff.core.blocks import Floats

#: From this many degrees of freedom on, Student's t is the normal distribution to within a thousandth.
_NORMAL_FREEDOM = 5000
#: Values of t, down to 0: close together near it, and reaching far enough for the tail of one degree of freedom.
_T_EDGES = np.sinh(np.linspace(20, 0, 4000))


@dataclass(frozen=True)
class Estimate:
    """A value, its standard error, and the degrees of freedom on which that error rests.

    An allowance or a bound is not estimated from the data, and so has infinitely many.
    """

    value: float
    error: float = 0.0
    freedom: float = math.inf

    def margin(self, confidence: float = 0.95) -> float:
        """Give half the width of the interval, by Student's t."""
        return quantile(confidence, self.freedom) * self.error

    def interval(self, confidence: float = 0.95) -> tuple[float, float]:
        return self.value - self.margin(confidence), self.value + self.margin(confidence)

    def widened(self, error: float, freedom: float = math.inf) -> "Estimate":
        """Add an independent error."""
        return total([self, Estimate(0.0, abs(error), freedom)])

    def narrowed(self, error: float) -> "Estimate":
        """Take out a bound that `widened` added."""
        variance = max(self.error**2 - error**2, 0.0)
        freedom = self.freedom * (variance / self.error**2) ** 2 if variance else math.inf
        return Estimate(self.value, math.sqrt(variance), max(freedom, 1.0))

    def drifting(self) -> "Estimate":
        """Make it a forecast of another run."""
        return self.widened(tuning.RUN_DRIFT * self.value)

    def scaled(self, factor: float) -> "Estimate":
        return Estimate(self.value * factor, self.error * abs(factor), self.freedom)

    def at(self, value: float) -> "Estimate":
        """Give another value the same error."""
        return Estimate(value, self.error, self.freedom)

    def times(self, other: "Estimate") -> "Estimate":
        return self.scaled(other.value).widened(self.value * other.error, other.freedom)

    def minus(self, other: "Estimate") -> "Estimate":
        return total([self, other.scaled(-1.0)])


def total(parts: Iterable[Estimate]) -> Estimate:
    """Add independent estimates. The degrees of freedom are Welch and Satterthwaite's."""
    listed = list(parts)
    error = math.hypot(*(part.error for part in listed))
    weight = math.fsum((part.error / error) ** 4 / part.freedom for part in listed) if error > 0 else 0.0
    return Estimate(math.fsum(part.value for part in listed), error, 1 / weight if weight > 0 else math.inf)


def widest(*estimates: Estimate) -> Estimate:
    return max(estimates, key=Estimate.margin)


def narrowest(*estimates: Estimate) -> Estimate:
    return min(estimates, key=Estimate.margin)


@lru_cache(maxsize=4096)
def quantile(confidence: float, freedom: float = math.inf) -> float:
    """Say how many standard errors a two-sided interval reaches."""
    if not freedom < _NORMAL_FREEDOM:
        return NormalDist().inv_cdf(0.5 + confidence / 2)
    # Loading SciPy's `stdtrit` would take a fifth of the time of analyzing a short file, so the tail is summed here.
    middles = (_T_EDGES[1:] + _T_EDGES[:-1]) / 2
    density = (1 + middles**2 / freedom) ** (-(freedom + 1) / 2)
    tails = np.cumsum(density * -np.diff(_T_EDGES))
    return float(np.interp((1 - confidence) * tails[-1], tails, _T_EDGES[1:]))


def is_within(factor: float, one: float, other: float) -> bool:
    return bool(one < factor * other and other < factor * one)


def batch_means(values: Floats, weights: Floats, count: int) -> tuple[Floats, Floats]:
    """Give the weighted mean and the weight of each of at most `count` consecutive batches."""
    starts = np.unique(np.arange(count) * len(values) // count)
    weight = np.add.reduceat(weights, starts)
    return np.add.reduceat(values * weights, starts) / weight, weight


def _batch_deviations(values: Floats, weights: Floats) -> tuple[float, Floats, float]:
    """Give the mean, each batch's deviation from it, and their lag-1 autocorrelation."""
    means, weight = batch_means(values.astype(np.float64), weights, tuning.BATCHES)
    mean = float(np.average(means, weights=weight))
    deviations = (means - mean) * weight / weight.mean()
    squares = float(deviations @ deviations)
    return mean, deviations, float(deviations[1:] @ deviations[:-1]) / squares if squares else 0.0


def series_mean(values: Floats, weights: Floats | None = None) -> Estimate:
    """Estimate the mean of a series in time order. Its error comes from batch means, never from single values."""
    mean, deviations, autocorrelation = _batch_deviations(
        values, np.ones(len(values)) if weights is None else weights
    )
    count = len(deviations)
    if count < 2:
        return Estimate(mean)
    independent = float(count)
    if autocorrelation > tuning.WANDERING:
        # The effective sample size of a first-order autoregressive series.
        independent = max(count * (1 - autocorrelation) / (1 + autocorrelation), 1.0)
    return Estimate(mean, math.sqrt(float(deviations @ deviations) / (count - 1) / independent), count - 1)


def wander(values: Floats, weights: Floats) -> float:
    """Estimate how far a level wanders, apart from its noise. Another run may sit that far away, however long."""
    _, deviations, autocorrelation = _batch_deviations(values, weights)
    if len(deviations) < tuning.BATCHES or autocorrelation <= tuning.WANDERING:
        return 0.0
    return float(deviations.std(ddof=1)) * math.sqrt(autocorrelation)


def mean_interval(intervals: Floats) -> Estimate:
    """Estimate the mean time between wakes, as if each were timed from the last, so that errors add up."""
    count = len(intervals)
    mean = float(intervals.mean())
    if count == 1:
        return Estimate(mean, tuning.LONE_INTERVAL_SPREAD * mean)
    independent = Estimate(mean, float(intervals.std(ddof=1)) / math.sqrt(count), count - 1)
    return widest(independent, series_mean(intervals).at(mean))
