"""Healthy devices that are easily misread: trains of pagings, repeated connections, slow tails and deep sleep."""

import numpy as np
import pytest
from pytest import approx
from support.answers import said
from support.waveforms import Waveform

from ampdiff.analysis.compare import compare
from ampdiff.analysis.explain import explain


def modem(duration_s, pagings=32):
    wave = Waveform(duration_s, 4e-6, rate_hz=500).every(60, 1.5, 45e-3, first_s=20)
    for number in range(pagings):
        wave.every(60, 0.03, 25e-3, first_s=21.6 + 0.32 * number)
    return wave.trace()


@pytest.mark.parametrize("duration_s", [130, 190, 600])
def test_a_modems_pagings_neither_begin_nor_stop_nor_go_missing(duration_s):
    kinds = {finding.kind for finding in explain(modem(duration_s)).digest}
    assert not kinds & {"began", "stopped", "missed", "stuck"}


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
