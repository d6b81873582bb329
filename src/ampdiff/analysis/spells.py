"""Cuts out a spell of a fast beat that adds too little to stand out by its level, as a slow connection does."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ampdiff.analysis import tuning
from ampdiff.analysis.activity import Activity
from ampdiff.analysis.episodes import remeasured
from ampdiff.analysis.explanation import Episode, Explanation
from ampdiff.analysis.segment import is_habit
from ampdiff.core.blocks import Floats
from ampdiff.core.trace import Trace


def with_spells(trace: Trace, episodes: list[Episode], routine: Explanation) -> list[Episode]:
    """Give the same list if the routine holds no such spell."""
    beat = max(routine.activities, key=lambda each: each.count, default=None)
    if beat is None or routine.is_partly_listed or not _is_a_guest(beat, routine):
        return episodes
    spells_s = _spells_s(beat)
    homes = [_home(start_s, end_s, episodes) for start_s, end_s in spells_s]
    if not homes or None in homes or is_habit(*spells_s.T):
        return episodes
    kind = max(each.kind for each in episodes) + 1
    pieces = []
    for episode in episodes:
        rest = episode
        for start_s, end_s in spells_s[[home is episode for home in homes]].tolist():
            pieces.append(replace(rest, end_s=start_s))
            pieces.append(replace(rest, start_s=start_s, end_s=end_s, kind=kind, role="other"))
            rest = replace(rest, start_s=end_s)
        pieces.append(rest)
    return remeasured(trace, routine.quantity, pieces)


def _is_a_guest(beat: Activity, routine: Explanation) -> bool:
    """Say whether it matters, and comes for a part of the time beside wakes that go on without it."""
    has_host = any(each.is_repeated for each in routine.activities if each is not beat)
    matters = beat.share >= tuning.LARGE_PART * routine.share
    return has_host and matters and beat.regular and not beat.beats_throughout


def _spells_s(beat: Activity) -> Floats:
    """Give the start and end of each spell, a row each. There are none unless they hold nearly all its wakes."""
    spans_s = beat.spans()
    intervals_s = np.diff(spans_s[:, 0])
    period_s = float(np.median(intervals_s))
    pause_s = max(tuning.NEIGHBOUR_PAUSES * period_s, tuning.SHORTEST_STORY_S)
    runs = np.split(spans_s, np.flatnonzero(intervals_s > pause_s) + 1)
    spells = [
        run
        for run in runs
        if len(run) >= 2 * tuning.ROUTINE_SLICES and run[-1, 1] - run[0, 0] >= tuning.SHORTEST_STORY_S
    ]
    if sum(map(len, spells)) < tuning.SPELL_SHARE * len(spans_s):
        return np.empty((0, 2))
    return np.array([(run[0, 0] - period_s / 2, run[-1, 1] + period_s / 2) for run in spells])


def _home(start_s: float, end_s: float, episodes: Sequence[Episode]) -> Episode | None:
    """Find the episode that a spell lies well within. A beat that lasts to an end has begun or stopped instead."""
    room_s = tuning.SHORTEST_STORY_S
    return next(
        (each for each in episodes if each.start_s + room_s < start_s < end_s < each.end_s - room_s), None
    )
