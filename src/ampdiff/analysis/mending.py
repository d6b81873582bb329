"""Corrects the episodes from their activities, which show more than the cells in which the cuts were found."""

import itertools
import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from ampdiff.analysis import tuning
from ampdiff.analysis.activity import Activity
from ampdiff.analysis.episodes import remeasured
from ampdiff.analysis.estimate import is_within
from ampdiff.analysis.explanation import Episode, Explanation, routine_of
from ampdiff.analysis.families import beats_differ, is_same_wake
from ampdiff.core.meter import Quantity
from ampdiff.core.outline import BIN_S
from ampdiff.core.trace import Trace


def mended(
    trace: Trace, quantity: Quantity, episodes: list[Episode], kinds: Mapping[int, Explanation]
) -> list[Episode]:
    """Give the same list if there is nothing to correct."""
    if len(episodes) == 1:
        return episodes
    routine = routine_of(episodes, kinds)
    twins = {kind: routine.kind for kind, each in kinds.items() if _is_one_routine(each, routine)}
    opening = episodes[0]
    # A wake's other turns may have fallen within a connection.
    usual = [each for kind in kinds for each in kinds[kind].activities if each.count > 1 or kind not in twins]
    has_no_boot = opening.role == "startup" and _is_usual_wake(
        opening.end_s - opening.start_s, opening.charge, usual
    )
    twins = {kind: twins.get(host, host) for kind, host in _plateaus(episodes, kinds, twins)} | twins
    twins.pop(routine.kind, None)
    if has_no_boot:
        twins[opening.kind] = routine.kind
    edges_s = [episodes[0].start_s, *(each.end_s for each in episodes)]
    others = {kind: each for kind, each in kinds.items() if each is not routine and kind not in twins}
    trimmed_s = _trimmed(trace, _past_slivers(edges_s, episodes, routine, others), episodes, others)
    if not twins and trimmed_s == edges_s:
        return episodes
    corrected = []
    for each, (start_s, end_s) in zip(episodes, itertools.pairwise(trimmed_s), strict=True):
        kind = twins.get(each.kind, each.kind)
        role = "routine" if kind == routine.kind else each.role
        corrected.append(replace(each, start_s=start_s, end_s=end_s, kind=kind, role=role))
    return remeasured(trace, quantity, corrected)


def _plateaus(
    episodes: Sequence[Episode], kinds: Mapping[int, Explanation], usual: Collection[int]
) -> Iterator[tuple[int, int]]:
    """Pair each brief kind with a longer neighbour whose beat goes on through it, as over a plateau.

    One with no beat is a plateau of the routine beside it, whose kinds are `usual`.
    """
    for pair in itertools.pairwise(episodes):
        if not all(each.kind in kinds for each in pair):
            continue
        brief, lasting = sorted((kinds[each.kind] for each in pair), key=lambda each: each.routine_s)
        if not brief.routine_s < tuning.SHORTEST_STORY_S <= lasting.routine_s:
            continue
        beat = _fastest_beat(brief)
        is_inside = brief.kind not in (episodes[0].kind, episodes[-1].kind)
        if _goes_on(beat, lasting) if beat else is_inside and lasting.kind in usual:
            yield brief.kind, lasting.kind


def opens_in_a_usual_wake(first: Episode, kinds: Mapping[int, Explanation]) -> bool:
    """What looks like a brief start-up may be the end of a wake whose other turns fell in another episode."""
    if (brief := kinds[first.kind].startup) is None:
        return False
    elsewhere = (each for kind, other in kinds.items() if kind != first.kind for each in other.activities)
    return _is_usual_wake(brief.end_s - first.start_s, brief.charge, elsewhere)


def _is_usual_wake(length_s: float, charge: float, activities: Iterable[Activity]) -> bool:
    """Say whether what opens the capture is only one of these wakes, or the end of one."""
    for each in activities:
        is_as_long = length_s < each.duration_s + tuning.SHORTEST_EPISODE_S
        expected = each.level * min(length_s, each.duration_s)
        if is_as_long and math.isclose(charge, expected, rel_tol=tuning.SAME_WORK):
            return True
    return False


def _fastest_beat(kind: Explanation) -> Activity | None:
    beat = max(kind.activities, key=lambda each: each.count, default=None)
    return beat if beat and beat.beats_throughout else None


def _is_one_routine(one: Explanation, other: Explanation) -> bool:
    """Over one floor, they differ only by a few lone wakes, or by wakes that one was too short to show."""
    has_one_floor = is_within(tuning.NEW_FLOOR, one.rest.value, other.rest.value)
    return has_one_floor and _fits(one, other) and _fits(other, one)


def _fits(kind: Explanation, other: Explanation) -> bool:
    unmatched = [each for each in kind.activities if not _goes_on(each, other)]
    repeated = [each for each in unmatched if each.is_repeated]
    would_show = any(each.rate.value * other.routine_s > tuning.SURE_PERIODS for each in repeated)
    lone = sum(each.count for each in unmatched if not each.is_repeated)
    return not would_show and lone < tuning.ROUTINE_WAKES


def _goes_on(activity: Activity, kind: Explanation) -> bool:
    return any(is_same_wake(activity, each) and not beats_differ(activity, each) for each in kind.activities)


def _past_slivers(
    edges_s: Sequence[float],
    episodes: Sequence[Episode],
    routine: Explanation,
    others: Mapping[int, Explanation],
) -> list[float]:
    """Give another episode its first or last moments, which would pass for a wake of the routine."""
    moved_s = list(edges_s)
    slivers = [each for each in routine.activities if each.wakes["cut"].all()]
    reach_s = max(routine.sample_s, BIN_S)
    for sliver, (at, episode) in itertools.product(slivers, enumerate(episodes)):
        if episode.role != "routine":
            continue
        # A wake that only borders on a quiet episode is no part of it.
        hosts = [
            kind for kind, each in others.items() if sliver.level < tuning.EPISODE_CONTRAST * each.mean.value
        ]
        follows = at > 0 and episodes[at - 1].kind in hosts
        leads = at + 1 < len(episodes) and episodes[at + 1].kind in hosts
        for start_s, end_s in sliver.spans(episode.start_s, episode.end_s):
            is_first = start_s < episode.start_s + reach_s
            is_last = end_s > episode.end_s - reach_s
            if follows and is_first and not is_last:
                moved_s[at] = float(end_s)
            if leads and is_last and not is_first:
                moved_s[at + 1] = float(start_s)
    return moved_s


def _trimmed(
    trace: Trace, edges_s: Sequence[float], episodes: Sequence[Episode], others: Mapping[int, Explanation]
) -> list[float]:
    """Give the routine back what lies before a fast beat's first wake, and after its last, such as a plateau."""
    trimmed_s = list(edges_s)
    for at, episode in enumerate(episodes):
        beat = _fastest_beat(others[episode.kind]) if episode.kind in others else None
        if beat is None or others[episode.kind].is_partly_listed:
            continue
        spans_s = beat.spans(episode.start_s, episode.end_s)
        if len(spans_s) < 2 * tuning.ROUTINE_SLICES:
            continue
        intervals_s = np.diff(spans_s[:, 0])
        period_s = float(np.median(intervals_s))
        # A wake of the routine that lies before the first or after the last may have passed for one of them.
        on_beat = np.flatnonzero(intervals_s < tuning.ABSENT_PERIODS * period_s)
        first_s = spans_s[on_beat[0], 0] - period_s / 2
        last_s = spans_s[on_beat[-1] + 1, 1] + period_s / 2
        ends = ((at, at - 1, first_s), (at + 1, at + 1, last_s))
        for edge, beside, time_s in ends:
            is_beside_routine = 0 <= beside < len(episodes) and episodes[beside].role == "routine"
            spare_s = abs(time_s - edges_s[edge])
            is_loose = tuning.ABSENT_PERIODS * period_s < spare_s < tuning.SHORTEST_STORY_S
            if not (is_beside_routine and is_loose):
                continue
            spare = trace.window(*sorted((float(time_s), edges_s[edge])))
            if not _shows_beat(spare, others[episode.kind].quantity, beat.peak, period_s):
                trimmed_s[edge] = float(time_s)
    return trimmed_s


def _shows_beat(trace: Trace, quantity: Quantity, peak: float, period_s: float) -> bool:
    """Look for its peaks, since a beat is not listed over a plateau that the episode's edge cuts."""
    peaks = np.concatenate([np.empty(0), *(bins["max"] for bins in trace.outline(quantity))])
    turns = min(len(peaks), trace.duration_s / period_s)
    return bool(np.count_nonzero(peaks > peak / 2) >= max(tuning.REPEATED, turns * tuning.DENSE_SHARE))
