"""Finds the floor and its noise, and so which bins of an outline are awake."""

from dataclasses import dataclass

import numpy as np

from ampdiff.analysis import tuning
from ampdiff.analysis.wakes import (
    Indexes,
    Mask,
    as_mask,
    bin_width,
    peaks_of,
    stretches,
    sums,
)
from ampdiff.core.blocks import Floats
from ampdiff.core.outline import BIN_S, Outline

#: The lowest tenth of the values are taken to be asleep. The median step that follows one is 1.5 standard deviations.
_LOW_PART = 10
_STEP_SIGMAS = 1.5
#: The quartiles of normal noise lie this many standard deviations apart.
_QUARTILE_SIGMAS = 1.35
_MOST_ROUNDS = 20
#: Ten bins of 10 ms hold whole cycles of both 50 and 60 Hz.
_SMOOTH_BINS = 10


@dataclass(frozen=True)
class Sensitivity:
    """What is too small to be a wake."""

    #: The meter's finest step.
    resolution: float
    #: The most that a regulator's refresh pulse carries.
    pulse_charge: float
    #: A pulse no higher than this is too weak to be a processor running.
    pulse_height: float
    #: A level below this is sleep, however long it lasts.
    asleep: float
    #: The amplitude of the hum that was taken out of the bins.
    hum: float = 0.0


def awake_stretches(bins: Outline, sensitivity: Sensitivity, *, nested: bool) -> tuple[Indexes, Indexes]:
    """Give the bin at which each wake starts and stops. `nested` bins are the inside of one long wake."""
    first, stop = stretches(_awake(bins, sensitivity, nested=nested))
    return _split_at_holes(bins, *_bridge_dips(first, stop, len(bins)))


def _step_noise(values: Floats, ascending: Floats) -> float:
    """The step that follows a low value measures noise and hum, however much of the time is spent awake."""
    steps = np.abs(np.diff(values))
    low = ascending[len(values) // _LOW_PART]
    following = steps[values[:-1] <= low]
    leading = steps[values[1:] <= low]
    if not (len(following) and len(leading)):
        return 0.0
    step = float(np.median(following))
    # Noise and hum look the same backwards. At the end of a tail, what follows is the next wake.
    if step > tuning.ROUTINE_SWING * (fall := float(np.median(leading))):
        step = fall
    spread = float(ascending[len(values) // 3] - low)
    # A log of changes has one row for each sleep. No noise leaves its low values so close together, and so far down.
    return spread if step > tuning.DEEP_DIP * max(spread, abs(low)) else step / _STEP_SIGMAS


def _lowest_level(values: Floats, resolution: float) -> tuple[float, float]:
    """The lowest level that the values dwell at, and how far above it noise reaches."""
    ascending = np.sort(values)
    level = float(ascending[int(tuning.LEAST_FLOOR_SHARE * len(values))])
    noise = _step_noise(values, ascending)
    # In a brief capture, hum is as slow and as skewed as a tail.
    may_tail = noise > 0 and len(values) >= tuning.DRIFT_BINS
    most_noise = tuning.SLOW_NOISE * noise if may_tail else np.inf
    reach, count = 0.0, 0
    for _ in range(_MOST_ROUNDS):
        reach = max(
            tuning.WAKE_SIGMAS * noise, tuning.WAKE_CONTRAST * abs(level), tuning.WAKE_STEPS * resolution
        )
        before, count = count, int(np.searchsorted(ascending, level + reach, side="right"))
        if count == before:
            break
        level = float(ascending[count // 2])
        below = level - float(ascending[count // 4])
        above = float(ascending[count * 3 // 4]) - level
        spread = (below + above) / _QUARTILE_SIGMAS
        # Noise reaches as far down as up, and a slow tail does not.
        is_tail = above > tuning.TAIL_SKEW * below and spread > most_noise and level > 0
        noise = max(noise, most_noise if is_tail else spread)
    return level, reach


def _drift(values: Floats, resolution: float, stretch: int) -> Floats:
    """How far the floor has moved above its lowest, per bin. More than a doubling is left to be a wake."""
    pieces = len(values) // stretch
    if pieces < tuning.REPEATED:
        return np.zeros(len(values))
    levels = np.array([_lowest_level(piece, resolution)[0] for piece in np.array_split(values, pieces)])
    risen = np.where(levels - levels.min() > abs(levels.min()), np.nan, levels - levels.min())
    # Beside a step the higher side counts, or the end of the higher level would pass for a wake.
    padded = np.pad(risen, 1, mode="edge")
    risen = np.nan_to_num(np.fmax(np.fmax(padded[:-2], padded[2:]), risen))
    per_bin: Floats = risen[np.arange(len(values)) * pieces // len(values)]
    return per_bin


def _brief_sleeps(values: Floats, level: float, reach: float, sensitivity: Sensitivity) -> Mask | None:
    """Mark sleeps that fill too little time for the lowest level, yet last, lie far below it, and keep coming."""
    first, stop = stretches(values < min(level / tuning.DEEP_DIP, level - reach, sensitivity.asleep))
    lasts = stop - first > tuning.PULSE_BINS
    first, stop = first[lasts], stop[lasts]
    comes_throughout = len(first) >= tuning.REPEATED and stop[-1] - first[0] > len(values) / 2
    return as_mask(first, stop, len(values)) if comes_throughout and level > sensitivity.asleep else None


def _awake(bins: Outline, sensitivity: Sensitivity, *, nested: bool) -> Mask:
    values = bins["mean"].astype(np.float64)
    hum = sensitivity.hum
    level, reach = _lowest_level(values, sensitivity.resolution)
    reach = max(reach, tuning.HUM_LEFT * hum)
    if not (nested or hum) and (asleep := _brief_sleeps(values, level, reach, sensitivity)) is not None:
        return ~asleep
    awake = values > level + reach + _drift(values, sensitivity.resolution, tuning.DRIFT_BINS)
    awake &= ~_ripple(bins, values - level, awake, sensitivity)
    block = round(_SMOOTH_BINS * BIN_S / bin_width(bins)) if hum else _SMOOTH_BINS
    first, stop = stretches(_faint_plateaus(values, awake, sensitivity.resolution, block))
    # In fine bins, the tail of a regulator's pulse fills as many as a plateau.
    lasts = sums(bins["covered_s"], first, stop) >= tuning.WEAK_PULSE_S
    kept = lasts | (sums(awake * 1.0, first, stop) > 0)
    awake |= as_mask(first[kept], stop[kept], len(bins))
    # Ringing and dips beside a wake are its doing, and would pull the floor down.
    first, stop = stretches(awake | (values < level - reach))
    with_wake = sums(awake * 1.0, first, stop) > 0
    return as_mask(first[with_wake], stop[with_wake], len(bins))


def _ripple(bins: Outline, above: Floats, awake: Mask, sensitivity: Sensitivity) -> Mask:
    """Pulses that are brief, frequent and small: a regulator's refresh, or the crests of hum."""
    first, stop = stretches(awake)
    seconds = bins["covered_s"]
    charge = sums(above * seconds, first, stop)
    length_s, peaks, resting = sums(seconds, first, stop), peaks_of(bins, first, stop), ~awake
    level = np.average(bins["mean"][resting], weights=seconds[resting])
    ripple = (peaks - level <= sensitivity.pulse_height) & (length_s < tuning.WEAK_PULSE_S)
    brief = (stop - first <= tuning.PULSE_BINS) | (length_s < tuning.PULSE_S)
    small = brief & ((charge <= sensitivity.pulse_charge) | (peaks <= 2 * level))
    enough = max(int(tuning.PULSE_HZ * seconds[resting].sum()), tuning.FEWEST_PULSES)
    if np.count_nonzero(small) > enough:
        ripple |= brief & (charge <= tuning.PULSE_CHARGE_SPREAD * np.sort(charge[small])[-enough])
    return as_mask(first[ripple], stop[ripple], len(bins))


def _faint_plateaus(values: Floats, awake: Mask, resolution: float, block: int) -> Mask:
    """Long wakes too low to show above hum or noise in a single bin, but that do in a `block` of them."""
    starts = np.arange(0, len(values), block)
    counts = np.add.reduceat(~awake, starts, dtype=np.intp)
    means = np.add.reduceat(np.where(awake, 0, values), starts) / np.maximum(counts, 1)
    usable = counts >= block // 2
    if np.count_nonzero(usable) < tuning.FAINT_SEARCH:
        return awake
    level, reach = _lowest_level(means[usable], resolution)
    drift = _drift(means[usable], resolution, tuning.DRIFT_BINS // _SMOOTH_BINS)[
        np.maximum(np.cumsum(usable) - 1, 0)
    ]
    raised = (counts > 0) & (means > level + drift + max(reach, 2 * tuning.WAKE_CONTRAST * abs(level)))
    if raised.any() and (usable & ~raised).any():
        # Blocks that hold more of a regulator's pulses have a higher mean too, but no higher median.
        medians = _quiet_medians(values, awake, counts, block)
        raised &= medians - np.median(medians[usable & ~raised]) > (means - level) / 2
    first, stop = stretches(raised | (counts == 0))
    held = sums(raised * 1.0, first, stop) >= tuning.FAINT_PLATEAU
    return np.repeat(as_mask(first[held], stop[held], len(starts)), block)[: len(values)]


def _quiet_medians(values: Floats, awake: Mask, counts: Indexes, block: int) -> Floats:
    """Give the median of each block's bins that are not awake. `counts` says how many those are."""
    padded = np.full(len(counts) * block, np.inf)
    padded[: len(values)] = np.where(awake, np.inf, values)
    ascending = np.sort(padded.reshape(-1, block))
    blocks = np.arange(len(counts))
    medians: Floats = (ascending[blocks, (counts - 1) // 2] + ascending[blocks, counts // 2]) / 2
    return medians


def _bridge_dips(first: Indexes, stop: Indexes, length: int) -> tuple[Indexes, Indexes]:
    """Join across pauses that are short beside both the work around them and the usual sleep."""
    if len(first) < 2:
        return first, stop
    pauses, lengths = first[1:] - stop[:-1], stop - first
    # The time before the first and after the last is sleep of another order only if it is longer than a cycle.
    outer = np.array([first[0], length - stop[-1]])
    sleeps = np.sort(
        np.append(
            pauses,
            outer[
                (outer > tuning.SKIPPED_TURN * np.median(np.diff(first)))
                | (len(first) < tuning.ROUTINE_WAKES)
            ],
        )
    )
    usual_sleep = sleeps[np.searchsorted(np.cumsum(sleeps), sleeps.sum() * tuning.USUAL_SLEEP_SHARE)]
    apart = (pauses > usual_sleep / tuning.DIP_FACTOR) | (pauses > np.minimum(lengths[1:], lengths[:-1]))
    return first[np.append(True, apart)], stop[np.append(apart, True)]


def _split_at_holes(bins: Outline, first: Indexes, stop: Indexes) -> tuple[Indexes, Indexes]:
    """No wake spans a gap, or another episode, that is longer than what was seen of it."""
    if len(first) == 0:
        return first, stop
    seconds = bins["covered_s"]
    holes_s = np.diff(bins["start_s"]) - seconds[:-1]
    after = np.flatnonzero(holes_s > seconds[:-1]) + 1
    owners = np.maximum(np.searchsorted(first, after) - 1, 0)
    is_inside = (first[owners] < after) & (after < stop[owners])
    cuts = after[is_inside & (holes_s[after - 1] > sums(seconds, first, stop)[owners])]
    return np.sort(np.append(first, cuts)), np.sort(np.append(stop, cuts))
