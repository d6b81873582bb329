"""What the gate must never pass, and what it must decide, on stored sessions."""

import subprocess

import numpy as np
import pytest
from pytest import approx
from support.answers import pin_baseline
from support.bench import SIM
from support.gating import checked, level, outcomes
from support.stored import store
from support.waveforms import Waveform, beacon, modem

import ampdiff
from ampdiff.core.blocks import Marker
from ampdiff.core.errors import DeniedError
from ampdiff.lab.conclusion import conclude
from ampdiff.pytest_plugin.power import Run

RADIO = '[meters.radio]\ndriver = "sim"\n'


def node(duration_s=30, *, floor_a=6e-6, period_s=60.0, first_s=45.0, boot_s=0.0, seed=0):
    wave = Waveform(duration_s, floor_a, rate_hz=100, seed=seed).every(period_s, 0.2, 30e-3, first_s=first_s)
    return wave.add(0, boot_s, 20e-3).trace()


def test_a_run_of_nothing_but_sleep_cannot_tell_though_its_floor_is_judged(bench):
    bench.configure(SIM + '[[budgets]]\nmean_current = "25 uA"')
    first = checked(bench, node())
    assert (first.data["passed"], first.data["budgets"][0]["passed"]) == (None, None)
    assert "cycle_s" in first.summary and "Passed" not in first.summary
    assert outcomes(bench, node(seed=1), node(floor_a=9e-6)) == [None, False]


@pytest.mark.parametrize(
    ("cycle", "passed"), [("cycle_s = 0", True), ("cycle_s = 20", None), ("cycle_s = 60", None)]
)
def test_a_stated_cycle_says_whether_wakes_are_missing(bench, cycle, passed):
    assert outcomes(bench.configure(f"{SIM}[device]\n{cycle}"), node(), node(seed=1)) == [passed] * 2


@pytest.mark.parametrize(
    ("budget", "passed"),
    [('sleep_current = "10 uA"', None), ('sleep_current = "1 mA"', None), ('peak_current = "20 mA"', False)],
)
def test_a_run_that_ends_during_a_modems_pagings_settles_no_sleep_budget(bench, budget, passed):
    wave = Waveform(16, 40e-6, rate_hz=100).every(0.16, 0.06, 35e-3, first_s=0, until_s=7)
    found = checked(
        bench.configure(f"{SIM}[[budgets]]\n{budget}"), wave.every(0.64, 0.02, 12e-3, first_s=7.3).trace()
    )
    assert (found.data["passed"], found.data["budgets"][0]["passed"]) == (passed, passed)
    assert found.data["sleep_current_a"] is None


def test_a_sleep_that_the_device_left_for_good_meets_no_sleep_budget(bench):
    bench.configure(SIM + '[[budgets]]\nsleep_current = "10 uA"')
    found = checked(bench, Waveform(30, 5e-6).add(6, 0.1, 45e-3).add(6.1, 30, 1.5e-3).trace())
    assert found.data["passed"] is None and "to the end it rests at 1.5" in found.summary


def test_pytests_assertions_follow(bench):
    project = bench.configure(SIM).project
    before, after = (Run(project, store(project, None, node(seed=seed)).id) for seed in (0, 1))
    after.assert_below(sleep_current="10 uA")
    with pytest.raises(AssertionError, match="nothing but sleep"):
        after.assert_below(mean_current="25 uA")
    with pytest.raises(AssertionError, match="nothing but sleep"):
        after.assert_no_worse_than(before)
    high, low = (Run(project, store(project, None, level(10, volts=volts)).id) for volts in (3.3, 1.8))
    with pytest.raises(AssertionError, match="the voltage was"):
        low.assert_no_worse_than(high)


def test_the_cycle_is_learned_from_an_earlier_run(bench):
    bench.configure(SIM)
    assert outcomes(bench, node(), node(400)) == [None, True]
    short = checked(bench, node(50, first_s=10))
    assert short.data["passed"] is None and "cycle is 60 s" in short.summary


@pytest.mark.parametrize(("budget", "passed"), [("", True), ('[[budgets]]\nmean_current = "25 uA"', None)])
def test_a_device_that_boots_and_then_sleeps_is_judged_unless_wakes_are_needed(bench, budget, passed):
    assert outcomes(bench.configure(SIM + budget), node(boot_s=3)) == [passed]


def test_another_voltage_or_a_missing_rail_cannot_tell(bench):
    bench.configure(SIM + RADIO)
    assert outcomes(bench, {"main": level(10), "radio": level(1)}) == [True]
    for rails, cause in (
        ({"main": level(10, volts=1.8), "radio": level(1, volts=1.8)}, "was 3.30 V, and is 1.80 V"),
        ({"main": level(10)}, "radio has no samples"),
        ({"main": level(10), "radio": level(0)}, "On the rail radio"),
        ({"main": level(10), "radio": level(1).window(0, 0)}, "radio has no samples"),
    ):
        found = checked(bench, rails)
        assert found.data["passed"] is None and cause in found.summary


def test_a_lost_baseline_is_never_replaced_silently(bench):
    first = checked(bench.configure(SIM), level(10)).data["session"]
    with pytest.raises(DeniedError):
        ampdiff.Bench(bench.config).delete(first)
    bench.project.store.delete_by_id(first)
    later = [checked(bench, level(12)) for _ in range(2)]
    assert [each.data["passed"] for each in later] == [None, None] and "has been deleted" in later[1].summary
    pin_baseline(bench.project, "last")
    assert outcomes(bench, level(12)) == [True]


def test_a_run_that_failed_or_never_settled_is_no_baseline(bench):
    bench.configure(SIM + '[device]\ncycle_s = 0\n[[budgets]]\nsleep_current = "1 mA"')
    joining = checked(bench, level(20))
    assert joining.data["passed"] is False and any("`ready`" in text for text in joining.warnings)
    late = checked(bench, node(boot_s=22))
    assert late.data["passed"] is None and "never settled" in late.summary and "`ready`" in late.summary
    settled = checked(bench, level(0.006))
    leaking = checked(bench, level(0.306))
    assert leaking.data["against_baseline"]["session"] == settled.data["session"]
    assert leaking.data["passed"] is False


def test_one_worse_rail_fails_though_the_total_is_the_same(bench):
    bench.configure(SIM + RADIO)
    checked(bench, {"main": level(100), "radio": level(1)})
    found = checked(bench, {"main": level(100, 1), "radio": level(1.14, 1)})
    assert (found.data["passed"], found.data["against_baseline"]["verdict"]) == (False, "same")
    assert [each["name"] for each in found.data["other_checks"]] == ["rail radio"]


@pytest.mark.parametrize("least", ["0.1 mA", "0.5%", "0.33 mW"])
def test_a_change_that_the_user_cares_about_is_never_the_same(bench, least):
    bench.configure(f'{SIM}[check]\nmin_effect = "{least}"')
    assert outcomes(bench, level(21), level(21.02), level(21.3)) == [True, True, None]
    before, after = ([store(bench.project, None, level(ma, n)).id for n in range(3)] for ma in (21, 21.3))
    assert bench.ok("compare_power_sessions", baseline=before, candidate=after)["verdict"] == "worse"
    assert (
        bench.ok("compare_power_sessions", baseline=before, candidate=after, min_effect="1mA")["verdict"]
        == "same"
    )


def retrying(seed, *, chance=0.125, level_a=20e-3, again_s=0.02):
    wave = Waveform(48, 5e-6, rate_hz=1000, seed=seed).every(1, 0.02, level_a, first_s=0.5, spread=0.01)
    for start_s in wave.rng.choice(48, round(48 * chance) + seed % 3 - 1, replace=False) + 0.5:
        wave.add(start_s + again_s, 0.03, level_a)
    return wave.trace()


@pytest.mark.parametrize("again_s", [0.02, 0.25])
def test_retries_are_judged_apart_from_the_typical_wake(bench, again_s):
    runs = [retrying(seed, again_s=again_s) for seed in range(4)]
    assert outcomes(bench.configure(SIM), *runs) == [True] * 4
    assert outcomes(bench, retrying(4, level_a=21.6e-3, again_s=again_s)) == [False]
    assert outcomes(bench, retrying(5, chance=0.33, again_s=again_s)) != [True]


def test_the_budgets_on_a_wake_and_on_start_up(bench):
    bench.configure(SIM + '[[budgets]]\nwake_charge = "7 mC"\nstartup_charge = "50 mC"')
    wake, startup = checked(bench, node(60, period_s=5, first_s=6, boot_s=3)).data["budgets"]
    assert (wake["passed"], wake["value"]) == (True, approx(6e-3, rel=0.02))
    assert (startup["passed"], startup["value"]) == (False, approx(60e-3, rel=0.02))
    assert "--from-power-on" in checked(bench, node(60, period_s=5, first_s=1)).summary


def test_a_noisy_bench_is_learned_and_a_regression_fails_until_it_is_pinned(bench):
    bench.configure(SIM)
    milliamps = 10 * np.exp(np.random.default_rng(3).normal(0, 0.05, 12))
    runs = [checked(bench, level(each)) for each in milliamps]
    assert [run.data["passed"] for run in runs[8:]] == [True] * 4
    usual = runs[-1].data["against_previous"]
    assert usual["usual"] and usual["sessions"] == [run.data["session"] for run in runs[:11]]
    assert "this bench can see a change of" in runs[-1].summary
    assert outcomes(bench, *map(level, (16, 15, 16, 15))) == [False] * 4
    pin_baseline(bench.project, "last")
    assert outcomes(bench, level(15.6), level(25)) == [True, False]
    trend = ampdiff.Bench(bench.config).trend(output=bench.folder / "trend.svg").data
    assert [(step["index"], step["verdict"], step["cause"]) for step in trend["steps"]] == [
        (12, "worse", "level")
    ]
    assert [run["passed"] for run in trend["runs"][8:]] == [True] * 4 + [False] * 4 + [True, False]
    assert "Mean current" in (bench.folder / "trend.svg").read_text(encoding="utf-8")


def test_a_trend_tells_an_odd_run_from_the_first_of_a_step(bench):
    milliamps = 10 * np.exp(np.random.default_rng(3).normal(0, 0.01, 24))
    milliamps[10] *= 1.5
    milliamps[16:] *= 2
    milliamps[16] *= 1.3
    runs = [store(bench.configure(SIM).project, None, level(each)).id for each in milliamps]
    trend = ampdiff.Bench(bench.config).trend(runs).data
    assert [step["index"] for step in trend["steps"]] == [16]
    assert [at for at, run in enumerate(trend["runs"]) if run["odd"]] == [10]


def test_a_short_trend_gives_the_change_for_which_a_run_fails(bench):
    runs = [store(bench.configure(SIM).project, None, level(each)).id for each in (10, 20, 20)]
    latest = ampdiff.Bench(bench.config).trend(runs).data["runs"][-1]
    assert (latest["passed"], latest["change_percent"]) == (False, approx(100, abs=1))


def test_the_log_of_a_new_repository_asks_for_a_commit(bench):
    subprocess.run(["git", "init", "-q", bench.folder], check=True)
    assert "no commit yet" in bench.configure(SIM).call("get_recent_commits")["error"]["message"]


def marked(floor_a=10e-6, period_s=2.0, seed=0):
    wave = Waveform(30, floor_a, rate_hz=500, seed=seed).every(period_s, 0.05, 20e-3, first_s=0.3)
    starts_s = np.arange(0.3, 29.9, period_s).tolist()
    return wave.trace(markers=[Marker(at_s, "tx", "window", at_s + 0.05) for at_s in starts_s])


@pytest.mark.parametrize("earlier", [1, 8])
def test_marked_work_hides_neither_a_leak_nor_more_of_it(bench, earlier):
    runs = [marked(seed=seed) for seed in range(earlier)]
    assert outcomes(bench.configure(SIM), *runs) == [True] * earlier
    assert outcomes(bench, marked(floor_a=300e-6), marked(period_s=0.5), marked()) == [False, False, True]


def ticking(level_a=5e-3, seed=0):
    return Waveform(60, 5e-6, rate_hz=1000, seed=seed).every(1.0013, 0.02, level_a, first_s=0.3137)


def connected(length_s, **options):
    wave = ticking(**options)
    for start_s in np.arange(20, 20 + length_s, 0.05037):
        wave.add(start_s, 0.01, 10e-3)
    return wave.trace()


def test_a_cheaper_routine_does_not_hide_a_dearer_start_up_or_episode(bench):
    booted = [
        ticking(level_a).add(0, boot_s, 20e-3).trace() for level_a, boot_s in ((5e-3, 10), (4.6e-3, 16))
    ]
    assert outcomes(bench.configure(SIM), *booted) == [True, None]
    runs = [connected(5), connected(25, level_a=4.6e-3)]
    assert [checked(bench, run, provenance={"mode": "paired"}).data["passed"] for run in runs] == [True, None]


def test_an_episode_that_lasts_longer_than_usual_fails(bench):
    assert outcomes(bench.configure(SIM), *(connected(5, seed=seed) for seed in range(9)))[-1] is True
    longer = checked(bench, connected(25))
    assert longer.data["passed"] is False and "in its routine" in longer.summary


def test_no_number_of_runs_at_another_voltage_replaces_the_baseline(bench):
    assert outcomes(bench.configure(SIM), level(10)) == [True]
    assert set(outcomes(bench, *(level(40 + n % 3 / 10, volts=1.8) for n in range(10)))) == {None}


@pytest.mark.parametrize("keeps_baseline", [True, False])
def test_deleting_the_runs_that_passed_does_not_make_a_regression_usual(bench, keeps_baseline):
    bench.configure(SIM)
    good = [checked(bench, level(10 + n % 3 / 10)).data["session"] for n in range(8)]
    assert set(outcomes(bench, *(level(13 + n % 3 / 10) for n in range(9)))) == {False}
    bench.run("delete", *good[keeps_baseline:], "--yes")
    assert outcomes(bench, level(13.1)) == [False if keeps_baseline else None]


def test_a_peak_in_any_repeat_breaks_its_budget(bench):
    project = bench.configure(SIM + '[[budgets]]\npeak_current = "20 mA"').project
    waves = [Waveform(5, level_a, rate_hz=1000) for level_a in (9.9e-3, 10e-3, 10.1e-3)]
    waves[0].add(2, 0.002, 0.04)
    assert conclude(project, [store(project, None, wave.trace()) for wave in waves]).passed is False


def test_a_file_that_does_not_pass_is_said_not_to_be_last(bench):
    assert outcomes(bench.configure(SIM), level(10)) == [True]
    path = bench.folder / "a.csv"
    path.write_text("time_s,current_mA\n" + "".join(f"{n / 100},{20 + n % 3 / 10}\n" for n in range(500)))
    assert "`ampdiff import` it first" in " ".join(bench.json("check", str(path))["data"]["warnings"])


def test_a_trend_judges_against_the_pins_as_a_check_does(bench):
    def passes():
        return [run["passed"] for run in ampdiff.Bench(bench.config).trend().data["runs"]]

    pin_baseline(bench.project, store(bench.configure(SIM).project, None, level(10)).id)
    assert outcomes(bench, level(12), level(10, volts=1.8)) == [False, None]
    assert passes() == [True, False, None]
    pin_baseline(bench.project, "last")
    assert passes() == [True, False, True]


def test_a_baseline_that_may_have_been_start_up_is_pointed_out(bench):
    checked(bench.configure(SIM), level(40))
    assert any("`ready`" in text for text in checked(bench, node(200, floor_a=300e-6)).warnings)


def test_a_modems_idle_level_is_not_called_asleep(bench):
    found = checked(bench.configure(SIM), modem(17).trace())
    assert found.data["sleep_current_a"] is None and "asleep" not in found.summary


@pytest.mark.parametrize(("limit", "passed"), [("1 uA", None), ("5 uA", True)])
def test_a_level_that_may_be_a_deep_sleep_breaks_no_budget(bench, limit, passed):
    bench.configure(f'{SIM}[[budgets]]\nsleep_current = "{limit}"')
    assert checked(bench, beacon().between(5e-7, 4, 8).trace()).data["budgets"][0]["passed"] is passed


def test_what_may_be_an_offset_around_one_long_wake_meets_no_sleep_budget(bench):
    bench.configure(f'{SIM}[[budgets]]\nsleep_current = "1 uA"')
    switched = Waveform(60, 0.095, rate_hz=200).between(7e-7, 12, 8)
    assert checked(bench, switched.trace()).data["budgets"][0]["passed"] is None


def test_a_sleep_budget_takes_the_level_held_longest_and_no_blend_of_two(bench):
    bench.configure(f'{SIM}[[budgets]]\nsleep_current = "8 uA"')
    stepping = Waveform(100, 5e-6, rate_hz=200).add(0, 8, 20e-3).add(45, 55, 3.5e-6)
    (budget,) = checked(bench, stepping.trace()).data["budgets"]
    assert budget["value"] == approx(8.5e-6, rel=0.01)
    assert budget["passed"] is not True
