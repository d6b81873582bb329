"""Compares two floors alone, where each run holds too few wakes to give an average."""

import math
from statistics import fmean

from ampdiff.analysis import tuning
from ampdiff.analysis.comparison import FLOOR_BASES, Comparison
from ampdiff.analysis.estimate import is_within
from ampdiff.analysis.explanation import Explanation, Runs, seconds_in
from ampdiff.analysis.judgement import Change, Rule
from ampdiff.analysis.reasons import floor_cause


def by_floor(average: Comparison, baseline: Runs, candidate: Runs, rule: Rule) -> Comparison | None:
    """Give the verdict on the floor alone, if both sides do like work, and it moved by more than floors wander."""
    floor = average.parts.get("sleep_floor")
    if floor is None or not floor.is_real or min(floor.baseline, floor.candidate) <= 0:
        return None
    # A coarse meter's offset moves by a step or two between runs.
    is_slight = abs(floor.change) < tuning.WAKE_STEPS * max(run.resolution for run in (*baseline, *candidate))
    if is_slight or is_within(tuning.EPISODE_CONTRAST, floor.baseline, floor.candidate):
        return None
    if _work_differs(floor, baseline, candidate, rule) or _may_be_a_tail(floor, baseline, candidate):
        return None
    return Comparison(
        **vars(floor),
        basis=FLOOR_BASES[baseline[0].quantity],
        unit=average.unit,
        cause="sleep_floor",
        parts={"sleep_floor": floor},
        advice=floor_cause(floor) if floor.verdict == "worse" else None,
        warnings=average.warnings,
    )


def _work_differs(floor: Change, baseline: Runs, candidate: Runs, rule: Rule) -> bool:
    """A lower floor must not hide even a slightly dearer wake, unless it saves more than that adds."""
    before, after = (fmean(map(_work, side)) for side in (baseline, candidate))
    saved = -floor.change * fmean(run.duration_s for run in candidate)
    is_dearer = floor.verdict == "better" and after - before > max(rule.tolerance * before, saved)
    return is_dearer or not is_within(1 + tuning.LONE_SPREAD, before, after)


def _may_be_a_tail(floor: Change, baseline: Runs, candidate: Runs) -> bool:
    """A capture that ends while a modem idles shows a higher floor, for no longer than the other side is awake."""
    higher, lower = (candidate, baseline) if floor.change > 0 else (baseline, candidate)
    between = (floor.baseline + floor.candidate) / 2
    raised_s = fmean(
        seconds_in(each for each in run.episodes if (each.floor or 0) > between) for run in higher
    )
    return raised_s < (1 + tuning.LONE_SPREAD) * fmean(_awake_s(run, between) for run in lower)


def _awake_s(run: Explanation, above: float) -> float:
    busy = (each for each in run.episodes if each.role == "startup" or (each.floor or 0) > above)
    return seconds_in(busy) + sum(each.count * each.duration_s for each in run.activities)


def _work(run: Explanation) -> float:
    """Give the charge above the floors, whichever episodes it fell into. A level above the last floor is work."""
    last = run.episodes[-1].floor or 0.0
    return math.fsum(
        each.charge - min(each.floor or 0.0, last) * (each.end_s - each.start_s) for each in run.episodes
    )
