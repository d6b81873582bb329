"""Scripts and people get all of an answer. A model gets less, is told so, and never loses a caveat that matters."""

import json
import math
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from starlette.testclient import TestClient
from support.answers import as_model
from support.bench import SIM, STEADY
from support.stored import LEAKY_TAG, TAG, store, store_board

import ampdiff
from ampdiff.answers.base import Line
from ampdiff.core.blocks import Marker
from ampdiff.core.trace import MemoryTrace
from ampdiff.dashboard.app import dashboard_app
from ampdiff.drivers.sim import Board, Wake, simulate
from ampdiff.findings import analysis_cache, analyzing
from ampdiff.text.reply import Caveat, Detail, Reply
from ampdiff.text.shorten import shorten
from ampdiff.text.topics import check

BUSY = Board(
    wakes=[Wake(period_s=1.1 + 0.37 * n, duration_s=0.004 * (n + 1), current_a=1e-3 * 2**n) for n in range(6)]
)
MARKS = [Marker(1.0 + 2 * n, f"step {n} of the long procedure") for n in range(40)]


def size(envelope):
    return len(json.dumps(envelope, ensure_ascii=False).encode())


@pytest.fixture
def busy(bench):
    store_board(bench.configure("").project, "busy", BUSY, 90, rate_hz=2000, markers=MARKS)
    return bench


def test_scripts_json_and_the_dashboard_get_every_entry(busy):
    result = ampdiff.Bench(busy.config).analyze("busy")
    page = TestClient(dashboard_app(busy.project)).get("/api/sessions/busy/analysis").json()
    for data in (result.data, busy.json("analyze", "busy")["data"], page["data"]):
        assert len(data["markers"]) == len(MARKS) + 1 and len(data["activities"]) >= 6
        assert sum(row["charge_c"] for row in data["markers"]) == approx(data["charge_c"], rel=1e-4)
        assert "shortened" not in data


def test_the_terminal_says_what_it_left_out_and_all_shows_it(busy):
    brief = busy.run("analyze", "busy").stdout
    assert MARKS[-1].label not in brief and "marked stretches. `--all` shows them." in brief
    assert MARKS[-1].label in busy.run("analyze", "busy", "--all").stdout


def test_a_model_is_told_how_many_entries_are_missing(busy):
    whole = ampdiff.Bench(busy.config).analyze("busy").data
    answer = (
        as_model(busy.project, patience_s=None).call("analyze_power_session", {"session": "busy"}).as_json()
    )
    data = answer["data"]
    assert size(answer) <= 2048 and data["activities"] and data["shortened"]["markers"]
    for name in ("markers", "activities"):
        assert len(data[name]) + data["shortened"].get(name, 0) == len(whole[name])


def test_no_reader_loses_that_the_voltage_differs(bench):
    project = bench.configure('[battery]\ncell = "cr2032"\n').project
    for name, board, voltage_v in (("a", TAG, 3.3), ("b", LEAKY_TAG, 1.8)):
        trace = simulate(board, 10, voltage_v=voltage_v)
        info = replace(
            trace.info, model=f"meter {name}", warnings=tuple(f"{name}{n} {'x' * 70}." for n in range(3))
        )
        store(project, name, MemoryTrace(info, list(trace.blocks())), provenance={"mode": name})
    sides = {"baseline": ["a"], "candidate": ["b"]}
    for_model = as_model(project, patience_s=None).call("compare_power_sessions", sides).as_json()
    assert size(for_model) <= 2048 and for_model["data"]["shortened"]
    told = [
        bench.run("compare", "a", "b").stdout,
        *(
            " ".join(envelope["data"]["warnings"])
            for envelope in (
                for_model,
                bench.json("compare", "a", "b"),
                TestClient(dashboard_app(project)).get("/api/compare", params=sides).json(),
            )
        ),
    ]
    assert all("The voltage differs" in text and "mode differs" in text and "b2 x" in text for text in told)


def test_detail_goes_before_a_minor_caveat_and_a_decisive_one_never_goes():
    def reply(decisive_count):
        decisive = [Caveat(f"{n} {'d' * 200}", decisive=True) for n in range(decisive_count)]
        return Reply(
            lines=[Line("The conclusion."), *(Line("r" * 80, "rows") for _ in range(50))],
            data={"rows": list(range(50))},
            caveats=[Caveat("m" * 200, decisive=False), *decisive],
            details={"rows": Detail("rows")},
        )

    roomy = shorten(reply(2))
    assert len(roomy.caveats) == 3 and 0 < len(roomy.texts("rows")) < 50
    crowded = shorten(reply(20))
    assert [caveat.decisive for caveat in crowded.caveats] == [True] * 20
    assert crowded.data == {"rows": [], "shortened": {"rows": 50, "warnings": 1}}
    assert crowded.lines[0].text == "The conclusion."


def test_marks_beyond_the_limit_are_admitted(bench):
    marks = [Marker(0.01 * (n + 1), f"m{n}x") for n in range(600)]
    store_board(bench.configure("").project, "many", markers=marks)
    assert any(
        "first 500 marked" in warning for warning in ampdiff.Bench(bench.config).analyze("many").warnings
    )


def test_a_kept_analysis_is_whole_and_lapses_with_the_code(bench, monkeypatch):
    store_board(bench.configure("").project, "long", BUSY, 610, rate_hz=300, markers=MARKS, started_at=1.7e9)
    script = ampdiff.Bench(bench.config)
    first = script.analyze("long")
    runs = []
    analyze = analyzing.analyze_traces
    monkeypatch.setattr(analyzing, "analyze_traces", lambda *a, **k: runs.append(1) or analyze(*a, **k))
    assert (script.analyze("long"), runs) == (first, [])
    monkeypatch.setattr(analysis_cache, "analysis_version", lambda: "another")
    assert (script.analyze("long"), runs) == (first, [1])


def test_a_script_pins_checks_plots_reads_samples_and_deletes(bench):
    project = bench.configure(SIM).project
    store_board(project, "good", holes=[(4, 4.5, "unplugged")])
    store_board(project, "leaky", LEAKY_TAG)
    script = ampdiff.Bench(bench.config)
    script.baseline("good")
    checked = script.check("leaky").data
    assert (checked["passed"], checked["against_baseline"]["cause"]) == (False, "sleep_floor")
    assert script.plot(["good", "leaky"]).image.startswith(b"\x89PNG")
    assert script.plot("good", bench.folder / "good.svg").data["path"].endswith("good.svg")
    samples = script.samples("good", start_s=2, end_s=6).data
    assert isinstance(samples["current_a"], np.ndarray) and len(samples["time_s"]) == 35_000
    assert not ((samples["time_s"] > 4.0001) & (samples["time_s"] < 4.4999)).any()
    window = script.analyze("good", start_s=2, end_s=6).data
    assert samples["current_a"] @ samples["duration_s"] == approx(window["charge_c"], rel=1e-6)
    script.delete("leaky")
    assert [row["name"] for row in script.sessions().data["sessions"]] == ["good"]


def test_the_audit_line_has_every_argument(bench):
    store_board(bench.configure("").project, "a")
    bench.run("compare", "a", "a", "--min-effect", "3", "--battery", "aa")
    (entry,) = map(
        json.loads, (bench.folder / ".ampdiff/audit.jsonl").read_text(encoding="utf-8").splitlines()
    )
    assert entry["tool"] == "compare_power_sessions"
    assert (entry["arguments"]["min_effect"], entry["arguments"]["battery"]) == ("3", "aa")


@pytest.mark.parametrize("is_simulated", [False, True])
def test_the_agent_calls_figures_simulated_by_their_meter_and_not_by_a_name(bench, is_simulated):
    name = "real_vs_simulated.csv"
    (bench.configure("").folder / name).write_text("time_s,current_a\n0,1\n1,2\n2,1\n", encoding="utf-8")
    if is_simulated:
        name = store_board(bench.project, "plain").id
    model = ampdiff.ScriptedModel([("analyze_power_session", {"session": name}), "Done."])
    run = ampdiff.Agent(model, config=bench.config).ask("What is in it?")
    assert ("Figures come from a simulated meter." in run.warnings) == is_simulated


def test_a_person_is_advised_commands_and_a_model_tools(bench):
    bench.configure(SIM + "[device]\nmeasure_s = 600\n")
    job = bench.ok("measure_power_change")["job"]
    try:
        for arguments in (["jobs", job], ["check"]):
            told = json.dumps(bench.json(*arguments))
            assert "ampdiff jobs" in told and "get_job" not in told
        assert "get_job" in bench.call("get_job", job=job)["summary"]
        assert "cancel_job" in bench.call("measure_power_change")["error"]["hint"]
    finally:
        assert bench.ok("cancel_job", job=job)["state"] == "cancelled"


def test_a_script_sets_a_mode_and_measures(bench):
    command = json.dumps([sys.executable, "-c", "pass"])
    bench.configure(f"{STEADY}[device]\nsettle_s = 0\nmodes.idle.command = {command}\n")
    script = ampdiff.Bench(bench.config)
    assert script.set_mode("idle").data["mode"] == "idle"
    checked = script.check(duration=1).data
    assert (checked["passed"], checked["mode"], checked["mean_current_a"]) == (
        True,
        "idle",
        approx(0.245, rel=0.01),
    )
    assert checked["mean_current_a"] == approx(
        script.check(checked["session"]).data["mean_current_a"], rel=1e-12
    )


def test_a_script_may_give_no_end_a_huge_limit_and_any_path(bench):
    class Place:
        def __fspath__(self):
            return str(bench.folder / "a.csv")

    store_board(bench.configure("").project, "a", duration_s=2, rate_hz=500)
    script = ampdiff.Bench(bench.config)
    assert script.analyze("a", start_s=1, end_s=math.inf).data["samples"] == 500
    assert len(script.sessions(limit=10**6).data["sessions"]) == 1
    assert script.export("a", Place()).data["rows"] == 1000 and (bench.folder / "a.csv").exists()
    with pytest.raises(ampdiff.InputError):
        script.analyze("a", end_s=math.nan)


@pytest.mark.parametrize(
    ("kind", "summary", "is_simulated"),
    [
        ("check", None, True),
        ("check", "Passed. 20261225-165135-83b7 draws 151 µA over 3 s.", False),
        ("experiment", "sleep draws least, after 2 rounds (simulated).", True),
        (
            "bisect",
            "The first bad commit is 1234567 Poll\nAgainst its parent: Worse. (Simulated meter.)",
            True,
        ),
        ("bisect", "The first bad commit is 1234567 Add a (simulated) sensor", False),
    ],
)
def test_a_job_stored_without_labels_still_admits_its_simulated_meter(bench, kind, summary, is_simulated):
    record = json.loads((Path(__file__).parents[1] / "project/records-1/job.json").read_bytes())
    record["plan"]["kind"] = kind
    record["summary"] = summary or record["summary"]
    folder = bench.configure(SIM).project.make_data_folder() / "jobs" / "older"
    folder.mkdir(parents=True)
    (folder / "job.json").write_text(json.dumps(record), encoding="utf-8")
    model = ampdiff.ScriptedModel([("get_job", {"job": "older"}), "Done."])
    run = ampdiff.Agent(model, config=bench.config).ask("How did it go?")
    assert ("Figures come from a simulated meter." in run.warnings) == is_simulated


def test_a_budget_that_does_not_hold_is_never_cut():
    rows = [{"passed": passed} for passed in (True, False, None, True)]
    whole = Reply(lines=[Line("long " * 500)], data={"budgets": rows}, details=check.DETAILS)
    assert shorten(whole).data["budgets"] == rows[:3]
