"""Files as sessions, through the tools and the command line."""

import json
import os
import re
import shlex
import subprocess
import sys
import threading

import pytest
from pytest import approx
from support.answers import as_model, find_session
from support.captures import table

import ampdiff
from ampdiff.project import importing
from ampdiff.store.writer import StreamWriter

LOG = table("t_ms,i_ma", range(2000), [1, 3] * 1000)


@pytest.fixture
def bench(bench, monkeypatch):
    monkeypatch.chdir(bench.configure("").folder)
    (bench.folder / "log.csv").write_text(LOG, encoding="utf-8")
    return bench


def for_model(bench, tool, patience_s=60, **arguments):
    return as_model(bench.project, patience_s=patience_s).call(tool, arguments).as_json()


def test_a_path_stands_for_a_session_without_becoming_one(bench):
    answer = bench.call("analyze_power_session", session="log.csv")
    assert answer["data"]["current_a"]["mean"] == approx(0.002) and "Read as CSV" in answer["summary"]
    assert answer["data"]["source"]["units"] == {"time": "ms", "current": "mA"}
    assert bench.ok("list_power_sessions")["sessions"] == []
    assert bench.call("analyze_power_session", session="last")["error"]["code"] == "unknown_session"
    assert bench.ok("analyze_power_session", session=answer["data"]["session"])["samples"] == 2000


def test_the_cache_is_used_until_the_file_changes(bench, monkeypatch):
    first = find_session(bench.project, "log.csv")
    with monkeypatch.context() as patch:
        patch.delattr(importing, "open_capture")
        assert find_session(bench.project, "log.csv").id == first.id
    bench.ok("import_power_trace", path="log.csv")
    (bench.folder / "log.csv").write_text(LOG.replace(",3", ",15"), encoding="utf-8")
    assert bench.ok("analyze_power_session", session="log.csv")["current_a"]["mean"] == approx(0.008)
    assert bench.ok("analyze_power_session", session="log")["current_a"]["mean"] == approx(0.002)


def test_the_cache_is_bounded(bench, monkeypatch):
    monkeypatch.setattr(importing, "CACHE_FILES", 2)
    sessions = []
    for at in range(4):
        (bench.folder / f"{at}.csv").write_text(LOG, encoding="utf-8")
        sessions.append(find_session(bench.project, f"{at}.csv"))
        os.utime(sessions[-1].folder / "session.json", (at, at))
    assert [session.folder.exists() for session in sessions] == [False, False, True, True]


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_import_leaves_no_half_session(bench, monkeypatch, failure):
    def fail(*arguments):
        raise failure

    monkeypatch.setattr(StreamWriter, "describe", fail)
    with pytest.raises((ampdiff.AmpdiffError, KeyboardInterrupt), match=r"Nothing was kept|^$"):
        ampdiff.Bench().import_file("log.csv")
    assert list(bench.project.store.folder.iterdir()) == []


def test_a_model_reads_only_inside_the_project(bench, tmp_path_factory):
    (outside := tmp_path_factory.mktemp("elsewhere") / "log.csv").write_text(LOG, encoding="utf-8")
    assert for_model(bench, "import_power_trace", path=str(outside))["status"] == "denied"
    assert for_model(bench, "analyze_power_session", session=str(outside))["status"] == "denied"
    bench.configure(f"[files]\nallow = [{json.dumps(str(outside.parent))}]\n")
    assert for_model(bench, "import_power_trace", path=str(outside))["data"]["samples"] == 2000


def test_the_tool_takes_the_overrides_that_a_refusal_names(bench):
    (bench.folder / "bare.csv").write_text(table("raw", [1, 3] * 50), encoding="utf-8")
    assert (
        "import_power_trace" in for_model(bench, "analyze_power_session", session="bare.csv")["error"]["hint"]
    )
    options = {"columns": ["current=raw"], "units": ["current=uA"], "rate_hz": 10, "voltage_v": 3}
    session = for_model(bench, "import_power_trace", path="bare.csv", **options)["data"]["session"]
    assert bench.ok("analyze_power_session", session=session)["energy_j"] == approx(6e-5)


def test_a_huge_file_is_read_behind_a_models_call(bench, monkeypatch):
    go, open_capture = threading.Event(), importing.open_capture
    monkeypatch.setattr(importing, "open_capture", lambda *a, **k: go.wait(60) and open_capture(*a, **k))
    begun = for_model(bench, "import_power_trace", 0.01, path="log.csv")["data"]
    assert begun["state"] == "importing"
    for reference in (begun["session"], "log.csv"):
        assert (
            for_model(bench, "analyze_power_session", 0.01, session=reference)["error"]["code"]
            == "still_importing"
        )
    go.set()
    for reference in (begun["session"], "log.csv"):
        assert for_model(bench, "analyze_power_session", session=reference)["data"]["samples"] == 2000
    assert len(bench.project.store.sessions()) == 1


def test_commands_take_the_flags_and_export_a_window(bench):
    (bench.folder / "bare.csv").write_text(table("raw", range(1000)), encoding="utf-8")
    flags = ["--column", "current=raw", "--unit", "current=mA", "--rate", "1kHz", "--voltage", "2"]
    assert bench.json("import", "bare.csv", "--name", "ramp", *flags)["data"]["duration_s"] == 1
    written = bench.json("export", "ramp", "-o", "part.csv.gz", "--from", "500ms", "--max-rows", "20")["data"]
    assert (
        (bench.folder / "part.csv.gz").read_bytes()[10:].startswith(b"part.csv\0")
    )  # what archivers call it
    assert written["averaged"] and written["rows"] <= 20
    back = bench.ok("analyze_power_session", session="part.csv.gz")
    assert (back["duration_s"], back["power_w"]["mean"]) == approx((0.5, 2 * 0.7495))


@pytest.mark.parametrize(
    ("name", "cause"),
    [("log.csv", "read from"), ("a.txt", "names no format"), ("log.csv/a.csv", "cannot be written")],
)
def test_a_refused_export_changes_nothing(bench, name, cause):
    with pytest.raises(ampdiff.InputError, match=cause):
        ampdiff.Bench().export("log.csv", name)
    assert (bench.folder / "log.csv").read_text(encoding="utf-8") == LOG


@pytest.mark.parametrize(("pair", "verdict"), [(0, "better"), (1, "better"), (2, "same")])
def test_mlperf_pairs_compare_on_energy_per_inference(bench, traces, pair, verdict):
    known = json.loads((traces / "expected.json").read_bytes())
    sides = [known["pairs"][pair][side] for side in ("before", "after")]
    counts = tuple(known["files"][side]["windows"][0]["inferences"] for side in sides)
    found = ampdiff.compare(*(traces / side for side in sides), operations=counts).data
    expected = known["pairs"][pair]["energy_per_inference_change_percent"]
    assert (found["verdict"], found["change_percent"]) == (verdict, approx(expected, abs=0.1))


@pytest.mark.parametrize(
    ("typed", "text", "flags", "answers"),
    [
        (
            "analyze 'my log.csv' --json",
            table("", range(0, 900, 10), [1, 3] * 45),
            "--column current=2 --unit current=UNIT --column time=1 --unit time=UNIT",
            {"current=UNIT": "current=mA", "time=UNIT": "time=ms"},
        ),
        (
            "compare 'my log.csv' 'my log.csv' --min-effect 3 --json",
            table("CH 1 (mV),CH 2 (mV)", [10, 30] * 45, [5.5] * 90),
            "--shunt OHMS --column voltage=NAME --rate HZ",
            {"OHMS": "10ohm", "voltage=NAME": "voltage=CH 1 (mV)", "HZ": "100"},
        ),
    ],
    ids=["bare numbers", "volts"],
)
def test_one_refusal_gives_a_command_with_all_that_is_missing(bench, typed, text, flags, answers):
    (bench.folder / "my log.csv").write_text(text, encoding="utf-8")
    hint = json.loads(bench.run(*shlex.split(typed), "--voltage", "3").stdout)["error"]["hint"]
    words = shlex.split(hint.partition(": ampdiff ")[2])
    assert words == shlex.split(f"{typed} --voltage 3 {flags}")
    summary = json.loads(bench.run(*(answers.get(word, word) for word in words)).stdout)["summary"]
    assert re.search(r"\b2\.00+ mA", summary)


def test_a_clean_file_is_analyzed_without_loading_what_it_does_not_need(file, tmp_path):
    """Start-up is most of a short file's time, and pyarrow loads pandas on many a harmless call."""
    file("time_s,current_mA\n0,1\n1,2\n2,3\n")
    script = "import sys\nfrom ampdiff.cli.run import run_app\n"
    script += "assert run_app(['analyze', 'log.csv']) == 0\nprint(*sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True, timeout=60)
    own = ("analysis.comparison", "cli.serve", "drivers", "project.settings.config", "recorder", "render")
    libraries = ("pandas", "scipy", "matplotlib", "rich", "mcp", "numpy.random", "tomllib", "pydantic")
    unneeded = {*libraries, *(f"ampdiff.{name}" for name in (*own, "text.topics.lab"))}
    assert not unneeded & set(printed.split())
