"""Says where the charge of one trace goes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ampdiff.analysis import fitness
from ampdiff.analysis.activity import Activity, Setting, describe, sampling_error
from ampdiff.analysis.detect import Wakes
from ampdiff.analysis.digest import Finding, digest
from ampdiff.analysis.estimate import BLOCKS, Estimate, block_means, series_mean, tapered_mean, total
from ampdiff.analysis.kinds import keeps_time, sort_into_kinds
from ampdiff.analysis.phases import Step, floor_series, startup_end, steps
from ampdiff.analysis.sections import Window, marked_windows
from ampdiff.analysis.survey import Survey, Tiles, resolution, sample_interval, survey
from ampdiff.core.meter import UNITS, MeterInfo, Quantity
from ampdiff.core.notes import Amount, Note, note
from ampdiff.core.trace import Trace


@dataclass(frozen=True)
class Startup:
    """The opening stretch that is unlike the rest."""

    end_s: float
    charge: float
    share: float


@dataclass(frozen=True, kw_only=True, eq=False)
class Explanation:
    """Levels are in the unit of `quantity`, and charges in that times seconds. It does not hold the trace."""

    info: MeterInfo
    quantity: Quantity
    duration_s: float
    #: The long-run average: over whole cycles, without start-up. Its error is that within this run.
    mean: Estimate
    #: The mean of the quiet stretches. None for a steady load.
    floor: Estimate | None = None
    activities: Sequence[Activity] = ()
    startup: Startup | None = None
    #: Its course after start-up: the mean in equal blocks of time.
    profile: Sequence[float] = ()
    windows: Sequence[Window] = ()
    digest: Sequence[Finding] = ()
    #: Why no verdict may rest on this trace.
    unfit: Note | None = None
    #: It reads next to nothing, all the time.
    flat: bool = False
    #: After start-up it read next to nothing for this long, as it does at no other time.
    blackout_s: float = 0.0
    too_short: bool = False
    warnings: Sequence[Note] = ()
    #: Why it is too short. A comparison leaves this out, since its advice says how long to measure.
    shortfalls: Sequence[Note] = ()
    voltage_v: float | None = None
    #: The meter's finest step, or 0; and the same where noise does not let smaller changes through.
    resolution: float = 0.0
    blind_step: float = 0.0
    sample_s: float = 0.0

    @property
    def caveats(self) -> list[Note]:
        return [*self.shortfalls, *self.warnings]

    @property
    def sampling_error(self) -> float:
        """The part of the mean's error that is owed to where the samples fell, and that a longer run would keep."""
        return sampling_error(self.activities)

    @property
    def floor_share(self) -> float:
        """The share of the charge that is neither in an activity nor in start-up."""
        opening = self.startup.share if self.startup else 0.0
        return max(1 - opening - sum(activity.share for activity in self.activities), 0.0)


Runs = Sequence[Explanation]


def explain(trace: Trace, quantity: Quantity | None = None) -> Explanation:
    quantity = quantity or trace.quantity
    stats, volts, step = trace.stats(quantity), trace.stats("voltage_v"), resolution(trace, quantity)
    bare = Explanation(
        info=trace.info,
        quantity=quantity,
        duration_s=trace.duration_s,
        mean=Estimate(stats.mean),
        voltage_v=volts.mean if volts else None,
        resolution=step,
        sample_s=sample_interval(trace, quantity),
    )
    found = survey(trace, quantity) if stats else None
    result = _interpret(bare, trace, found) if found and len(found.tiles) else bare
    flat = bool(stats) and not result.activities and fitness.reads_nothing(stats.mean, step)
    unfit = fitness.why_unfit(trace, quantity, flat=flat)
    if not stats:
        return replace(result, unfit=unfit)
    too_short = fitness.is_too_short(trace, result.activities, result.mean)
    floor = result.floor.value if result.floor else None
    warnings = [*result.warnings, *fitness.caveats(trace, quantity, step, floor, result.activities)]
    return replace(
        result,
        windows=marked_windows(trace),
        unfit=unfit,
        flat=flat and trace.output not in ("off", "unknown"),
        too_short=too_short,
        warnings=warnings,
        shortfalls=[_shortfall(result)] if too_short else [],
        blind_step=fitness.blind_step(trace, quantity, step),
    )


def _shortfall(result: Explanation) -> Note:
    routine = [activity for activity in result.activities if activity.count >= 3]
    seldom = [activity for activity in result.activities if activity.count < 3]
    if result.floor and sum(activity.share for activity in routine) > 0.1:
        usual = result.floor.value + sum(activity.load.value for activity in routine)
        share = sum(activity.share for activity in seldom)
        return note("rare_wakes", share=share, usual=Amount(usual, UNITS[result.quantity]))
    if seldom:
        return note("too_few_wakes", count=seldom[0].count, share=seldom[0].share)
    return note("too_few_samples")


def _interpret(bare: Explanation, trace: Trace, found: Survey) -> Explanation:
    kinds, tiles = _without_restlessness(sort_into_kinds(found.wakes, found.bin_s, bare.sample_s), found)
    floor_steps = steps(*floor_series(tiles), least=0.1, resolution=bare.resolution)
    settled_s = startup_end(
        kinds, floor_steps, trace.start_s, found.end_s, found.bin_s, float(tiles["charge"].sum())
    )
    startup = None
    if settled_s > trace.start_s:
        opening = tiles["start_s"] < settled_s
        cost = float(tiles["charge"][opening].sum())
        startup, tiles = (
            Startup(settled_s, cost, cost / (float(tiles["charge"].sum()) or 1.0)),
            tiles[~opening],
        )
        kinds = [later for kind in kinds if len(later := kind[kind["start_s"] >= settled_s])]
        floor_steps = [step for step in floor_steps if step.time_s > settled_s]
    levels = tiles["charge"] / tiles["covered_s"]
    plain_mean = series_mean(levels, tiles["covered_s"])
    floor = _floor(tiles, floor_steps) if kinds and tiles["quiet_s"].any() else None
    charge = trace.stats(bare.quantity).integral
    if found.end_s < trace.end_s:
        charge *= (found.end_s - trace.start_s) / trace.duration_s
    gaps = [gap for gap in trace.gaps() if gap.end_s > max(gap.start_s, settled_s)]
    level = floor.value if floor else 0.0
    setting = Setting(trace, bare.quantity, level, found.bin_s, settled_s, found.end_s, gaps, charge)
    activities = sorted((describe(kind, setting) for kind in kinds if floor), key=lambda kind: -kind.share)
    if floor:
        mean = _long_run(floor, activities, plain_mean)
        if not gaps and found.end_s == trace.end_s:
            mean, activities = _despite_collisions(mean, floor, activities, tiles)
        mean = mean.widened(sampling_error(activities))
    else:
        mean = _floor(tiles, floor_steps) if floor_steps else plain_mean
    warnings = []
    if found.end_s < trace.end_s:
        warnings.append(note("too_many_wakes", listed_s=found.end_s - trace.start_s))
        whole = trace.window(settled_s).stats(bare.quantity).mean
        mean = Estimate(whole, math.hypot(mean.error, (whole - mean.value) / 2))
    elif found.crowded:
        warnings.append(note("crowded_wakes"))
    return replace(
        bare,
        mean=mean,
        floor=floor,
        activities=activities,
        startup=startup,
        profile=block_means(levels, tiles["covered_s"], BLOCKS)[0].tolist(),
        blackout_s=fitness.blackout_s(levels, tiles["covered_s"], bare.resolution),
        digest=digest(activities, tiles, floor_steps, setting),
        warnings=warnings,
    )


def _long_run(floor: Estimate, activities: Sequence[Activity], plain_mean: Estimate) -> Estimate:
    """Each activity at its own rate. Where none keeps a beat there are no cycles, and long blocks serve."""
    mean = total([floor, *(activity.load for activity in activities)])
    scattered = sum(
        activity.share for activity in activities if activity.count >= 30 and not activity.regular
    )
    if scattered > 0.9 * sum(activity.share for activity in activities):
        return Estimate(plain_mean.value, min(plain_mean.error, mean.error))
    return mean


def _despite_collisions(
    mean: Estimate, floor: Estimate, activities: list[Activity], tiles: Tiles
) -> tuple[Estimate, list[Activity]]:
    """Wakes that meet make each kind look unsure, though the charge that one loses the other gains."""
    cycles = min((each.count for each in activities if each.share > 0.1), default=0)
    doubtful = any(
        (each.count < 3 and each.share > 0.05) or (each.sampling and each.sampling.misses)
        for each in activities
    )
    # One beat meets nothing. Its charge varies with the samples caught, which its own error already holds.
    alone = len(activities) == 1 and activities[0].regular and activities[0].sampling is not None
    if cycles < 12 or alone or doubtful or mean.error < 0.008 * abs(mean.value):
        return mean, activities
    seconds = tiles["covered_s"]
    whole = tapered_mean(tiles["start_s"], tiles["charge"] / seconds, seconds, cycles).widened(floor.error)
    if whole.error > 0.6 * mean.error or abs(whole.value - mean.value) > 2 * mean.error:
        return mean, activities
    # The least sure kinds take up the difference, so that the parts still add up.
    missing = whole.value - floor.value - math.fsum(each.load.value for each in activities)
    variance = math.fsum(each.load.error**2 for each in activities)
    factors = [1 + missing * each.load.error**2 / variance / each.load.value for each in activities]
    if min(factors) < 0.2:
        return mean, activities
    pairs = zip(activities, factors, strict=True)
    return whole, [replace(each, rate=each.rate.scaled(factor)) for each, factor in pairs]


def _floor(tiles: Tiles, floor_steps: Sequence[Step]) -> Estimate:
    times_s, levels, seconds = floor_series(tiles)
    floor = series_mean(levels, seconds)
    if len(floor_steps) != 1:
        return floor
    # One lasting step is a fact about the run, not noise. Only its timing might differ in the next.
    later = times_s >= floor_steps[0].time_s
    if later.all() or not later.any():
        return floor
    before, after = (series_mean(levels[side], seconds[side]) for side in (~later, later))
    timing = min(abs(floor.value - side.value) for side in (before, after)) / 4
    return Estimate(floor.value, math.hypot(before.error, after.error, timing))


def _without_restlessness(kinds: list[Wakes], found: Survey) -> tuple[list[Wakes], Tiles]:
    """Low bumps at no set time go back into the floor. If there is nothing else, the load is steady."""
    tiles, kept = found.tiles.copy(), []
    floor = tiles["quiet_charge"].sum() / (tiles["quiet_s"].sum() or 1.0)
    quiet_share = tiles["quiet_s"].sum() / tiles["covered_s"].sum()
    largest = float(found.wakes["excess"].max(initial=0))
    for kind in kinds:
        speck = len(kind) < 3 and kind["excess"].sum() < largest / 10_000
        if _stands_out(kind, floor, found.bin_s) and not speck:
            kept.append(kind)
        else:
            at = np.searchsorted(tiles["start_s"], kind["start_s"], side="right") - 1
            seconds = (kind["end_s"] - kind["start_s"]) * quiet_share
            np.add.at(tiles["quiet_s"], at, seconds)
            np.add.at(tiles["quiet_charge"], at, kind["excess"] * quiet_share + floor * seconds)
    if not kept:
        tiles["quiet_s"], tiles["quiet_charge"] = tiles["covered_s"], tiles["charge"]
    return kept, tiles


def _stands_out(kind: Wakes, floor: float, bin_s: float) -> bool:
    """Tall, or long, or on a beat."""
    length_s = float(np.mean(kind["end_s"] - kind["start_s"]))
    height = float(kind["excess"].mean()) / length_s
    if height > abs(floor) or (height > 0.15 * abs(floor) and length_s > max(0.5, 5 * bin_s)):
        return True
    return len(kind) >= 5 and keeps_time(kind["start_s"])
