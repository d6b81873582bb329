"""Start-up, the routine and the floor."""

import numpy as np
from judge import between
from scipy import signal

from ampdiff.analysis.compare import compare
from ampdiff.analysis.cycles import shows_only_sleep
from scenarios import Node, level, roles, told


def _is_near(found, truth, share=0.1):
    return abs(found / truth - 1) < share


def _attaching(rng, design, duration_s):
    """A modem's bursts, then its pagings over an idle level, then its sleep."""
    bursts_s, idle_s, idle_a = design
    wave = level(rng, duration_s, 4e-6, rate_hz=100).add(0, bursts_s + idle_s, idle_a)
    wave.every(0.16, 0.06, 35e-3, first_s=0, until_s=bursts_s)
    return wave.every(0.64, 0.02, 12e-3, first_s=bursts_s + 0.3, until_s=bursts_s + idle_s)


def a_capture_that_ends_before_the_modem_sleeps_has_no_sleep_current(rng):
    design = (rng.uniform(6, 12), rng.uniform(8, 11), between(rng, 3e-5, 8e-4))
    cut = told(_attaching(rng, design, design[0] + design[1] * rng.uniform(0.5, 1)))
    whole = told(_attaching(rng, design, 120))
    return cut.sleep is None and not compare([whole], [cut]).is_real and _is_near(whole.sleep.value, 4e-6)


def nor_has_one_that_ends_amid_its_first_bursts(rng):
    idle_a = between(rng, 3e-5, 3e-4)
    wave = _attaching(rng, (12, 10, idle_a), rng.uniform(4, 8))
    return told(wave.add(rng.uniform(1, 2), rng.uniform(1, 1.5), 35e-3)).sleep is None


def a_few_tasks_at_power_on_are_followed_by_the_sleep_current(rng):
    floor_a = between(rng, 1.5e-5, 2e-4)
    wave = level(rng, rng.uniform(4.2, 4.9), floor_a).add(0, 0.8, 0.04)
    found = told(wave.every(0.2, 0.03, 0.1, first_s=1.1, until_s=3))
    return found.sleep is not None and _is_near(found.sleep.value, floor_a)


def a_connection_that_adds_little_is_an_episode(rng):
    first_s = rng.uniform(12, 25)
    last_s = first_s + rng.uniform(12, 20)
    interval_s = between(rng, 0.08, 0.25)
    wave = level(rng, 60, 3e-6, rate_hz=2000).every(2, 0.004, 6e-3).every(3.3, 0.7, 3e-4)
    found = told(wave.every(interval_s, 0.002, 3e-3, first_s=first_s, until_s=last_s))
    return roles(found) == ["routine", "other", "routine"] and abs(found.episodes[1].end_s - last_s) < 1


def pagings_that_go_on_or_rest_in_deep_sleep_are_the_routine(rng):
    bursts_s = rng.uniform(12, 15)
    idle_a, idle_s = ((between(rng, 3e-5, 1e-4), rng.uniform(17, 22)), (0, rng.uniform(8, 12)))[
        rng.integers(2)
    ]
    found = told(_attaching(rng, (bursts_s, idle_s, idle_a), bursts_s + idle_s))
    return found.sleep is not None and _is_near(found.sleep.value, 4e-6 + idle_a)


def so_are_wakes_at_no_set_time_long_after_it(rng):
    bursts_s = rng.uniform(6, 12)
    idle_a = between(rng, 3e-5, 8e-4)
    wave = level(rng, bursts_s * rng.uniform(5, 10), idle_a, rate_hz=100)
    wave.every(0.16, 0.06, 35e-3, first_s=0, until_s=bursts_s)
    for start_s in np.arange(bursts_s + 2, wave.duration_s, 2):
        wave.add(start_s + rng.uniform(-0.9, 0.9), 0.03, 12e-3)
    found = told(wave)
    return found.sleep is not None and _is_near(found.sleep.value, idle_a)


def so_are_a_few_pagings_between_long_rests(rng):
    bursts_s = rng.uniform(20, 40)
    idle_a = between(rng, 1.5e-5, 1e-4)
    wave = level(rng, bursts_s + rng.uniform(30, 39), idle_a, rate_hz=200)
    wave.every(0.32, 0.1, 0.04, first_s=0, until_s=bursts_s)
    for later_s in (10, 11.28):
        wave.every(20.48, 0.03, 0.06, first_s=bursts_s + later_s)
    found = told(wave)
    return found.sleep is not None and _is_near(found.sleep.value, idle_a)


def a_capture_that_begins_in_a_connection_shows_its_sleep(rng):
    floor_a = between(rng, 1.2e-5, 1e-4)
    connected_s = rng.uniform(8, 30)
    wave = level(rng, connected_s + rng.uniform(8, 14), floor_a, rate_hz=2000)
    wave.every(between(rng, 0.015, 0.04), 0.003, 5e-3, until_s=connected_s)
    found = told(wave.every(between(rng, 0.2, 0.7), 0.003, 6e-3, first_s=connected_s + 0.1))
    return found.sleep is not None and _is_near(found.sleep.value, floor_a)


def a_brief_inrush_is_start_up_and_a_lone_job_is_not(rng):
    if rng.integers(2):
        wave = level(rng, 30, 0.1).add(0, between(rng, 0.1, 0.6), between(rng, 0.1, 0.5))
        return roles(told(wave)) == ["startup", "routine"]
    wave = level(rng, 30, 1e-5).add(0, between(rng, 0.1, 0.6), between(rng, 0.01, 0.1))
    return roles(told(wave)) == ["routine"]


def twenty_busy_minutes_are_no_start_up(rng):
    wave = level(rng, 3600, 5e-6, rate_hz=5).add(0, rng.uniform(600, 1500), between(rng, 1e-3, 1e-2))
    return roles(told(wave)) == ["other", "routine"]


def start_up_ends_where_a_tag_first_sleeps(rng):
    boot_s = rng.uniform(1.5, 3)
    first_s = boot_s + rng.uniform(5, 10)
    wave = level(rng, 70, 2e-6, rate_hz=2000).add(0, boot_s, 3e-3).every(1, 0.004, 4e-3, first_s=boot_s + 0.4)
    wave.every(between(rng, 0.015, 0.05), 0.002, 3e-3, first_s=first_s, until_s=first_s + rng.uniform(8, 14))
    found = told(wave)
    return (
        roles(found) == ["startup", "routine", "other", "routine"] and abs(found.startup.end_s - boot_s) < 0.5
    )


def a_tag_with_plateaus_and_a_regulator_connects(rng):
    """A plateau often touches an end of the connection, and is no part of it."""
    edges_s = np.cumsum(rng.uniform((12, 8), (24, 20)))
    advert_s = between(rng, 0.3, 2)
    plateau_s, plateau_a = between(rng, 4, 10), between(rng, 1e-4, 5e-4)
    wave = level(rng, edges_s[1] + rng.uniform(15, 30), 2e-6, rate_hz=5000).every(0.0471, 0.0004, 7e-5)
    wave.every(advert_s, 0.004, 4e-3, until_s=edges_s[0]).every(
        advert_s, 0.004, 4e-3, first_s=edges_s[1] + 0.2
    )
    wave.every(plateau_s, 1, plateau_a, first_s=(rng.choice(edges_s) - rng.uniform(-0.3, 1.3)) % plateau_s)
    wave.every(between(rng, 0.0075, 0.04), 0.002, 3e-3, first_s=edges_s[0], until_s=edges_s[1])
    wave.current_a[1:] = signal.lfilter([0.5], [1, -0.5], wave.current_a)[1:]
    found = told(wave)
    if roles(found) != ["routine", "other", "routine"] or found.digest:
        return False
    has_edges = np.allclose([each.start_s for each in found.episodes[1:]], edges_s, rtol=0, atol=0.3)
    return has_edges and _is_near(found.mean.value, 2.6e-6 + 16e-6 / advert_s + plateau_a / plateau_s, 0.05)


def bursts_that_are_many_or_on_a_timer_belong_in_the_average(rng):
    many_s = rng.uniform(14, 36, rng.integers(10, 14))
    timed_s = rng.normal(30, 0.5, rng.integers(4, 7))
    pauses_s = many_s if rng.integers(2) else timed_s
    starts_s = np.cumsum(pauses_s) - pauses_s[0] / 2
    wave = level(rng, pauses_s.sum(), 2e-6, rate_hz=400).every(1, 0.005, 4e-3)
    for start_s in starts_s:
        wave.every(0.1, 0.01, 8e-3, first_s=start_s, until_s=start_s + 6)
    found = told(wave)
    return roles(found) == ["routine"] and _is_near(found.mean.value, wave.current_a.mean(), 0.15)


def a_few_at_no_set_time_are_episodes(rng):
    pauses_s = rng.permutation([15, 25, 40, 60]) * rng.uniform(0.9, 1.3)
    wave = level(rng, pauses_s.sum(), 2e-6, rate_hz=400).every(1, 0.005, 4e-3)
    for start_s in np.cumsum(pauses_s)[:-1]:
        wave.every(0.1, 0.01, 8e-3, first_s=start_s, until_s=start_s + 6)
    return roles(told(wave)) == ["routine", "other"] * 3 + ["routine"]


def a_short_lull_is_not_the_routine(rng):
    node = Node.drawn(rng, (0.2, 0.5), (400, 600))
    wave = node.run(rng)
    high_a = node.floor_a * between(rng, 5, 50)
    at_s = node.part_way(rng)
    wave.add(0, at_s, high_a).add(at_s + node.part_way(rng, 0.04, 0.07), node.duration_s, high_a)
    return _is_near(told(wave).rest.value, node.floor_a + high_a)


def the_level_on_which_it_hung_is_no_sleep_current(rng):
    node = Node.drawn(rng, (2, 5), (20, 30))
    at_s = node.part_way(rng, 0.2, 0.7)
    wave = node.run(rng, until_s=at_s).add(at_s, node.duration_s, node.floor_a * between(rng, 30, 300))
    found = told(wave)
    is_told = any(abs(each.time_s - at_s) < node.period_s for each in found.digest)
    return is_told and found.startup is None and _is_near(found.rest.value, node.floor_a)


def a_floor_that_is_rarely_reached_is_still_found(rng):
    period_s = between(rng, 3, 8)
    sleep_a = between(rng, 5e-6, 5e-5)
    wave = level(rng, 20 * period_s, sleep_a)
    wave.every(period_s, period_s * rng.uniform(0.965, 0.98), between(rng, 5e-3, 3e-2), first_s=-1)
    return _is_near(told(wave).rest.value, sleep_a, 0.25)


def hum_under_a_fast_beat(rng):
    floor_a = between(rng, 5e-5, 1e-3)
    period_s = between(rng, 0.03, 0.15)
    wave = level(rng, 20, floor_a, rate_hz=2000).hum(floor_a * rng.uniform(0.3, 1), rng.choice([50, 60]))
    found = told(wave.every(period_s, 0.003, floor_a * between(rng, 20, 100)))
    return _is_near(found.rest.value, floor_a, 0.05)


def wakes_little_taller_than_the_hum(rng):
    floor_a = between(rng, 1e-4, 1e-3)
    hum_a = floor_a * rng.uniform(0.3, 1)
    hz = rng.choice([50, 60]) + rng.normal(0, 0.05)
    period_s = between(rng, 0.09, 0.3)
    wave = level(rng, 20, floor_a, rate_hz=2000).hum(hum_a, hz).hum(hum_a / 4, 3 * hz)
    found = told(wave.every(period_s, 0.01, hum_a * between(rng, 3, 6)))
    has_them = any(_is_near(each.rate.value, 1 / period_s) for each in found.activities)
    return has_them and _is_near(found.rest.value, floor_a, 0.05)


def a_fast_beat_that_is_awake_for_half_the_time(rng):
    floor_a = between(rng, 5e-6, 1e-3)
    period_s = rng.choice([0.0075, 0.01, 0.015, 0.03])
    wave = level(rng, 10, floor_a, rate_hz=10_000)
    found = told(wave.every(period_s, period_s * rng.uniform(0.4, 0.6), between(rng, 5e-3, 2e-2)))
    return _is_near(found.rest.value, floor_a)


def a_rectifiers_ripple_is_no_fast_beat(rng):
    floor_a = between(rng, 5e-4, 5e-3)
    wave = level(rng, 15, floor_a, rate_hz=4000).hum(floor_a * rng.uniform(0.6, 1), rng.choice([100, 120]))
    found = told(wave.every(1, 0.05, floor_a * between(rng, 10, 50)))
    return len(found.activities) == 1 and _is_near(found.rest.value, floor_a, 0.05)


def nor_is_a_regulators_ripple(rng):
    floor_a = between(rng, 5e-4, 5e-3)
    wave = level(rng, 15, floor_a, rate_hz=4000).hum(floor_a * rng.uniform(0.65, 0.9), between(rng, 190, 400))
    found = told(wave.every(1, 0.05, floor_a * between(rng, 10, 50)))
    return len(found.activities) == 1 and _is_near(found.rest.value, floor_a, 0.05)


def hum_that_swells_for_a_while_is_no_wake(rng):
    floor_a = between(rng, 2e-5, 5e-4)
    wave = level(rng, 20, floor_a, rate_hz=4000).every(1, 0.01, floor_a * between(rng, 50, 200))
    swell = np.interp(wave.times_s - rng.uniform(5, 12), [0, 1, 3, 4], [1, 3, 3, 1])
    amplitudes_a = floor_a * rng.uniform(0.8, 1.2) * swell
    found = told(wave.hum(amplitudes_a, rng.choice([50, 60]) + rng.normal(0, 0.03)))
    return len(found.activities) == 1 and _is_near(found.rest.value, floor_a, 0.05)


def nor_is_hum_that_jumps(rng):
    floor_a = between(rng, 2e-5, 5e-4)
    wave = level(rng, 10, floor_a, rate_hz=2000).every(0.5, 0.02, floor_a * between(rng, 100, 200))
    is_near = np.abs(wave.times_s - rng.uniform(3, 7)) < between(rng, 0.1, 2)
    amplitudes_a = floor_a * rng.uniform(0.8, 2) * np.where(is_near, 4, 1)
    found = told(wave.hum(amplitudes_a, rng.choice([50, 60]) + rng.normal(0, 0.03)))
    return len(found.activities) == 1 and not found.digest and _is_near(found.rest.value, floor_a, 0.05)


def nor_is_hum_with_ripple_on_it(rng):
    floor_a = between(rng, 1e-4, 5e-4)
    hz = rng.choice([50, 60]) + rng.normal(0, 0.03)
    wave = level(rng, 10, floor_a, rate_hz=4000).hum(3 * floor_a, hz).hum(1.2 * floor_a, 2 * hz)
    found = told(wave.every(between(rng, 0.06, 0.1), 0.01, floor_a * between(rng, 50, 100)))
    return len(found.activities) == 1 and _is_near(found.rest.value, floor_a, 0.05)


def a_square_beat_at_the_mains_frequency_is_no_hum(rng):
    floor_a = between(rng, 5e-6, 1e-3)
    period_s = 1 / rng.choice([50, 60])
    wave = level(rng, 10, floor_a, rate_hz=10_000)
    found = told(wave.every(period_s, period_s * rng.uniform(0.2, 0.7), between(rng, 5e-3, 2e-2)))
    return _is_near(found.rest.value, floor_a)


def a_beat_in_step_with_hum_has_its_floor_within_the_interval(rng):
    floor_a = between(rng, 5e-6, 1e-4)
    hz = rng.choice([50, 60])
    wave = level(rng, 10, floor_a, rate_hz=10_000)
    wave.every(1 / hz, rng.uniform(0.2, 0.6) / hz, between(rng, 5e-3, 2e-2))
    found = told(wave.hum(floor_a * between(rng, 0.3, 4), hz + rng.normal(0, 0.03)))
    is_covered = abs(found.rest.value - floor_a) < found.rest.margin()
    return not (found.digest or found.unfit) and (is_covered or _is_near(found.rest.value, floor_a))


def tails_at_the_mains_frequency_are_no_hum(rng):
    floor_a = between(rng, 5e-6, 5e-5)
    wakes = level(rng, 10, 0.0, rate_hz=10_000).every(0.02, 0.002, floor_a * between(rng, 500, 1200))
    kept = np.exp(-0.1 / rng.uniform(1.5, 2))
    wave = level(rng, 10, floor_a, rate_hz=10_000)
    wave.current_a += signal.lfilter([1 - kept], [1, -kept], wakes.current_a)
    return _is_near(told(wave).rest.value, floor_a, 0.35)


def nor_do_such_tails_hide_a_leak(rng):
    floor_a = between(rng, 2e-6, 1e-5)
    kept = np.exp(-0.1 / rng.uniform(1, 2.5))

    def connected(rest_a):
        wave = level(rng, 10, rest_a, rate_hz=10_000)
        wakes = level(rng, 10, 0.0, rate_hz=10_000).every(0.02, 0.0015, 6e-3).current_a
        wave.current_a += 0.85 * wakes + signal.lfilter([1 - kept], [1, -kept], 0.15 * wakes)
        return told(wave)

    return compare([connected(floor_a)], [connected(1.5 * floor_a)]).parts["sleep_floor"].verdict == "worse"


def a_fast_beat_that_is_mostly_awake_is_no_hum(rng):
    floor_a = between(rng, 5e-5, 1e-3)
    period_s = between(rng, 0.03, 0.08)
    wave = level(rng, 1.5, floor_a, rate_hz=10_000)
    found = told(wave.every(period_s, period_s * rng.uniform(0.66, 0.8), floor_a * between(rng, 5, 50)))
    return _is_near(found.rest.value, floor_a)


def a_packet_of_any_length_on_a_long_plateau(rng):
    period_s = between(rng, 4, 20)
    length_s = period_s * rng.uniform(0.2, 0.5)
    level_a = between(rng, 1e-3, 3e-2)
    wave = level(rng, 25 * period_s, 1e-5, rate_hz=200).every(period_s, length_s, level_a, spread=0.01)
    packets_s = period_s * between(rng, 0.2, 0.9)
    found = told(wave.every(packets_s, packets_s * between(rng, 0.02, 0.1), level_a * between(rng, 1, 10)))
    plateau = max(found.activities, key=lambda each: each.duration_s * (each.count > 5))
    has_packets = any(_is_near(each.rate.value, 1 / packets_s) for each in found.activities)
    return has_packets and _is_near(plateau.excess.value, length_s * level_a, 0.05)


def a_plateau_lower_than_the_hum(rng):
    floor_a = between(rng, 3e-4, 1e-3)
    period_s = between(rng, 4, 8)
    wave = level(rng, 12 * period_s, floor_a, rate_hz=1000).hum(floor_a, rng.choice([50, 60]))
    found = told(wave.every(period_s, period_s / 5, floor_a * rng.uniform(0.4, 0.8)))
    return _is_near(found.rest.value, floor_a, 0.03) and _is_near(
        found.activities[0].period_s, period_s, 0.05
    )


def a_frequent_low_wake_over_a_high_floor_is_an_activity(rng):
    floor_a = between(rng, 5e-3, 5e-2)
    period_s = between(rng, 0.2, 0.35)
    found = told(level(rng, 30, floor_a).every(period_s, period_s / 4, floor_a * rng.uniform(0.4, 0.7)))
    return _is_near(found.rest.value, floor_a, 0.03)


def a_sleep_below_one_step_of_the_meter_is_no_activity(rng):
    step_a = 1e-4
    wave = level(
        rng, 120, step_a * rng.uniform(0.2, 0.3), rate_hz=20, noise_a=step_a * rng.uniform(0.1, 0.15)
    )
    wave.every(between(rng, 3, 8), 0.6, between(rng, 5e-3, 5e-2))
    wave.current_a = np.round(wave.current_a / step_a) * step_a
    return len(told(wave, resolution_a=step_a).activities) == 1


def a_wake_caught_with_one_sample_more_or_fewer_is_one_activity(rng):
    period_s = rng.integers(50, 200) / 10 * (1 + between(rng, 1e-5, 3e-4))
    length_s = (rng.integers(1, 4) + rng.uniform(0.3, 0.7)) / 5
    wave = level(rng, 150 * period_s, 1e-4, rate_hz=5)
    wave.current_a[(wave.times_s + rng.uniform(0, period_s)) % period_s < length_s] += 0.02
    return len(told(wave).activities) == 1


def faint_bumps_are_sleep_and_weak_wakes_that_add_much_are_not(rng):
    is_faint = rng.integers(2)
    period_s = between(rng, 5, 15) if is_faint else between(rng, 0.45, 0.9)
    wave = level(rng, 60, 5e-6).every(period_s, 0.02, between(rng, 8e-5, 2e-4))
    return shows_only_sleep(told(wave)) == is_faint


def one_timer_whose_job_varies_in_length_is_one_activity(rng):
    wave = level(rng, 600, 4e-5, rate_hz=50)
    lengths_s = rng.permutation([8, 9, 18, 20, 42]) * rng.uniform(0.8, 1.2)
    for start_s, length_s in zip(np.arange(rng.uniform(20, 60), 600, 120), lengths_s, strict=True):
        wave.add(start_s, length_s, 28e-3).add(start_s + length_s, 3, 90e-3)
    return [round(each.period_s or 0) for each in told(wave).activities] == [120]


def a_packet_shows_on_a_board_that_never_sleeps(rng):
    idle_a = between(rng, 0.05, 0.09)
    wave = level(rng, 10, idle_a, noise_a=3e-4).add(rng.uniform(1, 8), 0.062, 45e-3)
    return [round(each.duration_s, 2) for each in told(wave).activities] == [0.06]


def the_first_moments_of_a_long_job_are_no_wake_of_the_routine(rng):
    start_s = rng.uniform(300, 900)
    wave = level(rng, 9000, 4e-3, rate_hz=0.2, noise_a=5e-4).add(start_s, 5400, 0.03)
    wave.every(17.5, 11, 0.5, first_s=start_s + 120, until_s=start_s + 4700, spread=0.1)
    wave.add(start_s + 400, rng.uniform(600, 900), 8.7).add(start_s + 4800, 500, 1.8)
    wave.current_a = (wave.current_a * rng.normal(1, 0.005, len(wave.current_a))).round(3)
    return all(each.duration_s > 5000 for each in told(wave).activities)


def a_regulators_pulse_beside_a_wake_is_no_part_of_it(rng):
    wave = level(rng, 10, 8e-7, rate_hz=20_000).every(1 / rng.uniform(12, 25), 1e-4, between(rng, 1e-3, 4e-3))
    wake = told(wave.every(1.0037, 0.004, 3e-3, spread=0.01)).activities[0]
    lengths_s = [wake.duration_s, np.median([each.duration_s for each in wake.profiles])]
    return np.allclose(lengths_s, 0.004, rtol=0.1)
