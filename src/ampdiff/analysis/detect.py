"""Parts a stretch of outline into floor and wakes, with no threshold given."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ampdiff.analysis import tuning
from ampdiff.core.blocks import Floats
from ampdiff.core.outline import Outline

Mask = NDArray[np.bool_]
Indexes = NDArray[np.intp]

#: `excess` is the charge above the floor. A wake that is `cut` touches an end of the data, or a gap. One that is
#: `hidden` was not seen, and is inferred from its beat.
WAKE = np.dtype(
    [("start_s", "f8"), ("end_s", "f8"), ("excess", "f4"), ("peak", "f4"), ("cut", "?"), ("hidden", "?")]
)
Wakes = NDArray[Any]

#: The lowest tenth of the values are taken to be asleep. The median step that follows one is 1.5 standard deviations.
_LOW_PART = 10
_STEP_SIGMAS = 1.5
#: The quartiles of normal noise lie this many standard deviations apart.
_QUARTILE_SIGMAS = 1.35
_MOST_ROUNDS = 20
#: Two wakes have room for a bin of margin each, and one of floor.
_ROOM_BINS = 3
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


@dataclass(frozen=True)
class Detection:
    wakes: Wakes
    #: Per bin: whether it belongs to the floor.
    quiet: Mask


def detect(bins: Outline, sensitivity: Sensitivity, *, nested: bool = False) -> Detection:
    first, stop = _bridge_dips(*stretches(_awake(bins, sensitivity, nested=nested)), len(bins))
    first, stop = _split_at_holes(bins, first, stop)
    quiet = ~_mask(first, stop, len(bins))
    wakes = _measure(bins, first, stop, quiet)
    if nested:
        return Detection(wakes, quiet)
    return _open_plateaus(bins, first, stop, Detection(wakes, quiet), sensitivity)


def stretches(mask: Mask) -> tuple[Indexes, Indexes]:
    """Where each stretch of True starts and stops."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return edges[::2], edges[1::2]


def _mask(first: Indexes, stop: Indexes, length: int) -> Mask:
    steps = np.bincount(first, minlength=length + 1) - np.bincount(stop, minlength=length + 1)
    return np.cumsum(steps[:-1]) > 0


def _sums(values: Floats, first: Indexes, stop: Indexes) -> Floats:
    running = np.concatenate(([0.0], np.cumsum(values, dtype=np.float64)))
    return running[stop] - running[first]


def _peaks(bins: Outline, first: Indexes, stop: Indexes) -> Floats:
    edges = np.column_stack((first, stop)).ravel()
    return np.maximum.reduceat(np.pad(bins["max"], (0, 1)), edges)[::2]


def _lowest_level(values: Floats, resolution: float) -> tuple[float, float]:
    """The lowest level that the values dwell at, and how far above it noise reaches."""
    ascending = np.sort(values)
    level = float(ascending[int(tuning.LEAST_FLOOR_SHARE * len(values))])
    # The step that follows a low value measures noise and hum, however much of the time is spent awake.
    steps = np.abs(np.diff(values))[values[:-1] <= ascending[len(values) // _LOW_PART]]
    noise = float(np.median(steps)) / _STEP_SIGMAS if len(steps) else 0.0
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


def _brief_sleeps(values: Floats, level: float, sensitivity: Sensitivity) -> Mask | None:
    """Mark sleeps that fill too little time for the lowest level, yet last, lie far below it, and keep coming."""
    first, stop = stretches(values < min(level / tuning.DEEP_DIP, sensitivity.asleep))
    lasts = stop - first > tuning.PULSE_BINS
    first, stop = first[lasts], stop[lasts]
    comes_throughout = len(first) >= tuning.REPEATED and stop[-1] - first[0] > len(values) / 2
    return _mask(first, stop, len(values)) if comes_throughout and level > sensitivity.asleep else None


def _awake(bins: Outline, sensitivity: Sensitivity, *, nested: bool) -> Mask:
    values = bins["mean"].astype(np.float64)
    level, reach = _lowest_level(values, sensitivity.resolution)
    if not nested and (asleep := _brief_sleeps(values, level, sensitivity)) is not None:
        return ~asleep
    awake = values > level + reach + _drift(values, sensitivity.resolution, tuning.DRIFT_BINS)
    awake &= ~_ripple(bins, values - level, awake, sensitivity)
    awake |= _faint_plateaus(values, awake, sensitivity.resolution)
    # Ringing and dips beside a wake are its doing, and would pull the floor down.
    first, stop = stretches(awake | (values < level - reach))
    with_wake = _sums(awake * 1.0, first, stop) > 0
    return _mask(first[with_wake], stop[with_wake], len(bins))


def _ripple(bins: Outline, above: Floats, awake: Mask, sensitivity: Sensitivity) -> Mask:
    """Pulses that are brief, frequent and small: a regulator's refresh, or the crests of hum."""
    first, stop = stretches(awake)
    seconds = bins["covered_s"]
    charge = _sums(above * seconds, first, stop)
    length_s, peaks, resting = _sums(seconds, first, stop), _peaks(bins, first, stop), ~awake
    level = np.average(bins["mean"][resting], weights=seconds[resting])
    ripple = (peaks - level <= sensitivity.pulse_height) & (length_s < tuning.WEAK_PULSE_S)
    brief = (stop - first <= tuning.PULSE_BINS) | (length_s < tuning.PULSE_S)
    small = brief & ((charge <= sensitivity.pulse_charge) | (peaks <= 2 * level))
    enough = max(int(tuning.PULSE_HZ * seconds[resting].sum()), tuning.FEWEST_PULSES)
    if np.count_nonzero(small) > enough:
        ripple |= brief & (charge <= tuning.PULSE_CHARGE_SPREAD * np.sort(charge[small])[-enough])
    return _mask(first[ripple], stop[ripple], len(bins))


def _faint_plateaus(values: Floats, awake: Mask, resolution: float) -> Mask:
    """Long wakes too low to show above hum or noise in a single bin."""
    starts = np.arange(0, len(values), _SMOOTH_BINS)
    counts = np.add.reduceat(~awake, starts, dtype=np.intp)
    means = np.add.reduceat(np.where(awake, 0, values), starts) / np.maximum(counts, 1)
    usable = counts >= _SMOOTH_BINS // 2
    if np.count_nonzero(usable) < tuning.FAINT_SEARCH:
        return awake
    level, reach = _lowest_level(means[usable], resolution)
    drift = _drift(means[usable], resolution, tuning.DRIFT_BINS // _SMOOTH_BINS)[
        np.maximum(np.cumsum(usable) - 1, 0)
    ]
    raised = (counts > 0) & (means > level + drift + max(reach, 2 * tuning.WAKE_CONTRAST * abs(level)))
    first, stop = stretches(raised | (counts == 0))
    held = _sums(raised * 1.0, first, stop) >= tuning.FAINT_PLATEAU
    return np.repeat(_mask(first[held], stop[held], len(starts)), _SMOOTH_BINS)[: len(values)]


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
    cuts = after[is_inside & (holes_s[after - 1] > _sums(seconds, first, stop)[owners])]
    return np.sort(np.append(first, cuts)), np.sort(np.append(stop, cuts))


def _measure(bins: Outline, first: Indexes, stop: Indexes, quiet: Mask) -> Wakes:
    seconds, charge = bins["covered_s"], bins["mean"] * bins["covered_s"]
    # A bin either side holds the edges that stayed under the threshold. It leaves the floor too.
    room = np.append(first, len(bins) + 1) - np.append(-1, stop) > _ROOM_BINS
    wide_first, wide_stop = first - room[:-1], stop + room[1:]
    if quiet.sum() > 2 * room.sum():
        quiet &= ~_mask(wide_first, wide_stop, len(bins))
    else:
        wide_first, wide_stop = first, stop
    near = np.maximum(first - tuning.DRIFT_BINS // 2, 0), np.minimum(stop + tuning.DRIFT_BINS // 2, len(bins))
    floor = _sums(charge * quiet, *near) / np.maximum(_sums(seconds * quiet, *near), 1e-12)
    ends = bins["start_s"] + seconds
    holes = np.concatenate(([True], bins["start_s"][1:] - ends[:-1] > seconds[:-1], [True]))
    wakes = np.zeros(len(first), WAKE)
    wakes["start_s"], wakes["end_s"] = bins["start_s"][first], ends[stop - 1]
    wakes["excess"] = _sums(charge, wide_first, wide_stop) - floor * _sums(seconds, wide_first, wide_stop)
    wakes["peak"] = _peaks(bins, first, stop)
    wakes["cut"] = _sums(holes * 1.0, first, stop + 1) > 0
    return wakes


def _open_plateaus(
    bins: Outline, first: Indexes, stop: Indexes, found: Detection, sensitivity: Sensitivity
) -> Detection:
    """Look inside long wakes: the usual brief ones go on over a plateau, or over a floor that has risen."""
    wakes, quiet, lengths = found.wakes, found.quiet, stop - first
    brief = np.sort(wakes["excess"][(lengths < tuning.PLATEAU_BINS) & ~wakes["cut"]])
    keep, lifted = np.ones(len(wakes), bool), []
    hidden = _hidden_turns(wakes, lengths)
    for index in np.flatnonzero((lengths >= tuning.PLATEAU_BINS) | (hidden > 0)):
        inside = slice(first[index], stop[index])
        is_short = lengths[index] < tuning.PLATEAU_BINS
        lasting = lengths[index] >= min(len(bins) * tuning.LASTING_SHARE, 2 * tuning.DRIFT_BINS)
        is_rare = np.count_nonzero(lengths > lengths[index] * tuning.LONE_LENGTH) <= tuning.MOST_OCCURRENCES
        lone = lasting and is_rare and not is_short
        level = np.median(bins["mean"][inside])
        if not lone and (len(brief) < tuning.REPEATED or wakes["peak"][index] < tuning.RIDER_HEIGHT * level):
            continue
        inner = (
            _riders(bins[inside], level) if hidden[index] else detect(bins[inside], sensitivity, nested=True)
        )
        # The plateau's edge is no end of the data.
        inner.wakes["cut"] &= wakes["cut"][index]
        bin_s = float(np.median(bins["covered_s"][inside]))
        usual = _resembles(inner.wakes, brief, bin_s)
        if is_short:
            usual &= _spans_few_bins(inner.wakes, bin_s)
            if usual.sum() > hidden[index]:
                continue
        is_long = not is_short and lengths[index] >= tuning.LEAST_FLOOR_SHARE * len(bins)
        sleeps_on = is_rare and is_long and usual.any() and level < sensitivity.asleep
        if sleeps_on or (lone and _is_risen_floor(bins, inside, inner, int(usual.sum()), found)):
            keep[index], quiet[inside] = False, inner.quiet
            lifted.append(inner.wakes)
        elif (
            usual.any()
            and inner.wakes["excess"][usual].sum() < (1 - tuning.PLATEAU_KEEPS) * wakes["excess"][index]
        ):
            wakes["excess"][index] -= inner.wakes["excess"][usual].sum()
            lifted.append(inner.wakes[usual])
            wakes["peak"][index] = np.append(
                inner.wakes["peak"][~usual], bins["max"][inside][inner.quiet]
            ).max(initial=level)
    joined = np.concatenate([wakes[keep], *lifted])
    return Detection(joined[np.argsort(joined["start_s"], kind="stable")], quiet)


def _spans_few_bins(wakes: Wakes, bin_s: float) -> Mask:
    is_pulse: Mask = np.round((wakes["end_s"] - wakes["start_s"]) / bin_s) <= tuning.PULSE_BINS
    return is_pulse


def _hidden_turns(wakes: Wakes, lengths: Indexes) -> Indexes:
    """Count, for each short plateau, the turns that a far briefer wake seems to skip while it lasts."""
    hidden = np.zeros(len(wakes), np.intp)
    starts_s = wakes["start_s"][lengths <= tuning.PULSE_BINS]
    if len(starts_s) < tuning.ROUTINE_WAKES:
        return hidden
    intervals_s = np.diff(starts_s)
    period_s = np.median(intervals_s)
    if np.mean(np.abs(intervals_s - period_s) < tuning.ON_TIME * period_s) < tuning.BEAT_SHARE:
        return hidden
    skipped = np.concatenate(([0], np.round(intervals_s / period_s).astype(np.intp) - 1, [0]))
    is_plateau = (lengths > 2 * tuning.PULSE_BINS) & (lengths * tuning.LEAST_FLOOR_SHARE < 2)
    hidden[is_plateau] = skipped[np.searchsorted(starts_s, wakes["start_s"][is_plateau])]
    return hidden


def _riders(plateau: Outline, level: float) -> Detection:
    """Its two edge bins are only part full, and in a short plateau they would pass for its floor."""
    first, stop = stretches(plateau["mean"] > tuning.RIDER_HEIGHT * level)
    quiet = ~_mask(first, stop, len(plateau))
    riders = _measure(plateau, first, stop, quiet)
    # One that came just before or after it was joined on across a dip, and has no plateau beneath it.
    is_dip = np.pad(plateau["mean"] < level / 2, 1)
    is_beside = is_dip[first] | is_dip[stop + 1]
    riders["excess"][is_beside] = _sums(plateau["mean"] * plateau["covered_s"], first, stop)[is_beside]
    # A bin that holds a sliver of one has its peak.
    return Detection(riders, quiet & (plateau["max"] <= tuning.RIDER_HEIGHT * np.median(plateau["max"])))


def _resembles(wakes: Wakes, ascending_excess: Floats, bin_s: float) -> Mask:
    """Which are brief, and carry the same charge as several others."""
    low, high = (
        np.searchsorted(ascending_excess, wakes["excess"] * factor)
        for factor in (1 / tuning.RIDER_LIKENESS, tuning.RIDER_LIKENESS)
    )
    alike: Mask = (high - low >= tuning.REPEATED) & is_brief(wakes, bin_s)
    return alike


def is_brief(wakes: Wakes, bin_s: float) -> Mask:
    """Too short to be a plateau, on which other wakes may ride."""
    brief: Mask = wakes["end_s"] - wakes["start_s"] < tuning.PLATEAU_BINS * bin_s
    return brief


def _is_risen_floor(bins: Outline, inside: slice, inner: Detection, usual: int, outer: Detection) -> bool:
    """Whether a long, lone wake is rather the same routine going on over a higher floor."""
    if not (inner.quiet.any() and outer.quiet.any()):
        return False
    level, below = bins["mean"][inside][inner.quiet].mean(), bins["mean"][outer.quiet].mean()
    passing = inside.start > 0 and inside.stop < len(bins)
    if usual >= tuning.RISEN_FLOOR_WAKES:
        # As high as the wakes themselves, it is one that stuck, or work of another kind.
        most = tuning.PASSING_FLOOR_HEIGHT if passing else tuning.LASTING_FLOOR_HEIGHT
        return bool(level - below < most * np.median(outer.wakes["peak"] - below))
    sleeps_there = (
        np.count_nonzero(inner.wakes["peak"] > tuning.NEW_WAKE_HEIGHT * level) >= tuning.RISEN_FLOOR_WAKES
    )
    all_there_is = len(outer.wakes) == 1 and inner.quiet.sum() > 2 * tuning.DRIFT_BINS
    return not passing and bool(sleeps_there or level < 2 * below or all_there_is)
