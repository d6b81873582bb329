"""Pairs the stages of one wake before and after, by the fewest changes, as `diff` pairs lines."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ampdiff.analysis import tuning
from ampdiff.analysis.anatomy import Anatomy, Span, Stage

_MOST_JOINED = 3

Match = tuple[Span | None, Span | None]


@dataclass(frozen=True)
class Alignment:
    before: Anatomy
    after: Anatomy
    matches: list[Match]
    #: About the number of changes that it takes.
    cost: float


def align(before: Anatomy, after: Anatomy) -> Alignment:
    """Chance may cut like wakes differently, so each side's stages are also looked for in the other's wakes."""
    found = [_as_cut(before, after)]
    most_stages = max(len(before), len(after))
    for old, new in ((before, after.cut_like(before)), (before.cut_like(after), after)):
        if old and new:
            found.append(_one_to_one(old, new, is_coarser=len(old) < most_stages))
    return min(found, key=lambda alignment: alignment.cost)


def _one_to_one(before: Anatomy, after: Anatomy, *, is_coarser: bool) -> Alignment:
    """A cut with fewer stages could take in a new one, and so costs as much as that."""
    cost = tuning.NEW_STAGE_COST if is_coarser else tuning.RECUT_COST
    for old, new in zip(before.stages, after.stages, strict=True):
        cost += _cost(old.duration_s, new.duration_s) + _cost(old.level, new.level)
    spans = itertools.pairwise(range(len(before) + 1))
    return Alignment(before, after, [(span, span) for span in spans], cost)


def log_ratio(one: float, other: float) -> float:
    return math.log(max(one, 1e-12) / max(other, 1e-12))


def _cost(one: float, other: float) -> float:
    size = abs(log_ratio(one, other))
    return min(size / tuning.ONE_CHANGE, 1.0) ** 2 + tuning.SIZE_COST * size


def _as_cut(before: Anatomy, after: Anatomy) -> Alignment:
    """Find the fewest changes that turn one wake into the other, as Needleman and Wunsch do."""
    best: dict[tuple[int, int], tuple[float, list[Match]]] = {(0, 0): (0.0, [])}
    for old, new in itertools.product(range(len(before) + 1), range(len(after) + 1)):
        cost, matches = best[old, new]
        for end, added, more in _moves(before, after, old, new):
            if end not in best or cost + added < best[end][0]:
                best[end] = (cost + added, matches + more)
    cost, matches = best[len(before), len(after)]
    return Alignment(before, after, matches, cost)


def _moves(
    before: Anatomy, after: Anatomy, old: int, new: int
) -> Iterator[tuple[tuple[int, int], float, list[Match]]]:
    if old < len(before):
        yield (old + 1, new), _lone_cost(before.stages[old]), [((old, old + 1), None)]
    if new < len(after):
        yield (old, new + 1), _lone_cost(after.stages[new]), [(None, (new, new + 1))]
    if old == len(before) or new == len(after):
        return
    for count in range(1, min(_MOST_JOINED, len(before) - old) + 1):
        for cost, matches in _against_one(before.stages[old : old + count], old, after.stages[new], new):
            yield (old + count, new + 1), cost, matches
    for count in range(2, min(_MOST_JOINED, len(after) - new) + 1):
        for cost, matches in _against_one(after.stages[new : new + count], new, before.stages[old], old):
            yield (old + 1, new + count), cost, [(one, several) for several, one in matches]


def _lone_cost(stage: Stage) -> float:
    return tuning.NEW_STAGE_COST + tuning.SIZE_COST * abs(stage.share)


def _against_one(
    several: Sequence[Stage], first: int, one: Stage, number: int
) -> Iterator[tuple[float, list[Match]]]:
    """List the ways in which some stages of one side may be a single stage of the other."""
    count = len(several)
    lengths_s = np.array([stage.duration_s for stage in several])
    levels = np.array([stage.level for stage in several])
    level = float(np.average(levels, weights=lengths_s))
    length = _cost(float(lengths_s.sum()), one.duration_s)
    spans = [(first + each, first + each + 1) for each in range(count)]
    misplaced = float(np.abs(levels - level) @ lengths_s) / 2 * one.share / (one.charge or 1.0)
    if abs(misplaced) <= tuning.JOINED_CHARGE:
        whole: Match = ((first, first + count), (number, number + 1))
        yield length + _cost(level, one.level) + tuning.RECUT_COST * (count - 1), [whole]
    if count == 1:
        return
    # A stage that rose or fell to its neighbour's level can only be found by its time.
    cuts = (number + np.append(0, np.cumsum(lengths_s)) / lengths_s.sum()).tolist()
    changes = math.fsum(_cost(each, one.level) for each in levels)
    yield 2 * length + changes + tuning.RECUT_COST, list(zip(spans, itertools.pairwise(cuts), strict=True))
    if count == 3:
        # Or a new stage interrupts one.
        outer_s = float(lengths_s[0] + lengths_s[2])
        cut = number + float(lengths_s[0]) / outer_s
        changes = _cost(outer_s, one.duration_s) + _cost(levels[0], one.level) + _cost(levels[2], one.level)
        halves: list[Match] = [(spans[0], (number, cut)), (spans[1], None), (spans[2], (cut, number + 1))]
        yield changes + _lone_cost(several[1]), halves
