"""The rule that turns a change and its uncertainty into one of four verdicts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ampdiff.analysis.estimate import RUN_DRIFT, Estimate, small_sample_factor
from ampdiff.core.limits import MIN_EFFECT_PERCENT, TOLERANCE_PERCENT

Verdict = Literal["better", "worse", "same", "inconclusive"]

#: From this many runs on, their own scatter replaces the allowances for what one run cannot show.
ENOUGH_RUNS = 3


@dataclass(frozen=True)
class Rule:
    min_effect: float = MIN_EFFECT_PERCENT / 100
    tolerance: float = TOLERANCE_PERCENT / 100
    confidence: float = 0.95


@dataclass(frozen=True, kw_only=True)
class Change:
    """One figure on both sides. Percentages are of the baseline, and None where that is nothing."""

    verdict: Verdict
    baseline: float
    candidate: float
    #: Half the width of the change's interval.
    margin: float

    @property
    def change(self) -> float:
        return self.candidate - self.baseline

    @property
    def change_percent(self) -> float | None:
        return 100 * self.change / self.baseline if self.baseline > 0 else None

    @property
    def interval_percent(self) -> tuple[float, float] | None:
        if not self.baseline > 0:
            return None
        low, high = self.change - self.margin, self.change + self.margin
        return max(100 * low / self.baseline, -100.0), 100 * high / self.baseline

    @property
    def is_real(self) -> bool:
        return self.verdict in ("better", "worse")


def across_runs(baseline: Sequence[Estimate], candidate: Sequence[Estimate]) -> tuple[Estimate, Estimate]:
    """Each side's mean, with the run as the unit of evidence."""
    scatters = [_scatter(runs) / abs(mean) for runs in (baseline, candidate) if (mean := _mean(runs))]
    drift = max([RUN_DRIFT, *scatters])
    return _side(baseline, drift), _side(candidate, drift)


def _mean(runs: Sequence[Estimate]) -> float:
    return math.fsum(run.value for run in runs) / len(runs)


def _scatter(runs: Sequence[Estimate]) -> float:
    """How far the runs differ, beyond what their own errors explain."""
    if len(runs) < ENOUGH_RUNS:
        return 0.0
    variance = float(np.var([run.value for run in runs], ddof=1) - np.mean([run.error**2 for run in runs]))
    return math.sqrt(max(variance, 0.0))


def _side(runs: Sequence[Estimate], drift: float) -> Estimate:
    count, mean = len(runs), _mean(runs)
    within = math.hypot(*(run.error for run in runs)) / count
    allowance = abs(mean) * (drift if count < ENOUGH_RUNS else RUN_DRIFT / 2) / math.sqrt(count)
    between = 0.0
    if count > 1:
        spread = float(np.std([run.value for run in runs], ddof=1))
        between = spread / math.sqrt(count) * small_sample_factor(max(count - 1, 2))
    return Estimate(mean, max(math.hypot(within, allowance), between))


def judge(
    baseline: Estimate,
    candidate: Estimate,
    rule: Rule,
    *,
    resolution: float = 0.0,
    blind_step: float = 0.0,
    shared_error: float = 0.0,
) -> Change:
    """`shared_error` is alike on both sides unless they differ: it can hide a change, but not feign one."""
    change = candidate.value - baseline.value
    margin = candidate.widened(baseline.error).margin(rule.confidence)
    size, scale = abs(change), abs(baseline.value)
    if size > max(margin, resolution) and size >= rule.min_effect * scale:
        verdict: Verdict = "worse" if change > 0 else "better"
    else:
        margin = math.hypot(margin, Estimate(0.0, shared_error).margin(rule.confidence))
        verdict = "same" if size + max(margin, blind_step / 2) <= rule.tolerance * scale else "inconclusive"
    return Change(verdict=verdict, baseline=baseline.value, candidate=candidate.value, margin=margin)
