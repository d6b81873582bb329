"""Captures of a few cycles, cut anywhere: a tag that connects, one wake in a file, and bursts."""

import numpy as np
import pytest
from pytest import approx
from scipy.signal import lfilter
from support.answers import said
from support.waveforms import Waveform, modem

from ampdiff.analysis.compare import compare
from ampdiff.analysis.explain import explain
from ampdiff.analysis.judgement import Rule
from ampdiff.analysis.run_figures import figures_of
from ampdiff.analysis.steps import lasting_steps

#: The tag's floor, its advertising and its plateaus.
TAG_A = 2e-6 + 16e-6 / 1.003 + 30e-6


def tag(duration_s, *, plateau_s=3.0, connected_s=(0, 0), interval_s=0.015, boot_s=0.0, rate_hz=2000):
    wave = (
        Waveform(duration_s, 2e-6, rate_hz=rate_hz)
        .every(10, 1, 0.3e-3, first_s=plateau_s)
        .add(0, boot_s, 3e-3)
    )
    for start_s in np.arange(boot_s + 0.4, duration_s, 1.003):
        if not connected_s[0] < start_s < connected_s[1]:
            wave.add(start_s, 0.004, 4e-3)
    for start_s in np.arange(*connected_s, interval_s):
        wave.add(start_s, 0.002, 3e-3)
    return wave


def story(found):
    return [(each.role, round(each.end_s)) for each in found.episodes]


@pytest.mark.parametrize("interval_s", [0.015, 0.03])
@pytest.mark.parametrize("plateau_s", [0.5, 3.0, 8.2])
def test_a_connection_neither_slows_the_plateaus_nor_makes_one_odd(plateau_s, interval_s):
    found = explain(tag(55, plateau_s=plateau_s, connected_s=(20, 30), interval_s=interval_s).trace())
    assert story(found) == [("routine", 20), ("other", 30), ("routine", 55)]
    assert found.mean.value == approx(TAG_A, rel=0.01)
    assert found.digest == []


@pytest.mark.parametrize("duration_s", [18, 22])
def test_two_plateaus_are_wakes_and_no_steps_of_the_floor(duration_s):
    found = explain(tag(duration_s).trace())
    assert (found.activities[0].count, found.activities[0].duration_s) == approx((2, 1.0), rel=0.03)
    assert found.floor.value == approx(2e-6, rel=0.05) and found.digest == []


@pytest.mark.parametrize("connected_s", [(6, 16), (30, 60)])
def test_start_up_ends_where_the_tag_first_sleeps(connected_s):
    found = explain(tag(60, plateau_s=8, connected_s=connected_s, boot_s=2).trace())
    assert story(found)[:2] == [("startup", 2), ("routine", connected_s[0])]
    assert found.mean.value == approx(TAG_A, rel=0.01)


@pytest.mark.parametrize("seed", range(6))
def test_a_tag_with_a_regulator_boots_advertises_and_connects(seed):
    """Its wakes have tails and drift across the bins, and a plateau may touch either end of the connection."""
    rng = np.random.default_rng(seed)
    connected_s = (rng.uniform(12, 16), rng.uniform(28, 34))
    interval_s = rng.choice([0.0075, 0.015, 0.03]) * 1.00011
    wave = tag(
        48,
        plateau_s=connected_s[seed % 2] % 10 - rng.uniform(-0.2, 1.2),
        connected_s=connected_s,
        interval_s=interval_s,
        boot_s=2,
        rate_hz=10_000,
    )
    wave.every(0.0471, 0.0003, 90e-6)
    wave.current_a[1:] = lfilter([0.3], [1, -0.7], wave.current_a)[1:]
    found = explain(wave.trace())
    assert [each.role for each in found.episodes] == ["startup", "routine", "other", "routine"]
    assert (found.episodes[2].start_s, found.episodes[2].end_s) == approx(connected_s, abs=0.1)
    assert found.floor.value == approx(2.57e-6, rel=0.05)
    assert found.others[0].activities[0].period_s == approx(interval_s, rel=0.01)
    assert not {each.kind for each in found.digest} & {"stuck", "began", "stopped"}


def test_close_wakes_with_tails_are_no_steady_load():
    wave = Waveform(10, 2e-6, rate_hz=1000).every(0.015, 0.002, 3e-3, first_s=0.003)
    wave.current_a = lfilter([0.4], [1, -0.6], wave.current_a)
    found = explain(wave.trace())
    assert found.activities[0].period_s == approx(0.015, rel=0.01) and found.floor.value < 20e-6


def uplink(before_s, after_s, transmit_s=0.2):
    wave = Waveform(before_s + 10 + after_s, 0.8e-3, rate_hz=1000).hum(0.8e-3)
    for offset_s, length_s, level_a in (
        (0, 3.3, 8e-3),
        (3.8, 3, 8e-3),
        (6.8, transmit_s, 0.09),
        (9, 1, 7e-3),
    ):
        wave.add(before_s + offset_s, length_s, level_a)
    return explain(wave.trace())


def test_one_long_wake_is_judged_by_its_charge_however_much_sleep_is_around_it():
    runs = [uplink(*around_s) for around_s in ((0.5, 12), (5.5, 3.5), (6, 0.6))]
    assert [len(run.episodes) for run in runs] == [1, 1, 1]
    found = compare(runs, [uplink(before_s, 3, transmit_s=0.6) for before_s in (1, 3, 6)])
    assert (found.verdict, found.basis, found.change) == (
        "worse",
        "charge_per_wake_c",
        approx(0.036, rel=0.03),
    )


def test_a_longer_job_in_a_longer_log_is_not_the_same():
    before, after = (
        explain(Waveform(15 * scale, 0.42, rate_hz=10, noise_a=5e-3).add(3 * scale, 8 * scale, 0.33).trace())
        for scale in (1, 1.19)
    )
    assert compare([before], [after]).verdict != "same"


@pytest.mark.parametrize("first_s", [-4, 0.3, 5, 12])
def test_two_or_three_bursts_give_the_long_run(first_s):
    wave = Waveform(50, 2e-6)
    for start_s in np.arange(first_s, 50, 20):
        wave.every(0.1013, 0.004, 4e-3, first_s=start_s, until_s=start_s + 5)
    found = explain(wave.trace())
    if len(found.episodes) == 1:
        assert found.mean.value == approx(2e-6 + 50 * 16e-6 / 20, rel=0.01)
    else:
        assert {each.role for each in found.episodes} == {"routine", "other"}


@pytest.mark.parametrize("first_s", [2, 17])
def test_fast_polls_after_each_report_are_counted_in_its_cycles(first_s):
    wave = (
        Waveform(130, 3e-6, rate_hz=4000)
        .every(3, 0.006, 9e-3, first_s=0.1)
        .every(30, 0.04, 4e-3, first_s=first_s)
    )
    for number in range(1, 7):
        wave.every(30, 0.006, 9e-3, first_s=first_s + 0.21 * number)
    found = explain(wave.trace())
    assert found.mean.value == approx(3e-6 + (16 * 54e-6 + 160e-6) / 30, rel=0.005)
    assert found.mean.margin() < 0.04 * found.mean.value


def test_a_microamp_before_another_quiet_level_is_a_sleep():
    found = explain(Waveform(60, 1.2e-6, rate_hz=200).add(20, 40, 4e-6).trace())
    assert found.rest.value == approx(1.2e-6, rel=0.02)


def test_two_connections_that_hide_plateaus_give_no_false_verdict():
    def run(plateau_s):
        wave = tag(60, plateau_s=plateau_s, connected_s=(14.7, 22))
        return explain(wave.every(0.015, 0.002, 3e-3, first_s=36, until_s=42.7).trace())

    assert not compare([run(3)], [run(9)]).is_real


def connection(wave, start_s, length_s):
    wave.add(start_s, length_s, 40e-6)
    return wave.every(0.16, 0.06, 20e-3, first_s=start_s, until_s=start_s + length_s)


def test_a_connection_that_doubles_is_worse_over_runs_and_in_a_trend():
    def run(seed, length_s):
        wave = Waveform(100, 4e-6, rate_hz=100, seed=seed)
        return explain(connection(wave, 20, length_s * wave.rng.normal(1, 0.05)).trace())

    runs = [run(seed, 12 if seed < 8 else 24) for seed in range(14)]
    found = compare(runs[:8], runs[8:11])
    assert (found.verdict, found.basis) == ("worse", "episode_charge_c")
    assert compare(runs[:4], runs[4:8]).verdict != "worse"
    (step,) = lasting_steps([figures_of(each, {}) for each in runs], Rule())
    assert (step.place, step.after / step.before) == approx((8, 2), rel=0.1)


def test_a_start_up_that_fills_the_capture_is_not_taken_for_a_new_routine():
    before, after = (
        explain(connection(Waveform(40, 4e-6, rate_hz=100), 0, length_s).add(length_s, 6, 0.3e-3).trace())
        for length_s in (10, 31)
    )
    assert compare([before], [after]).refusal.code == "may_still_be_starting"


def attaching(duration_s, **options):
    return explain(modem(duration_s, **options).trace())


@pytest.mark.parametrize("duration_s", [5, 11, 17])
def test_a_capture_that_ends_before_the_modem_sleeps_gets_no_verdict(duration_s):
    assert compare([attaching(90)], [attaching(duration_s)]).verdict == "inconclusive"


@pytest.mark.parametrize("duration_s", [3, 6, 11, 17, 19.05])
def test_nor_is_its_idle_level_a_sleep_current(duration_s):
    found = attaching(duration_s)
    assert (found.sleep, found.too_short) == (None, True)
    assert compare([found], [attaching(duration_s)]).refusal.code == "ends_soon_after_startup"


def test_nor_is_it_where_the_first_bursts_are_few_and_long():
    wave = Waveform(4, 35e-6, rate_hz=100)
    for start_s, length_s, level_a in (
        (0, 0.4, 4e-3),
        (0.9, 0.1, 20e-3),
        (1.5, 1.6, 35e-3),
        (3.6, 0.05, 8e-3),
    ):
        wave.add(start_s, length_s, level_a)
    assert explain(wave.trace()).sleep is None


def test_nor_is_a_level_that_it_holds_for_a_moment_above_its_idle():
    wave = Waveform(9.5, 35e-6, rate_hz=100).every(0.16, 0.06, 35e-3, first_s=0, until_s=7.8)
    assert explain(wave.add(7.8, 2, 4e-4).trace()).sleep is None


def test_pagings_that_go_on_or_rest_in_deep_sleep_are_the_routine():
    assert attaching(60, pages_until_s=60).sleep.value == approx(44e-6, rel=0.02)
    assert attaching(17, idle_a=0).sleep.value == approx(4e-6, rel=0.02)


@pytest.mark.parametrize("asleep_s", [1, 3])
def test_a_wake_that_opens_the_capture_is_followed_by_its_sleep_current(asleep_s):
    wave = Waveform(4 + asleep_s, 2e-5, rate_hz=1000).add(0, 4, 0.04).every(0.3, 0.02, 0.15, until_s=3.9)
    assert explain(wave.trace()).sleep.value == approx(2e-5, rel=0.02)


def test_bare_sleep_that_steps_after_start_up_is_not_blended():
    found = explain(Waveform(100, 5e-6, rate_hz=200).add(0, 8, 20e-3).add(45, 55, 3.5e-6).trace())
    assert (found.sleep.value, found.episodes[-1].floor) == approx((8.5e-6, 8.5e-6), rel=0.01)
    assert found.mean.value == approx(7.09e-6, rel=0.01)


def test_two_low_levels_before_the_work_begins_do_not_hide_its_wakes():
    wave = Waveform(66, 0.006, rate_hz=1000, noise_a=2e-5).add(0, 1, -0.002).add(1, 1, -0.0035)
    for start_s in np.arange(2, 60, 12.8):
        wave.every(0.11, 0.09, 0.003, first_s=start_s + 0.1, until_s=start_s + 1.7)
        wave.add(start_s + 1.9, 10.9, 0.005)
    work = explain(wave.trace()).activities[0]
    assert (work.period_s, work.level) == approx((12.8, 0.011), rel=0.03)


@pytest.mark.parametrize("interval_s", [0.1, 0.2])
def test_a_connection_that_does_not_double_the_average_is_an_episode_too(interval_s):
    wave = tag(60, boot_s=2).every(interval_s, 0.001, 2e-3, first_s=20, until_s=40)
    found = explain(wave.trace())
    assert story(found) == [("startup", 2), ("routine", 20), ("other", 40), ("routine", 60)]
    assert found.mean.value == approx(TAG_A, rel=0.02)
    reasons = compare([explain(tag(60, boot_s=2).trace())], [found]).reasons
    assert "only_one_side_has" in [each.code for each in reasons]


def booting(first_s, *, boot_s=12.0, extra_s=None):
    wave = Waveform(300, 1e-5, rate_hz=100).add(0, boot_s, 0.06).every(20, 2, 0.05, first_s=first_s)
    return explain((wave if extra_s is None else wave.add(extra_s, 2, 0.05)).trace())


def test_a_timed_wake_that_falls_within_one_start_up_does_not_prevent_same():
    found = compare([booting(15)], [booting(5)])
    assert found.verdict == "same" and "Without them it takes 720 mC and 720 mC" in said(found)
    assert found.parts["startup"].candidate == approx(0.82, rel=0.01)


@pytest.mark.parametrize("changes", [{"first_s": 15, "extra_s": 5}, {"first_s": 5, "boot_s": 13}])
def test_work_of_the_start_up_itself_does(changes):
    assert compare([booting(15)], [booting(**changes)]).verdict == "inconclusive"


def test_a_brief_wake_over_a_high_floor_is_no_noise():
    found = explain(Waveform(50, 0.095, rate_hz=1000, noise_a=1e-3).every(30, 0.45, 0.09, first_s=9).trace())
    assert (found.activities[0].count, found.floor.value) == approx((2, 0.095), rel=0.002)


def test_a_floor_that_rises_early_is_no_start_up():
    found = explain(Waveform(100, 5e-6, rate_hz=200).add(30, 70, 3e-6).trace())
    assert found.startup is None and [each.kind for each in found.digest] == ["level_shift"]


@pytest.mark.parametrize("phase", [0.03, -0.03, 0.3])
def test_clean_hum_in_step_with_the_samples_stays_in_the_floor(phase):
    wave = Waveform(120, 0.8e-3, rate_hz=500, noise_a=1e-5).every(8, 2, 12e-3, first_s=1)
    wave.current_a += 0.8e-3 * np.sin(2 * np.pi * 50 * wave.times_s + phase)
    assert explain(wave.trace()).floor.value == approx(0.8e-3, rel=0.02)


@pytest.mark.parametrize("seed", range(12))
def test_hum_with_its_crests_in_every_other_bin_is_no_crowd_of_wakes(seed):
    wave = Waveform(50, 1e-3, rate_hz=1000, seed=seed).every(6, 1.2, 6e-4, first_s=2)
    wave.current_a += 1e-3 * np.sin(2 * np.pi * 50 * wave.times_s + 0.03 * seed)
    assert explain(wave.trace()).floor.value == approx(1e-3, rel=0.03)


def test_a_connection_whose_wakes_meet_the_adverts_keeps_its_last_second():
    wave = Waveform(60, 2e-6, rate_hz=400).every(1, 0.005, 4e-3, first_s=0.0025)
    found = explain(wave.every(0.1, 0.01, 5e-3, first_s=20, until_s=35).trace())
    assert story(found) == [("routine", 20), ("other", 35), ("routine", 60)]
    assert found.mean.value == approx(22e-6, rel=0.01)


def test_a_connection_that_opens_the_capture_is_no_modems_attach():
    wave = Waveform(32, 2e-5).every(0.015, 0.003, 5e-3, until_s=22).every(0.6, 0.003, 6e-3, first_s=22.1)
    assert explain(wave.trace()).sleep.value == approx(2e-5, rel=0.02)


def test_two_refreshes_of_a_display_are_wakes_though_a_clock_ticks_between():
    wave = Waveform(125, 13e-6, rate_hz=1000).every(1, 0.001, 1e-3)
    for start_s in (20, 75):
        wave.add(start_s, 8, 3e-3).every(0.25, 0.04, 0.017, first_s=start_s, until_s=start_s + 8)
    found = explain(wave.trace())
    assert (len(found.episodes), found.too_short) == (1, True)


def test_two_connections_are_episodes_though_the_adverts_add_little():
    wave = Waveform(90, 1e-5).every(1.5, 0.002, 3e-3)
    for start_s in (20, 60):
        wave.every(0.03, 0.002, 4e-3, first_s=start_s, until_s=start_s + 9)
    assert [each.role for each in explain(wave.trace()).episodes] == ["routine", "other"] * 2 + ["routine"]


def test_a_leak_under_a_fast_beat_is_no_tail_of_its_wakes():
    wave = Waveform(60, 3e-6).every(0.05, 0.003, 5e-3).add(35, 25, 2e-4)
    assert [(each.kind, round(each.time_s)) for each in explain(wave.trace()).digest] == [("level_shift", 35)]


def test_of_two_ways_of_running_that_average_alike_the_deeper_sleep_is_the_routine():
    wave = Waveform(100, 5e-6).add(0, 70, 4e-5).every(1, 0.03, 0.015, first_s=0.4, until_s=70)
    found = explain(wave.every(1, 0.034, 0.015, first_s=70.4).trace())
    assert len(found.episodes) == 2 and found.rest.value == approx(5e-6, rel=0.02)


def test_retries_that_fall_together_early_are_no_start_up():
    wave = Waveform(90, 5e-6, rate_hz=500).every(1, 0.03, 0.02, first_s=0.5)
    for number in (11, 13, 15, 17):
        wave.add(number + 0.53, 0.08, 0.02)
    assert explain(wave.trace()).startup is None


def test_one_spell_of_a_fast_beat_is_one_event():
    wave = Waveform(87, 1e-5).every(0.3, 0.003, 4e-3, first_s=0.15)
    wave.every(0.1, 0.002, 1.5e-3, first_s=52, until_s=62)
    found = explain(wave.trace())
    spell = found.activities[1]
    assert spell.count == 100 and spell.rate.margin() > spell.rate.value


def test_the_tails_of_a_regulators_pulses_stay_in_the_floor():
    wave = Waveform(5, 4e-7, rate_hz=10_000, noise_a=3e-7).every(0.08, 0.0002, 4e-4).every(0.12, 0.003, 5e-3)
    wave.current_a = lfilter([0.04], [1, -0.96], wave.current_a)
    assert explain(wave.trace()).floor.value == approx(1.4e-6, rel=0.2)


def test_a_report_on_its_own_timer_is_no_retry_of_the_polls():
    wave = Waveform(150, 2e-6).every(1, 0.004, 0.012, first_s=0.2).every(10, 0.012, 0.012, first_s=0.7)
    assert explain(wave.trace()).digest == []


def test_a_boot_before_fast_advertising_is_not_stuck():
    wave = Waveform(56, 7e-6).add(0, 0.5, 3e-3).every(0.05, 0.003, 5e-3, first_s=0.52, until_s=30)
    found = explain(wave.every(1, 0.003, 5e-3, first_s=30.5).trace())
    assert "stuck" not in [each.kind for each in found.digest]


def test_wakes_a_few_samples_apart_are_found_though_each_tail_reaches_the_next():
    wave = Waveform(10, 2e-6, rate_hz=2000).every(0.0075, 0.002, 6e-3, first_s=0)
    wave.current_a = lfilter([0.35], [1, -0.65], wave.current_a).reshape(-1, 2).mean(axis=1)
    wave.rate_hz = 1000
    assert explain(wave.trace()).activities[0].period_s == approx(0.0075, rel=0.01)


def test_an_episode_that_steps_down_does_not_rest_above_its_own_mean():
    wave = Waveform(66, 0.006, rate_hz=1000, noise_a=2e-5).add(0, 1.1, -0.002).add(1.1, 0.9, -0.0035)
    found = explain(wave.every(12.8, 10.9, 0.005, first_s=3.9).trace())
    assert (found.episodes[0].end_s, found.episodes[0].floor) == approx((2, 0.0025), rel=0.03)


@pytest.mark.parametrize("from_s", [0.7, 0.9, 1.1])
def test_hum_that_jumps_for_a_moment_is_neither_floor_nor_wake(from_s):
    wave = Waveform(2, 5e-5, rate_hz=2000).every(0.4, 0.05, 7e-3, first_s=0.2)
    is_near = (wave.times_s > from_s) & (wave.times_s < from_s + 0.2)
    wave.current_a += np.where(is_near, 1.2e-3, 3e-4) * np.sin(2 * np.pi * 50.03 * wave.times_s)
    found = explain(wave.trace())
    assert [each.count for each in found.activities] == [5]
    assert found.floor.value == approx(5e-5, rel=0.08)


def test_a_floors_own_dips_are_not_levelled_with_the_hum():
    wave = Waveform(20, 5e-3, rate_hz=1000).hum(5e-4).every(1, 0.1, 0.03, first_s=0.5)
    found = explain(wave.every(1, 0.01, -4e-3, first_s=0.2).trace())
    assert found.floor.value == approx(5e-3 - 4e-3 * 0.01 / 0.9, rel=0.002)


@pytest.mark.parametrize("seed", range(4))
def test_a_small_wake_where_hum_jumps_is_not_missed(seed):
    wave = Waveform(40, 5e-6, rate_hz=100, noise_a=3e-7, seed=seed).every(0.503, 0.03, 6e-5)
    amplitudes_a = np.where(wave.times_s % 3.11 < 0.9, 6e-5, 2e-5)
    wave.current_a += amplitudes_a * np.sin(2 * np.pi * 50.03 * wave.times_s + 1)
    assert "missed" not in [each.kind for each in explain(wave.trace()).digest]
