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
#: The shares of the intervals' variance that may be a random walk: from none, on a clock, to all, where each wake is
#: timed from the last. Beforehand, that last is as likely as all the rest, and a clock as likely as four of them.
_WALK_SHARES = np.linspace(0, 1, 11) ** 2
_WALK_PRIOR = np.array([4, *[1] * 9, 13])
#: More intervals are averaged in batches, which follow the same model.
_MOST_INTERVALS = 128


@dataclass(frozen=True)
class Estimate:
    """A value, and the independent components of its standard error.

    `noise` shrinks with more data, and rests on `freedom` degrees of freedom. A longer run would keep `wander` and
    `aliasing`. Those two and any allowance are not estimated from a sample, and so have infinitely many.
    """

    value: float
    noise: float = 0.0
    freedom: float = math.inf
    wander: float = 0.0
    aliasing: float = 0.0

    @property
    def error(self) -> float:
        return math.hypot(self.noise, self.wander, self.aliasing)

    def margin(self, confidence: float = 0.95) -> float:
        """Give half the width of the interval, by Student's t."""
        return quantile(confidence, _pooled_freedom([self], self.error)) * self.error

    def interval(self, confidence: float = 0.95) -> tuple[float, float]:
        return self.value - self.margin(confidence), self.value + self.margin(confidence)

    def widened(
        self, noise: float = 0.0, freedom: float = math.inf, *, wander: float = 0.0, aliasing: float = 0.0
    ) -> "Estimate":
        """Add independent errors."""
        return total([self, Estimate(0.0, abs(noise), freedom, wander, aliasing)])

    def drifting(self) -> "Estimate":
        """Make it a forecast of another run."""
        return self.widened(tuning.RUN_DRIFT * self.value)

    def scaled(self, factor: float) -> "Estimate":
        size = abs(factor)
        return Estimate(
            self.value * factor, self.noise * size, self.freedom, self.wander * size, self.aliasing * size
        )

    def at(self, value: float) -> "Estimate":
        """Give another value the same error."""
        return Estimate(value, self.noise, self.freedom, self.wander, self.aliasing)

    def times(self, other: "Estimate") -> "Estimate":
        return total([self.scaled(other.value), other.scaled(self.value).at(0.0)])

    def minus(self, other: "Estimate") -> "Estimate":
        return total([self, other.scaled(-1.0)])


def total(parts: Iterable[Estimate]) -> Estimate:
    """Add independent estimates, component by component."""
    listed = list(parts)
    noise = math.hypot(*(part.noise for part in listed))
    return Estimate(
        math.fsum(part.value for part in listed),
        noise,
        _pooled_freedom(listed, noise),
        math.hypot(*(part.wander for part in listed)),
        math.hypot(*(part.aliasing for part in listed)),
    )


def _pooled_freedom(parts: Iterable[Estimate], error: float) -> float:
    """Give Welch and Satterthwaite's degrees of freedom, for an error that includes these parts' noise."""
    weight = math.fsum((part.noise / error) ** 4 / part.freedom for part in parts) if error > 0 else 0.0
    return 1 / weight if weight > 0 else math.inf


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


def ratio(one: float, other: float) -> float:
    low, high = sorted((abs(one), abs(other)))
    return high / low if low else math.inf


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
    """Estimate the mean time between wakes. Errors add up where each is timed from the last, and not on a clock."""
    count = len(intervals)
    mean = float(intervals.mean())
    if count == 1:
        return Estimate(mean, tuning.LONE_INTERVAL_SPREAD * mean)
    independent = Estimate(mean, float(intervals.std(ddof=1)) / math.sqrt(count), count - 1)
    if count >= tuning.BATCHES and (on_a_clock := _clocked_mean(intervals)):
        return on_a_clock.at(mean)
    return widest(independent, series_mean(intervals).at(mean))


def _clocked_mean(intervals: Floats) -> Estimate | None:
    """Estimate the mean of intervals whose slips partly cancel. Give None if they well may not.

    The times follow a local level model: a random walk, plus jitter about it. The error is averaged over the walk's
    share of the variance, by restricted likelihood. A sine transform makes the intervals independent for any share.
    """
    size = math.ceil(len(intervals) / _MOST_INTERVALS)
    count = len(intervals) // size
    batches = intervals[: count * size].reshape(count, size).mean(axis=1)
    angles = np.pi * np.arange(1, count + 1) / (count + 1)
    transform = np.sin(np.outer(np.arange(1, count + 1), angles)) * math.sqrt(2 / (count + 1))
    observed = transform @ (batches - batches.mean())
    constant = transform.sum(axis=1)
    precisions = 1 / (_WALK_SHARES[:, None] + (1 - _WALK_SHARES[:, None]) * (1 - np.cos(angles)))
    information = precisions @ constant**2
    squares = precisions @ observed**2 - (precisions @ (constant * observed)) ** 2 / information
    if not (squares > 0).all():
        return None
    likelihoods = (np.log(precisions).sum(axis=1) - np.log(information) - (count - 1) * np.log(squares)) / 2
    weights = _WALK_PRIOR * np.exp(likelihoods - likelihoods.max())
    if weights[-1] > weights.sum() / 4:
        return None
    variances = squares / (count - 1) * (_WALK_SHARES + (1 - _WALK_SHARES) / count) / count
    return Estimate(float(batches.mean()), math.sqrt(np.average(variances, weights=weights)), count - 1)
