"""Whether a run got past its start-up."""

from collections.abc import Sequence

import numpy as np

from ampdiff.analysis import tuning
from ampdiff.analysis.activity import Activity
from ampdiff.analysis.cycles import real_wakes
from ampdiff.analysis.estimate import is_within
from ampdiff.analysis.explanation import Episode, Explanation
from ampdiff.analysis.survey import per_ampere
from ampdiff.core.trace import Trace


def may_be_a_tail(routine: Explanation, episodes: Sequence[Episode], trace: Trace) -> bool:
    """Say whether the routine may be only the end of a busy opening, as a modem's last pagings are."""
    *opening, last = (each for each in episodes if each.role != "off")
    roles = [each.role for each in opening]
    if roles == ["startup", "routine"]:
        has_just_slept = last.mean * tuning.EPISODE_CONTRAST < routine.rest.value
        return has_just_slept and routine.routine_s < tuning.SHORTEST_SETTLED_S
    if not opening or "routine" in roles:
        return False
    before = trace.window(opening[0].start_s, last.start_s).stats(routine.quantity)
    is_brief = routine.routine_s < tuning.SETTLING_STARTUPS * before.covered_s
    may_have_attached = before.mean > tuning.ATTACH_A * per_ampere(routine.quantity)
    lowest = before.percentile(tuning.LOW_PERCENTILE)
    rests_as_it_did = is_within(tuning.EPISODE_CONTRAST, lowest, routine.rest.value)
    return is_brief and may_have_attached and rests_as_it_did and _is_restless(routine, last)


def _is_restless(routine: Explanation, episode: Episode) -> bool:
    """Say whether it still wakes much, over a floor that may yet fall, with no lasting beat or long rest."""
    rest = routine.rest.value
    tall = [each for each in real_wakes(routine) if each.peak > tuning.ROUTINE_SWING * rest]
    if not tall or rest < tuning.DEEP_SLEEP_A * per_ampere(routine.quantity):
        return False
    is_frequent = sum(each.count for each in tall) >= tuning.ROUTINE_WAKES
    is_busy = is_frequent or routine.mean.value > tuning.EPISODE_CONTRAST * rest
    has_settled = routine.routine_s > tuning.SHORTEST_SETTLED_S and _keeps_its_beat(tall[0])
    starts_s = np.sort(np.concatenate([each.wakes["start_s"] for each in tall]))
    has_rested = np.diff(starts_s, append=episode.end_s).max() > tuning.LONGEST_PAGING_S
    return is_busy and not (has_settled or has_rested)


def _keeps_its_beat(activity: Activity) -> bool:
    return activity.is_repeated and activity.regular and activity.duty == 1 and not activity.stopped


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
