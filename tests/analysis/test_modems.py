"""What cellular devices do: retries after a pause, and trains of pagings."""

import numpy as np
import pytest
from pytest import approx
from support.answers import said
from support.waveforms import Waveform

from ampdiff.analysis.compare import compare
from ampdiff.analysis.explain import explain


def uploads(retried=(), *, count=16, pause_s=0.0, rate_hz=200):
    wave = Waveform(10 * count, 5e-6, rate_hz=rate_hz, seed=len(retried))
    for number in range(count):
        start_s = 2 + 10 * number
        wave.add(start_s, 0.05, 8e-3)
        for after_s in (0.05, 0.75 + pause_s)[: 1 + (number in retried)]:
            wave.add(start_s + after_s, 0.2, 100e-3).add(start_s + after_s + 0.2, 0.5, 30e-3)
    return explain(wave.trace())


@pytest.mark.parametrize("rate_hz", [100, 200])
def test_one_retry_on_the_samples_grid_leaves_the_meter_fast_enough(rate_hz):
    found = uploads([5], pause_s=1.0, rate_hz=rate_hz)
    assert found.mean.aliasing < 0.02 * found.mean.value


def test_more_retries_than_luck_often_gives_are_neither_passed_nor_blamed_on_the_wake():
    found = compare([uploads([3], count=40)], [uploads(range(1, 40, 6), count=40)], retries_apart=True)
    assert found.verdict == "inconclusive"
    assert "7 in 40 wakes, against 1 in 40" in said(found) and "With them, the average went" in said(found)


@pytest.mark.parametrize("pagings", [4, 12])
def test_the_pauses_between_trains_of_pagings_are_no_missed_wakes(pagings):
    wave = Waveform(410, 4e-6, rate_hz=500)
    for start_s in np.arange(0.3, 390, 20.48):
        for number in range(pagings):
            wave.add(start_s + 0.64 * number, 0.02, 30e-3)
    found = explain(wave.trace())
    assert "missed" not in [finding.kind for finding in found.digest]
    assert found.mean.value == approx(4e-6 + pagings * 0.6e-3 / 20.48, rel=0.002, abs=found.mean.margin())
