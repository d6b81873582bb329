"""How often a kind of wake comes in the long run, counted over whole cycles, and how sure that is."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ampdiff.analysis import tuning
from ampdiff.analysis.estimate import Estimate, mean_interval, narrowest, series_mean, widest
from ampdiff.analysis.kinds import beat, bursts_of, irregularity, train_length
from ampdiff.analysis.wakes import Indexes, Wakes
from ampdiff.core.blocks import Floats, Gap

#: The standard error of a span whose two ends are each known to a step, in steps: the root of 2/12.
_ROUNDED_ENDS = 0.41


@dataclass(frozen=True)
class Clock:
    """The time in which wakes were counted."""

    start_s: float
    end_s: float
    gaps: Sequence[Gap]
    bin_s: float
    #: Whether `end_s` is the end of the capture, and not only of an episode.
    is_last: bool

    @cached_property
    def _lost(self) -> tuple[Floats, Floats]:
        """The edges of the gaps, and the time lost by each edge."""
        edges = np.maximum.accumulate(
            [self.start_s, *(t for gap in self.gaps for t in (gap.start_s, gap.end_s))]
        )
        in_gap = np.arange(len(edges)) % 2 == 0
        return edges, np.cumsum(np.diff(edges, prepend=self.start_s) * in_gap)

    def seen_s(self, times_s: Floats) -> Floats:
        """Time since the start, on a clock that stops during gaps."""
        return times_s - self.start_s - np.interp(times_s, *self._lost)

    @property
    def covered_s(self) -> float:
        return float(self.seen_s(np.array([self.end_s]))[0])

    def unbroken(self, starts_s: Floats) -> Floats:
        """Give the intervals as they would be with no gap, or other episode, to hide a turn.

        One that holds a whole number of the usual ones counts as one of them, and any other is left out.
        """
        elapsed_s = np.diff(starts_s)
        lost_s = elapsed_s - np.diff(self.seen_s(starts_s))
        is_clear = lost_s < tuning.ON_TIME * elapsed_s
        if not (self.gaps and is_clear.any()):
            return elapsed_s[is_clear]
        usual_s = np.median(elapsed_s[is_clear])
        may_hide = (lost_s > 1e-6) & (elapsed_s > tuning.SKIPPED_TURN * usual_s)
        turns = np.where(may_hide, np.round(elapsed_s / usual_s), 1)
        slips = np.abs(elapsed_s / usual_s - turns)
        intervals_s: Floats = (elapsed_s / turns)[(is_clear & ~may_hide) | (slips < tuning.OWN_CLOCK)]
        return intervals_s

    def period_s(self, starts_s: Floats) -> float | None:
        """Give the period, if the wakes keep a beat."""
        return beat(self._unbroken_starts(starts_s)) if len(starts_s) > 1 else None

    def train_length(self, starts_s: Floats) -> int:
        """Count the wakes of a cycle. Turns that gaps hid may leave the others in a pattern, which is none."""
        length = train_length(starts_s)
        return min(length, train_length(self._unbroken_starts(starts_s))) if length > 1 else 1

    def _unbroken_starts(self, starts_s: Floats) -> Floats:
        return np.cumsum(np.append(0.0, self.unbroken(starts_s)))


def long_run_rate(wakes: Wakes, parts: float, clock: Clock, cycles_s: Floats | None) -> Estimate:
    """`parts` is how many more wakes the cut ones add up to.

    `cycles_s` are the times of the routine's slowest regular wake, with which these may come.
    """
    starts_s = clock.seen_s(wakes["start_s"])
    count = len(wakes)
    by_count = Estimate((count + parts) / clock.covered_s, math.sqrt(count) / clock.covered_s)
    if count == 1:
        # A wake that took hold and never ended is a fact about the run, not the luck of its timing.
        is_lasting = wakes["end_s"][0] - wakes["start_s"][0] > clock.covered_s * tuning.LASTING_SHARE
        never_ended = clock.is_last and wakes["cut"][0] and wakes["end_s"][0] >= clock.end_s - clock.bin_s
        is_stuck = never_ended and is_lasting and starts_s[0] > 0
        return Estimate(1.0, tuning.STUCK_SPREAD if is_stuck else tuning.ONE_OFF_SPREAD).scaled(
            by_count.value
        )
    period_s = clock.period_s(wakes["start_s"])
    bursts = bursts_of(starts_s)
    # Brief pauses are turns that another wake hid.
    bursts = bursts if bursts and bursts.paused > 1 - tuning.BEAT_SHARE else None
    if not clock.gaps:
        if bursts and bursts.is_pattern:
            counted = _from_head_to_head(starts_s, bursts.heads, clock)
        else:
            counted = _in_cycles(starts_s, clock, cycles_s, has_beat=period_s is not None)
        if counted:
            return counted
    # One pause may be a time in which a slower wake hid every turn.
    if period_s and bursts and not bursts.is_pattern and len(bursts.heads) > 1:
        # Each burst is one event, so that the count is compound Poisson.
        sizes = np.diff(bursts.heads, prepend=0, append=count)
        return Estimate(1.0, float(np.linalg.norm(sizes)) / count).scaled(by_count.value)
    unbroken_s = clock.unbroken(wakes["start_s"])
    if len(unbroken_s) == 0:
        # Each interval has a gap, which may hide any number of turns.
        return Estimate(1.0, tuning.LONE_INTERVAL_SPREAD).scaled(by_count.value)
    intervals_s = unbroken_s if period_s else np.diff(starts_s)
    mean_s = float(intervals_s.mean())
    absent_s = max(starts_s[0], clock.covered_s - starts_s[-1])
    if mean_s <= 0 or absent_s > tuning.ABSENT_PERIODS * mean_s + tuning.ABSENT_SIGMAS * intervals_s.std():
        # It came for only a part of the time. A beat that both began and stopped is one event, however long.
        least_absent_s = min(starts_s[0], clock.covered_s - starts_s[-1])
        is_one_spell = period_s and least_absent_s > tuning.ABSENT_PERIODS * mean_s
        return Estimate(1.0, tuning.ONE_OFF_SPREAD).scaled(by_count.value) if is_one_spell else by_count
    # A few intervals say little of their own spread, but it is seldom worse than chance.
    chance = max(1.0, float(intervals_s.std()) / mean_s) * tuning.CHANCE_BOUND / math.sqrt(count)
    rate = _per_interval(intervals_s, clock.bin_s)
    if period_s is None and count > 2:
        # Where the capture happens to begin and end adds a wake, or takes one away.
        rate = rate.scaled(by_count.value * mean_s).widened(_ROUNDED_ENDS / clock.covered_s)
    return narrowest(rate, Estimate(rate.value, rate.value * chance))


def _per_interval(intervals_s: Floats, bin_s: float) -> Estimate:
    interval = mean_interval(intervals_s)
    interval = widest(interval, Estimate(interval.value, _ROUNDED_ENDS * bin_s / len(intervals_s)))
    return interval.scaled(1 / interval.value**2)


def _from_head_to_head(starts_s: Floats, heads: Indexes, clock: Clock) -> Estimate | None:
    # The first wake is a head too, if as long a pause comes before it.
    pause_s = tuning.ENDING_PAUSE * float(np.median(np.diff(starts_s)))
    heads = np.append(0, heads) if starts_s[0] > pause_s else heads
    if len(heads) == 1:
        return Estimate(1.0, tuning.ONE_OFF_SPREAD).scaled(len(starts_s) / clock.covered_s)
    absent_s = max(starts_s[0], clock.covered_s - starts_s[-1])
    if absent_s > tuning.ABSENT_PERIODS * np.diff(starts_s[heads]).mean():
        return None
    return _counted(np.diff(heads).astype(np.float64), starts_s[heads], clock.bin_s)


def _in_cycles(starts_s: Floats, clock: Clock, cycles_s: Floats | None, *, has_beat: bool) -> Estimate | None:
    """Count the wakes within the cycles of a slower one, if their number there holds steady."""
    if cycles_s is None or (has_beat and irregularity(starts_s) < tuning.ON_TIME):
        return None
    edges_s = clock.seen_s(cycles_s)
    counts = np.diff(np.searchsorted(starts_s, edges_s)).astype(np.float64)
    # Counts by chance would vary as much as their mean.
    if counts.var(ddof=1) >= tuning.OWN_CLOCK * counts.mean():
        return None
    return _counted(counts, edges_s, clock.bin_s)


def _counted(counts: Floats, edges_s: Floats, bin_s: float) -> Estimate:
    return series_mean(counts).times(_per_interval(np.diff(edges_s), bin_s))
