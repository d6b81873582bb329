"""Whether a run got past its start-up."""

import math
from collections.abc import Sequence

import numpy as np

from ampdiff.analysis import tuning
from ampdiff.analysis.activity import Activity
from ampdiff.analysis.cycles import real_wakes
from ampdiff.analysis.explanation import Episode, Explanation, Runs
from ampdiff.analysis.survey import per_ampere
from ampdiff.core.outline import BIN_S
from ampdiff.core.stats import Stats
from ampdiff.core.trace import Trace


def may_be_unsettled(routine: Explanation, episodes: Sequence[Episode], trace: Trace) -> bool:
    """Say whether the routine may be only a part of start-up, such as a modem's first bursts or last pagings."""
    powered = [each for each in episodes if each.role != "off"]
    roles = [each.role for each in powered]
    if _is_a_lull(routine, powered[0]):
        return True
    if roles.count("routine") > 1:
        return False
    own = powered[roles.index("routine")]
    has_just_slept = powered[-1].mean * tuning.EPISODE_CONTRAST < routine.rest.value
    if roles == ["startup", "routine", "other"] and has_just_slept:
        return routine.routine_s < tuning.SHORTEST_SETTLED_S
    bursts = [each for each in real_wakes(routine) if each.peak > tuning.ROUTINE_SWING * routine.rest.value]
    if not _is_restless(routine, bursts):
        return False
    rest_s = _longest_rest_s(bursts, own)
    if rest_s > tuning.LONGEST_PAGING_S:
        return False
    is_dense = rest_s < tuning.ATTACH_REST_SHARE * routine.routine_s
    may_be_attaching = is_dense and _draws_as_an_attach(routine, own, bursts)
    if own is powered[0]:
        # A window that the user chose may begin in any wake.
        may_be_power_on = own.start_s == 0 or own is not episodes[0]
        return may_be_power_on and may_be_attaching and _opens_awake(routine, own, trace)
    before = trace.window(powered[0].start_s, own.start_s).stats(routine.quantity)
    may_have_attached = before.mean > tuning.ATTACH_A * per_ampere(routine.quantity)
    is_brief = routine.routine_s < tuning.SETTLING_STARTUPS * before.covered_s
    is_tail = is_brief and _rested_at(routine.rest.value, before)
    longest_s = max(tuning.ALIKE_LENGTH * before.covered_s, tuning.SHORTEST_SETTLED_S)
    goes_on = routine.routine_s < longest_s and may_be_attaching
    return may_have_attached and (is_tail or goes_on)


def _is_a_lull(routine: Explanation, opening: Episode) -> bool:
    """Say whether it is a few seconds beside a busy opening that was too long for start-up, and rested far lower."""
    if opening.role != "other" or opening.floor is None or routine.routine_s >= tuning.SHORTEST_STORY_S:
        return False
    is_as_busy = opening.mean > tuning.ATTACH_A * per_ampere(routine.quantity)
    return is_as_busy and opening.floor * tuning.EPISODE_CONTRAST < routine.rest.value


def _rested_at(floor: float, opening: Stats) -> bool:
    """Say whether the opening came down to this floor between its bursts, and seldom went further."""
    reaches_it = opening.percentile(100 * tuning.LEAST_FLOOR_SHARE) < tuning.EPISODE_CONTRAST * floor
    return reaches_it and opening.percentile(tuning.LOW_PERCENTILE) * tuning.EPISODE_CONTRAST > floor


def _draws_as_an_attach(routine: Explanation, episode: Episode, bursts: Sequence[Activity]) -> bool:
    """Say whether it draws as a modem does while it joins: bursts with no cycle, and an idle level between."""
    unit = per_ampere(routine.quantity)
    is_as_busy = episode.mean > tuning.ATTACH_A * unit and routine.rest.value < tuning.ASLEEP_A * unit
    is_repeated = sum(each.count for each in bursts) >= tuning.REPEATED
    is_early = routine.routine_s < tuning.LONGEST_STARTUP_S
    return routine.too_short and is_as_busy and is_repeated and is_early


def _opens_awake(routine: Explanation, episode: Episode, trace: Trace) -> bool:
    """A processor runs from the moment at which it gets power."""
    opening = trace.window(episode.start_s, episode.start_s + max(BIN_S, routine.sample_s))
    return opening.stats(routine.quantity).mean > tuning.ROUTINE_SWING * routine.rest.value


def _is_restless(routine: Explanation, bursts: Sequence[Activity]) -> bool:
    """Say whether it still wakes much, over a floor that may yet fall, with no lasting beat."""
    rest = routine.rest.value
    if not bursts or rest < tuning.DEEP_SLEEP_A * per_ampere(routine.quantity):
        return False
    is_frequent = sum(each.count for each in bursts) >= tuning.ROUTINE_WAKES
    is_busy = is_frequent or routine.mean.value > tuning.EPISODE_CONTRAST * rest
    # Among many kinds of burst, a few of one kind are evenly spaced by chance.
    beats = (
        each
        for each in bursts
        if each.count >= (tuning.REPEATED if each is bursts[0] else tuning.ROUTINE_WAKES)
    )
    keeps_a_beat = any(each.beats_throughout and not each.stopped for each in beats)
    has_settled = routine.routine_s > tuning.SHORTEST_SETTLED_S and keeps_a_beat
    return is_busy and not has_settled


def _longest_rest_s(activities: Sequence[Activity], episode: Episode) -> float:
    starts_s, ends_s = np.sort(np.concatenate([each.spans() for each in activities]), axis=0).T
    return float(np.max(np.append(starts_s[1:], episode.end_s) - ends_s))


def settles_late(run: Explanation) -> bool:
    """Say whether most of it went on something busier, which gave way to the routine only late, if at all."""
    if run.is_unsettled:
        return True
    powered = [episode for episode in run.episodes if episode.role != "off"]
    routine = [episode for episode in powered if episode.role == "routine"]
    return (
        len(powered) > 1
        and routine == powered[-1:]
        and run.routine_s < run.duration_s / 2
        and bool(run.others)
    )


def may_still_be_starting(baseline: Runs, candidate: Runs) -> bool:
    """Notice a side that spends most of its time on what, on the other side, is a start-up."""

    def opens_busy(run: Explanation) -> bool:
        first = next((each for each in run.episodes if each.role != "off"), None)
        return (
            first is not None and first.role == "other" and first.end_s - first.start_s > run.duration_s / 2
        )

    def may_be_in(run: Explanation, startup: Episode) -> bool:
        charge = math.fsum(each.charge for each in run.episodes)
        is_as_busy = charge * tuning.LIKE_EPISODES > startup.mean * run.duration_s
        is_brief = run.duration_s < tuning.SETTLING_STARTUPS * (startup.end_s - startup.start_s)
        return opens_busy(run) or (is_as_busy and is_brief)

    for one, other in ((baseline, candidate), (candidate, baseline)):
        started = [run for run in one if run.startup and run.startup.share >= tuning.LARGE_PART]
        startups = (each for run in started for each in run.episodes if each.role == "startup")
        longest = max(startups, key=lambda each: each.end_s - each.start_s, default=None)
        if longest and len(started) == len(one) and all(may_be_in(run, longest) for run in other):
            return True
    return False
