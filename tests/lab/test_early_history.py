"""A bench's first runs, among which the firmware changes."""

import numpy as np
import pytest
from support.bench import SIM
from support.gating import checked, level, outcomes

import ampdiff


def levels(factors, scatter=0.003):
    noise = np.random.default_rng(3).normal(1, scatter, len(factors))
    return [level(10 * factor * each) for factor, each in zip(factors, noise, strict=True)]


@pytest.mark.parametrize(
    "factors",
    [
        pytest.param((1, 1, 1, 2, 1.3, 1.3, 1.3, 1.3, 1.3), id="half mended"),
        pytest.param((1, 1.5, 1, 1.3, 1.3, 1.3, 1.3, 1.3, 1.3), id="mended, then lost"),
        pytest.param((1, 1, 1, 1.2, 1, 1.2, 1, 1, 1.2), id="one slip, thrice"),
        pytest.param((4, 3, 2.2, 1.6, 1.2, 1, 1, 1, 1.6), id="improved bit by bit"),
        pytest.param((2, 2, 2, 2, 2, 1, 1, 1, 1.6), id="improved at once"),
        pytest.param((1, 0.5, 0.9, 0.9), id="checked again"),
    ],
)
def test_a_change_of_firmware_is_neither_noise_nor_the_norm(bench, factors):
    passed = outcomes(bench.configure(SIM), *levels(factors))
    assert passed[-1] is False
    assert [run["passed"] for run in ampdiff.Bench(bench.config).trend().data["runs"]] == passed


def test_the_history_is_used_once_most_runs_agree(bench):
    runs = [checked(bench.configure(SIM), each) for each in levels((1, 1.2, 1, 1.2, *[1] * 14))]
    assert not runs[8].data["against_previous"]["usual"]
    assert runs[-1].data["against_previous"]["usual"] and runs[-1].data["passed"]


def test_a_trend_says_by_which_rule_an_early_run_failed(bench):
    outcomes(bench.configure(SIM), *levels((1, 1, 1.2, *[1] * 9)))
    warned = " ".join(ampdiff.Bench(bench.config).trend().warnings)
    assert "compared with the one before" in warned and "It takes" not in warned


@pytest.mark.parametrize("good_runs", [1, 2])
def test_the_good_runs_before_an_early_regression_are_not_odd(bench, good_runs):
    outcomes(bench.configure(SIM), *levels([1] * good_runs + [1.2] * 11))
    found = ampdiff.Bench(bench.config).trend()
    assert "odd run" not in found.summary and "So does every run from" in found.summary


def test_a_trend_says_that_it_leaves_budgets_out(bench):
    outcomes(bench.configure(SIM + '[[budgets]]\nmean_current = "1 mA"\n'), *levels((1, 1)))
    assert "leaves the budgets out" in " ".join(ampdiff.Bench(bench.config).trend().warnings)


def test_a_rise_that_the_user_cares_about_is_not_the_same_within_the_band(bench):
    bench.configure(SIM + '[check]\nmin_effect = "0.05 mA"\n')
    outcomes(bench, *levels([1] * 8, scatter=0.004))
    assert outcomes(bench, level(10.07), level(10.3), level(10)) == [None, False, True]
