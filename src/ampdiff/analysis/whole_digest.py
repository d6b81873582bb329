"""Joins the digests of a trace's kinds of episode, and adds what changed between them."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence

from ampdiff.analysis import tuning
from ampdiff.analysis.activity import Activity
from ampdiff.analysis.digest import MOST_FINDINGS, Finding, shift_note
from ampdiff.analysis.explanation import Episode, Explanation
from ampdiff.analysis.families import beats_differ, is_same_wake
from ampdiff.analysis.phases import Step
from ampdiff.core.meter import UNITS
from ampdiff.core.notes import Amount, note


def whole_digest(
    episodes: Sequence[Episode], kinds: Mapping[int, Explanation], charge: float
) -> list[Finding]:
    routine = next(episode.kind for episode in episodes if episode.role == "routine")
    findings = []
    for number, kind in kinds.items():
        others = [each for each in kinds.values() if each is not kind]
        own = _unexplained(kind, others, is_routine=number == routine)
        findings += [each for each in own if not _is_at_an_edge(each, episodes, is_routine=number == routine)]
    findings += _transitions(episodes, kinds, charge)
    return sorted(findings, key=lambda finding: -finding.weight)[:MOST_FINDINGS]


def _unexplained(kind: Explanation, others: Sequence[Explanation], *, is_routine: bool) -> list[Finding]:
    """A wake that is rare in one episode is nothing odd, if it also comes in another.

    Nor is anything in an episode beside the routine that keeps no beat throughout, as a modem's connection does not.
    """
    has_beat = any(each.beats_throughout and each.count >= tuning.ROUTINE_WAKES for each in kind.activities)
    if kind.too_short and not (is_routine or has_beat):
        return [each for each in kind.digest if each.kind in ("gap", "level_shift", "drift")]
    found = kind.digest
    if _never_settles(kind) and not is_routine:
        found = [each for each in found if each.kind in ("gap", "stopped") or _is_large_event(each)]
    elsewhere = [each for other in others for each in other.activities]
    familiar_s = set()
    for activity in kind.activities:
        if activity.count < tuning.ROUTINE_WAKES and any(
            _may_be_the_same(activity, each) for each in elsewhere
        ):
            familiar_s.update(activity.wakes["start_s"].tolist())
    return [each for each in found if each.kind not in ("stuck", "unusual") or each.time_s not in familiar_s]


def _is_large_event(finding: Finding) -> bool:
    return finding.kind != "level_shift" and finding.weight > tuning.LARGE_PART


def _has_close_wakes(kind: Explanation) -> bool:
    many = (each for each in kind.activities if each.count >= tuning.ROUTINE_WAKES)
    return any((each.period_s or math.inf) < tuning.SETTLING_S for each in many)


def _never_settles(kind: Explanation) -> bool:
    """Say whether its wakes follow so closely that their tails may run together, and be most of its floor."""
    return _has_close_wakes(kind) and kind.rest.value * tuning.EPISODE_CONTRAST < kind.mean.value


def _is_at_an_edge(finding: Finding, episodes: Sequence[Episode], *, is_routine: bool) -> bool:
    """An edge is not known exactly, so a small oddity beside it may be a usual wake of the neighbour."""
    is_near = any(abs(finding.time_s - each.start_s) < tuning.SHORTEST_EPISODE_S for each in episodes[1:])
    is_small = finding.kind in ("unusual", "missed") and finding.weight < tuning.LARGE_PART
    # Another episode's beat begins and stops with it.
    return is_near and (is_small or (finding.kind in ("began", "stopped") and not is_routine))


def _may_be_the_same(one: Activity, other: Activity) -> bool:
    """Peaks are left out, since a plateau's may be that of what rides on it. An episode's edge may cut one short."""
    pairs = [(one.level, other.level), (one.duration_s, other.duration_s)]
    if one.cut and one.duration_s < other.duration_s:
        pairs.pop()
    return all(math.isclose(a, b, rel_tol=tuning.SAME_WORK) for a, b in pairs)


def _transitions(
    episodes: Sequence[Episode], kinds: Mapping[int, Explanation], charge: float
) -> Iterator[Finding]:
    """Report where one way of running gives way to another with a new floor, or with no wakes or a new period."""
    for earlier, later in itertools.pairwise(episodes):
        if earlier.kind not in kinds or later.kind not in kinds:
            continue
        before = kinds[earlier.kind]
        after = kinds[later.kind]
        unit = UNITS[before.quantity]
        length_s = later.end_s - later.start_s
        weight = abs(later.mean - earlier.mean) * length_s / (abs(charge) or 1.0)
        lower, higher = sorted((before, after), key=lambda kind: kind.rest.value)
        may_be_tails = _never_settles(higher) and not _has_close_wakes(lower)
        least = tuning.NEW_FLOOR * max(lower.rest.value, before.resolution)
        if higher.rest.value >= least and not may_be_tails:
            step = Step(later.start_s, before.rest.value, after.rest.value)
            sleeps = bool(before.floor or after.floor)
            yield Finding("level_shift", later.start_s, (shift_note(step, unit, sleeps),), weight)
        old = next((each for each in before.activities if each.is_repeated and each.period_s), None)
        new = next((each for each in after.activities if each.is_repeated and each.period_s), None)
        if old and not new:
            stopped = note("wake_paused", peak=Amount(old.peak, unit), silent_s=length_s)
            yield Finding("stopped", later.start_s, (stopped,), weight)
        elif new and not old:
            began = note("wake_began", peak=Amount(new.peak, unit), period_s=new.period_s)
            yield Finding("began", later.start_s, (began,), weight)
        elif (
            old and new and old.regular and new.regular and is_same_wake(old, new) and beats_differ(old, new)
        ):
            shifted = note(
                "period_shift", peak=Amount(old.peak, unit), before_s=old.period_s, after_s=new.period_s
            )
            yield Finding("period_shift", later.start_s, (shifted,), weight)
