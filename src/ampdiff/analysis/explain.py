"""Says where the charge of one trace goes: finds its episodes, and explains each kind of them alone."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ampdiff.analysis import fitness, plausibility, tuning
from ampdiff.analysis.activity import Activity
from ampdiff.analysis.digest import MOST_FINDINGS, Finding, shift_note
from ampdiff.analysis.episodes import find_episodes, with_startup
from ampdiff.analysis.estimate import Estimate
from ampdiff.analysis.excerpt import Excerpt
from ampdiff.analysis.explanation import Episode, Explanation, Startup
from ampdiff.analysis.families import beats_differ, is_same_wake
from ampdiff.analysis.mending import mended
from ampdiff.analysis.phases import Step
from ampdiff.analysis.routine import explain_routine
from ampdiff.analysis.sections import marked_windows
from ampdiff.analysis.survey import resolution, sample_interval
from ampdiff.core.meter import UNITS, Quantity
from ampdiff.core.notes import Amount, note
from ampdiff.core.trace import Trace


def explain(trace: Trace, quantity: Quantity | None = None) -> Explanation:
    quantity = quantity or trace.quantity
    stats = trace.stats(quantity)
    volts = trace.stats("voltage_v")
    bare = Explanation(
        info=trace.info,
        quantity=quantity,
        duration_s=trace.duration_s,
        routine_s=stats.covered_s,
        mean=Estimate(stats.mean),
        voltage_v=volts.mean if volts else None,
        resolution=resolution(trace, quantity),
        sample_s=sample_interval(trace, quantity),
    )
    if not stats:
        return replace(bare, unfit=fitness.why_unfit(trace, quantity, flat=False))
    episodes, kinds = _explain_episodes(bare, trace)
    routine = next(kinds[episode.kind] for episode in episodes if episode.role == "routine")
    others = [each for each in kinds.values() if each is not routine]
    flat = (
        not others and not routine.activities and fitness.reads_nothing(routine.mean.value, bare.resolution)
    )
    findings = [finding for each in kinds.values() for finding in _unexplained(each, [routine, *others])]
    findings += _transitions(episodes, kinds, stats.integral)
    fault, doubts = plausibility.check_readings(trace, routine)
    return replace(
        routine,
        episodes=[_with_floor(episode, kinds) for episode in episodes],
        startup=_startup(episodes, stats.integral),
        others=others,
        digest=sorted(findings, key=lambda finding: -finding.weight)[:MOST_FINDINGS],
        windows=marked_windows(trace),
        unfit=fitness.why_unfit(trace, quantity, flat=flat, readings=fault),
        flat=flat and trace.output not in ("off", "unknown"),
        blackout_s=max(routine.blackout_s, _outage_s(episodes)),
        warnings=[
            *(warning for each in kinds.values() for warning in each.warnings),
            # A fault of the readings is the better account of a negative floor.
            *(each for each in fitness.caveats(routine) if not (fault and each.code == "negative_floor")),
            *doubts,
        ],
        blind_step=fitness.blind_step(trace, quantity, bare.resolution),
    )


def _explain_episodes(bare: Explanation, trace: Trace) -> tuple[list[Episode], dict[int, Explanation]]:
    """Give the episodes, and the explanation of each kind in which the device runs."""
    episodes = find_episodes(trace, bare.quantity)
    kinds = _explain_kinds(bare, trace, episodes)
    if (corrected := mended(trace, bare.quantity, episodes, kinds)) is not episodes:
        episodes = corrected
        kinds = _explain_kinds(bare, trace, episodes)
    first_on = next(episode for episode in episodes if episode.role != "off")
    if first_on.kind in kinds and (brief := kinds[first_on.kind].startup):
        episodes = with_startup(trace, bare.quantity, episodes, brief.end_s)
        kinds = {kind + 1: replace(each, kind=kind + 1) for kind, each in kinds.items()}
    return episodes, kinds


def _explain_kinds(bare: Explanation, trace: Trace, episodes: Sequence[Episode]) -> dict[int, Explanation]:
    charge = trace.stats(bare.quantity).integral
    first_on = next(episode for episode in episodes if episode.role != "off")
    kinds = {}
    for kind in dict.fromkeys(episode.kind for episode in episodes if episode.role in ("routine", "other")):
        spans_s = [(episode.start_s, episode.end_s) for episode in episodes if episode.kind == kind]
        view = trace if len(episodes) == 1 else Excerpt(trace, spans_s)
        # A start-up too brief to be cut out as an episode shows as a first wake that is unlike the rest.
        may_start_up = kind == first_on.kind and first_on.role == "routine" and len(spans_s) == 1
        kinds[kind] = explain_routine(replace(bare, kind=kind), view, charge, may_start_up=may_start_up)
    return kinds


def _unexplained(kind: Explanation, kinds: Sequence[Explanation]) -> list[Finding]:
    """A wake that is rare in one episode is nothing odd, if it also comes in another.

    Nor is anything in an episode beside the routine that keeps no beat throughout, as a modem's connection does not.
    """
    has_beat = any(
        each.regular and each.duty == 1 and each.count >= tuning.ROUTINE_WAKES for each in kind.activities
    )
    if kind is not kinds[0] and kind.too_short and not has_beat:
        return [each for each in kind.digest if each.kind in ("gap", "level_shift", "drift")]
    elsewhere = [each for other in kinds if other is not kind for each in other.activities]
    familiar_s = set()
    for activity in kind.activities:
        if not activity.is_repeated and any(_may_be_the_same(activity, each) for each in elsewhere):
            familiar_s.update(activity.wakes["start_s"].tolist())
    return [
        each for each in kind.digest if each.kind not in ("stuck", "unusual") or each.time_s not in familiar_s
    ]


def _may_be_the_same(one: Activity, other: Activity) -> bool:
    """Peaks are left out, since a plateau's may be that of what rides on it. An episode's edge may cut one short."""
    pairs = [(one.level, other.level), (one.duration_s, other.duration_s)]
    if one.cut and one.duration_s < other.duration_s:
        pairs.pop()
    return all(math.isclose(a, b, rel_tol=tuning.SAME_WORK) for a, b in pairs)


def _with_floor(episode: Episode, kinds: Mapping[int, Explanation]) -> Episode:
    return replace(episode, floor=kinds[episode.kind].rest.value) if episode.kind in kinds else episode


def _startup(episodes: Sequence[Episode], charge: float) -> Startup | None:
    episode = next((episode for episode in episodes if episode.role == "startup"), None)
    if episode is None:
        return None
    return Startup(episode.end_s, episode.charge, episode.charge / charge if charge > 0 else 0.0)


def _outage_s(episodes: Sequence[Episode]) -> float:
    """Add up the time without power, but for that before it was first switched on."""
    return sum(episode.end_s - episode.start_s for episode in episodes[1:] if episode.role == "off")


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
        low, high = sorted((before.rest.value, after.rest.value))
        if high >= tuning.NEW_FLOOR * max(low, before.resolution):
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
