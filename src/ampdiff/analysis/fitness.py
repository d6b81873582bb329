"""What a trace cannot show: the reasons to give no verdict, and the caveats."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ampdiff.analysis import tuning
from ampdiff.analysis.activity import Activity, sampling_error
from ampdiff.analysis.estimate import Estimate, batch_means
from ampdiff.analysis.explanation import Explanation
from ampdiff.analysis.wakes import stretches
from ampdiff.core.blocks import Floats
from ampdiff.core.meter import UNITS, Quantity
from ampdiff.core.notes import Amount, Note, note
from ampdiff.core.trace import Trace

_FEWEST_SAMPLES = 5
#: The readings between these percentiles are asleep, on any device that sleeps.
_QUIET = (5, 40)
_LONGEST_USUAL_SLEEP_S = 60


def _nothing(resolution: float) -> float:
    open_circuit = (
        tuning.OPEN_CIRCUIT_FINE_A if 0 < resolution < tuning.OPEN_CIRCUIT_A / 10 else tuning.OPEN_CIRCUIT_A
    )
    return max(open_circuit, resolution)


def reads_nothing(mean: float, resolution: float) -> bool:
    return abs(mean) <= _nothing(resolution)


def blackout_s(levels: Floats, seconds: Floats, resolution: float) -> float:
    """The time in one or two stretches that read nothing, where the rest of the trace reads clearly more."""
    means, lengths_s = batch_means(levels, seconds, 100)
    first, stop = stretches(np.abs(means) <= _nothing(resolution))
    dark_s = math.fsum(lengths_s[a:b].sum() for a, b in zip(first, stop, strict=True) if b - a >= 2)
    # A sleep too deep for the meter reads nothing, or nearly, between all its wakes.
    faint_s = seconds[levels <= 2 * _nothing(resolution)].sum() - dark_s
    return dark_s if len(first) <= 2 and faint_s < (seconds.sum() - dark_s) / 2 else 0.0


def shows_supply(trace: Trace) -> bool:
    return bool(trace.stats("voltage_v")) and not trace.voltage_assumed


def is_unpowered(trace: Trace) -> bool:
    """Say whether the measured supply is too low to run anything."""
    return shows_supply(trace) and abs(trace.stats("voltage_v").mean) < tuning.UNPOWERED_V


def why_unfit(trace: Trace, quantity: Quantity, *, flat: bool, readings: Note | None = None) -> Note | None:
    """Say why no verdict may rest on this trace, if that is so. `readings` says why they cannot be true."""
    stats = trace.stats(quantity)
    volts = trace.stats("voltage_v")
    if trace.output == "off":
        return note("was_off")
    if trace.output == "unknown":
        return note("may_have_been_off")
    if not stats:
        return note("no_samples")
    if is_unpowered(trace):
        return note("no_supply_voltage", voltage=Amount(volts.mean, "V"))
    mean = Amount(stats.mean, UNITS[quantity])
    if flat and (least_a := trace.info.details.get("zero_below_a")):
        return note("too_low_to_record", least=Amount(least_a, "A"))
    if flat:
        return note("reads_flat", mean=mean)
    if stats.mean <= 0 and not (readings and readings.code == "wrapped_peaks"):
        return note("negative_mean", mean=mean)
    if readings:
        return readings
    if trace.coverage < tuning.LEAST_COVERAGE:
        return note("poor_coverage", coverage=trace.coverage)
    return None


def is_too_short(trace: Trace, activities: Sequence[Activity], mean: Estimate) -> bool:
    """Whether the long-run average hangs on wakes that were seen too seldom."""
    seldom = sum(activity.load.value for activity in activities if activity.count < tuning.REPEATED)
    return (
        seldom > tuning.SELDOM_SHARE * abs(mean.value)
        or trace.stats(trace.quantity).samples < _FEWEST_SAMPLES
    )


def blind_step(trace: Trace, quantity: Quantity, resolution: float) -> float:
    """The resolution, where the lowest readings sit on one step and so hide anything smaller; else 0."""
    stats = trace.stats(quantity)
    return resolution if stats.percentile(_QUIET[1]) - stats.percentile(_QUIET[0]) < resolution / 2 else 0.0


def caveats(routine: Explanation) -> Iterator[Note]:
    mean = routine.mean.value
    floor = routine.floor.value if routine.floor else None
    activities = routine.activities
    resolution = routine.resolution
    sample_s = routine.sample_s
    step = Amount(resolution, UNITS[routine.quantity])
    if floor is not None and abs(floor) < 2 * resolution:
        yield note("coarse_for_floor", step=step)
    elif routine.info.mains and not activities:
        yield note("mains_meter")
    elif floor is None and abs(mean) < tuning.COARSE_STEPS * resolution:
        yield note("coarse_for_load", step=step)
    if (
        floor is None
        and step.unit == "A"
        and mean < tuning.ASLEEP_A
        and routine.routine_s < _LONGEST_USUAL_SLEEP_S
    ):
        yield note("no_wake_came", duration_s=routine.routine_s)
    if routine.floor and routine.floor.value < -resolution:
        highest = routine.floor.value + routine.floor.margin()
        yield (
            note("floor_in_noise", most=Amount(highest, step.unit)) if highest > 0 else note("negative_floor")
        )
    yield from routine.floor_doubts
    if any(each.cut and each.count == 1 and each.share >= tuning.LARGE_PART for each in activities):
        yield note("lone_wake_is_cut")
    brief = [activity for activity in activities if activity.duration_s < tuning.SHAPELESS_SAMPLES * sample_s]
    if Estimate(0, sampling_error(activities)).margin() > tuning.NOTABLE_ALIASING * abs(mean):
        yield note("meter_in_step", sample_s=sample_s)
    elif sum(activity.share for activity in brief) > tuning.SHAPELESS_SHARE:
        yield note("meter_too_slow", sample_s=sample_s)
    elif sample_s > tuning.HIDING_SAMPLE_S and not activities:
        yield note("meter_hides_wakes", sample_s=sample_s)
