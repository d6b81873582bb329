"""Compares the cost of marked work."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ampdiff.analysis import tuning
from ampdiff.analysis.advice import faster_meter, more_runs
from ampdiff.analysis.comparison import Comparison
from ampdiff.analysis.estimate import Estimate, series_mean, total
from ampdiff.analysis.explanation import Explanation, Runs
from ampdiff.analysis.judgement import Rule, across_runs, judge
from ampdiff.analysis.reasons import (
    time_and_draw,
)
from ampdiff.analysis.sections import Window, by_label
from ampdiff.core.notes import UnanswerableError, note

#: The basis and unit for marked work: by the figure of a window, and by whether its operations are counted.
WINDOW_BASES = {
    ("energy_j", True): ("energy_per_operation_j", "J"),
    ("energy_j", False): ("energy_per_window_j", "J"),
    ("charge_c", True): ("charge_per_operation_c", "C"),
    ("charge_c", False): ("charge_per_window_c", "C"),
}


def by_windows(
    baseline: Runs, candidate: Runs, rule: Rule, operations: tuple[int | None, int | None]
) -> Comparison | None:
    """Judge the energy of marked work, which mean power can hide. None unless every run marks the same work."""
    runs = [*baseline, *candidate]
    groups = [by_label([w for w in run.windows if w.coverage >= tuning.LEAST_COVERAGE]) for run in runs]
    labels = sorted(set.intersection(*(set(group) for group in groups)))
    if not labels:
        if any(operations):
            raise UnanswerableError(note("no_common_windows"), note("mark_the_work"))
        return None
    stated = [operations[number >= len(baseline)] for number in range(len(runs))]
    chosen = [
        [
            [replace(window, operations=count or window.operations) for window in group[label]]
            for label in labels
        ]
        for group, count in zip(groups, stated, strict=True)
    ]
    every = [window for run in chosen for windows in run for window in windows]
    per_operation = all(window.operations for window in every)
    cost = "energy_j" if all(window.energy_j is not None for window in every) else "charge_c"

    def sides(figure: str) -> tuple[Estimate, Estimate]:
        lone = min(len(baseline), len(candidate)) < tuning.ENOUGH_RUNS
        each = [total(_per_window(windows, figure, per_operation, lone) for windows in run) for run in chosen]
        if figure != "duration_s":
            each = [
                mean.widened(mean.value * _sampling_share(run)) for mean, run in zip(each, runs, strict=True)
            ]
        return across_runs(each[: len(baseline)], each[len(baseline) :])

    time = judge(*sides("duration_s"), rule)
    step = max(run.resolution for run in runs) * time.baseline
    step *= (runs[0].voltage_v or 1.0) if cost == "energy_j" and runs[0].quantity == "current_a" else 1.0
    change = judge(*sides(cost), rule, resolution=step)
    advice = None
    if change.verdict == "inconclusive":
        advice = more_runs(change, rule.tolerance * abs(change.baseline) / 2, runs)
        advice = note("mark_more_windows") if len(every) < tuning.REPEATED * len(runs) else advice
        advice = faster_meter(runs, rule.tolerance / 2, rule) or advice
    basis, unit = WINDOW_BASES[cost, per_operation]
    return Comparison(
        **vars(change),
        basis=basis,
        unit=unit,
        cause="wake_charge" if change.is_real else None,
        parts={"wake_charge": change},
        advice=advice,
        reasons=[*time_and_draw(change, time), note("marked_work", labels=tuple(labels))],
        warnings=[] if per_operation else [note("same_work_assumed")],
    )


def paces_itself(run: Explanation) -> bool:
    """Say whether the marks are a sleeping device's own, and not those of a test that feeds it work."""
    is_counted = any(window.operations for window in run.windows)
    marked_s = math.fsum(window.duration_s for window in run.windows)
    return len(run.windows) >= tuning.REPEATED and not is_counted and marked_s < run.duration_s / 2


def _sampling_share(run: Explanation) -> float:
    """Marked work is taken to be the wakes, and as unsure as they are."""
    return run.sampling_error / (math.fsum(each.load.value for each in run.activities) or 1.0)


def _per_window(windows: Sequence[Window], figure: str, per_operation: bool, lone: bool) -> Estimate:
    counts = np.array([window.operations if per_operation else 1 for window in windows], float)
    mean = series_mean(np.array([getattr(window, figure) for window in windows]) / counts, counts)
    unseen = tuning.LONE_SPREAD / math.sqrt(counts[0]) if len(windows) == 1 and lone else 0.0
    return mean.widened(unseen * mean.value)
