"""Finds the times at which a device changes its routine, by binary segmentation.

At each of a ladder of levels, the time above that level is clustered by single linkage at each of a ladder of
pauses. A cluster that stands alone and is unlike its neighbours is an episode. The best one is cut out, and the
pieces are searched again. Both ladders come from the data, so no level or time scale is assumed.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ampdiff.analysis import tuning
from ampdiff.analysis.estimate import is_within
from ampdiff.analysis.segment import Segment, is_dense, is_habit, is_level, low_level, segment_of, usual_mean
from ampdiff.analysis.wakes import Indexes, stretches
from ampdiff.core.blocks import Floats
from ampdiff.core.meter import Quantity
from ampdiff.core.outline import BIN, BIN_S, Outline, coarsen
from ampdiff.core.trace import Trace

#: The trace is searched in this many cells, whatever its length, and edges are known to one of them.
_CELLS = 16_384
_MOST_CUTS = 40
#: No meter resolves less, and the logarithm of a level needs a bottom.
_LEAST_LEVEL = 1e-8
#: A level also clears the median by this share, which leaves one rung below the least contrast.
_LEAST_CLEARANCE = tuning.EPISODE_CONTRAST / tuning.LADDER_RUNG - 1


@dataclass(frozen=True)
class _Cluster:
    """Cells above one level, with no long pause among them."""

    first: int
    stop: int
    level: float
    keeps_routine: bool
    #: How much of the log level's sum of squares a cut here explains.
    gain: float


def segments(trace: Trace, quantity: Quantity, resolution: float, sample_s: float) -> list[Segment]:
    """Cut a trace where its routine changes. The segments tile it."""
    width_s = max(trace.duration_s / _CELLS, BIN_S)
    pieces = [coarsen(piece, trace.start_s, width_s) for piece in trace.outline(quantity)]
    cells = coarsen(np.concatenate([np.empty(0, BIN), *pieces]), trace.start_s, width_s)
    if len(cells) == 0:
        return []
    bottom = max(2 * resolution, _LEAST_LEVEL)
    covered_s = float(cells["covered_s"].sum())
    shortest_s = max(tuning.SHORTEST_EPISODE_S, tuning.FEWEST_EPISODE_SAMPLES * sample_s, 2 * width_s)
    cuts = sorted({0, _settled_close(cells, bottom), len(cells)})
    unsearched = [*itertools.pairwise(cuts)] if covered_s >= tuning.SHORTEST_STORY_S else []
    has_visit = False
    while unsearched and len(cuts) < _MOST_CUTS:
        first, stop = unsearched.pop(0)
        may_boot = cells["start_s"][first] - trace.start_s <= tuning.LONGEST_STARTUP_SHARE * trace.duration_s
        search = _Search(cells[first:stop], bottom, shortest_s, covered_s, may_boot, first == 0, has_visit)
        if cluster := search.best():
            edges = sorted({first, first + cluster.first, first + cluster.stop, stop})
            has_visit |= cluster.keeps_routine and first + cluster.first > 0
            cuts += edges[1:-1]
            unsearched += itertools.pairwise(edges)
    cuts.sort()
    times_s = [trace.start_s, *cells["start_s"][cuts[1:-1]].tolist(), trace.end_s]
    return [
        segment_of(cells[cuts[number] : cuts[number + 1]], times_s[number], times_s[number + 1])
        for number in range(len(cuts) - 1)
    ]


def brief_lead_in(trace: Trace, quantity: Quantity) -> Segment | None:
    """Find a first moment, too brief to be cut out, at a level to which the trace never returns."""
    if trace.duration_s < tuning.SHORTEST_STORY_S:
        return None
    until_s = trace.start_s + tuning.SHORTEST_EPISODE_S
    cells = np.concatenate([np.empty(0, BIN), *trace.window(end_s=until_s).outline(quantity)])
    lowest = trace.window(until_s).stats(quantity).percentile(1)
    risen = np.flatnonzero(cells["mean"] > lowest / tuning.EPISODE_CONTRAST)
    if not (lowest > 0 and len(risen) and risen[0]):
        return None
    return segment_of(cells[: risen[0]], trace.start_s, float(cells["start_s"][risen[0]]))


def _settled_close(cells: Outline, bottom: float) -> int:
    """Find where a busy opening settles for good on a level above its own dips. Give 0 if it does not."""
    means = cells["mean"]
    level = low_level(cells[int((1 - tuning.ROUTINE_SHARE) * len(cells)) :])
    first, stop = stretches(means > level / tuning.EPISODE_CONTRAST)
    if level < bottom or len(first) < 2 or first[0] > 0 or stop[-1] < len(cells):
        return 0
    opening, close = np.split(cells, first[-1:])
    least_s = max(tuning.SHORTEST_STORY_S, tuning.ROUTINE_SHARE * cells["covered_s"].sum())
    is_longest = len(close) > tuning.EPISODE_CONTRAST * (stop - first)[:-1].max()
    has_settled = close["covered_s"].sum() > least_s and is_longest and is_level(close)
    was_busier = opening["mean"].mean() > close["mean"].mean()
    had_dips = low_level(opening) * tuning.ROUTINE_SWING < level
    return len(opening) if has_settled and was_busier and had_dips else 0


def _ladder(low: float, high: float) -> Floats:
    return low * tuning.LADDER_RUNG ** np.arange(
        max(math.ceil(math.log(max(high / low, 1.0), tuning.LADDER_RUNG)), 0)
    )


@dataclass(frozen=True)
class _Search:
    """One piece of the trace. Its clock stops during gaps, so that lost samples are not taken for a pause."""

    cells: Outline
    #: Levels below this are alike.
    bottom: float
    shortest_s: float
    #: Of the whole trace.
    whole_s: float
    may_boot: bool
    #: Whether the trace begins with this piece.
    is_first: bool
    #: Whether a visit to another routine was cut out already. The remaining ones may then look timed by chance.
    has_visit: bool

    @cached_property
    def _edges_s(self) -> Floats:
        return np.concatenate(([0.0], np.cumsum(self.cells["covered_s"])))

    @cached_property
    def _charges(self) -> Floats:
        return np.concatenate(([0.0], np.cumsum(self.cells["mean"] * self.cells["covered_s"])))

    @cached_property
    def _logs(self) -> Floats:
        return np.concatenate(
            ([0.0], np.cumsum(np.log(np.maximum(self.cells["mean"], self.bottom), dtype=float)))
        )

    @cached_property
    def _floor(self) -> float:
        return max(low_level(self.cells), self.bottom)

    def _length_s(self, first: int, stop: int) -> float:
        return float(self._edges_s[stop] - self._edges_s[first])

    def _mean(self, first: int, stop: int) -> float:
        return float(self._charges[stop] - self._charges[first]) / self._length_s(first, stop)

    def best(self) -> _Cluster | None:
        clusters = sorted(self._clusters(), key=lambda cluster: -cluster.gain)
        return next((each for each in clusters if not (each.keeps_routine and self._recurs(each))), None)

    def _recurs(self, cluster: _Cluster) -> bool:
        """Say whether stretches as busy come again and again, though only this one reached its level."""
        length = cluster.stop - cluster.first
        level = self._mean(cluster.first, cluster.stop) / tuning.EPISODE_CONTRAST
        is_busy = self.cells["mean"] > level
        is_alike = np.ones(len(is_busy) + 1 - length, bool)
        # A plateau is busy for as long as a fast beat is, but rises only once.
        for marks in (is_busy, np.diff(is_busy, prepend=False) & is_busy):
            running = np.concatenate(([0], np.cumsum(marks)))
            counts = running[length:] - running[:-length]
            is_alike &= counts * tuning.LADDER_RUNG >= counts[cluster.first]
        first, stop = stretches(is_alike)
        is_apart = first[1:] - stop[:-1] > length / 2
        middles = (first[np.append(True, is_apart)] + stop[np.append(is_apart, True)] - 1) // 2
        return self._is_habit(self._edges_s[middles], self._edges_s[middles + length])

    def _is_habit(self, starts_s: Floats, ends_s: Floats) -> bool:
        return is_habit(starts_s, ends_s, may_be_timed=not self.has_visit)

    def _clusters(self) -> Iterator[_Cluster]:
        means = self.cells["mean"]
        total_s = float(self._edges_s[-1])
        if total_s < 2 * self.shortest_s:
            return
        for level in _ladder(max(float(means.min()), self.bottom), float(means.max())).tolist():
            first, stop = stretches(means > level)
            if len(first) == 0:
                continue
            pauses_s = self._edges_s[first[1:]] - self._edges_s[stop[:-1]]
            count = 0
            for longest_s in [0.0, *_ladder(total_s / len(means), total_s / tuning.NEIGHBOUR_PAUSES)]:
                ends = np.flatnonzero(pauses_s > longest_s)
                if len(ends) + 1 != count:
                    count = len(ends) + 1
                    yield from self._outstanding(level, first, stop, pauses_s, ends)

    def _outstanding(
        self, level: float, first: Indexes, stop: Indexes, pauses_s: Floats, ends: Indexes
    ) -> Iterator[_Cluster]:
        """Yield the longest clusters, if few others are like them. `ends` holds the last wake of all but the last."""
        heads = np.append(0, ends + 1)
        tails = np.append(ends, len(first) - 1)
        starts_s = self._edges_s[first[heads]]
        ends_s = self._edges_s[stop[tails]]
        lengths_s = ends_s - starts_s
        longest_s = float(lengths_s.max())
        peers = np.flatnonzero(lengths_s * tuning.ALIKE_LENGTH >= longest_s).tolist()
        if longest_s < self.shortest_s or self._is_habit(starts_s[peers], ends_s[peers]):
            return
        for number, peer in enumerate(peers):
            head = int(heads[peer])
            tail = int(tails[peer])
            # A neighbour's wake may have come just before a long train, or just after it.
            stray = int(tail - head > 2 * tuning.ROUTINE_SLICES)
            inner_s = float(pauses_s[head + stray : tail - stray].max(initial=0.0))
            beside = [pauses_s[at] for at in (head - 1, tail) if 0 <= at < len(pauses_s)]
            if min(beside, default=math.inf) < tuning.ENDING_PAUSE * inner_s:
                continue
            before = int(stop[tails[peers[number - 1]]]) if number else 0
            after = int(first[heads[peers[number + 1]]]) if number + 1 < len(peers) else len(self.cells)
            bounds = (before, int(first[head]), int(stop[tail]), after)
            if cluster := self._as_episode(level, bounds, inner_s, is_alone=len(peers) == 1):
                yield cluster

    def _as_episode(
        self, level: float, bounds: tuple[int, int, int, int], inner_s: float, *, is_alone: bool
    ) -> _Cluster | None:
        """`bounds` holds where its earlier neighbour starts, where it starts and stops, and where the later stops."""
        before, first, stop, after = bounds
        count = len(self.cells)
        length_s = self._length_s(first, stop)
        lead_s = self._length_s(0, first)
        trail_s = self._length_s(stop, count)
        least_s = max(self.shortest_s, tuning.NEIGHBOUR_PAUSES * inner_s)
        # What is too short to be a neighbour, at an end of the piece, is just a pause of this episode.
        if before == 0 and lead_s < least_s:
            first = 0
        if after == count and trail_s < least_s:
            stop = count
        neighbours = [(start, end) for start, end in ((before, first), (stop, after)) if start < end]
        if length_s < self.shortest_s or not neighbours:
            return None
        if not all(
            self._length_s(*each) >= least_s and self._rests_below(level, *each) for each in neighbours
        ):
            return None
        keeps_routine = self._keeps_routine(first, stop, level)
        if not all(self._differs((first, stop), each, keeps_routine=keeps_routine) for each in neighbours):
            return None
        is_raised = np.median(self.cells["min"][first:stop]) > min(level, tuning.ROUTINE_SWING * self._floor)
        is_brief = length_s < tuning.SHORTEST_STORY_S and not (first == 0 and self.is_first)
        if keeps_routine and is_raised and is_brief:
            # It is a plateau, over which a fast beat goes on.
            return None
        if not keeps_routine:
            # Otherwise it is a long wake, unless it is the way in which the device began, or mostly ran.
            opens = first == 0 and self.may_boot and not self._sleeps_at_both_ends(bounds[1], level)
            closes = stop == count and self._closes(first, length_s)
            is_busy = float(np.mean(self.cells["mean"][first:stop] > level)) >= tuning.DENSE_SHARE
            if not (is_alone and is_busy and (opens or closes or self._is_plugged_in(first, stop))):
                return None
            if opens:
                stop = self._settling(stop, after)
        return _Cluster(first, stop, level, keeps_routine, self._gain(first, stop))

    def _closes(self, first: int, length_s: float) -> bool:
        """Say whether the last stretch fills most of the piece, or is a step from one level to another."""
        is_lasting = length_s > tuning.ROUTINE_SHARE * self.whole_s
        is_step = length_s > tuning.SHORTEST_STORY_S and all(map(is_level, np.split(self.cells, [first])))
        return bool(is_lasting and (is_step or length_s > self._edges_s[-1] / 2))

    def _sleeps_at_both_ends(self, first: int, level: float) -> bool:
        """Say whether the cells before `first` are the bare sleep that it ends in, as around one captured wake."""
        count = len(self.cells)
        closing = int((1 - tuning.DENSE_SHARE) * count)
        if first < tuning.FEWEST_EPISODE_SAMPLES or self.cells["mean"][closing:].max() > level:
            return False
        before = self._mean(0, first)
        has_power = before > tuning.OFF_NOISE * tuning.OFF_A
        return has_power and is_within(tuning.NEW_FLOOR, before, self._mean(closing, count))

    def _is_plugged_in(self, first: int, stop: int) -> bool:
        """Say whether it mostly sleeps from `first` to `stop`, and reads only an offset before and after."""
        count = len(self.cells)
        if first == 0 or stop == count:
            return False
        outside = max(abs(self._mean(0, first)), abs(self._mean(stop, count)))
        usual = float(np.median(self.cells["mean"][first:stop]))
        peak = float(self.cells["max"][first:stop].max())
        sleeps = tuning.OFF_A < usual < min(tuning.ASLEEP_A, peak / tuning.ROUTINE_SWING)
        # A microamp may be a deeper sleep, unless the capture is mostly of what lies between.
        offset = tuning.OFF_A if self._length_s(first, stop) > self.whole_s / 2 else tuning.OPEN_CIRCUIT_A
        return sleeps and outside < offset

    def _rests_below(self, level: float, first: int, stop: int) -> bool:
        """Say whether a level is clear of a stretch's noise, in which clusters come by chance."""
        means = self.cells["mean"][first:stop]
        low, median = np.percentile(means, (tuning.LOW_PERCENTILE, 50))
        # A stretch that steps from one level to another is wider than its noise, but has a top.
        reach = min(tuning.NOISE_REACH * (median - low), means.max() - median)
        return bool(level >= median + max(reach, _LEAST_CLEARANCE * median))

    def _settling(self, stop: int, after: int) -> int:
        """Move a start-up's end back over what already looks like the cells after it, such as its first wake."""
        levels = np.maximum(self.cells["mean"][:after], self.bottom)
        contrast = np.abs(np.log(levels[:stop] / np.median(levels[stop:])))
        is_unlike = contrast > math.log(tuning.EPISODE_CONTRAST / tuning.LADDER_RUNG)
        return int(np.cumsum(is_unlike - tuning.DENSE_SHARE / 2).argmax()) + 1

    def _differs(self, own: tuple[int, int], beside: tuple[int, int], *, keeps_routine: bool) -> bool:
        """Say whether one stretch of cells stands above another, in its mean or in its lowest level."""
        cells = self.cells[slice(*own)]
        neighbour = self.cells[slice(*beside)]
        mean = self._mean(*own)
        usual = self._mean(*beside)
        if keeps_routine:
            # One costly wake does not set a routine apart from its like, nor does a boot hide a quieter one.
            mean = usual_mean(cells)
            usual = min(usual, usual_mean(neighbour))
        if mean >= tuning.EPISODE_CONTRAST * max(usual, self.bottom):
            return True
        is_higher = low_level(cells) >= tuning.EPISODE_CONTRAST * max(low_level(neighbour), self.bottom)
        return is_higher and not is_dense(cells)

    def _keeps_routine(self, first: int, stop: int, level: float) -> bool:
        cells = self.cells[first:stop]
        if len(cells) < 2 * tuning.ROUTINE_SLICES:
            return False
        starts = np.arange(tuning.ROUTINE_SLICES) * len(cells) // tuning.ROUTINE_SLICES
        peaks = np.maximum.reduceat(cells["max"], starts)
        troughs = np.minimum.reduceat(cells["min"], starts)
        # One slice may fall between two wakes.
        return int(np.count_nonzero((peaks <= level) | (troughs * tuning.ROUTINE_SWING > peaks))) <= 1

    def _gain(self, first: int, stop: int) -> float:
        count = len(self.cells)
        inside = stop - first
        logs = float(self._logs[stop] - self._logs[first])
        difference = logs / inside - (float(self._logs[-1]) - logs) / (count - inside)
        return inside * (count - inside) / count * difference**2
