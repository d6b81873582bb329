"""The shapes and labels of stages."""

import numpy as np
from judge import between
from support.waveforms import NODE, paging, radio, staged

from ampdiff.analysis.anatomy import dissect
from ampdiff.core.blocks import Marker
from scenarios import judged, level, told


def _stages(wave, **info):
    return dissect(told(wave, **info).activities[0].profiles).stages


def _three_stages(rng, middle_a):
    """Give five wakes at 10 kS/s, whose middle stage has these samples."""
    wave = level(rng, 6, 5e-6, rate_hz=10_000)
    middle_s = len(middle_a) / 1e4
    for start_s in np.arange(0.5, 5, 1):
        wave.add(start_s, 0.03, 2e-3).add(start_s + 0.03, middle_s, middle_a)
        wave.add(start_s + 0.03 + middle_s, 0.04, 1e-3)
    return wave


def ripple_is_one_stage(rng):
    crests = np.sin(2 * np.pi * rng.integers(6, 14) * np.arange(1000) / 1000)
    ripple_a = between(rng, 3e-3, 6e-3) * (np.sign(crests) if rng.integers(2) else crests)
    return len(_stages(_three_stages(rng, 12e-3 + ripple_a))) == 3


def like_bursts_at_uneven_times_are_no_ripple(rng):
    waits_s = rng.permutation([0.012, 0.025, 0.045, 0.08]) * rng.uniform(0.8, 1.3)
    stages = [stage for wait_s in waits_s for stage in ((0.01, 0.1), (wait_s, 0.01))]
    return len(_stages(staged(stages, seed=rng.integers(2**31)))) == 8


def nor_are_bursts_of_unlike_heights_on_a_beat(rng):
    levels_a = rng.permutation([0.04, 0.07, 0.11, 0.18]) * rng.uniform(0.7, 1.4)
    stages = [stage for level_a in levels_a for stage in ((0.01, level_a), (0.03, 0.01))]
    return len(_stages(staged(stages, seed=rng.integers(2**31)))) == 8


def a_noisy_stage_is_not_cut_up(rng):
    course = np.repeat(rng.normal(1, rng.uniform(0.08, 0.12), 200), 5)
    return len(_stages(_three_stages(rng, 12e-3 * course))) == 3


def a_log_line_labels_the_stage_that_it_announces(rng):
    lengths_s = (between(rng, 0.015, 0.05), between(rng, 0.15, 0.3), between(rng, 0.03, 0.08))
    wave = staged([*zip(lengths_s, (20e-3, 8e-3, 0.1), strict=True)], seed=rng.integers(2**31))
    boot_s = 0.3 + lengths_s[0] * rng.uniform(0.4, 0.7)
    send_s = 0.3 + sum(lengths_s[:2]) - rng.uniform(0.003, 0.006)
    lines = [(boot_s, "boot"), (send_s, "send")]
    markers = [Marker(number + time_s, text, "log") for number in range(10) for time_s, text in lines]
    return [stage.label for stage in _stages(wave, markers=markers)] == ["boot", None, "send"]


def a_digital_line_labels_only_a_stage_that_it_fills(rng):
    wave = staged(((0.03, 20e-3), (0.2, 8e-3), (0.05, 0.1)), seed=rng.integers(2**31))
    digital = np.zeros(len(wave.current_a), np.uint8)
    early_s = rng.uniform(0.01, 0.1)
    for number in range(10):
        digital[wave.span(number + 0.53 - early_s, number + 0.58)] = 1
    return [stage.label for stage in _stages(wave, digital=digital)] == [None, None, "D0"]


def between_lone_wakes_only_a_marked_change_is_pointed_out(rng):
    is_marked = rng.integers(2)
    longer = rng.uniform(1.3, 1.6) if is_marked else rng.uniform(1.04, 1.12)
    sides = (
        staged(((0.03, 20e-3), (0.1, 8e-3), (0.02 * each, 0.1)), wakes=1, seed=rng.integers(2**31))
        for each in (1, longer)
    )
    return [stage.how for stage in judged(*sides).wakes[0].stages] == [
        None,
        None,
        "longer" if is_marked else None,
    ]


def a_train_of_pagings_that_is_cut_elsewhere_is_not_blamed(rng):
    found = judged(*(paging(seed) for seed in rng.integers(2**31, size=2)))
    return not any(wake.changed for wake in found.wakes)


def a_train_that_lasts_longer_is_the_one_changed_stage(rng):
    train_s = rng.uniform(4, 10)
    period_s = rng.choice([0.32, 0.64])
    pulse_s = between(rng, 0.02, 0.08)

    def modem(length_s):
        wave = level(rng, 260, 3e-6, rate_hz=100)
        for start_s in np.arange(20, 240, 40) + rng.uniform(0, 0.1, 6):
            wave.add(start_s, 1.2, 35e-3).add(start_s + 1.2, length_s, 1e-3)
            until_s = start_s + 1.2 + length_s - pulse_s
            wave.every(period_s, pulse_s, 20e-3, first_s=start_s + 1.4, until_s=until_s, spread=0.15)
        return wave

    changed = [each for wake in judged(modem(train_s), modem(1.5 * train_s)).wakes for each in wake.changed]
    return [each.how for each in changed] == ["longer"] and changed[0].after.duration_s > 1.4 * train_s


def _radio(rng):
    send_a = rng.uniform(5e-3, 8e-3)
    return {
        "send_s": rng.uniform(2e-4, 3.8e-4),
        "send_a": send_a,
        "listen_a": send_a * rng.uniform(0.75, 1.1),
    }


def _ways_changed(rng, before, after):
    found = judged(radio(rng.integers(2**31), **before), radio(rng.integers(2**31), **after))
    return {each.how for wake in found.wakes for each in wake.changed}


def answers_to_scanners_are_no_change_of_a_stage(rng):
    node = _radio(rng) | {"answered": rng.uniform(0.1, 0.5)}
    return not _ways_changed(rng, node, node)


def more_power_makes_packets_higher(rng):
    node = _radio(rng) | {"packets": rng.integers(3, 8)}
    return _ways_changed(rng, node, node | {"send_a": 1.5 * node["send_a"]}) == {"higher"}


def more_payload_makes_packets_longer(rng):
    node = _radio(rng) | {"packets": rng.integers(3, 8)}
    return _ways_changed(rng, node, node | {"send_s": 1.5 * node["send_s"]}) == {"longer"}


def nor_are_like_bursts_on_a_rising_level(rng):
    step_a = between(rng, 0.011, 0.015)
    stages = [stage for n in range(1, 5) for stage in ((0.03, n * step_a), (0.01, n * step_a + 0.04))]
    return len(_stages(staged(stages, seed=rng.integers(2**31)))) == 8


def _named(rng, stages):
    found = judged(staged(NODE, seed=rng.integers(2**31)), staged(stages, seed=rng.integers(2**31)))
    return [stage.how for wake in found.wakes for stage in wake.stages if stage.how]


def a_brief_burst_within_a_long_stage_is_new(rng):
    lead_s = rng.uniform(0.03, 0.07)
    parted = [(lead_s, NODE[3][1]), (0.005, between(rng, 0.06, 0.12)), (NODE[3][0] - lead_s, NODE[3][1])]
    return _named(rng, [*NODE[:3], *parted, NODE[4]]) == ["new"]


def a_stage_that_is_left_out_is_gone(rng):
    at = rng.integers(1, 4)
    return _named(rng, [*NODE[:at], *NODE[at + 1 :]]) == ["gone"]


def a_stage_that_rises_is_higher(rng):
    at = rng.integers(1, 4)
    return _named(rng, [*NODE[:at], (NODE[at][0], NODE[at][1] * between(rng, 1.3, 3)), *NODE[at + 1 :]]) == [
        "higher"
    ]


def so_is_one_that_rises_to_its_neighbours_level(rng):
    risen = (NODE[1][0], NODE[0][1] * rng.uniform(0.95, 1.05))
    return _named(rng, [NODE[0], risen, *NODE[2:]]) == ["higher"]


def a_burst_that_moves_into_a_long_stage_is_gone_and_new(rng):
    lead_s = rng.uniform(0.03, 0.07)
    parted = [(lead_s, NODE[3][1]), (0.006, between(rng, 0.06, 0.12)), (NODE[3][0] - lead_s, NODE[3][1])]
    return "new" in _named(rng, [*NODE[:2], *parted, NODE[4]])


def a_faint_step_that_moves_within_a_stage_is_no_change(rng):
    def run(lead_s):
        parted = [(lead_s, 12e-3), (0.1 - lead_s, 12e-3 * step)]
        return staged([*NODE[:3], *parted, NODE[4]], seed=rng.integers(2**31))

    step = rng.uniform(1.13, 1.2)
    found = judged(run(0.05), run(rng.uniform(0.053, 0.058)))
    return not any(wake.changed for wake in found.wakes)


def a_stage_that_splits_about_its_level_is_lower_and_higher(rng):
    swing = rng.uniform(0.35, 0.5)
    halves = [(NODE[3][0] / 2, NODE[3][1] * (1 + way * swing)) for way in (-1, 1)]
    return _named(rng, [*NODE[:3], *halves, NODE[4]]) == ["lower", "higher"]
