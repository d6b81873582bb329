"""Says where the charge of one trace goes: finds its episodes, and explains each kind of them alone."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ampdiff.analysis import fitness, plausibility, tuning
from ampdiff.analysis.episodes import find_episodes, with_startup
from ampdiff.analysis.estimate import Estimate
from ampdiff.analysis.excerpt import Excerpt
from ampdiff.analysis.explanation import Episode, Explanation, routine_of
from ampdiff.analysis.mending import mended, opens_in_a_usual_wake
from ampdiff.analysis.outages import off_or_asleep, outage_s
from ampdiff.analysis.routine import explain_routine
from ampdiff.analysis.sections import marked_windows
from ampdiff.analysis.settling import may_be_unsettled
from ampdiff.analysis.spells import with_spells
from ampdiff.analysis.startup_charge import measured_startup
from ampdiff.analysis.survey import resolution, sample_interval
from ampdiff.analysis.whole_digest import whole_digest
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
    episodes = [_with_floor(episode, kinds) for episode in episodes]
    routine = routine_of(episodes, kinds)
    others = [each for each in kinds.values() if each is not routine]
    if may_be_unsettled(routine, episodes, trace):
        routine = replace(routine, is_unsettled=True, too_short=True, shortfalls=[note("ends_in_startup")])
    flat = (
        not others and not routine.activities and fitness.reads_nothing(routine.mean.value, bare.resolution)
    )
    fault, doubts = plausibility.check_readings(trace, routine)
    outage = off_or_asleep(routine, episodes, trace)
    found = replace(
        routine,
        episodes=episodes,
        startup=measured_startup(trace, episodes, routine),
        others=others,
        digest=whole_digest(episodes, kinds, stats.integral),
        windows=marked_windows(trace),
        unfit=fitness.why_unfit(trace, quantity, flat=flat, readings=fault),
        flat=flat and trace.output not in ("off", "unknown"),
        off_may_be_sleep=outage is not None,
        blackout_s=max(routine.blackout_s, outage_s(episodes)),
        warnings=[
            *(warning for each in kinds.values() for warning in each.warnings),
            # A fault of the readings is the better account of a negative floor.
            *(each for each in fitness.caveats(routine) if not (fault and each.code == "negative_floor")),
            *doubts,
            *filter(None, [outage]),
        ],
        blind_step=fitness.blind_step(trace, quantity, bare.resolution),
    )
    return _as_prelude(found) if found.is_a_prelude else found


def _as_prelude(found: Explanation) -> Explanation:
    """A sleep that the device left for good says nothing of the long run."""
    ending = found.episodes[-1]
    level = Amount(ending.floor, UNITS[found.quantity])
    shortfall = note("never_sleeps_again", time_s=ending.start_s, level=level)
    warnings = [each for each in found.warnings if each.code != "no_wake_came"]
    return replace(found, shortfalls=[shortfall], warnings=warnings)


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
    if (parted := with_spells(trace, episodes, routine_of(episodes, kinds))) is not episodes:
        episodes = parted
        kinds = _explain_kinds(bare, trace, episodes)
    return episodes, kinds


def _explain_kinds(bare: Explanation, trace: Trace, episodes: Sequence[Episode]) -> dict[int, Explanation]:
    charge = trace.stats(bare.quantity).integral
    first_on = next(episode for episode in episodes if episode.role != "off")

    def explained(kind: int, settles_by_s: float | None) -> Explanation:
        spans_s = [(episode.start_s, episode.end_s) for episode in episodes if episode.kind == kind]
        view = trace if len(episodes) == 1 else Excerpt(trace, spans_s)
        return explain_routine(replace(bare, kind=kind), view, charge, settles_by_s)

    kinds = {}
    for kind in dict.fromkeys(episode.kind for episode in episodes if episode.role in ("routine", "other")):
        # A start-up too brief to be cut out as an episode shows as a first wake that is unlike the rest.
        may_start_up = kind == first_on.kind and first_on.role == "routine"
        kinds[kind] = explained(kind, first_on.end_s if may_start_up else None)
    if first_on.kind in kinds and opens_in_a_usual_wake(first_on, kinds):
        kinds[first_on.kind] = explained(first_on.kind, None)
    routine = routine_of(episodes, kinds)
    return {kind: each if each is routine else _resting_low(each) for kind, each in kinds.items()}


def _resting_low(other: Explanation) -> Explanation:
    """Where an episode beside the routine steps between levels with no wakes, one above its mean is no floor."""
    if other.held is None or other.held.value <= (1 + tuning.ONE_LEVEL) * other.mean.value:
        return other
    return replace(other, held=other.held.at(min(other.profile)))


def _with_floor(episode: Episode, kinds: Mapping[int, Explanation]) -> Episode:
    return replace(episode, floor=kinds[episode.kind].rest.value) if episode.kind in kinds else episode
