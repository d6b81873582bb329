"""Parts a stretch of outline into floor and wakes, among them those that ride on a plateau."""

import numpy as np

from ampdiff.analysis import tuning
from ampdiff.analysis.kinds import like_groups
from ampdiff.analysis.schedule import Schedule, schedule_of
from ampdiff.analysis.threshold import Sensitivity, awake_stretches
from ampdiff.analysis.wakes import (
    Detection,
    Indexes,
    Mask,
    Wakes,
    as_mask,
    bin_width,
    is_familiar,
    measure,
    stretches,
    sums,
)
from ampdiff.core.blocks import FAST_INTERVAL_S, Floats
from ampdiff.core.outline import Outline


def detect(bins: Outline, sensitivity: Sensitivity) -> Detection:
    first, stop = awake_stretches(bins, sensitivity, nested=False)
    return _open_plateaus(bins, first, stop, _measured(bins, first, stop), sensitivity)


def _measured(bins: Outline, first: Indexes, stop: Indexes) -> Detection:
    quiet = ~as_mask(first, stop, len(bins))
    return Detection(measure(bins, first, stop, quiet), quiet)


def _open_plateaus(
    bins: Outline, first: Indexes, stop: Indexes, found: Detection, sensitivity: Sensitivity
) -> Detection:
    """Look inside long wakes: the usual brief ones go on over a plateau, or over a floor that has risen."""
    wakes = found.wakes
    lengths = stop - first
    bin_s = bin_width(bins)
    plateau_bins = _plateau_bins(lengths, bin_s)
    brief = np.sort(wakes["excess"][(lengths < plateau_bins) & ~wakes["cut"]])
    whole = np.sort(wakes["excess"][~wakes["cut"]])
    schedules = _schedules(wakes[(2 * lengths >= plateau_bins) & ~wakes["cut"]], bin_s)
    may_carry = len(brief) >= tuning.REPEATED or bool(schedules)
    keep = np.ones(len(wakes), bool)
    lifted = []
    hidden = _hidden_turns(wakes, lengths)
    for index in np.flatnonzero((lengths >= plateau_bins) | (hidden > 0)):
        inside = slice(first[index], stop[index])
        plateau = bins[inside]
        is_short = lengths[index] < plateau_bins
        lasting = lengths[index] >= min(len(bins) * tuning.LASTING_SHARE, 2 * tuning.DRIFT_BINS)
        peers = np.count_nonzero(lengths * tuning.ALIKE_LENGTH > lengths[index])
        is_rare = not is_short and _may_be_floor(bins, inside, int(peers))
        lone = lasting and is_rare
        level = np.median(plateau["mean"])
        if not lone and (not may_carry or wakes["peak"][index] < tuning.RIDER_HEIGHT * level):
            continue
        # A few dips, as where a wake came just before it, would pass for its floor.
        dips = np.mean(plateau["mean"] < level / 2)
        if hidden[index] or (not lone and tuning.LEAST_FLOOR_SHARE / 2 < dips < tuning.DENSE_SHARE):
            inner = _riders(plateau, level)
        else:
            inner = _measured(plateau, *awake_stretches(plateau, sensitivity, nested=True))
        # The plateau's edge is no end of the data.
        inner.wakes["cut"] &= wakes["cut"][index]
        usual = _resembles(inner.wakes, brief, plateau_bins * bin_s)
        is_small_part = inner.wakes["end_s"] - inner.wakes["start_s"] < lengths[index] * bin_s / 2
        for schedule in schedules:
            usual |= is_small_part & schedule.includes(inner.wakes)
        if is_short:
            usual = _skipped_pulses(inner.wakes, usual, int(hidden[index]), bin_s)
        is_long = lengths[index] >= tuning.LEAST_FLOOR_SHARE * len(bins)
        routine = usual
        if lone:
            # Over a risen floor the routine goes on whole, with its long wakes and its tails.
            routine = usual | (
                is_small_part & is_familiar(inner.wakes["excess"], whole, tuning.RIDER_LIKENESS)
            )
        sleeps_on = is_rare and is_long and routine.any() and level < sensitivity.asleep
        if sleeps_on or (lone and _is_risen_floor(bins, inside, inner, int(routine.sum()), found)):
            keep[index] = False
            found.quiet[inside] = inner.quiet
            lifted.append(inner.wakes)
            continue
        riding = inner.wakes["excess"][usual].sum()
        if usual.any() and riding < (1 - tuning.PLATEAU_KEEPS) * wakes["excess"][index]:
            own_peaks = np.append(inner.wakes["peak"][~usual], plateau["max"][inner.quiet])
            wakes["excess"][index] -= riding
            wakes["peak"][index] = own_peaks.max(initial=level)
            # The plateau beneath a rider is another activity's charge.
            inner.wakes["floor"] = wakes["floor"][index]
            lifted.append(inner.wakes[usual])
    joined = np.concatenate([wakes[keep], *lifted])
    return Detection(joined[np.argsort(joined["start_s"], kind="stable")], found.quiet)


def _plateau_bins(lengths: Indexes, bin_s: float) -> float:
    """Bins that were made fine to part close wakes must not make a plateau of each."""
    if bin_s > FAST_INTERVAL_S or len(lengths) < tuning.ROUTINE_WAKES:
        return tuning.PLATEAU_BINS
    return max(tuning.PLATEAU_BINS, tuning.ALIKE_LENGTH * float(np.median(lengths)))


def _schedules(wakes: Wakes, bin_s: float) -> list[Schedule]:
    """A long rider looks like a stage of its plateau. Only its clock shows that it is none."""
    schedules = (schedule_of(wakes[group], bin_s) for group in like_groups(wakes, bin_s))
    return [each for each in schedules if each]


def _may_be_floor(bins: Outline, inside: slice, peers: int) -> bool:
    """A second or two is a plateau, however seldom it comes, unless it is the only one and an end may have cut it.

    `peers` counts the wakes of about its length, itself among them.
    """
    if peers > tuning.MOST_OCCURRENCES:
        return False
    is_at_an_end = inside.start == 0 or inside.stop == len(bins)
    least_s = tuning.SHORTEST_STORY_S
    if peers == 1 and is_at_an_end:
        least_s = min(tuning.SHORTEST_EPISODE_S, float(bins["covered_s"].sum()) / tuning.ALIKE_LENGTH)
    return bool(bins["covered_s"][inside].sum() > least_s)


def _skipped_pulses(riders: Wakes, usual: Mask, turns: int, bin_s: float) -> Mask:
    """A short plateau gives up only as many pulses as their beat skipped. More would be its own stages."""
    pulses: Mask = usual & (np.round((riders["end_s"] - riders["start_s"]) / bin_s) <= tuning.PULSE_BINS)
    return pulses if pulses.sum() <= turns else np.zeros_like(pulses)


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
    quiet = ~as_mask(first, stop, len(plateau))
    riders = measure(plateau, first, stop, quiet)
    # One that came just before or after it was joined on across a dip, and has no plateau beneath it.
    is_dip = np.pad(plateau["mean"] < level / 2, 1)
    is_beside = is_dip[first] | is_dip[stop + 1]
    riders["excess"][is_beside] = sums(plateau["mean"] * plateau["covered_s"], first, stop)[is_beside]
    # A bin that holds a sliver of one has its peak.
    return Detection(riders, quiet & (plateau["max"] <= tuning.RIDER_HEIGHT * np.median(plateau["max"])))


def _resembles(wakes: Wakes, ascending_excess: Floats, longest_s: float) -> Mask:
    """Which are brief, and carry the same charge as several others."""
    alike = is_familiar(wakes["excess"], ascending_excess, tuning.RIDER_LIKENESS)
    alike &= wakes["end_s"] - wakes["start_s"] < longest_s
    return alike


def _is_risen_floor(bins: Outline, inside: slice, inner: Detection, usual: int, outer: Detection) -> bool:
    """Whether a long, lone wake is rather the same routine going on over a higher floor."""
    is_passing = inside.start > 0 and inside.stop < len(bins)
    if is_passing or not (inner.quiet.any() and outer.quiet.any()):
        return False
    level, below = bins["mean"][inside][inner.quiet].mean(), bins["mean"][outer.quiet].mean()
    all_there_is = len(outer.wakes) == 1 and inner.quiet.sum() > 2 * tuning.DRIFT_BINS
    return bool(usual >= tuning.RISEN_FLOOR_WAKES or level < 2 * below or all_there_is)
