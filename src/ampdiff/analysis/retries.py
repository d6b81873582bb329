"""Parts a routine into its typical cycle and the cycles that cost more, as those with a retry do."""

from dataclasses import dataclass, replace

import numpy as np

from ampdiff.analysis import tuning
from ampdiff.analysis.activity import Activity, sampling_error
from ampdiff.analysis.estimate import is_within, mean_interval, series_mean, total, widest
from ampdiff.analysis.explanation import Explanation
from ampdiff.analysis.profiles import usual_wakes
from ampdiff.analysis.wakes import Wakes

#: Retries make some intervals short, so the period is taken from above their median.
_PERIOD_PERCENTILE = 60


@dataclass(frozen=True)
class Retries:
    #: The run as it would be if every cycle were typical.
    typical: Explanation
    cycles: int
    count: int
    #: What one adds to its cycle.
    extra: float


def set_retries_apart(run: Explanation) -> Retries | None:
    """Give None where the costliest repeated wake keeps no beat, or its dear cycles are too dear."""
    repeated = [each for each in run.activities if each.is_repeated and len(each.wakes)]
    if run.floor is None or not repeated:
        return None
    main = max(repeated, key=lambda each: each.count * (each.share >= tuning.LARGE_PART))
    pooled = [main, *(each for each in run.activities if each is not main and _may_be_retry(each, main))]
    if (cycles := _cycles(pooled, main)) is None:
        return None
    is_usual = usual_wakes(cycles)
    usual = series_mean(cycles["excess"][is_usual])
    dear = cycles["excess"][~is_usual]
    if (dear < usual.value).any() or (dear > tuning.RETRY_COST * usual.value).any():
        return None
    period = mean_interval(np.diff(cycles["start_s"]))
    rate = period.scaled(1 / period.value**2)
    typical = replace(
        main,
        count=len(cycles),
        regular=True,
        excess=usual,
        charge=usual.value + main.beneath,
        rate=widest(rate, main.rate.at(rate.value)) if main.sampling else rate,
    )
    activities = [typical, *(each for each in run.activities if each not in pooled)]
    mean = total([run.floor, *(each.load for each in activities)]).widened(
        aliasing=sampling_error(activities)
    )
    is_short = run.too_short and not all(each.is_repeated for each in activities)
    changed = replace(run, mean=mean, activities=activities, too_short=is_short, digest=())
    return Retries(changed, len(cycles), len(dear), float(dear.mean()) - usual.value if len(dear) else 0.0)


def _may_be_retry(other: Activity, main: Activity) -> bool:
    return is_within(tuning.RETRY_LIKE_PEAK, other.peak, main.peak) and other.count < main.count


def _cycles(pooled: list[Activity], main: Activity) -> Wakes | None:
    """Add up the wakes of each cycle."""
    wakes = np.sort(np.concatenate([each.wakes for each in pooled]), order="start_s")
    period_s = float(np.percentile(np.diff(main.wakes["start_s"]), _PERIOD_PERCENTILE))
    firsts = [0]
    for number, start_s in enumerate(wakes["start_s"].tolist()):
        if start_s - wakes["start_s"][firsts[-1]] >= tuning.SAME_CYCLE * period_s:
            firsts.append(number)
    cycles: Wakes = wakes[firsts]
    cycles["excess"] = np.add.reduceat(wakes["excess"], firsts)
    if (
        len(cycles) < tuning.ROUTINE_WAKES
        or np.diff(cycles["start_s"]).max() > tuning.SKIPPED_TURN * period_s
    ):
        return None
    return cycles
