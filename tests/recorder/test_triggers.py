"""Sessions that start and stop by themselves, on real recorders, after their client has gone."""

import json

from pytest import approx
from support.bench import SIM, until

ASLEEP = {"wakes": [], "sleep_current_a": 5e-6}


def load(bench, state):
    (bench.folder / "board.json").write_text(json.dumps(state))


def test_it_starts_with_what_came_before_and_stops_on_a_log_line(bench):
    bench.configure(SIM + 'state_file = "board.json"\n')
    load(bench, ASLEEP)
    bench.ok("read_power_now")
    started = bench.json(
        "record", "--detach", "--start-when", "current > 20mA", "--pre", "1s", "--stop-when", "log: over"
    )
    session = started["data"]["session"]
    assert "waiting for 'current > 20mA'" in bench.call("list_power_sessions")["summary"]
    assert bench.call("analyze_power_session", session=session)["error"]["code"] == "not_triggered"
    seen_s = bench.ok("read_power_stats", window="5m")["duration_s"]
    until(lambda: bench.ok("read_power_stats", window="5m")["duration_s"] > seen_s + 1.5)
    load(bench, ASLEEP | {"sleep_current_a": 30e-3})
    bench.wait_logged(session, 1.5)
    bench.ok("mark_power_event", label="test over")
    stream = bench.wait_ended(session).streams["main"]
    assert stream.state == "complete" and stream.gaps() == []
    assert stream.window(0, 0.98).stats("current_a").max < 1e-3
    assert stream.window(1.02, 1.4).stats("current_a").mean == approx(30e-3, rel=0.05)
    marks = stream.markers()
    assert [mark.label for mark in marks if mark.time_s == 1] == ["trigger: current > 20mA"]
    assert {mark.label for mark in marks[1:]} == {"test over", "trigger: log: over"}


def test_it_stops_after_some_wakes(bench):
    bench.configure(SIM).ok("read_power_now")
    session = bench.ok("start_power_logging", stop_when="wakes: 6")["session"]
    (mark,) = bench.wait_ended(session).streams["main"].markers()
    found = bench.ok("analyze_power_session", session=f"{session}@..{mark.time_s + 0.05}")
    assert found["activities"][0]["count"] == 6


def test_a_trigger_that_never_comes_leaves_nothing_and_a_wrong_one_is_refused(bench):
    bench.configure(SIM).ok("read_power_now")
    assert "digital line" in bench.call("start_power_logging", start_when="D1 high")["summary"]
    assert bench.call("start_power_logging", pre="2s")["error"]["code"] == "bad_arguments"
    bench.ok("start_power_logging", start_when="current > 1A")
    assert bench.call("stop_power_logging")["error"]["code"] == "not_triggered"
    assert bench.ok("list_power_sessions")["total"] == 0
