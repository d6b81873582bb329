"""Recordings as people make them: a brief boot, a phone that connects, and power that is cut before the end."""

import numpy as np
import pytest
from pytest import approx
from scipy import signal
from support.answers import said
from support.waveforms import Waveform

from ampdiff.analysis.compare import compare
from ampdiff.analysis.explain import explain
from ampdiff.core.blocks import Marker


def story(found):
    return [(each.role, round(each.end_s)) for each in found.episodes]


def tag(connects_s, *, boot_s=0.0, connected_s=15.0):
    wave = Waveform(90, 2.5e-6, rate_hz=10_000).add(0, boot_s, 5e-3).every(3.3, 0.7, 3e-4, first_s=2)
    wave.every(1, 0.004, 6e-3, first_s=1.2, until_s=connects_s)
    wave.every(0.0301, 0.002, 4e-3, first_s=connects_s, until_s=connects_s + connected_s)
    return explain(wave.every(1, 0.004, 6e-3, first_s=connects_s + connected_s + 0.5).trace())


@pytest.mark.parametrize("boot_s", [0.4, 0.9])
@pytest.mark.parametrize("connects_s", [8, 45])
def test_a_boot_of_under_a_second_is_all_of_start_up(boot_s, connects_s):
    found = tag(connects_s, boot_s=boot_s)
    assert [each.role for each in found.episodes] == ["startup", "routine", "other", "routine"]
    assert found.startup.charge == approx(boot_s * 5e-3, rel=0.01)
    assert found.mean.value == approx(2.5e-6 + 24e-6 + 210e-6 / 3.3, rel=0.01)


def test_a_connection_that_lasts_a_sixth_longer_is_not_the_same():
    found = compare([tag(30, connected_s=20)], [tag(30, connected_s=23.5)])
    assert found.verdict == "inconclusive" and "That episode lasts 23." in said(found)
    assert compare([tag(30, connected_s=20)], [tag(40, connected_s=20)]).verdict == "same"


@pytest.mark.parametrize("seed", range(6))
def test_plateaus_within_a_slow_connection_do_not_part_it(seed):
    wave = Waveform(120, 3e-6, rate_hz=1000, seed=seed).every(5, 0.5, 1e-3)
    found = explain(wave.every(0.10003, 0.003, 2e-3, first_s=44, until_s=74).trace())
    assert story(found) == [("routine", 44), ("other", 74), ("routine", 120)]


def switched(wave, before_s, after_s, **known):
    return explain(wave.between(7e-7, before_s, after_s).trace(**known))


def booting():
    return Waveform(30, 8e-6).add(0, 2, 3e-3).every(1, 0.005, 6e-3, first_s=2.5)


@pytest.mark.parametrize("level_a", [1e-7, 2.5e-7, 7e-7, 1.3e-6])
def test_a_level_that_may_be_an_offset_or_a_sleep_leaves_the_sleep_current_unknown(level_a):
    found = explain(booting().between(level_a, 4, 8).trace())
    assert story(found) == [("off", 4), ("startup", 6), ("routine", 34), ("off", 42)]
    assert found.sleep is None and not found.has_long_run
    assert found.episodes[2].floor == approx(8e-6, rel=0.01)


def test_so_does_one_between_two_spells_of_running():
    wave = booting().between(7e-7, 4, 8)
    wave.current_a = np.concatenate([wave.current_a, booting().current_a])
    found = explain(wave.trace())
    assert [each.role for each in found.episodes].count("off") == 2 and found.sleep is None


def test_a_reading_of_nothing_after_power_off_leaves_no_doubt():
    found = explain(booting().between(0.0, 4, 8).trace())
    assert story(found)[-1] == ("off", 42) and found.has_long_run
    assert (found.sleep.value, found.mean.value) == approx((8e-6, 38e-6), rel=0.01)


@pytest.mark.parametrize(
    "known", [{"volts": 3.0}, {"markers": [Marker(time_s=0.0, label="on", kind="output")]}]
)
def test_with_the_supply_known_to_be_on_it_is_one(known):
    found = switched(Waveform(30, 8e-6).every(1, 0.005, 6e-3, first_s=0), 4, 8, **known)
    assert found.sleep.value == approx(7e-7, rel=0.05)


def test_as_that_may_be_a_deep_sleep_no_verdict_hangs_on_it():
    def pressed(advertises_s, after_s):
        return switched(Waveform(advertises_s, 3e-6).every(0.5, 0.004, 6e-3, first_s=0), 4, after_s)

    assert "off_or_asleep" in [each.code for each in pressed(30, 8).warnings]
    for other in (pressed(90, 8), pressed(30, 60)):
        assert compare([pressed(30, 8)], [other]).verdict == "inconclusive"


def test_a_capture_that_opens_in_a_plateau_whose_next_turn_is_in_a_connection_has_no_start_up():
    wave = Waveform(55, 2.5e-6).every(2, 0.004, 6e-3, first_s=1.2).every(30, 1, 1.5e-3, first_s=-0.3)
    assert explain(wave.every(0.0301, 0.002, 4e-3, first_s=22, until_s=37).trace()).startup is None


def test_a_spell_in_the_place_of_dearer_wakes_is_the_routine():
    wave = Waveform(77, 5e-6).every(1.7, 0.05, 9e-3, until_s=23).every(1.7, 0.05, 9e-3, first_s=57.5)
    found = explain(wave.every(0.778, 0.0055, 0.012, first_s=23.5, until_s=57).trace())
    assert story(found) == [("other", 23), ("routine", 57), ("other", 77)]
    assert found.mean.value == approx(5e-6 + 66e-6 / 0.778, rel=0.01)


def test_two_spells_of_one_length_stay_in_the_average():
    wave = Waveform(120, 3e-6).every(5, 0.5, 1e-3, first_s=1)
    for start_s in (20, 80):
        wave.every(0.1003, 0.003, 2e-3, first_s=start_s, until_s=start_s + 15)
    assert explain(wave.trace()).mean.value == approx(118e-6, rel=0.02)


def test_one_long_stretch_awake_between_two_offsets_gives_no_sleep_current_but_is_judged():
    def node(running_s, **known):
        return switched(Waveform(running_s, 0.095, rate_hz=200), 12, 8, **known)

    assert node(60).sleep is None and "At 72 s it falls to 7" in said(node(60).warnings)
    assert node(60, volts=3.0).sleep.value == approx(7e-7, rel=0.05)
    assert compare([node(20)], [node(60)]).verdict == "worse"


@pytest.mark.parametrize("quiet_s", [(3, 20), (20, 3)])
def test_a_wake_of_some_seconds_keeps_the_deep_sleep_beside_it(quiet_s):
    assert switched(Waveform(6, 0.02, rate_hz=200), *quiet_s).sleep.value == approx(7e-7, rel=0.05)


@pytest.mark.parametrize("seed", range(6))
def test_beacons_on_their_beat_show_that_a_join_is_over_whatever_the_traffic(seed):
    wave = Waveform(40, 2.5e-4, seed=seed).add(0, 3, 0.09).every(0.3072, 0.004, 0.08, first_s=3.1)
    for start_s in wave.rng.uniform(3, 40, 20):
        wave.add(start_s, 0.01 * 40 ** wave.rng.random(), 0.08)
    assert explain(wave.trace()).sleep.value == approx(2.5e-4, rel=0.02)


@pytest.mark.parametrize(("length_s", "kind"), [(0.15, "unusual"), (4, "stuck")])
def test_one_message_among_beacons_is_not_stuck(length_s, kind):
    wave = Waveform(60, 3e-4).every(0.3072, 0.006, 0.08).add(22, length_s, 0.08)
    assert [each.kind for each in explain(wave.trace()).digest] == [kind]


@pytest.mark.parametrize("seed", range(4))
def test_a_beat_whose_every_other_turn_is_hidden_for_a_while_has_not_changed(seed):
    wave = Waveform(120, 2.6e-4, seed=seed).every(1.024, 0.005, 0.08, spread=0.15)
    found = explain(wave.every(2, 0.07, 0.09, spread=0.1).trace())
    assert "period_shift" not in [each.kind for each in found.digest]


def test_events_of_many_sizes_at_no_set_time_share_one_count():
    events = {7: 1.9, 21: 0.12, 26: 0.45, 58: 0.13, 63: 1.0, 77: 0.125, 101: 0.25}
    wave = Waveform(120, 3e-6, rate_hz=1000).every(1, 0.012, 2e-3, first_s=0.95)
    for start_s, length_s in events.items():
        wave.add(start_s, length_s, 2e-3)
    found = explain(wave.trace())
    assert found.mean.error == approx(2e-3 * np.linalg.norm([*events.values()]) / 120, rel=0.05)
    assert "stuck" not in [each.kind for each in found.digest]


def test_one_plateau_before_a_slow_connection_makes_no_start_up_of_both():
    wave = Waveform(60, 2e-6).every(2, 0.004, 6e-3, first_s=0.7).add(7.2, 1.1, 6e-4)
    found = explain(wave.every(0.1003, 0.002, 4e-3, first_s=12, until_s=28).trace())
    assert found.startup is None and story(found)[-2:] == [("other", 28), ("routine", 60)]


def tracker(seed=0):
    return Waveform(600, 1e-4, rate_hz=100, seed=seed).every(18.1, 9, 0.025, first_s=3, spread=0.01)


@pytest.mark.parametrize("seed", range(4))
def test_a_wake_that_long_ones_often_hide_keeps_its_period_and_they_their_charge(seed):
    found = explain(tracker(seed).every(14.3, 0.5, 0.045).trace())
    fix, message = found.activities
    assert message.regular and (message.period_s, message.count) == approx((14.3, 42), rel=0.05)
    assert (fix.charge, fix.duration_s, fix.peak) == approx((9 * 0.0251, 9, 0.0251), rel=0.02)
    assert compare([explain(tracker(9).trace())], [found]).cause == "new_activity"


def test_one_that_is_skipped_while_they_last_takes_nothing_from_them():
    wave = tracker()
    for start_s in np.arange(1, 600, 14.3):
        if 9.1 < (start_s - 3) % 18.1 < 17.5:
            wave.add(start_s, 0.5, 0.045)
    assert explain(wave.trace()).activities[0].charge == approx(9 * 0.0251, rel=0.02)


def test_a_new_wake_is_not_taken_for_more_receive_windows_of_a_like_charge():
    def node(seed):
        wave = Waveform(600, 2e-5, rate_hz=500, seed=seed).every(18.7, 0.08, 0.1, first_s=2)
        return wave.every(18.7, 0.028, 0.011, first_s=3.4).every(18.7, 0.028, 0.011, first_s=4.4)

    found = compare([explain(node(0).trace())], [explain(node(1).every(12.7, 0.128, 0.0027).trace())])
    assert (found.verdict, found.cause) == ("worse", "new_activity")


@pytest.mark.parametrize(("length_s", "period_s"), [(0.24, 1.9), (0.5, 6.2), (0.45, 13.0)])
@pytest.mark.parametrize("rate_hz", [200, 500])
def test_a_long_plateau_carries_wakes_that_are_plateaus_themselves(length_s, period_s, rate_hz):
    wave = Waveform(240, 1e-5, rate_hz=rate_hz).every(9.7, 3, 5e-3, spread=0.01)
    found = explain(wave.every(period_s, length_s, 0.02, spread=0.02).trace())
    packet, fix = sorted(found.activities, key=lambda each: each.duration_s)[:2]
    assert (packet.period_s, packet.excess.value) == approx((period_s, length_s * 0.02), rel=0.05)
    assert (fix.period_s, fix.excess.value) == approx((9.7, 0.015), rel=0.05)


@pytest.mark.parametrize(("hz", "amplitude_a"), [(50, 3e-4), (49.93, 5e-4), (60, 4e-4)])
def test_hum_under_a_fast_beat_stays_in_the_floor(hz, amplitude_a):
    wave = Waveform(30, 5e-4, noise_a=1e-5).hum(amplitude_a, hz).every(0.1024, 0.003, 0.03)
    found = explain(wave.trace())
    assert found.sleep.value == approx(5e-4, rel=0.02)
    assert [each.period_s for each in found.activities] == approx([0.1024], rel=0.01)


@pytest.mark.parametrize("hz", [50, 49.8, 60.05])
@pytest.mark.parametrize("period_s", [0.0904, 0.2])
def test_wakes_little_taller_than_the_hum_do_not_raise_the_floor(hz, period_s):
    wave = Waveform(40, 4e-4).every(1.76, 0.08, 2.4e-3).every(period_s, 0.006, 1.2e-3)
    # A third harmonic in this phase flattens the crests and troughs.
    flat = np.sin(2 * np.pi * hz * wave.times_s) + np.sin(6 * np.pi * hz * wave.times_s) / 4
    wave.current_a += 3e-4 * flat
    found = explain(wave.trace())
    assert found.sleep.value == approx(4e-4, rel=0.02)
    assert sorted(each.period_s for each in found.activities) == approx([period_s, 1.76], rel=0.01)


@pytest.mark.parametrize(("rate_hz", "length_s"), [(2000, 0.004), (100, 0.01)])
def test_a_beat_at_the_mains_frequency_is_no_hum(rate_hz, length_s):
    found = explain(Waveform(10, 5e-5, rate_hz=rate_hz).every(0.02, length_s, 2e-3).trace())
    assert (found.sleep.value, found.activities[0].period_s) == approx((5e-5, 0.02), rel=0.02)


@pytest.mark.parametrize(("tail_s", "most_a"), [(0.002, 4e-6), (0.004, 12e-6)])
def test_the_slow_tail_of_a_20_ms_beat_is_not_taken_out_as_hum(tail_s, most_a):
    wave = Waveform(5, 3e-6, rate_hz=10_000).every(0.02, 0.0015, 5e-3, first_s=0)
    wave.current_a += 3.4e-4 * np.exp(-(wave.times_s % 0.02) / tail_s)
    assert 3e-6 < explain(wave.trace()).sleep.value < most_a


@pytest.mark.parametrize(("length_s", "hum_a"), [(0.005, 1e-5), (0.005, 3e-5), (0.01, 1e-5)])
def test_a_beat_in_step_with_hum_widens_the_floors_interval(length_s, hum_a):
    wave = Waveform(10, 5e-6, rate_hz=10_000, noise_a=3e-7).every(0.02, length_s, 2e-3)
    found = explain(wave.hum(hum_a, 50.02).trace())
    assert abs(found.sleep.value - 5e-6) < found.sleep.margin() < 2 * hum_a
    assert not found.unfit and not found.digest


@pytest.mark.parametrize(
    ("floor_a", "period_s", "length_s"),
    [(5e-6, 0.0075, 0.004), (70e-6, 0.04, 0.02), (5e-4, 0.01, 0.005), (1e-3, 0.015, 0.002)],
)
def test_a_fast_beat_that_is_long_awake_or_has_a_high_floor_is_no_steady_load(floor_a, period_s, length_s):
    found = explain(Waveform(20, floor_a, rate_hz=10_000).every(period_s, length_s, 6e-3).trace())
    assert (found.sleep.value, found.activities[0].period_s) == approx((floor_a, period_s), rel=0.02)


@pytest.mark.parametrize("seed", range(6))
def test_hum_that_swells_for_a_while_stays_in_the_floor(seed):
    wave = Waveform(30, 5e-5, rate_hz=4000, seed=seed).every(1, 0.01, 8e-3, first_s=0.5)
    swell = np.interp(wave.times_s, np.array([0, 1, 3, 4]) + 12 + seed / 27, [1, 3, 3, 1])
    wave.current_a += 5e-5 * swell * np.sin(2 * np.pi * 50.02 * wave.times_s + seed)
    found = explain(wave.trace())
    assert found.sleep.value == approx(5e-5, rel=0.02) and [each.count for each in found.activities] == [30]


@pytest.mark.parametrize(
    ("noise_a", "ripple_a", "ripple_hz"),
    [(2e-3, 0, 100), (2e-5, 8e-4, 100), (2e-5, 1e-3, 120), (2e-5, 8e-4, 201)],
)
def test_noise_or_ripple_as_large_as_the_floor_is_no_fast_beat(noise_a, ripple_a, ripple_hz):
    wave = Waveform(30, 1e-3, rate_hz=4000, noise_a=noise_a).every(1, 0.05, 0.02, first_s=0.5)
    found = explain(wave.hum(ripple_a, ripple_hz).trace())
    assert found.sleep.value == approx(1e-3, rel=0.03) and [each.count for each in found.activities] == [30]


def test_a_wake_that_hum_nearly_hides_was_not_missed():
    wave = Waveform(170, 1.1e-4, rate_hz=1000).hum(5e-5).every(0.5296, 0.005, 7e-4)
    found = explain(wave.trace())
    assert found.activities[0].period_s == approx(0.5296, rel=0.01) and found.digest == []


def test_a_stage_that_is_like_another_wake_stays_in_its_own():
    wave = Waveform(400, 1e-5, rate_hz=500).every(6.85, 0.3, 0.02, first_s=1).every(27.4, 3, 4e-3, first_s=3)
    for first_s in (3.6, 4.6):
        wave.every(27.4, 0.3, 0.02, first_s=first_s)
    refresh, packet = explain(wave.trace()).activities
    assert (refresh.excess.value, packet.period_s) == approx((0.024, 6.85), rel=0.01)


def test_a_plateau_shows_through_hum_under_a_fast_beat():
    wave = Waveform(20, 25e-6, rate_hz=5000).hum(20e-6).every(0.047, 0.003, 5e-3).every(3, 0.6, 50e-6)
    found = explain(wave.trace())
    assert found.sleep.value == approx(25e-6, rel=0.02) and len(found.activities) == 2


@pytest.mark.parametrize("seed", range(3))
def test_the_tails_of_a_beat_at_the_mains_frequency_are_no_hum(seed):
    wave = Waveform(10, 0.0, rate_hz=10_000, seed=seed).every(0.02, 0.002, 6e-3)
    kept = np.exp(-0.05)
    wave.current_a = signal.lfilter([1 - kept], [1, -kept], wave.current_a) + wave.rng.normal(
        5e-6, 2e-7, 100_000
    )
    assert explain(wave.trace()).sleep.value == approx(5e-6, rel=0.3)


def test_a_regulators_pulse_does_not_stand_in_for_a_missed_wake():
    wave = Waveform(60, 3e-6, rate_hz=10_000).every(1.003, 0.003, 4e-3, first_s=0.4, skip=(20,))
    assert [each.kind for each in explain(wave.every(0.05, 0.0001, 4e-3).trace()).digest] == ["missed"]


@pytest.mark.filterwarnings("error")
def test_a_rider_that_begins_with_its_plateau_is_not_of_its_kind():
    wave = Waveform(200, 1e-5, rate_hz=100).every(5, 0.5, 1e-3, first_s=1).every(5, 0.02, 0.02, first_s=1)
    found = explain(wave.every(15, 0.02, 0.02, first_s=3.2).trace())
    assert sorted(each.count for each in found.activities) == [40, 54]
