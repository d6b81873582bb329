"""Notices where two sides' routines are not the same way of running, so that their difference is no verdict."""

import math
from dataclasses import replace
from statistics import fmean

import numpy as np

from ampdiff.analysis import tuning
from ampdiff.analysis.activity import Activity
from ampdiff.analysis.by_floor import by_floor
from ampdiff.analysis.by_routine import holds_one_wake
from ampdiff.analysis.comparison import Comparison, refuse
from ampdiff.analysis.estimate import ratio
from ampdiff.analysis.explanation import Explanation, Runs
from ampdiff.analysis.judgement import Rule
from ampdiff.core.meter import UNITS
from ampdiff.core.notes import Amount, Note, note


def unlikeness(one: Explanation, other: Explanation) -> float:
    ratios = (ratio(one.mean.value, other.mean.value), ratio(one.rest.value, other.rest.value))
    is_alike = min(ratios) < tuning.LIKE_EPISODES and bool(one.floor) == bool(other.floor)
    return math.prod(ratios) if is_alike else math.inf


def unless_it_wakes_elsewhere(routine: Comparison, baseline: Runs, candidate: Runs, rule: Rule) -> Comparison:
    """A routine may be bare sleep only because the work fell into other episodes. It is then no match for the other."""
    is_worse = routine.change > 0
    busier, quieter = (candidate, baseline) if is_worse else (baseline, candidate)
    is_prelude = any(run.is_a_prelude for run in quieter) and not all(run.raised_ending for run in busier)
    is_bare = all(sum(each.share for each in run.activities) < tuning.LARGE_PART for run in quieter)
    is_cut_out = (
        (routine.cause == "new_activity" or is_bare)
        and all(map(holds_one_wake, busier))
        and min(map(_running_episodes, quieter)) > max(map(_running_episodes, busier))
    )
    if not (is_prelude or is_cut_out):
        return routine
    if not is_prelude and (floor := by_floor(routine, baseline, candidate, rule)):
        return floor
    why = note("wakes_elsewhere", in_baseline=is_worse)
    return refuse(replace(routine, reasons=(), parts={}), why, note("record_alike"))


def _running_episodes(run: Explanation) -> int:
    return sum(each.role != "off" for each in run.episodes)


def swapped_routine(found: Comparison, baseline: Runs, candidate: Runs) -> Note | None:
    """Notice a side that does what the other does, and looks better only for a quieter episode besides."""
    is_worse = found.verdict == "worse"
    if is_worse and found.cause == "sleep_floor":
        return None
    busier, quieter = (candidate, baseline) if is_worse else (baseline, candidate)
    for run in quieter:
        lasting = (kind for kind in run.others if kind.routine_s > tuning.ROUTINE_SHARE * run.duration_s)
        if any(unlikeness(busier[0], kind) < unlikeness(busier[0], run) for kind in lasting):
            return note(
                "quieter_episode", in_baseline=is_worse, mean=Amount(run.mean.value, UNITS[run.quantity])
            )
    return None


def folded_in(routine: Comparison, baseline: Runs, candidate: Runs) -> Note | None:
    """Notice busy stretches that are episodes of one side, and come often enough in the other to be its routine."""
    is_worse = routine.verdict == "worse"
    busier, quieter = (candidate, baseline) if is_worse else (baseline, candidate)
    cut_out = fmean(map(_load_of_others, quieter)) - fmean(map(_load_of_others, busier))
    folded = fmean(map(_load_in_stretches, busier)) - fmean(map(_load_in_stretches, quieter))
    # They must make most of the change, and be no more than a few more visits would add.
    if not abs(routine.change) / 2 < folded < tuning.MOST_VISITS * cut_out:
        return None
    before, after = (Amount(fmean(map(_running_mean, side)), routine.unit) for side in (baseline, candidate))
    return note("episode_in_the_routine", in_baseline=not is_worse, before=before, after=after)


def _load_in_stretches(run: Explanation) -> float:
    """Add up the wakes that come in bursts, or last as long as an episode."""
    return math.fsum(each.load.value * _share_in_stretches(each) for each in run.activities)


def _share_in_stretches(activity: Activity) -> float:
    """A wake may also keep a slow beat between its bursts, as a poll does that speeds up after each message."""
    if activity.duty < 1 or activity.duration_s >= tuning.SHORTEST_STORY_S:
        return 1.0
    intervals_s = np.diff(activity.wakes["start_s"])
    if not len(intervals_s):
        return 0.0
    return float(np.mean(intervals_s * tuning.EPISODE_CONTRAST < intervals_s.mean()))


def _load_of_others(run: Explanation) -> float:
    return _running_mean(run) - run.mean.value


def _running_mean(run: Explanation) -> float:
    kinds = [run, *run.others]
    return fmean([kind.mean.value for kind in kinds], [kind.routine_s for kind in kinds])
