"""How often the floor, the periods and the edges of episodes are right, on devices that change their ways.

python benchmarks/episodes.py [--full] [--seed N] [--traces FOLDER] [--verbose]
"""

import argparse
import itertools
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from judge import between, from_samples, samples
from scipy import signal

from ampdiff.analysis.compare import compare
from ampdiff.analysis.explain import explain
from ampdiff.core.trace import MemoryTrace
from ampdiff.formats.capture import ReadOptions
from ampdiff.formats.catalog import open_capture

FLOOR_TOLERANCE = 0.1
PERIOD_TOLERANCE = 0.05
#: An edge is right within this share of the capture, or within one period of the slowest wake.
EDGE_TOLERANCE = 0.01


@dataclass
class Run:
    """A capture as it is built, with its truth."""

    rng: np.random.Generator
    rate_hz: float
    current_a: np.ndarray
    floor_a: float
    periods_s: list = field(default_factory=list)
    edges_s: list = field(default_factory=list)

    @classmethod
    def asleep(cls, rng, duration_s, floor_a, rate_hz=1000):
        return cls(rng, rate_hz, rng.normal(floor_a, floor_a / 5, round(duration_s * rate_hz)), floor_a)

    @property
    def duration_s(self):
        return len(self.current_a) / self.rate_hz

    def add(self, start_s, shape_a):
        under = self.current_a[round(start_s * self.rate_hz) :][: len(shape_a)]
        under += shape_a[: len(under)]

    def flat(self, length_s, level_a):
        return np.full(max(round(length_s * self.rate_hz), 1), level_a)

    def every(self, period_s, shape_a, start_s=0.0, end_s=None):
        self.periods_s.append(period_s)
        times_s = np.arange(start_s + self.rng.uniform(0, period_s), end_s or self.duration_s, period_s)
        times_s = np.abs(times_s + self.rng.normal(0, period_s / 200, len(times_s)))
        for time_s in times_s:
            self.add(time_s, shape_a * self.rng.normal(1, 0.02))
        return times_s

    def splice(self, real_a):
        """Sleep as a real device did, from a random place in its record and round again."""
        self.current_a = np.resize(np.roll(real_a, self.rng.integers(len(real_a))), len(self.current_a))
        self.floor_a = float(self.current_a.mean())


# Each device draws its design from `design`, and what differs between its runs from `luck`.


def connects(design, luck):
    """Advertises, is connected for a while, and advertises again."""
    period_s = between(design, 0.3, 2)
    run = Run.asleep(luck, period_s * design.uniform(40, 80), between(design, 1e-6, 1e-5), 4000)
    first_s, last_s = run.duration_s * np.array([design.uniform(0.2, 0.35), design.uniform(0.5, 0.7)])
    advert = run.flat(between(design, 2e-3, 5e-3), between(design, 3e-3, 8e-3))
    run.every(period_s, advert, 0, first_s)
    run.every(between(design, 0.015, 0.05), run.flat(2e-3, between(design, 3e-3, 6e-3)), first_s, last_s)
    run.every(period_s, advert, last_s)
    run.edges_s = [first_s, last_s]
    return run


def is_visited(design, luck):
    """Is connected three to five times, at no set time."""
    period_s = between(design, 0.3, 2)
    count = design.integers(3, 6)
    pauses_s = design.permutation(np.geomspace(12, 40, count + 1))
    edges_s = np.cumsum(np.insert(pauses_s, range(1, count + 1), design.uniform(6, 15, count)))
    run = Run.asleep(luck, edges_s[-1], between(design, 1e-6, 1e-5), 2000)
    advert = run.flat(between(design, 2e-3, 5e-3), between(design, 3e-3, 8e-3))
    event = run.flat(2e-3, between(design, 3e-3, 6e-3))
    interval_s = between(design, 0.015, 0.05)
    for number, span_s in enumerate(itertools.pairwise([0, *edges_s])):
        run.every(*((interval_s, event) if number % 2 else (period_s, advert)), *span_s)
    run.edges_s = list(edges_s[:-1])
    return run


def overlaps(design, luck):
    """A radio pulse that sometimes falls on a sensor's plateau."""
    period_s = between(design, 3, 9)
    run = Run.asleep(luck, period_s * design.uniform(12, 25), between(design, 1e-6, 1e-5))
    run.every(period_s, run.flat(period_s * between(design, 0.1, 0.3), between(design, 1e-4, 5e-4)))
    run.every(period_s * design.uniform(0.2, 0.45), run.flat(4e-3, between(design, 3e-3, 10e-3)))
    return run


def retries(design, luck):
    """One packet in twenty is sent three times."""
    period_s = between(design, 1, 5)
    run = Run.asleep(luck, period_s * design.uniform(40, 100), between(design, 2e-6, 5e-5), 500)
    length_s = period_s * between(design, 0.01, 0.04)
    level_a = between(design, 0.02, 0.1)
    for time_s in run.every(period_s, run.flat(length_s, level_a)):
        if luck.random() < 0.05:
            run.add(time_s + length_s, run.flat(2 * length_s, level_a))
    return run


def wanders(design, luck):
    """A floor that wanders by a tenth, and takes about half of the charge."""
    period_s = between(design, 1, 5)
    run = Run.asleep(luck, period_s * design.uniform(30, 60), between(design, 3e-6, 3e-5), 500)
    memory = 1 - 10 / len(run.current_a)
    count = len(run.current_a)
    course = signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], luck.normal(0, 0.1, 2 * count))[count:]
    wake = run.flat(0.01, run.floor_a * period_s / 0.01)
    run.current_a += run.floor_a * course
    run.floor_a = float(run.current_a.mean())
    run.every(period_s, wake)
    return run


def boots(design, luck):
    """Has no power at first, joins a network in two stages, and then reports."""
    period_s = between(design, 2, 10)
    run = Run.asleep(luck, period_s * design.uniform(25, 50), between(design, 5e-6, 1e-4), 200)
    on_s = run.duration_s * design.uniform(0.05, 0.2)
    join_s = run.duration_s * design.uniform(0.05, 0.12) * luck.normal(1, 0.05)
    unpowered = run.current_a[: round(on_s * run.rate_hz)]
    unpowered[:] = luck.normal(0, 1e-7, len(unpowered))
    run.add(on_s, run.flat(join_s, between(design, 2e-3, 8e-3)))
    run.add(on_s, run.flat(join_s / 3, between(design, 0.02, 0.08)))
    run.every(period_s, run.flat(between(design, 0.05, 0.2), between(design, 5e-3, 30e-3)), on_s + join_s)
    run.edges_s = [on_s, on_s + join_s]
    return run


def sleeps_deeper(design, luck):
    """Turns a peripheral off part way."""
    period_s = between(design, 0.5, 5)
    run = Run.asleep(luck, period_s * design.uniform(40, 80), between(design, 3e-6, 2e-5))
    step_s = run.duration_s * design.uniform(0.55, 0.8)
    run.add(0, run.flat(step_s, run.floor_a * between(design, 5, 200)))
    run.every(period_s, run.flat(between(design, 5e-3, 0.03), between(design, 8e-3, 20e-3)))
    run.edges_s = [step_s]
    return run


def spliced_from(folder):
    """Make a device of real wakes over real sleep, from the captures in a folder."""
    nights = [read(path, 100) for path in sorted(folder.glob("nightly/2025-1[01]*.gz"))[::8]]
    cycle = read(folder / "lpm01a-csv/wake-cycle.csv", 100)
    packet = read(folder / "ppk2-script-csv/lora-tx-run1.csv.gz", 100)
    wakes = [cycle[cycle > 1e-3], packet[packet > 0.03]]

    def spliced(design, luck):
        night = nights[design.integers(len(nights))]
        wake = wakes[design.integers(len(wakes))]
        period_s = len(wake) / 100 * between(design, 4, 40)
        run = Run.asleep(luck, max(period_s * design.uniform(15, 30), 120), 0, 100)
        run.splice(night[-10_000:])
        boot = night[: np.flatnonzero(night[:4000] > 3e-5)[-1]] if design.integers(2) else night[:0]
        # Its connection ends where the 40 µA between pagings does.
        boot = boot[: np.flatnonzero(signal.medfilt(boot, 101) > 2e-5)[-1]] if len(boot) else boot
        run.add(0, boot)
        run.every(period_s, wake, len(boot) / 100)
        run.edges_s = [len(boot) / 100] if len(boot) else []
        return run

    return spliced


DEVICES = (connects, is_visited, overlaps, retries, wanders, boots, sleeps_deeper)


def read(path, rate_hz):
    with open_capture(path, ReadOptions()) as capture:
        trace = MemoryTrace(capture.info, list(capture.blocks()))
    current_a = samples(trace).astype(float)
    each = round(len(current_a) / trace.duration_s / rate_hz)
    return current_a[: len(current_a) // each * each].reshape(-1, each).mean(axis=1)


def outcomes(run, found):
    periods_s = [activity.period_s for _, activity in found.every_activity if activity.period_s]
    edges_s = [episode.start_s for episode in found.episodes[1:]]
    slack_s = max(EDGE_TOLERANCE * run.duration_s, *run.periods_s)
    right = {
        "floor": abs(found.rest.value / run.floor_a - 1) < FLOOR_TOLERANCE,
        "periods": all(
            np.isclose(periods_s, true_s, rtol=PERIOD_TOLERANCE).any() for true_s in run.periods_s
        ),
        "edges": len(edges_s) == len(run.edges_s) and np.allclose(edges_s, run.edges_s, rtol=0, atol=slack_s),
    }
    return right | {"all three": all(right.values())}


def try_device(device, seed, number, verbose):
    key = [seed, number, *device.__name__.encode()]
    runs = [device(np.random.default_rng(key), np.random.default_rng([*key, each])) for each in (1, 2)]
    first, second = (explain(from_samples(run.current_a.astype(np.float32), run.rate_hz)) for run in runs)
    result = outcomes(runs[0], first) | {"false alarm": compare([first], [second]).is_real}
    if verbose and (result["false alarm"] or not result["all three"]):
        story = [(episode.role, round(episode.end_s, 1)) for episode in first.episodes]
        print(f"  {device.__name__} {number}: {result}; edges {np.round(runs[0].edges_s, 1)}, found {story}")
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="100 devices of each shape, not 10")
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--traces", type=Path, help="a folder of real captures to splice devices from")
    parser.add_argument("--verbose", action="store_true", help="print every miss")
    options = parser.parse_args()
    devices = list(DEVICES)
    if options.traces:
        devices.append(spliced_from(options.traces))
    counts = defaultdict(Counter)
    for device in devices:
        for number in range(100 if options.full else 10):
            result = try_device(device, options.seed, number, options.verbose)
            for row in (device.__name__, "all"):
                counts[row].update(["trials", *(name for name, happened in result.items() if happened)])
    print(f"| Device | {' | '.join(result)} |\n{'|---' * (len(result) + 1)}|")
    for row in (*(device.__name__ for device in devices), "all"):
        cells = (f"{counts[row][name]}/{counts[row]['trials']}" for name in result)
        print(f"| {row} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
