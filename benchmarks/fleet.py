"""A day of many simulated meters: the real sync into Debian's clickhouse-server, then the questions.

python benchmarks/fleet.py [--full]
"""

import argparse
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.answers import ask, sync
from support.clickhouse import ClickHouse
from support.stored import store

from ampdiff.drivers.sim import Board, Wake, simulate
from ampdiff.project.consent import trust_written
from ampdiff.project.project import Project

DAY_S = 86400
COMMIT = "ab" * 20
#: Every this many boards, one leaks.
LEAKY_EVERY = 25


def record_day(project, count):
    """Returns each board's true mean, from its stored samples."""
    means, started_at = {}, time.time() - DAY_S
    for number, factor in enumerate(np.random.default_rng(0).lognormal(0, 0.03, count)):
        floor_a = 50e-6 * factor * (3 if number % LEAKY_EVERY == 7 else 1)
        board = Board(
            sleep_current_a=floor_a, wakes=[Wake(period_s=60, duration_s=4, current_a=5e-3 * factor)]
        )
        known = {"board": f"SN-{number:03}", "batch": "B1", "commit": COMMIT}
        trace = simulate(board, DAY_S, rate_hz=1, seed=number)
        session = store(project, None, trace, provenance=known, started_at=started_at)
        means[known["board"]] = session.streams["main"].stats("current_a").mean
    return means


def timed(work, server):
    """The outcome, the wall time, and the CPU time of this process and of the server."""

    def clocks():
        return np.array([time.perf_counter(), time.process_time(), sum(server.cpu_times()[:2])])

    before = clocks()
    return work(), *(clocks() - before)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="300 meters instead of 30")
    count = 300 if parser.parse_args().full else 30
    program = shutil.which("clickhouse-server", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    if program is None:
        sys.exit("This benchmark needs clickhouse-server.")
    with (
        tempfile.TemporaryDirectory() as scratch,
        ClickHouse(lambda name: program, Path(scratch)) as database,
    ):
        (config := Path(scratch) / "ampdiff.toml").write_text(f'[fleet]\nurl = "{database.url}"\n', "utf-8")
        trust_written(config)
        project, server = Project(config), psutil.Process(database.process.pid)
        means = record_day(project, count)
        shipped, wall_s, own_s, server_s = timed(lambda: sync(project), server)
        rows = shipped.data["seconds"]
        print(
            f"sync of {count} meters: {rows:,} rows in {wall_s:.1f} s; CPU {own_s:.1f} s, server {server_s:.1f} s"
        )
        print(f"  {1000 * own_s / count:.0f} ms of the bench's CPU for a meter's day")
        (stored,) = database.rows(
            "SELECT sum(bytes_on_disk) AS size FROM system.parts WHERE active", "system"
        )
        print(f"  {int(stored['size']) / rows:.1f} bytes a row on the server")
        print(f"sync with nothing new: {timed(lambda: sync(project), server)[1]:.2f} s")
        ask_questions(project, database, server, means)


def ask_questions(project, database, server, means):
    over_seconds = "SELECT stream, sum(charge_c) / sum(current_s) FROM seconds FINAL GROUP BY stream"
    questions = {
        "ranking (target 2 s)": lambda: ask(project, window_s=2 * DAY_S, limit=len(means)),
        "outliers": lambda: ask(project, "outliers", batch="B1", limit=2 * len(means)),
        "commit": lambda: ask(project, "commit", commit=COMMIT),
        "the same ranking from the table of seconds": lambda: database.run(over_seconds, "ampdiff"),
    }
    answers = {}
    for name, question in questions.items():
        answers[name], wall_s, own_s, server_s = timed(question, server)
        print(f"{name}: {wall_s:.2f} s; CPU {own_s + server_s:.2f} s")
    ranked = answers["ranking (target 2 s)"].data["boards"]
    error = max(abs(row["mean_current_a"] / means[row["board"]] - 1) for row in ranked)
    print(f"{len(ranked)} boards ranked; worst error against the samples {error:.1e}")
    leaky = {board for number, board in enumerate(means) if number % LEAKY_EVERY == 7}
    flagged = {row["board"] for row in answers["outliers"].data["outliers"]}
    print(
        f"leaky boards found: {len(flagged & leaky)} of {len(leaky)}; others flagged: {len(flagged - leaky)}"
    )


if __name__ == "__main__":
    main()
