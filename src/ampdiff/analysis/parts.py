"""Splits a change in the average into sleep floor, wake rate, charge per wake and new activity."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Literal

import numpy as np

from ampdiff.analysis import tuning
from ampdiff.analysis.activity import Activity
from ampdiff.analysis.estimate import Estimate, narrowest, series_mean, total
from ampdiff.analysis.explanation import Explanation, Runs
from ampdiff.analysis.families import Family, Members, families, seen
from ampdiff.analysis.judgement import Change, Rule, across_runs, judge
from ampdiff.analysis.sampling import ONE_SAMPLE

Cause = Literal["sleep_floor", "wake_rate", "wake_charge", "new_activity", "level", "startup"]


@dataclass(frozen=True)
class Side:
    """One family in the runs of one side: its rate and its charge above the floor, per run."""

    rates: list[Estimate]
    charges: list[Estimate]

    @property
    def present(self) -> bool:
        return any(rate.value for rate in self.rates)

    @property
    def rate(self) -> float:
        return fmean(rate.value for rate in self.rates)

    @property
    def charge(self) -> float:
        """Weighted by rate, so that `rate * charge` is the mean load."""
        return fmean(load.value for load in self.loads) / self.rate if self.present else 0.0

    @property
    def loads(self) -> list[Estimate]:
        return [rate.times(charge) for rate, charge in zip(self.rates, self.charges, strict=True)]


@dataclass(frozen=True)
class Pair:
    family: Family
    before: Side
    after: Side
    #: Some run was too short or too slow to catch it, and may have it all the same.
    rate_guessed: bool
    #: Per run, baseline first: the part of the load's sampling error that cancels, since the runs were sampled alike.
    shared_errors: list[float]

    @property
    def shared(self) -> bool:
        return self.before.present and self.after.present

    def moved(self, cause: Cause) -> float:
        """What this activity adds to one part of the change."""
        before, after = self.before, self.after
        if not self.shared:
            return after.rate * after.charge - before.rate * before.charge if cause == "new_activity" else 0.0
        if cause == "wake_rate":
            return (after.rate - before.rate) * before.charge
        return after.rate * (after.charge - before.charge) if cause == "wake_charge" else 0.0


@dataclass(frozen=True)
class Split:
    #: The long-run average of each side.
    baseline: Estimate
    candidate: Estimate
    parts: dict[Cause, Change]
    pairs: list[Pair]
    #: The error of the change that the two averages leave out. See `judge`.
    shared_error: float
    #: Whether a run's floor steps, so that the floor's part is a mean of its levels.
    floor_steps: bool = False


def split(baseline: Runs, candidate: Runs, rule: Rule) -> Split:
    runs = _without_shared_course([*baseline, *candidate])
    baseline, candidate = runs[: len(baseline)], runs[len(baseline) :]
    pairs = [_pair(family, baseline, candidate) for family in families(baseline, candidate)]
    rests = [_rest(run) for run in baseline], [_rest(run) for run in candidate]

    def summed(
        chosen: Sequence[Pair],
        before: Callable[[Pair], list[Estimate]],
        after: Callable[[Pair], list[Estimate]],
    ) -> tuple[list[Estimate], list[Estimate]]:
        return (
            [total(before(pair)[run] for pair in chosen) for run in range(len(baseline))],
            [total(after(pair)[run] for pair in chosen) for run in range(len(candidate))],
        )

    def loads(chosen: Sequence[Pair]) -> tuple[list[Estimate], list[Estimate]]:
        return summed(chosen, lambda pair: pair.before.loads, lambda pair: pair.after.loads)

    means, shared_error = _without_shared_errors(baseline, candidate, pairs)
    before, after = across_runs(*_allowing_for_unseen(means, pairs))
    floor = judge(
        *across_runs(*rests),
        rule,
        resolution=max(run.resolution for run in runs),
        blind_step=max(run.blind_step for run in runs),
    )
    floor_steps = any(run.has_several_floors for run in runs)
    if not pairs:
        place: Cause = "sleep_floor" if any(run.sleeps for run in baseline) else "level"
        return Split(before, after, {place: floor}, pairs, shared_error, floor_steps)
    # The rate changes first, at the old charge; then the charge, at the new rate. So the parts add up.
    shared = [pair for pair in pairs if pair.shared]
    rates = summed(
        shared,
        lambda pair: [rate.scaled(pair.before.charge) for rate in pair.before.rates],
        lambda pair: [rate.scaled(pair.before.charge) for rate in pair.after.rates],
    )
    charges = summed(
        shared,
        lambda pair: [charge.scaled(pair.after.rate) for charge in pair.before.charges],
        lambda pair: [charge.scaled(pair.after.rate) for charge in pair.after.charges],
    )
    rate = judge(*across_runs(*rates), rule)
    old, now = across_runs(*charges)
    load = math.fsum(pair.after.rate * pair.after.charge for pair in shared)
    charge = judge(old.at(rate.candidate), now.at(load), rule, shared_error=shared_error)
    gone, come = across_runs(*loads([pair for pair in pairs if not pair.shared]))
    new = _judge_new(gone, come, before.value, rule)
    parts: dict[Cause, Change] = {
        "sleep_floor": floor,
        "wake_rate": rate,
        "wake_charge": charge,
        "new_activity": new,
    }
    return Split(before, after, parts, pairs, shared_error, floor_steps)


def _allowing_for_unseen(means: list[list[Estimate]], pairs: Sequence[Pair]) -> list[list[Estimate]]:
    """Widen the mean of a run that may have a wake which it could not show. The wake is never added to it."""
    for pair in pairs:
        for runs, side, members in zip(
            means, (pair.before, pair.after), (pair.family.baseline, pair.family.candidate), strict=True
        ):
            for number, (member, load) in enumerate(zip(members, side.loads, strict=True)):
                if member is None:
                    runs[number] = runs[number].widened(load.error)
    return means


def _without_shared_errors(
    baseline: Runs, candidate: Runs, pairs: Sequence[Pair]
) -> tuple[list[list[Estimate]], float]:
    """The means of each side's runs without the sampling error that cancels, and that error in their difference."""
    errors = np.linalg.norm(
        np.reshape([pair.shared_errors for pair in pairs], (-1, len(baseline) + len(candidate))), axis=0
    )
    sides = (baseline, errors[: len(baseline)]), (candidate, errors[len(baseline) :])
    means = [
        [
            replace(run.mean, aliasing=_rest_of(run.mean.aliasing, error))
            for run, error in zip(*side, strict=True)
        ]
        for side in sides
    ]
    return means, math.hypot(*(math.hypot(*own) / len(own) for _, own in sides))


def _rest_of(error: float, part: float) -> float:
    return math.sqrt(max(error**2 - part**2, 0.0))


def _without_shared_course(runs: list[Explanation]) -> list[Explanation]:
    """Ups and downs that every run of a steady load goes through alike are its workload, not noise."""
    if not all(map(_never_sleeps, runs)):
        return runs
    levels = [run.mean.value for run in runs]
    courses = np.array([run.profile for run in runs]) / np.array(levels)[:, None] - 1
    own = (courses - courses.mean(axis=0)) * math.sqrt(len(runs) / (len(runs) - 1))
    if own.var() >= (1 - tuning.SHARED_COURSE) * courses.var():
        return runs
    means = [
        narrowest(series_mean(course).scaled(run.mean.value), run.mean).at(run.mean.value)
        for course, run in zip(own, runs, strict=True)
    ]
    return [replace(run, mean=mean, floor=None, activities=()) for run, mean in zip(runs, means, strict=True)]


def _never_sleeps(run: Explanation) -> bool:
    """It is steady, or has a busier stage or two that do not double its level."""
    stages = all(
        each.count < tuning.REPEATED
        and each.duration_s > run.routine_s / tuning.BATCHES
        and each.excess.value < each.charge / 2
        for each in run.activities
    )
    return stages and len(run.profile) == tuning.BATCHES and run.mean.value > 0


def _rest(run: Explanation) -> Estimate:
    """All that is not in the activities: the floor, or the level of a steady load."""
    value = run.mean.value - math.fsum(activity.load.value for activity in run.activities)
    return run.rest.widened((value - run.rest.value) / 2).at(value)


def _judge_new(before: Estimate, after: Estimate, whole: float, rule: Rule) -> Change:
    """With no baseline of its own to be a share of, it is judged against the whole."""
    others = whole - before.value
    against_whole = judge(before.at(whole), after.at(others + after.value), rule)
    return replace(against_whole, baseline=before.value, candidate=after.value)


def _pair(family: Family, baseline: Runs, candidate: Runs) -> Pair:
    members, runs = [*family.baseline, *family.candidate], [*baseline, *candidate]
    present = seen(members)
    rates = [
        member.rate if member else _unseen_rate(present, run)
        for member, run in zip(members, runs, strict=True)
    ]
    aliasing = _aliasing_bound(members)

    def charge(each: Activity) -> Estimate:
        spread = (
            tuning.LONE_SPREAD if each.count == 1 else min(each.sampling_error, aliasing) / each.load.value
        )
        return each.excess.widened(spread * each.excess.value)

    def charges(side: Members) -> list[Estimate]:
        usual = Estimate(fmean(activity.excess.value for activity in seen(side) or present))
        return [charge(each) if each else usual for each in side]

    return Pair(
        family,
        Side(rates[: len(baseline)], charges(family.baseline)),
        Side(rates[len(baseline) :], charges(family.candidate)),
        rate_guessed=any(rate.error and not member for rate, member in zip(rates, members, strict=True)),
        shared_errors=[_rest_of(each.sampling_error, aliasing) if each else 0.0 for each in members],
    )


def _aliasing_bound(members: Members) -> float:
    """Bound the part of the runs' difference in load that aliasing could make, as a standard error."""
    loads = [each.load.value if each else 0.0 for each in members]
    samples = [each.sampling.samples for each in seen(members) if each.sampling and not each.sampling.single]
    if len(samples) < len(members) or any(each.sampling and each.sampling.smoothed for each in seen(members)):
        return ONE_SAMPLE * (max(loads) - min(loads))
    # Several samples a wake show its height and its rate, and leave only its length in doubt.
    return ONE_SAMPLE * max(loads) * (1 - min(samples) / max(samples))


def _unseen_rate(present: Sequence[Activity], run: Explanation) -> Estimate:
    """Of an activity that a run lacks: none, unless the run was too short to be sure of catching it."""
    best = max(present, key=lambda activity: activity.count)
    needed = tuning.SURE_PERIODS if best.regular else tuning.SURE_CHANCE_PERIODS
    if best.count > 1 and run.routine_s * best.rate.value < needed:
        return Estimate(0.0, tuning.ONE_OFF_SPREAD * best.rate.value)
    if best.sampling and best.sampling.misses:
        return Estimate(0.0, tuning.ONE_OFF_SPREAD * best.rate.value)
    return Estimate(0.0)
