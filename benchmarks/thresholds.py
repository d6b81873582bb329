"""Which of the analysis's thresholds decide anything, on the other benchmarks' devices and on captures.

python benchmarks/thresholds.py [CAPTURE ...] [--series FOLDER] [--devices N] [--only NAME ...]

Each threshold is made far smaller and then far larger, one of which removes its rule. It is listed if either
leaves every answer as it was. Captures are compared in pairs. It needs POSIX alarms.
"""

import argparse
import signal
import warnings
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import ClassVar
from unittest.mock import patch

import episodes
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

FACTOR = 50
#: Longer traces would make a pass over all cases too slow.
MOST_SAMPLES = 1_200_000
PATIENCE_S = 20


def rounded(value):
    return f"{value:.3g}"


def told(run):
    """What a user is told of one run, to three digits."""
    figures = [run.mean.value, run.mean.error, run.rest.value, *(episode.end_s for episode in run.episodes)]
    for _, each in run.every_activity:
        figures += [each.count, each.charge, each.duration_s, each.peak]
    notes = [*run.caveats, *filter(None, [run.unfit]), *(note for each in run.digest for note in each.notes)]
    return [*map(rounded, figures), *(note.code for note in notes)]


def pair_case(before, after):
    runs = [explain(before), explain(after)]
    if runs[0].quantity != runs[1].quantity:
        return [*map(told, runs)]
    found = compare(runs[:1], runs[1:], retries_apart=True)
    notes = [*found.reasons, *found.warnings, *filter(None, [found.advice])]
    cuts = [(rounded(stage.candidate), stage.how) for wake in found.wakes for stage in wake.stages]
    return [
        *map(told, runs),
        found.verdict,
        found.cause,
        rounded(found.margin),
        cuts,
        [note.code for note in notes],
    ]


def series_case(runs):
    judged = [each and (each.verdict, rounded(each.deciding.band)) for each in standings(runs, Rule())]
    return judged, [step.place for step in lasting_steps(runs, Rule())]


def made_up_pairs(count):
    for number in range(count):
        for shape in (*judge.FIRST_SHAPES, *judge.MORE_SHAPES, *judge.UNDERSAMPLED):
            rng = np.random.default_rng([number, *shape.__name__.encode()])
            device = shape(rng)
            cause = judge.CAUSES[rng.integers(4)] if device.board.wakes else "level"
            yield judge.run(rng, device), judge.run(rng, judge.worsened(rng, device, cause, 0.1))
        for device in episodes.DEVICES:
            runs = [device(np.random.default_rng(number), np.random.default_rng([number, n])) for n in (1, 2)]
            yield [judge.from_samples(run.current_a.astype(np.float32), run.rate_hz) for run in runs]
        for scale in stages.SCALES.values():
            rng = np.random.default_rng(number)
            wake = stages.random_wake(rng, *scale)
            dearer = stages.dearer(wake, 1, ("lengths_s", "levels_a")[number % 2])
            yield [stages.capture(rng, each, max(4 * dearer.lengths_s.sum(), 0.1)) for each in (wake, dearer)]


def read(paths):
    for path in paths:
        with suppress(AmpdiffError), open_capture(path, ReadOptions()) as capture:
            yield MemoryTrace(capture.info, list(capture.blocks()), capture.markers)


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
    return case, answer, Watched.read


def give_up(*_):
    raise TimeoutError


def is_moved(case, answer):
    signal.alarm(PATIENCE_S)
    try:
        return case() != answer
    except Exception:
        return True
    finally:
        signal.alarm(0)


def moves_any(name, cases):
    """A case that moves goes to the front, since the next threshold is likely to be of the same rule."""
    for place, (case, answer, names) in enumerate(cases):
        if name in names and is_moved(case, answer):
            cases.insert(0, cases.pop(place))
            return True
    return False


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("captures", nargs="*", type=Path)
    parser.add_argument("--devices", type=int, default=2, help="of each shape")
    parser.add_argument("--series", type=Path, help="a folder of nightly captures")
    parser.add_argument("--only", nargs="+", default=[name for name in vars(tuning) if name.isupper()])
    options = parser.parse_args()
    signal.signal(signal.SIGALRM, give_up)
    warnings.simplefilter("ignore")
    real = list(read(options.captures))
    pairs = [*zip(real[::2], [*real[1::2], *real[:1]], strict=False), *made_up_pairs(options.devices)]
    cases = [
        partial(pair_case, *pair) for pair in pairs if pair[1].stats(pair[1].quantity).samples <= MOST_SAMPLES
    ]
    if options.series:
        nights = read(sorted(options.series.glob("*.gz")))
        cases.append(partial(series_case, [figures_of(explain(night), {}) for night in nights]))
    cases = [*map(first_run, cases)]
    idle = 0
    for name in options.only:
        value = getattr(tuning, name)
        for way, other in (("smaller", type(value)(value / FACTOR)), ("larger", value * FACTOR)):
            with patch.object(tuning, name, other):
                if not moves_any(name, cases):
                    readers = sum(name in names for *_, names in cases)
                    print(f"{name} moves none of {readers} cases when it is {way}", flush=True)
                    idle += 1
                    break
    print(
        f"{len(options.only) - idle} of {len(options.only)} thresholds move an answer both ways, in {len(cases)} cases"
    )


if __name__ == "__main__":
    main()
