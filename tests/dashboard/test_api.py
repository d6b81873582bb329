from types import SimpleNamespace

import numpy as np
import pytest
from support.bench import SIM
from support.firmware import Firmware
from support.stored import store, store_board
from support.waveforms import Waveform, beacon
from support.web import served

from ampdiff.core.blocks import Marker
from ampdiff.dashboard import api, live
from ampdiff.dashboard.outcomes import outcome_of
from ampdiff.lab.conclusion import check_session
from ampdiff.project.context import Context
from ampdiff.project.ledger import note_checked
from ampdiff.text.reply import reply_to


def test_the_command_serves_behind_the_guard_and_has_no_way_to_a_supply(bench):
    bench.configure(SIM + "max_voltage_v = 3.6\nvoltage_v = 3.3\n")
    with served(bench.folder, "dashboard") as server:
        assert server.url.startswith("http://127.0.0.1:")
        for path in ("/", "/js/main.js", "/api/sessions", "/metrics"):
            assert server.request("GET", path, headers={"Authorization": None}).status_code == 401
        assert "require-trusted-types-for" in server.request("GET", "/").headers["content-security-policy"]
        assert server.request("GET", "/vendor/uplot/LICENSE").text.startswith("The MIT License")
        assert server.request("POST", "/api/set_power_supply", json={"on": True}).status_code == 405
        assert server.request("POST", "/api/start", json={"voltage_v": 5}).status_code == 400
    posts = {route.path for route in api.routes(bench.project) if "POST" in route.methods}
    uploads = {"uploads", *(f"uploads/{{upload}}/{step}" for step in ("try", "import", "discard"))}
    assert posts == {f"/api/{name}" for name in ("start", "mark", "stop", "rename", "delete", *uploads)}


def test_every_zoom_keeps_the_peak_and_the_last_gives_the_samples(bench, client):
    stream = store_board(bench.project, "tag", duration_s=40).streams["main"]
    for length_s in (30, 3, 0.3, 0.003):
        window = {"start_s": 5, "end_s": 5 + length_s}
        trace = client.get("/api/sessions/tag/main/trace", params=window | {"points": 200}).json()["data"]
        samples = np.concatenate([block.current_a for block in stream.window(**window).blocks()])
        assert len(trace["time_s"]) <= 202
        assert max(trace["high"][:-1]) == samples.max()
    assert trace["mean"] == [*samples.tolist(), None]


def test_a_flood_of_log_lines_is_thinned_but_counted_and_hides_no_mark(bench, client):
    lines = [Marker(n / 1000, f"line {n}", "log") for n in range(5000)]
    store_board(bench.project, "chatty", duration_s=5, markers=[*lines, Marker(2.5004, "mine")])
    markers = client.get("/api/sessions/chatty/main/trace?points=300").json()["data"]["markers"]
    assert len(markers) < 110 and sum(marker["count"] for marker in markers) == 5001
    assert "mine" in [marker["label"] for marker in markers]


@pytest.mark.parametrize("window", ["start_s=1.2&end_s=1.8", "start_s=50&end_s=60", "start_s=2&end_s=1"])
def test_a_window_with_no_samples_has_no_figures(bench, client, window):
    store_board(bench.project, "holed", duration_s=3, holes=[(1, 2, "unplugged")])
    assert client.get(f"/api/sessions/holed/main/trace?{window}").json()["data"]["mean"] == []
    assert "current_a" not in client.get(f"/api/sessions/holed/main/figures?{window}").json()["data"]


@pytest.mark.parametrize(
    ("method", "path", "cause"),
    [
        ("GET", "sessions/tag/main/trace?points=99999", "points"),
        ("GET", "sessions/tag/main/trace?start_s=nan", "start_s"),
        ("GET", "sessions/tag/radio/trace", "no meter 'radio'"),
        ("GET", "compare?baseline=tag", "'candidate' is missing"),
        ("POST", "mark", "not JSON"),
        ("POST", "uploads/lost/try", "not JSON"),
    ],
)
def test_a_bad_request_is_told_its_cause_and_leaves_nothing(bench, client, method, path, cause):
    store_board(bench.project, "tag", duration_s=1)
    answer = client.request(method, f"/api/{path}", content=b"hello")
    assert answer.status_code == 400 and cause in answer.json()["summary"]
    assert len(bench.project.store.sessions()) == 1


def test_a_short_selection_is_covered_unless_a_sample_is_missing(bench, client):
    wave = beacon(2, rate_hz=10_000)
    wave.current_a[15_010] = np.nan
    store(bench.project, "tag", wave.trace())

    def coverage(start_s):
        window = {"start_s": start_s, "end_s": start_s + 0.00265}
        return client.get("/api/sessions/tag/main/figures", params=window).json()["data"]["coverage"]

    assert [coverage(1 + n * 1e-5) for n in range(10)] == [1] * 10
    assert all(0.94 < coverage(1.5 + n * 1e-5) < 0.985 for n in range(10))


def false_readings(fault):
    wave = Waveform(20, 1e-4, rate_hz=200, noise_a=4e-5).every(2, 0.2, 0.5)
    wave.current_a = wave.current_a % 20.0 if fault == "wrapped" else np.minimum(wave.current_a, 0.4)
    return wave.trace()


@pytest.mark.parametrize(("fault", "has_mean"), [("wrapped", False), ("clipped", True)])
def test_a_selection_says_of_false_readings_what_an_analysis_does(bench, client, fault, has_mean):
    trace = false_readings(fault)
    store(bench.project, "tag", trace)
    bins = trace.envelope("current_a", 4000)
    top_s = float(bins["start_s"][bins["max"].argmax()])
    (said,) = [text for text in bench.ok("analyze_power_session", session="tag")["warnings"] if fault in text]
    for window in ({}, {"start_s": top_s, "end_s": top_s + 0.02}):
        figures = client.get("/api/sessions/tag/main/figures", params=window).json()["data"]
        assert (figures["warnings"], "mean" in figures["current_a"]) == ([said], has_mean)


def test_a_live_window_of_false_readings_has_no_figure(bench):
    stream = store(bench.project, "tag", false_readings("wrapped")).streams["main"]
    figures = live._history(SimpleNamespace(view=lambda: stream), 20, 100)["figures"]
    assert "mean" not in figures["current_a"] and "wrapped round" in figures["warnings"][0]


def test_a_check_and_a_commit_have_no_figure_from_false_readings(bench, client):
    known = {"commit": Firmware(bench).first}
    note_checked(
        bench.project, store(bench.project, "tag", false_readings("wrapped"), provenance=known), None
    )
    (commit,) = client.get("/api/commits").json()["data"]["commits"]
    assert commit["mean_current_a"] is None and "wrapped" in commit["unfit"]
    check = reply_to(check_session(Context(bench.project), "tag"))
    assert check.data["mean_current_a"] is None and "draws" not in check.lines[0].text


def test_a_bisect_and_an_experiment_lead_to_their_comparisons(bench, client):
    firmware = Firmware(bench).configure(modes={"eco": 8, "fast": 20})
    firmware.commit("Leave a clock on", {"main.ma": 15})
    firmware.result("bisect_power_regression", good=firmware.first, bad="HEAD")
    firmware.result("run_power_experiment", modes=["fast", "eco"], repeats=2)
    experiment, bisect = client.get("/api/jobs").json()["data"]["page"].values()
    assert (experiment["word"], bisect["word"]) == ("ranked", "commit found")
    for outcome, milliamps in ((experiment, [8, 20]), (bisect, [10, 15])):
        (link,) = outcome["comparisons"]
        sides = {side: link[side] for side in ("baseline", "candidate")}
        found = client.get("/api/compare", params=sides).json()["data"]
        assert [found[side] * 1000 for side in sides] == pytest.approx(milliamps, rel=0.01)


@pytest.mark.parametrize(
    ("outcome", "blamed", "order", "ends"),
    [
        ("commit", {"first_bad_commit": "c"}, "aecbbcbc", "bc"),
        ("range", {"range": ["c", "d"]}, "aedbdbd", "bd"),
        ("gradual", {}, "aecbbc", "ae"),
        ("no_regression", {}, "aeae", "ae"),
    ],
)
def test_a_bisect_stored_in_format_1_leads_to_its_comparison_too(outcome, blamed, order, ends):
    measured = [{"commit": commit, "session": f"{commit}{n}"} for n, commit in enumerate(order)]
    result = {"outcome": outcome, "first_bad_commit": None, "range": None, "measured": measured} | blamed
    job = SimpleNamespace(kind="bisect", state="done", result=result | {"comparison": {"verdict": "worse"}})
    (link,) = outcome_of(job)["comparisons"]
    assert [{run[0] for run in link[side]} for side in ("baseline", "candidate")] == [*map(set, ends)]


def test_a_broken_configuration_is_explained_and_sessions_can_still_be_seen(bench, client):
    store_board(bench.project, "tag", duration_s=1)
    bench.configure("[meter.main]")
    assert "Unknown key 'meter'" in client.get("/api/live").json()["data"]["problem"]["message"]
    assert client.get("/api/sessions/tag/analysis").json()["data"]["samples"] == 10_000
