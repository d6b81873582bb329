"""Cuts one wake into as few stages as an engineer would draw.

A Potts model gives too many level pieces. Ripple, trains of pulses, ringing and ramps are then joined into one stage
each, and so is whatever differs too little from its neighbour.
"""

import itertools
import math
from dataclasses import dataclass
from statistics import median

import numpy as np

from ampdiff.analysis import tuning
from ampdiff.analysis.potts import partition
from ampdiff.core.blocks import Floats

#: A wake is searched in at most this many cells.
CELLS = 512
#: Nobody draws more.
_MOST_STAGES = 14
#: The median difference of two normal values, in standard deviations.
_MEDIAN_STEP = 0.954
#: Each piece costs this share of the whole sum of squares at least, so that a clean ramp is not cut at every cell.
_LEAST_PENALTY = 1e-5


@dataclass(frozen=True)
class Piece:
    """Cells `first` up to `stop`."""

    first: int
    stop: int
    level: float
    #: It is a ramp, or it rings, so one level does not describe it.
    is_shaped: bool = False
    #: It is ripple, or a train of pulses.
    is_rippled: bool = False

    def __len__(self) -> int:
        return self.stop - self.first


def compressed(levels: Floats) -> Floats:
    """Take the square root: low stages then count beside high ones, and noise near zero does not."""
    roots: Floats = np.sign(levels) * np.sqrt(np.abs(levels))
    return roots


def find_stages(levels: Floats) -> list[Piece]:
    """`levels` are the means of equal cells, from the start of a wake to its end."""
    cuts = _partition(compressed(levels))
    pieces = [_piece(levels, first, stop) for first, stop in itertools.pairwise(cuts)]
    pieces = _join_ramps(levels, _join_ripple(levels, pieces))
    pieces = _join_weak(levels, pieces)
    pieces = _join_ringing(levels, _join_ripple(levels, pieces))
    return _join_weak(levels, pieces, most=_MOST_STAGES)


def _piece(levels: Floats, first: int, stop: int, **form: bool) -> Piece:
    return Piece(first, stop, float(levels[first:stop].mean()), **form)


def _joined(levels: Floats, pieces: list[Piece], first: int, stop: int, **form: bool) -> list[Piece]:
    one = _piece(levels, pieces[first].first, pieces[stop - 1].stop, **form)
    return [*pieces[:first], one, *pieces[stop:]]


def _partition(values: Floats) -> list[int]:
    """Minimise the sum of squares, with Schwarz's penalty for each piece."""
    count = len(values)
    # Neighbours' differences show the noise, whatever the levels are.
    noise = float(np.median(np.abs(np.diff(values)))) / _MEDIAN_STEP if count > 1 else 0.0
    penalty = max(3 * noise**2 * math.log(count), _LEAST_PENALTY * float(values @ values))
    return partition(values, penalty)


def _within(factor: float, figures: list[float]) -> bool:
    return max(figures) <= factor * min(figures)


def _join_ripple(levels: Floats, pieces: list[Piece]) -> list[Piece]:
    """Join each row of like crests on a beat, with the part of a cycle that lies at either end."""
    done = 0
    while crests := _next_ripple(pieces, done):
        first, stop = crests[0], crests[-1] + 1
        period = (pieces[crests[-1]].first - pieces[crests[0]].first) / (len(crests) - 1)
        low = min(piece.level for piece in pieces[first:stop])
        high = max(piece.level for piece in pieces[first:stop])
        slack = (high - low) / 4
        while first > done and pieces[crests[0]].first - pieces[first - 1].first <= period:
            if not low - slack <= pieces[first - 1].level <= high + slack:
                break
            first -= 1
        while stop < len(pieces) and pieces[stop].stop - pieces[crests[-1]].stop <= period:
            if not low - slack <= pieces[stop].level <= high + slack:
                break
            stop += 1
        pieces = _joined(levels, pieces, first, stop, is_rippled=True)
        done = first + 1
    return pieces


def _next_ripple(pieces: list[Piece], start: int) -> list[int]:
    heights = np.array([-math.inf, *(piece.level for piece in pieces[start:]), -math.inf])
    crests = (start + np.flatnonzero((heights[1:-1] > heights[:-2]) & (heights[1:-1] > heights[2:]))).tolist()
    for first in range(len(crests) - tuning.RIPPLE_CRESTS + 1):
        stop = first + tuning.RIPPLE_CRESTS - 1
        while stop < len(crests) and _is_ripple(pieces, crests[first : stop + 1]):
            stop += 1
        if stop - first >= tuning.RIPPLE_CRESTS:
            return list(crests[first:stop])
    return []


def _is_ripple(pieces: list[Piece], crests: list[int]) -> bool:
    tops = [pieces[crest] for crest in crests]
    # A cell is added, since where the crests fall among the cells moves them by one.
    spacings = [later.stop - earlier.stop + 1.0 for earlier, later in itertools.pairwise(tops)]
    troughs = [min(piece.level for piece in pieces[a:b]) for a, b in itertools.pairwise(crests)]
    swings = [top.level - trough for top, trough in zip(tops, troughs, strict=False)]
    if not _within(tuning.RIPPLE_BEAT, spacings) or max(map(len, tops)) >= max(spacings):
        return False
    is_even = _within(tuning.RIPPLE_HEIGHT, [abs(top.level) for top in tops])
    if is_even and _within(tuning.RIPPLE_SWING, swings):
        return True
    return _are_like_pulses(pieces, crests, median(troughs), min(spacings))


def _are_like_pulses(pieces: list[Piece], crests: list[int], rest: float, period: float) -> bool:
    """A brief pulse, such as a modem's paging, is tall or low by where it falls among the cells. Its charge is sure."""
    longest = max(tuning.PULSE_BINS, period / tuning.ROUTINE_SWING)
    if any(len(pieces[crest]) > longest for crest in crests):
        return False
    with_edges = (pieces[max(crest - 1, 0) : crest + 2] for crest in crests)
    charges = [
        math.fsum((piece.level - rest) * len(piece) for piece in pulse if len(piece) <= longest)
        for pulse in with_edges
    ]
    usual = median(charges)
    return all(_within(tuning.RIPPLE_SWING, [charge, usual]) for charge in charges)


def _join_ramps(levels: Floats, pieces: list[Piece]) -> list[Piece]:
    """Join each staircase that is only the model's way of following a slope."""
    directions = [_slope_across(levels, *pair) for pair in itertools.pairwise(pieces)]
    joined = list(pieces)
    stop = len(pieces)
    for direction, group in itertools.groupby(reversed(directions)):
        first = stop - len(list(group)) - 1
        if direction:
            inner = pieces[first:stop]
            begin = first + (len(inner[0]) > tuning.RAMP_PLATEAU * len(inner[1]))
            end = stop - (
                len(inner[-1]) > tuning.RAMP_PLATEAU * len(inner[-2]) or joined[stop - 1] is not inner[-1]
            )
            if end - begin >= 2:
                joined = _joined(levels, joined, begin, end, is_shaped=True)
        stop = first + 1
    return joined


def _slope_across(levels: Floats, left: Piece, right: Piece) -> int:
    """Give 1 or -1 where the level rises or falls smoothly from one piece into the next, and 0 for a step."""
    reach = min(len(left), len(right))
    near = max(reach // 4, 1)
    if reach <= near:
        return 0
    cut = right.first
    jump = float(levels[cut : cut + near].mean() - levels[cut - near : cut].mean())
    rise = float(levels[cut : cut + reach].mean() - levels[cut - reach : cut].mean())
    return int(np.sign(rise)) if abs(jump) <= (tuning.ABRUPT_STEP + 1 / (2 * reach)) * abs(rise) else 0


def _strength(left: Piece, right: Piece, levels: Floats, charge: float) -> float:
    """Rate the cut between two pieces. From 1 on it parts two stages."""
    step = abs(left.level - right.level)
    contrast = step / max(abs(left.level), abs(right.level), 1e-15)
    moved = step * len(left) * len(right) / (len(left) + len(right)) / charge
    shorter = min(len(left), len(right)) / len(levels)
    lasting = shorter / tuning.STAGE_TIME if contrast >= 2 * tuning.STAGE_CONTRAST else 0.0
    return min(contrast / tuning.STAGE_CONTRAST, max(moved / tuning.STAGE_CHARGE, lasting))


def _is_edge(levels: Floats, pieces: list[Piece], number: int) -> bool:
    """Say whether a piece only leads from one level to the next. Outside the wake there is next to nothing."""
    piece = pieces[number]
    before = pieces[number - 1].level if number else 0.0
    after = pieces[number + 1].level if number + 1 < len(pieces) else 0.0
    if not min(before, after) < piece.level < max(before, after):
        return False
    if len(piece) == 1:
        return True
    if len(piece) > tuning.EDGE_TIME * len(levels):
        return False
    # Only its middle counts, since a brief plateau has taken in its own edges.
    margin = len(piece) // 4
    middle = levels[piece.first + margin : piece.stop - margin]
    # An even slope covers the root of 12 times its standard deviation.
    rise = math.sqrt(12) * float(middle.std()) * len(piece) / len(middle)
    return rise >= tuning.EDGE_RISE * abs(after - before)


def _join_weak(levels: Floats, pieces: list[Piece], most: int = CELLS) -> list[Piece]:
    """Remove the weakest cut, again and again."""
    charge = float(np.abs(levels).sum()) or 1.0
    while len(pieces) > 1:
        strengths = np.array([_strength(*pair, levels, charge) for pair in itertools.pairwise(pieces)])
        edges = np.array([_is_edge(levels, pieces, number) for number in range(len(pieces))])
        strengths = np.where(edges[:-1] | edges[1:], strengths / (1 + strengths), strengths)
        weakest = int(strengths.argmin())
        if strengths[weakest] >= 1 and len(pieces) <= most:
            break
        longer = max(pieces[weakest : weakest + 2], key=len)
        pieces = _joined(
            levels, pieces, weakest, weakest + 2, is_shaped=longer.is_shaped, is_rippled=longer.is_rippled
        )
    return pieces


def _join_ringing(levels: Floats, pieces: list[Piece]) -> list[Piece]:
    """Join brief swings that die away about the level which follows them."""
    settled = len(pieces) - 1
    while settled > 1:
        first = settled - 1
        while first and _rings_into(pieces[first - 1], pieces[first], pieces[settled].level, len(levels)):
            first -= 1
        if first < settled - 1:
            pieces = _joined(levels, pieces, first, settled, is_shaped=True)
        settled = first
    return pieces


def _rings_into(earlier: Piece, later: Piece, level: float, cells: int) -> bool:
    swing = earlier.level - level
    rebound = later.level - level
    is_brief = max(len(earlier), len(later)) <= tuning.RINGING_SHARE * cells
    return is_brief and swing * rebound < 0 and abs(rebound) < abs(swing)
