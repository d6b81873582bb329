"""Says whether a change made a device draw more, and why."""

import math
from collections.abc import Iterator
from dataclasses import replace

from ampdiff.analysis import tuning
from ampdiff.analysis.advice import sign_of_death, sign_of_outage
from ampdiff.analysis.by_episodes import with_episodes
from ampdiff.analysis.by_retries import by_retries, with_retries_named
from ampdiff.analysis.by_routine import by_average, by_routine
from ampdiff.analysis.by_windows import by_windows, paces_itself
from ampdiff.analysis.comparison import Comparison, refuse
from ampdiff.analysis.explanation import Runs
from ampdiff.analysis.judgement import DEFAULT_RULE, Rule
from ampdiff.analysis.plausibility import spoils_figures
from ampdiff.analysis.reasons import changed_stages, stage_cause
from ampdiff.analysis.settling import may_still_be_starting
from ampdiff.analysis.stage_diff import WakeDiff
from ampdiff.analysis.survey import per_ampere
from ampdiff.analysis.unlike_routines import folded_in, swapped_routine
from ampdiff.core.meter import Quantity
from ampdiff.core.notes import Amount, Note, UnanswerableError, note


def compare(
    baseline: Runs,
    candidate: Runs,
    rule: Rule = DEFAULT_RULE,
    *,
    operations: tuple[int | None, int | None] = (None, None),
    different_modes: bool = False,
    retries_apart: bool = False,
) -> Comparison:
    """`operations` is how many each side's marked windows hold. In `different_modes`, wakes may vanish.

    With `retries_apart`, where retries may explain the average, the typical wake and their rate are judged apart.
    """
    if len({run.quantity for run in (*baseline, *candidate)}) > 1:
        raise UnanswerableError(note("mixed_quantities"), note("state_the_voltage"))
    if marked := by_windows(baseline, candidate, rule, operations):
        average = by_average(baseline, candidate, rule)
        result = _with_stages(marked, average, candidate[0].quantity)
        result = replace(result, reasons=[*result.reasons, *_beyond_the_windows(marked, average)])
        if not any(operations) and _is_worse_elsewhere(marked, average, candidate):
            result = replace(
                average, reasons=[*average.reasons, note("in_marked_work", verdict=marked.headline)]
            )
    else:
        routine = by_routine(baseline, candidate, rule)
        if retries_apart and routine.verdict in ("inconclusive", "worse"):
            routine = by_retries(routine, baseline, candidate, rule) or routine
        result = with_episodes(
            with_retries_named(routine, baseline, candidate, rule), baseline, candidate, rule
        )
        if routine.is_real and routine.judges_mean and (folded := folded_in(routine, baseline, candidate)):
            result = refuse(replace(result, reasons=()), folded, note("record_alike"))
        if any(run.windows for run in (*baseline, *candidate)):
            result = replace(result, warnings=[note("windows_differ"), *result.warnings])
    warnings = [*_mismatches(baseline, candidate), *result.warnings]
    result = replace(result, warnings=warnings, wakes=[_named(wake, candidate) for wake in result.wakes])
    if any(map(spoils_figures, baseline)):
        result = _as_spoiled(replace(result, baseline=math.nan))
    if any(map(spoils_figures, candidate)):
        result = _as_spoiled(replace(result, candidate=math.nan))
    for code, runs in (("baseline_unfit", baseline), ("candidate_unfit", candidate)):
        if unfit := next((run.unfit for run in runs if run.unfit), None):
            return refuse(result, note(code, why=unfit), note("check_the_bench"))
    if not marked and any(run.is_unsettled for run in (*baseline, *candidate)):
        return refuse(
            replace(result, reasons=()), note("ends_soon_after_startup"), note("record_past_startup")
        )
    sign = sign_of_outage(baseline, candidate) if result.verdict != "worse" else None
    if result.verdict == "better":
        sign = sign_of_death(baseline, candidate) or sign
    if sign and not different_modes:
        return refuse(result, sign, note("check_it_runs"))
    if not marked and _hangs_on_an_outage(result, [*baseline, *candidate]):
        return refuse(replace(result, reasons=()), note("off_may_be_sleep"), note("leave_out_the_outage"))
    if result.is_real and result.judges_mean and may_still_be_starting(baseline, candidate):
        return refuse(result, note("may_still_be_starting"), note("record_past_startup"))
    if result.is_real and result.judges_mean and (swapped := swapped_routine(result, baseline, candidate)):
        return refuse(result, swapped, note("record_alike"))
    return result


def _hangs_on_an_outage(result: Comparison, runs: Runs) -> bool:
    """If what passed for no power is a sleep, `same` leaves it out, and another run may have it as its floor."""
    offset = tuning.OFF_A * per_ampere(runs[0].quantity)
    matters = result.verdict == "same" or any(run.rest.value < offset for run in runs)
    return matters and any(run.has_doubtful_outage for run in runs)


def _as_spoiled(result: Comparison) -> Comparison:
    return replace(result, margin=math.nan, parts={}, is_spoiled=True)


def _named(wake: WakeDiff, candidate: Runs) -> WakeDiff:
    named = (pair for run in candidate for pair in run.named_activities.items())
    return replace(wake, name=next((name for name, each in named if each.wakes is wake.activity.wakes), None))


def _with_stages(marked: Comparison, average: Comparison, quantity: Quantity) -> Comparison:
    """Marking a part of a wake must not hide which of its stages changed."""
    changed = changed_stages(average.wakes, quantity)
    if not changed:
        return marked
    advice = marked.advice or (stage_cause(average.wakes) if marked.verdict == "worse" else None)
    return replace(marked, wakes=average.wakes, reasons=[*marked.reasons, *changed], advice=advice)


def _is_worse_elsewhere(marked: Comparison, average: Comparison, candidate: Runs) -> bool:
    """Work that is done faster raises the average, and is no loss. A higher floor, or more of the work, is one."""
    if marked.verdict == "worse" or average.verdict != "worse":
        return False
    return average.cause == "sleep_floor" or all(map(paces_itself, candidate))


def _beyond_the_windows(marked: Comparison, average: Comparison) -> Iterator[Note]:
    """Marked work that costs the same must not hide a change in the rest."""
    floor = average.parts.get("sleep_floor")
    if average.is_real and average.verdict != marked.verdict:
        yield note("over_the_whole_run", verdict=average.headline)
        yield from average.reasons[:1]
    elif floor and floor.is_real:
        unit = average.unit
        yield note(
            "floor_beside_work", before=Amount(floor.baseline, unit), after=Amount(floor.candidate, unit)
        )


def _mismatches(baseline: Runs, candidate: Runs) -> Iterator[Note]:
    runs = [*baseline, *candidate]
    if len(models := dict.fromkeys(run.info.model[:40] for run in runs)) > 1:
        yield note("models_differ", models=tuple(models))
    elif len({str(run.info.details.get("serial")) for run in runs} - {"None"}) > 1:
        yield note("serials_differ")
    elif max(run.sample_s for run in runs) > tuning.UNLIKE_RATES * min(run.sample_s for run in runs) > 0:
        yield note("rates_differ")
    volts = [run.voltage_v for run in runs if run.voltage_v]
    if volts and max(volts) - min(volts) > (
        tuning.UNLIKE_MAINS if runs[0].info.mains else tuning.UNLIKE_VOLTAGE
    ) * max(volts):
        yield note("voltage_differs", low=Amount(min(volts), "V"), high=Amount(max(volts), "V"))
    if min(len(baseline), len(candidate)) == 1:
        yield note("one_run_a_side", drift=tuning.RUN_DRIFT)
