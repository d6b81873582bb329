"""How often bisect names the right commit, and an experiment ranks modes rightly, where the truth is known.

python benchmarks/bisecting.py [--full] [--seed N]

The search and the ranking are the product's own. Only the bench is simulated, in memory.
"""

import argparse
from collections import Counter
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from ampdiff.analysis.compare import compare
from ampdiff.analysis.explain import explain
from ampdiff.analysis.judgement import Rule
from ampdiff.drivers.sim import Board, Wake, simulate
from ampdiff.lab.ranking import rank
from ampdiff.lab.search import Search
from ampdiff.lab.stopping import EARLY_CONFIDENCE, early_looks, is_clear

COMMITS = 64
REGRESSION = 0.10
KINDS = ("sleep_floor", "wake_rate", "wake_charge", "new_activity", "level")
#: Standard deviations, as shares: of the slow wander, from boot to boot, and from commit to commit.
DRIFT, RUN_SPREAD, COMMIT_SPREAD = 0.01, 0.005, 0.001
RATE_HZ = 1000


def between(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


@dataclass
class Bench:
    """One board's meter. Its clock runs on through builds, so later runs have drifted."""

    rng: np.random.Generator
    run_s: float
    pause_s: float
    clock_s: float = 0.0
    runs: int = 0

    def __post_init__(self):
        self.seed = int(self.rng.integers(2**31))

    def record(self, board):
        return explain(self.trace(board))

    def trace(self, board):
        self.runs += 1
        self.clock_s += self.run_s + self.pause_s * self.rng.uniform(0.5, 1.5)
        options = {"rate_hz": RATE_HZ, "seed": self.seed, "run": self.runs, "start_s": self.clock_s}
        return simulate(board, self.run_s, **options)


def random_board(rng, *, steady):
    """A board, and how long 15 to 30 of its longest cycles take."""
    flaws = {"drift": DRIFT, "run_spread": RUN_SPREAD, "resolution_a": 0}
    if steady:
        level_a = between(rng, 1e-3, 0.3)
        return Board(
            sleep_current_a=level_a, wakes=[], noise_a=level_a * between(rng, 0.005, 0.1), **flaws
        ), 5.0
    period_s, floor_a = between(rng, 0.2, 1), between(rng, 2e-6, 1e-4)
    timing = {"jitter": between(rng, 0.001, 0.02), "spread": between(rng, 0.005, 0.05)}
    wakes = [
        Wake(
            period_s=period_s,
            duration_s=between(rng, 4e-3, 2e-2),
            current_a=between(rng, 2e-3, 2e-2),
            **timing,
        )
    ]
    if rng.random() < 0.5:
        shape = {"duration_s": 0.03, "current_a": between(rng, 3e-4, 1e-3), "offset_s": period_s / 2}
        wakes.append(Wake(period_s=2 * period_s, **shape, **timing))
    board = Board(sleep_current_a=floor_a, wakes=wakes, noise_a=floor_a * between(rng, 0.02, 0.3), **flaws)
    return board, wakes[-1].period_s * rng.uniform(15, 30)


def raised(board, kind, share):
    """The board with its mean higher by `share`, through one cause."""
    extra_a = share * board.mean_current_a
    if kind in ("sleep_floor", "level"):
        return board.changed(sleep_current_a=board.sleep_current_a + extra_a)
    first, *others = board.wakes
    factor = 1 + extra_a * first.period_s / first.charge_c
    if kind == "new_activity":
        period_s = 1.7 * first.period_s
        new = Wake(
            period_s=period_s, duration_s=0.05, current_a=extra_a * period_s / 0.05, offset_s=0.3 * period_s
        )
        return board.changed(wakes=[*board.wakes, new])
    change = (
        {"period_s": first.period_s / factor}
        if kind == "wake_rate"
        else {"duration_s": first.duration_s * factor}
    )
    return board.changed(wakes=[first.model_copy(update=change), *others])


def scaled(board, factor):
    wakes = [wake.model_copy(update={"current_a": wake.current_a * factor}) for wake in board.wakes]
    return board.changed(sleep_current_a=board.sleep_current_a * factor, wakes=wakes)


class History:
    """A good commit and 64 after it, in a line. It is both the search's rig and its graph."""

    def __init__(self, rng, share):
        self.kind = rng.choice(KINDS)
        good, run_s = random_board(rng, steady=self.kind == "level")
        self.culprit = int(rng.integers(1, COMMITS + 1))
        bad = raised(good, self.kind, share) if share else good
        wobble = 1 + COMMIT_SPREAD * rng.standard_normal(COMMITS + 1)
        self.boards = [(bad if at >= self.culprit else good, factor) for at, factor in enumerate(wobble)]
        starts = rng.integers(1, COMMITS, rng.integers(1, 5))
        self.broken = {
            at for start in starts for at in range(start, min(start + rng.integers(1, 5), COMMITS))
        }
        self.bench = Bench(rng, run_s, pause_s=60)

    def measure(self, commit):
        return None if int(commit) in self.broken else self.bench.record(scaled(*self.boards[int(commit)]))

    def compare(self, before, after, confidence):
        return compare(before, after, Rule(confidence=confidence))

    def path(self, old, new):
        return [str(at) for at in range(int(old), int(new) + 1)]

    def branches(self, parent, merge):
        return []


def bisect_histories(count, seed, share):
    outcomes, flashes, causes = Counter(), [], []
    for number in range(count):
        history = History(np.random.default_rng([seed, number, round(share * 100)]), share)
        found = Search(history, history).run("0", str(COMMITS))
        # The user's own checkout is flashed again afterwards.
        flashes.append(history.bench.runs + 1)
        suspects = range(int(found.before) + 1, int(found.after) + 1)
        if found.outcome not in ("commit", "range"):
            outcomes["nobody"] += 1
        elif share and history.culprit in suspects and history.broken >= set(suspects[:-1]):
            outcomes[found.outcome] += 1
            causes.append(found.step.cause == history.kind)
        else:
            outcomes["wrong"] += 1
    return outcomes, fmean(flashes), causes


def rank_modes(count, seed, gap):
    """Three modes in a random order, each `gap` above the last. Returns the share ranked rightly, and the rounds."""
    right, rounds = [], []
    for number in range(count):
        rng = np.random.default_rng([seed, number, round(gap * 100), 1])
        kind = rng.choice(KINDS)
        board, run_s = random_board(rng, steady=kind == "level")
        steps = rng.permutation(3)
        modes = [raised(board, kind, (1 + gap) ** step - 1) if gap and step else board for step in steps]
        bench = Bench(rng, run_s, pause_s=2)
        ranking = rank(3, lambda mode, bench=bench, modes=modes: bench.record(modes[mode]), repeats=3)
        ranks = {place.setting: place.rank for place in ranking.places}
        right.append(ranks == {mode: 1 + step * bool(gap) for mode, step in enumerate(steps)})
        rounds.append(ranking.rounds)
    return fmean(right), fmean(rounds)


def daily_false_alarms(count, seed):
    """The same firmware twice. Returns how often it is judged changed: with one look, and with early looks too."""
    once = looking = 0
    for number in range(count):
        rng = np.random.default_rng([seed, number, 2])
        board, quarter_s = random_board(rng, steady=number % len(KINDS) == 0)
        bench = Bench(rng, 4 * quarter_s, pause_s=60)
        before, after = bench.record(board), bench.trace(board)
        verdict = last = compare([before], [explain(after)])
        for look_s in early_looks(bench.run_s):
            so_far = explain(after.window(0, look_s))
            if is_clear(
                so_far,
                [compare([before], [so_far], Rule(confidence=EARLY_CONFIDENCE))],
                [],
                look_s / bench.run_s,
            ):
                verdict = compare([before], [so_far])
                break
        once, looking = once + last.is_real, looking + verdict.is_real
    return once, looking


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="100 cases of each kind, instead of 10")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    count = 100 if options.full else 10
    outcomes, flashes, causes = bisect_histories(count, options.seed, REGRESSION)
    print(f"{count} histories of {COMMITS} commits, each with one regression of {REGRESSION:.0%}:")
    right = outcomes["commit"] + outcomes["range"]
    print(f"  right: {right} ({outcomes['range']} as a range)   target: at least {0.97 * count:g}")
    print(f"  wrong: {outcomes['wrong']}   target: at most {0.01 * count:g}")
    print(f"  nobody blamed: {outcomes['nobody']}; right cause: {sum(causes)} of {len(causes)}")
    print(f"  flashes: {flashes:.2f} on average   target: at most 12", flush=True)
    outcomes, flashes, _ = bisect_histories(count, options.seed, 0)
    print(f"{count} histories with no regression:")
    print(
        f"  somebody blamed: {outcomes['wrong']}   target: 0\n  flashes: {flashes:.2f} on average", flush=True
    )
    for gap, case in ((0.05, "5% apart, all ranked rightly"), (0, "equal, all tied")):
        share, rounds = rank_modes(count, options.seed, gap)
        print(
            f"{count} experiments on three modes {case}: {share:.0%} in {rounds:.1f} rounds   target: at least 95%"
        )
    once, looking = daily_false_alarms(count, options.seed)
    print(
        f"{count} checks of unchanged firmware: {looking} false alarms with early looks, {once} with one look"
    )


if __name__ == "__main__":
    main()
