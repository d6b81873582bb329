"""Finds the lasting changes in a series of runs, with hindsight."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np

from ampdiff.analysis import tuning
from ampdiff.analysis.by_episodes import STARTUP_BASES
from ampdiff.analysis.history import cause_of, least_change
from ampdiff.analysis.judgement import Rule
from ampdiff.analysis.parts import Cause
from ampdiff.analysis.run_figures import Figures, Part
from ampdiff.analysis.usual import find_steps


@dataclass(frozen=True, kw_only=True)
class Step:
    #: The place of the first run at the new level.
    place: int
    part: Part
    cause: Cause
    #: The medians of the runs on either side, as far as the next steps.
    before: float
    after: float

    @property
    def is_rise(self) -> bool:
        return self.after > self.before


def lasting_steps(runs: Sequence[Figures], rule: Rule) -> list[Step]:
    """List them in order. Of parts that step together, the weightiest names the change, and a rise comes first."""
    steps: list[Step] = []
    for part in dict.fromkeys(part for run in runs for part, _ in run.parts):
        known = list(steps)
        for step in _steps_of(part, runs, rule):
            together = [other for other in known if abs(step.place - other.place) <= tuning.SAME_STEP]
            if not together or (
                step.is_rise and not part.rail and not any(other.is_rise for other in together)
            ):
                steps = [*(other for other in steps if other not in together), step]
    return sorted(steps, key=lambda step: step.place)


def _steps_of(part: Part, runs: Sequence[Figures], rule: Rule) -> Iterator[Step]:
    values = {place: value for place, run in enumerate(runs) if (value := run.value(part))}
    places = list(values)
    series = np.array(list(values.values()))
    least = least_change(part, float(np.median(series)), runs[places[0]], rule)
    cuts = [0, *find_steps(np.log(series), least), len(series)]
    for (first, cut), (_, stop) in itertools.pairwise(itertools.pairwise(cuts)):
        before = [runs[place] for place in places[first:cut]]
        after = [runs[place] for place in places[cut:stop]]
        share = max(median(run.startup_share for run in side) for side in (before, after))
        if part.basis in STARTUP_BASES.values() and share < tuning.LARGE_PART:
            continue
        yield Step(
            place=places[cut],
            part=part,
            cause=cause_of(part, before, after),
            before=float(np.median(series[first:cut])),
            after=float(np.median(series[cut:stop])),
        )


def odd_runs(runs: Sequence[Figures], bands: Mapping[Part, float]) -> dict[int, tuple[Part, float]]:
    """Find the runs that lie a band from those around them. The last ones may yet prove a step."""
    found: dict[int, tuple[Part, float]] = {}
    for part, band in bands.items():
        values = {place: value for place, run in enumerate(runs) if (value := run.value(part))}
        series = list(values.values())
        for at, place in enumerate(list(values)[: 1 - tuning.LASTING_RUNS]):
            first = max(at - tuning.LASTING_RUNS + 1, 0)
            ratio = series[at] / median(series[first : first + 2 * tuning.LASTING_RUNS - 1])
            # Low runs at the very start are the true level, and what follows is a regression.
            before = series[max(at - tuning.LASTING_RUNS, 0) : at]
            leap = series[at] / median(before) if before else max(ratio, 1.0)
            is_odd = min(abs(math.log(ratio)), abs(math.log(leap))) > band
            if is_odd and abs(ratio - 1) > abs(found.get(place, (part, 0.0))[1]):
                found[place] = (part, ratio - 1)
    return found
