"""The rule that turns a change and its uncertainty into one of four verdicts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ampdiff.analysis import tuning
from ampdiff.analysis.estimate import Estimate, total, widest
from ampdiff.core.limits import MIN_EFFECT_PERCENT, TOLERANCE_PERCENT
from ampdiff.core.notes import Amount, UnanswerableError, note

Verdict = Literal["better", "worse", "same", "inconclusive"]


@dataclass(frozen=True)
class Rule:
    min_effect: float = MIN_EFFECT_PERCENT / 100
    tolerance: float = TOLERANCE_PERCENT / 100
    confidence: float = 0.95
    #: The user's own least change of the average, in A or W. It replaces `min_effect` there.
    min_change: Amount | None = None
    #: Whether the user said what matters. A change that large is then never the same, sure or not.
    is_stated: bool = False

    def for_level(self, level: float, unit: str, voltage_v: float | None) -> "Rule":
        """Turn `min_change` into a share of this level."""
        if self.min_change is None or not level:
            return self
        least = self.min_change.value or 0.0
        if self.min_change.unit != unit:
            if not voltage_v:
                raise UnanswerableError(note("min_effect_unit", unit=unit), note("restate_min_effect"))
            least = least * voltage_v if unit == "W" else least / voltage_v
        return replace(self, min_effect=least / abs(level), min_change=None)


DEFAULT_RULE = Rule()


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
        if not self.baseline > 0 or math.isnan(self.change):
            return None
        low, high = self.change - self.margin, self.change + self.margin
        # What is positive cannot fall by more than all of it.
        lowest = -100.0 if self.candidate >= 0 else -math.inf
        return max(100 * low / self.baseline, lowest), 100 * high / self.baseline

    @property
    def is_real(self) -> bool:
        return self.verdict in ("better", "worse")


def across_runs(baseline: Sequence[Estimate], candidate: Sequence[Estimate]) -> tuple[Estimate, Estimate]:
    """Each side's mean, with the run as the unit of evidence."""
    scatters = [_scatter(runs) / abs(mean) for runs in (baseline, candidate) if (mean := _mean(runs))]
    is_shown = max(len(baseline), len(candidate)) >= tuning.ENOUGH_RUNS
    drift = max([tuning.RUN_DRIFT / 2 if is_shown else tuning.RUN_DRIFT, *scatters])
    return _side(baseline, drift), _side(candidate, drift)


def _mean(runs: Sequence[Estimate]) -> float:
    return math.fsum(run.value for run in runs) / len(runs)


def _scatter(runs: Sequence[Estimate]) -> float:
    """How far the runs differ, beyond what their own errors explain."""
    if len(runs) < tuning.ENOUGH_RUNS:
        return 0.0
    variance = float(np.var([run.value for run in runs], ddof=1) - np.mean([run.error**2 for run in runs]))
    return math.sqrt(max(variance, 0.0))


def _side(runs: Sequence[Estimate], drift: float) -> Estimate:
    count = len(runs)
    within = total(runs).scaled(1 / count)
    allowance = (
        within.value * (drift if count < tuning.ENOUGH_RUNS else tuning.RUN_DRIFT / 2) / math.sqrt(count)
    )
    implied = within.widened(allowance)
    if count == 1:
        return implied
    spread = float(np.std([run.value for run in runs], ddof=1))
    # With one degree of freedom, two runs that differ at all would say nothing.
    return widest(implied, Estimate(within.value, spread / math.sqrt(count), max(count - 1, 2)))


def judge(
    baseline: Estimate,
    candidate: Estimate,
    rule: Rule,
    *,
    resolution: float = 0.0,
    blind_step: float = 0.0,
    shared_error: float = 0.0,
) -> Change:
    """Test for a difference, and then for equivalence. `shared_error` is alike on both sides unless they differ:
    it can hide a change, but not feign one.
    """
    difference = candidate.minus(baseline)
    change = difference.value
    margin = difference.margin(rule.confidence)
    size = abs(change)
    scale = abs(baseline.value)
    if size > max(margin, resolution) and size >= rule.min_effect * scale:
        verdict: Verdict = "worse" if change > 0 else "better"
    else:
        margin = difference.widened(shared_error).margin(rule.confidence)
        tolerance = max(rule.tolerance, rule.min_effect) if rule.is_stated else rule.tolerance
        is_within = size + max(margin, blind_step / 2) <= tolerance * scale
        may_matter = rule.is_stated and size >= rule.min_effect * scale > 0
        verdict = "same" if is_within and not may_matter else "inconclusive"
    return Change(verdict=verdict, baseline=baseline.value, candidate=candidate.value, margin=margin)
