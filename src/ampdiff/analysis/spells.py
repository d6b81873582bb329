"""Cuts out a spell of a fast beat that adds too little to stand out by its level, as a slow connection does."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ampdiff.analysis import tuning
from ampdiff.analysis.activity import Activity
from ampdiff.analysis.episodes import remeasured
from ampdiff.analysis.explanation import Episode, Explanation, Role, seconds_in
from ampdiff.analysis.segment import is_habit
from ampdiff.core.blocks import Floats
from ampdiff.core.trace import Trace


def with_spells(trace: Trace, episodes: list[Episode], routine: Explanation) -> list[Episode]:
    """Give the same list if the routine holds no such spell."""
    beat = max(routine.activities, key=lambda each: each.count, default=None)
    if beat is None or routine.is_partly_listed or not _is_a_guest(beat, routine):
        return episodes
    spells_s = _spells_s(beat)
    if not len(spells_s) or is_habit(*spells_s.T) or _are_timed(spells_s):
        return episodes
    if not all(_lies_in_the_routine(start_s, end_s, episodes) for start_s, end_s in spells_s):
        return episodes
    kind = max(each.kind for each in episodes) + 1
    edges_s = sorted({*spells_s.ravel().tolist(), *(each.start_s for each in episodes), episodes[-1].end_s})
    pieces = []
    for start_s, end_s in itertools.pairwise(edges_s):
        piece = replace(_episode_at(start_s, episodes), start_s=start_s, end_s=end_s)
        is_spell = np.any((spells_s[:, 0] <= start_s) & (end_s <= spells_s[:, 1]))
        pieces.append(replace(piece, kind=kind, role="other") if is_spell else piece)
    return _with_the_quieter_as_routine(remeasured(trace, routine.quantity, pieces), spells_s[0, 0])


def _with_the_quieter_as_routine(episodes: list[Episode], spell_s: float) -> list[Episode]:
    """A beat may come in the place of far dearer wakes."""
    spell_kind = _episode_at(spell_s, episodes).kind
    spells = [each for each in episodes if each.kind == spell_kind]
    usual = [each for each in episodes if each.role == "routine"]
    is_lasting = seconds_in(spells) >= tuning.ROUTINE_SHARE * seconds_in([*spells, *usual])
    if not (is_lasting and _mean(spells) * tuning.EPISODE_CONTRAST < _mean(usual)):
        return episodes
    roles: dict[int, Role] = {spell_kind: "routine", usual[0].kind: "other"}
    return [replace(each, role=roles.get(each.kind, each.role)) for each in episodes]


def _mean(episodes: Sequence[Episode]) -> float:
    return sum(each.charge for each in episodes) / seconds_in(episodes)


def _is_a_guest(beat: Activity, routine: Explanation) -> bool:
    """Say whether it matters, and comes for a part of the time beside wakes that go on without it."""
    has_host = any(each.is_repeated for each in routine.activities if each is not beat)
    matters = beat.share >= tuning.LARGE_PART * routine.share
    return has_host and matters and beat.regular and not beat.beats_throughout


def _spells_s(beat: Activity) -> Floats:
    """Give the start and end of each spell, a row each."""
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
    return np.array([(run[0, 0] - period_s / 2, run[-1, 1] + period_s / 2) for run in spells])


def _are_timed(spells_s: Floats) -> bool:
    """No phone stays twice for just as long."""
    lengths_s = np.diff(spells_s)
    return len(spells_s) > 1 and bool(lengths_s.std() < tuning.TIMER_SCATTER * lengths_s.mean())


def _episode_at(time_s: float, episodes: Sequence[Episode]) -> Episode:
    return next((each for each in episodes if time_s < each.end_s), episodes[-1])


def _lies_in_the_routine(start_s: float, end_s: float, episodes: Sequence[Episode]) -> bool:
    """A beat that lasts to an end has begun or stopped instead. Plateaus within it may have passed for episodes."""
    first = _episode_at(start_s, episodes)
    last = _episode_at(end_s, episodes)
    room_s = min(start_s - first.start_s, last.end_s - end_s)
    return first.role == last.role == "routine" and room_s > tuning.SHORTEST_STORY_S
