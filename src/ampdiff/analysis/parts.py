"""Splits a change in the average into sleep floor, wake rate, charge per wake and new activity."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Literal

import numpy as np

from ampdiff.analysis.activity import Activity
from ampdiff.analysis.beats import untangled
from ampdiff.analysis.estimate import (
    BLOCKS,
    LONE_WAKE_SPREAD,
    ONE_OFF_SPREAD,
    Estimate,
    series_mean,
    total,
)
from ampdiff.analysis.explain import Explanation, Runs
from ampdiff.analysis.families import Family, Members, families, seen
from ampdiff.analysis.judgement import ENOUGH_RUNS, Change, Rule, across_runs, judge
from ampdiff.analysis.sampling import ONE_SAMPLE

Cause = Literal["sleep_floor", "wake_rate", "wake_charge", "new_activity", "level"]

_LONGEST_TRAIN = 4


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
    #: No run shows how often it comes, so both sides are taken at one rate.
    rate_assumed: bool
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


def split(baseline: Runs, candidate: Runs, rule: Rule) -> Split:
    runs = _without_shared_course([*baseline, *candidate])
    baseline, candidate = runs[: len(baseline)], runs[len(baseline) :]
    baseline, candidate = (
        [untangled(run, candidate) for run in baseline],
        [untangled(run, baseline) for run in candidate],
    )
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

    totals = (
        [total(both) for both in zip(rest, load, strict=True)]
        for rest, load in zip(rests, loads(pairs), strict=True)
    )
    means, shared_error = _without_shared_errors(baseline, candidate, pairs)
    guessed = any(pair.rate_assumed or pair.rate_guessed for pair in pairs)
    before, after = across_runs(*(totals if guessed else means))
    floor = judge(
        *across_runs(*rests),
        rule,
        resolution=max(run.resolution for run in runs),
        blind_step=max(run.blind_step for run in runs),
    )
    if not pairs:
        return Split(before, after, {"level": floor}, pairs, shared_error)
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
    # What a new activity drew while an old one was awake is still the new one's.
    lost, gained = _riding(pairs)
    charge = judge(
        Estimate(rate.candidate - lost, old.error),
        Estimate(load - gained, now.error),
        rule,
        shared_error=shared_error,
    )
    if any(pair.rate_assumed for pair in shared) and rate.verdict == "same":
        rate = replace(rate, verdict="inconclusive")
    gone, come = across_runs(*loads([pair for pair in pairs if not pair.shared]))
    new = _judge_new(total([gone, Estimate(lost)]), total([come, Estimate(gained)]), before.value, rule)
    parts: dict[Cause, Change] = {
        "sleep_floor": floor,
        "wake_rate": rate,
        "wake_charge": charge,
        "new_activity": new,
    }
    return Split(before, after, parts, pairs, shared_error)


def _without_shared_errors(
    baseline: Runs, candidate: Runs, pairs: Sequence[Pair]
) -> tuple[list[list[Estimate]], float]:
    """The means of each side's runs without the sampling error that cancels, and that error in their difference."""
    errors = np.linalg.norm(
        np.reshape([pair.shared_errors for pair in pairs], (-1, len(baseline) + len(candidate))), axis=0
    )
    sides = (baseline, errors[: len(baseline)]), (candidate, errors[len(baseline) :])
    means = [[run.mean.narrowed(error) for run, error in zip(*side, strict=True)] for side in sides]
    return means, math.hypot(*(math.hypot(*own) / len(own) for _, own in sides))


def _riding(pairs: Sequence[Pair]) -> tuple[float, float]:
    """The load, on each side, of that side's own activities that fell on or beside a shared wake and joined it."""
    riding = [0.0, 0.0]
    for host in pairs:
        old, new = seen(host.family.baseline), seen(host.family.candidate)
        if not (host.shared and old and new):
            continue
        # Only some of the wakes are joined, which leaves the smallest as they were.
        was, now = (fmean(each.bare_excess for each in side) for side in (old, new))
        change = host.moved("wake_charge")
        uneven = (change - host.after.rate * (now - was)) * math.copysign(1, change)
        guests = [pair for pair in pairs if pair.moved("new_activity") * change > 0]
        expected = sum(_hidden_load(guest, (old if change > 0 else new)[0]) for guest in guests)
        riding[change > 0] += max(min(abs(change), uneven, 2 * expected), 0.0)
    return riding[0], riding[1]


def _hidden_load(guest: Pair, host: Activity) -> float:
    """What chance would put on the host's wakes, or so near that the pause is taken for a dip."""
    lengths_s = host.duration_s, seen([*guest.family.baseline, *guest.family.candidate])[0].duration_s
    hidden = min(host.rate.value * (sum(lengths_s) + 2 * min(lengths_s)), 0.6)
    return abs(guest.moved("new_activity")) * hidden / (1 - hidden)


def _without_shared_course(runs: list[Explanation]) -> list[Explanation]:
    """Ups and downs that every run of a steady load goes through alike are its workload, not noise."""
    lengths_s = [run.duration_s for run in runs]
    if max(lengths_s) > 1.25 * min(lengths_s) or not all(map(_never_sleeps, runs)):
        return runs
    levels = [fmean(run.profile) if run.activities else run.mean.value for run in runs]
    courses = np.array([run.profile for run in runs]) / np.array(levels)[:, None] - 1
    own = (courses - courses.mean(axis=0)) * math.sqrt(len(runs) / (len(runs) - 1))
    if own.var() >= 0.5 * courses.var():
        return runs
    errors = [
        min(series_mean(course).error * level, run.mean.error)
        for course, level, run in zip(own, levels, runs, strict=True)
    ]
    return [
        replace(run, mean=Estimate(level, error), floor=None, activities=())
        for run, level, error in zip(runs, levels, errors, strict=True)
    ]


def _never_sleeps(run: Explanation) -> bool:
    """It is steady, or has a busier stage or two that do not double its level."""
    stages = all(
        each.count < 3 and each.duration_s > run.duration_s / BLOCKS and each.excess.value < each.charge / 2
        for each in run.activities
    )
    return stages and len(run.profile) == BLOCKS and run.mean.value > 0


def _rest(run: Explanation) -> Estimate:
    """All that is not in the activities: the floor, or the level of a steady load."""
    value = run.mean.value - math.fsum(activity.load.value for activity in run.activities)
    floor = run.floor or run.mean
    return Estimate(value, math.hypot(floor.error, (value - floor.value) / 2))


def _judge_new(before: Estimate, after: Estimate, whole: float, rule: Rule) -> Change:
    """With no baseline of its own to be a share of, it is judged against the whole."""
    others = whole - before.value
    against_whole = judge(Estimate(whole, before.error), Estimate(others + after.value, after.error), rule)
    return replace(against_whole, baseline=before.value, candidate=after.value)


def _pair(family: Family, baseline: Runs, candidate: Runs) -> Pair:
    members, runs = [*family.baseline, *family.candidate], [*baseline, *candidate]
    present = seen(members)
    one_episode = _is_one_episode(members, runs)
    if one_episode:
        rates = [Estimate(present[0].count / fmean(run.duration_s for run in runs))] * len(runs)
    else:
        rates = [
            member.rate if member else _unseen_rate(present, run)
            for member, run in zip(members, runs, strict=True)
        ]
    luck = _luck(members)
    # Enough runs of one wake each show by themselves how far wakes differ.
    lone = 0.0 if one_episode and max(len(baseline), len(candidate)) >= ENOUGH_RUNS else LONE_WAKE_SPREAD

    def charge(each: Activity) -> Estimate:
        spread = lone if each.count == 1 else min(each.sampling_error, luck) / each.load.value
        return each.excess.widened(spread * each.excess.value)

    def charges(side: Members) -> list[Estimate]:
        usual = Estimate(fmean(activity.excess.value for activity in seen(side) or present))
        return [charge(each) if each else usual for each in side]

    return Pair(
        family,
        Side(rates[: len(baseline)], charges(family.baseline)),
        Side(rates[len(baseline) :], charges(family.candidate)),
        rate_assumed=one_episode,
        rate_guessed=any(rate.error and not member for rate, member in zip(rates, members, strict=True)),
        shared_errors=[
            Estimate(0, each.sampling_error if each else 0).narrowed(luck).error for each in members
        ],
    )


def _luck(members: Members) -> float:
    """The error whose margin is as much of the runs' difference in load as the samples' timing could make."""
    loads = [each.load.value if each else 0.0 for each in members]
    samples = [each.sampling.samples for each in seen(members) if each.sampling and not each.sampling.single]
    if len(samples) < len(members):
        return ONE_SAMPLE * (max(loads) - min(loads))
    # Several samples a wake show its height and its rate, and leave only its length in doubt.
    return ONE_SAMPLE * max(loads) * (1 - min(samples) / max(samples))


def _is_one_episode(members: Members, runs: Runs) -> bool:
    """Whether each run holds it once, or holds one short train of it, as a packet's two receive windows are."""
    counts = {member.count if member else 0 for member in members}
    if len(counts) > 1 or max(counts) > _LONGEST_TRAIN:
        return False
    return any(
        member.count * (member.period_s or 0) < 0.6 * run.duration_s
        for member, run in zip(seen(members), runs, strict=True)
    )


def _unseen_rate(present: Sequence[Activity], run: Explanation) -> Estimate:
    """Of an activity that a run lacks: none, unless the run was too short to be sure of catching it."""
    best = max(present, key=lambda activity: activity.count)
    if best.count > 1 and run.duration_s * best.rate.value < (1.2 if best.regular else 3):
        return Estimate(best.rate.value, ONE_OFF_SPREAD * best.rate.value)
    if best.sampling and best.sampling.misses:
        return Estimate(0.0, ONE_OFF_SPREAD * best.rate.value)
    return Estimate(0.0)
