"""Sorts wakes into kinds, and tells how regularly a kind comes."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ampdiff.analysis import tuning
from ampdiff.analysis.estimate import is_within, ratio
from ampdiff.analysis.wakes import Indexes, Mask, Wakes, is_brief
from ampdiff.core.blocks import Floats

MOST_KINDS = 12
#: The histogram has this many cells in that factor, and is smoothed over as many.
_CELLS_APART = 4


def sort_into_kinds(wakes: Wakes, bin_s: float, sample_s: float) -> list[Wakes]:
    """The kinds, each in time order. Part of a wake, at an end or a gap, is left to its kind's long-run rate."""
    wakes = wakes[wakes["excess"] > 0]
    kinds, cut = _cluster(wakes[~wakes["cut"]], bin_s, sample_s), wakes[wakes["cut"]]
    explained = np.zeros(len(cut), bool)
    for number, kind in enumerate(kinds):
        fits = _could_be_part(cut, kind, bin_s)
        whole = fits & (cut["excess"] >= tuning.WHOLE_WAKE * kind["excess"].min())
        kinds[number] = np.insert(kind, np.searchsorted(kind["start_s"], cut["start_s"][whole]), cut[whole])
        cut, explained = cut[~whole], (explained | fits)[~whole]
    return kinds + _cluster(cut[~explained], bin_s, sample_s)


def parts_left_out(wakes: Wakes, kinds: Sequence[Wakes], bin_s: float) -> list[Wakes]:
    """Give, for each kind, the parts of wakes that `sort_into_kinds` left to it."""
    parts = wakes[wakes["cut"] & (wakes["excess"] > 0)]
    for kind in kinds:
        parts = parts[~np.isin(parts["start_s"], kind["start_s"][kind["cut"]])]
    found = []
    for kind in kinds:
        fits = _could_be_part(parts, kind, bin_s)
        found.append(parts[fits])
        parts = parts[~fits]
    return found


def _could_be_part(cut: Wakes, kind: Wakes, bin_s: float) -> Mask:
    longest_s = float((kind["end_s"] - kind["start_s"]).max())
    fits: Mask = cut["excess"] <= tuning.KINDS_APART * kind["excess"].max()
    fits &= cut["end_s"] - cut["start_s"] <= tuning.KINDS_APART * longest_s + 2 * bin_s
    return fits


def _cluster(wakes: Wakes, bin_s: float, sample_s: float) -> list[Wakes]:
    """The kind with the most charge first."""
    groups = _rejoin(wakes, like_groups(wakes, bin_s), sample_s)
    kinds = [wakes[group] for group in _on_one_timer(wakes, groups)]
    return sorted(kinds, key=lambda kind: -float(kind["excess"].sum()))


def like_groups(wakes: Wakes, bin_s: float) -> list[Indexes]:
    """Group the wakes by charge, height and length alone, whenever they come."""
    if len(wakes) == 0:
        return []
    lengths = wakes["end_s"] - wakes["start_s"]
    heights = np.where(is_brief(wakes, bin_s), wakes["peak"], wakes["excess"] / lengths)
    groups: list[Indexes] = [np.arange(len(wakes))]
    # Where a wake falls among the bins changes its length by one or two.
    for feature, apart in (
        (wakes["excess"], 1),
        (heights, tuning.PEAK_SPREAD),
        (lengths + tuning.LENGTH_BLUR_BINS * bin_s, tuning.LENGTH_SPREAD),
    ):
        scale = np.log(np.maximum(feature, 1e-15)) / apart
        groups = [group[part] for group in groups for part in _split(scale[group])]
    groups.sort(key=lambda group: -float(wakes["excess"][group].sum()))
    if len(groups) > MOST_KINDS:
        groups[MOST_KINDS - 1 :] = [np.sort(np.concatenate(groups[MOST_KINDS - 1 :]))]
    return groups


def _split(scale: Floats) -> list[Indexes]:
    """Cut at the valleys of the histogram."""
    cells = ((scale - scale.min()) * _CELLS_APART / np.log(tuning.KINDS_APART)).astype(np.intp)
    density = np.convolve(np.bincount(cells), np.ones(_CELLS_APART))
    cuts, crest, valley = [], 0.0, 0
    for cell, height in enumerate(density):
        if height < density[valley]:
            valley = cell
        if valley and density[valley] * tuning.VALLEY_DEPTH < min(crest, height):
            cuts.append(valley - (_CELLS_APART - 1) / 2)
            crest = 0.0
        if height >= crest:
            crest, valley = height, cell
    labels = np.searchsorted(cuts, cells)
    return [np.flatnonzero(labels == label) for label in np.unique(labels)]


def _rejoin(wakes: Wakes, groups: list[Indexes], sample_s: float) -> list[Indexes]:
    """Groups of like size that keep one beat between them are one kind whose charge varies."""
    has_one_beat = beat(wakes["start_s"]) is not None
    while True:
        sizes = [float(np.median(wakes["excess"][group])) for group in groups]
        places = itertools.combinations(range(len(groups)), 2)
        pairs = [(ratio(sizes[a], sizes[b]), a, b) for a, b in places]
        # On one beat the most alike go first, or a few of its long turns would end among the short ones.
        # Of two beats, that would make a third from the times when they meet.
        for apart, a, b in sorted(pairs) if has_one_beat else pairs:
            if apart < tuning.ONE_KIND_CHARGE and _share_a_beat(wakes[groups[a]], wakes[groups[b]], sample_s):
                groups[a] = np.sort(np.concatenate((groups[a], groups.pop(b))))
                break
        else:
            return groups


def _on_one_timer(wakes: Wakes, groups: list[Indexes]) -> list[Indexes]:
    """A few wakes of one height that only keep time all together are one job whose length varies, as a search does."""
    rare = [group for group in groups if len(group) < tuning.ROUTINE_WAKES]
    count = sum(map(len, rare))
    if count <= tuning.REPEATED or max(map(len, rare)) >= tuning.BEAT_SHARE * count:
        return groups
    joined = np.sort(np.concatenate(rare))
    job = wakes[joined]
    # Short and long jobs that take turns in a fixed order are two activities.
    order = np.repeat(range(len(rare)), [*map(len, rare)])[np.argsort(np.concatenate(rare))]
    if any((order[cycle:] == order[:-cycle]).all() for cycle in range(2, count // 2 + 1)):
        return groups
    # A timer runs from one start to the next, or through each sleep.
    timings_s = (np.diff(job["start_s"]), job["start_s"][1:] - job["end_s"][:-1])
    is_timed = any(each.std() < tuning.OWN_CLOCK * each.mean() for each in timings_s)
    is_as_tall = math.isclose(job["peak"].min(), job["peak"].max(), rel_tol=tuning.RETRY_PEAK)
    common = [group for group in groups if len(group) >= tuning.ROUTINE_WAKES]
    return [*common, joined] if is_timed and is_as_tall else groups


def _share_a_beat(a: Wakes, b: Wakes, sample_s: float) -> bool:
    fewer, more = sorted((a["start_s"], b["start_s"]), key=len)
    joined = np.sort(np.concatenate((fewer, more)))
    if np.diff(joined).min() == 0:
        # One rides on the other.
        return False
    costs_as_much = is_within(tuning.OWN_CHARGE, a["excess"].mean(), b["excess"].mean())
    # A floor that rose hides more of each tail, so the same wake seems shorter from then on.
    if costs_as_much and _is_one_wake_over_two_floors(a, b, joined):
        return True
    if len(more) >= tuning.REPEATED and _one_sample_apart(a, b, sample_s):
        return irregularity(joined) <= irregularity(more) + sample_s / float(np.diff(joined).mean())
    # A larger wake that takes every so many turns of a smaller one is a kind of its own.
    if _has_a_clock(fewer) and not costs_as_much:
        return False
    # Beside wakes that come in trains, any others would even out the intervals.
    if len(fewer) >= tuning.ROUTINE_WAKES and beat(fewer) and not keeps_time(joined):
        return False
    return len(more) >= tuning.REPEATED and irregularity(joined) <= irregularity(more)


def _is_one_wake_over_two_floors(a: Wakes, b: Wakes, starts_s: Floats) -> bool:
    if len(starts_s) < tuning.ROUTINE_WAKES or not _has_a_clock(starts_s):
        return False
    lower, higher = sorted(float(np.median(kind["floor"])) for kind in (a, b))
    is_as_tall = math.isclose(a["peak"].mean(), b["peak"].mean(), rel_tol=tuning.RETRY_PEAK)
    return is_as_tall and 0 < (1 + tuning.WAKE_CONTRAST) * lower < higher


def _has_a_clock(starts_s: Floats) -> bool:
    """Among many turns, one or two may have fallen within another wake."""
    if len(starts_s) < tuning.REPEATED:
        return False
    is_steady = len(starts_s) >= tuning.ROUTINE_WAKES and beat(starts_s) is not None
    return (jitter(starts_s) if is_steady else irregularity(starts_s)) < tuning.OWN_CLOCK


def _one_sample_apart(a: Wakes, b: Wakes, sample_s: float) -> bool:
    """A meter that reads an instant catches the same wake now with one sample more, now with one less."""
    low, high = sorted((a["peak"].mean(), b["peak"].mean()))
    return bool(
        high < tuning.SAME_PEAK_FACTOR * low
        and abs(a["excess"].mean() - b["excess"].mean()) < tuning.SAME_PEAK_FACTOR * high * sample_s
    )


def irregularity(starts_s: Floats) -> float:
    """The spread of the intervals over their mean: 0 for a clock, about 1 for chance."""
    intervals = np.diff(starts_s)
    return float(intervals.std() / intervals.mean())


def beat(starts_s: Floats) -> float | None:
    """The period, if most intervals keep to one. Missed wakes do not lengthen it."""
    if len(starts_s) < tuning.REPEATED:
        return None
    intervals = np.diff(starts_s)
    on_time = _near_median(intervals)
    return float(intervals[on_time].mean()) if on_time.mean() >= tuning.BEAT_SHARE else None


def _near_median(intervals: Floats) -> Mask:
    is_near: Mask = np.abs(intervals / np.median(intervals) - 1) < tuning.ON_TIME
    return is_near


def jitter(starts_s: Floats) -> float:
    """How far wakes stray from a clock, in periods: 0.3 or more for chance. Missed wakes do not add to it."""
    intervals = np.diff(starts_s)
    usual = np.percentile(intervals, 100 * (1 - tuning.BEAT_SHARE), method="lower")
    periods = intervals / intervals[np.abs(intervals - usual) <= tuning.ON_TIME * usual].mean()
    return float(np.sqrt(np.mean((periods - np.maximum(np.round(periods), 1)) ** 2)))


def keeps_time(starts_s: Floats) -> bool:
    """On a beat, even if a larger activity hides many of its turns."""
    return beat(starts_s) is not None or (
        len(starts_s) >= tuning.ROUTINE_WAKES and jitter(starts_s) < tuning.CLOCKLIKE
    )


def slowest_cycles(kinds: Sequence[Wakes]) -> Floats | None:
    """Give the times of the kind that comes least often, of those that mark several cycles on a clock."""
    starts = (kind["start_s"] for kind in kinds if len(kind) > tuning.REPEATED)
    return min((each for each in starts if irregularity(each) < tuning.OWN_CLOCK), key=len, default=None)


@dataclass(frozen=True)
class Bursts:
    """How the pauses in a beat part its wakes."""

    #: The place of the first wake after each pause.
    heads: Indexes
    #: The share of the time that the pauses fill.
    paused: float
    #: Whether they have one length, and keep a beat themselves or fill most of the time, as between a modem's pagings.
    is_pattern: bool


def bursts_of(starts_s: Floats) -> Bursts | None:
    """Give None unless the wakes keep a beat that pauses."""
    if (period_s := beat(starts_s)) is None:
        return None
    intervals_s = np.diff(starts_s)
    heads = np.flatnonzero(intervals_s > (1 + tuning.SKIPPED_TURN) * period_s) + 1
    if len(heads) == 0:
        return None
    pauses_s = intervals_s[heads - 1]
    paused = float(pauses_s.sum() / intervals_s.sum())
    has_one_length = bool(_near_median(pauses_s).mean() >= tuning.BEAT_SHARE)
    return Bursts(heads, paused, has_one_length and (beat(starts_s[heads]) is not None or paused > 0.5))


def train_length(starts_s: Floats) -> int:
    """How many come in each cycle, as two receive windows follow each packet. 1 where there is no such pattern."""
    if len(starts_s) < tuning.REPEATED or irregularity(starts_s) < tuning.CLOCKLIKE:
        return 1
    for length in range(2, tuning.LONGEST_TRAIN + 1):
        if len(starts_s) <= tuning.TRAIN_EVIDENCE * length:
            break
        heads_s = starts_s[::length]
        # A pause after the last whole train would count against the single wakes alone.
        spanned_s = starts_s[starts_s <= heads_s[-1]]
        if irregularity(heads_s) * length < irregularity(spanned_s) / tuning.TRAIN_EVIDENCE:
            return length
    return 1
