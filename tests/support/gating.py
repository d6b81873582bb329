"""Checks made-up runs, with no recorder."""

from support.answers import check_session
from support.stored import store
from support.waveforms import Waveform


def level(milliamps, seed=0, volts=3.3):
    return Waveform(2, milliamps / 1000, rate_hz=200, noise_a=milliamps * 1e-6, seed=seed).trace(volts=volts)


def checked(bench, rails, **manifest):
    return check_session(bench.project, store(bench.project, None, rails, **manifest).id)


def outcomes(bench, *runs):
    return [checked(bench, run).data["passed"] for run in runs]
