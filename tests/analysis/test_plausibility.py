"""Readings that cannot be true get no verdict, and the reason."""

import numpy as np
import pytest
from support.answers import said
from support.waveforms import Waveform

from ampdiff.analysis.compare import compare
from ampdiff.analysis.explain import explain


def radio(peak_a, seed=0):
    return Waveform(30, 0.02, rate_hz=1000, seed=seed).every(1, 0.2, peak_a, spread=0.01)


def wrapped():
    wave = radio(0.32)
    wave.current_a = (wave.current_a + 0.32768) % 0.65536 - 0.32768
    return wave.trace()


def clipped():
    wave = radio(0.5)
    wave.current_a = np.minimum(wave.current_a, 0.4)
    return wave.trace()


def unsigned():
    wave = Waveform(60, 1e-4, rate_hz=100, noise_a=4e-5).every(2, 0.2, 0.05)
    wave.current_a %= 20.0
    return wave.trace()


def negative():
    return Waveform(30, -4e-5, noise_a=1e-6).every(1, 0.05, 8e-3).trace()


@pytest.mark.parametrize(
    ("spoiled", "reason"),
    [
        (wrapped, "wrapped round a signed range"),
        (clipped, "clipped at 400 mA"),
        (unsigned, "wrapped round an unsigned range"),
        (negative, "clearly negative"),
        (lambda: radio(0.3).scale(-1).trace(), "leads look swapped"),
        (lambda: radio(20).trace(model="Nordic PPK2"), "cannot read over 1 A"),
    ],
)
def test_false_readings_get_no_verdict(spoiled, reason):
    found = compare([explain(radio(0.3).trace())], [explain(spoiled())])
    assert found.verdict == "inconclusive"
    assert reason in said(found.refusal)


def test_true_readings_near_those_limits_are_judged():
    assert explain(radio(0.9).trace(model="Nordic PPK2")).unfit is None
    assert explain(Waveform(30, 1e-7, noise_a=5e-7).every(1, 0.05, 8e-3).trace()).unfit is None
