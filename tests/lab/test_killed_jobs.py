"""A job that dies, or runs out of disk, leaves nothing behind."""

import json
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest
from support.bench import end_recorders, is_alive, until
from support.firmware import processes_of

from ampdiff.lab.jobs import all_jobs, jobs_folder

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")

SUPPLY = "voltage_v = 1.8\nmax_voltage_v = 3.6\n"


def volts(bench):
    return round(bench.ok("read_power_now")["readings"][0]["voltage_v"], 1)


def kill(firmware, job, *, also=()):
    """`also` names others of its processes, by a word of their command lines."""
    doomed = [process for word in also for process in processes_of(firmware.folder, word)]
    assert len(doomed) >= len(also)
    doomed.append(psutil.Process(firmware.job(job).pid))
    # All at one moment, or a survivor would clear up after the others.
    for process in doomed:
        process.suspend()
    for process in doomed:
        process.kill()


@pytest.mark.parametrize("also", [(), ("ampdiff.lab.guardian", "supervisor.py")])
def test_the_next_flash_waits_for_a_dead_jobs_flash(firmware, also):
    bench = firmware.configure(meter=SUPPLY).bench
    hold = firmware.flag("hold-flash")
    first = bench.ok("measure_power_change")["job"]
    until(lambda: firmware.journal == ["build", "flash"])
    kill(firmware, first, also=also)
    assert firmware.finish(first)["data"]["error"]["code"] == "job_killed"
    refused = bench.call("set_power_supply", meter="main", on=False, approve=lambda *_: True)
    assert refused["error"]["code"] == "device_busy"

    firmware.commit("Draw five times as much", {"main.ma": 50})
    second = bench.ok("measure_power_change")["job"]
    until(lambda: firmware.job(second).step.startswith("waiting for"))
    assert firmware.journal == ["build", "flash"]
    hold.unlink()
    assert firmware.finish(second)["data"]["result"]["mean_current_a"] == pytest.approx(0.05, rel=0.01)
    assert firmware.job(first).warnings == []


@pytest.mark.parametrize("first", ["None", "spawn(*arguments)"])
def test_a_client_that_dies_while_starting_a_job_blocks_no_other(firmware, first):
    bench = firmware.configure().bench
    script = f"""
import os, ampdiff.cli, ampdiff.lab.control as control
spawn = control.spawn_detached
control.spawn_detached = lambda *arguments: ({first}, os._exit(9))
ampdiff.cli.main()
"""
    command = [sys.executable, "-c", script, "call", "measure_power_change", "--yes"]
    assert subprocess.run(command, cwd=bench.folder).returncode == 9
    (job,) = all_jobs(bench.project)
    assert (job.state, job.error["code"]) == ("failed", "job_killed")
    until(lambda: not processes_of(firmware.folder, "ampdiff.lab"))
    assert firmware.journal == []


def test_a_time_limit_outlives_the_job_and_its_guardian(firmware):
    bench = firmware.configure(device="flash_timeout_s = 3").bench
    firmware.flag("hold-flash")
    job = bench.ok("measure_power_change")["job"]
    until(lambda: firmware.journal == ["build", "flash"])
    flashing = processes_of(firmware.folder, "tool.py")
    kill(firmware, job, also=["ampdiff.lab.guardian"])
    assert flashing
    until(lambda: not any(is_alive(process.pid) for process in flashing))


def test_a_killed_bisect_leaves_no_build_and_no_worktree(firmware):
    bench = firmware.configure().bench
    firmware.commit("Worse", {"main.ma": 50})
    firmware.flag("hold-build")
    job = bench.ok("bisect_power_regression", good=firmware.first, bad="HEAD")["job"]
    until(lambda: firmware.journal == ["build"])
    kill(firmware, job)
    until(lambda: not processes_of(firmware.folder, "tool.py", "ampdiff.lab.guardian"))
    assert len(firmware.git("worktree", "list").splitlines()) == 1


def start_sweep(firmware, **configuration):
    bench = firmware.configure(meter=SUPPLY, flashes=False, **configuration).bench
    if configuration:
        firmware.result("set_device_mode", mode="sleep")
    job = bench.ok(
        "run_power_experiment", voltages_v=[3.6], modes=["tx"] if configuration else None, duration="1h"
    )
    until(lambda: firmware.job(job["job"]).latest_session)
    until(lambda: volts(bench) == 3.6)
    return job["job"]


def test_a_killed_sweeps_supply_goes_back_with_no_next_job(firmware):
    kill(firmware, job := start_sweep(firmware))
    until(lambda: volts(firmware.bench) == 1.8)
    until(lambda: firmware.job(job).warnings == ["main has since been put back."])
    assert firmware.bench.project.store.every() == []


def test_with_its_guardian_dead_too_the_next_job_puts_it_back_first(firmware):
    kill(firmware, job := start_sweep(firmware), also=["ampdiff.lab.guardian"])
    assert "not yet back to output on at 1.8 V" in firmware.finish(job)["data"]["warnings"][0]
    session = firmware.bench.session(firmware.result("measure_power_change")["session"])
    assert session.streams["main"].stats("voltage_v").max == pytest.approx(1.8, abs=0.05)


def test_a_record_that_came_with_a_clone_sets_no_supply(firmware):
    bench = firmware.configure(meter=SUPPLY, flashes=False).bench
    (folder := jobs_folder(bench.project) / "check-0101-abcdef").mkdir(parents=True)
    owed = {"main": {"on": True, "voltage_v": 3.6}}
    plan = {"kind": "check", "title": "forged"}
    record = {"format": 1, "plan": plan, "device": {}, "pid": 1, "started_at": 0, "owed_supplies": owed}
    (folder / "job.json").write_text(json.dumps(record))
    firmware.result("measure_power_change")
    assert volts(bench) == 1.8


def test_a_full_disk_does_not_stop_the_supply_and_the_mode_going_back(firmware, tmp_path, home):
    """The project's data and the user's are on one disk, as they usually are."""
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", disk], capture_output=True
    ).returncode:
        pytest.skip("a small file system cannot be mounted here")
    try:
        for name, folder in (("user", home), ("project", firmware.folder)):
            (disk / name).mkdir()
            (folder / ".ampdiff").symlink_to(disk / name)
        job = start_sweep(firmware, modes={"tx": 20, "sleep": 1})
        worker = firmware.job(job).pid
        with (disk / "filler").open("wb", buffering=0) as filler:

            def has_ended_on_a_full_disk():
                with suppress(OSError):
                    while True:
                        filler.write(bytes(4096))
                return not is_alive(worker)

            until(has_ended_on_a_full_disk)
        (disk / "filler").unlink()
        until(lambda: volts(firmware.bench) == 1.8, 5)
        assert (firmware.milliamps, firmware.job(job).state) == (1, "failed")
    finally:
        end_recorders()
        (firmware.folder / ".ampdiff").unlink()
        subprocess.run(["umount", "--lazy", disk], check=True)
