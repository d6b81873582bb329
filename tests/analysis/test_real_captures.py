"""Real repeats and before/after pairs, read as a user would read them."""

import itertools
import json

import pytest
from pytest import approx
from support.captures import load

import ampdiff
from ampdiff.analysis.compare import compare
from ampdiff.analysis.explain import explain
from ampdiff.analysis.history import standings
from ampdiff.analysis.judgement import Rule
from ampdiff.analysis.run_figures import figures_of
from ampdiff.analysis.steps import lasting_steps


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """One bench, so that each file is read once."""
    config = tmp_path_factory.mktemp("real") / "ampdiff.toml"
    config.touch()
    return ampdiff.Bench(config)


@pytest.fixture
def expected(traces):
    return json.loads((traces / "expected.json").read_bytes())


def test_the_lora_packet_and_its_repeats(files, traces, expected):
    names = expected["groups"]["lora-tx"]["files"]
    runs = [traces / name for name in names]
    for name in names:
        (packet,) = files.analyze(traces / name).data["activities"]
        assert packet["charge_c"] == approx(expected["files"][name]["stated"][0]["stated"], rel=0.005)
        assert packet["duration_s"] == approx(expected["files"][name]["event"]["duration_s"], rel=0.005)
    assert {files.compare(*pair).data["verdict"] for pair in itertools.combinations(runs, 2)} == {
        "inconclusive"
    }
    assert files.compare(runs[:3], runs[3:]).data["verdict"] == "same"


@pytest.mark.parametrize(("number", "verdict"), [(0, "better"), (1, "better"), (2, "same")])
def test_energy_per_inference(files, traces, expected, number, verdict):
    pair = expected["pairs"][number]
    counts = tuple(expected["files"][pair[side]]["windows"][0]["inferences"] for side in ("before", "after"))
    found = files.compare(traces / pair["before"], traces / pair["after"], operations=counts).data
    assert (found["verdict"], found["basis"]) == (verdict, "energy_per_operation_j")
    assert found["change_percent"] == approx(pair["energy_per_inference_change_percent"], abs=0.1)


def test_one_wake_over_a_floor(files, traces):
    found = files.analyze(traces / "lpm01a-csv/wake-cycle.csv").data
    assert found["sleep_current_a"] == approx(14e-6, rel=0.05)
    assert [wake["duration_s"] for wake in found["activities"]] == [approx(2.32, abs=0.02)]
    assert found["long_run_current_a"] is None


def test_a_busy_node_has_a_floor_and_several_kinds_of_wake(files, traces):
    found = files.analyze(traces / "otii-csv/lora-multihop-node.csv").data
    assert 4e-6 < found["sleep_current_a"] < 8e-6
    assert found["activities"][0]["count"] == approx(100, abs=5)
    assert max(wake["peak_a"] for wake in found["activities"]) == approx(0.063, rel=0.01)


def test_inferences_between_busy_pauses_are_wakes(traces):
    found = explain(load(traces / "mlperf-json/l4r5-kws-results.json").trace)
    work = found.activities[0]
    assert (work.count, work.charge) == approx((5, found.windows[0].energy_j), rel=0.01)


def test_a_radio_event_of_three_milliseconds(files, traces):
    (event,) = files.analyze(traces / "jls/ble-advertising-event.jls").data["activities"]
    assert (event["charge_c"], event["duration_s"]) == approx((10.37e-6, 2.8e-3), rel=0.03)


def read_nights(traces):
    """A modem's nightly runs: what is known of each, and its explanation."""
    known = json.loads((traces / "nightly/runs.json").read_bytes())
    known = known["runs"] if isinstance(known, dict) else known
    return [(run, explain(load(next(traces.glob(f"nightly/{run['night']}*"))).trace)) for run in known]


@pytest.mark.timeout(480)
def test_a_teams_nightly_runs(traces):
    """One test, so that only one worker reads them all."""
    nights = read_nights(traces)
    check_floor_and_start_up(nights)
    check_the_regression(nights, 1)
    check_the_regression(nights, 3)
    check_alarms_between_nights(nights)
    check_gate_and_trend(nights)


def check_floor_and_start_up(nights):
    floors = [found.rest.value == approx(run["sleep_current_a"], rel=0.15) for run, found in nights]
    assert sum(floors) >= 0.95 * len(nights)
    # The record ends start-up at four times the floor, which cuts the connection short where the floor is 2 mA.
    for run, found in nights:
        slack = 0.05 if run["sleep_current_a"] < 1e-3 else 0.2
        assert found.startup.charge == approx(run["startup_charge_c"], rel=slack)


def check_the_regression(nights, count):
    first = next(at for at, (run, _) in enumerate(nights) if run["sleep_current_a"] > 1e-3)
    runs = [found for _, found in nights]
    found = compare(runs[first - count : first], runs[first : first + count])
    assert (found.verdict, found.cause) == ("worse", "sleep_floor")


def check_alarms_between_nights(nights):
    alarms = [
        compare([before], [after]).is_real
        for (one, before), (other, after) in itertools.pairwise(nights)
        if one["firmware"] == other["firmware"]
    ]
    assert sum(alarms) <= 0.05 * len(alarms)


@pytest.mark.parametrize("night", ["2025-10-15_0627", "2025-12-0", "2026-01-07_0058", "2026-01-12_1329"])
@pytest.mark.parametrize("after_s", [8, 25])
def test_a_night_that_ends_soon_after_its_start_up_tells_the_same_story(traces, night, after_s):
    trace = load(min(traces.glob(f"nightly/{night}*"))).trace
    whole = explain(trace)
    short = explain(trace.window(end_s=whole.startup.end_s + after_s))
    assert [each.role for each in short.episodes] == ["startup", "routine"]
    assert short.startup.charge == approx(whole.startup.charge, rel=0.01)
    assert short.rest.value == approx(whole.rest.value, rel=0.25)


@pytest.mark.parametrize("night", ["2025-10-15_0627", "2025-12-14", "2026-01-07_0058", "2026-01-12_1329"])
def test_a_night_that_ends_amid_its_start_up_has_no_sleep_current(traces, night):
    trace = load(min(traces.glob(f"nightly/{night}*"))).trace
    ends_s = (6, 11, explain(trace).startup.end_s - 1)
    assert [explain(trace.window(end_s=end_s)).sleep for end_s in ends_s] == [None] * 3


def test_a_night_is_not_worse_than_its_own_start_up(traces):
    trace = load(traces / "nightly/2026-01-07_0716.csv.gz").trace
    assert not compare([explain(trace)], [explain(trace.window(end_s=30))]).is_real


def test_a_node_that_was_switched_on_late(traces):
    options = {"columns": {"current": "I1"}, "units": {"current": "A", "time": "s"}}
    found = explain(load(traces / "late-power-on/lorawan-node.csv.gz", **options).trace)
    assert (found.episodes[0].role, found.episodes[0].end_s) == ("off", approx(12.7, abs=0.1))
    assert found.floor.value == approx(0.095, rel=0.03)


def check_gate_and_trend(nights):
    runs = [figures_of(found, {}) for _, found in nights]
    regressed = [at for at, (run, _) in enumerate(nights) if run["sleep_current_a"] > 1e-3]
    judged = standings(runs, Rule())
    assert {(judged[at].verdict, judged[at].cause) for at in regressed} == {("worse", "sleep_floor")}
    quiet = [each.verdict for at, each in enumerate(judged) if each and at not in regressed]
    assert quiet.count("same") + quiet.count("better") >= 0.9 * len(quiet)
    assert quiet.count("worse") <= 0.04 * len(quiet)
    steps = [step.place for step in lasting_steps(runs, Rule())]
    assert {regressed[0], regressed[-1] + 1} <= set(steps) and len(steps) <= 4
