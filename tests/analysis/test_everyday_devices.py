"""Captures as people commonly bring them: one uplink a file, a radio left on, a Bluetooth connection."""

import numpy as np
import pytest
from pytest import approx
from support.answers import said
from support.waveforms import Waveform, radio

from ampdiff.analysis.compare import compare
from ampdiff.analysis.explain import explain
from ampdiff.analysis.kinds import sort_into_kinds
from ampdiff.analysis.wakes import WAKE


def judged(before, after):
    return compare([explain(before.trace())], [explain(after.trace())])


def ways_changed(found):
    return {each.how for wake in found.wakes for each in wake.changed}


def uplink(floor_a=5e-6, after_a=None, seed=0):
    wave = Waveform(20, floor_a, rate_hz=500, seed=seed).add(5, 0.1, 45e-3).add(6, 0.2, 11e-3)
    return wave.add(5.1, 20, (after_a or floor_a) - floor_a)


def test_a_radio_left_on_is_worse_and_its_fix_is_better():
    worse = judged(uplink(), uplink(after_a=1.5e-3))
    better = judged(uplink(after_a=1.5e-3), uplink())
    assert (worse.verdict, better.verdict, better.cause) == ("worse", "better", "sleep_floor")
    assert (better.baseline, better.candidate) == approx((1.5e-3, 5e-6), rel=0.05)


def test_a_node_that_no_longer_sends_is_no_fix_for_it():
    assert judged(uplink(after_a=1.5e-3), Waveform(20, 5e-6, rate_hz=500)).verdict == "inconclusive"


def test_the_sleep_before_it_is_no_long_run_average():
    found = explain(uplink(after_a=1.5e-3).trace())
    assert not found.has_long_run
    assert "to the end it rests at 1.5" in said(found.caveats)


def test_it_is_not_worse_than_itself_for_how_soon_the_first_uplink_came():
    def node(first_s):
        wave = Waveform(70, 5e-6, rate_hz=500).every(20, 0.1, 45e-3, first_s=first_s)
        return wave.add(first_s + 0.1, 70, 1.5e-3)

    assert judged(node(9), node(4)).verdict == judged(node(4), node(9)).verdict == "inconclusive"


def test_a_wake_between_two_floors_is_no_new_task():
    def display(after_a):
        wave = Waveform(30, 2e-5, rate_hz=500).add(4.5, 2, 0.1).add(6.5, 4, 0.028)
        return wave.add(10.5, 30, after_a - 2e-5)

    assert judged(display(2e-5), display(2e-3)).cause == "sleep_floor"
    assert judged(display(2e-3), display(2e-5)).verdict == "better"


@pytest.mark.parametrize(
    ("floor_a", "verdict", "basis"),
    [
        (5.2e-6, "same", "charge_per_wake_c"),
        (8e-6, "inconclusive", "charge_per_wake_c"),
        (25e-6, "worse", "sleep_current_a"),
        (1e-6, "better", "sleep_current_a"),
    ],
)
def test_beside_one_wake_the_floor_counts_however_little_sleep_was_recorded(floor_a, verdict, basis):
    before, after = (
        [explain(uplink(each, seed=seed).trace()) for seed in range(3)] for each in (5e-6, floor_a)
    )
    found = compare(before, after)
    assert (found.verdict, found.basis) == (verdict, basis)


def test_a_floor_does_not_decide_beside_a_wake_that_changed_too():
    dearer = uplink().add(5.1, 0.5, 45e-3)
    assert judged(uplink(after_a=2.5e-5), dearer).verdict != "better"
    assert judged(uplink().add(5.1, 0.06, 45e-3), uplink(12e-6)).verdict == "inconclusive"


def test_a_mended_leak_does_not_hide_a_dearer_wake():
    def node(wake_a, leak_a):
        return Waveform(40, 4e-6, rate_hz=200).add(12, 2, wake_a).add(14, 40, leak_a)

    verdicts = [judged(node(0.045, 1.5e-5), node(wake_a, 0)).verdict for wake_a in (0.045, 0.052)]
    assert verdicts == ["better", "inconclusive"]


@pytest.mark.parametrize(("idle_a", "late_s"), [(6e-5, 12.2), (3.7e-4, 9.45)])
def test_a_capture_that_ends_while_a_modem_idles_shows_no_higher_floor(idle_a, late_s):
    whole, cut_off = (
        Waveform(40, 4e-6, rate_hz=200).add(start_s, 2, 0.05).add(start_s + 2, 30, idle_a)
        for start_s in (4, late_s)
    )
    assert judged(whole, cut_off).verdict == judged(cut_off, whole).verdict == "inconclusive"


def test_the_only_wake_is_not_lost_to_a_quiet_episode_that_it_borders_on():
    found = explain(Waveform(40, 5e-6, rate_hz=500).add(0, 36.56, 1e-5).add(36.56, 0.1, 0.045).trace())
    assert [each.duration_s for each in found.activities] == approx([0.1], rel=0.05)
    assert not found.has_long_run


def test_a_floor_that_moved_by_two_steps_of_the_meter_does_not_decide():
    before, after = ([explain(uplink(each).trace(resolution_a=1e-5))] for each in (1.5e-5, 3.5e-5))
    assert compare(before, after).verdict == "inconclusive"


def test_a_job_that_outlasts_the_capture_is_no_higher_floor():
    cut_off, whole = (Waveform(each, 3e-3, rate_hz=500).add(8, 30, 9e-3) for each in (35, 50))
    assert judged(cut_off, whole).verdict == judged(whole, cut_off).verdict == "inconclusive"


def streaming(length_s=30, level_a=8e-3):
    wave = Waveform(40, 4e-6, rate_hz=1000).add(10, length_s, level_a)
    return wave.every(0.1, 0.005, 0.02, first_s=10.05, until_s=10 + length_s)


def test_a_device_that_runs_once_triggered_is_judged_and_its_crash_is_no_gain():
    verdicts = [
        judged(streaming(), each).verdict for each in (streaming(), streaming(30, 6e-3), streaming(2))
    ]
    assert verdicts == ["same", "better", "inconclusive"]


def test_a_meters_offset_before_a_boot_is_no_sleep():
    wave = (
        Waveform(60, 3e-6, rate_hz=500)
        .add(5, 6, 0.08)
        .add(11, 60, 9e-4)
        .every(0.3, 0.004, 0.09, first_s=11.2)
    )
    found = explain(wave.trace())
    assert found.startup and found.sleep.value == approx(9e-4, rel=0.02)


def test_short_and_long_jobs_that_take_turns_stay_apart():
    wave = Waveform(82, 1e-5, rate_hz=100).every(20, 0.3, 0.04, first_s=3).every(20, 3, 0.04, first_s=13)
    assert [each.duration_s for each in explain(wave.trace()).activities] == approx([3, 0.3], rel=0.05)


def connection(*, data_s=0.0008, calibrates_s=1.2):
    wave = Waveform(20, 3e-6, rate_hz=5000).every(0.05, 0.001, 3.6e-3, first_s=0.02, spread=0.01)
    wave.every(1, data_s, 6.5e-3, first_s=0.521, spread=0.01)
    return wave.every(4, 0.017, 0.5e-3, first_s=calibrates_s, spread=0.01)


def test_a_longer_packet_in_a_connection_is_no_shorter_interval():
    found = judged(connection(calibrates_s=1.185), connection(calibrates_s=1.185, data_s=0.0016))
    assert found.cause == "wake_charge"


def test_two_timers_in_step_give_no_wake_a_new_stage():
    assert not ways_changed(judged(connection(calibrates_s=1.185), connection(calibrates_s=1.203)))


def test_a_changed_timer_is_quoted_by_its_period_though_some_turns_last_longer():
    def station(period_s):
        wave = Waveform(30, 1e-3)
        for start_s in np.arange(0.05, 30, period_s):
            wave.add(start_s, 0.005 + (wave.rng.random() < 0.1) * wave.rng.uniform(0.01, 0.06), 95e-3)
        return wave

    assert "every 102 ms instead of 307 ms" in said(judged(station(0.3072), station(0.1024)).reasons)


def test_one_timer_whose_job_varies_in_length_is_one_activity():
    wave = Waveform(600, 4e-5, rate_hz=50)
    for start_s, length_s in zip(range(40, 600, 120), (18, 8, 42, 20, 9), strict=True):
        wave.add(start_s, length_s, 28e-3).add(start_s + length_s, 3, 90e-3)
    assert [each.period_s for each in explain(wave.trace()).activities] == [approx(120, rel=0.01)]


@pytest.mark.parametrize(("noise_a", "lengths_s"), [(3e-4, [0.062]), (4e-3, [])])
def test_a_packet_shows_on_a_board_that_never_sleeps_if_it_is_far_above_the_noise(noise_a, lengths_s):
    wave = Waveform(10, 0.07, rate_hz=500, noise_a=noise_a).add(3, 0.062, 45e-3)
    assert [each.duration_s for each in explain(wave.trace()).activities] == approx(lengths_s, abs=0.003)


def test_the_first_moments_of_a_long_job_are_no_wake_of_the_routine():
    wave = Waveform(9000, 4e-3, rate_hz=0.2, noise_a=5e-4).add(610, 5400, 0.03)
    wave.every(17.5, 11, 0.5, first_s=730, until_s=5310, spread=0.1).add(1010, 900, 8.7).add(5410, 500, 1.8)
    wave.current_a = (wave.current_a * wave.rng.normal(1, 0.005, len(wave.current_a))).round(3)
    found = explain(wave.trace())
    assert found.others and found.mean.value == approx(4e-3, rel=0.01)


def test_a_wake_on_a_risen_floor_is_given_at_its_own_level():
    wave = Waveform(1.92, 0.067, rate_hz=1000, noise_a=3e-4).add(0.7, 2, 0.018)
    found = explain(wave.add(0.7, 0.034, 0.105).add(0.84, 2, 0.034).trace())
    assert [each.level for each in found.activities] == approx([0.119, 0.19], rel=0.02)


def test_a_regulators_pulse_beside_a_wake_is_no_part_of_it():
    wave = Waveform(10, 8e-7, rate_hz=20_000).every(0.05, 1e-4, 4e-3, first_s=0.008)
    wake = explain(wave.every(1, 0.004, 3e-3, first_s=0.501).trace()).activities[0]
    assert [wake.duration_s, wake.profiles[0].duration_s] == approx([0.004, 0.004], rel=0.05)


@pytest.mark.parametrize("seed", range(3))
def test_answers_to_scanners_are_no_change_of_a_stage(seed):
    assert not ways_changed(judged(radio(seed, answered=0.4), radio(seed + 10, answered=0.4)))


@pytest.mark.parametrize(("change", "how"), [({"send_a": 10.5e-3}, "higher"), ({"send_s": 4.5e-4}, "longer")])
def test_packets_that_each_side_cuts_otherwise_are_still_paired(change, how):
    assert ways_changed(judged(radio(0, packets=6), radio(1, packets=6, **change))) == {how}


def test_long_turns_of_a_beat_are_sorted_with_each_other_first():
    def wakes(starts_s, excess, peak):
        found = np.zeros(len(starts_s), WAKE)
        found["start_s"], found["end_s"] = starts_s, starts_s + excess / peak
        found["excess"], found["peak"] = excess, peak
        return found

    turns_s = np.arange(55.0)
    long_s = turns_s[::5]
    is_taller = np.isin(long_s, (15, 35))
    every = (
        wakes(np.setdiff1d(turns_s, long_s), 5e-4, 0.02),
        wakes(long_s[~is_taller], 1.4e-3, 0.02),
        wakes(long_s[is_taller], 1.4e-3, 0.08),
    )
    kinds = sort_into_kinds(np.sort(np.concatenate(every), order="start_s"), 0.01, 0.001)
    assert sorted(map(len, kinds)) == [11, 44]


@pytest.mark.parametrize("every", [3, 4, 6, 8])
@pytest.mark.parametrize("sleeps_through", [False, True])
def test_a_timer_whose_every_few_turns_send_is_quoted_by_its_own_period(every, sleeps_through):
    wave = Waveform(120, 5e-6, rate_hz=1000)
    start_s = 0.3
    for number in range(99):
        length_s = 0.07 if number % every == 1 else 0.01
        wave.add(start_s, length_s, 8e-3)
        start_s += 1.19 + (length_s if sleeps_through else 0.01)
    found = explain(wave.trace())
    reading = max(found.activities, key=lambda each: each.count)
    assert reading.regular and reading.period_s == approx(1.2, rel=0.01) and not found.digest


@pytest.mark.parametrize(
    ("length_s", "level_a", "usual_cause"),
    [(6e-4, 7e-3, "like_longer_wake"), (4e-4, 10e-3, "like_higher_wake")],
)
def test_longer_packets_in_their_slots_are_no_more_transmit_power(length_s, level_a, usual_cause):
    def train(length_s, level_a, seed):
        wave = Waveform(3, 3e-6, rate_hz=50_000, seed=seed).every(0.1, 0.016, 1e-3, first_s=0.05, spread=0.01)
        for slot in range(12):
            wave.every(0.1, length_s, level_a, first_s=0.053 + slot * 0.001, spread=0.01)
        return wave

    found = judged(train(4e-4, 7e-3, 0), train(length_s, level_a, 1))
    assert found.advice.code == usual_cause
