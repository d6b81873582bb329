"""The daily loop, modes and experiments, as real detached jobs."""

import hashlib
import json
import shlex
import signal
import subprocess
import sys
from functools import partial
from xml.etree import ElementTree

import psutil
import pytest
from support.answers import as_model
from support.bench import AMPDIFF, STEADY, answered, is_alive, until
from support.firmware import inline_jobs, interruptible
from support.pty_device import LineDevice

from ampdiff.core.errors import UnavailableError
from ampdiff.lab import check, runs
from ampdiff.project.approvals import set_allowed_tools
from ampdiff.project.checkout.commands import CommandError, run_command
from ampdiff.project.checkout.provenance import board_state
from ampdiff.project.project import Project

SUPPLY = "voltage_v = 3.3\nmax_voltage_v = 3.6\n"
MODES = {"tx": 20, "sleep": 1}


def volts(bench):
    return round(bench.ok("read_power_now")["readings"][0]["voltage_v"], 1)


@pytest.mark.anyio
async def test_the_daily_loop_outlives_its_client_and_credits_what_was_flashed(firmware):
    bench = firmware.configure(device='image = "image.bin"').bench
    set_allowed_tools(bench.project, ["measure_power_change"])
    hold = firmware.flag("hold-build")
    async with bench.mcp() as client:
        started = (await answered(client, "measure_power_change"))["data"]
    assert (started["state"], started["result"]) == ("running", None)
    hold.unlink()
    first = firmware.finish(started["job"])["data"]["result"]
    assert (first["passed"], first["against_baseline"]) == (True, None)

    firmware.write({"main.ma": 12})
    second = firmware.run("measure_power_change")["data"]
    assert second["result"]["passed"] is False
    assert second["result"]["against_previous"]["change_percent"] == pytest.approx(20, abs=0.5)
    for_model = as_model(Project(bench.config))
    brief = for_model.call("get_job", {"job": second["job"], "wait": True}).as_json()
    assert brief["data"]["result"]["against_baseline"]["verdict"] == "worse"
    assert len(json.dumps(brief, ensure_ascii=False).encode()) < 2048

    image = hashlib.sha256((firmware.folder / "image.bin").read_bytes()).hexdigest()
    firmware.commit("Not flashed", {"main.ma": 13})
    logged = bench.ok("start_power_logging", duration="300ms")["session"]
    known = bench.session(logged).manifest.provenance
    assert (known["commit"], known["dirty"], known["verified"], known["image"]) == (
        firmware.first,
        True,
        False,
        image,
    )
    waited = bench.ok("get_job", job=logged, wait=True)
    assert (waited["state"], waited["result"]["current_a"]["mean"]) == (
        "done",
        pytest.approx(0.012, rel=0.01),
    )


def test_with_no_flash_it_needs_no_approval_says_unverified_and_stops_once_clear(firmware, monkeypatch):
    bench = firmware.configure(flashes=False).bench
    with inline_jobs():
        first = firmware.finish(bench.call("measure_power_change")["data"]["job"])
    assert "unverified" in first["data"]["warnings"][0]
    (firmware.outside / "board.json").write_text('{"sleep_current_a": 0.02}', encoding="utf-8")
    monkeypatch.setattr(check, "early_looks", lambda limit_s: [0.3])
    second = firmware.result("measure_power_change", duration="1h")
    assert second["against_baseline"]["verdict"] == "worse"
    assert bench.session(second["session"]).duration_s < 3600


def test_approval_shows_the_exact_commands_and_covers_only_those(firmware):
    bench = firmware.configure(meter=SUPPLY, modes=MODES).bench
    asked = []

    def edit_then_agree(name, approval):
        asked.append(approval.question)
        firmware.configure(meter=SUPPLY, modes={"tx": 21, "sleep": 1})
        return True

    assert bench.call("measure_power_change", mode="tx", approve=edit_then_agree)["status"] == "denied"
    for arguments in (["build"], ["flash"], ["mode", 20]):
        assert shlex.join(json.loads(firmware.command(*arguments))) in asked[0]
    set_allowed_tools(bench.project, ["run_power_experiment"])
    assert "set_power_supply" in bench.call("run_power_experiment", voltages_v=[3, 3.3])["error"]["hint"]
    beyond = bench.call("run_power_experiment", voltages_v=[3, 5], approve=lambda *_: True)
    assert beyond["error"]["code"] == "beyond_limits"
    assert (
        bench.call("set_device_mode", mode="rm -rf", approve=lambda *_: True)["error"]["code"]
        == "unknown_mode"
    )
    assert bench.call("get_job", job="../../x")["error"]["code"] == "unknown_job"
    assert firmware.journal == []


def test_a_job_has_the_device_to_itself_but_waits_for_someone_elses_session(firmware):
    bench = firmware.configure(meter=SUPPLY, modes=MODES).bench

    def refused(tool, **arguments):
        return bench.call(tool, approve=lambda *_: True, **arguments)["error"]["code"] == "device_busy"

    hold = firmware.flag("hold-build")
    job = bench.ok("measure_power_change")["job"]
    until(lambda: firmware.journal == ["build"])
    assert refused("measure_power_change")
    assert refused("set_device_mode", mode="tx")
    assert refused("set_power_supply", meter="main", on=True, voltage_v=3)

    bench.ok("start_power_logging")
    bench.config.write_text(
        bench.config.read_text(encoding="utf-8").replace('"flash"]', '"other"]'), encoding="utf-8"
    )
    hold.unlink()
    until(lambda: "waiting for session" in firmware.job(job).step)
    assert firmware.journal == ["build"]
    bench.ok("stop_power_logging")
    assert firmware.finish(job)["data"]["state"] == "done"
    assert firmware.journal == ["build", "flash"]

    bench.ok("start_power_logging")
    assert refused("run_power_experiment")


def test_a_failed_build_is_an_error_with_its_output_and_nothing_is_flashed(firmware):
    firmware.configure().flag("fail-build")
    firmware.write(dict.fromkeys(["j.xml", "b.json"], "an earlier pass"))
    answer = firmware.bench.json("check", "--yes", "--junit", "j.xml", "--bencher", "b.json")
    assert "build is broken" in ElementTree.parse(firmware.folder / "j.xml").find(".//failure").get("message")
    assert json.loads((firmware.folder / "b.json").read_bytes()) == {}
    assert (answer["status"], answer["error"]["code"]) == ("error", "command_failed")
    assert "build is broken" in answer["summary"]
    assert "build is broken" in firmware.job(answer["data"]["job"]).log.read_text(encoding="utf-8")
    assert firmware.journal == ["build"]


def test_a_command_and_its_children_end_at_the_time_limit(tmp_path):
    pid = tmp_path / "pid"
    script = """
import pathlib, subprocess, sys
child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(99)"])
pathlib.Path("pid").write_text(str(child.pid))
child.wait()
"""
    with pytest.raises(CommandError, match="time limit"):
        run_command(
            [sys.executable, "-c", script],
            folder=tmp_path,
            project_root=tmp_path,
            log=tmp_path / "log",
            timeout_s=0.1,
            meanwhile=lambda: until(lambda: pid.exists() and pid.stat().st_size),
        )
    until(lambda: not is_alive(int(pid.read_bytes())))


def test_a_power_cycle_keeps_the_voltage_and_the_users_mode_returns_after_a_flash(firmware):
    bench = firmware.configure(meter=SUPPLY, device="power_cycle_after_flash = true", modes=MODES).bench
    bench.ok("set_power_supply", meter="main", on=True, voltage_v=3.0)
    with inline_jobs():
        assert bench.ok("set_device_mode", mode="sleep")["mode"] == "sleep"
    assert firmware.result("measure_power_change")["mode"] == "sleep"
    assert firmware.journal == ["mode 1", "build", "flash", "mode 1"]
    events = [marker.label for marker in bench.project.links()[0].view().markers()]
    assert events[-4:] == [f"flashed {firmware.first[:7]}", "output off", "output on at 3 V", "mode sleep"]


def test_an_unpowered_target_is_not_flashed(firmware):
    firmware.configure(meter=SUPPLY).bench.ok("set_power_supply", meter="main", on=False)
    assert firmware.run("measure_power_change")["data"]["error"]["code"] == "unpowered"
    assert firmware.journal == []


def test_an_experiment_ranks_modes_and_voltages_and_puts_both_back(firmware):
    bench = firmware.configure(meter=SUPPLY, modes=MODES | {"idle": 5}).bench
    firmware.result("set_device_mode", mode="idle")
    found = bench.json(
        "experiment", "tx", "sleep", "--voltage", 3.6, "--voltage", 2, "--repeats", 1, "--yes"
    )["data"]
    assert [(row["mode"], row["voltage_v"]) for row in found["ranking"]] == [
        ("sleep", 2),
        ("sleep", 3.6),
        ("tx", 2),
        ("tx", 3.6),
    ]
    assert found["ranking"][-1]["mean_current_a"] == pytest.approx(0.02 * (0.5 + 0.5 * 3.6 / 3.3), rel=0.01)
    assert (firmware.milliamps, board_state(bench.project).mode, volts(bench)) == (5, "idle", 3.3)


def test_rails_that_share_a_voltage_in_one_setting_only_are_ranked_in_one_unit(firmware):
    other = STEADY.replace("main", "aux").replace("0.245", "0.02") + "voltage_v = 3.3\n"
    firmware.configure(meter=SUPPLY, rest=other, flashes=False)
    found = firmware.result("run_power_experiment", voltages_v=[3.3, 2], repeats=1)
    assert (found["basis"], [row["voltage_v"] for row in found["ranking"]]) == ("mean_power_w", [2, 3.3])
    low, high = found["ranking"][1]["interval_w"]
    assert low < 3.3 * 0.03 < high


def test_a_run_is_taken_again_if_a_meter_drops_out_or_is_left_out(firmware, monkeypatch):
    def faltering(project, **options):
        calls.append(options)
        if len(calls) == 1:
            raise UnavailableError("It is coming back on the bus.", code="meter_unavailable")
        return start_logging(project, "main" if len(calls) == 2 else None, **options)

    calls, start_logging = [], runs.start_logging
    monkeypatch.setattr(runs, "start_logging", faltering)
    bench = firmware.configure(rest=STEADY.replace("main", "aux"), flashes=False).bench
    found = firmware.result("measure_power_change")
    assert [set(session.streams) for session in bench.project.store.sessions()] == [{"main", "aux"}]
    assert found["mean_current_a"] == pytest.approx(0.255, rel=0.01)


def test_a_killed_job_says_what_it_left_and_resumes_from_its_runs(firmware):
    bench = firmware.configure(meter=SUPPLY, modes=MODES).bench
    firmware.result("set_device_mode", mode="sleep")
    hold = firmware.flag("hold-mode-1")
    job = bench.ok("run_power_experiment", voltages_v=[3], modes=list(MODES), repeats=1)["job"]
    until(lambda: firmware.journal == ["mode 1", "mode 20", "mode 1"])
    psutil.Process(firmware.job(job).pid).kill()
    killed = firmware.finish(job)["data"]
    assert killed["state"] == "failed"
    assert "could not put the mode back" in killed["warnings"][0]
    until(lambda: firmware.job(job).warnings[1:] == ["main has since been put back."])

    hold.unlink()
    resumed = bench.json("jobs", job, "--resume", "--yes")["data"]
    assert [row["mode"] for row in resumed["ranking"]] == ["sleep", "tx"]
    assert firmware.journal.count("mode 20") == 1
    assert volts(bench) == 3.3


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGINT")
def test_ctrl_c_cancels_and_puts_the_mode_back_and_keeps_no_part_of_a_run(firmware):
    bench = firmware.configure(modes=MODES).bench
    firmware.result("set_device_mode", mode="sleep")
    arguments = [*AMPDIFF, "experiment", "--for", "1h", "--yes"]
    with subprocess.Popen(arguments, cwd=bench.folder, preexec_fn=interruptible) as command:
        until(bench.project.store.sessions)
        command.send_signal(signal.SIGINT)
    assert command.returncode == 130
    assert bench.ok("get_job", job="last")["state"] == "cancelled"
    assert (firmware.milliamps, bench.project.store.sessions()) == (1, [])


def test_a_killed_job_leaves_no_part_of_a_run(firmware):
    bench = firmware.configure(flashes=False).bench
    job = bench.ok("measure_power_change", duration="1h")["job"]
    until(lambda: firmware.job(job).latest_session)
    psutil.Process(firmware.job(job).pid).kill()
    assert firmware.finish(job)["data"]["error"]["code"] == "job_killed"
    assert bench.project.store.sessions() == []


def test_a_mode_that_cannot_be_put_back_is_admitted(firmware):
    bench = firmware.configure(modes=MODES).bench
    firmware.result("set_device_mode", mode="sleep")
    firmware.flag("fail-mode")
    failed = firmware.run("run_power_experiment")["data"]
    assert failed["state"] == "failed"
    assert "could not go back to mode sleep" in failed["warnings"][0]
    assert board_state(bench.project).mode is None


class Shell(LineDevice):
    """Echoes each line, and knows one command."""

    def on_bytes(self, data):
        self.send(data + b"OK\r\n" * self.received.endswith(b"pm sleep\n"))


def test_a_mode_can_be_a_line_sent_through_the_port_that_the_recorder_is_logging(firmware, tmp_path):
    with Shell(tmp_path / "console", b"alive\n") as target, inline_jobs():
        modes = '[device.modes.sleep]\nsend = "pm sleep"\nexpect = "OK"\n'
        modes += '[device.modes.off]\nsend = "pm off"\nexpect = "off"\n'
        port = json.dumps(target.port)
        configure = partial(firmware.configure, meter=f"log_port = {port}", rest=modes, flashes=False)
        bench = configure(device=f"port = {port}").bench
        session = bench.ok("start_power_logging")["session"]
        until(lambda: target.connected)
        assert "has a marker" in bench.ok("set_device_mode", mode="sleep")["warnings"][0]
        until(
            lambda: (
                "mode sleep alive"
                in " ".join(m.label for m in bench.session(session).streams["main"].markers())
            )
        )
        configure(device=f"port = {port}\nmode_timeout_s = 0.5")
        unconfirmed = bench.call("set_device_mode", mode="off", approve=lambda *_: True)
        until(lambda: target.received.endswith(b"off\n"))
    assert unconfirmed["error"]["code"] == "mode_unconfirmed"
    assert target.received == b"pm sleep\npm off\n"
