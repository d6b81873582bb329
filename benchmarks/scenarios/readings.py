"""Readings that cannot be true, and boards with no power."""

import numpy as np
from judge import between

from ampdiff.analysis.compare import compare
from ampdiff.core.blocks import Gap
from scenarios import Node, codes, judged, level, roles, told


def _fault(wave, **info):
    unfit = told(wave, **info).unfit
    return unfit and unfit.code


def _radio(rng, peak_a):
    wave = level(rng, 30, peak_a * between(rng, 0.01, 0.1))
    return wave.every(between(rng, 0.5, 2), between(rng, 0.08, 0.2), peak_a, spread=0.01)


def peaks_that_wrap_a_signed_range(rng):
    top_a = rng.choice([0.032768, 0.32768, 3.2768])
    wave = _radio(rng, top_a * rng.uniform(1.05, 1.5))
    wave.current_a = (wave.current_a + top_a) % (2 * top_a) - top_a
    return _fault(wave) in ("wrapped_peaks", "wrapped_negatives")


def noise_that_wraps_an_unsigned_range(rng):
    floor_a = between(rng, 5e-5, 1e-3)
    wave = level(rng, 60, floor_a, rate_hz=100, noise_a=floor_a / rng.uniform(1.5, 2.5))
    wave.every(2, 0.2, between(rng, 0.02, 0.2))
    wave.current_a %= rng.choice([6.5536, 20.0, 65.536])
    return _fault(wave) == "wrapped_negatives"


def brief_wakes_at_no_set_time_have_not_wrapped(rng):
    floor_a = between(rng, 5e-5, 1e-3)
    wave = level(rng, 60, floor_a, rate_hz=100)
    wave.current_a[rng.choice(6000, 40, replace=False)] += floor_a * between(rng, 30, 300)
    return _fault(wave) is None


def peaks_clipped_at_full_scale(rng):
    top_a = rng.choice([0.4, 0.8, 3.2])
    wave = _radio(rng, top_a * rng.uniform(1.05, 2))
    wave.current_a = np.minimum(wave.current_a, top_a)
    return _fault(wave) == "clipped"


def a_ppk2_that_reads_amperes(rng):
    return _fault(_radio(rng, between(rng, 1.5, 1000)), model="Nordic PPK2") == "beyond_range"


def an_inrush_past_the_range_spoils_nothing(rng):
    wave = _radio(rng, between(rng, 0.15, 0.3))
    if rng.integers(2):
        wave.current_a[0] = rng.uniform(1.3, 2)
        return _fault(wave, model="Nordic PPK2") is None
    wave.current_a[: rng.integers(12, 40)] = 0.4
    return _fault(wave) is None


def a_floor_is_negative_only_beyond_a_meters_zero(rng):
    is_clear = rng.integers(2)
    floor_a = -between(rng, 2e-6, 5e-5) if is_clear else -between(rng, 1.2e-7, 2e-7)
    wave = level(rng, 30, floor_a, noise_a=1e-7).every(1, 0.2, -floor_a * between(rng, 150, 300))
    return _fault(wave) == ("negative_rest" if is_clear else None)


def a_run_with_long_gaps(rng):
    node = Node.drawn(rng)
    at_s = node.part_way(rng, 0.1, 0.4)
    gap = Gap(at_s, at_s + node.part_way(rng, 0.15, 0.5), "unplugged")
    return _fault(node.run(rng), gaps=[gap]) == "poor_coverage"


def a_supply_that_is_off(rng):
    wave = level(rng, 20, between(rng, 1e-6, 1e-4))
    return _fault(wave, volts=rng.uniform(0.01, 0.2)) == "no_supply_voltage"


def an_open_circuit_is_no_deep_sleep(rng):
    is_fine = rng.integers(2)
    is_open = rng.integers(2)
    asleep_a, open_a = ((3e-8, 2e-7), (5e-10, 3e-9)) if is_fine else ((8e-7, 3e-6), (4e-8, 2e-7))
    wave = level(rng, 20, between(rng, *(open_a if is_open else asleep_a)))
    return told(wave, resolution_a=1e-10 if is_fine else None).flat == is_open


def the_time_before_power_on_reads_only_the_meters_offset(rng):
    rest_a, offset_a, noise_a = (
        (between(rng, 5e-6, 5e-5), between(rng, 4e-7, 1e-6), 1e-7),
        (between(rng, 0.08, 0.2), between(rng, 3e-6, 6e-6), 1e-6),
        (between(rng, 0.08, 0.2), between(rng, 1e-6, 2e-5), 2e-3),
    )[rng.integers(3)]
    on_s = rng.uniform(8, 20)
    wave = level(rng, 80, offset_a, rate_hz=100, noise_a=noise_a).add(on_s, 80, rest_a)
    found = told(wave.add(on_s, 0.5, 0.02).every(3, 0.1, 0.05, first_s=on_s + 2))
    return roles(found)[0] == "off" and abs(found.episodes[0].end_s - on_s) < 0.5


def a_first_sleep_above_that_offset_has_power(rng):
    sleep_a, noise_a, then_a = (
        (between(rng, 3e-6, 3e-5), 5e-7, between(rng, 1e-3, 1e-2)),
        (between(rng, 2e-4, 1e-3), 1e-5, between(rng, 0.05, 0.2)),
        (between(rng, 3e-6, 6e-6), 5e-5, between(rng, 5e-4, 1e-3)),
    )[rng.integers(3)]
    wave = level(rng, 60, sleep_a, rate_hz=100, noise_a=noise_a).add(rng.uniform(15, 25), 60, then_a)
    return "off" not in roles(told(wave))


def a_fall_to_the_first_level_leaves_the_sleep_current_unknown_unless_that_is_nothing(rng):
    low_a = rng.choice([0.0, between(rng, 1e-7, 1.2e-6)])
    rest_a = between(rng, 5e-6, 5e-5)
    on_s = rng.uniform(3, 10)
    off_s = rng.uniform(45, 55)
    wave = (
        level(rng, 60, low_a, rate_hz=500, noise_a=1e-7).add(on_s, off_s - on_s, rest_a).add(on_s, 0.5, 0.005)
    )
    found = told(wave.every(1, 0.02, 0.005, first_s=on_s + 1, until_s=off_s - 0.1))
    return roles(found)[-1] == "off" and (found.sleep is None) == (low_a > 0)


def a_board_that_crashes_or_loses_power_is_not_better(rng):
    node = Node.drawn(rng)
    at_s = node.part_way(rng, 0.3, 0.8)
    broken = node.run(rng, until_s=at_s)
    if rng.integers(2):
        dark = broken.current_a[broken.span(at_s, node.duration_s)]
        dark[:] = rng.normal(0, 5e-8, len(dark))
    return judged(node.run(rng), broken).verdict == "inconclusive"


def another_supply_is_warned_of_and_a_sag_is_not(rng):
    mains = bool(rng.integers(2))
    differs = rng.integers(2)
    volts = (3.3, 230)[mains]
    other = volts * (rng.uniform(0.5, 0.85) if differs else 1 - rng.uniform(0.2, 1) * (0.01, 0.05)[mains])
    runs = [[told(level(rng, 20, 0.2, rate_hz=10), volts=each, mains=mains)] for each in (volts, other)]
    return ("voltage_differs" in codes(compare(*runs).warnings)) == differs
