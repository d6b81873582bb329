"""What the recorder promises, on real processes."""

import json
import os
import random
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest
from support.bench import AMPDIFF, SIM, STEADY, answered, is_alive, until
from support.http_meter import HttpMeter

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def http(meter, name="main", interval_s=0.2):
    return f'[meters.{name}]\ndriver = "http"\nprofile = "realtime"\nurl = "{meter.url}"\ninterval_s = {interval_s}\n'


def patch_recorder(tmp_path, monkeypatch, code):
    """Run `code` at the start of each recorder that this test spawns."""
    (tmp_path / "sitecustomize.py").write_text(
        f"import sys\nif 'ampdiff.recorder' in sys.orig_argv: exec({code!r})"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))


@posix_only
@pytest.mark.anyio
async def test_a_session_outlives_its_client_and_a_new_server_stops_it(bench):
    bench.configure(STEADY).ok("read_power_now")
    bench.json("release")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*AMPDIFF, "mcp"], cwd=bench.folder, start_new_session=True, **pipes) as server:

        def request(method, **params):
            print(
                json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}),
                file=server.stdin,
                flush=True,
            )
            return json.loads(server.stdout.readline())["result"]

        request(
            "initialize",
            protocolVersion="2025-06-18",
            capabilities={},
            clientInfo={"name": "t", "version": "1"},
        )
        session = until(
            lambda: request("tools/call", name="start_power_logging")["structuredContent"]["data"].get(
                "session"
            )
        )
        assert psutil.Process(server.pid).children(recursive=True) == []
        os.killpg(server.pid, signal.SIGKILL)
    bench.wait_logged(session, bench.session(session).duration_s + 1)
    async with bench.mcp() as client:
        listed = (await answered(client, "list_power_sessions"))["data"]["sessions"]
        assert [(row["session"], row["state"]) for row in listed] == [(session, "recording")]
        stopped = (await answered(client, "stop_power_logging"))["data"]
    assert (stopped["session"], stopped["state"]) == (session, "complete")
    assert stopped["current_a"]["mean"] == pytest.approx(0.245, rel=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_a_killed_recorder_leaves_an_exact_prefix(bench, seed):
    ramp = np.arange(60_000) / 1e6
    rows = "\n".join(f"{index / 1000},{value:.6f}" for index, value in enumerate(ramp))
    (bench.folder / "ramp.csv").write_text(f"time (s),current (A)\n{rows}\n")
    bench.configure('[meters.main]\ndriver = "replay"\npath = "ramp.csv"\n')
    session = bench.ok("start_power_logging")["session"]
    recorder = psutil.Process(bench.pid())
    bench.wait_logged(session, 0.5)
    time.sleep(random.Random(seed).uniform(0, 1))
    acknowledged_s = bench.session(session).duration_s
    recorder.kill()
    bench.wait_ended(session)
    assert bench.ok("analyze_power_session", session=session)["state"] == "interrupted"
    stream = bench.session(session).streams["main"]
    kept = np.concatenate([block.current_a for block in stream.blocks()])
    assert stream.end_s >= acknowledged_s
    np.testing.assert_allclose(kept, ramp[: len(kept)], rtol=1e-6)
    assert list(stream.folder.glob("*.parquet"))


def test_the_worst_moment_for_a_kill_loses_under_a_second(bench):
    """A kill loses what is not yet committed, which is most just before a commit. Time is the recorder's own.

    A busy machine that withholds the processor from it would otherwise be counted as its fault.
    """
    bench.configure(SIM + "rate_hz = 100000\n")
    session = bench.ok("start_power_logging")["session"]
    bench.wait_logged(session, 1)
    recorder, started_at = psutil.Process(bench.pid()), bench.session(session).manifest.started_at
    at_risk_s = {}

    def has_seen_enough_commits():
        now, waited_s = time.time(), queued_s(recorder)
        written_s = bench.session(session).duration_s
        first_seen = at_risk_s.setdefault(written_s, {"waited_s": waited_s})
        first_seen["worst_s"] = now - started_at - written_s - (waited_s - first_seen["waited_s"])
        return len(at_risk_s) > 6

    until(has_seen_enough_commits)
    assert max(each["worst_s"] for each in at_risk_s.values()) < 1


def queued_s(process):
    """How long its main thread has waited for a processor, where the system says."""
    statistics = Path(f"/proc/{process.pid}/schedstat")
    return int(statistics.read_text().split()[1]) / 1e9 if statistics.exists() else 0.0


def test_one_dead_recorder_does_not_end_the_other_rail(bench):
    bench.configure(STEADY + STEADY.replace("main", "radio"))
    until(lambda: len(bench.ok("read_power_now")["readings"]) == 2)
    session = bench.ok("start_power_logging")["session"]
    bench.wait_logged(session, 0.5)
    psutil.Process(bench.pid("radio")).kill()
    until(lambda: bench.session(session).streams["radio"].state == "interrupted")
    bench.wait_logged(session, bench.session(session).duration_s + 1)
    assert bench.ok("stop_power_logging")["state"] == "interrupted"
    streams = bench.session(session).streams
    assert (streams["main"].state, streams["radio"].end_s) == ("complete", streams["main"].end_s)
    assert streams["radio"].coverage < streams["main"].coverage


def assert_stopped_by_the_disk(bench, session):
    written_s = bench.wait_ended(session).duration_s
    answer = bench.call("analyze_power_session", session=session)
    assert (answer["data"]["state"], "disk is full" in answer["summary"]) == ("interrupted", True)
    assert written_s > 0.4
    assert sum(map(len, bench.session(session).streams["main"].blocks())) == answer["data"]["samples"]
    assert bench.ok("read_power_now")["readings"]


@linux_only
def test_a_full_disk_stops_the_session_and_keeps_what_was_written(bench):
    data = bench.folder / ".ampdiff"
    data.mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", data], capture_output=True
    ).returncode:
        pytest.skip("a small file system cannot be mounted here")
    try:
        bench.configure(SIM + "rate_hz = 100000\n")
        started = bench.ok("start_power_logging", duration="8h")
        assert any("disk will be full" in warning for warning in started["warnings"])
        assert_stopped_by_the_disk(bench, started["session"])
    finally:
        subprocess.run(["umount", "--lazy", data], check=True)


@pytest.mark.parametrize("failing_commit", [3, 4])
def test_a_failed_write_is_reported(bench, tmp_path, monkeypatch, failing_commit):
    patch_recorder(
        tmp_path,
        monkeypatch,
        "from ampdiff.store.writer import StreamWriter as W\n"
        "def commit(self, real=W.commit, calls=[]):\n"
        "    calls += [self] * ('sessions' in self.folder.parts and self.end_s > 0.4)\n"
        f"    if len(calls) == {failing_commit} and self in calls: raise OSError(28, 'No space left')\n"
        "    real(self)\n"
        "W.commit = commit",
    )
    assert_stopped_by_the_disk(bench, bench.configure(STEADY).ok("start_power_logging")["session"])


def test_a_long_session_says_its_size_and_can_keep_summaries_only(bench):
    bench.configure(SIM + "rate_hz = 100000\n").ok("read_power_stats")
    full = bench.call("start_power_logging", duration="8h")
    brief = bench.ok("start_power_logging", duration="2s", summaries_only=True)
    assert "GB of disk" in full["summary"]
    assert 3e8 < full["data"]["disk_bytes_per_hour"] < 1.5e9
    assert brief["disk_bytes_per_hour"] < full["data"]["disk_bytes_per_hour"] / 5
    assert not list(bench.wait_ended(brief["session"]).folder.rglob("*.parquet"))
    assert bench.ok("analyze_power_session", session=brief["session"])["current_a"]["max"] > 0.005


def assert_gap_then_samples(bench, session, reason):
    def gap():
        return next((g for g in bench.session(session).streams["main"].gaps() if reason in g.reason), None)

    until(gap)
    until(
        lambda: bench.session(session).streams["main"].window(gap().end_s).stats("current_a").covered_s > 0.5
    )
    return gap()


def test_an_unplugged_meter_leaves_a_stated_gap(bench):
    with HttpMeter(current_a=0.25) as meter:
        session = bench.configure(http(meter)).ok("start_power_logging")["session"]
        bench.wait_logged(session, 0.5)
        meter.unplug()
        until(lambda: bench.ok("list_meters")["meters"][0]["state"] == "unavailable")
        meter.plug_in()
        assert_gap_then_samples(bench, session, "unavailable")
        figures = bench.ok("stop_power_logging")
    assert figures["coverage"] < 0.95
    assert figures["current_a"]["min"] == pytest.approx(0.25, rel=0.05)


@posix_only
def test_a_frozen_computer_leaves_a_stated_gap(bench):
    session = bench.configure(STEADY).ok("start_power_logging")["session"]
    recorder = psutil.Process(bench.pid())
    bench.wait_logged(session, 0.5)
    recorder.suspend()
    time.sleep(4)
    recorder.resume()
    gap = assert_gap_then_samples(bench, session, "asleep")
    assert gap.end_s - gap.start_s > 1.5


@pytest.mark.parametrize(("step_s", "reason"), [(3600, "slept"), (-3600, "set back")])
def test_a_stepped_clock_leaves_a_stated_gap(bench, tmp_path, monkeypatch, step_s, reason):
    flag = tmp_path / "stepped"
    stepped = f"import os, time\ntime.time = lambda real=time.time: real() + {step_s} * os.path.exists({str(flag)!r})"
    patch_recorder(tmp_path, monkeypatch, stepped)
    session = bench.configure(STEADY).ok("start_power_logging")["session"]
    bench.wait_logged(session, 0.5)
    flag.touch()
    gap = assert_gap_then_samples(bench, session, reason)
    assert gap.end_s - gap.start_s == pytest.approx(max(step_s, 0), abs=0.5)


@linux_only
def test_logging_asks_the_system_to_stay_awake(bench, tmp_path, monkeypatch):
    inhibitor = tmp_path / "systemd-inhibit"
    inhibitor.write_text(f'#!/bin/sh\necho "$1" > {tmp_path}/awake\ncat\nrm {tmp_path}/awake\n')
    inhibitor.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    bench.configure(STEADY).ok("start_power_logging")
    until(lambda: (tmp_path / "awake").exists() and "sleep" in (tmp_path / "awake").read_text())
    bench.ok("stop_power_logging")
    until(lambda: not (tmp_path / "awake").exists())


def test_three_clients_share_one_meter_at_no_cost_to_it(bench):
    with HttpMeter(current_a=0.25) as meter, ThreadPoolExecutor(3) as pool:
        bench.configure(http(meter))
        started = time.monotonic()
        answers = list(pool.map(lambda _: bench.json("read"), range(3)))
        list(pool.map(lambda _: bench.ok("read_power_now"), range(60)))
        assert [answer["status"] for answer in answers] == ["ok"] * 3
        assert len(meter.requests) <= (time.monotonic() - started) / 0.2 + 1
        assert meter.connections == 1


def test_another_project_is_told_who_holds_the_meter(bench, tmp_path):
    with HttpMeter() as meter:
        bench.configure(http(meter)).ok("start_power_logging")
        other = type(bench)(tmp_path).configure(http(meter))
        answer = other.call("read_power_now")
        assert (answer["status"], answer["error"]["code"]) == ("unavailable", "meter_busy")
        assert str(bench.config) in answer["summary"]
        assert other.json("release", "main")["status"] == "denied"


def test_an_idle_recorder_exits_and_a_logging_one_stays(bench, tmp_path, monkeypatch):
    patch_recorder(tmp_path, monkeypatch, "import ampdiff.recorder.recorder as r\nr.IDLE_EXIT_S = 1.5")
    session = bench.configure(STEADY).ok("start_power_logging", duration="3s")["session"]
    pid = bench.pid()
    assert bench.wait_ended(session).state == "complete"
    until(lambda: not is_alive(pid))


@posix_only
def test_a_hung_recorder_is_named_and_a_stale_command_never_fires(bench):
    bench.configure(STEADY + "voltage_v = 3.3\nmax_voltage_v = 3.6\n").ok(
        "set_power_supply", meter="main", on=False
    )
    (link,) = bench.project.links()
    recorder = psutil.Process(bench.pid())
    with link.control._connect() as db:  # so that it is not frozen while it holds the database
        db.execute("BEGIN EXCLUSIVE")
        recorder.suspend()
    link.control.send("switch", {"on": True}, lifetime_s=0.5)
    until(lambda: "hangs" in bench.call("read_power_now")["summary"])
    recorder.resume()
    bench.ok("read_power_stats")
    assert bench.ok("list_meters")["meters"][0]["output"] == "off"


def test_changed_settings_restart_an_idle_recorder(bench):
    bench.configure(STEADY).ok("read_power_now")
    reading = bench.configure(STEADY.replace("0.245", "0.1")).ok("read_power_now")["readings"][0]
    assert reading["current_a"] == pytest.approx(0.1, rel=0.03)
