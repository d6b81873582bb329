"""Conditions, on a trace that grows."""

import numpy as np
import pytest
from support.waveforms import Waveform

from ampdiff.analysis.seeking import Seeker
from ampdiff.core.blocks import Gap, Marker
from ampdiff.core.conditions import parse_condition
from ampdiff.core.errors import InputError


def met_s(condition, trace, step_s=0.5):
    seeker = Seeker(parse_condition(condition), 0.0)
    looks = (seeker.look(trace.window(0, end_s)) for end_s in np.arange(step_s, trace.end_s + 0.01, step_s))
    return next((found for found in looks if found is not None), None)


def joining():
    wave = Waveform(12, 5e-6).every(1, 0.005, 30e-3, first_s=1.25, until_s=6)
    digital = np.zeros(len(wave.current_a), np.uint8)
    digital[wave.span(7.123, 7.2)] = 2
    return wave.trace(markers=[Marker(4.4, "Joined the network", "log")], digital=digital, volts=3.0)


@pytest.mark.parametrize(
    ("condition", "expected_s"),
    [
        ("current > 20mA", 1.25),
        ("Current>20 mA for 1s", None),
        ("power > 80mW", 1.25),
        ("current < 50uA for 3s", 8.26),
        ("voltage < 2.5V", None),
        ("log: joined", 4.4),
        ("D1 high", 7.123),
        ("wakes: 4", 4.26),
        ("wakes: 6", None),
    ],
)
def test_the_moment_of_each_condition(condition, expected_s):
    assert met_s(condition, joining()) == (expected_s and pytest.approx(expected_s, abs=0.011))


def test_nothing_holds_across_a_gap():
    trace = Waveform(8, 5e-6).trace(gaps=[Gap(2.1, 2.3, "lost")])
    assert met_s("current < 50uA for 3s", trace) == pytest.approx(5.3, abs=0.03)


@pytest.mark.parametrize("typed", ["", "current", "current > 20", "current > 3V", "wakes: 0", "x" * 500])
def test_what_is_no_condition_is_refused(typed):
    with pytest.raises(InputError):
        parse_condition(typed)
