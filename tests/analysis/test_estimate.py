import numpy as np
import pytest
from pytest import approx
from scipy import signal, stats

from ampdiff.analysis.estimate import Estimate, mean_interval, quantile, series_mean, total

TRIALS = 400


def test_students_t_agrees_with_scipy():
    for freedom in (1, 1.3, 2, 5.5, 30, 4999):
        for confidence in (0.5, 0.8, 0.95, 0.99, 0.9999):
            assert quantile(confidence, freedom) == approx(
                stats.t.ppf(0.5 + confidence / 2, freedom), rel=1e-4
            )


@pytest.mark.parametrize("count", [4, 20, 500])
@pytest.mark.parametrize("steady_clock", [False, True])
def test_the_interval_of_a_period_holds_the_truth_and_is_not_far_too_wide(count, steady_clock):
    rng = np.random.default_rng(count)
    slips = rng.normal(0, 0.05, (TRIALS, count + 1))
    runs = 1 + (np.diff(slips) if steady_clock else slips[:, 1:])
    margins = np.array([mean_interval(run).margin() for run in runs])
    misses = runs.mean(axis=1) - 1
    assert np.mean(np.abs(misses) < margins) > 0.93
    if not steady_clock:
        assert np.median(margins) < 4 * misses.std()
    elif count >= 30:
        # Slips about a steady clock cancel, so it is narrower than if they added up.
        assert np.median(margins) < 0.7 * 2 * runs.std() / np.sqrt(count)


@pytest.mark.parametrize("memory", [0, 0.9, 0.99])
def test_the_interval_of_a_mean_holds_the_truth_though_samples_follow_each_other(memory):
    noise = np.random.default_rng(0).normal(size=(TRIALS, 3000))
    runs = signal.lfilter([1], [1, -memory], noise)[:, 1000:]
    intervals = np.array([series_mean(run).interval() for run in runs])
    assert np.mean((intervals[:, 0] < 0) & (intervals[:, 1] > 0)) > (0.8 if memory > 0.9 else 0.9)


def test_drift_between_runs_widens_an_exact_figure():
    assert Estimate(100).drifting().interval() == approx((98.33, 101.67), abs=0.01)


@pytest.mark.parametrize(("confidence", "reach"), [(0.95, 3.182), (0.999, 12.92)])
def test_every_confidence_takes_its_own_student_quantile(confidence, reach):
    assert Estimate(0, 1, freedom=3).margin(confidence) == approx(reach, rel=0.001)


def test_a_sum_has_the_degrees_of_freedom_of_welch_and_satterthwaite():
    both = total([Estimate(1, 3, freedom=4), Estimate(2, 4, freedom=9)])
    assert (both.value, both.error, both.freedom) == approx((3, 5, 625 / (81 / 4 + 256 / 9)))


def test_errors_keep_their_components_through_sums_and_products():
    mean = Estimate(10, 3, freedom=4).widened(wander=4, aliasing=12)
    doubled = total([mean, Estimate(5)]).times(Estimate(2))
    assert (doubled.value, doubled.noise, doubled.wander, doubled.aliasing) == approx((30, 6, 8, 24))
    assert (doubled.error, doubled.freedom) == approx((26, 4))
    # Only the noise was estimated, and it is a small part.
    assert doubled.margin() == approx(1.96 * 26, rel=0.002)


def test_an_interval_of_999_in_1000_from_four_values_misses_that_seldom():
    runs = np.random.default_rng(1).normal(size=(4000, 4))
    misses = sum(abs(run.mean()) > series_mean(run).margin(0.999) for run in runs)
    assert misses <= 10
