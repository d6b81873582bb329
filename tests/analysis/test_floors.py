"""Floors that a board's capacitors and its regulator hide."""

import numpy as np
import pytest
from pytest import approx
from scipy.signal import lfilter
from support.waveforms import Waveform

from ampdiff.analysis.compare import compare
from ampdiff.analysis.explain import explain
from ampdiff.core.blocks import Gap


def tailing(period_s, decay_s, tail_a, *, floor_a=3e-6, wake_a=6e-3, seed=0):
    wave = Waveform(max(12 * period_s, 20), floor_a, rate_hz=5000, noise_a=3e-7, seed=seed)
    wave.every(period_s, 0.002, wake_a, first_s=period_s / 3, spread=0.01)
    wave.current_a += tail_a * np.exp(-((wave.times_s - period_s / 3 - 0.002) % period_s) / decay_s)
    return explain(wave.trace())


def warned(found):
    return {each.code: each.values for each in found.warnings}


@pytest.mark.parametrize("period_s", [0.02, 0.1, 1, 10])
@pytest.mark.parametrize(("decay", "tail_a"), [(0.4, 2e-5), (0.4, 4e-4), (1, 4e-4)])
def test_a_tail_that_reaches_the_next_wake_leaves_only_a_bound_on_the_floor(period_s, decay, tail_a):
    found = tailing(period_s, decay * period_s, tail_a)
    lowest_a = 3e-6 + tail_a * np.exp(-1 / decay)
    assert found.floor.interval()[0] < 3e-6 and lowest_a < found.floor.value < 1.5 * lowest_a
    assert "floor_still_sinking" in warned(found) and not found.digest
    drawn_a = 3e-6 + 12e-6 / period_s + tail_a * decay * (1 - np.exp(-1 / decay))
    assert found.mean.value == approx(drawn_a, rel=0.01)


@pytest.mark.parametrize("period_s", [0.02, 0.1, 1, 10])
@pytest.mark.parametrize("decay", [0.1, 0.2])
def test_a_tail_that_just_ends_is_neither_floor_nor_a_shift_of_it(period_s, decay):
    found = tailing(period_s, decay * period_s, 2e-5)
    assert found.floor.value == approx(3e-6, rel=0.11) and not found.digest


def test_a_faint_tail_does_not_lengthen_its_wake():
    wave = Waveform(100, 3e-6, noise_a=2e-6).every(10, 0.05, 0.01, first_s=3)
    wave.current_a += 2e-6 * np.exp(-((wave.times_s - 3.05) % 10) / 3)
    found = explain(wave.trace())
    assert (found.floor.value, found.activities[0].duration_s) == approx((3e-6, 0.05), rel=0.05)


@pytest.mark.parametrize(
    ("change", "cause"), [({"floor_a": 23e-6}, "sleep_floor"), ({"wake_a": 8e-3}, "wake_charge")]
)
def test_a_change_beneath_such_tails_keeps_its_cause(change, cause):
    found = compare([tailing(0.1003, 0.05, 4e-5)], [tailing(0.1003, 0.05, 4e-5, seed=1, **change)])
    assert (found.verdict, found.cause) == ("worse", cause)


@pytest.mark.parametrize("seed", range(3))
def test_a_tick_on_such_tails_keeps_its_count(seed):
    wave = Waveform(30, 3e-6, rate_hz=5000, noise_a=3e-7, seed=seed).every(1, 0.003, 6e-3, first_s=0.3)
    wave.current_a += 18e-6 * np.exp(-((wave.times_s - 0.303) % 1) / 0.3)
    tick = explain(wave.every(3.7, 0.002, 2e-3, first_s=0.45).trace()).activities[1]
    assert (tick.count, tick.period_s) == (8, approx(3.7, rel=0.01))


def test_no_tail_reaches_across_a_gap():
    wave = Waveform(10, 3e-6, rate_hz=5000, noise_a=3e-7).every(1, 0.003, 6e-3, first_s=0.3)
    wave.current_a += 2e-6 * np.exp(-((wave.times_s - 0.303) % 1) / 0.2)
    found = explain(wave.trace(gaps=[Gap(4.6, 6.0, "unplugged")]))
    assert len(found.activities) == 1 and found.mean.value == approx(21.4e-6, rel=0.01)


def behind_a_capacitor(wakes, share, decay_s, floor_a=3e-6):
    kept = np.exp(-1 / (wakes.rate_hz * decay_s))
    wave = Waveform(wakes.duration_s, floor_a, rate_hz=wakes.rate_hz, noise_a=3e-7)
    wave.current_a += (1 - share) * wakes.current_a + lfilter(
        [share * (1 - kept)], [1, -kept], wakes.current_a
    )
    return wave


@pytest.mark.parametrize("slow_s", [0.66, 0.97, 1.2])
def test_the_overlapping_tails_of_unlike_wakes_leave_only_a_bound(slow_s):
    wakes = Waveform(12, 0.0, rate_hz=5000, noise_a=0).every(0.2, 0.003, 6e-3, first_s=0, spread=0.01)
    found = explain(behind_a_capacitor(wakes.every(slow_s, 0.008, 0.01, first_s=0.05), 0.2, 0.08).trace())
    assert found.floor.interval()[0] < 3e-6 < found.floor.value and "floor_still_sinking" in warned(found)


def test_a_small_step_in_each_rest_is_no_tail_that_sinks_on():
    def node(floor_a, seed):
        wave = Waveform(40, floor_a, rate_hz=5000, noise_a=1.5e-6, seed=seed)
        return explain(wave.every(1, 0.004, 1e-3, first_s=0.3).every(1, 0.5, 5e-7, first_s=0.3).trace())

    before = node(3e-6, 1)
    assert "floor_still_sinking" not in warned(before) and 2.5e-6 < before.floor.interval()[0] < 3e-6
    assert compare([before], [node(4.5e-6, 2)]).cause == "sleep_floor"


def test_a_sleep_that_ends_for_good_beneath_a_few_long_wakes_is_never_the_same():
    def node(seed):
        return Waveform(300, 5e-6, rate_hz=1000, seed=seed).every(20, 2, 0.04, first_s=4, spread=0.01)

    stuck = explain(node(1).add(270, 30, 5e-4).trace())
    assert compare([explain(node(2).trace())], [stuck]).verdict != "same"


def test_another_job_of_the_same_charge_over_a_higher_floor_is_another_activity():
    wave = Waveform(60, 3e-6, rate_hz=5000).every(1, 0.002, 0.025, first_s=0.3, until_s=40, spread=0.01)
    wave.every(2, 0.05, 1e-3, first_s=40.3, spread=0.01).add(40, 20, 4e-7)
    assert [each.count for each in explain(wave.trace()).activities] == [40, 10]


@pytest.mark.parametrize("hum_a", [3e-6, 3e-5])
def test_tails_on_every_second_cycle_of_hum_leave_the_floor_within_its_interval(hum_a):
    wakes = Waveform(4, 0.0, rate_hz=10_000, noise_a=0).every(0.04, 0.008, 5e-3, first_s=0.003)
    low, high = explain(behind_a_capacitor(wakes, 0.05, 0.003, 1e-5).hum(hum_a).trace()).floor.interval()
    assert low < 1e-5 < high


@pytest.mark.parametrize("apart_s", [0.03, 0.05])
def test_a_regulators_uneven_pulses_keep_their_charge(apart_s):
    wave = Waveform(20, 1e-6, rate_hz=50_000, noise_a=2e-7)
    times_s = np.arange(0.1, 19.9, 0.173)
    pulses_a = np.zeros(len(wave.current_a))
    pulses_a[(np.append(times_s, times_s + apart_s) * 50_000).astype(int)] = 2e-6 * 50_000
    wave.current_a += lfilter([0.1], [1, -0.9], pulses_a)
    sleep_a = wave.current_a.mean()
    found = explain(wave.every(2, 0.004, 6e-3, first_s=0.7, spread=0.01).trace())
    assert (found.floor.value, found.mean.value) == approx((sleep_a, sleep_a + 12e-6), rel=0.03)


def test_a_floor_that_only_drifts_down_is_no_tail():
    wave = Waveform(8, 3e-6, rate_hz=5000, noise_a=1e-8).every(1, 0.003, 6e-3)
    wave.current_a += 3e-7 * np.exp(-wave.times_s / 4)
    assert "floor_still_sinking" not in warned(explain(wave.trace()))


@pytest.mark.parametrize(("length_s", "share"), [(0.6, 0), (0.003, 0.1)])
def test_a_leak_that_doubles_the_floor_beneath_long_wakes_or_tails_is_no_stuck_wake(length_s, share):
    wakes = Waveform(30, 0.0, rate_hz=2000, noise_a=0).every(1, length_s, 6e-3, first_s=0.3, spread=0.01)
    found = explain(behind_a_capacitor(wakes, share, 0.15).add(18, 12, 5e-6).trace())
    assert [(each.kind, each.time_s) for each in found.digest] == [("level_shift", approx(18, abs=1))]
    assert [each.count for each in found.activities] == [30] and found.floor.value == approx(3e-6, rel=0.1)


def test_a_leak_beneath_such_tails_is_a_shift_of_the_floor():
    wave = Waveform(60, 3e-6, rate_hz=5000, noise_a=3e-7).every(1, 0.003, 6e-3, first_s=0.3)
    wave.current_a += 18e-6 * np.exp(-((wave.times_s - 0.303) % 1) / 0.4)
    found = explain(wave.add(30.3, 30, 2e-6).trace())
    assert [(each.kind, each.time_s) for each in found.digest] == [("level_shift", approx(31, abs=1))]


def test_a_modems_flat_idling_is_no_tail():
    wave = Waveform(300, 5e-6, rate_hz=200).every(60, 2, 0.1, first_s=5).every(60, 45, 8e-4, first_s=7)
    assert explain(wave.trace()).activities[0].duration_s == approx(47, rel=0.01)


@pytest.mark.parametrize("seed", [4, 5, 7])
def test_the_trough_of_hum_between_wakes_in_step_with_it_is_no_floor(seed):
    wave = Waveform(10, 2e-5, rate_hz=10_000, seed=seed).every(0.02, 0.011, 8e-3).hum(1e-5, 50.02)
    found = explain(wave.trace())
    assert found.floor.value == approx(2e-5, abs=max(found.floor.margin(), 2e-6)) and not found.digest


@pytest.mark.parametrize("seed", range(4))
def test_nor_is_hum_on_their_tails(seed):
    wave = Waveform(10, 2e-5, rate_hz=10_000, seed=seed).every(0.02, 0.002, 6e-3)
    wave.current_a = 0.85 * wave.current_a + lfilter([0.05], [1, -0.95], 0.15 * wave.current_a)
    floor = explain(wave.hum(6e-5, 50.02).trace()).floor
    assert floor.value == approx(2e-5, abs=max(floor.margin(), 2e-6))


def test_a_low_plateau_beneath_such_wakes_is_no_floor_either():
    wave = Waveform(10, 2e-5, rate_hz=10_000).every(0.02, 0.004, 8e-3).hum(1.6e-5, 50.005)
    found = explain(wave.every(2, 0.4, 3e-4, first_s=0.5).trace())
    assert found.floor.value == approx(2e-5, abs=max(found.floor.margin(), 2e-6)) and found.floor.value < 3e-5


def regulated(period_s, charge_c, decay_s, *, rate_hz=100_000, runs=np.isfinite):
    """Each pulse leaps at once, and dies away through the meter's shunt."""
    wave = Waveform(20, 3e-7, rate_hz=rate_hz, noise_a=2e-7)
    times_s = np.cumsum(wave.rng.normal(period_s, 0.02 * period_s, round(25 / period_s)))
    pulses_a = np.zeros(len(wave.current_a))
    pulses_a[(times_s[(times_s < 20) & runs(times_s)] * rate_hz).astype(int)] = charge_c * rate_hz
    kept = np.exp(-1 / (rate_hz * decay_s))
    wave.current_a += lfilter([1 - kept], [1, -kept], pulses_a)
    return wave.every(3.3, 0.004, 6e-3, first_s=1.25)


@pytest.mark.parametrize(("period_s", "charge_c"), [(1, 3e-7), (0.5, 1e-6), (2, 4e-6), (0.02, 1e-6)])
@pytest.mark.parametrize("decay_s", [1e-5, 2e-4, 5e-3])
def test_a_regulators_large_or_rare_pulses_belong_to_the_floor(period_s, charge_c, decay_s):
    found = explain(regulated(period_s, charge_c, decay_s).trace())
    assert found.floor.value == approx(3e-7 + charge_c / period_s, rel=0.05)
    assert [each.count for each in found.activities] == [6] and not found.digest


def test_pulses_that_come_for_only_a_while_are_no_floor():
    wave = regulated(0.1, 2e-6, 2e-4, runs=lambda times_s: abs(times_s - 9) < 0.5)
    found = explain(wave.trace())
    assert found.floor.value == approx(3e-7, rel=0.05) and found.activities[1].count == 10


@pytest.mark.parametrize("runs", [np.isfinite, lambda times_s: times_s % 2 < 1.2])
def test_a_long_wake_does_not_thin_out_a_regulators_floor(runs):
    wave = regulated(0.1, 2e-6, 2e-4, runs=runs).every(2, 0.8, 1e-3, first_s=1.2)
    found = explain(wave.trace())
    assert found.floor.value == approx(20.3e-6, rel=0.05)


def test_a_wake_of_the_pulses_charge_is_not_lost_among_them():
    found = explain(regulated(0.05, 3e-6, 2e-4).every(2, 0.001, 3e-3, first_s=0.71).trace())
    assert found.floor.value == approx(60e-6, rel=0.05)
    assert sum(each.count for each in found.activities) == 16


@pytest.mark.parametrize(("length_s", "decay_s"), [(3e-4, 1e-5), (3e-4, 2e-3), (1e-4, 1e-5), (1e-4, 2e-3)])
def test_a_processors_briefest_wake_is_no_pulse_of_a_regulator(length_s, decay_s):
    wave = Waveform(10, 2e-6, rate_hz=100_000).every(0.5, length_s, 3e-3, first_s=0.2)
    kept = np.exp(-1e-5 / decay_s)
    wave.current_a = lfilter([1 - kept], [1, -kept], wave.current_a)
    found = explain(wave.trace())
    assert found.floor.value == approx(2e-6, rel=0.02) and found.activities[0].count == 20
    assert ("may_be_a_regulator" in warned(found)) == (length_s < 2e-4)


@pytest.mark.parametrize("decay_s", [1e-5, 5e-3])
def test_a_meter_too_slow_to_show_whose_pulses_they_are_gives_both_floors(decay_s):
    found = explain(regulated(0.5, 1e-6, decay_s, rate_hz=2000).trace())
    with_pulses = warned(found)["may_be_a_regulator"]["floor"]
    assert (found.floor.value, with_pulses.value) == approx((3e-7, 2.3e-6), rel=0.05)
