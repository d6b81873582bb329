"""Analyzing a long and a short CSV, beside pyarrow and pandas, which only parse. `--full` adds a longer one."""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

ROWS = 10_000_000
#: About 3 MB.
FEW_ROWS = 140_000
ROUNDS = 5
#: A run of one second varies much more with what else the machine is doing.
SHORT_ROUNDS = 25
_PART = 1_000_000
_COMMANDS = {
    "pyarrow.csv.read_csv": ["-c", "import pyarrow.csv, sys; pyarrow.csv.read_csv(sys.argv[1])"],
    "pandas.read_csv": ["-c", "import pandas, sys; pandas.read_csv(sys.argv[1])"],
    "ampdiff analyze": ["-m", "ampdiff", "analyze"],
}


def write_csv(path: Path, rows: int) -> None:
    """As Nordic's app exports it: a sleep floor, wakes, and digital lines, at 100 kS/s."""
    rng = np.random.default_rng(1)
    with path.open("wb") as file:
        file.write(b"Timestamp(ms),Current(uA),D0-D7\n")
        for first in range(0, rows, _PART):
            index = np.arange(first, min(first + _PART, rows))
            awake = index % 25_000 < 400
            current = np.where(
                awake, rng.normal(8000, 300, len(index)), rng.normal(5, 0.5, len(index))
            ).round(3)
            lines = pa.array(["00000000", "10000000"]).take(pa.array(awake.astype(np.int8)))
            table = pa.table({"t": index / 100, "i": current, "d": lines})
            pyarrow.csv.write_csv(
                table, file, pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
            )


def measure(command: list[str], home: Path) -> tuple[float, float, float]:
    """CPU seconds, wall seconds and peak megabytes of a whole process."""
    # A child starts from its parent's peak, so a small process in between does the measuring.
    launcher = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "used = resource.getrusage(resource.RUSAGE_CHILDREN);"
        "print(used.ru_utime + used.ru_stime, used.ru_maxrss)"
    )
    began = time.perf_counter()
    printed = subprocess.check_output(
        [sys.executable, "-c", launcher, *command], cwd=home, env=os.environ | {"HOME": str(home)}
    )
    cpu_s, peak = map(float, printed.split())
    return cpu_s, time.perf_counter() - began, peak / (1e6 if sys.platform == "darwin" else 1e3)


def compare(path: Path, rows: int, names: list[str], rounds: int) -> None:
    """Print the medians of rounds in which the commands take turns, so that all meet the same load."""
    write_csv(path, rows)
    runs: dict[str, list[tuple[float, float, float]]] = {name: [] for name in names}
    for _ in range(rounds):
        shutil.rmtree(path.parent / ".ampdiff" / "files", ignore_errors=True)
        for name in names:
            runs[name].append(measure([sys.executable, *_COMMANDS[name], str(path)], path.parent))
    medians = {name: list(map(statistics.median, zip(*found, strict=True))) for name, found in runs.items()}
    own_cpu_s, own_wall_s, _ = medians["ampdiff analyze"]
    print(f"{rows:,} rows, {path.stat().st_size / 1e6:.0f} MB, load {os.getloadavg()[0]:.1f}")
    for name, (cpu_s, wall_s, peak_mb) in medians.items():
        figures = f"{cpu_s:6.2f} s CPU {wall_s:6.2f} s wall {peak_mb:5.0f} MB"
        ratios = f"{own_cpu_s / cpu_s:.2f} times its CPU time, {own_wall_s / wall_s:.2f} times its wall time"
        print(f"  {name:21}{figures}   ampdiff takes {ratios}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true")
    full = parser.parse_args().full
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "capture.csv"
        compare(path, FEW_ROWS, ["pandas.read_csv", "ampdiff analyze"], SHORT_ROUNDS)
        compare(path, ROWS, list(_COMMANDS), ROUNDS)
        if full:
            compare(path, 10 * ROWS, ["ampdiff analyze"], 1)
    print(
        "Targets: 1.5 times pandas for the short file; 4 times pyarrow and 400 MB for the long one; flat memory."
    )


if __name__ == "__main__":
    main()
