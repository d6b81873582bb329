"""Finds the commit that raised the draw, from noisy measurements. Pure: the bench and git are handed in.

1. Both ends are measured, up to four times each, and nobody is blamed unless the bad one is worse. If the averages
   agree and the sleep floor rose, the search follows the floor.
2. The range is halved along first parents, keeping the half that holds more of the rise. An unclear commit is measured
   up to three times. At a merge, the branch's tip is compared with its fork point, and the branch is searched if the
   rise is there.
3. The culprit is confirmed against its parent with new runs. If that fails, the search is made once more with twice
   the runs.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, Literal, Protocol, TypeVar

from ampdiff.analysis.comparison import Comparison
from ampdiff.analysis.judgement import Change, Rule

Run = TypeVar("Run")

_MOST_PAIRS = 4
#: Each of the looks at a pair of commits takes its share of the 5% of false alarms.
_CONFIDENCE = 1 - (1 - Rule.confidence) / _MOST_PAIRS
_MOST_RUNS_A_STEP = 3


class Rig(Protocol[Run]):
    def measure(self, commit: str) -> Run | None:
        """A new run, or None where the commit does not build or run."""

    def compare(self, before: Sequence[Run], after: Sequence[Run], confidence: float) -> Comparison: ...


class Graph(Protocol):
    def path(self, old: str, new: str) -> list[str]:
        """From `old` to `new`, each commit a parent of the next, along first parents wherever possible."""

    def branches(self, parent: str, merge: str) -> list[tuple[str, str]]:
        """The fork point and the tip of each branch that `merge` joined to `parent`."""


@dataclass(frozen=True)
class SearchResult:
    #: `range`: it lies after `before` and no later than `after`. `gradual`: no one commit made a real step.
    outcome: Literal["commit", "range", "gradual", "no_regression", "unusable"]
    before: str
    after: str
    #: Of the two ends, and of `before` and `after`.
    overall: Comparison | None = None
    step: Comparison | None = None
    #: The part of the overall rise that the step accounts for.
    share: float = 1.0


class Search(Generic[Run]):
    def __init__(self, rig: Rig[Run], graph: Graph) -> None:
        self._rig, self._graph = rig, graph
        self._runs: dict[str, list[Run]] = defaultdict(list)
        self.skipped: set[str] = set()
        #: Set where the average hides a rise in the sleep floor.
        self._follows_floor = False

    def run(self, good: str, bad: str) -> SearchResult:
        for least_runs in (1, 2):
            # A culprit that is not confirmed means that noise misled a step: search again, with more runs.
            overall = self._contrast(good, bad, fresh=True, choose_signal=True)
            if overall is None:
                return SearchResult("unusable", good, good if good in self.skipped else bad)
            if self._signal(overall).verdict != "worse":
                return SearchResult("no_regression", good, bad, overall)
            before, after, is_exact = self._narrow(good, bad, least_runs)
            step = self._contrast(before, after, fresh=True)
            if step and self._signal(step).verdict == "worse":
                share = self._signal(step).change / self._signal(overall).change
                return SearchResult("commit" if is_exact else "range", before, after, overall, step, share)
        return SearchResult("gradual", good, bad, overall, step)

    def _signal(self, comparison: Comparison) -> Change:
        return comparison.parts.get("sleep_floor", comparison) if self._follows_floor else comparison

    def _have(self, commit: str, count: int) -> bool:
        """Measure until there are so many runs."""
        while commit not in self.skipped and len(self._runs[commit]) < count:
            if (run := self._rig.measure(commit)) is None:
                self.skipped.add(commit)
            else:
                self._runs[commit].append(run)
        return commit not in self.skipped

    def _contrast(self, old: str, new: str, *, fresh: bool, choose_signal: bool = False) -> Comparison | None:
        """Alternates the two until the verdict is clear. `fresh` leaves out the runs that made them suspects."""
        first = {commit: len(self._runs[commit]) if fresh else 0 for commit in (old, new)}
        for pairs in range(1, _MOST_PAIRS + 1):
            order = (old, new) if pairs % 2 else (new, old)
            if not all(self._have(commit, first[commit] + pairs) for commit in order):
                return None
            found = self._rig.compare(
                self._runs[old][first[old] :], self._runs[new][first[new] :], _CONFIDENCE
            )
            if choose_signal:
                self._follows_floor = found.verdict != "worse" and _floor_rose(found)
            if found.refusal or self._signal(found).verdict != "inconclusive":
                break
        return found

    def _narrow(self, good: str, bad: str, least_runs: int) -> tuple[str, str, bool]:
        """The closest pair around the rise, and whether the later one is itself to blame."""
        path = self._graph.path(good, bad)
        low, high = 0, len(path) - 1
        while (middle := self._pick(path, low, high)) is not None:
            match self._is_bad(path[low], path[middle], path[high], least_runs):
                case True:
                    high = middle
                case False:
                    low = middle
        before, after = path[low], path[high]
        if high - low > 1:
            return before, after, False
        rise, is_exact = self._change(before, after).change, True
        for fork, tip in self._graph.branches(before, after):
            branch = self._contrast(fork, tip, fresh=False)
            if branch is None or self._signal(branch).verdict == "inconclusive":
                is_exact = False
            elif self._signal(branch).verdict == "worse" and self._signal(branch).change >= rise / 2:
                return self._narrow(fork, tip, least_runs)
        return before, after, is_exact

    def _pick(self, path: Sequence[str], low: int, high: int) -> int | None:
        """The middle. Broken commits come in stretches, so from a broken one it moves out in doubling steps."""
        middle = (low + high) // 2
        usable = (index for index in range(low + 1, high) if path[index] not in self.skipped)
        return min(usable, key=lambda at: (abs(at - middle).bit_count() > 1, abs(at - middle)), default=None)

    def _change(self, old: str, new: str) -> Change:
        return self._signal(self._rig.compare(self._runs[old], self._runs[new], Rule.confidence))

    def _is_bad(self, low: str, commit: str, high: str, least_runs: int) -> bool | None:
        """Whether more of the rise lies before `commit` than after it. The nearest ends have drifted least."""
        for count in range(least_runs, _MOST_RUNS_A_STEP + 1):
            if not self._have(commit, count):
                return None
            so_far = self._rig.compare(self._runs[low], self._runs[commit], Rule.confidence)
            # Blaming whoever mended a crash would be wrong, and a crash can look like a great saving.
            if so_far.refusal or (so_far.is_real and so_far.candidate < so_far.baseline / 2):
                self.skipped.add(commit)
                return None
            rise, rest = self._signal(so_far), self._change(commit, high)
            lesser, greater = sorted((rise, rest), key=lambda side: side.change)
            if greater.verdict == "worse" and lesser.change < greater.change / 2:
                break
            if rise.verdict == rest.verdict == "worse":
                return True  # of two like steps, the first
        return rise.change > rest.change


def _floor_rose(found: Comparison) -> bool:
    floor = found.parts.get("sleep_floor")
    return floor is not None and floor.verdict == "worse" and floor.change > Rule.tolerance * floor.baseline
