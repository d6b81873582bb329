"""How often the comparison is wrong, on devices whose truth is known, beside a per-sample t-test.

python benchmarks/judge.py [--full] [--devices N] [--seed N] [--traces FOLDER] [--verbose]
"""

import argparse
import itertools
import math
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import signal, stats

from ampdiff.analysis.compare import compare
from ampdiff.analysis.explain import explain
from ampdiff.core.blocks import Block
from ampdiff.core.meter import MeterInfo
from ampdiff.core.trace import MemoryTrace
from ampdiff.drivers.sim import Board, Wake, simulate
from ampdiff.findings.comparing import as_difference
from ampdiff.text.reply import summary_of

CAUSES = ("sleep_floor", "wake_rate", "wake_charge", "new_activity")


@dataclass(frozen=True)
class Device:
    board: Board
    rate_hz: float
    cycle_s: float
    #: The meter reads an instant, instead of averaging between samples.
    instant: bool = False


def between(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def wake(rng, period_s, duty, current_a, **changes):
    drawn = {"jitter": between(rng, 0.001, 0.03), "spread": between(rng, 0.005, 0.05)}
    drawn["offset_s"] = rng.uniform(0, period_s)
    return Wake(period_s=period_s, duration_s=duty * period_s, current_a=current_a, **drawn | changes)


def board(rng, floor_a, wakes, **changes):
    drawn = {"noise_a": floor_a * between(rng, 0.01, 0.3), "hum_a": floor_a * rng.choice([0, 0.1, 0.5])}
    fixed = {"resolution_a": 0, "run_spread": 0.005, "drift": 0.001}
    return Board(sleep_current_a=floor_a, wakes=wakes, **fixed | drawn | changes)


def beacon(rng):
    period_s = between(rng, 0.1, 1)
    radio = wake(rng, period_s, between(rng, 1e-3, 5e-3) / period_s, between(rng, 4e-3, 15e-3))
    rate_hz = 100_000 if period_s < 0.3 else 10_000
    return Device(board(rng, between(rng, 1e-6, 2e-5), [radio]), rate_hz, period_s)


def sensor(rng):
    period_s = between(rng, 0.5, 10)
    work = wake(rng, period_s, between(rng, 0.005, 0.3), between(rng, 2e-3, 80e-3))
    return Device(board(rng, between(rng, 5e-6, 1e-3), [work]), between(rng, 100, 2000), period_s)


def tag(rng):
    """Refresh pulses in the floor, a radio burst, small spikes, and plateaus that take most of the charge."""
    period_s = between(rng, 5, 9)
    wakes = [
        wake(rng, period_s, 1 / period_s, 0.3e-3),
        wake(rng, 4.0, 0.003 / 4, 10e-3),
        wake(rng, 1.0, 0.001, 1e-3),
        wake(rng, 0.047, 0.04, 10e-6, jitter=0.1),
    ]
    return Device(board(rng, 1.6e-6, wakes), 1000, period_s)


def humming(rng):
    """Hum as large as the floor, under a long wake in several steps."""
    period_s = between(rng, 4, 20)
    first = wake(rng, period_s, between(rng, 0.1, 0.4), 12e-3)
    send = first.model_copy(update={"duration_s": first.duration_s / 5, "current_a": 90e-3})
    return Device(board(rng, 0.8e-3, [first, send], hum_a=0.8e-3), 500, period_s)


def polled(rng):
    period_s = between(rng, 5, 30)
    work = wake(rng, period_s, between(rng, 0.2, 0.5), between(rng, 0.05, 0.3))
    quiet = board(rng, between(rng, 0.02, 0.25), [work], noise_a=1e-3, hum_a=0, resolution_a=1e-4)
    return Device(quiet, 5, period_s, instant=bool(rng.integers(2)))


def steady(rng):
    return Device(board(rng, 0.245, [], noise_a=between(rng, 5e-4, 5e-3), hum_a=0, resolution_a=1e-4), 5, 1.0)


def booting(rng):
    device = sensor(rng)
    boot = {
        "startup_s": device.cycle_s * between(rng, 0.3, 2),
        "startup_current_a": between(rng, 5e-3, 50e-3),
    }
    return Device(device.board.changed(**boot), device.rate_hz, device.cycle_s)


def connected(rng):
    """Radio events closer together than the outline's bins."""
    period_s = between(rng, 0.0075, 0.06)
    radio = wake(rng, period_s, between(rng, 0.5e-3, 2e-3) / period_s, between(rng, 3e-3, 8e-3))
    return Device(board(rng, between(rng, 2e-6, 5e-4), [radio]), between(rng, 20_000, 100_000), period_s)


def lorawan(rng):
    """A packet, then two receive windows."""
    period_s = between(rng, 8, 30)
    send = wake(rng, period_s, between(rng, 0.05, 0.4) / period_s, between(rng, 30e-3, 120e-3))
    listen = {"duration_s": between(rng, 0.02, 0.15), "current_a": 11e-3}
    windows = [
        send.model_copy(update=listen | {"offset_s": send.offset_s + delay_s}) for delay_s in (1.4, 2.4)
    ]
    return Device(board(rng, between(rng, 2e-6, 2e-4), [send, *windows]), 500, period_s)


def wifi(rng):
    """An upload now and then, beacons all the time, and stray traffic."""
    period_s = between(rng, 2, 6)
    upload = wake(rng, period_s, between(rng, 0.05, 0.15), 0.12)
    beacons = wake(rng, 0.3072, 0.01, 0.08)
    traffic = wake(rng, 2.0, 0.003, 0.1, random=True, spread=0.3)
    return Device(board(rng, 1e-3, [upload, beacons, traffic]), 2000, period_s)


def tracker(rng):
    """Awake most of the time."""
    period_s = between(rng, 2, 20)
    fix = wake(rng, period_s, rng.uniform(0.5, 0.75), 25e-3, jitter=0.002, spread=0.01)
    return Device(board(rng, between(rng, 1e-4, 5e-3), [fix]), between(rng, 20, 500), period_s)


def logger(rng):
    """A reading often, and a flash write after every few."""
    period_s = between(rng, 1, 5)
    write = wake(rng, period_s, between(rng, 0.01, 0.05), between(rng, 8e-3, 25e-3))
    reading = wake(rng, period_s / rng.integers(3, 9), between(rng, 0.01, 0.04), between(rng, 1e-3, 3e-3))
    return Device(board(rng, between(rng, 5e-6, 1e-4), [write, reading]), between(rng, 1000, 5000), period_s)


def mesh(rng):
    """Three unrelated periods, over a high floor."""
    period_s = between(rng, 0.5, 2)
    wakes = [
        wake(rng, period_s * share, between(rng, 0.01, 0.04), between(rng, *current_a))
        for share, current_a in ((1, (30e-3, 60e-3)), (0.37, (6e-3, 12e-3)), (0.71, (1e-3, 3e-3)))
    ]
    return Device(board(rng, between(rng, 1e-4, 1e-3), wakes), 4000, period_s)


def modem(rng):
    """A long attach at power-on; then a connection with a burst at its head, at a jittery time."""
    period_s = between(rng, 20, 60)
    connection = wake(rng, period_s, between(rng, 0.05, 0.2), 30e-3, jitter=between(rng, 0.02, 0.08))
    burst = connection.model_copy(update={"duration_s": connection.duration_s / 8, "current_a": 0.2})
    attach = {"startup_s": between(rng, 10, 40), "startup_current_a": 60e-3}
    return Device(board(rng, between(rng, 3e-6, 3e-5), [connection, burst], **attach), 50, period_s)


def plug(rng):
    """A heater or compressor, seen a few times a second by a coarse meter."""
    period_s = between(rng, 60, 300)
    heater = wake(rng, period_s, between(rng, 0.1, 0.5), between(rng, 0.3, 3))
    idle = board(rng, between(rng, 0.05, 0.2), [heater], noise_a=2e-3, hum_a=0, resolution_a=1e-3)
    return Device(idle, between(rng, 5, 10), period_s, instant=True)


def glimpsed(rng, samples=(1, 10)):
    """A meter that reads an instant and gets only a few samples of each wake, perhaps in step with them."""
    rate_hz, duty = rng.choice([5, 10, 20, 50, 100, 200, 1000]), between(rng, 0.005, 0.2)
    period_s = between(rng, *samples) / rate_hz / duty
    timing = {}
    if rng.integers(2):
        period_s, timing = float(f"{period_s:.2g}"), {"jitter": rng.choice([0, 0.002])}
    work = wake(rng, period_s, duty, between(rng, 3e-3, 0.1), **timing)
    floor_a = duty * work.current_a * between(rng, 0.02, 2)
    return Device(board(rng, floor_a, [work], hum_a=0), float(rate_hz), period_s, instant=True)


def missed(rng):
    """The same, with wakes shorter than a sample."""
    return glimpsed(rng, samples=(0.3, 1))


FIRST_SHAPES = (beacon, sensor, tag, humming, polled, steady, booting, connected, lorawan, wifi, tracker)
MORE_SHAPES = (logger, mesh, modem, plug)
UNDERSAMPLED = (glimpsed, missed)


def worsened(rng, device, cause, by):
    """The device with its average raised by the fraction `by`, through one cause."""
    old = device.board
    extra_a = by * old.mean_current_a
    if cause in ("sleep_floor", "level"):
        new = old.changed(sleep_current_a=old.sleep_current_a + extra_a)
    elif cause == "new_activity":
        period_s = device.cycle_s * between(rng, 0.6, 1.7)
        duty = min(max(between(rng, 0.002, 0.02), 3 / device.rate_hz / period_s), 0.5)
        new = old.changed(wakes=[*old.wakes, wake(rng, period_s, duty, extra_a / duty)])
    else:
        main = [each for each in old.wakes if each.period_s == old.wakes[0].period_s]
        factor = 1 + extra_a / sum(each.charge_c / each.period_s for each in main)
        field = "period_s" if cause == "wake_rate" else rng.choice(["duration_s", "current_a"])
        factor = 1 / factor if cause == "wake_rate" else factor
        factor = (
            min(factor, 0.92 * main[0].period_s / main[0].duration_s) if field == "duration_s" else factor
        )
        factor = max(factor, main[0].duration_s / main[0].period_s / 0.92) if field == "period_s" else factor
        changed = [each.model_copy(update={field: getattr(each, field) * factor}) for each in main]
        new = old.changed(wakes=[*changed, *(each for each in old.wakes if each not in main)])
    return Device(new, device.rate_hz, device.cycle_s, device.instant)


def run(rng, device):
    """20 to 40 cycles, from a random phase."""
    finer = 20 if device.instant else 1
    duration_s = device.board.startup_s + device.cycle_s * rng.uniform(20, 40)
    timing = {"seed": int(rng.integers(2**31)), "start_s": rng.uniform(0, 5000)}
    trace = simulate(device.board, duration_s, rate_hz=device.rate_hz * finer, voltage_v=None, **timing)
    if not device.instant:
        return trace
    return from_samples(samples(trace)[::finer], device.rate_hz)


def from_samples(current_a, rate_hz):
    info = MeterInfo(model="log", quantities=("current_a",), rate_hz=rate_hz)
    return MemoryTrace(info, [Block(start_s=0.0, interval_s=1 / rate_hz, current_a=current_a)])


def samples(trace):
    return np.concatenate([block.current_a for block in trace.blocks()])


def linux_board(rng):
    """Makes short logs at 200 S/s: correlated noise, stray bursts and perhaps a staged workload, 0.5% apart."""
    level_a, noise, memory = between(rng, 0.3, 0.9), between(rng, 0.01, 0.05), rng.uniform(0, 0.7)
    count, stages = between(rng, 20, 800), rng.normal(0, rng.choice([0, 0.03]), 4)

    def log(gain):
        length = int(np.clip(count * rng.uniform(0.9, 1.1), 20, 800))
        wander = signal.lfilter([math.sqrt(1 - memory**2)], [1, -memory], rng.normal(0, noise, length + 50))[
            50:
        ]
        bursts = np.convolve(rng.random(length) < 0.005, np.full(3, 4 * noise), "same")
        current_a = (
            level_a
            * gain
            * rng.normal(1, 0.005)
            * (1 + stages[np.arange(length) * 4 // length] + wander + bursts)
        )
        return from_samples(np.round(current_a, 4), 200)

    return log


class Tally:
    def __init__(self, verbose):
        self.counts, self.verbose = defaultdict(Counter), verbose

    def judge(self, case, shape, baseline, candidate, cause=None):
        found = compare([explain(trace) for trace in baseline], [explain(trace) for trace in candidate])
        before, after = (
            np.concatenate([samples(t) for t in side]).astype(float) for side in (baseline, candidate)
        )
        test = stats.ttest_ind(after, before, equal_var=False)
        outcome = {
            "trials": True,
            "alarm": found.is_real,
            "same": found.verdict == "same",
            "worse": found.verdict == "worse",
            "better": found.verdict == "better",
            "cause": found.cause == cause,
            "t alarm": test.pvalue < 0.05,
            "t worse": test.pvalue < 0.05 and test.statistic > 0,
        }
        for key in (case, (case, shape), (case, cause)):
            self.counts[key].update(name for name, happened in outcome.items() if happened)
        if self.verbose and (found.cause != cause if cause else found.verdict != "same"):
            print(f"  {case}, {shape}, {cause}: {summary_of(as_difference(found))}")

    def rate(self, key, outcome):
        counts = self.counts[key]
        hits, trials = counts[outcome], counts["trials"]
        return f"{100 * hits / trials:.1f}% ({hits}/{trials})" if trials else "-"


def try_devices(tally, shapes, seed, number):
    for shape in shapes:
        rng = np.random.default_rng([seed, number, *shape.__name__.encode()])
        device, name = shape(rng), shape.__name__
        first = run(rng, device)
        tally.judge("one", name, [first], [run(rng, device)])
        cause = CAUSES[number % 4] if device.board.wakes else "level"
        tally.judge("5%", name, [first], [run(rng, worsened(rng, device, cause, 0.05))], cause)
        more = worsened(rng, device, cause, between(rng, 0.05, 0.5))
        tally.judge("5-50%", name, [first], [run(rng, more)], cause)
        if number % 3 == 0:
            tally.judge("five", name, *([run(rng, device) for _ in range(5)] for _ in range(2)))


def try_logs(tally, seed, numbers):
    for number in numbers:
        log = linux_board(np.random.default_rng([seed, number]))
        tally.judge("logs", "linux", [log(1)], [log(1)])
        tally.judge("logs 5%", "linux", [log(1)], [log(1.05)], "level")


def try_lora(tally, folder):
    files = sorted(folder.glob("**/lora-tx-run*.csv.gz"))
    runs = [
        from_samples(np.loadtxt(path, delimiter=",", skiprows=1, usecols=2) * 1e-6, 100_000) for path in files
    ]
    for first, second in itertools.combinations(runs, 2):
        tally.judge("lora", "lora", [first], [second])


def report(tally, shapes):
    rows = [
        ("Same firmware, one run a side: false alarms", "one", "alarm", "at most 2%", "t alarm"),
        ("Same firmware, one run a side: `same`", "one", "same", "at least 80%", None),
        ("Same firmware, five runs a side: false alarms", "five", "alarm", "at most 1%", "t alarm"),
        ("Up 5 to 50%: `worse`", "5-50%", "worse", "at least 95%", "t worse"),
        ("Up 5 to 50%: the right cause", "5-50%", "cause", "at least 90%", None),
        ("Up exactly 5%: `worse`", "5%", "worse", "at least 95%", "t worse"),
        ("Up exactly 5%: the right cause", "5%", "cause", "at least 90%", None),
        ("Up 5 to 50%: wrongly `same`", "5-50%", "same", "", None),
        ("Up 5 to 50%: wrongly `better`", "5-50%", "better", "", None),
        ("Up exactly 5%: wrongly `same`", "5%", "same", "", None),
        ("Up exactly 5%: wrongly `better`", "5%", "better", "", None),
        ("Short noisy logs: false alarms", "logs", "alarm", "at most 5%", "t alarm"),
        ("Short noisy logs, up 5%: `worse`", "logs 5%", "worse", "at least 85%", "t worse"),
        ("Five real LoRa runs, pairwise: false alarms", "lora", "alarm", "none", "t alarm"),
    ]
    print("\n| Case | ampdiff | Target | Per-sample t-test |\n|---|---|---|---|")
    for title, case, outcome, target, peer in rows:
        if tally.counts[case]["trials"]:
            theirs = tally.rate(case, peer) if peer else ""
            print(f"| {title} | {tally.rate(case, outcome)} | {target} | {theirs} |")
    print(
        "\n| Device or cause | Alarms | `same` | Alarms, 5 runs | 5-50%: `worse` | cause | 5%: `worse` | cause |"
    )
    print("|---" * 8 + "|")
    for name in (*(shape.__name__ for shape in shapes), *CAUSES):
        rates = (tally.rate((case, name), outcome) for _, case, outcome, *_ in rows[:7])
        print(f"| {name} | {' | '.join(rates)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="100 devices of each shape, not 3")
    parser.add_argument("--devices", type=int, default=3, help="how many of each shape, without --full")
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--traces", type=Path, help="a folder that holds lora-tx-run*.csv.gz")
    parser.add_argument("--verbose", action="store_true", help="print every miss")
    options = parser.parse_args()
    tally, others, sparse = (Tally(options.verbose) for _ in range(3))
    if options.traces:
        try_lora(tally, options.traces)
    # An interrupted run reports what it has.
    with suppress(KeyboardInterrupt):
        for number in range(100 if options.full else options.devices):
            try_devices(others, MORE_SHAPES, options.seed, number)
            try_devices(tally, FIRST_SHAPES, options.seed, number)
            for each in range(4 * number, 4 * number + 4):
                try_devices(sparse, UNDERSAMPLED, options.seed, each)
            try_logs(tally, options.seed, range(20 * number, 20 * number + 20))
    print("Eleven shapes:")
    report(tally, FIRST_SHAPES)
    print("\nFour more:")
    report(others, MORE_SHAPES)
    print("\nMeters too slow for the wakes:")
    report(sparse, UNDERSAMPLED)


if __name__ == "__main__":
    main()
