"""The real recorder at 100 kS/s on a fast clock: its memory, its bytes a sample, and queries of what it wrote."""

import argparse
import os
import resource
import sys
import tempfile
import threading
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from ampdiff.core.meter import MeterInfo
from ampdiff.drivers.base import Driver
from ampdiff.drivers.sim import Board, Simulation
from ampdiff.project.project import Project
from ampdiff.recorder.control import Control
from ampdiff.recorder.recorder import Recorder
from ampdiff.store.sessions import Manifest, Rail

RATE_HZ = 100_000
STEP_S = 0.5


def peak_mb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


class FastMeter(Driver):
    """Moves the process's clocks on by one block whenever the recorder has dealt with the last."""

    def __init__(self):
        self.info = MeterInfo(model="fast clock", quantities=("current_a",), rate_hz=RATE_HZ, simulated=True)
        board = Simulation(Board(), rate_hz=RATE_HZ)
        self.loop = [replace(board.take(int(RATE_HZ * STEP_S)), voltage_v=None) for _ in range(44)]
        self.now_s, self.next_turn, self.peaks = 0.0, threading.Semaphore(0), {}

    def open(self):
        pass

    def close(self):
        pass

    def read(self, timeout_s):
        if not self.next_turn.acquire(timeout=timeout_s):
            return None
        block = replace(self.loop[round(self.now_s / STEP_S) % len(self.loop)], start_s=self.now_s)
        self.now_s += STEP_S
        if self.now_s % 360 == 0:
            self.peaks[self.now_s] = peak_mb()
        return block


def record(folder, seconds):
    """Log a session through the recorder's own loop. Returns it, with peak memory by time."""
    (folder / "ampdiff.toml").write_text('[meters.main]\ndriver = "sim"\nvoltage_v = 3.3\n', encoding="utf-8")
    project = Project(folder / "ampdiff.toml")
    meter, driver = project.config.meters["main"], FastMeter()
    driver.silence_s = float("inf")
    vars(meter)["driver"] = driver
    session = project.store.create(Manifest(rails=[Rail(name="main", driver="sim")], started_at=time.time()))
    real_clocks, wall = (time.monotonic, time.time), time.time()
    time.monotonic, time.time = lambda: driver.now_s, lambda: wall + driver.now_s
    control, shutdown = Control(meter.device), threading.Event()
    control.lock()

    def between_ticks(timeout):
        if session.id not in recorder._sessions and driver.now_s > seconds:
            shutdown.set()
        driver.next_turn.release()
        recorder._source._events.get()()

    recorder = Recorder(meter, control, shutdown, tick_s=0)
    shutdown.wait = between_ticks
    arguments = {"session": session.id, "folder": str(session.folder / "main"), "keep_samples": True}
    control.send("start", arguments | {"duration_s": seconds}, 60)
    try:
        recorder.run()
    finally:
        time.monotonic, time.time = real_clocks
    return project.store.get(session.id), driver.peaks


def query_ms(session, windows=100):
    """Statistics with percentiles of random windows within the first hour, opening the session each time."""
    rng, spent = np.random.default_rng(0), []
    for _ in range(windows):
        start_s, end_s = np.sort(rng.uniform(0, min(session.duration_s, 3600), 2))
        began = time.perf_counter()
        stats = type(session)(session.folder).streams["main"].window(start_s, end_s).stats("current_a")
        stats.percentile(99)
        spent.append((time.perf_counter() - began) * 1000)
        assert abs(stats.samples - (end_s - start_s) * RATE_HZ) <= 2
    return np.median(spent), max(spent)


def scan_ms(session):
    """The peer: pyarrow's mean over the same Parquet files."""
    import pyarrow.compute as pc
    import pyarrow.parquet as pq

    began, rows = time.perf_counter(), 0
    for path in sorted(session.folder.glob("main/*.parquet")):
        if rows < 1200 * RATE_HZ:  # the mean length of a random window of an hour
            column = pq.read_table(path, columns=["current_a"])["current_a"]
            pc.mean(column)
            rows += len(column)
    return (time.perf_counter() - began) * 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="ten hours in place of one")
    parser.add_argument("--keep", type=Path, help="leave the project in this folder")
    options = parser.parse_args()
    hours = 10 if options.full else 1
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["HOME"] = scratch
        folder = options.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        session, peaks = record(folder, hours * 3600)
        samples = session.streams["main"].stats("current_a").samples
        size = sum(path.stat().st_size for path in session.folder.rglob("*") if path.is_file())
        print(f"{samples:,} samples, {session.state}, coverage {session.streams['main'].coverage:.4f}")
        print(f"CPU: {time.process_time() / (hours * 3600):.2%} of a core in real time")
        first, last = peaks[hours * 360], peaks[hours * 3600]
        print(
            f"Peak memory: {first:.0f} MB at {hours / 10:g} h, {last:.0f} MB at {hours} h (target: flat, under 250)"
        )
        print(
            f"On disk: {size / samples:.2f} bytes a sample, summaries included (target: 1.5; raw float32: 4)"
        )
        (median, worst), peer = query_ms(session), scan_ms(session)
        print(f"Window statistics: median {median:.0f} ms, worst {worst:.0f} ms (target: 100)")
        print(f"A pyarrow scan of an average window: {peer:.0f} ms, {peer / median:.0f} times our median")


if __name__ == "__main__":
    main()
