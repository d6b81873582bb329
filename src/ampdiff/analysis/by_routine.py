"""Compares two routines: by their long-run average or, where each run holds one wake, by its charge."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean

from ampdiff.analysis import tuning
from ampdiff.analysis.advice import more_runs, next_measurement
from ampdiff.analysis.by_floor import by_floor
from ampdiff.analysis.comparison import MEAN_BASES, Comparison
from ampdiff.analysis.estimate import Estimate
from ampdiff.analysis.explanation import Explanation, Runs
from ampdiff.analysis.families import Family, meet_in_step
from ampdiff.analysis.judgement import Change, Rule, across_runs, judge
from ampdiff.analysis.parts import Cause, Pair, Split, split
from ampdiff.analysis.reasons import (
    changed_stages,
    reasons,
    smaller_change,
    stage_cause,
    too_short_to_show,
    usual_cause,
)
from ampdiff.analysis.stage_diff import diff_families
from ampdiff.core.meter import CHARGE_UNITS, UNITS, Quantity
from ampdiff.core.notes import Amount, Note, note

WAKE_BASES: dict[Quantity, str] = {"current_a": "charge_per_wake_c", "power_w": "energy_per_wake_j"}


def by_routine(baseline: Runs, candidate: Runs, rule: Rule) -> Comparison:
    average = by_average(baseline, candidate, rule)
    # With one wake a run, the average depends on how much sleep was recorded around it.
    if average.cause == "sleep_floor" or not all(map(holds_one_wake, [*baseline, *candidate])):
        return average
    by_wake = _by_wake(baseline, candidate, rule, average)
    # The runs share a workload. A longer job can still have the same average, in a log that is longer too.
    hides_a_change = average.verdict == "same" and abs(by_wake.change) > rule.tolerance * by_wake.baseline
    return average if "level" in average.parts and not hides_a_change else by_wake


def by_average(baseline: Runs, candidate: Runs, rule: Rule) -> Comparison:
    runs = [*baseline, *candidate]
    quantity = runs[0].quantity
    unit = UNITS[quantity]
    rule = rule.for_level(fmean(run.mean.value for run in baseline), unit, runs[0].voltage_v)
    found = split(baseline, candidate, rule)
    resolution = max(run.resolution for run in runs)
    if any(run.too_short and not run.activities for run in runs):
        # A handful of samples shows nothing of the noise.
        before, after = (
            side.widened(tuning.LONE_SPREAD * side.value) for side in (found.baseline, found.candidate)
        )
        change = judge(before, after, rule, resolution=resolution)
    else:
        blind_step = max(run.blind_step for run in runs)
        change = judge(
            found.baseline,
            found.candidate,
            rule,
            resolution=resolution,
            blind_step=blind_step,
            shared_error=found.shared_error,
        )
    cause = _cause(change, found)
    wakes = diff_families(_worth_opening(found))
    advice = usual_cause(cause, change, found, wakes)
    why = reasons(change, cause, found, quantity, rule)
    more_s = None
    if change.verdict == "inconclusive":
        advice, more_s = next_measurement(change, found, runs, rule, unit)
    return Comparison(
        **vars(change),
        basis=MEAN_BASES[quantity],
        unit=unit,
        cause=cause,
        parts=found.parts,
        wakes=wakes,
        advice=advice,
        more_s=more_s,
        reasons=[
            *smaller_change(change, found, unit),
            *why[:1],
            *changed_stages(wakes, quantity),
            *why[1:],
            *too_short_to_show(found, unit),
        ],
        warnings=list(_caveats(baseline, candidate)),
    )


def _worth_opening(found: Split) -> list[Family]:
    """List the activities that both sides have and that matter, those whose charge changed most first."""
    least = tuning.LEAST_WAKE_CHANGE * abs(found.baseline.value)
    shared = [pair for pair in found.pairs if pair.shared and pair.after.rate * pair.after.charge >= least]
    shared.sort(key=lambda pair: -abs(pair.moved("wake_charge")))
    return [pair.family for pair in shared if not any(_may_hold_a_turn(pair, other) for other in shared)]


def _may_hold_a_turn(pair: Pair, other: Pair) -> bool:
    """Where two timers keep step, one side's wakes may all hold a turn of the other, or a part of one."""
    if other is pair or abs(pair.after.charge - pair.before.charge) > tuning.KINDS_APART * other.after.charge:
        return False
    ours, theirs = ([*each.family.baseline, *each.family.candidate] for each in (pair, other))
    return any(one and beat and meet_in_step(one, beat) for one, beat in zip(ours, theirs, strict=True))


def _cause(change: Change, found: Split) -> Cause | None:
    if not change.is_real:
        return None
    # Of parts about as large, the one that is surest.
    along = {cause: part for cause, part in found.parts.items() if part.change * change.change > 0}
    least = max(abs(part.change) for part in along.values()) / tuning.ROUTINE_SWING
    large = {cause: part for cause, part in along.items() if abs(part.change) >= least}
    return max(large, key=lambda cause: abs(large[cause].change) - large[cause].margin / 2)


def _caveats(baseline: Runs, candidate: Runs) -> Iterator[Note]:
    for code, runs in (("in_the_candidate", candidate), ("in_the_baseline", baseline)):
        for run in runs:
            for finding in run.digest[:1]:
                if finding.weight > tuning.LARGE_PART:
                    yield note(code, time_s=finding.time_s, finding=finding.notes)
            yield from run.warnings


def holds_one_wake(run: Explanation) -> bool:
    """A packet with its two receive windows is one wake. One that an end of the capture cuts short is not."""
    lone = [activity for activity in run.activities if not activity.is_repeated]
    if not run.too_short or not lone or lone[0].count > 1 or any(activity.cut for activity in lone):
        return False
    return sum(each.share for each in lone) >= tuning.LONE_SHARE * sum(each.share for each in run.activities)


def judge_lone(baseline: Sequence[Estimate], candidate: Sequence[Estimate], rule: Rule) -> Change:
    """Judge a figure that each run shows once. Enough runs show by themselves how far it varies."""
    spread = 0.0 if max(len(baseline), len(candidate)) >= tuning.ENOUGH_RUNS else tuning.LONE_SPREAD
    before, after = ([each.widened(spread * each.value) for each in side] for side in (baseline, candidate))
    return judge(*across_runs(before, after), rule)


def lone_wake_charge(run: Explanation) -> Estimate:
    return Estimate(math.fsum(each.count * each.charge for each in run.activities if not each.is_repeated))


def _by_wake(baseline: Runs, candidate: Runs, rule: Rule, average: Comparison) -> Comparison:
    """How often the wake comes is unknown, so its charge and the floor are judged apart."""
    runs = [*baseline, *candidate]
    quantity = runs[0].quantity
    change = judge_lone([*map(lone_wake_charge, baseline)], [*map(lone_wake_charge, candidate)], rule)
    floor = average.parts.get("sleep_floor")
    found = Comparison(
        **vars(change),
        basis=WAKE_BASES[quantity],
        unit=CHARGE_UNITS[quantity],
        cause="wake_charge" if change.is_real else None,
        parts={"wake_charge": change},
        wakes=average.wakes,
        advice=stage_cause(average.wakes) if change.verdict == "worse" else None,
        reasons=[note("one_wake_each"), *changed_stages(average.wakes, quantity)],
        warnings=average.warnings,
    )
    apart = by_floor(average, baseline, candidate, rule)
    if apart and change.verdict in (("same", "inconclusive") if apart.verdict == "worse" else ("same",)):
        in_the_wake = note("in_the_one_wake", verdict=found.headline)
        return replace(apart, wakes=found.wakes, reasons=[in_the_wake, *found.reasons[1:]])
    if floor and floor.is_real:
        levels = {
            "before": Amount(floor.baseline, average.unit),
            "after": Amount(floor.candidate, average.unit),
        }
        found = replace(found, reasons=[*found.reasons, note("floor_beside_work", **levels)])
    if change.verdict in ("same", "better") and floor and _may_outweigh(floor, runs):
        advice = average.advice or note("record_several_wakes")
        return replace(found, verdict="inconclusive", cause=None, advice=advice)
    if change.verdict == "inconclusive":
        return replace(found, advice=advice_for_lone(change, baseline, candidate, rule))
    return found


def _may_outweigh(floor: Change, runs: Runs) -> bool:
    """The device sleeps for longer than these runs show, so the floor's share of them is only its least."""
    if floor.verdict in ("same", "better"):
        return False
    has_risen = floor.is_real and floor.change > tuning.LONE_SPREAD * abs(floor.baseline)
    return has_risen or max(run.floor_share for run in runs) >= tuning.LARGE_PART


def advice_for_lone(change: Change, baseline: Runs, candidate: Runs, rule: Rule) -> Note:
    """A longer run would not help with what comes once in each."""
    fewest = min(len(baseline), len(candidate))
    if fewest < tuning.ENOUGH_RUNS:
        return note("measure_runs", runs=tuning.ENOUGH_RUNS)
    if change.margin > tuning.HOPELESS_MARGIN * rule.tolerance * abs(change.baseline):
        return note("varies_too_much")
    return more_runs(change, rule.tolerance * abs(change.baseline) / 2, [*baseline, *candidate])
