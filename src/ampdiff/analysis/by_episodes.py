"""Adds to the verdict on the routine what start-up and the other episodes show, like against like."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist, fmean

from ampdiff.analysis import tuning
from ampdiff.analysis.advice import sign_of_death
from ampdiff.analysis.by_floor import by_floor
from ampdiff.analysis.by_routine import advice_for_lone, by_average, holds_one_wake, judge_lone
from ampdiff.analysis.comparison import Comparison
from ampdiff.analysis.estimate import Estimate, ratio
from ampdiff.analysis.explanation import Explanation, Runs
from ampdiff.analysis.judgement import Change, Rule, across_runs, judge
from ampdiff.analysis.unlike_routines import unless_it_wakes_elsewhere, unlikeness
from ampdiff.core.meter import CHARGE_UNITS, UNITS, Quantity
from ampdiff.core.notes import Amount, Note, note

STARTUP_BASES: dict[Quantity, str] = {"current_a": "startup_charge_c", "power_w": "startup_energy_j"}
EPISODE_BASES: dict[Quantity, str] = {"current_a": "episode_current_a", "power_w": "episode_power_w"}
EPISODE_CHARGE_BASES: dict[Quantity, str] = {"current_a": "episode_charge_c", "power_w": "episode_energy_j"}
_NORMAL_DENSITY_AT_ONE = NormalDist().pdf(1)


@dataclass(frozen=True)
class _Part:
    """What one kind of episode says, apart from the routine."""

    #: None where only one side has it.
    comparison: Comparison | None
    notes: Sequence[Note]
    #: The most that it holds of either side's charge.
    share: float
    advice: Note | None = None
    #: The charge that its change adds to one run.
    added: float = 0.0
    #: It differs only by what the verdict on the routine covers.
    is_explained: bool = False

    @property
    def verdict(self) -> str:
        if self.is_explained:
            return "same"
        return self.comparison.verdict if self.comparison else "inconclusive"


def with_episodes(routine: Comparison, baseline: Runs, candidate: Runs, rule: Rule) -> Comparison:
    """Nothing large is left out: a part that is worse makes the verdict, and one that is unsure prevents `same`."""
    startup = _startup(baseline, candidate, rule)
    parts = [*filter(None, [startup]), *_other_kinds(baseline, candidate, rule)]
    parts += filter(None, [_dearer_outings(baseline, candidate, rule)])
    large = [part for part in parts if part.share >= tuning.LARGE_PART]
    routine = unless_it_wakes_elsewhere(routine, baseline, candidate, rule)
    found = _deciding(routine, large, fmean(run.routine_s for run in candidate))
    if found is routine and found.judges_mean and any(part is not startup for part in large):
        found = replace(found, reasons=[*found.reasons, note("routine_alone")])
    if startup and startup.comparison:
        found = replace(found, parts=routine.parts | startup.comparison.parts)
    # A small start-up is in the parts, and earns no sentence.
    told = [part for part in parts if part is not startup or part in large]
    notes = [
        each
        for part in told
        if part.comparison is None or part.comparison.basis != found.basis
        for each in part.notes
    ]
    return replace(found, reasons=[*found.reasons, *notes], warnings=routine.warnings)


def _deciding(routine: Comparison, large: Sequence[_Part], routine_s: float) -> Comparison:
    worse = [part for part in large if part.verdict == "worse"]
    unsure = [part for part in large if part.verdict == "inconclusive"]
    better = [part for part in large if part.verdict == "better"]
    if routine.verdict == "worse":
        return routine
    if worse:
        return _decided_by(max(worse, key=lambda part: part.added), routine)
    if routine.refusal and better and not unsure:
        return _decided_by(min(better, key=lambda part: part.added), routine)
    if routine.verdict == "inconclusive":
        return routine
    saved = -routine.change * (routine_s if routine.unit in UNITS.values() else 1.0)
    if unsure and (routine.verdict == "same" or sum(part.added for part in unsure) > saved):
        agreed = note("routine_agrees" if routine.verdict == "same" else "routine_gains")
        return replace(
            routine,
            verdict="inconclusive",
            cause=None,
            reasons=[agreed, *routine.reasons],
            advice=unsure[0].advice,
        )
    if better and routine.verdict == "same":
        return _decided_by(min(better, key=lambda part: part.added), routine)
    return routine


def _decided_by(part: _Part, routine: Comparison) -> Comparison:
    assert part.comparison is not None
    meanwhile = [] if routine.refusal else [note("in_the_routine", verdict=routine.headline)]
    return replace(part.comparison, reasons=[*part.comparison.reasons, *meanwhile])


def _startup(baseline: Runs, candidate: Runs, rule: Rule) -> _Part | None:
    before = [run.startup for run in baseline if run.startup]
    after = [run.startup for run in candidate if run.startup]
    if not before and not after:
        return None
    quantity = baseline[0].quantity
    unit = CHARGE_UNITS[quantity]
    share = max(fmean(startup.share for startup in side) for side in (before, after) if side)
    if not before or not after:
        cost = Amount(fmean(startup.charge for startup in before or after), unit)
        named = note("only_baseline_starts" if before else "only_candidate_starts", cost=cost, share=share)
        is_overlong = all(map(_opens_busier, candidate if before else baseline))
        advice = note("record_past_startup" if is_overlong else "record_alike")
        return _Part(None, [named], share, advice, 0.0 if before else cost.value or 0.0)
    change = _judge_startups(_startup_charges(baseline), _startup_charges(candidate), rule)
    times_s = {
        "before_s": fmean(each.end_s for each in before),
        "after_s": fmean(each.end_s for each in after),
    }
    comparison = Comparison(
        **vars(change),
        basis=STARTUP_BASES[quantity],
        unit=unit,
        cause="startup" if change.is_real else None,
        parts={"startup": change},
        advice=note("like_slow_start") if change.verdict == "worse" else None,
        reasons=[note("startup_changed", factor=change.candidate / (change.baseline or math.inf), **times_s)],
    )
    if change.verdict == "inconclusive" and (apart := _apart_from_the_routine(baseline, candidate, rule)):
        costs = {"before": Amount(apart.baseline, unit), "after": Amount(apart.candidate, unit)}
        return _Part(comparison, [note("startup_apart", share=share, **costs)], share, is_explained=True)
    named = note("in_the_startup", share=share, verdict=comparison.headline)
    return _Part(
        comparison, [named], share, advice_for_lone(change, baseline, candidate, rule), change.change
    )


def _opens_busier(run: Explanation) -> bool:
    """A start-up that fills most of the capture passes for another episode."""
    first = next((each for each in run.episodes if each.role != "off"), None)
    return bool(first and first.role == "other" and first.mean > run.mean.value)


def _apart_from_the_routine(baseline: Runs, candidate: Runs, rule: Rule) -> Change | None:
    """Give the start-ups without the routine's wakes that fell within them, if they are then the same."""
    sides = [[run.startup for run in side if run.startup] for side in (baseline, candidate)]
    if not any(each.routine_charge for side in sides for each in side):
        return None
    before, after = ([Estimate(each.charge - each.routine_charge) for each in side] for side in sides)
    change = _judge_startups(before, after, rule)
    return change if change.verdict == "same" else None


def _judge_startups(baseline: Sequence[Estimate], candidate: Sequence[Estimate], rule: Rule) -> Change:
    """Start-ups that vary much seldom agree closely, so one close pair does bound the change.

    Whatever their scatter, the change lies within a multiple of the difference seen (Abbott and Rosenblatt, 1963).
    """
    allowed = judge_lone(baseline, candidate, rule)
    if allowed.verdict != "inconclusive" or max(len(baseline), len(candidate)) >= tuning.ENOUGH_RUNS:
        return allowed
    # The bound covers every source of scatter, a stray wake too.
    before, after = ([Estimate(each.value) for each in side] for side in (baseline, candidate))
    plain = judge(*across_runs(before, after), rule)
    # Each of the two one-sided tests of equivalence may take the whole risk.
    margin = max(plain.margin, abs(plain.change) * _NORMAL_DENSITY_AT_ONE / (1 - rule.confidence))
    is_close = plain.verdict == "same" and abs(plain.change) + margin <= rule.tolerance * abs(plain.baseline)
    return replace(plain, margin=margin) if is_close else allowed


def _startup_charges(runs: Runs) -> list[Estimate]:
    """One of the routine's wakes may fall within start-up in one run, and just after it in the next."""
    return [
        Estimate(
            run.startup.charge,
            max((each.charge for each in run.activities if each.is_repeated), default=0) / 2,
        )
        for run in runs
        if run.startup
    ]


def _other_kinds(baseline: Runs, candidate: Runs, rule: Rule) -> Iterator[_Part]:
    """Group the runs' other kinds by likeness, the largest first, with at most one of each run in a group."""
    runs = [*baseline, *candidate]
    left = [(number, kind) for number, run in enumerate(runs) for kind in run.others]
    left.sort(key=lambda entry: -entry[1].share)
    while left:
        home, leader = left[0]
        group: dict[int, Explanation] = {home: leader}
        rivals = [kind for number, kind in left if number == home]
        for number, kind in sorted(left[1:], key=lambda entry: unlikeness(leader, entry[1])):
            # Another kind of the leader's own run may be more like it.
            nearest = min(unlikeness(rival, kind) for rival in rivals)
            if math.isfinite(nearest) and unlikeness(leader, kind) == nearest:
                group.setdefault(number, kind)
        left = [(number, kind) for number, kind in left if group.get(number) is not kind]
        before = [kind for number, kind in group.items() if number < len(baseline)]
        after = [kind for number, kind in group.items() if number >= len(baseline)]
        is_ending = all(runs[number].raised_ending is kind for number, kind in group.items())
        if before and after:
            yield _shared_kind(before, after, rule)
        elif is_ending and len(after) == len(candidate):
            yield _lasting_kind(baseline, candidate, after, rule)
        elif is_ending and len(before) == len(baseline) and all(run.is_a_prelude for run in baseline):
            yield _mended_kind(baseline, candidate, before, rule)
        else:
            named = _named(leader, in_baseline=bool(before))
            yield _Part(None, [named], leader.share, note("record_alike"), _charge(after))


def _charge(kinds: Runs) -> float:
    return fmean(kind.mean.value * kind.routine_s for kind in kinds) if kinds else 0.0


def _named(kind: Explanation, *, in_baseline: bool) -> Note:
    unit = UNITS[kind.quantity]
    beat = next((activity for activity in kind.activities if activity.is_repeated), None)
    return note(
        "only_one_side_has",
        in_baseline=in_baseline,
        duration_s=kind.routine_s,
        mean=Amount(kind.mean.value, unit),
        share=kind.share,
        wake_s=beat.duration_s if beat else None,
        period_s=beat.period_s if beat else None,
    )


def _lasting_kind(baseline: Runs, candidate: Runs, kinds: Runs, rule: Rule) -> _Part:
    """Judge what the candidate ended up doing against what the baseline went on doing."""
    average = by_average(baseline, kinds, rule)
    # An average over one wake depends on how much sleep was recorded around it.
    floor = by_floor(average, baseline, candidate, rule) if all(map(holds_one_wake, baseline)) else None
    found = floor or replace(average, basis=EPISODE_BASES[kinds[0].quantity])
    return _ending(found, kinds, in_baseline=False, decides=found.verdict == "worse")


def _mended_kind(baseline: Runs, candidate: Runs, kinds: Runs, rule: Rule) -> _Part:
    """The candidate may have mended the baseline's higher floor. One that crashed would avoid it too."""
    average = by_average(kinds, candidate, rule)
    woke_once = all(map(holds_one_wake, candidate)) and not any(kind.has_repeated_wakes for kind in kinds)
    if woke_once and (floor := by_floor(average, baseline, candidate, rule)):
        return _ending(floor, kinds, in_baseline=True, decides=floor.verdict == "better")
    is_alive = all(run.has_repeated_wakes for run in candidate) and not sign_of_death(kinds, candidate)
    found = replace(average, basis=EPISODE_BASES[kinds[0].quantity])
    is_mended = found.verdict == "better" and found.cause == "sleep_floor" and is_alive
    return _ending(found, kinds, in_baseline=True, decides=is_mended)


def _ending(found: Comparison, kinds: Runs, *, in_baseline: bool, decides: bool) -> _Part:
    named = _named(kinds[0], in_baseline=in_baseline)
    share = max(kind.share for kind in kinds)
    added = found.change * kinds[0].routine_s
    if not decides:
        return _Part(None, [named], share, note("record_alike"), added)
    told = replace(found, reasons=[note("never_returns", episode=named), *found.reasons])
    return _Part(told, [named], share, added=added)


def _shared_kind(before: Runs, after: Runs, rule: Rule) -> _Part:
    usual = Amount(before[0].mean.value, UNITS[before[0].quantity])
    average = by_average(before, after, rule)
    reasons = [note("other_episode", mean=usual), *average.reasons]
    found = replace(average, basis=EPISODE_BASES[before[0].quantity], reasons=reasons)
    share = max(fmean(kind.share for kind in side) for side in (before, after))
    notes = [note("in_another_episode", share=share, verdict=found.headline)]
    seconds = [fmean(kind.routine_s for kind in side) for side in (before, after)]
    added = _charge(after) - _charge(before)
    moves_the_run = found.verdict == "same" and share * (ratio(*seconds) - 1) > rule.tolerance
    lasts_unalike = moves_the_run or ratio(*seconds) > 1 + tuning.LONE_SPREAD
    if found.verdict in ("same", "better") and lasts_unalike:
        # Whether the firmware or the world outside decided its length, these runs cannot show.
        notes.append(note("episode_lasts", before_s=seconds[0], after_s=seconds[1]))
        return _Part(None, notes, share, note("record_alike"), added)
    return _Part(found, notes, share, advice_for_lone(found, before, after, rule), added)


def _outing_charge(run: Explanation) -> float | None:
    """Give the mean charge of leaving the routine and coming back. None unless it does, and every outing is whole."""
    roles = [role for role, _ in itertools.groupby(each.role for each in run.episodes)]
    whole = sum(roles[at - 1 : at + 2] == ["routine", "other", "routine"] for at in range(1, len(roles)))
    if not whole or whole < roles.count("other"):
        return None
    return math.fsum(each.charge for each in run.episodes if each.role == "other") / whole


def _dearer_outings(baseline: Runs, candidate: Runs, rule: Rule) -> _Part | None:
    """One connection's length may be the world's doing. Enough runs a side show whether it is the firmware's."""
    sides = [[_outing_charge(run) for run in side] for side in (baseline, candidate)]
    if any(len(side) < tuning.ENOUGH_RUNS or None in side for side in sides):
        return None
    before, after = ([Estimate(charge) for charge in side if charge is not None] for side in sides)
    change = judge_lone(before, after, rule)
    if change.verdict != "worse":
        return None
    quantity = baseline[0].quantity
    found = Comparison(
        **vars(change), basis=EPISODE_CHARGE_BASES[quantity], unit=CHARGE_UNITS[quantity], cause="wake_charge"
    )
    share = fmean(sum(kind.share for kind in run.others) for run in candidate)
    return _Part(found, [], share, added=change.change)
