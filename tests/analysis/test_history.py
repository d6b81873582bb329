"""A bench's usual level, and the steps in its history, on made-up figures."""

import numpy as np
import pytest

from ampdiff.analysis.history import standings
from ampdiff.analysis.judgement import Rule
from ampdiff.analysis.run_figures import Figures, Part
from ampdiff.analysis.steps import lasting_steps, odd_runs

MEAN = Part("mean_current_a", "A")


def runs(shape, scatter=0.02, count=50, seed=0):
    logs = np.vectorize(shape, otypes=[float])(np.arange(count)) + np.random.default_rng(seed).normal(
        0, scatter, count
    )
    blank = dict.fromkeys(("startup", "voltage_v", "cycle_s")) | dict.fromkeys(
        (
            "wander",
            "startup_share",
            "wake_rate",
            "wake_charge",
            "sleeps",
            "only_sleeps",
            "keeps_waking",
            "is_unfit",
        ),
        0,
    )
    return [
        Figures(
            quantity="current_a", parts=[(MEAN, a)], mean=a, mean_error=a / 500, rest=a, routine_s=9, **blank
        )
        for a in 0.01 * np.exp(logs)
    ]


def verdicts(series):
    return [standing and standing.verdict for standing in standings(series, Rule())]


@pytest.mark.parametrize("scatter", [0.003, 0.03, 0.1])
def test_unchanged_firmware_passes_on_any_bench(scatter):
    every = [verdict for seed in range(6) for verdict in verdicts(runs(lambda n: 0, scatter, seed=seed))[8:]]
    assert every.count("same") + every.count("better") >= 0.98 * len(every)


@pytest.mark.parametrize("first", [1, 3, 7, 20])
def test_a_regression_never_becomes_the_usual_level(first):
    assert set(verdicts(runs(lambda n: 0.2 * (n >= first)))[max(first, 8) :]) == {"worse"}


def test_a_shift_within_the_band_is_caught_over_the_following_runs():
    series = runs(lambda n: 0.048 * (n >= 25), seed=2)
    judged = standings(series, Rule())
    assert judged[24].deciding.band > 0.048
    assert any(each.deciding.shift for each in judged[25:35])
    assert [abs(step.place - 25) <= 2 for step in lasting_steps(series, Rule())] == [True]


def test_creep_is_caught_and_does_not_widen_the_band():
    creeping, still = (standings(runs(lambda n, rate=rate: rate * n), Rule()) for rate in (0.004, 0))
    assert {each.verdict for each in creeping[-15:]} == {"worse"}
    assert creeping[-1].deciding.band < 1.25 * still[-1].deciding.band


def test_a_lasting_gain_is_the_new_level_and_losing_it_fails():
    found = verdicts(runs(lambda n: -0.3 * (15 <= n < 30), count=32))
    assert found[15:18] == ["better"] * 3 and found[20] == "same" and found[30:] == ["worse"] * 2


def test_odd_runs_are_no_step():
    series = runs(lambda n: 1.0 * (n in (0, 12, 30, 31, 49)), 0.01)
    assert lasting_steps(series, Rule()) == []
    assert list(odd_runs(series, {MEAN: 0.05})) == [0, 12, 30, 31]


def test_a_regression_that_stays_does_not_pass_on_a_lucky_night():
    found = verdicts(runs(lambda n: 0.12 * (n >= 20) - 0.05 * (n == 23), seed=1, count=24))
    assert found[20:] == ["worse"] * 4


def test_runs_of_changing_firmware_show_no_scatter():
    levels = [0, 0, 0.3, 0.3, 0, 0.6, 0.3, 0, 0.6, 0.6]
    assert set(verdicts(runs(lambda n: levels[n], 0.001, count=10))) == {None}


def test_replays_of_one_file_do_not_make_a_slight_rise_a_sure_one():
    judged = standings(runs(lambda n: 0.003 * (n == 11), 0, count=12), Rule(min_effect=0))
    assert judged[-1].verdict == "same"
