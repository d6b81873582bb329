"""Windows, wakes, points, stretches, what-ifs and budgets, as a model and a person ask for them."""

import json
import time
from datetime import datetime

import numpy as np
import pytest
from pytest import approx
from support.answers import as_model
from support.bench import SIM, STEADY
from support.stored import store
from support.waveforms import NODE, Waveform, staged

import ampdiff
from ampdiff.core.blocks import Marker
from ampdiff.core.errors import AmpdiffError
from ampdiff.findings import cuts

STARTED = datetime(2026, 1, 5, 13, 20, 0).timestamp()
WAKE_C = sum(length_s * level_a for length_s, level_a in NODE)
RETRY = [*NODE, (0.006, 110e-3)]


@pytest.fixture
def node(bench):
    """Twenty wakes, of which the one at 7.3 s is retried."""
    bench.configure(SIM + 'digital = { D1 = "tx" }\n')
    wave = staged(wakes=20, odd={7: RETRY})
    digital = np.zeros(len(wave.current_a), np.uint8)
    digital[wave.current_a > 0.07] = 2
    lines = [(0.297, "wake {}"), (0.37, "packet {} sent"), (0.5, "sleep")]
    log = [Marker(n + at_s, text.format(n), "log") for n in range(20) for at_s, text in lines]
    store(bench.project, "node", wave.trace(digital=digital, volts=3.0), markers=log, started_at=STARTED)
    return bench


def for_model(bench, tool, **arguments):
    answer = as_model(bench.project, patience_s=None).call(tool, arguments).as_json()
    assert answer["status"] == "ok" and len(json.dumps(answer, ensure_ascii=False).encode()) <= 2048
    return answer


@pytest.mark.parametrize(
    "window",
    [
        "4s..9s",
        "4..9",
        "13:20:04..13:20:09",
        "Jan 05 13:20:04..9s",
        "2026-01-05T13:20:04..2026-01-05 13:20:09",
    ],
)
def test_a_window_is_taken_in_seconds_or_by_the_clock(node, window):
    found = node.ok("analyze_power_session", session=f"node@{window}")
    assert found["duration_s"] == approx(5) and found["charge_c"] == approx(5 * WAKE_C + 0.66e-3, rel=0.02)


@pytest.mark.parametrize(
    ("window", "cause"),
    [("30s..", "not inside"), ("9s..4s", "not inside"), ("14:00..", "runs from"), ("soon..", "not a time")],
)
def test_a_wrong_window_says_why(node, window, cause):
    assert cause in node.call("analyze_power_session", session=f"node@{window}")["summary"]


def test_windows_of_one_session_are_compared_and_never_deleted(node):
    found = node.ok("compare_power_sessions", baseline=["node@..7s"], candidate=["node@10s.."])
    assert found["verdict"] == "same" and not any("same session" in text for text in found["warnings"])
    with pytest.raises(AmpdiffError, match="only a window"):
        ampdiff.Bench(node.config).delete("node@..7s")


def test_a_name_that_looks_like_a_window_wins(node):
    store(node.project, "node@1s..2s", Waveform(3, 1e-3).trace())
    assert node.ok("analyze_power_session", session="node@1s..2s")["duration_s"] == approx(3)


def test_wakes_come_costliest_first_with_the_typical_stages(node):
    found = node.ok("inspect_power_wakes", session="node")
    assert found["activity"] == "A1" and len(found["wakes"]) == 20
    assert found["wakes"][0]["start_s"] == approx(7.3, abs=2e-4)
    assert [variant["count"] for variant in found["variants"]] == [1]
    assert [stage["label"] for stage in found["stages"]] == ["wake #", None, "tx", "packet # sent", None]
    assert sum(stage["charge_c"] for stage in found["stages"]) == approx(WAKE_C, rel=0.01)
    one = node.ok("inspect_power_wakes", session="node", at="7.4s")
    assert [stage["mean_a"] for stage in one["stages"]] == approx([level_a for _, level_a in RETRY], rel=0.04)
    told = for_model(node, "inspect_power_wakes", session="node")
    assert (
        "ms at 12.0 mA, 'packet # sent'. Its stages" in told["summary"] and len(told["data"]["stages"]) == 5
    )


def test_points_cover_the_window_and_keep_its_peak_for_a_model_too(node):
    whole = node.ok("read_power_trace", session="node")
    assert len(whole["points"]) == 60 and len(whole["log"]) == 60
    assert np.mean([mean for _, mean, _, _ in whole["points"]]) == approx(WAKE_C, rel=0.03)
    told = for_model(node, "read_power_trace", session="node")["data"]
    assert len(told["points"]) >= 15 and told["points"][-1][0] > 18 and told["shortened"]["log"] > 0
    assert max(point[3] for point in told["points"]) > 0.11
    searched = for_model(node, "read_power_trace", session="node@10s..", match="SENT")
    assert [row["text"] for row in searched["data"]["log"]] == [f"packet {n} sent" for n in range(10, 20)]
    assert "packet 19 sent" in searched["summary"]


@pytest.mark.parametrize(
    ("between", "count", "charge_c", "most_c"),
    [(["wake", "sleep"], 20, WAKE_C + 0.033e-3, WAKE_C + 0.66e-3), (["tx"], 21, 0.66e-3, 0.66e-3)],
)
def test_charge_between_log_lines_and_of_pulses(node, between, count, charge_c, most_c):
    found = node.ok("analyze_power_session", session="node", between=between)["between"]
    assert found["count"] == count
    assert (found["charge_c"], found["max_charge_c"]) == approx((charge_c, most_c), rel=0.025)


def test_many_pulses_are_measured_in_one_pass_and_a_gap_spoils_only_its_own(bench):
    wave = Waveform(12, 5e-6, rate_hz=10_000).every(0.04, 0.004, 10e-3, first_s=0.01)
    trace = wave.trace(digital=(wave.current_a > 1e-3).astype(np.uint8))
    store(bench.configure("").project, "fast", trace, holes=[(4.011, 4.013, "lost")])
    found = bench.ok("analyze_power_session", session="fast", between=["D0"])
    assert found["between"]["count"] == 299 and found["between"]["charge_c"] == approx(40e-6, rel=0.005)
    assert "No log line" in bench.call("analyze_power_session", session="fast", between=["boot"])["summary"]


@pytest.mark.parametrize(
    ("what_if", "current_a"),
    [
        (["A1 every 10s"], 5e-6 + (WAKE_C + 0.033e-3) / 10),
        (["A1 off", "floor 2uA"], 2e-6),
        (["a1 off", "add 864mC every 24h"], 15e-6),
    ],
)
def test_a_what_if_is_labelled_and_keeps_the_measured_life(node, what_if, current_a):
    answer = for_model(node, "estimate_battery_life", session="node", battery="1000mAh", what_if=what_if)
    assert answer["summary"].startswith("A what-if")
    assert answer["data"]["battery_current_a"] == approx(current_a, rel=0.02)
    assert answer["data"]["as_measured"]["battery_current_a"] == approx(WAKE_C, rel=0.03)


@pytest.mark.parametrize("what_if", ["A7 off", "A1 every 10ms", "floor 2V", "cheaper"])
def test_an_impossible_what_if_is_refused(node, what_if):
    answer = node.call("estimate_battery_life", session="node", battery="1000mAh", what_if=[what_if])
    assert answer["status"] == "error" and answer["error"]["code"] != "internal"


def test_an_analysis_and_a_reading_say_when_a_budget_is_broken(node):
    node.configure(STEADY + '[[budgets]]\nmean_power = "500 mW"\nmean_current = "1 mA"\n')
    assert "over its budget of 1.00 mA" in node.call("analyze_power_session", session="node")["summary"]
    assert [row["passed"] for row in node.ok("read_power_now")["budgets"]] == [False, False]
    assert "over its budget of 500 mW" in node.call("read_power_now")["summary"]


def test_a_sleeping_device_is_not_said_to_be_within_its_budget(bench):
    bench.configure(
        STEADY.replace("0.245", "5e-6").replace("0.001", "1e-7") + '[[budgets]]\nmean_current = "1 mA"\n'
    )
    assert "budgets" not in bench.ok("read_power_now")


def test_a_finished_session_is_renamed_and_marked(node):
    script = ampdiff.Bench(node.config)
    assert "markers" not in script.analyze("node").data
    script.rename("node", "field")
    script.mark("antenna on", session="field", at="13:20:10")
    assert [(row["label"], row["start_s"]) for row in script.analyze("field").data["markers"]][1:] == [
        ("antenna on", 10)
    ]
    (row,) = script.sessions().data["sessions"]
    assert row["name"] == "field" and row["size_bytes"] > 100_000 and row["mode"] is None


def test_delete_takes_several_or_an_age_and_spares_baselines(bench):
    script = ampdiff.Bench(bench.configure("").config)
    for name, days in (("pinned", 50), ("old", 40), ("a", 2), ("b", 1), ("c", 0)):
        store(bench.project, name, Waveform(1, 1e-3).trace(), created_at=time.time() - days * 86400)
    script.baseline("pinned")
    assert len(script.delete(older_than="30d").data["sessions"]) == 1
    with pytest.raises(AmpdiffError, match="is a baseline"):
        script.delete(["a", "pinned"])
    assert bench.run("delete", "a", "b").returncode == 0
    assert [row["name"] for row in script.sessions().data["sessions"]] == ["c", "pinned"]


def test_wakes_that_a_window_cuts_are_not_billed_to_the_floor(node):
    found = node.ok("analyze_power_session", session="node@0.35s..3.35s")
    assert found["activities"][0]["count"] == 2 and found["activities"][0]["share"] > 0.99


def test_a_part_of_a_wake_passes_no_budget(node):
    node.configure(SIM + '[[budgets]]\nwake_charge = "2 mC"\n')
    assert "over its budget" in node.call("analyze_power_session", session="node@0s..1s")["summary"]
    cut = node.call("analyze_power_session", session="node@0s..0.355s")
    assert "within its budget" not in cut["summary"] and "may be missing" in " ".join(cut["data"]["warnings"])


def test_a_triggers_mark_is_no_line_of_the_log(bench):
    lines = [(0.3, "tx start"), (0.4, "tx done")]
    log = [Marker(n + at_s, text, "log") for n in range(3) for at_s, text in lines]
    marks = [Marker(0.3, "trigger: log: tx start"), Marker(2.4, "trigger: log: tx done")]
    store(bench.configure("").project, "a", staged(wakes=3).trace(), markers=[*marks, *log])

    def count(*texts):
        return bench.ok("analyze_power_session", session="a", between=list(texts))["between"]["count"]

    assert (count("tx start", "tx done"), count("trigger")) == (3, 1)
    assert bench.ok("compare_power_sessions", baseline=["a"], candidate=["a"])["basis"] == "mean_current_a"


@pytest.mark.parametrize(
    ("windows", "verdict", "words"),
    [
        (("@0s..2s", ""), "inconclusive", "lies inside start-up"),
        (("", "@2s.."), "inconclusive", "only a part of start-up"),
        (("@5s..30s", "@30s.."), "same", "Same"),
    ],
)
def test_a_piece_of_start_up_is_not_judged_as_the_whole(bench, windows, verdict, words):
    wave = Waveform(60, 5e-6).add(0, 3, 0.02).every(1, 0.05, 8e-3, first_s=3.7)
    store(bench.configure("").project, "a", wave.trace())
    found = bench.call("compare_power_sessions", baseline=[f"a{windows[0]}"], candidate=[f"a{windows[1]}"])
    assert found["data"]["verdict"] == verdict and words in found["summary"]


def test_a_wake_that_comes_in_bursts_keeps_them_in_a_what_if(bench):
    wave = Waveform(300, 3e-6).every(15, 0.008, 6e-3, first_s=7)
    for start_s in range(30, 300, 60):
        wave.every(0.2, 0.008, 6e-3, first_s=start_s, until_s=start_s + 5)
    store(bench.configure('[battery]\ncell = "cr2032"\n').project, "a", wave.trace(volts=3.0))
    found = bench.call("analyze_power_session", session="a")
    assert "every 200 ms for 9.7% of the time" in found["summary"] and "went from" not in found["summary"]

    def days(period):
        return bench.ok("estimate_battery_life", session="a", what_if=[f"A1 every {period}"])["life_days"]

    measured = bench.ok("estimate_battery_life", session="a")["life_days"]
    assert days("200ms") == approx(measured, rel=0.03) and days("400ms") > 1.5 * measured


def test_a_what_if_leaves_a_timers_longer_turns_to_their_own_activity(bench):
    wave = Waveform(120, 3e-6).every(1, 0.05, 6e-3, first_s=0.3).every(4, 0.07, 6e-3, first_s=0.35)
    store(bench.configure('[battery]\ncell = "cr2032"\n').project, "a", wave.trace(volts=3.0))
    found = bench.ok("estimate_battery_life", session="a", what_if=["A1 every 1s", "A2 off"])
    assert found["battery_current_a"] == approx(3e-6 + 0.75 * 3e-4, rel=0.01)


def test_a_long_window_is_explained_alone_unless_it_may_lie_in_a_wake(bench, monkeypatch):
    wave = Waveform(6000, 5e-6, rate_hz=10).every(20, 1, 8e-3).add(3000, 500, 0.02)
    store(bench.configure("").project, "a", wave.trace())
    asked = []
    monkeypatch.setattr(cuts, "explained_by", lambda deadline, trace: asked.append(trace))
    bench.ok("analyze_power_session", session="a@0s..400s")
    assert not asked
    bench.ok("analyze_power_session", session="a@3050s..3450s")
    assert asked
