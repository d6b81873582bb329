"""Finds an old beat among more wakes that look like it, so that a new activity is not taken for a higher rate."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ampdiff.analysis.activity import Activity, bare_excess
from ampdiff.analysis.detect import Mask
from ampdiff.analysis.estimate import Estimate, interval_error, series_mean
from ampdiff.analysis.explain import Explanation, Runs
from ampdiff.analysis.kinds import CLOCKLIKE, FEWEST_CYCLES, beat, jitter, keeps_time
from ampdiff.core.blocks import Floats

#: The beat is followed wake by wake, so the work is bounded.
_MOST_WAKES = 20_000


def untangled(run: Explanation, others: Runs) -> Explanation:
    """The run, with any activity in two that holds a beat of the other side and something else besides."""
    clocks = [
        activity
        for activity in others[0].activities
        if activity.count >= FEWEST_CYCLES and _is_clock(activity)
    ]
    # A beat that has its own activity here is not hiding in another.
    lost = [
        clock
        for clock in clocks
        if not any(_is_clock(own) and _same_period(own, clock) for own in run.activities)
    ]
    activities: list[Activity] = []
    for activity in run.activities:
        halves = next(filter(None, (_parted(activity, clock, run.sample_s) for clock in lost)), None)
        activities += halves or [activity]
    return replace(run, activities=activities)


def _is_clock(activity: Activity) -> bool:
    return activity.regular and activity.jitter < CLOCKLIKE


def _period_s(clock: Activity) -> float:
    return clock.period_s or 1 / clock.rate.value


def _same_period(a: Activity, b: Activity) -> bool:
    return abs(_period_s(a) / _period_s(b) - 1) < 0.05


def _parted(mixed: Activity, clock: Activity, sample_s: float) -> list[Activity] | None:
    alike = 0.5 < mixed.peak / clock.peak < 2
    if not alike or not FEWEST_CYCLES < len(mixed.wakes) <= _MOST_WAKES or _is_clock(mixed):
        return None
    wakes, period_s = mixed.wakes, _period_s(clock)
    slack_s = max(3.5 * clock.jitter * period_s, period_s / 50, 1.5 * sample_s)
    # Some of its wakes may join those of a larger activity, here as on the other side.
    visible = min(clock.rate.value * period_s, 1.0)
    found = _follow(wakes["start_s"], period_s, min(slack_s, period_s / 5), visible)
    if found is None or np.count_nonzero(~found) < 3:
        return None
    # Most wakes are clear of the other kind's, and the rest carry both.
    usual, extra = (float(np.median(wakes["excess"][part])) for part in (found, ~found))
    if not 0.7 < usual / clock.excess.value < 1.4:
        return None
    # The same work at no set time, as from a noisy interrupt, is a higher rate.
    if abs(extra / usual - 1) < 0.1 and not keeps_time(wakes["start_s"][~found]):
        return None
    intervals = np.diff(wakes["start_s"][found])
    intervals = intervals / np.round(intervals / period_s)
    rate = Estimate(1 / float(intervals.mean()), interval_error(intervals) / period_s**2).scaled(visible)
    load = mixed.load.value - rate.value * usual
    if load <= 0:
        return None
    spread = series_mean(wakes["excess"][found]).error
    return [
        _part(mixed, found, rate, Estimate(usual, spread)),
        _part(mixed, ~found, Estimate(load / extra, mixed.rate.error), Estimate(extra, mixed.excess.error)),
    ]


def _follow(starts_s: Floats, period_s: float, slack_s: float, visible: float) -> Mask | None:
    """The wakes that keep the period from the first cycles to the last, if any do."""
    cycles = (starts_s[-1] - starts_s[0]) / period_s
    firsts = np.flatnonzero(starts_s < starts_s[0] + 2 * period_s)[:12]
    listed = starts_s.tolist()
    best = max((_chain(listed, int(first), period_s, slack_s) for first in firsts), key=len)
    if len(best) < max(0.85 * visible * cycles, FEWEST_CYCLES):
        return None
    # Among many wakes one is always near enough, but they would not keep the period as closely as a clock.
    intervals = np.diff(starts_s[best])
    if abs(float(np.mean(intervals / np.round(intervals / period_s))) - period_s) > slack_s / 4:
        return None
    found = np.zeros(len(starts_s), bool)
    found[best] = True
    return found


def _chain(starts_s: Sequence[float], first: int, period_s: float, slack_s: float) -> list[int]:
    chain, due_s = [first], starts_s[first] + period_s
    while due_s < starts_s[-1] + slack_s and due_s - starts_s[chain[-1]] < 4.5 * period_s:
        after = min(bisect_left(starts_s, due_s), len(starts_s) - 1)
        nearest = after - int(due_s - starts_s[after - 1] < starts_s[after] - due_s)
        if abs(starts_s[nearest] - due_s) <= slack_s:
            chain.append(nearest)
            # Only half way, so that a stranger taken for the beat does not lead it astray.
            due_s += (starts_s[nearest] - due_s) / 2
        due_s += period_s
    return chain


def _part(mixed: Activity, chosen: Mask, rate: Estimate, excess: Estimate) -> Activity:
    wakes = mixed.wakes[chosen]
    period_s = beat(wakes["start_s"])
    peak = float(np.median(wakes["peak"]))
    longer = excess.value / peak / float(np.median(mixed.wakes["excess"] / mixed.wakes["peak"]))
    return replace(
        mixed,
        count=len(wakes),
        period_s=period_s or 1 / rate.value,
        regular=period_s is not None,
        jitter=jitter(wakes["start_s"]),
        duration_s=mixed.duration_s * longer,
        charge=mixed.charge - mixed.excess.value + excess.value,
        peak=peak,
        share=mixed.share * rate.value * excess.value / mixed.load.value,
        rate=rate,
        excess=excess,
        bare_excess=bare_excess(wakes),
        wakes=wakes,
    )
