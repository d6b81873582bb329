"""Meters that take few samples of a wake. Periods, lengths, phases and jitter are in samples."""

import itertools

import numpy as np
import pytest
from pytest import approx
from support.answers import said
from support.waveforms import Waveform

from ampdiff.analysis.compare import compare
from ampdiff.analysis.explain import explain
from ampdiff.core.blocks import Marker

FLOOR_A, WAKE_A = 2e-4, 0.02
PHASES = (0.02, 0.3, 0.6, 0.97)


def sampled(
    period,
    length,
    phase,
    *,
    rate_hz=100,
    cycles=30,
    aperture=1e-6,
    jitter=0.0,
    floor_a=FLOOR_A,
    steps=((0, 1, 1),),
):
    """Each sample is the mean over its first `aperture`. A step is a start, an end and a height, as shares."""
    wave = Waveform(
        (cycles + 1) * period / rate_hz, floor_a, rate_hz=rate_hz, noise_a=2e-6, seed=int(100 * phase)
    )
    starts = period // 2 + phase + period * np.arange(cycles) + wave.rng.normal(0, jitter, cycles)
    at = np.arange(len(wave.current_a))
    for start, (begin, end, height) in itertools.product(starts, steps):
        overlap = np.minimum(at + aperture, start + end * length) - np.maximum(at, start + begin * length)
        wave.current_a += WAKE_A * height * np.maximum(overlap, 0) / aperture
    return wave


def seen(*arguments, **options):
    return explain(sampled(*arguments, **options).trace())


def assert_no_verdict(runs):
    assert len({round(run.mean.value / FLOOR_A, 2) for run in runs}) > 1
    for first, second in itertools.permutations(runs, 2):
        found = compare([first], [second])
        assert not found.is_real, said(found)


@pytest.mark.parametrize("rate_hz", [5, 1000])
@pytest.mark.parametrize("aperture", [1e-6, 0.1])
@pytest.mark.parametrize(
    ("period", "length"),
    [
        (100, 1.5),
        (100, 3.4),
        (100, 7.5),
        (100.01, 2.5),
        (100.5, 2.25),
        (100, 0.5),
        (100.01, 0.7),
        (77.6, 0.5),
        (40.5, 0.7),
    ],
)
def test_where_the_samples_fall_on_a_wake_is_no_change(rate_hz, aperture, period, length):
    assert_no_verdict([seen(period, length, phase, rate_hz=rate_hz, aperture=aperture) for phase in PHASES])


def test_nor_is_a_wake_that_jitter_seldom_brings_onto_a_sample():
    assert_no_verdict([seen(60, 0.5, phase, jitter=0.08) for phase in (0.07, 0.45, 0.55, 0.75, 0.95)])


def test_nor_is_catching_or_missing_the_burst_within_a_wake():
    burst = ((0, 1, 0.3), (0.4, 0.65, 0.7))
    assert_no_verdict([seen(100, 6, phase, steps=burst) for phase in PHASES])


@pytest.mark.parametrize(
    ("period", "length"), [(100, 0.4), (100, 1.3), (100, 4.5), (60.5, 1.2), (60.25, 1.1), (17.4, 0.32)]
)
@pytest.mark.parametrize("cycles", [25, 200])
def test_the_average_holds_the_truth_and_warns(period, length, cycles):
    for found in (seen(period, length, phase, cycles=cycles) for phase in PHASES):
        assert (
            found.mean.value == approx(FLOOR_A + WAKE_A * length / period, abs=found.mean.margin())
            or not found.activities
        )
        assert not found.activities or "the average is uncertain" in said(found.warnings[0])


@pytest.mark.parametrize(("before", "after"), [(3.2, 3.8), (1.1, 1.6), (0.6, 0.9)])
def test_a_longer_wake_that_does_not_show_is_not_the_same(before, after):
    found = compare([seen(100, before, 0.95)], [seen(100, after, 0.95)])
    assert found.verdict == found.parts["wake_charge"].verdict == "inconclusive"
    assert found.interval_percent[1] > 100 * (after - before) / (1 + before)
    assert "faster meter" in said(found.advice)
    assert found.more_s is None


def test_a_brief_wake_that_falls_out_of_step_by_coming_more_often_is_not_better():
    assert compare([seen(40, 0.4, 0.8)], [seen(37.3, 0.4, 0.8)]).verdict == "inconclusive"


def test_real_evidence_still_gets_a_verdict():
    before = seen(100, 4, 0.5)
    assert compare([before], [seen(100, 6, 0.5)]).cause == "wake_charge"
    assert compare([before], [seen(100, 4, 0.5, steps=[(0, 1, 1.1)])]).cause == "wake_charge"
    assert compare([before], [seen(90, 4, 0.5)]).cause == "wake_rate"
    assert compare([before], [seen(100, 4, 0.5, floor_a=3e-4)]).cause == "sleep_floor"
    assert compare([seen(100.37, 4, 0.5)], [seen(100.37, 4.5, 0.5)]).cause == "wake_charge"


def test_a_moved_floor_is_named_though_the_total_is_in_doubt():
    found = compare([seen(100, 1.5, 0.9)], [seen(100, 1.5, 0.1, floor_a=3e-4)])
    assert (found.verdict, found.parts["sleep_floor"].verdict) == ("inconclusive", "worse")
    assert "the floor rose from 200 µA to 300 µA" in said(found)


@pytest.mark.parametrize(("period", "length", "jitter"), [(100, 4.3, 0.2), (100.37, 0.3, 0), (100, 0.5, 0.5)])
def test_a_meter_that_shows_that_it_averages_loses_nothing(period, length, jitter):
    first, second, longer = (
        seen(period, length * more, phase, aperture=1, jitter=jitter)
        for phase, more in ((0.3, 1), (0.6, 1), (0.6, 1.2))
    )
    assert compare([first], [second]).verdict == "same"
    assert compare([first], [longer]).cause == "wake_charge"


def test_marked_work_is_as_unsure_as_its_wakes():
    windows = [Marker(second + 0.4, "tx", "window", second + 0.6) for second in range(30)]
    first, second = (explain(sampled(100, 2.5, phase).trace(markers=windows)) for phase in (0.1, 0.9))
    found = compare([first], [second])
    assert (found.basis, found.verdict) == ("charge_per_window_c", "inconclusive")
    assert "faster meter" in said(found.advice)


def test_one_sample_more_in_every_fourth_wake_is_no_second_activity():
    assert len(seen(100.25, 1.25, 0.1, rate_hz=20, cycles=40).activities) == 1


def test_a_wake_that_the_meter_missed_is_not_blamed_on_the_device():
    (finding,) = seen(100.37, 0.85, 0.1).digest
    assert finding.kind == "missed"
    assert "fallen between the meter's samples" in said(finding)


def test_a_few_stray_samples_may_be_glimpses_of_a_wake_that_both_runs_have():
    unseen, glimpsed = sampled(100, 0.4, 0.3), sampled(100, 0.4, 0.3)
    glimpsed.current_a[[1150, 1550, 2050, 2450]] += np.array([1, 0.6, 0.35, 0.2]) * 5 * WAKE_A
    assert compare([explain(unseen.trace())], [explain(glimpsed.trace())]).verdict == "inconclusive"
