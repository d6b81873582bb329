"""Devices that change their ways, as real ones do."""

import pytest
from pytest import approx
from support.answers import said
from support.waveforms import Waveform, beacon

from ampdiff.analysis.compare import compare
from ampdiff.analysis.explain import explain


def explained(wave):
    return explain(wave.trace())


def roles(found):
    return [episode.role for episode in found.episodes]


def tag(*, connects, seed=0):
    wave = Waveform(60, 2.5e-6, rate_hz=10_000, seed=seed)
    for first_s, until_s in [(0, 16), (34, 60)] if connects else [(0, 60)]:
        wave.every(2, 0.004, 4e-3, first_s=first_s + 0.3, until_s=until_s)
        wave.every(3.3, 0.7, 260e-6, first_s=first_s + 1, until_s=until_s - 0.7)
    return wave.every(0.015, 0.0025, 1.4e-3, first_s=16, until_s=34) if connects else wave


def modem(join_s=3.0, floor_a=4e-6, seed=0):
    wave = Waveform(120, 0, rate_hz=100, noise_a=4e-7, seed=seed)
    join_s *= wave.rng.normal(1, 0.02)
    wave.add(0, join_s, 35e-3).add(join_s, 10, 40e-6).add(join_s + 10, 120, floor_a)
    return explained(wave.every(1.28, 0.02, 10e-3, first_s=join_s + 1, until_s=join_s + 10))


def test_a_connection_is_an_episode_and_no_fault():
    found = explained(tag(connects=True))
    assert [(each.kind, each.role) for each in found.episodes] == [
        (1, "routine"),
        (2, "other"),
        (1, "routine"),
    ]
    assert [each.end_s for each in found.episodes] == approx([16, 34, 60], abs=0.1)
    assert [each.floor for each in found.episodes] == approx([2.5e-6] * 3, rel=0.1)
    assert [(kind, wake.duration_s, wake.period_s) for kind, wake in found.every_activity] == [
        approx(each, rel=0.03) for each in ((2, 0.0025, 0.015), (1, 0.7, 3.3), (1, 0.004, 2))
    ]
    assert not found.digest


def test_an_episode_that_one_side_has_is_named_and_never_same():
    found = compare([explained(tag(connects=True))], [explained(tag(connects=False, seed=1))])
    assert (found.verdict, found.change_percent) == ("inconclusive", approx(0, abs=2))
    assert "does not differ. Only the baseline has an episode of 18 s" in said(found)


def test_a_longer_join_is_worse_through_start_up():
    found = compare([modem(seed=seed) for seed in range(3)], [modem(7, seed=seed) for seed in range(3, 6)])
    assert (found.verdict, found.cause, found.basis) == ("worse", "startup", "startup_charge_c")
    assert found.candidate / found.baseline == approx(2.3, abs=0.1)


def test_start_up_is_the_same_only_with_three_runs():
    runs = [modem(seed=seed) for seed in range(12)]
    assert compare(runs[:6], runs[6:]).verdict == "same"
    found = compare(runs[:1], runs[1:2])
    assert (found.verdict, said(found.advice)) == ("inconclusive", "Measure 3 runs a side, in alternation.")


def test_a_floor_above_the_level_between_pagings_is_still_the_floor():
    high = modem(floor_a=2e-3, seed=1)
    assert (roles(high), high.rest.value) == (["startup", "routine"], approx(2e-3, rel=0.01))
    found = compare([modem()], [high])
    assert (found.verdict, found.cause) == ("worse", "sleep_floor")


def test_two_floors_are_never_blended():
    wave = Waveform(720, 3.6e-6, rate_hz=10).add(0, 590, 716e-6).every(30, 2, 30e-3, first_s=5, until_s=590)
    found = explained(wave)
    assert [each.floor for each in found.episodes] == approx([720e-6, 3.6e-6], rel=0.02)
    assert found.rest.value == approx(3.6e-6, rel=0.02)


def test_a_node_that_is_switched_on_late_rests_at_its_own_level():
    wave = Waveform(80, 8e-7, rate_hz=1000, noise_a=5e-7).add(12.7, 80, 0.095)
    found = explained(wave.every(10, 0.4, 0.12, first_s=20))
    assert (roles(found), found.episodes[0].end_s) == (["off", "routine"], approx(12.7, abs=0.02))
    assert found.floor.value == approx(0.095, rel=0.01)


@pytest.mark.parametrize("seed", range(8))
def test_noise_around_one_costly_wake_makes_no_episode(seed):
    wave = Waveform(12 + 5 * seed, 5e-6, noise_a=1e-6, seed=seed).add(1 + seed, 0.5, 23e-3)
    assert roles(explained(wave)) == ["routine"]


def test_a_wake_that_the_baseline_was_too_short_for_is_not_lent_to_it():
    longer = beacon(300, rate_hz=1000).every(60, 0.4, 30e-3, first_s=30.5)
    found = compare([explained(beacon(20))], [explained(longer)])
    assert (found.verdict, (found.baseline, found.candidate)) == (
        "inconclusive",
        approx((43e-6, 243e-6), rel=0.02),
    )
    assert "The baseline is too short to show whether it has the 30 mA wake every 60 s" in said(found)


def test_a_real_change_too_small_for_a_verdict_is_mentioned():
    before, after = (
        [explained(Waveform(20, level_a, rate_hz=100, noise_a=1e-4, seed=seed)) for seed in range(5)]
        for level_a in (21e-3, 21.3e-3)
    )
    found = compare(before, after)
    assert found.verdict == "same"
    assert "It did rise, by +300 µA" in said(found)


def test_a_small_clean_step_is_no_drift():
    found = explained(Waveform(200, 21e-3, rate_hz=100, noise_a=2e-4).add(86, 200, 1.5e-3))
    assert [(each.kind, each.time_s) for each in found.digest] == [("level_shift", approx(86, abs=0.5))]


def test_one_wake_in_twenty_that_costs_more_is_found():
    wave = (
        Waveform(200, 5e-6, rate_hz=500).every(10, 0.1, 20e-3, first_s=5, spread=0.03).add(125.1, 0.18, 20e-3)
    )
    (finding,) = explained(wave).digest
    assert finding.time_s == approx(125, abs=0.1)


@pytest.mark.parametrize(("longer", "verdict"), [(1.002, "same"), (1.03, "inconclusive"), (2.3, "worse")])
def test_one_start_up_a_side_is_the_same_only_if_they_agree_closely(longer, verdict):
    runs = [Waveform(60, 5e-6, rate_hz=500, seed=n).add(0, 10 * by, 8e-3) for n, by in enumerate((1, longer))]
    assert compare(*([explain(run.trace())] for run in runs)).verdict == verdict


@pytest.mark.parametrize(("duration_s", "period_s"), [(20, 1), (120, 1), (120, 8)])
@pytest.mark.parametrize("more_a", [2e-6, 30e-6, 300e-6])
@pytest.mark.parametrize(("start", "end"), [(0.3, 0.6), (0.6, 1), (0.93, 1)])
def test_wakes_that_go_on_over_a_higher_floor_are_neither_stuck_nor_stopped(
    duration_s, period_s, more_a, start, end
):
    wave = Waveform(duration_s, 5e-6, rate_hz=500).every(period_s, 0.02, 8e-3, first_s=0.31)
    found = explain(wave.add(start * duration_s, (end - start) * duration_s, more_a).trace())
    assert {finding.kind for finding in found.digest} == {"level_shift"}
    assert sum(each.count for _, each in found.every_activity) == duration_s / period_s
    assert found.rest.value == approx(5e-6, rel=0.05)


def test_a_larger_wake_in_every_tenth_turn_is_an_activity_of_its_own():
    wave = (
        Waveform(120, 5e-6, rate_hz=500)
        .every(1, 0.02, 8e-3, first_s=0.31)
        .every(10, 0.02, 8e-3, first_s=0.33)
    )
    assert [each.count for each in explain(wave.trace()).activities] == [108, 12]


def test_a_high_floor_is_an_episode_from_edge_to_edge():
    found = explain(
        Waveform(600, 5e-6, rate_hz=500).every(5, 0.02, 8e-3, first_s=0.31).add(180, 180, 2e-3).trace()
    )
    assert [episode.end_s for episode in found.episodes] == approx([180, 360, 600], abs=0.1)
    assert found.mean.value == approx(37e-6, rel=0.01)


@pytest.mark.parametrize("noise_a", [3e-4, 4e-3])
def test_a_noisy_meter_still_shows_no_power_and_start_up(noise_a):
    wave = Waveform(400, 0.0, rate_hz=100, noise_a=noise_a).add(3, 397, 0.4).add(3, 25, 0.3)
    found = explain(wave.every(60, 4, 0.35, first_s=50).trace())
    assert [each.role for each in found.episodes] == ["off", "startup", "routine"]
    assert found.mean.value == approx(0.4 + 0.35 * 4 / 60, rel=0.01)


def test_the_time_before_plugging_in_and_after_unplugging_is_no_sleep():
    wave = Waveform(40, 0.0, noise_a=2e-7).add(4, 29, 20e-6).add(4, 0.4, 0.012)
    found = explain(wave.every(7, 0.3, 0.015, first_s=10, until_s=30).trace())
    assert (found.episodes[0].role, found.episodes[-1].role) == ("off", "off")
    assert found.floor.value == approx(20e-6, rel=0.02)
