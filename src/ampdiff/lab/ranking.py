"""Ranks settings by their draw, from interleaved runs. Pure: the measuring is handed in.

Settings are compared round by round, with Student's t. The 5% of false alarms is shared among all pairs and all looks.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

from ampdiff.analysis import tuning
from ampdiff.analysis.estimate import Estimate, total
from ampdiff.analysis.explanation import Explanation
from ampdiff.analysis.judgement import Rule, Verdict, judge
from ampdiff.core.notes import Note

#: An experiment's time is spent after this many times the rounds that were asked for.
OVERTIME = 3
_FALSE_ALARMS = 1 - Rule.confidence


@dataclass(frozen=True)
class Place:
    #: An index into the settings.
    setting: int
    #: One more than the number of settings that really draw less.
    rank: int
    mean: float
    #: Half the width of its interval. All the intervals hold together with 95% confidence.
    margin: float
    #: The settings that it was not told apart from.
    tied_with: list[int]


@dataclass(frozen=True)
class Ranking:
    #: Lowest first.
    places: list[Place]
    #: Why each of the other settings has no place.
    unfit: dict[int, Note]
    rounds: int
    #: False where time ran out with a tie that may hide a difference of more than the tolerance.
    is_clear: bool


def rank(count: int, measure: Callable[[int], Explanation], repeats: int) -> Ranking:
    """Each round measures every setting, in the reverse of the last round's order, so that drift cancels."""
    runs: dict[int, list[Explanation]] = {setting: [] for setting in range(count)}
    unfit: dict[int, Note] = {}
    verdicts: dict[tuple[int, int], Verdict] = {}
    for rounds in range(1, OVERTIME * repeats + 1):
        for setting in sorted(runs, reverse=rounds % 2 == 0):
            runs[setting].append(run := measure(setting))
            if run.unfit:
                unfit[setting] = run.unfit
                del runs[setting]
        if rounds >= repeats:
            pairs = list(itertools.combinations(sorted(runs, key=lambda each: _mean(runs[each])), 2))
            risk = _risk(rounds, repeats) / (len(pairs) or 1)
            verdicts = {(low, high): _judge_pair(runs[low], runs[high], risk) for low, high in pairs}
            if "inconclusive" not in verdicts.values():
                break
    places = [_place(setting, runs[setting], verdicts, len(runs)) for setting in runs]
    is_clear = "inconclusive" not in verdicts.values()
    return Ranking(sorted(places, key=lambda place: place.mean), unfit, rounds, is_clear)


def _risk(rounds: int, repeats: int) -> float:
    """The looks share the false alarms. The first and the last, which decide most experiments, get most."""
    if rounds in (repeats, OVERTIME * repeats):
        return 0.4 * _FALSE_ALARMS
    return 0.2 * _FALSE_ALARMS / ((OVERTIME - 1) * repeats - 1)


def _mean(runs: Sequence[Explanation]) -> float:
    return fmean(run.mean.value for run in runs)


def _margin(values: Sequence[float], runs: Sequence[Explanation], risk: float) -> float:
    """Of the mean of `values`, one a round: from their scatter, but never less than `runs` themselves imply."""
    from scipy.special import stdtrit

    rounds = len(values)
    drift = tuning.RUN_DRIFT if rounds < tuning.ENOUGH_RUNS else tuning.RUN_DRIFT / 2
    implied = total(run.mean.widened(drift * run.mean.value) for run in runs).scaled(1 / rounds)
    scatter = stdev(values) / math.sqrt(rounds) if rounds > 1 else 0.0
    student = float(stdtrit(max(rounds - 1, 2), 1 - risk / 2))
    return max(implied.margin(1 - risk), student * scatter)


def _judge_pair(low: Sequence[Explanation], high: Sequence[Explanation], risk: float) -> Verdict:
    """Round by round, so that what both share of the drift drops out."""
    both = [*low, *high]
    differences = [after.mean.value - before.mean.value for before, after in zip(low, high, strict=True)]
    error = _margin(differences, both, risk) / Estimate(0, 1).margin(1 - risk)
    return judge(
        Estimate(_mean(low)),
        Estimate(_mean(high), error),
        Rule(confidence=1 - risk),
        resolution=max(run.resolution for run in both),
        blind_step=max(run.blind_step for run in both),
    ).verdict


def _place(
    setting: int, runs: Sequence[Explanation], verdicts: dict[tuple[int, int], Verdict], count: int
) -> Place:
    below = sum(verdict == "worse" for (_, high), verdict in verdicts.items() if high == setting)
    ties = [pair for pair, verdict in verdicts.items() if setting in pair and verdict != "worse"]
    margin = _margin([run.mean.value for run in runs], runs, _FALSE_ALARMS / count)
    return Place(
        setting, below + 1, _mean(runs), margin, [high if low == setting else low for low, high in ties]
    )
