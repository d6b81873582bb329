"""What becomes of recorders and jobs when a host on Windows ends its job object, as the MCP SDK's client does."""

import json
import os
import subprocess
import sys

import psutil
import pytest
from support.bench import AMPDIFF, STEADY, answered, is_alive, until
from support.firmware import Firmware, processes_of
from support.systems import windows_only

from ampdiff.project.approvals import set_allowed_tools

pytestmark = windows_only

#: It joins a job object, and leaves an orphan there that runs a command. No ancestor of that is outside the job.
HOST = """
import subprocess, sys, win32api, win32job
name, *command = sys.argv[1:]
win32job.AssignProcessToJobObject(win32job.CreateJobObject(None, name), win32api.GetCurrentProcess())
orphan = '''
import subprocess, sys
input()
for _ in range(5):  # a slow machine may still be starting the recorder
    done = subprocess.run(sys.argv[1:], stdin=0, stdout=subprocess.PIPE)
    if not done.returncode:
        break
sys.stdout.buffer.write(done.stdout)
'''
subprocess.Popen([sys._base_executable, "-c", orphan, *command], stdin=0, stdout=1)
"""


def goes_on(bench, session):
    logged_s = bench.session(session).duration_s
    until(
        lambda: bench.session(session).duration_s > logged_s + 2 or not bench.session(session).is_recording()
    )
    return bench.session(session).is_recording()


@pytest.mark.anyio
async def test_a_session_outlives_its_mcp_client(bench):
    async with bench.configure(STEADY).mcp() as client:
        started = await answered(client, "start_power_logging")

    assert goes_on(bench, started["data"]["session"])
    assert "host" not in json.dumps(started)


@pytest.mark.anyio
async def test_a_flash_and_its_guardian_outlive_the_mcp_client(bench):
    firmware = Firmware(bench).configure()
    set_allowed_tools(bench.project, ["measure_power_change"])
    hold = firmware.flag("hold-flash")
    async with bench.mcp() as client:
        job = (await answered(client, "measure_power_change"))["data"]["job"]
        until(lambda: "flash" in firmware.journal, 100)

    assert processes_of(firmware.folder, "ampdiff.lab.guardian")
    hold.unlink()
    ended = firmware.finish(job)
    assert (ended["data"]["state"], firmware.milliamps) == ("done", 10)
    assert "host" not in json.dumps(ended)


def test_the_guardian_of_a_killed_job_ends_its_build(bench):
    firmware = Firmware(bench).configure()
    firmware.flag("hold-build")
    job = bench.ok("measure_power_change")["job"]
    until(lambda: "build" in firmware.journal, 100)
    building = processes_of(firmware.folder, "tool.py")
    assert building

    psutil.Process(firmware.job(job).pid).kill()

    until(lambda: not any(is_alive(process.pid) for process in building))


def test_a_recorder_is_not_in_its_starters_tree_of_processes(bench):
    bench.configure(STEADY).ok("read_power_now")
    assert bench.pid() not in [child.pid for child in psutil.Process().children(recursive=True)]


def test_the_answer_warns_exactly_when_the_session_cannot_leave(bench):
    import win32job

    bench.configure(STEADY)
    name = f"ampdiff-test-{bench.folder.parent.name}"
    job = win32job.CreateJobObject(None, name)
    # The venv's launcher would end the orphan as it exits.
    env = os.environ | {"__PYVENV_LAUNCHER__": sys.executable}
    command = [sys._base_executable, "-c", HOST, name, *AMPDIFF, "--json", "record", "--detach"]
    with subprocess.Popen(
        command, cwd=bench.folder, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as host:
        host.wait()
        host.stdin.write(b"go\n")
        host.stdin.flush()
        started = json.loads(host.stdout.readline())
    win32job.TerminateJobObject(job, 1)

    assert started["status"] == "ok", started
    # On a desktop it still leaves, as the desktop's child. Wine has none.
    is_warned = "may end when the host does" in json.dumps(started)
    assert goes_on(bench, started["data"]["session"]) != is_warned
