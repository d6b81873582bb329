"""How often a dearer wake is put down to the right stage, and how often an unchanged one is blamed.

python benchmarks/stages.py [--wakes N] [--seed N] [--verbose]
"""

import argparse
from collections import Counter, defaultdict
from dataclasses import dataclass, replace

import numpy as np

from ampdiff.analysis.compare import compare
from ampdiff.analysis.explain import explain
from ampdiff.core.blocks import Block
from ampdiff.core.meter import MeterInfo
from ampdiff.core.trace import MemoryTrace

RISE = 0.1
OCCURRENCES = 16
#: From a Bluetooth event to a LoRaWAN wake: its length, and the meter's rate.
SCALES = {"3 ms": (0.003, 100_000), "100 ms": (0.1, 10_000), "8 s": (8.0, 200)}
#: Neighbouring stages differ by this factor at least, before the change.
CONTRAST = 1.4


@dataclass(frozen=True)
class Wake:
    rate_hz: float
    lengths_s: np.ndarray
    levels_a: np.ndarray
    #: Standard deviations, as shares: of a sample, and of a stage's length from one wake to the next.
    noise: float
    jitter: float
    #: The overshoot after each step, as a share of it.
    ringing: float


def random_wake(rng, length_s, rate_hz):
    count = rng.integers(3, 11)
    shares = 0.03 + (1 - 0.03 * count) * rng.dirichlet(np.ones(count))
    levels_a = [10 ** rng.uniform(-3, -1)]
    while len(levels_a) < count:
        level_a = 10 ** rng.uniform(-3, -1)
        if abs(np.log(level_a / levels_a[-1])) >= np.log(CONTRAST):
            levels_a.append(level_a)
    flaws = rng.uniform(0.01, 0.1), rng.uniform(0.005, 0.04), rng.uniform(0.1, 0.4)
    return Wake(rate_hz, shares * length_s, np.array(levels_a), *flaws)


def dearer(wake, stage, figure):
    """Raise one stage's length or level so that the wake takes a tenth more."""
    charges = wake.lengths_s * wake.levels_a
    values = getattr(wake, figure).copy()
    values[stage] *= 1 + RISE * charges.sum() / charges[stage]
    return replace(wake, **{figure: values})


def one_wake(rng, wake):
    lengths = wake.lengths_s * wake.rate_hz * rng.normal(1, wake.jitter, len(wake.lengths_s))
    edges = rng.uniform() + np.append(0, np.cumsum(lengths))
    charge = np.append(0, np.cumsum(lengths * wake.levels_a))
    current_a = np.diff(np.interp(np.arange(np.ceil(edges[-1]) + 1), edges, charge))
    cycle = max(wake.lengths_s.sum() * wake.rate_hz / 150, 4)
    for edge, step_a in zip(edges, np.diff(wake.levels_a, prepend=0), strict=False):
        since = np.maximum(np.arange(len(current_a)) - edge, 0) / cycle
        current_a += wake.ringing * step_a * np.sin(2 * np.pi * since) * np.exp(-1.5 * since)
    return current_a * rng.normal(1, wake.noise, len(current_a))


def capture(rng, wake, period_s):
    period = round(period_s * wake.rate_hz)
    current_a = rng.normal(5e-6, 1e-6, period * OCCURRENCES + period // 2)
    for number in range(OCCURRENCES):
        samples = one_wake(rng, wake)
        first = period // 3 + number * period
        current_a[first : first + len(samples)] += samples
    current_a *= rng.normal(1, 0.005)
    block = Block(start_s=0.0, interval_s=1 / wake.rate_hz, current_a=current_a.astype(np.float32))
    info = MeterInfo(model="benchmark", quantities=("current_a",), rate_hz=wake.rate_hz)
    return MemoryTrace(info, [block])


def blamed(baseline, candidate):
    changes = [stage for wake in compare([baseline], [candidate]).wakes for stage in wake.changed]
    return sorted(changes, key=lambda stage: -abs(stage.change))


def is_that_stage(found, wake, stage):
    """It must lie mostly within the true stage, and hold most of the rise."""
    edges_s = np.append(0, np.cumsum(wake.lengths_s))
    if found.after is None:
        return False
    start_s = max(found.after.offset_s, edges_s[stage])
    end_s = min(found.after.offset_s + found.after.duration_s, edges_s[stage + 1])
    rise = RISE * (wake.lengths_s @ wake.levels_a) / (1 + RISE)
    return end_s - start_s > found.after.duration_s / 2 and 0.5 * rise < found.change < 1.5 * rise


def trial(seed, number, scale):
    rng = np.random.default_rng([seed, number])
    wake = random_wake(rng, *scale)
    stage = rng.integers(len(wake.levels_a))
    figure = ("lengths_s", "levels_a")[number % 2]
    changed = dearer(wake, stage, figure)
    period_s = max(4 * changed.lengths_s.sum(), 0.1)
    baseline, again, candidate = (explain(capture(rng, each, period_s)) for each in (wake, wake, changed))
    found = blamed(baseline, candidate)
    is_right = bool(found) and is_that_stage(found[0], changed, stage)
    return {
        "right stage": is_right,
        "and longer or higher": is_right and found[0].how == ("longer", "higher")[number % 2],
        "and no other": is_right and len(found) == 1,
        "unchanged blamed": bool(blamed(baseline, again)),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wakes", type=int, default=100, help="of each length")
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--verbose", action="store_true", help="name every miss")
    options = parser.parse_args()
    counts = defaultdict(Counter)
    for offset, (name, scale) in enumerate(SCALES.items()):
        for number in range(offset * options.wakes, (offset + 1) * options.wakes):
            result = trial(options.seed, number, scale)
            if options.verbose and (not result["right stage"] or result["unchanged blamed"]):
                print(f"  {name}, number {number}: {result}")
            for row in (name, "all"):
                counts[row].update(["trials", *(key for key, happened in result.items() if happened)])
    print(f"| Wake | {' | '.join(result)} |\n{'|---' * (len(result) + 1)}|")
    for row in (*SCALES, "all"):
        cells = (f"{counts[row][key]}/{counts[row]['trials']}" for key in result)
        print(f"| {row} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
