"""How long each row stands, and where the holes are.

Each row stands until the next. The last stands as long as the one before, or as most do if that is shorter, or as one
of the last four did if that is ten times shorter still. At an even rate, any missing row is a hole. Otherwise a hole is
a step of over 50 ms, and ten times longer than nearly all the eight around it.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ampdiff.core.blocks import FAST_INTERVAL_S, Block, uneven
from ampdiff.core.units import format_duration
from ampdiff.formats.capture import BLOCK_SAMPLES
from ampdiff.formats.questions import ambiguous
from ampdiff.formats.table.numbers import Doubles
from ampdiff.formats.table.spacing import Spacing, need_rate
from ampdiff.formats.table.spill import Columns, Spill

#: A step is a hole if it is this many times longer than nearly all the steps around it.
_HOLE_FACTOR = 10.0
#: A computer that stamps rows as they arrive pauses this long without losing any.
_HOST_PAUSE_S = 0.05
#: Rows may seem to overlap by this share of their length, where their times were rounded.
_ROUNDED_LENGTH = 0.1
_NEIGHBOURS = 4
_MOST_ROWS_A_STAMP = 4 * BLOCK_SAMPLES


class Span(NamedTuple):
    """Consecutive rows, with times that count from the first row of the table."""

    first: int
    starts_s: Doubles
    durations_s: Doubles
    #: The rows that a hole follows, and its length.
    holes: np.ndarray
    holes_s: Doubles


class Timeline:
    """Of rows that are in time order."""

    def __init__(self, spill: Spill, spacing: Spacing, *, holds: bool) -> None:
        """With `holds`, a row stands until the next however long that is."""
        self._spill, self._spacing, self._holds = spill, spacing, holds
        self.origin_s = float(spill.column("time", 0, 1)[0])
        self.interval_s = spacing.interval_s

    def _times(self, first: int, stop: int) -> Doubles:
        times: Doubles = self._spill.column("time", first, stop) - self.origin_s
        return times

    def spans(self) -> Iterator[Span]:
        first, before = 0, np.empty(0)
        while first < self._spill.rows:
            if "duration" in self._spill:
                span = self._stated(first)
            else:
                span, before = self._inferred(first, before)
            yield span
            first += len(span.starts_s)

    def _stated(self, first: int) -> Span:
        times = self._times(first, first + BLOCK_SAMPLES + 1)
        lengths = self._spill.column("duration", first, first + BLOCK_SAMPLES)
        steps = np.diff(times, append=np.inf)[: len(lengths)]
        self._check_no_overlap(times[: len(lengths)], lengths)
        if not (steps > 0).all():
            raise need_rate("Rows that state their duration share a time.")
        holes = np.flatnonzero((steps > lengths * 1.001 + 1e-9) & np.isfinite(steps))
        return Span(first, times[: len(lengths)], np.minimum(lengths, steps), holes, (steps - lengths)[holes])

    def _check_no_overlap(self, starts_s: Doubles, lengths_s: Doubles) -> None:
        """A level may be cut short by the next row. Not so one that outlasts that row, or an amount of energy."""
        if len(starts_s) < 2:
            return
        ends_s = starts_s + lengths_s
        steps_s = np.diff(starts_s)
        # Rows that share a coarse stamp may yet follow one another, before the next stamp.
        next_stamp = np.searchsorted(starts_s, starts_s[:-1], "right")
        room_s = np.append(starts_s, np.inf)[next_stamp] - starts_s[:-1]
        repeats = (steps_s == 0) & (lengths_s[:-1] + lengths_s[1:] > room_s * (1 + _ROUNDED_LENGTH))
        outlasts = (steps_s > 0) & (ends_s[:-1] - ends_s[1:] > _ROUNDED_LENGTH * lengths_s[:-1])
        shared_s = np.maximum(lengths_s[:-1] - steps_s, 0) * (steps_s > 0)
        counts_twice = "energy" in self._spill and shared_s.sum() > _ROUNDED_LENGTH * lengths_s.sum()
        if (faults := np.flatnonzero(repeats | outlasts | ((shared_s > 0) & counts_twice))).size:
            raise ambiguous(
                f"Two rows cover the same time, {format_duration(starts_s[faults[0] + 1])} after the first row.",
                "Remove the rows that repeat others or lie inside them, or choose some with --column series=NAME.",
            )

    def _inferred(self, first: int, before: Doubles) -> tuple[Span, Doubles]:
        """`before` holds the steps that led up to `first`; so does what is returned, for the next span."""
        spacing = self._spacing
        for size in (BLOCK_SAMPLES, _MOST_ROWS_A_STAMP * (_NEIGHBOURS + 2)):
            times = self._times(first, first + size)
            steps, is_last = np.diff(times), first + size >= self._spill.rows
            if spacing.step_s and steps.size and np.abs(steps - spacing.step_s).max() < spacing.step_s / 100:
                lengths = np.append(steps, steps[-1]) if is_last else steps
                span = Span(first, times[: len(lengths)], lengths, np.empty(0, int), np.empty(0))
                return span, steps[-_NEIGHBOURS:]
            stamps = np.flatnonzero(np.append(True, steps > spacing.same_s))
            if is_last or len(stamps) > _NEIGHBOURS + 1:
                return self._between_stamps(first, times, stamps, before, is_last=is_last)
        raise need_rate(f"More than {_MOST_ROWS_A_STAMP:,} rows share one time.")

    def _between_stamps(
        self, first: int, times: Doubles, stamps: np.ndarray, before: Doubles, *, is_last: bool
    ) -> tuple[Span, Doubles]:
        steps, counts = np.diff(times[stamps]), np.diff(stamps, append=len(times))
        around, typical_s = np.concatenate((before, steps)), self._spacing.typical_s
        is_hole = self._are_holes(around)[len(before) :]
        # Before a hole, and at the end, a row stands as long as the one before it, or as most rows do.
        usual = np.minimum(np.append(typical_s, around), typical_s)[len(before) :]
        lengths = np.where(np.append(is_hole, True), usual, np.append(steps, np.inf))
        # In a log of changes, a last burst must not be held for as long as the sleep before it.
        if is_last and (shortest_s := around[-_NEIGHBOURS:].min(initial=np.inf)) * _HOLE_FACTOR < lengths[-1]:
            lengths[-1] = shortest_s
        if is_last and len(counts) > 1 and counts[-1] < counts[-2]:
            lengths[-1] *= counts[-1] / counts[-2]
        # The last few stamps wait for the next span, which knows the steps after them.
        kept = len(stamps) if is_last else len(stamps) - _NEIGHBOURS - 1
        holes, stamps_kept, counts = np.flatnonzero(is_hole[:kept]), stamps[:kept], counts[:kept]
        # Rows that share a stamp share its time evenly.
        each = np.repeat(lengths[:kept] / counts, counts)
        places = np.arange(len(each)) - np.repeat(stamps_kept, counts)
        starts = np.repeat(times[stamps_kept], counts) + places * each
        span = Span(first, starts, each, stamps[holes + 1] - 1, steps[holes] - lengths[holes])
        return span, around[: len(before) + kept][-_NEIGHBOURS:]

    def _are_holes(self, steps: Doubles) -> np.ndarray:
        if self._holds or len(steps) < 2:
            return np.zeros(len(steps), bool)
        holes = _stand_out(steps, steps > _HOST_PAUSE_S, _HOLE_FACTOR)
        if step_s := self._spacing.step_s:
            missed = steps / step_s - 1
            slack = 0.4 if step_s <= FAST_INTERVAL_S else 0.01
            holes |= _stand_out(steps, (missed > 0.5) & (np.abs(missed - np.round(missed)) < slack), 1.5)
            holes |= _stand_out(steps, missed > _HOLE_FACTOR, _HOLE_FACTOR)
        return holes

    def blocks(self, span: Span, columns: Columns, **fields: Any) -> Iterator[Block]:
        """Evenly spaced wherever the rows allow it."""
        if (interval_s := self.interval_s) and len(span.holes) <= 16 + len(span.starts_s) // 1024:
            edges = [0, *(span.holes + 1).tolist(), len(span.starts_s)]
            runs = [(first, stop) for first, stop in pairwise(edges) if first < stop]
            starts = [self._on_grid(span, first, stop, interval_s) for first, stop in runs]
            if None not in starts:
                for start_s, (first, stop) in zip(starts, runs, strict=True):
                    cut: dict[str, Any] = {name: values[first:stop] for name, values in columns.items()}
                    yield Block(start_s=start_s or 0.0, interval_s=interval_s, **cut, **fields)
                return
        yield uneven(span.starts_s, span.durations_s, **columns, **fields)

    @staticmethod
    def _on_grid(span: Span, first: int, stop: int, interval_s: float) -> float | None:
        """Where these rows start, if they can be taken as evenly spaced."""
        slack_s = interval_s * (0.35 if interval_s <= FAST_INTERVAL_S else 1e-3)
        starts = span.starts_s[first:stop]
        strays = starts - np.arange(stop - first) * interval_s
        if abs(span.durations_s[stop - 1] - interval_s) > 2 * slack_s:
            return None
        start_s = round(float(starts[0]) / interval_s) * interval_s
        if np.abs(strays - start_s).max() <= slack_s and abs(start_s - starts[0]) < slack_s:
            return start_s
        return float(starts[0]) if np.ptp(strays) <= interval_s * 1e-3 else None


def _stand_out(steps: Doubles, suspected: np.ndarray, factor: float) -> np.ndarray:
    """Which of the suspected steps are `factor` times longer than nearly all their neighbours."""
    suspects, found = np.flatnonzero(suspected), np.zeros(len(steps), bool)
    shifts = [shift for shift in range(2 * _NEIGHBOURS + 1) if shift != _NEIGHBOURS]
    near = np.pad(steps, _NEIGHBOURS, constant_values=np.nan)[suspects[:, None] + shifts]
    similar, known = (near * factor >= steps[suspects, None]).sum(axis=1), np.isfinite(near).sum(axis=1)
    found[suspects] = (similar < 2) & (similar * 2 < known)
    return found


def hold_sparse(spill: Spill, name: str) -> int:
    """Carry a channel that is sampled on every n-th row across the rows between. Returns n."""
    present = np.flatnonzero(~np.isnan(spill.column(name, 0, BLOCK_SAMPLES)))
    if len(present) < 2 or (spacing := int(np.median(np.diff(present)))) < 2:
        return 1
    most_age = int(spacing * 1.5 - 1 + (spacing > 2))
    # From the end, so that the rows before each range are still as they were read.
    for first, stop in reversed(list(spill.ranges())):
        values = spill.column(name, first - most_age, stop)
        rows = np.arange(len(values))
        latest = np.maximum.accumulate(np.where(np.isnan(values), 0, rows))
        held = np.where(rows - latest <= most_age, values[latest], np.nan)
        spill.write(name, first, held[first - stop :])
    return spacing
