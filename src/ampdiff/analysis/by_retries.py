"""Judges the typical cycle and the rate of retries apart, so that the luck of a few retries decides nothing."""

import math
from collections.abc import Sequence
from dataclasses import replace

from ampdiff.analysis import tuning
from ampdiff.analysis.by_routine import by_average
from ampdiff.analysis.comparison import Comparison
from ampdiff.analysis.estimate import quantile
from ampdiff.analysis.explanation import Runs
from ampdiff.analysis.judgement import Rule
from ampdiff.analysis.retries import Retries, set_retries_apart
from ampdiff.core.meter import Quantity
from ampdiff.core.notes import Amount, note

TYPICAL_BASES: dict[Quantity, str] = {"current_a": "typical_current_a", "power_w": "typical_power_w"}


def by_retries(whole: Comparison, baseline: Runs, candidate: Runs, rule: Rule) -> Comparison | None:
    """`whole` compares the averages. Give None where there are no retries to set apart."""
    if not whole.judges_mean or (sides := _parted(baseline, candidate)) is None:
        return None
    before, after = sides
    old_count, old_cycles, old_extra = _totals(before)
    new_count, new_cycles, new_extra = _totals(after)
    if old_count and new_extra > tuning.RETRY_LIKE_COST * old_extra:
        return None
    typical = by_average([run.typical for run in before], [run.typical for run in after], rule)
    chance = _chance_of_as_many(old_count, old_cycles, new_count, new_cycles)
    counts = {"before": old_count, "of_before": old_cycles, "after": new_count, "of_after": new_cycles}
    if typical.verdict == "worse" and whole.verdict == "worse":
        return None
    if typical.verdict != "worse" and chance < tuning.RETRIES_ROSE:
        least = rule.for_level(whole.baseline, whole.unit, baseline[0].voltage_v).min_effect
        if whole.change < least * whole.baseline:
            return None
        reasons = [note("retries_rose", **counts)]
        return replace(
            whole, verdict="worse", cause="wake_charge", reasons=reasons, advice=note("like_retries")
        )
    typical = replace(typical, basis=TYPICAL_BASES[baseline[0].quantity])
    with_them = note(
        "with_retries", before=Amount(whole.baseline, whole.unit), after=Amount(whole.candidate, whole.unit)
    )
    if typical.verdict != "worse" and (chance < tuning.RETRIES_MAY_HAVE_RISEN or whole.verdict == "worse"):
        reasons = [note("retries_may_have_risen", **counts), with_them]
        advice = note("measure_runs", runs=max(tuning.ENOUGH_RUNS, len(candidate) + 1))
        return replace(
            typical, verdict="inconclusive", cause=None, reasons=reasons, advice=advice, more_s=None
        )
    seen = note("retries_alike", **counts, shows=_least_rate_shown(old_count, old_cycles, new_cycles))
    return replace(typical, reasons=[*typical.reasons[:1], seen, with_them, *typical.reasons[1:]])


def with_retries_named(whole: Comparison, baseline: Runs, candidate: Runs, rule: Rule) -> Comparison:
    """Where only the share of dearer wakes moved the average, say so: no wake takes the mean charge."""
    if not whole.judges_mean or not (whole.cause == "wake_charge" or _replaces_usual_wakes(whole)):
        return whole
    if (sides := _parted(baseline, candidate)) is None:
        return whole
    before, after = sides
    old_count, old_cycles, _ = _totals(before)
    new_count, new_cycles, _ = _totals(after)
    typical = by_average([run.typical for run in before], [run.typical for run in after], rule)
    if typical.verdict != "same" or (new_count / new_cycles - old_count / old_cycles) * whole.change <= 0:
        return whole
    counts = {"before": old_count, "of_before": old_cycles, "after": new_count, "of_after": new_cycles}
    advice = note("like_retries") if whole.verdict == "worse" else whole.advice
    reasons = [note("only_retries_moved", **counts)]
    return replace(whole, cause="wake_charge", reasons=reasons, advice=advice)


def _replaces_usual_wakes(whole: Comparison) -> bool:
    """A retry that costs far more is a kind of its own, and takes a usual wake's turn. A new task takes none."""
    rate = whole.parts.get("wake_rate")
    return (
        whole.cause == "new_activity" and rate is not None and rate.is_real and rate.change * whole.change < 0
    )


def _parted(baseline: Runs, candidate: Runs) -> tuple[list[Retries], list[Retries]] | None:
    """Give None unless every run can be parted, and some run has a retry."""
    runs = [run for run in map(set_retries_apart, (*baseline, *candidate)) if run]
    if len(runs) < len(baseline) + len(candidate) or not any(run.count for run in runs):
        return None
    return runs[: len(baseline)], runs[len(baseline) :]


def _totals(runs: Sequence[Retries]) -> tuple[int, int, float]:
    count = sum(run.count for run in runs)
    extra = sum(run.count * run.extra for run in runs) / (count or 1)
    return count, sum(run.cycles for run in runs), extra


def _chance_of_as_many(old: int, old_cycles: int, new: int, new_cycles: int) -> float:
    """Give the one-sided p-value of Fisher's exact test."""
    retries = old + new

    def ways(count: int, among: int) -> float:
        return math.lgamma(among + 1) - math.lgamma(count + 1) - math.lgamma(among - count + 1)

    every = ways(retries, old_cycles + new_cycles)
    possible = range(new, min(retries, new_cycles) + 1)
    return math.fsum(math.exp(ways(n, new_cycles) + ways(retries - n, old_cycles) - every) for n in possible)


def _least_rate_shown(old: int, old_cycles: int, new_cycles: int) -> float:
    """Give about the least rate of retries that these runs could tell from the baseline's, by the arcsine rule."""
    spread = math.sqrt(1 / old_cycles + 1 / new_cycles) / 2
    angle = math.asin(math.sqrt(old / old_cycles)) + quantile(1 - 2 * tuning.RETRIES_ROSE) * spread
    return math.sin(min(angle, math.pi / 2)) ** 2
