"""Verdicts, their causes and their advice."""

from dataclasses import replace

import numpy as np
from judge import between

from ampdiff.analysis.compare import compare
from ampdiff.analysis.history import standings
from ampdiff.analysis.judgement import Rule
from ampdiff.analysis.run_figures import figures_of
from scenarios import Node, codes, judged, level, told

_CYCLES = 60


def _uploads(rng, node, retries, *, pause=0.0, length=1.0, height=1.0):
    """A retry's pause, length and height are in those of the usual wake."""
    wave = replace(node, duration_s=_CYCLES * node.period_s).run(rng, first_s=0.1)
    for number in rng.choice(np.arange(2, _CYCLES - 1), retries, replace=False):
        start_s = 0.1 + number * node.period_s + (1 + pause) * node.length_s
        wave.add(start_s, length * node.length_s, height * node.wake_a)
    return wave


def a_few_retries_more_or_fewer_pass_the_gate(rng):
    node = Node.drawn(rng)
    pause = rng.choice([0, 4])
    count = rng.integers(1, 4)
    sides = (
        _uploads(rng, node, each, pause=pause, length=2) for each in (count, count + rng.integers(-1, 3))
    )
    return judged(*sides, retries_apart=True).verdict == "same"


def three_times_as_many_retries_do_not(rng):
    node = Node.drawn(rng)
    sides = (_uploads(rng, node, count, length=rng.uniform(0.55, 0.6)) for count in (4, rng.integers(12, 14)))
    return judged(*sides, retries_apart=True).verdict != "same"


def nor_do_dearer_retries_or_rare_work_of_another_kind(rng):
    node = Node.drawn(rng)
    before, after = (
        ({"length": 1}, {"length": 3.5}),
        ({"length": 9}, {"length": 12}),
        ({"pause": 4, "length": 10, "height": 0.2}, {"pause": 4, "length": 14, "height": 0.2}),
    )[rng.integers(3)]
    found = judged(_uploads(rng, node, 4, **before), _uploads(rng, node, 6, **after), retries_apart=True)
    return found.verdict != "same"


def a_far_taller_wake_of_the_same_charge_is_a_new_activity(rng):
    node = Node.drawn(rng, (1, 1.5))
    charge_c = node.length_s * node.wake_a * between(rng, 0.2, 0.4)
    low = node.run(rng).every(rng.uniform(6, 8), 0.4, charge_c / 0.4)
    tall = node.run(rng).every(rng.uniform(1.8, 2.4), 0.02, charge_c / 0.02)
    return judged(low, tall).cause == "new_activity"


def a_new_peak_is_told_only_if_the_peak_moved(rng):
    def run(top_a, rest_a):
        wave = level(rng, 30, 3e-6, rate_hz=2000)
        return wave.every(1, 0.005, top_a, first_s=0.3).every(1, 0.05, rest_a, first_s=0.305)

    has_moved = rng.integers(2)
    factor = between(rng, 1.3, 1.8)
    after = run(8e-3 * factor, 2e-3) if has_moved else run(8e-3 * rng.normal(1, 0.005), 2e-3 * factor)
    detail = judged(run(8e-3, 2e-3), after).reasons[0].values["detail"]
    return detail.code == ("peak_changed" if has_moved else "charge_changed")


def unlike_episodes_are_named_and_not_judged(rng):
    def connecting(floor_a, peak_a):
        wave = level(rng, 60, 2e-6, rate_hz=400).every(1, 0.005, 4e-3).add(20, 15, floor_a)
        return wave.every(0.1, 0.01, peak_a, first_s=20, until_s=35)

    found = judged(connecting(0, 5e-3), connecting(between(rng, 1e-4, 1e-3), between(rng, 0.03, 0.1)))
    return found.verdict == "inconclusive" and "only_one_side_has" in codes(found.reasons)


def one_rare_wake_does_not_hide_a_dearer_routine(rng):
    node = Node.drawn(rng)
    charge_c = node.duration_s * node.length_s * node.wake_a / node.period_s * between(rng, 0.2, 0.4)
    dearer = replace(node, wake_a=node.wake_a * rng.uniform(2.5, 4))
    sides = (each.run(rng).add(node.part_way(rng), 0.2, charge_c / 0.2) for each in (node, dearer))
    return judged(*sides).verdict == "worse"


def more_runs_are_advised_only_where_they_would_settle_it(rng):
    is_hopeless = rng.integers(2)
    spread = rng.uniform(0.2, 0.4) if is_hopeless else rng.uniform(0.025, 0.035)

    def side():
        lengths_s = 8 * (1 + spread * rng.permutation([-1, 0, 1])) * rng.normal(1, 0.005)
        return [told(level(rng, 60, 5e-6, rate_hz=100).add(0, length_s, 0.03)) for length_s in lengths_s]

    return compare(side(), side()).advice.code == ("varies_too_much" if is_hopeless else "measure_more_runs")


def _standings(rng, gains, scatter, rule):
    def run(gain):
        wave = level(rng, 20, 0.1 * gain * rng.normal(1, scatter), rate_hz=20, noise_a=scatter / 10 + 1e-9)
        return figures_of(told(wave), {})

    return standings([*map(run, gains)], rule)


def changes_of_firmware_do_not_teach_the_gate_a_wide_band(rng):
    gains = np.repeat(1.35 ** rng.integers(0, 3, 5).cumsum(), 2) * np.tile([1, 1, 0.6, 0.6], 3)[:10]
    latest = _standings(rng, [*gains, gains.min() * 1.25], 0.001, Rule())[-1]
    return latest is None or latest.deciding.band < 0.1


def replays_of_one_file_do_not_make_a_slight_rise_a_sure_one(rng):
    return (
        _standings(rng, [*[1] * 11, 1 + rng.uniform(0.001, 0.003)], 0, Rule(min_effect=0))[-1].verdict
        == "same"
    )


def _one_uplink(rng, floor_a, after_a):
    """A node that sleeps, sends once, and rests at `after_a` from then on."""
    start_s = rng.uniform(3, 8)
    wave = level(rng, 20, floor_a).add(start_s, 0.1, 45e-3).add(start_s + 1, 0.2, 11e-3)
    return wave.add(start_s + 0.1, 20, after_a - floor_a)


def a_radio_left_on_is_worse_and_its_fix_is_better(rng):
    floor_a = between(rng, 3e-6, 3e-5)
    standby_a = between(rng, 8e-4, 2e-3)
    sleeps = _one_uplink(rng, floor_a, floor_a)
    stays_on = _one_uplink(rng, floor_a, standby_a)
    verdicts = [judged(sleeps, stays_on).verdict, judged(stays_on, sleeps).verdict]
    return verdicts == ["worse", "better"] and not told(stays_on).has_long_run


def a_wake_between_two_floors_is_no_new_task(rng):
    floor_a = between(rng, 1e-5, 4e-5)

    def display(after_a):
        start_s = rng.uniform(3.5, 6)
        wave = level(rng, 30, floor_a).add(start_s, 2, 0.1).add(start_s + 2, 4, 0.028)
        return wave.add(start_s + 6, 30, after_a - floor_a)

    stays_on = display(between(rng, 1e-3, 3e-3))
    sleeps = display(floor_a)
    is_judged_rightly = judged(sleeps, stays_on).cause == "sleep_floor"
    return is_judged_rightly and judged(stays_on, sleeps).verdict != "worse"


def beside_one_wake_a_leak_is_never_the_same(rng):
    floor_a = between(rng, 3e-6, 8e-6)
    factor = rng.choice([1.0, rng.uniform(1.3, 1.8), rng.uniform(2.5, 5)])
    sides = ([told(_one_uplink(rng, each, each)) for _ in range(3)] for each in (floor_a, factor * floor_a))
    found = compare(*sides)
    if factor > 2:
        return (found.verdict, found.basis) == ("worse", "sleep_current_a")
    return found.verdict == ("same" if factor == 1 else "inconclusive")


def _connection(rng, period_s, data_s):
    """A Bluetooth connection that carries data once a second, and calibrates its clock every 4 s."""
    wave = level(rng, 20, 3e-6, rate_hz=5000)
    first_s = rng.uniform(0, period_s)
    wave.every(period_s, 0.001, 3.6e-3, first_s=first_s, spread=0.01)
    wave.every(period_s * round(1 / period_s), data_s, 6.5e-3, first_s=first_s + 0.001, spread=0.01)
    return wave.every(4.0137, 0.017, 0.5e-3, spread=0.01)


def a_longer_packet_in_a_connection_is_no_shorter_interval(rng):
    return judged(_connection(rng, 0.05, 0.0008), _connection(rng, 0.05, 0.0016)).cause == "wake_charge"


def a_changed_timer_is_quoted_by_its_period_though_some_turns_last_longer(rng):
    def station(period_s):
        wave = level(rng, 30, 1e-3, rate_hz=2000)
        for start_s in np.arange(rng.uniform(0, period_s), 30, period_s):
            wave.add(start_s, 0.005 + (rng.random() < 0.1) * rng.uniform(0.01, 0.06), 95e-3)
        return wave

    found = judged(station(0.3072), station(0.1024))
    if found.cause != "wake_rate":
        return found.verdict == "inconclusive"
    quoted = found.reasons[0].values["detail"].values
    return np.allclose([quoted["before_s"], quoted["after_s"]], [0.3072, 0.1024], rtol=0.02)


def two_timers_in_step_give_no_wake_a_new_stage(rng):
    def node(is_touching):
        wave = level(rng, 20, 3e-6, rate_hz=5000).every(0.05, 0.001, 3.6e-3, first_s=0.02, spread=0.01)
        first_s = 1.02 - (0.017 if is_touching else rng.uniform(0.03, 0.036))
        return wave.every(2.0, 0.017, 0.5e-3, first_s=first_s, spread=0.01)

    return not any(wake.changed for wake in judged(node(False), node(True)).wakes)
