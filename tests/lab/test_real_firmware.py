"""The tutorial, with its real compiler and an emulated chip: each planted bug is named, and its commit found."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.bench import Workbench, until
from support.firmware import inline_jobs

EXAMPLE = Path(__file__).parents[2] / "examples/avr-logger"


def run(folder, *command):
    done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


@pytest.fixture
def logger(bench, program, tmp_path):
    """The example's repository, with its board running. `bench` ends the recorder afterwards."""
    if sys.platform != "linux":
        pytest.skip("the example's board is written for Linux")
    for name in ("git", "make", "cc", "avr-gcc"):
        program(name)
    for compiler, header in (("avr-gcc", "util/delay.h"), ("cc", "simavr/sim_avr.h"), ("cc", "libelf.h")):
        found = subprocess.run(
            [compiler, "-E", "-include", header, "-x", "c", os.devnull], capture_output=True
        )
        if found.returncode:
            stop = pytest.fail if os.environ.get("AMPDIFF_TEST_NO_SKIP") else pytest.skip
            stop(f"{header} is not installed")
    folder = tmp_path / "logger"
    run(tmp_path, EXAMPLE / "create.sh", folder)
    run(folder, "make", "bench/run/board")
    command = ["bench/run/board", "bench/run/flash.elf", "bench/run/meter"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as board:
        try:
            until((folder / "bench/run/meter").exists)
            yield Workbench(folder)
        finally:
            board.kill()


def result(logger, tool, **arguments):
    with inline_jobs():
        job = logger.ok(tool, **arguments)["job"]
    answer = logger.call("get_job", job=job)
    assert answer["data"]["state"] == "done", answer
    return answer["data"]["result"], answer["summary"]


def check(logger, release):
    run(logger.folder, "git", "checkout", "--quiet", release)
    return result(logger, "measure_power_change")


def blamed(logger, good, bad):
    found, summary = result(logger, "bisect_power_regression", good=good, bad=bad)
    assert found["outcome"] == "commit", summary
    return run(logger.folder, "git", "log", "-1", "--format=%s", found["first_bad_commit"])


@pytest.mark.timeout(400)
def test_check_names_the_floor_and_the_stage_and_bisect_finds_each_commit(logger):
    first, _ = check(logger, "v1.0")
    assert first["sleep_current_a"] == pytest.approx(4e-6, rel=0.05)

    leaking, summary = check(logger, "v1.1")
    assert (leaking["passed"], leaking["against_baseline"]["cause"]) == (False, "sleep_floor"), summary
    assert leaking["sleep_current_a"] == pytest.approx(94e-6, rel=0.05)

    waiting, summary = check(logger, "v1.2")
    stage = waiting["against_baseline"]["stages"][0]
    lengths_s = [stage[side]["duration_s"] for side in ("baseline", "candidate")]
    # The sensor's warm-up, as main.c has it. Lines are timed on arrival, so a busy machine blurs them.
    assert lengths_s == pytest.approx([0.030, 0.120], rel=0.3), summary
    assert "stage, at the start of the wake, lasts" in summary

    assert blamed(logger, "v1.0", "v1.1") == "Retry a reading that is out of range"
    assert blamed(logger, "v1.1", "v1.2") == "Give the sensor longer to settle"
