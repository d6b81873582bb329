"""Devices that lie just outside a rule, and must not be told as what the rule is for."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from support.answers import said
from support.waveforms import Waveform, beacon

from ampdiff.analysis.compare import compare
from ampdiff.analysis.cycles import shows_only_sleep
from ampdiff.analysis.explain import explain
from ampdiff.analysis.families import families
from ampdiff.analysis.retries import set_retries_apart


def roles(wave, **info):
    return [episode.role for episode in explain(wave.trace(**info)).episodes]


def judged(before, after, **options):
    return compare([explain(before.trace())], [explain(after.trace())], **options)


def with_bursts(starts_s, duration_s):
    wave = Waveform(duration_s, 2e-6, rate_hz=400).every(1, 0.005, 4e-3)
    for start_s in starts_s:
        wave.every(0.1, 0.01, 8e-3, first_s=start_s, until_s=start_s + 6)
    return wave


def test_many_bursts_at_no_set_time_belong_in_the_average():
    starts_s = np.cumsum([12, 15, 30, 18, 25, 14, 33, 16, 27, 20])
    assert roles(with_bursts(starts_s, 230)) == ["routine"]


def test_so_do_a_few_on_a_sloppy_timer():
    assert roles(with_bursts([12, 43, 72, 103], 125)) == ["routine"]


def test_twenty_busy_minutes_are_no_start_up():
    assert roles(Waveform(3600, 5e-6, rate_hz=10).add(0, 1200, 2e-3)) == ["other", "routine"]


@pytest.mark.parametrize(
    ("level_a", "noise_a", "then_a", "role"),
    [
        (6e-6, 1e-6, 0.1, "off"),
        (3e-4, 1e-5, 0.1, "routine"),
        (3e-5, 3e-3, 0.1, "off"),
        (3e-6, 5e-5, 7e-4, "routine"),
    ],
)
def test_a_low_start_has_no_power_only_if_a_meter_for_the_later_current_may_read_it(
    level_a, noise_a, then_a, role
):
    wave = Waveform(60, level_a, rate_hz=100, noise_a=noise_a).add(20, 40, then_a)
    assert roles(wave)[0] == role


def test_a_fast_beat_that_starts_a_moment_late_is_no_crash():
    late = Waveform(30, 3e-6).every(0.1, 0.003, 4e-3, first_s=0.8)
    assert judged(Waveform(30, 3e-6).every(0.1, 0.003, 8e-3), late).verdict == "better"


def test_a_steady_load_that_falls_tenfold_is_no_crash():
    assert judged(Waveform(20, 0.2, rate_hz=50), Waveform(20, 0.02, rate_hz=50)).verdict == "better"


def test_a_wake_on_the_same_timer_is_the_same_wake_whatever_it_draws():
    def node(period_s, peak_a):
        return Waveform(40, 3e-6).every(period_s, 0.01, peak_a).every(3.1, 0.3, 2e-4)

    assert judged(node(1, 5e-3), node(0.95, 15e-3)).cause == "wake_charge"


def test_a_far_taller_wake_of_the_same_charge_is_another_one():
    def node(period_s, length_s, peak_a):
        return beacon(60).every(period_s, length_s, peak_a, first_s=0.1)

    assert judged(node(7.3, 0.2, 1e-3), node(2.1, 0.01, 20e-3)).cause == "new_activity"


def test_a_new_peak_is_told_only_if_the_peak_moved():
    def told(start_a, rest_a):
        before, after = (
            Waveform(30, 3e-6).every(1, 0.005, top_a, first_s=0.3).every(1, 0.05, low_a, first_s=0.305)
            for top_a, low_a in ((8e-3, 2e-3), (start_a, rest_a))
        )
        return judged(before, after).reasons[0].values["detail"].code

    assert (told(12e-3, 2e-3), told(8.05e-3, 3e-3)) == ("peak_changed", "charge_changed")


def test_unlike_episodes_are_not_judged_against_each_other():
    def connecting(floor_a, peak_a):
        wave = Waveform(60, 2e-6, rate_hz=400).every(1, 0.005, 4e-3).add(20, 15, floor_a)
        return wave.every(0.1, 0.01, peak_a, first_s=20, until_s=35)

    found = judged(connecting(0, 5e-3), connecting(3e-4, 50e-3))
    assert found.verdict == "inconclusive" and "Only the candidate has an episode" in said(found)


def test_one_rare_wake_beside_a_routine_is_not_all_that_is_judged():
    assert judged(*(beacon().add(12.4, 0.05, 0.02) for _ in range(2))).basis == "mean_current_a"


def test_start_ups_that_vary_too_much_ask_for_no_more_runs():
    def booting(length_s):
        return explain(Waveform(60, 5e-6, rate_hz=100).add(0, length_s, 0.03).trace())

    found = compare([*map(booting, (5, 7, 9))], [*map(booting, (6, 7, 10))])
    assert found.advice.code == "varies_too_much"
    found = compare([*map(booting, (6.8, 7, 7.2))], [*map(booting, (6.9, 7, 7.3))])
    assert found.advice.code == "measure_more_runs"


@pytest.mark.parametrize(("longer_s", "kind"), [(0.15, "unusual"), (2, "stuck")])
def test_a_wake_that_lasts_a_few_times_as_long_is_not_stuck(longer_s, kind):
    wave = Waveform(90, 3e-6).every(3, 0.05, 8e-3, first_s=1).add(40.05, longer_s, 8e-3)
    assert [finding.kind for finding in explain(wave.trace()).digest] == [kind]


@pytest.mark.parametrize(
    ("volts", "mains", "warns"),
    [
        ((3.3, 3.28), False, False),
        ((3.3, 3.0), False, True),
        ((230, 222), True, False),
        ((230, 120), True, True),
    ],
)
def test_a_supply_that_only_sags_is_no_other_voltage(volts, mains, warns):
    runs = [
        [explain(Waveform(20, 0.2, rate_hz=10).trace(volts=each, mains=mains), "current_a")] for each in volts
    ]
    assert ("voltage_differs" in [each.code for each in compare(*runs).warnings]) == warns


def uploads(extras=(), *, after_s=0.1, length_s=0.1, current_a=0.05):
    wave = Waveform(80, 5e-6, rate_hz=2000).every(2, 0.1, 0.05, first_s=0.5)
    for number in extras:
        wave.add(0.5 + 2 * number + after_s, length_s, current_a)
    return wave


def test_a_second_try_after_a_pause_is_a_retry_and_a_far_dearer_or_lower_wake_is_none():
    def retries(**extra):
        found = set_retries_apart(explain(uploads([5, 18, 22], **extra).trace()))
        return found and found.count

    assert retries(after_s=0.6) == 3
    assert not retries(length_s=1.0)
    assert not retries(after_s=0.6, length_s=0.6, current_a=0.008)


def test_retries_that_cost_more_are_not_passed_for_being_as_few():
    found = judged(uploads([5, 18, 22]), uploads([7, 20, 31], length_s=0.35), retries_apart=True)
    assert found.verdict != "same"


@pytest.mark.parametrize(("count", "verdict"), [(2, "same"), (8, "inconclusive"), (12, "worse")])
def test_retries_fail_only_beyond_luck(count, verdict):
    candidate = uploads(np.random.default_rng(1).choice(40, count, replace=False))
    assert judged(uploads([11]), candidate, retries_apart=True).verdict == verdict


def test_retries_that_may_have_risen_prevent_a_pass_where_the_average_cannot_tell():
    before, after = uploads([7, 9, 30]), uploads([0, 1, 2, 3, 4, 20, 21, 22, 23, 39])
    assert judged(before, after).verdict == "inconclusive"
    assert judged(before, after, retries_apart=True).reasons[0].code == "retries_may_have_risen"


def test_faint_bumps_are_sleep_and_a_weak_wake_that_adds_much_is_not():
    def only_sleeps(period_s):
        return shows_only_sleep(explain(Waveform(60, 5e-6).every(period_s, 0.02, 1e-4).trace()))

    assert only_sleeps(10) and not only_sleeps(0.5)


def test_an_inrush_beyond_the_range_or_at_full_scale_spoils_nothing():
    def running(top_a, length_s):
        wave = Waveform(30, 0.02, rate_hz=1000).every(1, 0.2, 0.1, spread=0.01)
        wave.current_a[wave.span(0.0, length_s)] = top_a
        return wave

    assert explain(running(1.5, 0.002).trace(model="Nordic PPK2")).unfit is None
    assert explain(running(0.4, 0.02).trace()).unfit is None


@pytest.mark.parametrize(
    ("floor_a", "code"), [(-2e-7, None), (-2e-6, "negative_rest"), (-4e-5, "negative_rest")]
)
def test_a_floor_below_zero_is_an_offset_before_it_is_a_wrap(floor_a, code):
    wave = Waveform(30, floor_a, noise_a=1e-7).every(1, 0.2, 6e-5 if floor_a > -1e-6 else -300 * floor_a)
    unfit = explain(wave.trace()).unfit
    assert (unfit and unfit.code) == code


@pytest.mark.parametrize(("level_a", "is_flat"), [(2e-9, True), (8e-8, False)])
def test_a_meter_that_resolves_nanoamps_tells_deep_sleep_from_an_open_circuit(level_a, is_flat):
    assert explain(Waveform(20, level_a, rate_hz=100).trace(resolution_a=1e-10)).flat == is_flat


def polling(seed, duration_s):
    """A Zigbee end device, which polls fast for 3 s after each report."""
    wave = Waveform(duration_s, 1.5e-6, rate_hz=5000, noise_a=3e-7, seed=seed)
    polls_s = [*np.arange(wave.rng.uniform(0, 7.5), duration_s, 7.5)]
    for start_s in np.arange(wave.rng.uniform(0, 60), duration_s, 60):
        wave.add(start_s, 0.02, 2e-3).add(start_s + 0.02, 0.006, 0.01)
        polls_s += [*np.arange(start_s + 0.25, start_s + 2.9, 0.25)]
    for start_s in polls_s:
        wave.add(start_s, wave.rng.uniform(0.004, 0.005), 6e-3).add(start_s + 0.002, 0.0008, 8e-3)
    return wave


@pytest.mark.parametrize("duration_s", [100, 150])
def test_bursts_that_only_one_run_cuts_out_are_no_change(duration_s):
    runs = [explain(polling(seed, duration_s).trace()) for seed in range(10)]
    assert len({len(run.episodes) for run in runs}) > 1
    assert not any(compare([one], [other]).is_real for one, other in itertools.combinations(runs, 2))


def test_a_beacon_that_a_long_refresh_hides_is_still_the_same_beacon():
    def tag(refresh_s):
        wave = Waveform(170, 2e-6, rate_hz=1000).every(2.003, 0.004, 6e-3)
        for start_s in (20, 80, 140):
            wave.add(start_s, refresh_s, 3e-3).every(
                0.02, 0.006, 5e-3, first_s=start_s, until_s=start_s + refresh_s
            )
        return explain(wave.trace())

    before, after = tag(14), tag(18)
    seen = after.activities[1]
    hidden = replace(seen, peak=3 * seen.peak, rate=seen.rate.scaled(0.6))
    found = families([before], [replace(after, activities=[after.activities[0], hidden])])
    assert [(bool(each.baseline[0]), bool(each.candidate[0])) for each in found] == [(True, True)] * 2
