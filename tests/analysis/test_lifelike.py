"""Healthy devices that are easily misread: trains of pagings, repeated connections, slow tails and deep sleep."""

import numpy as np
import pytest
from pytest import approx
from support.answers import said
from support.waveforms import Waveform

from ampdiff.analysis.compare import compare
from ampdiff.analysis.explain import explain
from ampdiff.analysis.history import standings
from ampdiff.analysis.judgement import Rule
from ampdiff.analysis.run_figures import figures_of


def modem(duration_s, pagings=32):
    wave = Waveform(duration_s, 4e-6, rate_hz=500).every(60, 1.5, 45e-3, first_s=20)
    for number in range(pagings):
        wave.every(60, 0.03, 25e-3, first_s=21.6 + 0.32 * number)
    return wave.trace()


@pytest.mark.parametrize("duration_s", [130, 190, 600])
def test_a_modems_pagings_neither_begin_nor_stop_nor_go_missing(duration_s):
    kinds = {finding.kind for finding in explain(modem(duration_s)).digest}
    assert not kinds & {"began", "stopped", "missed", "stuck"}


def test_where_start_up_grows_to_fill_the_capture_the_advice_can_be_followed():
    def tag(fast_s, duration_s):
        wave = Waveform(duration_s, 2e-6, rate_hz=1000).every(0.045, 0.012, 5e-3, first_s=0, until_s=fast_s)
        return [explain(wave.every(1.0037, 0.012, 5e-3, first_s=fast_s + 0.5).trace())]

    assert compare(tag(30, 100), tag(60, 100)).advice.code == "record_past_startup"
    assert compare(tag(30, 190), tag(60, 190)).cause == "startup"


def test_a_longer_train_of_pagings_is_no_shorter_timer():
    found = compare([explain(modem(400))], [explain(modem(400, pagings=64))])
    assert (found.verdict, found.advice.code) == ("worse", "like_longer_trains")
    assert "still comes every 320 ms" in said(found)


def test_windows_of_one_capture_are_never_worse_than_each_other():
    trace = modem(700)
    runs = [explain(trace.window(start_s, start_s + 150)) for start_s in (516.3, 514.2, 100)]
    assert not any(compare([one], [other]).is_real for one in runs for other in runs)


@pytest.mark.parametrize("start_s", [94.6, 455.3, 479.9])
def test_a_connection_in_every_minute_is_part_of_the_long_run(start_s):
    wave = Waveform(700, 3e-6, rate_hz=1000).every(1.005, 0.003, 5.7e-3, first_s=0.6)
    for at_s in (np.arange(5, 690, 60)[:, None] + np.arange(0, 8, 0.03)).ravel():
        wave.add(at_s, 0.002, 3.4e-3)
    found = explain(wave.trace().window(start_s, start_s + 200))
    assert len(found.episodes) == 1
    assert found.mean.value == approx(50.2e-6, abs=found.mean.margin())


def test_a_slow_tail_is_no_floor():
    def tailing(decay_s):
        wave = Waveform(200, 3e-6, rate_hz=500).every(20, 0.05, 10e-3, first_s=5)
        wave.current_a += 200e-6 * np.exp(-((np.arange(100_000) / 500 - 5.05) % 20) / decay_s)
        return explain(wave.trace())

    quick, slow = tailing(2), tailing(4)
    assert quick.floor.value == approx(3e-6, rel=0.1) and not quick.digest
    assert slow.floor.value < 7e-6 and not slow.digest
    assert compare([quick], [slow]).cause == "wake_charge"


def test_no_wake_spans_a_gap():
    wave = Waveform(90, 2e-6).every(2, 0.5, 2e-3, first_s=0.3)
    wave.current_a[wave.span(20.5, 30.5)] = np.nan
    assert [each.duration_s for each in explain(wave.trace()).activities] == [approx(0.5, rel=0.02)]


def test_a_microamp_with_its_supply_measured_is_a_deep_sleep():
    def sleeping(floor_a):
        wave = Waveform(90, floor_a, noise_a=5e-8).add(30, 20, 2.5e-6 - floor_a)
        for at_s in np.arange(30.05, 50, 0.1):
            wave.add(at_s, 0.003, 6e-3)
        return explain(wave.trace(volts=3.0))

    found = compare([sleeping(0.4e-6)], [sleeping(0.9e-6)])
    assert (found.verdict, found.cause) == ("worse", "sleep_floor")


@pytest.mark.parametrize("off_s", [0.05, 0.25, 0.9])
def test_a_moment_without_power_is_no_floor(off_s):
    wave = Waveform(6, 0.3e-6).add(off_s, 6, 10e-3).add(off_s, 1, 0.1)
    found = explain(wave.trace())
    assert [episode.role for episode in found.episodes] == ["off", "startup", "routine"]
    assert (found.rest.value, found.startup.charge) == approx((10e-3, 0.11), rel=0.02)


@pytest.mark.parametrize("rate_hz", [50, 1000])
def test_a_device_that_is_nearly_always_awake_still_has_its_sleep_for_a_floor(rate_hz):
    found = explain(Waveform(100, 5e-6, rate_hz=rate_hz).every(10, 9.8, 0.05, first_s=-3).trace())
    assert found.floor.value == approx(5e-6, rel=0.05)
    assert (found.activities[0].period_s, found.mean.value) == approx((10, 0.049), rel=0.01)


def test_the_last_pauses_of_a_connection_are_not_the_floor_of_a_leak():
    wave = Waveform(100, 2e-3, rate_hz=100)
    for start_s in (0.2, 0.8, 1.4):
        wave.current_a[wave.span(start_s, start_s + 0.5)] = 40e-6
    assert explain(wave.trace()).rest.value == approx(2e-3, rel=0.05)


def test_a_wake_that_falls_inside_another_keeps_its_turn_and_its_charge():
    wave = Waveform(60, 5e-6).every(1.013, 0.04, 40e-3, first_s=0.3).every(0.371, 0.02, 10e-3, first_s=0.1)
    large, small = explain(wave.trace()).activities
    assert (large.charge, small.charge) == approx((1.6e-3, 0.2e-3), rel=0.005)
    assert (large.rate.value, small.rate.value) == approx((1 / 1.013, 1 / 0.371), rel=0.005)


def test_a_retry_in_a_turns_place_is_not_taken_apart():
    wave = Waveform(60, 5e-6).every(1, 0.02, 10e-3, first_s=0.3).every(7, 0.04, 10e-3, first_s=2.32)
    assert sum(each.count for each in explain(wave.trace()).activities) == 60


def bursts(duration_s):
    wave = Waveform(duration_s, 5e-6, rate_hz=5000)
    for number in range(11):
        wave.every(2.4, 0.004, 0.05, first_s=0.5 + 0.12 * number)
    return wave


@pytest.mark.parametrize("duration_s", [20, 21, 70])
def test_bursts_are_averaged_over_whole_cycles(duration_s):
    found = explain(bursts(duration_s).trace())
    assert found.mean.value == approx(5e-6 + 11 * 2e-4 / 2.4, rel=0.003)
    assert found.mean.margin() < 0.01 * found.mean.value


def test_an_upload_on_a_clock_is_not_unusual_nor_are_the_pauses_that_it_moves():
    assert explain(bursts(70).every(30, 0.4, 0.15, first_s=3.1).trace()).digest == []


def test_a_wakes_length_goes_with_its_charge_where_one_lasts_twice_as_long():
    wave = (
        Waveform(130, 2e-3, rate_hz=100, noise_a=1e-5).every(31, 0.3, 4e-3, first_s=20).add(51.3, 0.3, 4e-3)
    )
    wake = explain(wave.trace()).activities[0]
    assert wake.charge / wake.duration_s == approx(6e-3, rel=0.02)


def tag(connections_s, duration_s=110, *, rate_hz=1000, interval_s=0.015, seed=0):
    """It advertises, and reads a sensor every 10 s: 48.5 µA."""
    wave = Waveform(duration_s, 1.5e-6, rate_hz=rate_hz, seed=seed).every(10, 1, 0.3e-3, first_s=2.9)
    for at_s in np.arange(0.4, duration_s, 1.005):
        if not any(start_s < at_s < end_s for start_s, end_s in connections_s):
            wave.add(at_s, 0.003, 5.7e-3)
    for start_s, end_s in connections_s:
        wave.every(interval_s, 0.002, 3e-3, first_s=start_s, until_s=end_s)
    return explain(wave.trace())


@pytest.mark.parametrize(
    "connections_s",
    [[(8, 16), (35, 47), (80, 86)], [(9.7, 19.8), (42.5, 52.2), (76, 87.7), (98.2, 112.4), (136.8, 145.6)]],
)
def test_connections_at_no_set_time_are_episodes_however_many(connections_s):
    found = tag(connections_s, 169)
    others = [(each.start_s, each.end_s) for each in found.episodes if each.role == "other"]
    assert np.array(others) == approx(np.array(connections_s), abs=1.1)
    assert found.mean.value == approx(48.5e-6, rel=0.02)
    assert found.digest == []
    assert compare([tag([], seed=1)], [found]).verdict == "inconclusive"


def test_connections_on_a_timer_are_not_worse_than_two_that_were_cut_out():
    timed = tag([(10, 18), (45, 53), (80, 88)])
    assert len(timed.episodes) == 1
    found = compare([tag([(10, 18), (45, 53)], seed=1)], [timed])
    assert found.verdict == "inconclusive" and "to count in its routine" in said(found)
    assert compare([tag([], seed=1)], [timed]).verdict == "worse"


def test_close_wakes_are_read_finely_for_minutes():
    wave = Waveform(200, 2e-6, rate_hz=10_000).every(0.045, 0.002, 3e-3).every(0.041, 0.0003, 90e-6)
    (wake,) = explain(wave.trace()).activities
    assert (wake.count, wake.duration_s) == approx((200 / 0.045, 0.002), rel=0.03)


def test_a_step_to_a_level_that_lasts_is_no_wake():
    found = explain(Waveform(100, 4e-6, rate_hz=100).add(70, 30, 700e-6).trace())
    assert [each.floor for each in found.episodes] == approx([4e-6, 704e-6], rel=0.01)


def test_a_floor_that_triples_near_the_end_is_mentioned():
    def beacon(leak_a):
        return explain(Waveform(100, 4e-6).every(1, 0.005, 8e-3).add(95, 5, leak_a).trace())

    found = compare([beacon(0)], [beacon(8e-6)])
    assert "in_the_candidate" in [warning.code for warning in found.warnings]


@pytest.mark.parametrize("first_s", [-0.1, 0.3])
def test_a_capture_that_begins_with_a_usual_plateau_has_no_start_up(first_s):
    wave = Waveform(60, 1.5e-6, rate_hz=1000).every(10, 1.2, 0.3e-3, first_s=first_s).every(0.5, 0.003, 5e-3)
    found = explain(wave.every(0.03, 0.002, 6e-3, first_s=9, until_s=20).trace())
    assert [each.role for each in found.episodes] == ["routine", "other", "routine"]


def test_the_tails_of_a_connections_events_are_no_higher_floor():
    wave = Waveform(50, 1.5e-6).every(1, 0.003, 5e-3).every(0.015, 0.002, 3e-3, first_s=20, until_s=30)
    wave.current_a = np.convolve(wave.current_a, np.exp(-np.arange(80) / 4) / 4.52, "valid")
    found = explain(wave.trace())
    assert len(found.episodes) == 3 and found.digest == []


def bursting(starts_s, lengths_s, current_a=2e-3, seed=0):
    wave = Waveform(600, 5e-6, rate_hz=200, seed=seed).every(4, 0.02, 2e-3 / 1.5)
    for start_s, length_s in np.broadcast(starts_s, lengths_s):
        wave.every(0.1, 0.02, current_a, first_s=start_s, until_s=start_s + length_s)
    return explain(wave.trace())


def test_a_burst_at_no_set_time_counts_as_one_event():
    def by_chance(seed):
        rng = np.random.default_rng(seed)
        starts_s = np.cumsum(rng.uniform(25, 75, 11))
        return bursting(starts_s[starts_s < 580], rng.uniform(3, 15, 11)[starts_s < 580], seed=seed)

    runs = [by_chance(seed) for seed in range(4)]
    assert not any(compare([one], [other]).is_real for one in runs for other in runs)
    assert not any(finding.kind == "missed" for run in runs for finding in run.digest)


def test_cheap_bursts_on_a_timer_are_not_worse_than_dear_ones_that_were_cut_out():
    dear = bursting([40, 150, 190, 330, 390, 540], 15, 8e-3)
    found = compare([dear], [bursting(np.arange(40, 600, 120), 8)])
    assert dear.others and found.verdict == "inconclusive"


def test_a_device_that_hangs_was_not_starting_up():
    wave = Waveform(300, 5e-6, rate_hz=200).every(10, 1, 0.05, first_s=3, until_s=140).add(141, 159, 1e-3)
    found = explain(wave.trace())
    assert [each.role for each in found.episodes] == ["routine", "other"]
    assert found.floor.value == approx(5e-6, rel=0.01)
    assert {finding.kind for finding in found.digest} == {"level_shift", "stopped"}


@pytest.mark.parametrize("leak_s", [40, 100])
def test_a_leak_after_a_first_sleep_is_a_higher_floor(leak_s):
    def modem(leak_a):
        wave = Waveform(170, 5e-6, rate_hz=100, noise_a=2e-6).add(0, 15, 0.01).add(leak_s, 170, leak_a)
        return explain(wave.trace())

    assert modem(2e-3).startup.end_s == approx(15, abs=0.1)
    history = [figures_of(run, {}) for run in [modem(0)] * 8 + [modem(2e-3)]]
    for found in (compare([modem(0)], [modem(2e-3)]), standings(history, Rule())[-1]):
        assert (found.verdict, found.cause) == ("worse", "sleep_floor")


def test_a_brief_connection_in_the_baseline_does_not_excuse_a_far_dearer_task():
    assert compare([bursting([150], 6)], [bursting(np.arange(40, 600, 60), 20, 8e-3)]).verdict == "worse"
