"""Hum beneath wakes that keep step with the mains, and so hide the same part of each cycle."""

import math
from dataclasses import dataclass

import numpy as np

from ampdiff.analysis import tuning
from ampdiff.analysis.hum import BLOCK_S, MAINS_HZ, RIDGE, phases_of, some_blocks
from ampdiff.analysis.kinds import beat
from ampdiff.analysis.wakes import Indexes, Mask, Wakes, bin_width, stretches
from ampdiff.core.blocks import FAST_INTERVAL_S, Floats
from ampdiff.core.outline import Outline

#: A beat this close to the mains' slides past it by under a cycle in 2 s.
_IN_STEP = 0.01
#: Between wakes that are further apart, whole cycles show the hum.
_MOST_CYCLES = 2
#: The median step of noise is at least this many standard deviations.
_MEDIAN_STEP = 0.9
#: The time constants that a tail is tried with. Without the slow ones, such a tail would pass for a part of the sine.
_DECAYS_S = np.geomspace(2e-4, 4e-2, 60)


@dataclass(frozen=True)
class Rests:
    """What a fit to the time between the wakes found."""

    blocks: Indexes
    floor: float
    #: From the hum's trough to its crest, as far as they show.
    swing: float

    def bias(self, bins: Outline, quiet: Mask) -> float:
        """Say how far the mean of the quiet bins usually is from the floor."""
        blocks = self.blocks[quiet[self.blocks].any(axis=1)]
        means = bins["mean"][blocks].mean(axis=1, where=quiet[blocks])
        return float(np.median(np.abs(means - self.floor))) if len(blocks) else self.swing


def humming_rests(bins: Outline, wakes: Wakes) -> Rests | None:
    """Give None unless hum, a level and a tail explain all that lies between the wakes.

    Its crest would otherwise pass for their tail, and its trough for the floor.
    """
    width_s = bin_width(bins)
    length = round(BLOCK_S / width_s)
    period_s = beat(wakes["start_s"]) if width_s <= FAST_INTERVAL_S and len(bins) >= length else None
    hz = next((hz for hz in MAINS_HZ if period_s and _is_in_step(period_s * hz)), None)
    if hz is None:
        return None
    floor, peak = np.median(wakes["floor"]), np.median(wakes["peak"])
    is_high = bins["mean"] > floor + tuning.WAKE_CONTRAST * (peak - floor)
    # A bin on either side holds a wake's edge.
    is_low = np.convolve(is_high, np.ones(3), "same") == 0
    since_s = bins["start_s"] - np.maximum.accumulate(np.where(is_low, -np.inf, bins["start_s"]))
    places = some_blocks(len(bins), length)
    blocks, quiet = bins[places], (is_low & np.isfinite(since_s))[places]
    is_pair = quiet[:, 1:] & quiet[:, :-1]
    if not is_pair.any(axis=1).all():
        return None
    fits = (_fit(hz, blocks, quiet, np.exp(-since_s[places] / decay_s)) for decay_s in _DECAYS_S)
    floors, sines, left = min(fits, key=lambda fit: np.median(fit[2].std(axis=1, where=quiet)))
    noise = np.median(np.abs(np.diff(left)[is_pair])) / _MEDIAN_STEP
    spreads, misses = (each.std(axis=1, where=quiet) for each in (sines, left))
    matters = np.median(spreads) > max(noise, tuning.LEAST_SHIFT * abs(np.median(floors)))
    if not matters or np.median(misses - tuning.HUM_MISFIT * spreads) > noise:
        return None
    return Rests(places, float(np.median(floors)), float(np.median(np.ptp(sines, axis=1))))


def _is_in_step(cycles: float) -> bool:
    return round(cycles) <= _MOST_CYCLES and math.isclose(cycles, round(cycles), rel_tol=_IN_STEP)


def _fit(hz: float, blocks: Outline, quiet: Mask, tails: Floats) -> tuple[Floats, Floats, Floats]:
    """Fit each row's quiet bins by least squares. Give its level, its sine, and what is left."""
    phases = phases_of(blocks, hz)
    terms = np.dstack((np.ones_like(tails), tails, phases)) * quiet[..., None]
    levels = blocks["mean"].astype(np.float64)[..., None]
    weights = np.linalg.pinv(terms) @ levels
    return weights[:, 0, 0], (phases @ weights[:, 2:])[..., 0], (levels - terms @ weights)[..., 0]


def bias_in_step(bins: Outline, quiet: Mask) -> float:
    """Say how far hum may have moved the mean of the quiet bins, where wakes hide the same part of each cycle.

    A fit to a part of a cycle is too unsure to correct the floor, so this only widens its interval.
    """
    width_s = bin_width(bins)
    length = round(BLOCK_S / width_s)
    if width_s > FAST_INTERVAL_S or len(bins) < length:
        return 0.0
    blocks = some_blocks(len(bins), length)
    blocks = blocks[quiet[blocks].any(axis=1)]
    if not len(blocks) or _is_a_tail(bins["mean"], quiet):
        return 0.0
    return max(_bias_at(hz, bins[blocks], quiet[blocks]) for hz in MAINS_HZ)


def _is_a_tail(levels: Floats, quiet: Mask) -> bool:
    """Where each wake sinks ever more slowly into the quiet time, that curve is no part of a sine."""
    first, stop = (edges[1:] for edges in stretches(quiet))
    if not len(first):
        return False
    places = (np.maximum(first - tuning.PULSE_BINS, 0), first, (first + stop) // 2, stop - 1)
    drop, early_fall, late_fall = np.median(-np.diff(levels[np.stack(places)], axis=0), axis=1)
    is_gentle = drop < tuning.ROUTINE_SWING * early_fall
    return bool(is_gentle and early_fall > tuning.TAIL_SLOWING * abs(late_fall))


def _bias_at(hz: float, blocks: Outline, quiet: Mask) -> float:
    """Fit a level and a sine to each row's quiet bins. Give how far the sine's mean there usually is from zero."""
    phases = phases_of(blocks, hz)
    seen = quiet[..., None]
    centre = phases.mean(axis=1, keepdims=True, where=seen)
    terms = (phases - centre) * seen
    weights = np.linalg.solve(terms.mT @ terms + RIDGE * np.eye(2), terms.mT @ blocks["mean"][..., None])
    return float(np.median(np.abs(centre @ weights)))
