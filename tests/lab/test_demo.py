"""The demo, from an empty folder and an empty home."""

import os
import signal
import subprocess
import sys

import psutil
import pytest
from support.bench import AMPDIFF, answered, until
from support.firmware import interruptible


@pytest.fixture
def scratch(tmp_path, monkeypatch, program):
    """The demo's temporary folder goes in here."""
    program("git")
    (folder := tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder


def assert_nothing_is_left(scratch, home):
    def processes():
        return [
            each for each in psutil.process_iter(["cmdline"]) if str(scratch) in str(each.info["cmdline"])
        ]

    until(lambda: not processes())
    assert [*scratch.iterdir(), *home.iterdir()] == []


@pytest.mark.timeout(400)
def test_it_reads_judges_and_finds_the_planted_commit(bench, scratch, home):
    done = bench.run("demo", "--keep", "kept", timeout=380)
    assert done.returncode == 0, done.stderr
    text = " ".join(done.stdout.split())
    for expected in ("SIMULATED", "sensor (simulated)", "Worse on sensor", "in the sleep floor", "days lost"):
        assert expected in text
    assert "Retry a failed sensor read Changed files" in text
    assert "Changed files: src/sensor.c" in text
    assert [path.name for path in bench.folder.iterdir()] == ["kept"]
    assert "sleep floor" in (bench.folder / "kept/report.html").read_text(encoding="utf-8")
    assert_nothing_is_left(scratch, home)


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize(
    ("number", "moment"),
    [(signal.SIGINT, "*/.ampdiff/jobs/*/commands.log"), (signal.SIGTERM, "*/.ampdiff/audit.jsonl")],
)
def test_an_interrupted_demo_leaves_nothing(bench, scratch, home, number, moment):
    with subprocess.Popen([*AMPDIFF, "demo", "--json"], cwd=bench.folder, preexec_fn=interruptible) as demo:
        until(lambda: list(scratch.glob(moment)), 100)
        demo.send_signal(number)
    assert demo.returncode == 128 + number
    assert_nothing_is_left(scratch, home)


@pytest.mark.anyio
async def test_an_mcp_host_gets_the_same_bench(scratch, home):
    from mcp import Client, StdioServerParameters

    environment = {name: os.environ[name] for name in ("HOME", "USERPROFILE", "TMPDIR")}
    server = StdioServerParameters(command=AMPDIFF[0], args=[*AMPDIFF[1:], "mcp", "--demo"], env=environment)
    async with Client(server) as client:
        assert "bisect_power_regression" in {tool.name for tool in (await client.list_tools()).tools}
        assert "simulated" in (await answered(client, "list_meters"))["summary"]
        assert "Retry a failed sensor read" in (await answered(client, "get_recent_commits"))["summary"]
        assert (await answered(client, "set_device_mode", mode="silent"))["status"] == "ok"
    assert_nothing_is_left(scratch, home)
