"""A figure's usual level on one bench, how far single runs stray from it, and where it lastingly changed.

All of this works on logarithms, so that a difference is a share.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ampdiff.analysis import tuning
from ampdiff.analysis.estimate import quantile
from ampdiff.analysis.potts import partition
from ampdiff.core.blocks import Floats

#: This percentile of normal values' absolute deviations is that many standard deviations. The median would be more
#: robust, and among eight runs often ten times too small.
_ROUGH_PERCENTILE = 70
_ROUGH_SIGMAS = 1.036
#: The median of n values varies this many times as much as their mean: pi over 2.
_MEDIAN_VARIANCE = math.pi / 2


@dataclass(frozen=True)
class Scatter:
    """How runs of one firmware differ, as standard deviations."""

    #: From one run to the next.
    noise: float
    #: What neighbouring runs share, such as the room's temperature, and averaging does not remove.
    wander: float
    #: How many runs showed it.
    count: int

    def error(self, runs: int, usual_runs: int) -> float:
        """Give the standard error of some runs' mean against the median of others."""
        return math.sqrt(self.noise**2 * (1 / runs + _MEDIAN_VARIANCE / usual_runs) + self.wander**2)

    def band(self, usual_runs: int) -> float:
        """Give the least difference that one run shows."""
        return quantile(tuning.BAND_CONFIDENCE, self.count - 1) * self.error(1, usual_runs)


def robust_sigma(values: Floats) -> float:
    """Start from a percentile of the absolute deviations, and refine it with the values that it does not rule out."""
    deviations = np.abs(values - np.median(values))
    rough = float(np.percentile(deviations, _ROUGH_PERCENTILE)) / _ROUGH_SIGMAS
    near = deviations[deviations <= (tuning.ODD_SIGMAS + 1) * rough]
    return math.sqrt(float(near @ near) / max(len(near) - 1, 1))


def _noise(differences: Floats) -> float:
    """Take it from successive differences, which neither a step nor creep can widen."""
    return max(robust_sigma(differences) / math.sqrt(2), tuning.LEAST_SCATTER)


def mixes_firmwares(logs: Floats) -> bool:
    """Say whether the noise would be taken from jumps that dwarf how closely other runs agree."""
    differences = np.diff(logs)
    sizes = np.maximum(np.sort(np.abs(differences)), tuning.LEAST_SCATTER)[1:]
    below_gaps = sizes[:-1][sizes[1:] > tuning.CHANGED_FIRMWARE * sizes[:-1]]
    return bool((below_gaps < _noise(differences)).any())


def scatter_of(differences: Floats, accepted: Floats, own_wander: float) -> Scatter:
    """Take the noise from successive runs' `differences`, and the wander from the runs that were `accepted` as usual.

    A level that wanders within each run, by `own_wander`, does so between them too, if only slowly.
    """
    noise = _noise(differences)
    wander = max(own_wander, _wander(accepted, noise), tuning.LEAST_WANDER * noise)
    return Scatter(noise, min(wander, tuning.MOST_WANDER * noise), len(differences) + 1)


def _wander(logs: Floats, noise: float) -> float:
    if len(logs) < tuning.HISTORY_RUNS:
        return 0.0
    # A straight line is taken out first, since that is creep.
    half = len(logs) // 2
    slope = float(np.median(logs[-half:] - logs[:half])) / (len(logs) - half)
    whole = robust_sigma(logs - slope * np.arange(len(logs)))
    # Von Neumann's ratio tells wander from chance.
    is_wandering = whole**2 > noise**2 * (1 + tuning.WANDER_EVIDENCE / math.sqrt(len(logs)))
    return math.sqrt(whole**2 - noise**2) if is_wandering else 0.0


def before_any_rise(logs: Floats, least: float) -> int:
    """Count a history's first runs, up to where all the later ones lie clearly above them."""
    reach = quantile(tuning.BAND_CONFIDENCE, len(logs) - 2)
    for cut in range(1, len(logs)):
        before, after = logs[:cut], logs[cut:]
        # Each side's own differences, so that the rise is not taken for noise.
        differences = np.concatenate([np.diff(before), np.diff(after)])
        noise = max(float(differences.std(ddof=1)) / math.sqrt(2), tuning.LEAST_SCATTER)
        rise = float(after.mean() - before.mean())
        if after.min() > before.max() and rise > max(
            reach * noise * math.sqrt(1 / cut + 1 / len(after)), least
        ):
            return cut
    return len(logs)


def passing_runs(logs: Floats, scatter: Scatter, least: float) -> list[int]:
    """Judge a history's first runs in turn, and list those that make the usual level at the end."""
    usual = [0]
    gains: list[int] = []
    for at in range(1, len(logs)):
        change = float(logs[at] - np.median(logs[usual]))
        band = max(scatter.band(len(usual)), least)
        gains = [*gains, at] if change < -band else []
        if abs(change) <= band:
            usual.append(at)
        elif len(gains) == tuning.LASTING_RUNS:
            usual, gains = gains, []
    return usual


def shift_evidence(usual: Floats, recent: Floats, scatter: Scatter) -> tuple[float, float]:
    """Give how far the recent runs lie above the usual ones, and that in standard errors."""
    reach = tuning.ODD_SIGMAS * scatter.noise
    middle = float(np.median(recent))
    shift = float(np.clip(recent, middle - reach, middle + reach).mean() - np.median(usual))
    return shift, shift / scatter.error(len(recent), len(usual))


def _without_odd_runs(logs: Floats, noise: float) -> Floats:
    """Pull in each run that lies far from the median of the five around it, as Hampel's filter does."""
    reach = tuning.LASTING_RUNS - 1
    # The first and the last runs share their neighbours' window.
    around = np.pad(np.median(sliding_window_view(logs, 2 * reach + 1), axis=1), reach, mode="edge")
    pulled = np.clip(logs, around - tuning.ODD_SIGMAS * noise, around + tuning.ODD_SIGMAS * noise)
    return np.where(np.abs(logs - around) > 2 * tuning.ODD_SIGMAS * noise, around, pulled)


def find_steps(logs: Floats, least: float) -> list[int]:
    """Give the first run of each new level that differs by `least` from the last."""
    if len(logs) < 2 * tuning.LASTING_RUNS:
        return []
    noise = _noise(np.diff(logs))
    cleaned = _without_odd_runs(logs, noise)
    cuts = partition(cleaned, (tuning.STEP_ERRORS * noise) ** 2, tuning.LASTING_RUNS)
    small = [size for size in _sizes(logs, cuts) if abs(size) < tuning.WANDER_STEP]
    if len(small) >= tuning.WANDERING_STEPS and min(small) < 0 < max(small):
        least = max(least, tuning.WANDER_STEP)
    while len(cuts) > 2 and (sizes := np.abs(_sizes(logs, cuts))).min() < least:
        del cuts[int(sizes.argmin()) + 1]
    return cuts[1:-1]


def _sizes(logs: Floats, cuts: list[int]) -> Floats:
    return np.diff([np.median(logs[first:stop]) for first, stop in itertools.pairwise(cuts)])
