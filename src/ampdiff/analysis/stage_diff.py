"""Judges each stage of one wake, before and after."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Literal

import numpy as np

from ampdiff.analysis import tuning
from ampdiff.analysis.activity import Activity
from ampdiff.analysis.alignment import Match, align, log_ratio
from ampdiff.analysis.anatomy import Anatomy, Span, Stage, dissect
from ampdiff.analysis.estimate import Estimate, series_mean
from ampdiff.analysis.families import Family, seen
from ampdiff.analysis.judgement import Change, Rule, Verdict, across_runs, judge
from ampdiff.analysis.profiles import usual_wakes
from ampdiff.core.meter import Quantity

How = Literal["longer", "shorter", "higher", "lower", "new", "gone"]

#: Of a side's runs, the latest this many are read closely.
_MOST_RUNS = 6
_MOST_WAKES = 3
#: Samples place a stage's two edges no better than this share of one: the root of 2/12.
_EDGE_TIMING = 0.41


@dataclass(frozen=True, kw_only=True)
class StageChange(Change):
    """The figures are the charge of one stage, in one wake."""

    before: Stage | None
    after: Stage | None
    #: None where it did not change, as far as can be told.
    how: How | None


@dataclass(frozen=True, eq=False)
class WakeDiff:
    #: The activity, in the last of the candidate's runs that has it.
    activity: Activity
    before: Anatomy
    after: Anatomy
    #: In time order. They add up to the change in the typical wake.
    stages: Sequence[StageChange]
    #: A side has too few wakes to show how much a stage varies by itself.
    is_lone: bool
    #: The activity's id in that run.
    name: str | None = None

    @property
    def quantity(self) -> Quantity:
        assert self.activity.reader is not None
        return self.activity.reader.quantity

    @property
    def changed(self) -> list[StageChange]:
        """List the stages that differ, the largest change first."""
        return sorted((each for each in self.stages if each.how), key=lambda each: -abs(each.change))


@dataclass(frozen=True)
class _Side:
    anatomy: Anatomy
    #: How many of its profiles each run gave.
    counts: list[int]

    @property
    def is_lone(self) -> bool:
        return sum(self.counts) < tuning.REPEATED

    @property
    def floor(self) -> float:
        return fmean(profile.floor for profile in self.anatomy.profiles)

    @property
    def own(self) -> float:
        return fmean(profile.own for profile in self.anatomy.profiles)

    def charges(self, span: Span | None) -> list[Estimate]:
        """Estimate one part's charge in each run."""
        if span is None:
            return [Estimate(0.0)]
        timing = _EDGE_TIMING * self.anatomy.profiles[0].grain_s * self.anatomy.stage(span).level
        runs = np.split(self.anatomy.charges(span), np.cumsum(self.counts)[:-1])
        return [series_mean(run).widened(timing / math.sqrt(len(runs))) for run in runs]


def diff_families(families: Sequence[Family]) -> list[WakeDiff]:
    """Compare the first few of these activities, which both sides must have."""
    chosen = families[:_MOST_WAKES]
    diffs = (diff_wakes(seen(each.baseline), seen(each.candidate), len(chosen)) for each in chosen)
    return [diff for diff in diffs if diff]


def diff_wakes(
    baseline: Sequence[Activity], candidate: Sequence[Activity], wakes: int = 1
) -> WakeDiff | None:
    """Compare one activity, as each side's runs have it. It is one of so many `wakes` that are being compared."""
    before = _side(baseline)
    after = _side(candidate)
    if before is None or after is None:
        return None
    # What another activity left in one side's wakes would pass for their stages.
    if abs(before.own - after.own) > tuning.LEAST_STAGE_CHANGE:
        return None
    if _is_another_variant(baseline, candidate, after.anatomy.charge - before.anatomy.charge):
        return None
    aligned = align(before.anatomy, after.anatomy)
    before = replace(before, anatomy=aligned.before)
    after = replace(after, anatomy=aligned.after)
    matches = aligned.matches
    confidence = 1 - tuning.FALSE_BLAME / (wakes * len(matches))
    stages = [_judge(before, after, match, confidence) for match in matches]
    while recut := _recut(stages):
        matches[recut] = [_joined(matches[recut])]
        stages[recut] = [_judge(before, after, matches[recut.start], confidence)]
    return WakeDiff(candidate[-1], before.anatomy, after.anatomy, stages, before.is_lone or after.is_lone)


def _recut(stages: Sequence[StageChange]) -> slice | None:
    """Find the fewest stages that only hand charge to one another, since the sides were cut in different places."""
    ends = itertools.combinations(range(len(stages)), 2)
    for first, last in sorted(ends, key=lambda pair: pair[1] - pair[0]):
        run = stages[first : last + 1]
        largest = max((abs(each.change) for each in run if each.how), default=0.0)
        cancel = abs(math.fsum(each.change for each in run)) < tuning.HANDED_OVER * largest
        if cancel and (_is_absorbed(run) or _is_one_level(run)):
            return slice(first, last + 1)
    return None


def _is_absorbed(stages: Sequence[StageChange]) -> bool:
    """Say whether one of two neighbours comes or goes, and the other is on both sides."""
    return len(stages) == 2 and sum(not (each.before and each.after) for each in stages) == 1


def _is_one_level(stages: Sequence[StageChange]) -> bool:
    """A train of pulses is one stage, though a few at its ends may stand alone."""
    for side in ([each.before for each in stages], [each.after for each in stages]):
        present = [stage for stage in side if stage]
        if not present:
            return False
        lengths_s = [stage.duration_s for stage in present]
        level = fmean([stage.level for stage in present], lengths_s)
        alike = [math.isclose(stage.level, level, rel_tol=tuning.SAME_WORK) for stage in present]
        if fmean(alike, lengths_s) < tuning.BEAT_SHARE:
            return False
    return True


def _joined(matches: Sequence[Match]) -> Match:
    old, new = ([span for span in side if span] for side in zip(*matches, strict=True))
    return (old[0][0], old[-1][1]), (new[0][0], new[-1][1])


def _is_another_variant(baseline: Sequence[Activity], candidate: Sequence[Activity], change: float) -> bool:
    """Where wakes come in two common forms, chance decides which is typical, and the means show no such change."""
    variants = max(
        1 - float(usual_wakes(run.wakes).mean()) for run in (*baseline, *candidate) if len(run.wakes)
    )
    old, new = (fmean(run.charge for run in side) for side in (baseline, candidate))
    return variants > tuning.MIXED_WAKES and abs(change - (new - old)) > abs(change) / 2


def _side(runs: Sequence[Activity]) -> _Side | None:
    read = [profiles for run in runs[-_MOST_RUNS:] if (profiles := run.profiles)]
    if not read:
        return None
    pooled = [profile for profiles in read for profile in profiles]
    return _Side(dissect(pooled), [*map(len, read)])


def _judge(before: _Side, after: _Side, match: Match, confidence: float) -> StageChange:
    old = None if match[0] is None else before.anatomy.stage(match[0])
    new = None if match[1] is None else after.anatomy.stage(match[1])
    was, now = across_runs(before.charges(match[0]), after.charges(match[1]))
    was = was.at(old.charge if old else 0.0)
    now = now.at(new.charge if new else 0.0)
    is_lone = before.is_lone or after.is_lone
    if is_lone:
        # The allowance is wide enough to need no sharing among the stages.
        confidence = Rule.confidence
        was, now = (each.widened(tuning.LONE_SPREAD * (was.value or now.value)) for each in (was, now))
    size = abs(now.value - was.value)
    beneath = (after.floor - before.floor) * (new.duration_s if old and new else 0.0)
    # A leak that raises the floor flows during every stage too, and is no change of theirs.
    is_the_floors = abs(now.value - was.value - beneath) < size / 2
    matters = size >= tuning.LEAST_WAKE_CHANGE * before.anatomy.charge and not is_the_floors
    usual = judge(was, now, Rule())
    verdict: Verdict = judge(was, now, Rule(tuning.LEAST_STAGE_CHANGE, confidence=confidence)).verdict
    if (verdict in ("better", "worse") and not matters) or (
        verdict == "inconclusive" and size + usual.margin <= tuning.SLIGHT_CHANGE * before.anatomy.charge
    ):
        verdict = "same"
    is_told = verdict in ("better", "worse") or (
        is_lone and matters and size >= tuning.NOTABLE_CHANGE * was.value
    )
    figures = vars(replace(usual, verdict=verdict))
    return StageChange(**figures, before=old, after=new, how=_how(old, new) if is_told else None)


def _how(old: Stage | None, new: Stage | None) -> How:
    if old is None or new is None:
        return "gone" if old else "new"
    by_length = math.log(new.duration_s / old.duration_s)
    by_level = log_ratio(new.level, old.level)
    if abs(by_length) > abs(by_level):
        return "longer" if by_length > 0 else "shorter"
    return "higher" if by_level > 0 else "lower"
