"""Says whether a change made a device draw more, and why."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

import numpy as np

from ampdiff.analysis.advice import faster_meter, more_runs, next_measurement, sign_of_death, sign_of_outage
from ampdiff.analysis.estimate import LONE_WAKE_SPREAD, RUN_DRIFT, Estimate, series_mean, total
from ampdiff.analysis.explain import Explanation, Runs
from ampdiff.analysis.fitness import LEAST_COVERAGE
from ampdiff.analysis.judgement import ENOUGH_RUNS, Change, Rule, across_runs, judge
from ampdiff.analysis.parts import Cause, Split, split
from ampdiff.analysis.reasons import headline, reasons, time_and_draw, usual_cause
from ampdiff.analysis.sections import Window, by_label
from ampdiff.core.meter import UNITS, Quantity
from ampdiff.core.notes import Amount, Note, UnanswerableError, note

_MEAN_BASES: dict[Quantity, str] = {"current_a": "mean_current_a", "power_w": "mean_power_w"}
#: The basis and unit for marked work: by the figure of a window, and by whether its operations are counted.
_WINDOW_BASES = {
    ("energy_j", True): ("energy_per_operation_j", "J"),
    ("energy_j", False): ("energy_per_window_j", "J"),
    ("charge_c", True): ("charge_per_operation_c", "C"),
    ("charge_c", False): ("charge_per_window_c", "C"),
}


@dataclass(frozen=True, kw_only=True)
class Comparison(Change):
    #: The quantity judged, such as `mean_current_a`, and its unit.
    basis: str
    unit: str
    cause: Cause | None = None
    rail: str | None = None
    #: Whether there are several rails, so that the summary should say which.
    name_rail: bool = False
    simulated: bool = False
    parts: dict[Cause, Change] = field(default_factory=dict)
    #: What to do about it; or, when inconclusive, what to measure next.
    advice: Note | None = None
    #: How much longer each run should be, where that would settle it.
    more_s: float | None = None
    #: Why there is no verdict, whatever the figures say.
    refusal: Note | None = None
    #: What explains the verdict.
    reasons: Sequence[Note] = ()
    warnings: Sequence[Note] = ()

    @property
    def headline(self) -> Note:
        if self.refusal:
            return note("refused", why=self.refusal)
        return headline(self, self.basis, self.unit, self.rail if self.name_rail else None)

    @property
    def judges_mean(self) -> bool:
        """False where it judges marked work."""
        return self.basis in _MEAN_BASES.values()


def compare(
    baseline: Runs,
    candidate: Runs,
    *,
    min_effect: float = Rule.min_effect,
    tolerance: float = Rule.tolerance,
    confidence: float = Rule.confidence,
    operations: tuple[int | None, int | None] = (None, None),
    different_modes: bool = False,
) -> Comparison:
    """`operations` is how many each side's marked windows hold. In `different_modes`, wakes may vanish."""
    if len({run.quantity for run in (*baseline, *candidate)}) > 1:
        raise UnanswerableError(note("mixed_quantities"), note("state_the_voltage"))
    rule = Rule(min_effect, tolerance, confidence)
    result = average = _by_average(baseline, candidate, rule)
    if marked := _by_windows(baseline, candidate, rule, operations):
        result = replace(marked, reasons=[*marked.reasons, *_beyond_the_windows(marked, average)])
    result = replace(result, warnings=[*_mismatches(baseline, candidate), *result.warnings])
    for code, runs in (("baseline_unfit", baseline), ("candidate_unfit", candidate)):
        if unfit := next((run.unfit for run in runs if run.unfit), None):
            return refuse(result, note(code, why=unfit), note("check_the_bench"))
    sign = sign_of_outage(baseline, candidate) if result.verdict != "worse" else None
    if result.verdict == "better":
        sign = sign_of_death(baseline, candidate) or sign
    if sign and not different_modes:
        return refuse(result, sign, note("check_it_runs"))
    return result


def _beyond_the_windows(marked: Comparison, average: Comparison) -> Iterator[Note]:
    """Marked work that costs the same must not hide a change in the rest."""
    floor = average.parts.get("sleep_floor")
    if average.is_real and average.verdict != marked.verdict:
        yield note("over_the_whole_run", verdict=average.headline)
        yield from average.reasons[:1]
    elif floor and floor.is_real and abs(floor.change) > 0.1 * abs(floor.baseline):
        unit = average.unit
        yield note(
            "floor_beside_work", before=Amount(floor.baseline, unit), after=Amount(floor.candidate, unit)
        )


def refuse(result: Comparison, why: Note, advice: Note | None) -> Comparison:
    """The same figures, with no verdict."""
    parts = {cause: replace(part, verdict="inconclusive") for cause, part in result.parts.items()}
    return replace(
        result, verdict="inconclusive", cause=None, parts=parts, refusal=why, advice=advice, more_s=None
    )


def _by_average(baseline: Runs, candidate: Runs, rule: Rule) -> Comparison:
    runs, quantity = [*baseline, *candidate], baseline[0].quantity
    found = split(baseline, candidate, rule)
    resolution, blind_step = max(run.resolution for run in runs), max(run.blind_step for run in runs)
    change = judge(
        found.baseline,
        found.candidate,
        rule,
        resolution=resolution,
        blind_step=blind_step,
        shared_error=found.shared_error,
    )
    if any(run.too_short and not run.activities for run in runs):
        # A handful of samples shows nothing of the noise.
        before, after = (
            side.widened(LONE_WAKE_SPREAD * side.value) for side in (found.baseline, found.candidate)
        )
        change = judge(before, after, rule, resolution=resolution)
    cause = _cause(change, found)
    advice = usual_cause(cause, change, found)
    more_s = None
    if change.verdict == "inconclusive":
        advice, more_s = next_measurement(change, found, runs, rule, UNITS[quantity])
    return Comparison(
        **vars(change),
        basis=_MEAN_BASES[quantity],
        unit=UNITS[quantity],
        cause=cause,
        parts=found.parts,
        advice=advice,
        more_s=more_s,
        reasons=reasons(change, cause, found, quantity, rule),
        warnings=list(_average_caveats(baseline, candidate, found)),
    )


def _cause(change: Change, found: Split) -> Cause | None:
    if not change.is_real:
        return None
    # Of parts about as large, the one that is surest.
    along = {cause: part for cause, part in found.parts.items() if part.change * change.change > 0}
    return max(along, key=lambda cause: abs(along[cause].change) - along[cause].margin / 2)


def _average_caveats(baseline: Runs, candidate: Runs, found: Split) -> Iterator[Note]:
    whole = abs(found.baseline.value)
    for pair in found.pairs:
        if pair.rate_assumed and pair.before.rate * pair.before.charge > 0.05 * whole:
            yield note("rate_unknown", every_s=fmean(run.duration_s for run in (*baseline, *candidate)))
    if any(run.windows for run in (*baseline, *candidate)):
        yield note("windows_differ")
    if startups := [run.startup.end_s for run in (*baseline, *candidate) if run.startup]:
        yield note("startup_left_out", end_s=max(startups))
    for code, runs in (("in_the_candidate", candidate), ("in_the_baseline", baseline)):
        for run in runs:
            for finding in run.digest[:1]:
                if finding.weight > 0.05:
                    yield note(code, time_s=finding.time_s, finding=finding.notes)
            yield from run.warnings


def _mismatches(baseline: Runs, candidate: Runs) -> Iterator[Note]:
    runs = [*baseline, *candidate]
    if len(models := dict.fromkeys(run.info.model[:40] for run in runs)) > 1:
        yield note("models_differ", models=tuple(models))
    elif len({str(run.info.details.get("serial")) for run in runs} - {"None"}) > 1:
        yield note("serials_differ")
    elif max(run.sample_s for run in runs) > 3 * min(run.sample_s for run in runs) > 0:
        yield note("rates_differ")
    volts = [run.voltage_v for run in runs if run.voltage_v]
    if volts and max(volts) - min(volts) > (0.1 if runs[0].info.mains else 0.02) * max(volts):
        yield note("voltage_differs", low=Amount(min(volts), "V"), high=Amount(max(volts), "V"))
    if min(len(baseline), len(candidate)) == 1:
        yield note("one_run_a_side", drift=RUN_DRIFT)


def _by_windows(
    baseline: Runs, candidate: Runs, rule: Rule, operations: tuple[int | None, int | None]
) -> Comparison | None:
    """Energy for a fixed piece of work, which mean power can hide. None unless every run marks the same work."""
    runs = [*baseline, *candidate]
    groups = [by_label([w for w in run.windows if w.coverage >= LEAST_COVERAGE]) for run in runs]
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
        lone = min(len(baseline), len(candidate)) < ENOUGH_RUNS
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
        advice = note("mark_more_windows") if len(every) < 3 * len(runs) else advice
        advice = faster_meter(runs, rule.tolerance / 2, rule) or advice
    basis, unit = _WINDOW_BASES[cost, per_operation]
    return Comparison(
        **vars(change),
        basis=basis,
        unit=unit,
        cause="wake_charge" if change.is_real else None,
        parts={"wake_charge": change},
        advice=advice,
        reasons=time_and_draw(change, time),
        warnings=[] if per_operation else [note("same_work_assumed")],
    )


def _sampling_share(run: Explanation) -> float:
    """Marked work is taken to be the wakes, and as unsure as they are."""
    return run.sampling_error / (math.fsum(each.load.value for each in run.activities) or 1.0)


def _per_window(windows: Sequence[Window], figure: str, per_operation: bool, lone: bool) -> Estimate:
    counts = np.array([window.operations if per_operation else 1 for window in windows], float)
    mean = series_mean(np.array([getattr(window, figure) for window in windows]) / counts, counts)
    unseen = LONE_WAKE_SPREAD / math.sqrt(counts[0]) if len(windows) == 1 and lone else 0.0
    return mean.widened(unseen * mean.value)
