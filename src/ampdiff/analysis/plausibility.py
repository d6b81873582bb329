"""Readings that cannot be true: wrapped, clipped, beyond the meter's range, or with a clearly negative floor."""

import math

import numpy as np

from ampdiff.analysis import tuning
from ampdiff.analysis.explanation import Explanation
from ampdiff.analysis.survey import per_ampere, raw_samples
from ampdiff.core.blocks import Floats
from ampdiff.core.meter import UNITS
from ampdiff.core.notes import Amount, Note, note
from ampdiff.core.stats import Stats
from ampdiff.core.trace import Trace

#: The most that a meter can read, by a word in its model's name, with a fifth more for its calibration.
_RANGES_A = {"PPK2": 1.2, "Power Profiler": 1.2}
#: The ranges of the INA219 and of common supplies and meters.
_FULL_SCALES_A = (0.4, 0.8, 1.0, 1.6, 2.0, 3.2, 5.0, 10.0)
#: The top codes of 10-, 12- and 16-bit converters, and the leading digits of their usual steps.
_TOP_CODES = (1023, 4095, 32767, 65535)
_STEPS = (1.0, 1.25, 2.0, 2.5, 5.0)
#: Raw samples are looked at around the highest one, this many to either side.
_NEAR_SAMPLES = 50_000
#: These faults put samples far from the truth, so that not even the mean says anything.
_SPOILING = ("beyond_range", "wrapped_peaks", "wrapped_negatives")


def spoils_figures(found: Explanation | None) -> bool:
    return bool(found and found.unfit and found.unfit.code in _SPOILING)


def may_spoil_figures(trace: Trace) -> bool:
    """Tell from the statistics alone whether it is worth explaining a trace to find that out."""
    stats = trace.stats(trace.quantity)
    if not stats:
        return False
    least = tuning.NEGATIVE_FLOOR_A * per_ampere(trace.quantity)
    dives = -stats.percentile(1) > tuning.WRAPPED_DEPTH * stats.max and stats.percentile(90) > least
    return bool((dives and not trace.info.mains) or _beyond_range(trace) or _leaps_from_zero(stats))


def check_readings(trace: Trace, routine: Explanation) -> tuple[Note | None, list[Note]]:
    """Give the reason why the readings cannot be true, if there is one, and what is only doubtful about them."""
    fault = _beyond_range(trace) or _negative(trace, routine) or _wrapped_upwards(trace, routine)
    top = _flat_top(trace, routine)
    if top and top.code == "flat_top":
        return fault, [top]
    return fault or top, []


def _beyond_range(trace: Trace) -> Note | None:
    current = trace.stats("current_a")
    limit_a = next((limit for word, limit in _RANGES_A.items() if word in trace.info.model), math.inf)
    if not current or current.max <= limit_a:
        return None
    beyond = current.levels > limit_a
    if float(current.levels[beyond] @ current.seconds[beyond]) <= tuning.FALSE_SHARE * abs(current.integral):
        return None
    return note("beyond_range", peak=Amount(current.max, "A"))


def _negative(trace: Trace, routine: Explanation) -> Note | None:
    stats = trace.stats(routine.quantity)
    least = max(2 * routine.resolution, tuning.NEGATIVE_FLOOR_A * per_ampere(routine.quantity))
    floor = routine.rest
    # Solar panels and chargers feed back through a mains meter.
    if routine.info.mains or floor.value + floor.margin() > -max(least, tuning.FALSE_SHARE * abs(stats.mean)):
        return None
    # With its leads swapped, it never dwells above zero.
    has_wrapped = -floor.value > tuning.WRAPPED_DEPTH * stats.max and stats.percentile(90) > least
    code = "wrapped_peaks" if has_wrapped else "negative_rest"
    return note(code, floor=Amount(floor.value, UNITS[routine.quantity]))


def _near_the_top(trace: Trace, routine: Explanation) -> Floats:
    """Give the raw samples around the highest one."""
    if not trace.has_samples:
        return np.empty(0)
    reach_s = _NEAR_SAMPLES * routine.sample_s
    view = trace
    if trace.duration_s > 2 * reach_s:
        bins = trace.envelope(routine.quantity, min(math.ceil(trace.duration_s / reach_s), _NEAR_SAMPLES))
        at_s = float(bins["start_s"][bins["max"].argmax()])
        view = trace.window(at_s - reach_s, at_s + 2 * reach_s)
    samples = raw_samples(view, routine.quantity)[2]
    return samples[np.isfinite(samples)]


def _leaps_from_zero(stats: Stats) -> bool:
    """Whether the lowest readings reach zero, and the only others crowd at the very top."""
    top = stats.levels > stats.max / tuning.WRAPPED_LEAP
    reaches_zero = 0 <= stats.min < tuning.NEAR_ZERO * stats.percentile(50)
    crowds = stats.levels[top].min(initial=math.inf) >= tuning.NEAR_TOP * stats.max
    return bool(reaches_zero and crowds and not top.all())


def _wrapped_upwards(trace: Trace, routine: Explanation) -> Note | None:
    """An unsigned reading turns noise just below zero into single samples just below full scale."""
    stats = trace.stats(routine.quantity)
    if not _leaps_from_zero(stats):
        return None
    samples = _near_the_top(trace, routine)
    at = np.flatnonzero(samples > stats.max / tuning.WRAPPED_LEAP)
    if len(at) < tuning.REPEATED:
        return None
    # A true wake that is seen in one sample keeps a beat, or varies by more than the floor's own noise.
    is_single = float(np.mean(np.diff(at) > 1)) > tuning.NEAR_TOP
    by_chance = float(np.diff(at).std()) > float(np.diff(at).mean()) / 2
    if is_single and by_chance and stats.max - float(samples[at].min()) < 2 * stats.percentile(50):
        return note("wrapped_negatives", peak=Amount(stats.max, UNITS[routine.quantity]))
    return None


def _is_full_scale(level_a: float) -> bool:
    if any(math.isclose(level_a, scale, rel_tol=1e-4) for scale in _FULL_SCALES_A):
        return True
    steps = [level_a / code for code in _TOP_CODES]
    digits = [step / 10 ** math.floor(math.log10(step) + 1e-4) for step in steps]
    return any(math.isclose(digit, step, rel_tol=1e-5) for digit in digits for step in _STEPS)


def _flat_top(trace: Trace, routine: Explanation) -> Note | None:
    """Find a top that is exactly flat, in readings that have noise elsewhere.

    It is certain to be a clip if it lies at a known full scale, or if other samples crowd up to it.
    """
    current = trace.stats("current_a")
    if routine.quantity != "current_a" or current.max <= 0:
        return None
    at_top_s = float(current.seconds[current.levels >= current.max * (1 - 1e-6)].sum())
    if at_top_s < tuning.CLIPPED_SHARE * current.covered_s:
        return None
    samples = _near_the_top(trace, routine)
    at_top = np.isclose(samples, current.max, rtol=1e-6, atol=0)
    below = np.unique(samples[~at_top])
    # With only a few values, the meter's own steps are what hides the noise.
    if at_top.sum() < tuning.FEWEST_AT_TOP or len(below) < 2 * tuning.FEWEST_AT_TOP:
        return None
    near = below[below > tuning.NEAR_TOP * current.max]
    _, counts = np.unique(samples[(samples > tuning.NEAR_TOP * current.max) & ~at_top], return_counts=True)
    if counts.max(initial=0) * tuning.FEWEST_AT_TOP > at_top.sum():
        return None
    is_certain = _is_full_scale(current.max) or len(near) * tuning.FEWEST_AT_TOP > at_top.sum()
    return note("clipped" if is_certain else "flat_top", peak=Amount(current.max, "A"))
