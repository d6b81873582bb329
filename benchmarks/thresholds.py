"""Which of the analysis's thresholds decide anything, on the other benchmarks' devices and on captures.

python benchmarks/thresholds.py [CAPTURE ...] [--series FOLDER] [--devices N] [--faults N] [--only NAME ...]

Each threshold is made far smaller and then far larger, one of which removes its rule. It is listed if either
leaves every answer as it was, to three digits. A crash counts as a change. It needs POSIX alarms.
"""

import argparse
import itertools
import signal
import time
import warnings
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import ClassVar
from unittest.mock import patch

import episodes
import faults
import gate
import judge
import numpy as np
import stages

from ampdiff.analysis import tuning
from ampdiff.analysis.compare import compare
from ampdiff.analysis.explain import explain
from ampdiff.analysis.history import standings
from ampdiff.analysis.judgement import Rule
from ampdiff.analysis.run_figures import figures_of
from ampdiff.analysis.steps import lasting_steps
from ampdiff.core.errors import AmpdiffError
from ampdiff.core.trace import MemoryTrace
from ampdiff.formats.capture import ReadOptions
from ampdiff.formats.catalog import open_capture

FACTORS = {"smaller": 1e-3, "larger": 1000}
PATIENCE_S = 5
#: A slower case would be run too often.
SLOWEST_CASE_S = 1.0
#: So few are tried one by one, since two changes in a group may undo each other.
FEW = 3


def rounded(value):
    return f"{value:.3g}"


def told(run):
    """What a user is told of one run, to three digits."""
    figures = [run.mean.value, run.mean.error, run.rest.value, run.rest.error]
    figures += [episode.end_s for episode in run.episodes]
    for _, each in run.every_activity:
        figures += [each.count, each.charge, each.duration_s, each.peak]
    notes = [*run.caveats, *filter(None, [run.unfit]), *(note for each in run.digest for note in each.notes)]
    words = [*(episode.role for episode in run.episodes), *(note.code for note in notes)]
    return [*map(rounded, [*figures, *(each.time_s for each in run.digest)]), *words]


def judged(found):
    notes = [*found.reasons, *found.warnings, *filter(None, [found.advice, found.refusal])]
    answers = [found.verdict, found.cause, rounded(found.margin), [note.code for note in notes]]
    for stage in (stage for wake in found.wakes for stage in wake.stages):
        answers += [rounded(stage.candidate), stage.how, stage.verdict]
    return answers


def comparison_case(baseline, candidate):
    sides = [[*map(explain, side)] for side in (baseline, candidate)]
    answers = [told(run) for side in sides for run in side]
    if sides[0][0].quantity == sides[1][0].quantity:
        answers += [judged(compare(*sides, retries_apart=apart)) for apart in (False, True)]
    return answers


def series_case(runs):
    verdicts = [each and (each.verdict, rounded(each.deciding.band)) for each in standings(runs, Rule())]
    return verdicts, [step.place for step in lasting_steps(runs, Rule())]


def made_up_sides(number):
    for shape in (*judge.FIRST_SHAPES, *judge.MORE_SHAPES, *judge.UNDERSAMPLED):
        rng = np.random.default_rng([number, *shape.__name__.encode()])
        device = shape(rng)
        cause = judge.CAUSES[number % 4] if device.board.wakes else "level"
        worse = judge.worsened(rng, device, cause, (0.05, 0.3, 0)[number % 3] or 1e-4)
        count = 3 if number % 5 == 4 else 1
        yield [[judge.run(rng, each) for _ in range(count)] for each in (device, worse)]
    log = judge.linux_board(np.random.default_rng(number))
    yield [log(1)], [log(1.05)]
    for device in episodes.DEVICES:
        runs = [device(np.random.default_rng(number), np.random.default_rng([number, n])) for n in (1, 2)]
        yield [[judge.from_samples(run.current_a.astype(np.float32), run.rate_hz)] for run in runs]
    for scale in stages.SCALES.values():
        rng = np.random.default_rng(number)
        wake = stages.random_wake(rng, *scale)
        dearer = stages.dearer(wake, 1, ("lengths_s", "levels_a")[number % 2])
        yield [[stages.capture(rng, each, max(4 * dearer.lengths_s.sum(), 0.1))] for each in (wake, dearer)]


def read(paths):
    for path in paths:
        with suppress(AmpdiffError), open_capture(path, ReadOptions()) as capture:
            yield MemoryTrace(capture.info, list(capture.blocks()), capture.markers)


def series_cases(folder):
    nights = list(read(sorted(folder.glob("*.gz"))))
    runs = [figures_of(explain(night), {}) for night in nights]
    yield partial(series_case, runs)
    for at in range(tuning.HISTORY_RUNS, len(runs) // 2, 8):
        for rise in ((2, 1), (1.15, 1.15), (1.15, 1), (1, 1.15)):
            later = [gate.raised(run, *rise) for run in runs[at : at + gate.NIGHTS_ALLOWED]]
            yield partial(series_case, [*runs[:at], *later])
    for before, after in zip(nights[::2], nights[1::2], strict=False):
        yield partial(comparison_case, [before], [after])
    for at in range(0, len(nights) - 6, 12):
        yield partial(comparison_case, nights[at : at + 3], nights[at + 3 : at + 6])


def every_case(options):
    for number in range(options.devices):
        yield from (partial(comparison_case, *sides) for sides in made_up_sides(number))
        if number == 0:
            for before, after in itertools.pairwise(read(options.captures)):
                yield partial(comparison_case, [before], [after])
            yield from series_cases(options.series) if options.series else ()
    scenarios = [each for group in faults.GROUPS for each in faults.scenarios_of(group)]
    for number in range(options.faults):
        yield from (partial(faults.trial, each, 0, number) for each in scenarios)


class Watched(ModuleType):
    """Notes which thresholds are read, so that a case is run again only for those."""

    read: ClassVar[set] = set()

    def __getattribute__(self, name):
        Watched.read.add(name)
        return super().__getattribute__(name)


def first_run(case):
    Watched.read = set()
    tuning.__class__ = Watched
    answer = case()
    tuning.__class__ = ModuleType
    return answer, Watched.read


def give_up(*_):
    raise TimeoutError


def is_moved(case, answer, names, factor):
    usual = {name: getattr(tuning, name) for name in names}
    signal.alarm(PATIENCE_S)
    try:
        with patch.multiple(tuning, **{name: type(value)(value * factor) for name, value in usual.items()}):
            return case() != answer
    except Exception:
        return True
    finally:
        signal.alarm(0)


def movers(case, answer, names, factor):
    """Find them by group testing: a group that moves nothing is not looked into."""
    if len(names) <= FEW:
        return [name for name in names if is_moved(case, answer, [name], factor)]
    if not is_moved(case, answer, names, factor):
        return []
    half = len(names) // 2
    return movers(case, answer, names[:half], factor) + movers(case, answer, names[half:], factor)


class Search:
    """Keeps the thresholds that have moved nothing yet, for each way."""

    def __init__(self, names):
        self.idle = {way: list(names) for way in FACTORS}

    @property
    def left(self):
        return sorted(set().union(*self.idle.values()))

    def try_case(self, case):
        began_s = time.process_time()
        answer, names = first_run(case)
        if time.process_time() - began_s > SLOWEST_CASE_S:
            return
        for way, factor in FACTORS.items():
            moved = movers(case, answer, [name for name in self.idle[way] if name in names], factor)
            self.idle[way] = [name for name in self.idle[way] if name not in moved]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("captures", nargs="*", type=Path, help="each is compared with the next")
    parser.add_argument("--devices", type=int, default=2, help="of each shape")
    parser.add_argument("--series", type=Path, help="a folder of nightly captures")
    parser.add_argument("--faults", type=int, default=2, help="devices of each of that benchmark's scenarios")
    parser.add_argument("--only", nargs="+", default=[name for name in vars(tuning) if name.isupper()])
    options = parser.parse_args()
    signal.signal(signal.SIGALRM, give_up)
    warnings.simplefilter("ignore")
    search = Search(options.only)
    for case in every_case(options):
        search.try_case(case)
    print(
        f"{len(search.left)} of {len(options.only)} are idle on the benchmarks' devices and the captures.",
        flush=True,
    )
    for name in search.left:
        print(
            f"{name} moves nothing when it is {' or '.join(way for way in FACTORS if name in search.idle[way])}"
        )


if __name__ == "__main__":
    main()
