"""Floors beneath tails, noise and a regulator's pulses."""

import numpy as np
from judge import between
from scipy import signal

from scenarios import codes, level, told


def _smoothed(current_a, rate_hz, decay_s):
    kept = np.exp(-1 / (rate_hz * decay_s))
    return signal.lfilter([1 - kept], [1, -kept], current_a)


def a_tail_that_reaches_the_next_wake_leaves_the_floor_within_its_interval(rng):
    period_s, floor_a = between(rng, 0.05, 2), between(rng, 2e-6, 1e-5)
    wave = level(rng, rng.uniform(8, 30) * max(period_s, 0.5), floor_a, rate_hz=5000)
    first_s = rng.uniform(0, period_s)
    since_s = (wave.times_s - first_s - 0.003) % period_s
    wave.current_a += floor_a * between(rng, 3, 50) * np.exp(-since_s / (period_s * rng.uniform(0.3, 0.8)))
    wave.every(period_s, 0.003, 6e-3, first_s=first_s, spread=0.01)
    return _has_its_floor_within_the_interval(wave, floor_a)


def so_do_the_overlapping_tails_of_unlike_wakes(rng):
    period_s, floor_a = between(rng, 0.2, 2), between(rng, 2e-6, 1e-5)
    wave = level(rng, rng.uniform(20, 50) * period_s, floor_a, rate_hz=5000)
    # The wakes begin before the capture, which opens in their tails.
    wakes = level(rng, 2 * wave.duration_s, 0.0, rate_hz=5000, noise_a=0).every(
        period_s, 0.003, 6e-3, spread=0.01
    )
    wakes.every(period_s * rng.uniform(1.5, 8), between(rng, 0.004, 0.016), 0.01, spread=0.01)
    tails_a = _smoothed(wakes.current_a, 5000, period_s * rng.uniform(0.1, 0.8))
    share = between(rng, 0.02, 0.3)
    wave.current_a += ((1 - share) * wakes.current_a + share * tails_a)[-len(wave.current_a) :]
    found = told(wave)
    is_a_bound = "floor_still_sinking" in codes(found.warnings) and found.rest.value > floor_a
    return is_a_bound or abs(found.rest.value - floor_a) < max(found.rest.margin(), 0.15 * floor_a)


def a_leak_beneath_long_wakes_or_tails_is_no_stuck_wake(rng):
    period_s, floor_a = between(rng, 0.7, 2), between(rng, 2e-6, 1e-5)
    wave = level(rng, 40 * period_s, floor_a, rate_hz=2000)
    if rng.random() < 0.5:
        wave.every(period_s, period_s * rng.uniform(0.3, 0.7), 6e-3, spread=0.01)
    else:
        wakes = level(rng, wave.duration_s, 0.0, rate_hz=2000, noise_a=0).every(
            period_s, 0.003, 6e-3, spread=0.01
        )
        wave.current_a += 0.9 * wakes.current_a + 0.1 * _smoothed(
            wakes.current_a, 2000, period_s * rng.uniform(0.05, 0.2)
        )
    leak_s = wave.duration_s * rng.uniform(0.55, 0.8)
    found = told(wave.add(leak_s, wave.duration_s, floor_a * between(rng, 1.5, 6)))
    return [each.kind for each in found.digest] == ["level_shift"] and abs(
        found.digest[0].time_s - leak_s
    ) < 2 * period_s


def _regulated(rng, rate_hz):
    """Give a node whose regulator tops up a large capacitor, and its true sleep current."""
    period_s, charge_c = between(rng, 0.05, 0.8), between(rng, 0.6e-6, 4e-6)
    wave = level(rng, 10, 3e-7, rate_hz=rate_hz, noise_a=2e-7)
    times_s = np.cumsum(rng.normal(period_s, 0.02 * period_s, round(12 / period_s)))
    pulses_a = np.zeros(len(wave.current_a))
    pulses_a[(times_s[times_s < 10] * rate_hz).astype(int)] = charge_c * rate_hz
    wave.current_a += _smoothed(pulses_a, rate_hz, between(rng, 1e-5, 2e-3))
    return wave.every(2.3, 0.005, 8e-3, spread=0.01), 3e-7 + charge_c / period_s


def a_regulators_large_pulses_belong_to_the_floor(rng):
    wave, sleep_a = _regulated(rng, 100_000)
    return abs(told(wave).rest.value / sleep_a - 1) < 0.15


def a_slower_meter_says_that_they_may(rng):
    return "may_be_a_regulator" in codes(told(_regulated(rng, 2000)[0]).warnings)


def a_processors_brief_wake_is_no_such_pulse(rng):
    wave = level(rng, 5, 2e-6, rate_hz=100_000)
    wave.every(between(rng, 0.1, 0.5), between(rng, 3e-4, 1e-3), 3e-3, spread=0.01)
    wave.current_a = _smoothed(wave.current_a, 100_000, between(rng, 1e-5, 2e-3))
    found = told(wave)
    return abs(found.rest.value / 2e-6 - 1) < 0.1 and "may_be_a_regulator" not in codes(found.warnings)


def but_a_briefer_one_may_be(rng):
    wave = level(rng, 10, 2e-6, rate_hz=100_000)
    wave.every(rng.uniform(0.5, 0.8), between(rng, 1e-4, 1.5e-4), between(rng, 3e-3, 8e-3), spread=0.01)
    return "may_be_a_regulator" in codes(told(wave).warnings)


def a_small_step_in_each_rest_is_no_tail(rng):
    floor_a = between(rng, 2e-6, 1e-5)
    wave = level(rng, 40, floor_a, rate_hz=5000, noise_a=floor_a / 2).every(1, 0.004, 1e-3, first_s=0.3)
    found = told(wave.every(1, 0.5, floor_a * rng.uniform(0.13, 0.17), first_s=0.3))
    return "floor_still_sinking" not in codes(found.warnings)


def brief_tails_on_a_fast_beat_leave_a_narrow_interval(rng):
    floor_a = between(rng, 5e-6, 5e-5)
    wakes = level(rng, 5, 0.0, rate_hz=10_000, noise_a=0).every(0.02, 0.002, 100 * floor_a).current_a
    wave = level(rng, 5, floor_a, rate_hz=10_000, noise_a=floor_a / 100)
    wave.current_a += _smoothed(wakes, 10_000, between(rng, 1e-3, 2e-3))
    found = told(wave)
    return abs(found.rest.value / floor_a - 1) < 0.1 and found.rest.margin() < 0.1 * floor_a


def low_tails_at_the_mains_frequency_are_no_hum(rng):
    floor_a = between(rng, 1e-4, 1e-3)
    wakes = (
        level(rng, 5, 0.0, rate_hz=10_000, noise_a=0)
        .every(0.02, 0.002, floor_a * between(rng, 5, 30))
        .current_a
    )
    wave = level(rng, 5, floor_a, rate_hz=10_000)
    wave.current_a += _smoothed(wakes, 10_000, between(rng, 2e-3, 3.5e-3))
    return abs(told(wave).rest.value / floor_a - 1) < 0.15


def minutes_of_wakes_closer_than_a_bin_are_no_floor(rng):
    floor_a = between(rng, 2e-6, 5e-6)
    wave = level(rng, 320, floor_a, rate_hz=2500).every(0.0075, 1.6e-3, between(rng, 3e-3, 8e-3))
    return abs(told(wave).rest.value / floor_a - 1) < 0.1


def a_plateau_lower_than_the_noise(rng):
    floor_a = between(rng, 3e-4, 1e-3)
    period_s = between(rng, 4, 8)
    wave = level(rng, 12 * period_s, floor_a, rate_hz=1000, noise_a=floor_a * 0.45)
    found = told(wave.every(period_s, period_s / 5, floor_a * rng.uniform(0.35, 0.5)))
    return abs(found.rest.value / floor_a - 1) < 0.03 and len(found.activities) == 1


def a_load_whose_noise_is_slow_and_skewed_is_one_episode(rng):
    level_a = between(rng, 1e-2, 1e-1)
    wave = level(rng, 120, 0.0, rate_hz=200, noise_a=1)
    course = _smoothed(wave.current_a, 200, between(rng, 0.25, 0.35))
    wave.current_a = level_a * np.exp(course / course.std() * rng.uniform(0.9, 1.2))
    return len(told(wave).episodes) == 1


def _has_its_floor_within_the_interval(wave, floor_a):
    rest = told(wave).rest
    return abs(rest.value - floor_a) < max(rest.margin(), 0.1 * floor_a)


def long_wakes_on_every_third_cycle_of_hum(rng):
    floor_a = between(rng, 5e-6, 1e-4)
    wave = level(rng, 2, floor_a, rate_hz=10_000).every(
        0.06, rng.uniform(0.03, 0.04), 5e-3, first_s=rng.uniform(0, 0.02)
    )
    return _has_its_floor_within_the_interval(wave.hum(floor_a), floor_a)


def wakes_in_step_with_hum_that_has_a_harmonic(rng):
    floor_a = between(rng, 5e-6, 1e-4)
    wave = level(rng, 2, floor_a, rate_hz=10_000).every(
        0.02, rng.uniform(0.002, 0.01), 5e-3, first_s=rng.uniform(0, 0.02)
    )
    return _has_its_floor_within_the_interval(
        wave.hum(floor_a).hum(floor_a * rng.uniform(0.02, 0.08), 150), floor_a
    )
