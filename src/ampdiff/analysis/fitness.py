"""What a trace cannot show: the reasons to give no verdict, and the caveats."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ampdiff.analysis.activity import Activity, sampling_error
from ampdiff.analysis.detect import stretches
from ampdiff.analysis.estimate import Estimate, block_means
from ampdiff.analysis.survey import sample_interval
from ampdiff.analysis.wording import percent
from ampdiff.core.blocks import Floats
from ampdiff.core.meter import UNITS, Quantity
from ampdiff.core.trace import Trace
from ampdiff.core.units import format_duration, format_si

LEAST_COVERAGE = 0.9
#: What an open circuit reads on a meter like the PPK2, with room to spare; and on one that resolves nanoamps.
_OPEN_CIRCUIT_A = 0.3e-6
_OPEN_CIRCUIT_FINE_A = 5e-9
_UNPOWERED_V = 0.3
_FEWEST_SAMPLES = 5
#: A margin of this share of the average is worth a warning.
_NOTABLE_ERROR = 0.03
#: A steady current below this is more likely a sleep between wakes than the whole story.
_ASLEEP_A = 1e-4


def _nothing(resolution: float) -> float:
    open_circuit = _OPEN_CIRCUIT_FINE_A if 0 < resolution < _OPEN_CIRCUIT_A / 10 else _OPEN_CIRCUIT_A
    return max(open_circuit, resolution)


def reads_nothing(mean: float, resolution: float) -> bool:
    return abs(mean) <= _nothing(resolution)


def blackout_s(levels: Floats, seconds: Floats, resolution: float) -> float:
    """The time in one or two stretches that read nothing, where the rest of the trace reads clearly more."""
    means, lengths_s = block_means(levels, seconds, 100)
    first, stop = stretches(np.abs(means) <= _nothing(resolution))
    dark_s = math.fsum(lengths_s[a:b].sum() for a, b in zip(first, stop, strict=True) if b - a >= 2)
    # A sleep too deep for the meter reads nothing, or nearly, between all its wakes.
    faint_s = seconds[levels <= 2 * _nothing(resolution)].sum() - dark_s
    return dark_s if len(first) <= 2 and faint_s < (seconds.sum() - dark_s) / 2 else 0.0


def why_unfit(trace: Trace, quantity: Quantity, *, flat: bool) -> str | None:
    """Why no verdict may rest on this trace, or None."""
    stats, volts = trace.stats(quantity), trace.stats("voltage_v")
    if trace.output == "off":
        return "The meter's output was off, so the target was not powered."
    if trace.output == "unknown":
        return "The meter's output may have been off, so the target may not have been powered."
    if not stats:
        return "There are no samples."
    if volts and abs(volts.mean) < _UNPOWERED_V and not trace.voltage_assumed:
        return f"The supply reads {format_si(volts.mean, 'V', digits=2)}, so the target looks unpowered."
    reading = format_si(stats.mean, UNITS[quantity], digits=2)
    if flat:
        return (
            f"It reads a flat {reading}: the target looks unpowered or dead, or is below the meter's range."
        )
    if stats.mean <= 0:
        return f"The mean is {reading}: the leads look swapped, or the meter's zero is off."
    if trace.coverage < LEAST_COVERAGE:
        return f"Samples cover only {percent(trace.coverage)} of the time."
    return None


def is_too_short(trace: Trace, activities: Sequence[Activity], mean: Estimate) -> bool:
    """Whether the long-run average hangs on wakes that were seen too seldom."""
    seldom = sum(activity.load.value for activity in activities if activity.count < 3)
    return seldom > 0.1 * abs(mean.value) or trace.stats(trace.quantity).samples < _FEWEST_SAMPLES


def blind_step(trace: Trace, quantity: Quantity, resolution: float) -> float:
    """The resolution, where the lowest readings sit on one step and so hide anything smaller; else 0."""
    stats = trace.stats(quantity)
    return resolution if stats.percentile(40) - stats.percentile(5) < resolution / 2 else 0.0


def caveats(
    trace: Trace, quantity: Quantity, resolution: float, floor: float | None, activities: Sequence[Activity]
) -> Iterator[str]:
    stats, unit = trace.stats(quantity), UNITS[quantity]
    sample_s = sample_interval(trace, quantity)
    step = format_si(resolution, unit, digits=2)
    if floor is not None and abs(floor) < 2 * resolution:
        yield f"The meter resolves {step}, too coarse to judge this sleep floor."
    elif trace.info.mains and not activities:
        yield "A mains meter sees the power supply's own losses, and cannot judge sleep current."
    elif floor is None and abs(stats.mean) < 20 * resolution:
        yield f"The meter resolves {step}, which is coarse for this load."
    if floor is None and quantity == "current_a" and stats.mean < _ASLEEP_A and trace.duration_s < 60:
        yield f"No wake came in {format_duration(trace.duration_s)}. If the device wakes less often, this is too short."
    if floor is not None and floor < -resolution:
        yield "The floor is negative: the meter's zero is off by more than the sleep current."
    brief = [activity for activity in activities if activity.duration_s < 2.5 * sample_s]
    too_slow = f"The meter is too slow for these wakes (a sample every {format_duration(sample_s)})"
    if Estimate(0, sampling_error(activities)).margin() > _NOTABLE_ERROR * abs(stats.mean):
        yield (
            f"{too_slow}, and in step with them. Their length is known only to a sample, so the average is "
            "uncertain and a small change may not show. Use a faster meter, or another sample rate."
        )
    elif sum(activity.share for activity in brief) > 0.1:
        yield (
            f"{too_slow}: their length and peak are unknown. "
            "Unless it averages between samples, their charge and the average are uncertain too."
        )
    elif sample_s > 0.02 and not activities:
        yield f"With a sample every {format_duration(sample_s)}, the meter is too slow to show shorter wakes."
