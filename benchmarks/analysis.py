"""Time and memory to explain a long session at 100 kS/s, beside one plain pass over its samples.

python benchmarks/analysis.py [--full] [--hours N] [--project FOLDER]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from recorder import record

from ampdiff.analysis.anatomy import dissect
from ampdiff.analysis.explain import explain
from ampdiff.operations.dispatcher import Dispatcher
from ampdiff.project.context import model_caller
from ampdiff.project.project import Project


def command_line(folder, *arguments):
    """CPU seconds, peak megabytes and bytes of output of a whole `ampdiff` process."""
    with subprocess.Popen(
        [sys.executable, "-m", "ampdiff", "--json", *arguments], cwd=folder, stdout=subprocess.PIPE
    ) as child:
        output = child.stdout.read()
        usage = os.wait4(child.pid, 0)[2]
    assert json.loads(output)["status"] == "ok", output
    return (
        usage.ru_utime + usage.ru_stime,
        usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3),
        len(output),
    )


def plain_pass(stream):
    """CPU seconds to take the mean of the raw samples."""
    started = time.process_time()
    for block in stream.blocks():
        block.current_a.mean()
    return time.process_time() - started


def stages_cpu_s(stream):
    """CPU seconds to explain a stream, and then to find the stages of all its activities."""
    started = time.process_time()
    found = explain(stream)
    explained = time.process_time()
    for _, activity in found.every_activity:
        dissect(activity.profiles)
    return explained - started, time.process_time() - explained


def tool_calls(folder, seconds):
    """Wall time of each call that a model makes until the answer is whole."""
    dispatcher = Dispatcher(Project(folder / "ampdiff.toml"), model_caller("benchmark"))
    spent, pending = [], True
    while pending:
        started = time.monotonic()
        pending = (
            "pending" in dispatcher.call("analyze_power_session", {"session": "last", "end_s": seconds}).data
        )
        spent.append(time.monotonic() - started)
    return spent


def measure(folder):
    stream = Project(folder / "ampdiff.toml").store.sessions()[0].streams["main"]
    seconds = stream.duration_s // 360 * 360
    print("| Length | CPU | Peak memory | Answer | Target |\n|---|---|---|---|---|")
    for length_s in (seconds / 10, seconds):
        cpu_s, megabytes, size = command_line(folder, "analyze", "last", "--to", f"{length_s}s")
        target = f"{5 * max(length_s / 3600, 1):g} s, 500 MB, 2000 bytes"
        print(f"| {length_s / 3600:g} h | {cpu_s:.1f} s | {megabytes:.0f} MB | {size} bytes | {target} |")
    plain_s = plain_pass(stream.window(0, seconds / 10))
    print(f"\nA plain mean of the raw samples of {seconds / 36000:g} h: {plain_s:.1f} s")
    explain_s, stages_s = stages_cpu_s(stream.window(0, seconds))
    print(f"Stages add {stages_s:.2f} s to the analysis's {explain_s:.2f} s (target 1 s for an hour)")
    first, second = (command_line(folder, "analyze", "last")[0] for _ in range(2))
    print(f"The whole session: {first:.1f} s, and {second:.1f} s when asked again by a new process")
    calls = tool_calls(folder, seconds)
    print(f"Through the tool: {len(calls)} calls, the slowest {max(calls):.1f} s (target 3 s)")
    print(f"The same call again: {max(tool_calls(folder, seconds)):.2f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="ten hours, not twelve minutes")
    parser.add_argument("--hours", type=float, default=0.2, help="the length, without --full")
    parser.add_argument("--project", type=Path, help="use the newest session here instead of recording one")
    options = parser.parse_args()
    seconds = 36_000 if options.full else 3600 * options.hours
    if options.project:
        measure(options.project)
        return
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["HOME"] = scratch
        record(Path(scratch), seconds)
        measure(Path(scratch))


if __name__ == "__main__":
    main()
