"""The digest: what happened, and when."""

import numpy as np
from judge import between
from scipy import signal

from scenarios import Node, codes, level, told


def _finds_only(wave, kind, time_s, slack_s):
    digest = told(wave).digest
    return [each.kind for each in digest] == [kind] and abs(digest[0].time_s - time_s) <= slack_s


def a_step_of_the_floor_by_7_to_60_percent(rng):
    node = Node.drawn(rng)
    at_s = node.part_way(rng)
    wave = node.run(rng).add(at_s, node.duration_s, node.floor_a * between(rng, 0.07, 0.6))
    return _finds_only(wave, "level_shift", at_s, node.period_s)


def a_floor_that_begins_to_drift(rng):
    node = Node.drawn(rng)
    at_s = node.part_way(rng, 0.25, 0.5)
    wave = node.run(rng)
    wave.current_a += np.interp(
        wave.times_s, (at_s, node.duration_s), (0, node.floor_a * between(rng, 0.15, 0.6))
    )
    return _finds_only(wave, "drift", at_s, node.duration_s / 6)


def a_leak_that_sets_in_late(rng):
    node = Node.drawn(rng)
    at_s = node.part_way(rng, 0.6, 0.88)
    wave = node.run(rng).add(at_s, node.duration_s, node.floor_a * between(rng, 3, 100))
    return _finds_only(wave, "level_shift", at_s, node.period_s)


def a_new_period(rng):
    node = Node.drawn(rng)
    at_s = node.part_way(rng, 0.45, 0.7)
    wave = node.run(rng, until_s=at_s)
    wave.every(
        node.period_s / rng.uniform(1.4, 1.8), node.length_s, node.wake_a, first_s=at_s + node.period_s / 2
    )
    return _finds_only(wave, "period_shift", at_s, 2 * node.period_s)


def a_second_task_that_stops(rng):
    node = Node.drawn(rng)
    at_s = node.part_way(rng, 0.45, 0.75)
    period_s = node.period_s * rng.uniform(0.55, 0.8)
    wave = node.run(rng).every(period_s, node.length_s, node.wake_a / 4, until_s=at_s)
    return _finds_only(wave, "stopped", at_s, 2 * period_s)


def a_timer_that_starts_a_moment_late_is_nothing(rng):
    if rng.integers(2):
        node = Node.drawn(rng, (0.1, 0.12), (300, 500))
        late_s = rng.uniform(0.7, 0.95)
    else:
        node = Node.drawn(rng, cycles=(20, 30))
        late_s = node.period_s * rng.uniform(2, 4)
    return not told(node.run(rng, first_s=late_s)).digest


def one_wake_in_twenty_costs_three_times_as_much(rng):
    node = Node.drawn(rng, cycles=(60, 100))
    wave = node.run(rng, first_s=node.period_s / 2)
    count = int(node.duration_s / node.period_s) - 1
    times_s = (rng.choice(np.arange(3, count), count // 20, replace=False) + 0.5) * node.period_s
    for time_s in times_s:
        wave.add(time_s + node.length_s, 1.8 * node.length_s, node.wake_a)
    digest = told(wave).digest
    return [each.kind for each in digest] == ["unusual"] and np.abs(times_s - digest[0].time_s).min() < 0.1


def a_longer_wake_at_every_fifth_turn_is_nothing(rng):
    node = Node.drawn(rng)
    wave = node.run(rng, first_s=0.1)
    wave.every(
        5 * node.period_s, between(rng, 1.3, 3) * node.length_s, node.wake_a, first_s=0.1 + node.length_s
    )
    return not told(wave).digest


def wakes_that_always_vary_widely_are_nothing(rng):
    node = Node.drawn(rng, cycles=(150, 200))
    wave = node.asleep(rng)
    for start_s in np.arange(0.5, node.duration_s - 1, node.period_s):
        wave.add(start_s, node.length_s * between(rng, 1, 10), node.wake_a)
    return not told(wave).digest


def a_wake_is_stuck_only_if_it_lasts_many_times_as_long(rng):
    node = Node.drawn(rng)
    is_stuck = rng.integers(2)
    at_s = node.period_s * (0.5 + rng.integers(15, 30))
    longer = max(between(rng, 15, 60), 1.2 / node.length_s) if is_stuck else between(rng, 2, 5)
    wave = node.run(rng, first_s=node.period_s / 2).add(
        at_s + node.length_s, longer * node.length_s, node.wake_a
    )
    return _finds_only(wave, "stuck" if is_stuck else "unusual", at_s, 0.1)


def a_device_that_hangs_awake_near_the_end(rng):
    node = Node.drawn(rng, (0.5, 0.8), (30, 40))
    at_s = node.part_way(rng, 0.86, 0.89)
    wave = node.run(rng, until_s=at_s).add(at_s, node.duration_s, node.wake_a * rng.uniform(0.5, 1))
    digest = told(wave).digest
    return digest and digest[0].kind == "stuck" and abs(digest[0].time_s - at_s) < node.period_s


def the_tails_of_a_connections_wakes_are_no_higher_floor(rng):
    wave = level(rng, 45, between(rng, 1.5e-6, 4e-6), rate_hz=4000).every(between(rng, 0.5, 1.5), 0.004, 4e-3)
    wave.every(
        between(rng, 0.01, 0.03), 0.002, 3e-3, first_s=rng.uniform(12, 16), until_s=rng.uniform(26, 32)
    )
    memory = np.exp(-1 / wave.rate_hz / between(rng, 0.8e-3, 2e-3))
    wave.current_a[1:] = signal.lfilter([1 - memory], [1, -memory], wave.current_a)[1:]
    return not [each for each in told(wave).digest if each.kind == "level_shift"]


def a_coarse_meters_flicker_is_a_steady_load(rng):
    step_a = between(rng, 1e-4, 1e-3)
    wave = level(rng, 120, step_a * rng.integers(3, 9), rate_hz=10, noise_a=step_a * rng.uniform(0.18, 0.3))
    wave.current_a = np.round(wave.current_a / step_a) * step_a
    found = told(wave, resolution_a=step_a)
    return not (found.digest or found.activities) and "coarse_for_load" in codes(found.warnings)


def one_message_among_beacons_is_not_stuck(rng):
    start_s = rng.uniform(10, 50)
    wave = level(rng, 60, between(rng, 1e-4, 1e-3), rate_hz=2000).every(0.3072, 0.006, 0.08)
    return _finds_only(wave.add(start_s, between(rng, 0.15, 0.9), 0.08), "unusual", start_s, 0.1)


def a_second_timer_that_begins_part_way(rng):
    node = Node.drawn(rng)
    at_s = node.part_way(rng, 0.3, 0.5)
    wave = node.run(rng, first_s=node.period_s / 4)
    wave.every(
        2 * node.period_s,
        node.length_s,
        node.wake_a / 4,
        first_s=(at_s // node.period_s + 0.7) * node.period_s,
    )
    return _finds_only(wave, "began", at_s, node.period_s)


def a_long_job_that_once_takes_a_few_times_as_long_is_not_stuck(rng):
    wave = level(rng, 300, between(rng, 3e-6, 3e-5))
    length_s, wake_a = between(rng, 0.4, 0.8), between(rng, 5e-3, 5e-2)
    start_s = 2 + 10 * rng.integers(8, 22)
    wave.every(10, length_s, wake_a, first_s=2, spread=0.01).add(
        start_s + length_s, length_s * rng.uniform(3, 6), wake_a
    )
    return _finds_only(wave, "unusual", start_s, 0.1)
