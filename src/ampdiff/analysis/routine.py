"""Explains a trace in which the device keeps one routine: its floor, its activities and its long-run average."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ampdiff.analysis import fitness, tuning
from ampdiff.analysis.activity import Activity, Setting, describe, sampling_error
from ampdiff.analysis.digest import digest
from ampdiff.analysis.estimate import (
    Estimate,
    batch_means,
    is_within,
    narrowest,
    series_mean,
    total,
    wander,
    widest,
)
from ampdiff.analysis.excerpt import Excerpt
from ampdiff.analysis.explanation import Explanation, Startup
from ampdiff.analysis.kinds import keeps_time, parts_left_out, slowest_cycles, sort_into_kinds
from ampdiff.analysis.overlap import with_hidden_turns
from ampdiff.analysis.phases import Step, floor_series, lasting_steps, startup_end, steps_of_floor
from ampdiff.analysis.rates import Clock
from ampdiff.analysis.regulator import may_be_refresh, without_refresh
from ampdiff.analysis.survey import Survey, Tiles, per_ampere, survey
from ampdiff.analysis.wakes import Mask, Wakes, stretches
from ampdiff.core.blocks import Floats
from ampdiff.core.meter import UNITS, Quantity
from ampdiff.core.notes import Amount, Note, note
from ampdiff.core.trace import Trace


def explain_routine(
    bare: Explanation, trace: Trace, whole_charge: float, settles_by_s: float | None
) -> Explanation:
    """Fill in `bare`. Shares are of `whole_charge`. A brief start-up that ends before `settles_by_s` is set apart."""
    stats = trace.stats(bare.quantity)
    found = without_refresh(survey(trace, bare.quantity), trace, bare.quantity)
    result = replace(bare, mean=Estimate(stats.mean), routine_s=stats.covered_s)
    if len(found.tiles):
        result = _interpret(result, trace, found, whole_charge, settles_by_s)
    if fitness.is_too_short(trace, result.activities, result.mean):
        return replace(result, too_short=True, shortfalls=[_shortfall(result)])
    return result


def _shortfall(result: Explanation) -> Note:
    repeated = [activity for activity in result.activities if activity.is_repeated]
    seldom = [activity for activity in result.activities if not activity.is_repeated]
    if result.floor and sum(activity.share for activity in repeated) > tuning.SELDOM_SHARE * result.share:
        usual = result.floor.value + sum(activity.load.value for activity in repeated)
        share = sum(activity.share for activity in seldom)
        return note("rare_wakes", share=share, usual=Amount(usual, UNITS[result.quantity]))
    if seldom:
        return note("too_few_wakes", count=seldom[0].count, share=seldom[0].share)
    return note("too_few_samples")


def _interpret(
    bare: Explanation, trace: Trace, found: Survey, whole_charge: float, settles_by_s: float | None
) -> Explanation:
    kinds, tiles = _merge_noise_into_floor(_kinds(found, bare.sample_s), found)
    floor_steps = steps_of_floor(tiles, max(bare.resolution, found.hum_bias, found.flicker))
    floor_steps = [] if _follow_the_wakes(floor_steps, kinds) else lasting_steps(floor_steps, tiles)
    settled_s = trace.start_s
    if settles_by_s is not None and trace.duration_s >= tuning.SHORTEST_STORY_S:
        end_s = startup_end(kinds, trace.start_s, found.end_s, found.bin_s, float(tiles["charge"].sum()))
        settled_s = end_s if end_s < settles_by_s else settled_s
    startup = None
    if settled_s > trace.start_s:
        opening = tiles["start_s"] < settled_s
        cost = float(tiles["charge"][opening].sum())
        startup = Startup(settled_s, cost, cost / (whole_charge or 1.0))
        tiles = tiles[~opening]
        kinds = [later for kind in kinds if len(later := kind[kind["start_s"] >= settled_s])]
        floor_steps = [step for step in floor_steps if step.time_s > settled_s]

    own = trace.window(settled_s).stats(bare.quantity) if startup else trace.stats(bare.quantity)
    # Where only the first part's wakes are listed, that part stands for the rest.
    listed_share = float(tiles["covered_s"][tiles["start_s"] < found.end_s].sum()) / own.covered_s
    is_all_listed = found.end_s >= trace.end_s
    levels = tiles["charge"] / tiles["covered_s"]
    plain_mean = series_mean(levels, tiles["covered_s"])
    has_floor = bool(kinds and tiles["quiet_s"].any())
    rest, floor, drift = _rest(tiles, floor_steps) if has_floor or floor_steps else _steady(levels, tiles)
    setting = Setting(
        trace=trace,
        quantity=bare.quantity,
        floor=rest.value if has_floor else 0.0,
        has_steps=bool(floor_steps),
        hum_bias=found.hum_bias,
        bin_s=found.bin_s,
        start_s=settled_s,
        end_s=found.end_s,
        gaps=[gap for gap in trace.gaps() if gap.end_s > max(gap.start_s, settled_s)],
        charge=whole_charge if is_all_listed else whole_charge * listed_share,
        is_last=not isinstance(trace, Excerpt) or trace.is_last,
        cycles_s=slowest_cycles(kinds),
        kinds=kinds,
        cut=found.wakes[found.wakes["cut"]],
    )
    parts = parts_left_out(found.wakes[found.wakes["start_s"] >= settled_s], kinds, found.bin_s)
    activities = [
        describe(kind, own_parts, setting) for kind, own_parts in zip(kinds, parts, strict=True) if has_floor
    ]
    activities.sort(key=lambda kind: -kind.share)
    mean = _long_run(rest, activities, plain_mean.at(own.mean), setting) if has_floor else rest
    is_episode = isinstance(trace, Excerpt) or startup is not None
    warnings = []
    if not is_all_listed:
        warnings.append(note("too_many_wakes", listed_s=found.end_s - trace.start_s))
        mean = mean.widened((own.mean - mean.value) / 2).at(own.mean)
    elif found.crowded:
        warnings.append(note("crowded_wakes"))
    warnings += _brief_sleep(levels, tiles["covered_s"], floor.value, bare.quantity)
    return replace(
        bare,
        routine_s=own.covered_s,
        share=own.integral / whole_charge if whole_charge > 0 else 0.0,
        mean=mean.widened(wander=drift, aliasing=sampling_error(activities)),
        floor=floor.widened(wander=drift, aliasing=found.floor_bias) if has_floor else None,
        held=floor.widened(wander=drift) if floor_steps and is_episode and not has_floor else None,
        activities=activities,
        startup=startup,
        profile=batch_means(levels, tiles["covered_s"], tuning.BATCHES)[0].tolist(),
        blackout_s=fitness.blackout_s(levels, tiles["covered_s"], bare.resolution),
        digest=digest(activities, tiles, floor_steps, setting),
        floor_doubts=_floor_doubts(floor.value, found, activities, setting) if has_floor else (),
        is_partly_listed=not is_all_listed,
        warnings=warnings,
    )


def _kinds(found: Survey, sample_s: float) -> list[Wakes]:
    """Sort the wakes, and sort them again once those that met have been taken apart."""
    kinds = sort_into_kinds(found.wakes, found.bin_s, sample_s)
    wakes = with_hidden_turns(found.wakes, kinds, found.bin_s) if len(kinds) > 1 else found.wakes
    return sort_into_kinds(wakes, found.bin_s, sample_s) if len(wakes) > len(found.wakes) else kinds


def _floor_doubts(
    floor: float, found: Survey, activities: Sequence[Activity], setting: Setting
) -> list[Note]:
    unit = UNITS[setting.quantity]
    doubts = []
    if found.left_to_sink > tuning.WAKE_CONTRAST * floor:
        doubts.append(note("floor_still_sinking", most=Amount(floor, unit)))
    if pulses := may_be_refresh(activities, setting):
        with_pulses = Amount(floor + pulses.load.value, unit)
        doubts.append(note("may_be_a_regulator", cost=Amount(pulses.charge, "C"), floor=with_pulses))
    return doubts


def _brief_sleep(levels: Floats, seconds: Floats, floor: float, quantity: Quantity) -> list[Note]:
    """Point out a far lower level that comes again and again, though too briefly to be taken for the floor."""
    is_deep = levels < floor / tuning.DEEP_DIP
    is_running = floor > tuning.ASLEEP_A * per_ampere(quantity)
    if not is_running or len(stretches(is_deep)[0]) < tuning.REPEATED:
        return []
    level = Amount(float(np.median(levels[is_deep])), UNITS[quantity])
    return [note("brief_sleep", level=level, share=float(seconds[is_deep].sum() / seconds.sum()))]


def _follow_the_wakes(floor_steps: Sequence[Step], kinds: Sequence[Wakes]) -> bool:
    """Small steps that come about as often as a wake are the ends of its slow tail."""
    is_small = all(is_within(tuning.EPISODE_CONTRAST, step.before, step.after) for step in floor_steps)
    return bool(kinds) and is_small and len(floor_steps) > max(tuning.REPEATED, len(kinds[0]) / 2)


def _long_run(rest: Estimate, activities: Sequence[Activity], plain_mean: Estimate, clock: Clock) -> Estimate:
    """Take each activity at its own rate, over whole cycles. Where there are no cycles, take what was measured."""
    mean = total([rest, *(activity.load for activity in activities)])
    beatless = [each for each in activities if not _has_cycles(each, clock)]
    mean = widest(mean, Estimate(mean.value, _chance_error(beatless, clock)))
    scattered = sum(each.share for each in beatless if each.count >= tuning.SCATTERED_WAKES)
    if scattered > tuning.SCATTERED_SHARE * sum(activity.share for activity in activities):
        surest = narrowest(plain_mean, mean)
        # They differ by more only where the wakes were counted in another's cycles.
        return surest.at(plain_mean.value) if abs(plain_mean.value - surest.value) < surest.error else surest
    lone = math.fsum(activity.load.value for activity in activities if activity.count == 1)
    return mean.at(plain_mean.value) if lone > (mean.value - rest.value) / 2 else mean


def _chance_error(beatless: Sequence[Activity], clock: Clock) -> float:
    """Give the error of a compound Poisson count, where events of any size were sorted into several kinds."""
    kinds = [each.wakes for each in beatless if not keeps_time(each.wakes["start_s"])]
    # Kinds that come equally often, but for one that an end cut off, may be the parts of one cycle.
    if not kinds or np.ptp([len(kind) for kind in kinds]) <= 1:
        return 0.0
    events = np.concatenate(kinds)
    if keeps_time(np.sort(events["start_s"])):
        return 0.0
    return float(np.linalg.norm(events["excess"])) / clock.covered_s


def _has_cycles(activity: Activity, clock: Clock) -> bool:
    return activity.regular or clock.train_length(activity.wakes["start_s"]) > 1


def _steady(levels: Floats, tiles: Tiles) -> tuple[Estimate, Estimate, float]:
    mean = series_mean(levels, tiles["covered_s"])
    return mean, mean, 0.0


def _rest(tiles: Tiles, floor_steps: Sequence[Step]) -> tuple[Estimate, Estimate, float]:
    """Give the mean of the quiet time, the level at which it rests, and how far that wanders."""
    times_s, levels, seconds = floor_series(tiles)
    mean = series_mean(levels, seconds)
    later = times_s >= floor_steps[0].time_s if len(floor_steps) == 1 else np.zeros(1, bool)
    if later.all() or not later.any():
        usual = _at_the_usual_level(times_s, levels, seconds, floor_steps)
        return (
            mean,
            mean.at(float(np.average(levels[usual], weights=seconds[usual]))),
            wander(levels, seconds),
        )
    # One lasting step is a fact about the run, not noise. Only its timing might differ in the next.
    before = series_mean(levels[~later], seconds[~later])
    after = series_mean(levels[later], seconds[later])
    timing = min(abs(mean.value - side.value) for side in (before, after)) * tuning.STEP_TIMING
    drift = max(wander(levels[side], seconds[side]) for side in (~later, later))
    # It never rests between the two levels.
    after_s = tiles["covered_s"][tiles["start_s"] >= floor_steps[0].time_s].sum()
    longer = after if after_s > tiles["covered_s"].sum() / 2 else before
    return total([before, after]).widened(timing).at(mean.value), longer, drift


def _at_the_usual_level(
    times_s: Floats, levels: Floats, seconds: Floats, floor_steps: Sequence[Step]
) -> Mask:
    """Mark the stretches between steps that lie at the level held longest, so that no two levels are blended."""
    stretch = np.searchsorted([step.time_s for step in floor_steps], times_s, side="right")
    lengths_s = np.bincount(stretch, seconds)
    means = np.bincount(stretch, levels * seconds) / np.maximum(lengths_s, 1e-12)
    is_alike = np.isclose(means[:, None], means, rtol=tuning.ONE_LEVEL, atol=0)
    usual: Mask = is_alike[int((is_alike @ lengths_s).argmax())][stretch]
    return usual


def _merge_noise_into_floor(kinds: list[Wakes], found: Survey) -> tuple[list[Wakes], Tiles]:
    """Low bumps at no set time go back into the floor. If there is nothing else, the load is steady."""
    tiles = found.tiles.copy()
    kept = []
    floor = tiles["quiet_charge"].sum() / (tiles["quiet_s"].sum() or 1.0)
    quiet_share = tiles["quiet_s"].sum() / tiles["covered_s"].sum()
    noise = _bin_noise(found)
    largest = float(found.wakes["excess"].max(initial=0))
    for kind in kinds:
        speck = len(kind) < tuning.REPEATED and kind["excess"].sum() < largest * tuning.SPECK_SHARE
        matters = kind["excess"].sum() > tuning.CLEAR_SHARE * tiles["charge"].sum() and not kind["cut"].all()
        if _stands_out(kind, floor, noise if matters else math.inf) and not speck:
            kept.append(kind)
        else:
            at = np.searchsorted(tiles["start_s"], kind["start_s"], side="right") - 1
            seconds = (kind["end_s"] - kind["start_s"]) * quiet_share
            np.add.at(tiles["quiet_s"], at, seconds)
            np.add.at(tiles["quiet_charge"], at, kind["excess"] * quiet_share + floor * seconds)
    if not kept:
        tiles["quiet_s"], tiles["quiet_charge"] = tiles["covered_s"], tiles["charge"]
    return kept, tiles


def _bin_noise(found: Survey) -> float:
    """Give the usual step from one quiet bin to the next, as the tiles show it."""
    quiet = found.tiles[found.tiles["quiet_s"] > 0]
    if len(quiet) < tuning.ROUTINE_WAKES:
        return math.inf
    step = float(np.abs(np.diff(quiet["quiet_charge"] / quiet["quiet_s"])).mean())
    return step * math.sqrt(float(np.median(quiet["quiet_s"])) / found.bin_s)


def _stands_out(kind: Wakes, floor: float, noise: float) -> bool:
    """Say whether it is tall, or long, or on a beat, or far above a clean floor's noise."""
    length_s = float(np.mean(kind["end_s"] - kind["start_s"]))
    height = float(kind["excess"].mean()) / length_s
    is_broad = height * min(length_s / tuning.BUMP_S, 1.0) > tuning.BUMP_SHARE * abs(floor)
    is_clear = height > max(tuning.BUMP_SHARE * abs(floor), tuning.CLEAR_BUMP * noise)
    return height > abs(floor) or is_broad or is_clear or keeps_time(kind["start_s"])
