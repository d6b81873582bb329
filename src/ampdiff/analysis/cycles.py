"""Whether a run was long enough to show the device's wakes, and whether it ever settled."""

from collections.abc import Sequence

import numpy as np

from ampdiff.analysis import tuning
from ampdiff.analysis.activity import Activity
from ampdiff.analysis.estimate import is_within
from ampdiff.analysis.explanation import Episode, Explanation
from ampdiff.analysis.survey import per_ampere
from ampdiff.core.notes import Note, note
from ampdiff.core.trace import Trace

#: A run holds this many cycles at least, so that wherever it begins it repeats each wake.
LEAST_CYCLES = tuning.REPEATED + 0.2


def _real_wakes(run: Explanation) -> list[Activity]:
    if run.quantity != "current_a":
        return list(run.activities)
    faint = tuning.FAINT_WAKES * abs(run.rest.value)
    return [each for each in run.activities if each.peak >= tuning.ASLEEP_A or each.load.value >= faint]


def shows_only_sleep(run: Explanation) -> bool:
    """Say whether, after any start-up, it does nothing but sleep."""
    asleep = tuning.ASLEEP_A * (1.0 if run.quantity == "current_a" else run.voltage_v or 1.0)
    return run.rest.value < asleep and not (_real_wakes(run) or run.others or run.windows)


def slowest_cycle_s(run: Explanation) -> float | None:
    """Give the period of the slowest regular wake that matters to the average."""
    least = tuning.LARGE_PART * abs(run.mean.value)
    weighty = [each for each in _real_wakes(run) if each.regular and each.load.value >= least]
    # A few beats in a corner of the run, such as a modem's last pagings, are no cycle.
    periods_s = (
        each.period_s for each in weighty if each.period_s and each.count * each.period_s > run.routine_s / 2
    )
    return max(periods_s, default=None)


def missed_wakes(
    *, only_sleeps: bool, routine_s: float, cycle_s: float | None, has_startup: bool = False
) -> Note | None:
    """Say why a run's average may lack the device's wakes. `cycle_s` is 0 if it has none, and None if unknown."""
    if cycle_s and routine_s < cycle_s:
        return note(
            "shorter_than_cycle", routine_s=routine_s, cycle_s=cycle_s, needed_s=LEAST_CYCLES * cycle_s
        )
    if cycle_s and only_sleeps:
        return note("cycle_did_not_come", routine_s=routine_s, cycle_s=cycle_s)
    if cycle_s is None and only_sleeps and not has_startup:
        return note("only_sleep", routine_s=routine_s)
    return None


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
    tall = [each for each in _real_wakes(routine) if each.peak > tuning.ROUTINE_SWING * rest]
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
