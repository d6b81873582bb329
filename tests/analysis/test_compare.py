from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from support.answers import said
from support.waveforms import NODE, Waveform, beacon, staged

from ampdiff.analysis.compare import compare
from ampdiff.analysis.explain import explain
from ampdiff.analysis.judgement import Rule
from ampdiff.core.blocks import Gap, Marker
from ampdiff.core.notes import UnanswerableError


def judged(baseline, candidate, **options):
    def explained(side):
        runs = side if isinstance(side, list) else [side]
        return [explain(run.trace() if isinstance(run, Waveform) else run) for run in runs]

    return compare(explained(baseline), explained(candidate), **options)


def polled(level_a, seed=0, duration_s=10, **options):
    return Waveform(duration_s, level_a, rate_hz=5, seed=seed, **{"noise_a": 1e-3} | options)


def one_wake(duration_s, current_a=20e-3, seed=0):
    return Waveform(duration_s, 5e-6, seed=seed).add(1, 0.5, current_a)


@pytest.mark.parametrize("seed", range(5))
def test_the_same_firmware_is_the_same_whatever_the_phase_and_length(seed):
    found = judged(beacon(21, seed=seed), beacon(33.4, seed=seed + 9).scale(1.008))
    assert (found.verdict, found.cause, found.advice) == ("same", None, None)
    assert found.interval_percent[0] < 0 < found.interval_percent[1]
    assert "drift between runs" in said(found.warnings[0])


@pytest.mark.parametrize(
    ("candidate", "cause", "added_a", "words"),
    [
        (beacon(floor_a=313e-6, noise_a=2e-7), "sleep_floor", 310e-6, "peripheral"),
        (beacon(period_s=0.8), "wake_rate", 10e-6, "every 800 ms instead of 1 s"),
        (beacon(period_s=0.1), "wake_rate", 360e-6, "timer"),
        (beacon(length_s=0.006), "wake_charge", 8e-6, "lasts 6.00 ms instead of 5.00 ms"),
        (beacon(length_s=0.3), "wake_charge", 2360e-6, "busy wait"),
        (beacon(peak_a=9e-3), "wake_charge", 5e-6, "transmit power"),
        (beacon().every(2.3, 0.02, 1e-3), "new_activity", 8.7e-6, "new 1.0 mA wake"),
        (beacon().every(1, 0.02, 1e-3, first_s=0.7), "new_activity", 20e-6, "new 1.0 mA wake"),
        (Waveform(30, 4e-3), "sleep_floor", 3957e-6, "no longer sleeps"),
    ],
)
def test_each_cause_is_named_and_the_parts_add_up(candidate, cause, added_a, words):
    found = judged(beacon(seed=1), candidate)
    assert (found.verdict, found.cause, found.basis) == ("worse", cause, "mean_current_a")
    assert abs(found.change - added_a) < found.margin
    assert sum(part.change for part in found.parts.values()) == approx(found.change, rel=1e-9)
    assert found.parts[cause].verdict == "worse"
    assert words in said(found)
    undone = judged(candidate, beacon(seed=1))
    assert (undone.verdict, undone.cause) == ("better", cause)


def test_a_doubled_floor_is_mentioned_though_the_total_is_the_same():
    found = judged(beacon(length_s=0.1), beacon(length_s=0.1, floor_a=6e-6, seed=1))
    floor = found.parts["sleep_floor"]
    assert (found.verdict, floor.verdict, floor.change_percent) == ("same", "worse", approx(100, abs=1))
    assert "the floor rose from 3.00 µA to 6.00 µA" in said(found)


def test_a_steady_load():
    assert judged(polled(0.2456), polled(0.2471, 1)).verdict == "same"
    found = judged(polled(0.2456), polled(0.26, 1))
    assert (found.verdict, found.cause, list(found.parts)) == ("worse", "level", ["level"])


def test_the_minimum_effect_tolerance_and_confidence_can_be_set():
    before, after = polled(0.25), polled(0.2575, 1)
    assert judged(before, after).verdict == "worse"
    assert judged(before, after, rule=Rule(0.1, 0.1)).verdict == "same"
    assert judged(before, after, rule=Rule(confidence=0.9999)).verdict == "inconclusive"


def test_a_change_must_exceed_the_resolution():
    before, after = (polled(level_a, noise_a=0).trace(resolution_a=1e-3) for level_a in (5e-3, 5.9e-3))
    for found in (judged(before, after), judged(before, before)):
        assert found.verdict == "inconclusive"
        assert "resolves only 1.0 mA" in said(found.advice)


def test_following_the_advice_settles_it():
    def noisy(duration_s, seed):
        return Waveform(duration_s, 3e-6, rate_hz=200, seed=seed).every(1, 0.05, 8e-3, spread=0.2)

    found = judged(noisy(25, 1), noisy(25, 2))
    assert found.verdict == "inconclusive"
    assert "Measure each side for" in said(found.advice)
    assert judged(noisy(25 + found.more_s, 3), noisy(25 + found.more_s, 4)).verdict == "same"


def test_one_wake_against_one_is_inconclusive_unless_gross():
    found = judged(one_wake(3), one_wake(12, 23e-3))
    assert (found.verdict, found.change_percent) == ("inconclusive", approx(15, abs=1))
    assert found.basis == "charge_per_wake_c"
    assert "3 runs a side" in said(found.advice)
    assert judged(one_wake(3), one_wake(12, 60e-3)).verdict == "worse"


def test_one_wake_a_file_is_judged_by_runs_and_not_by_the_sleep_recorded():
    def runs(lengths_s, current_a):
        return [one_wake(length_s, current_a * (1 + 0.002 * (n % 3))) for n, length_s in enumerate(lengths_s)]

    before = runs([3, 4, 3.5, 5, 3], 20e-3)
    assert judged(before, runs([9, 12, 10, 8, 14], 20e-3)).verdict == "same"
    found = judged(before, runs([9, 12, 10, 8, 14], 21e-3))
    assert (found.verdict, found.cause) == ("worse", "wake_charge")


def test_a_rare_wake_caught_in_one_run_is_no_verdict():
    assert judged(beacon(), beacon(seed=1).add(17.2, 0.2, 30e-3)).verdict == "inconclusive"


@pytest.mark.parametrize("added_a", [50e-6, 8e-3])
def test_a_fault_that_sets_in_part_way_is_worse(added_a):
    found = judged(beacon(60), beacon(60, seed=1).add(35, 25, added_a))
    assert found.verdict == "worse"
    assert "In the candidate, at 35" in said(found.warnings)


def test_scatter_between_runs_is_the_evidence():
    gains = [0.93, 1.06, 1.0, 0.96, 1.05]
    before, after = ([polled(0.25 * gain * more) for gain in gains] for more in (1, 1.04))
    assert judged(before, after).verdict == "inconclusive"
    assert "runs a side" in said(judged(before, after).advice)
    assert judged(before, after[2]).verdict == "inconclusive"


def test_a_start_up_on_one_side_is_named_and_is_no_change_of_the_routine():
    found = judged(beacon(40), beacon(40, seed=3).add(0, 2, 15e-3))
    assert (found.verdict, found.change_percent) == ("inconclusive", approx(0, abs=1))
    assert "Only the candidate holds a start-up, of 30" in said(found)


@pytest.mark.parametrize(("period_s", "length_s"), [(1.37, 0.005), (0.61, 0.0045), (4.3, 0.006)])
def test_a_new_activity_that_looks_like_the_old_one_is_charged_in_full(period_s, length_s):
    more = beacon(40, seed=1).every(period_s, length_s, 8e-3, spread=0.01)
    for found, verdict in ((judged(beacon(), more), "worse"), (judged(more, beacon()), "better")):
        assert found.verdict == verdict
        assert abs(found.change) == approx(8e-3 * length_s / period_s, rel=0.15)
        assert sum(part.change for part in found.parts.values()) == approx(found.change)


def test_a_new_routine_is_not_a_stray_wake_that_comes_more_often():
    stray = beacon(40).add(20.3, 0.01, 30e-3)
    assert judged(stray, beacon(40, seed=1).every(1.3, 0.01, 39e-3)).cause == "new_activity"


def test_more_of_the_same_wake_is_a_higher_rate():
    noisy = beacon(40, seed=1)
    for start_s in noisy.rng.uniform(0, 40, 30):
        noisy.add(start_s, 0.005, 8e-3)
    assert judged(beacon(), noisy).cause == "wake_rate"
    assert judged(beacon(), beacon(period_s=0.5)).cause == "wake_rate"


def test_a_baseline_without_its_list_of_wakes_is_judged_alike():
    """As the fleet stores it."""
    whole = explain(beacon().trace())
    stored = replace(
        whole, activities=[replace(each, wakes=each.wakes[:0], reader=None) for each in whole.activities]
    )
    candidate = explain(beacon(40, seed=1).every(1.37, 0.005, 8e-3).trace())
    assert compare([stored], [candidate]) == replace(compare([whole], [candidate]), wakes=[])


@pytest.mark.parametrize("seed", range(4))
def test_two_activities_that_often_meet_keep_their_average(seed):
    def both(seed, floor_a=1e-5):
        wave = Waveform(30 + seed % 7, floor_a, seed=seed, rate_hz=500)
        return wave.every(1.04, 0.04, 10e-3, spread=0.01).every(0.59, 0.02, 15e-3, spread=0.01)

    assert explain(both(seed).trace()).mean.value == approx(1e-5 + 4e-4 / 1.04 + 3e-4 / 0.59, rel=0.015)
    assert not judged(both(seed), both(seed + 10)).is_real
    assert judged(both(seed), both(seed + 10, floor_a=1.5e-4)).cause == "sleep_floor"


def test_a_busier_stage_in_every_short_log_is_workload():
    def log(seed, gain=1.0):
        return Waveform(3, 0.5, rate_hz=200, noise_a=0.01, seed=seed).add(1.2, 1.4, 0.2).scale(gain)

    assert judged(log(0), log(1)).verdict == "same"
    assert judged(log(0), log(1, 1.05)).cause == "level"


@pytest.mark.parametrize("span_s", [(0, 18), (10, 20), (27, 30)])
@pytest.mark.parametrize("device", [beacon, lambda: polled(0.245, duration_s=30)], ids=["beacon", "steady"])
def test_power_lost_for_a_part_of_the_run_is_no_saving(device, span_s):
    cut = device()
    cut.current_a[cut.span(*span_s)] = 0
    found = judged([device()] * 3, [cut] * 3)
    assert found.verdict == "inconclusive"
    assert "may" in said(found.refusal)


def test_a_floor_too_low_for_the_meter_is_no_loss_of_power():
    assert judged(beacon(floor_a=20e-6), beacon(floor_a=1e-7)).verdict == "better"
    pausing = Waveform(200, 1e-7).every(1, 0.005, 8e-3, skip=range(90, 97))
    assert judged(beacon(floor_a=1e-7), pausing).refusal is None


@pytest.mark.parametrize(
    "candidate",
    [
        Waveform(30, 0.17e-6).trace(),
        Waveform(30, 3e-6).trace(),
        Waveform(30, 3e-6).add(0, 0.01, 8e-3).trace(),
        Waveform(30, 3e-6).every(1, 0.005, 8e-3, until_s=12).trace(),
        beacon(peak_a=4e-3).trace(markers=[Marker(0, "off", "output")]),
        beacon(peak_a=4e-3).trace(gaps=[Gap(3, 20, "lost")]),
    ],
)
def test_a_dead_or_badly_seen_target_is_never_better(candidate):
    found = judged(beacon(), candidate)
    assert (found.verdict, found.cause) == ("inconclusive", None)
    assert said(found.refusal) in said(found)
    assert {part.verdict for part in found.parts.values()} == {"inconclusive"}


def test_another_mode_may_have_no_wakes_but_must_have_power():
    assert judged(beacon(), Waveform(30, 3e-6), different_modes=True).verdict == "better"
    assert judged(beacon(), Waveform(30, 0.17e-6), different_modes=True).verdict == "inconclusive"


def test_unlike_conditions_are_warned_of():
    found = judged(beacon().trace(volts=3.3), beacon().trace(volts=3.0, model="other"))
    assert "meters differ" in said(found.warnings[0])
    assert "3.00 V to 3.30 V" in said(found.warnings[1])


def worked(length_s, label=lambda start_s, end_s: [Marker(start_s, "run", "window", end_s)]):
    """The same mean power however long the work takes."""
    wave, starts = Waveform(6 * length_s, 20e-3, rate_hz=500), 0.1 + np.arange(5) * 1.1 * length_s
    return wave.trace(
        volts=3, markers=[mark for start_s in starts for mark in label(start_s, start_s + length_s)]
    )


def test_marked_windows_are_judged_by_energy():
    found = judged(worked(2), worked(1.8))
    assert (found.verdict, found.basis, found.baseline) == (
        "better",
        "energy_per_window_j",
        approx(0.12, rel=0.01),
    )
    found = judged(worked(2), worked(1.8), operations=(100, 50))
    assert (found.verdict, found.basis) == ("worse", "energy_per_operation_j")
    assert found.change_percent == approx(80, abs=1)


def test_marks_by_hand_make_windows_only_where_they_bracket_work():
    def bracket(start_s, end_s):
        return [Marker(start_s, "TX start"), Marker(end_s, "tx_done")]

    assert judged(worked(2, bracket), worked(2.4, bracket)).change_percent == approx(20, abs=1)
    noted = [
        beacon().trace(markers=[Marker(3, "flashed"), Marker(end_s, "door opened")]) for end_s in (9, 20)
    ]
    assert (judged(*noted).basis, judged(*noted).verdict) == ("mean_current_a", "same")
    with pytest.raises(UnanswerableError, match="no_common_windows"):
        judged(*noted, operations=(5, 5))


def test_a_run_too_short_to_catch_a_slow_wake_has_not_lost_it():
    found = judged(beacon(100).every(20, 0.1, 20e-3, first_s=15), beacon(10, seed=1))
    assert found.verdict == "inconclusive"
    assert found.more_s >= 100


def test_a_packet_and_its_receive_windows_with_different_amounts_of_sleep():
    def runs(lengths_s):
        return [
            one_wake(length_s, seed=length_s).add(2.5, 0.2, 8e-3).add(3.5, 0.2, 8e-3)
            for length_s in lengths_s
        ]

    assert judged(runs([4, 5, 6, 5, 4]), runs([15, 18, 16, 20, 17])).verdict == "same"


def test_marked_work_that_is_the_same_does_not_hide_the_rest():
    def marked(floor_a):
        wave = Waveform(30, floor_a).every(1, 0.1, 20e-3, first_s=0.5)
        return wave.trace(
            markers=[Marker(second + 0.5, "tx", "window", second + 0.6) for second in range(30)]
        )

    found = judged(marked(3e-6), marked(200e-6))
    assert (found.verdict, found.cause, found.basis) == ("worse", "sleep_floor", "mean_current_a")
    assert "the floor rose from 3.00 µA to 200 µA" in said(found) and "In the marked work: Same" in said(
        found
    )


def test_a_steady_load_that_loses_power_is_never_better_but_one_that_learns_to_sleep_is():
    assert judged(
        polled(0.245, duration_s=60), polled(1e-4, duration_s=60, noise_a=1e-4).add(0, 10, 0.245)
    ).refusal
    assert judged(polled(0.245), polled(3e-4, noise_a=1e-4)).refusal
    awake, asleep = (Waveform(10, level_a).trace(resolution_a=2e-7) for level_a in (5e-3, 3e-6))
    assert judged(awake, asleep).verdict == "better"


def test_a_workload_that_every_run_goes_through_is_not_noise():
    def staged(seed, gain):
        wave = Waveform(2, 0.5, rate_hz=200, noise_a=0.01, seed=seed)
        return wave.add(0.5, 0.5, 0.04).add(1.5, 0.5, -0.04).scale(gain)

    assert judged(staged(1, 1), staged(2, 1.005)).verdict == "same"
    assert judged(staged(1, 1), staged(2, 1.04)).verdict == "worse"


def with_tx_marked(stages):
    times_s = (0.352, 0.352 + stages[2][0])
    marks = [
        Marker(n + at_s, label)
        for n in range(10)
        for at_s, label in zip(times_s, ("tx start", "tx done"), strict=True)
    ]
    return staged(stages).trace(markers=marks)


def test_marking_a_stage_does_not_hide_that_it_changed():
    found = judged(with_tx_marked(NODE), with_tx_marked([*NODE[:2], (0.009, 110e-3), *NODE[3:]]))
    assert (found.verdict, found.basis) == ("worse", "charge_per_window_c")
    assert [stage.how for stage in found.wakes[0].changed] == ["longer"]
    assert "The marked work is 'tx'" in said(found)


def test_runs_with_the_same_marks_are_not_said_to_differ_in_them():
    found = judged(with_tx_marked(NODE), with_tx_marked([*NODE[:3], (0.3, 12e-3), NODE[4]]))
    assert (found.verdict, found.basis) == ("worse", "mean_current_a")
    assert "same windows" not in said(found.warnings)
    assert "same windows" in said(judged(with_tx_marked(NODE), staged()).warnings)


def test_a_wake_that_draws_the_same_over_a_higher_floor_has_not_changed():
    raised = staged()
    raised.current_a = np.maximum(raised.current_a, raised.rng.normal(1e-3, 1e-5, len(raised.current_a)))
    found = judged(staged(), raised)
    assert found.cause == "sleep_floor" and "wake takes" not in said(found)


@pytest.mark.parametrize("retry_s", [0.012, 0.02])
def test_more_retries_are_not_told_as_a_dearer_wake_or_a_new_task(retry_s):
    retried = staged(wakes=40, odd=dict.fromkeys(range(2, 40, 5), (*NODE, (retry_s, 110e-3))))
    found = judged(staged(wakes=40), retried)
    assert (found.verdict, found.cause) == ("worse", "wake_charge") and "wake takes" not in said(found)
    assert "came 8 times in 40, against 0 in 40" in said(found)


def tag_with_sensor(plateau_s, seed):
    """Advertises every 100 to 110 ms, and reads a sensor once a second."""
    wave = Waveform(40, 2e-6, seed=seed).every(1, plateau_s, 3e-4, first_s=0.4)
    for start_s in np.cumsum(wave.rng.uniform(0.1, 0.11, 380)):
        wave.add(start_s, 0.003, 6e-3)
    return wave


def test_wakes_on_a_short_plateau_are_their_own_and_the_plateau_is_blamed():
    before = explain(tag_with_sensor(0.15, 1).trace())
    adverts, plateau = before.activities
    assert (adverts.count, plateau.count) == (approx(380, abs=4), 40)
    assert (plateau.charge, plateau.peak) == approx((45e-6, 3e-4), rel=0.06)
    assert not before.digest
    found = compare([before], [explain(tag_with_sensor(0.22, 2).trace())])
    assert (found.verdict, found.cause) == ("worse", "wake_charge")
    assert found.change == approx(21e-6, rel=0.1) and "new" not in said(found)


def psm(active_s, floor_a, seed):
    """Two cycles of a modem that attaches, listens for `active_s`, and sleeps."""
    wave = Waveform(600, floor_a, rate_hz=250, seed=seed)
    for start_s in (43, 343):
        wave.add(start_s, 7.4, 0.03).add(start_s + 7.4, active_s, 6e-4)
        wave.every(2.56, 0.04, 0.03, first_s=start_s + 8.4, until_s=start_s + 7.4 + active_s)
    return wave


def test_the_sleep_between_two_long_wakes_is_not_the_mean():
    before, after = psm(60, 3e-6, 1), psm(30, 4e-6, 2)
    found = judged(before, after)
    assert (found.baseline, found.candidate) == approx(
        (before.current_a.mean(), after.current_a.mean()), rel=0.02
    )
    assert found.verdict != "worse"


def test_a_floor_that_steps_is_not_given_as_one_level():
    latched = beacon(60, period_s=2).add(40, 20, 1e-3)
    found = judged(beacon(60, period_s=2), latched)
    assert found.cause == "sleep_floor" and "the floor steps during a run, and averages" in said(found)
    assert "too close together" not in said(found.warnings)


def test_a_sleep_too_brief_to_be_the_floor_is_pointed_out():
    busy = explain(Waveform(60, 5e-6, rate_hz=1000).every(10, 9.98, 0.05, first_s=-3).trace())
    assert "It falls to 5.0 µA again and again" in said(busy.warnings)
    assert "again and again" not in said(explain(Waveform(60, 0.05).hum(0.02).trace()).warnings)


def test_a_small_change_that_matters_is_settled_by_more_runs_and_not_longer_ones():
    before, after = (
        Waveform(20, level_a, noise_a=1e-5, seed=seed) for seed, level_a in enumerate((0.021, 0.02112))
    )
    found = judged(before, after, rule=Rule(min_effect=0.004, is_stated=True))
    assert (found.verdict, found.advice.code) == ("inconclusive", "measure_more_runs")
