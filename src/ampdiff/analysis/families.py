"""Recognises the same activity in different runs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ampdiff.analysis import tuning
from ampdiff.analysis.activity import Activity
from ampdiff.analysis.explanation import Runs

#: One activity's appearance in each run of a side, or None.
Members = list[Activity | None]


@dataclass(frozen=True)
class Family:
    baseline: Members
    candidate: Members


def seen(members: Members) -> list[Activity]:
    return [member for member in members if member is not None]


def families(baseline: Runs, candidate: Runs) -> list[Family]:
    before, after = _gather(baseline), _gather(candidate)
    pairs = _pair([_typical(members) for members in before], [_typical(members) for members in after])
    none_before: Members = [None] * len(baseline)
    none_after: Members = [None] * len(candidate)
    return [
        *(Family(members, after[pairs[a]] if a in pairs else none_after) for a, members in enumerate(before)),
        *(Family(none_before, members) for b, members in enumerate(after) if b not in pairs.values()),
    ]


def _gather(runs: Runs) -> list[Members]:
    groups: list[Members] = []
    for number, run in enumerate(runs):
        pairs = _pair(run.activities, [_typical(members) for members in groups])
        for index, activity in enumerate(run.activities):
            if index not in pairs:
                groups.append([None] * len(runs))
            groups[pairs.get(index, -1)][number] = activity
    return groups


def _typical(members: Members) -> Activity:
    return max(seen(members), key=lambda activity: activity.count)


def _pair(left: Sequence[Activity], right: Sequence[Activity]) -> dict[int, int]:
    """The likeliest pairs first."""
    costs = sorted((_unlikeness(a, b), i, j) for i, a in enumerate(left) for j, b in enumerate(right))
    pairs: dict[int, int] = {}
    for cost, i, j in costs:
        if math.isfinite(cost) and i not in pairs and j not in pairs.values():
            pairs[i] = j
    # With one activity a side there is little else that it could be.
    is_only_pair = len(left) == len(right) == 1 and _share_a_trait(left[0], right[0])
    return {0: 0} if is_only_pair else pairs


def _share_a_trait(one: Activity, other: Activity) -> bool:
    traits = ((one.peak, other.peak), (one.excess.value, other.excess.value))
    return any(math.isclose(a, b, rel_tol=tuning.AKIN) for a, b in traits)


def is_same_wake(one: Activity, other: Activity) -> bool:
    """Say whether two activities do the same work, however often."""
    pairs = ((one.charge, other.charge), (one.peak, other.peak))
    return all(math.isclose(a, b, rel_tol=tuning.SAME_WORK) for a, b in pairs)


def beats_differ(old: Activity, new: Activity) -> bool:
    slow, fast = sorted((old.rate.value, new.rate.value))
    return fast > (1 + tuning.LEAST_PERIOD_SHIFT) * slow


def meet_in_step(one: Activity, beat: Activity) -> bool:
    """Say whether it fills much of a faster beat's period, and always comes at one phase of it."""
    if not (beat.regular and beat.period_s and len(one.wakes) and len(beat.wakes)):
        return False
    turns_s = beat.wakes["start_s"]
    before = np.maximum(np.searchsorted(turns_s, one.wakes["start_s"]) - 1, 0)
    phases = 2 * np.pi * (one.wakes["start_s"] - turns_s[before]) / beat.period_s
    is_in_step = abs(np.exp(1j * phases).mean()) > tuning.BEAT_SHARE
    return bool(is_in_step and one.duration_s * tuning.ROUTINE_SWING > beat.period_s)


def _unlikeness(a: Activity, b: Activity) -> float:
    """A change seldom alters all of an activity's charge, period and peak."""
    ours = np.maximum([a.excess.value, a.rate.value, a.peak], 1e-15)
    theirs = np.maximum([b.excess.value, b.rate.value, b.peak], 1e-15)
    charge, rate, peak = np.abs(np.log(ours / theirs)).tolist()
    if min(a.count, b.count) < tuning.REPEATED and rate > tuning.STRAY_RATE:
        return math.inf
    if a.regular and b.regular and a.period_s and b.period_s:
        # One side may show fewer turns of the same clock, where a long wake hides them.
        rate = min(rate, abs(math.log(a.period_s / b.period_s)))
    same_beat = rate < tuning.LIKE_RATE and a.regular and b.regular
    same_work = charge < tuning.LIKE_CHARGE and peak < tuning.LIKE_PEAK
    is_alike = same_work or same_beat or peak < tuning.SAME_HEIGHT
    return float(charge + rate + peak) if is_alike else math.inf
