"""Turns whatever a meter delivers into blocks and gaps that follow each other on the recorder's clock.

A stream is timed by its sample count, and compared with the host each second: a lag over 0.25 s is a gap, and a smaller
one is crystal drift, which is followed at 200 ppm.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ampdiff.core.blocks import Block, Gap, clip, continues, join, uneven
from ampdiff.core.meter import MeterInfo
from ampdiff.core.units import format_duration
from ampdiff.drivers.base import Reading
from ampdiff.recorder.clock import StreamClock

_UNEXPLAINED = "samples were lost, or the computer was too busy or asleep"
_LATE = "the meter answered late, or the computer was too busy or asleep"
_SHORTEST_S = 1e-6
#: A reading that has stood this long is written out, so that a crash loses under a second.
_HOLD_UNWRITTEN_S = 0.3
_OVERDUE_S = 4.0


@dataclass
class _Standing:
    """The latest reading, which stands until the next one or until it expires."""

    reading: Reading
    expires_s: float
    written: bool = False


class Timeline:
    def __init__(self, info: MeterInfo) -> None:
        self.info = info
        self.assumed_voltage_v: float | None = None
        self.end_s = 0.0
        self._pieces: list[Block | Gap] = []
        self._rows: list[tuple[float, float, Reading, bool]] = []
        self._standing: _Standing | None = None
        self._stream = StreamClock(0.0, exact=True)
        self._exact = True
        self._reason = "the meter was starting"
        self._lost = False

    def restart(self, time_s: float, *, exact: bool) -> None:
        """The meter's clock starts again from zero."""
        self._stream, self._exact, self._lost = StreamClock(time_s, exact=exact), exact, False

    def explain(self, reason: str) -> None:
        """Name the cause of the next gap."""
        self._reason = reason

    def lose(self, time_s: float, reason: str) -> None:
        self._end_standing(time_s)
        self._reason, self._lost = reason, True

    def step(self, time_s: float, step_s: float) -> None:
        size = format_duration(abs(step_s))
        if step_s < 0:
            self._add(Gap(self.end_s, self.end_s, f"the clock was set back by {size}; no samples were lost"))
            return
        self._end_standing(time_s)
        self._stream.skip(step_s)
        self._reason = f"the computer slept, or its clock jumped ahead, by {size}"

    def add_block(self, arrival_s: float, block: Block) -> Block | None:
        start_s, scale = self._stream.place(block.start_s, block.end_s, arrival_s)
        interval_s = None if block.interval_s is None else block.interval_s * scale
        assumed = None if block.voltage_v is not None else self.assumed_voltage_v or block.assumed_voltage_v
        block = replace(block, start_s=start_s, interval_s=interval_s, assumed_voltage_v=assumed)
        # A meter may give single readings while it is slow, and blocks once it is fast.
        self._end_standing(start_s)
        placed = clip(block, self.end_s - 1e-9, math.inf)
        if placed is not None:
            self._resume(placed.start_s, tolerance_s=(interval_s or _SHORTEST_S) * 0.75)
            self._add(placed)
            self.end_s = placed.end_s
        return placed

    def add_reading(self, arrival_s: float, reading: Reading, stands_s: float) -> None:
        self._end_standing(arrival_s)
        self._resume(arrival_s, tolerance_s=_SHORTEST_S)
        self._standing, self._reason = _Standing(reading, arrival_s + stands_s), _LATE

    def drain(self, now_s: float, *, everything: bool = False) -> list[Block | Gap]:
        """All that is settled since the last call."""
        if self._standing and (everything or now_s - self.end_s > _HOLD_UNWRITTEN_S):
            self._write_standing(now_s)
        if self._lost:
            self._skip_to(now_s)
        elif not self._exact:
            self._skip_to(now_s - _OVERDUE_S)
        self._gather_rows()
        pieces, self._pieces = self._pieces, []
        return _joined(pieces)

    def _resume(self, time_s: float, tolerance_s: float) -> None:
        if time_s - self.end_s > tolerance_s:
            self._skip_to(time_s)
        self._reason, self._lost = _UNEXPLAINED, False

    def _skip_to(self, time_s: float) -> None:
        if time_s > self.end_s:
            self._add(Gap(self.end_s, time_s, self._reason))
            self.end_s = time_s

    def _write_standing(self, until_s: float) -> None:
        if (standing := self._standing) is None:
            return
        duration_s = min(until_s, standing.expires_s) - self.end_s
        if duration_s >= _SHORTEST_S or not standing.written:
            duration_s = max(duration_s, _SHORTEST_S)
            self._rows.append((self.end_s, duration_s, standing.reading, standing.written))
            self.end_s += duration_s
            standing.written = True

    def _end_standing(self, time_s: float) -> None:
        self._write_standing(time_s)
        self._standing = None

    def _add(self, piece: Block | Gap) -> None:
        self._gather_rows()
        self._pieces.append(piece)

    def _gather_rows(self) -> None:
        if not self._rows:
            return
        starts, durations, readings, held = zip(*self._rows, strict=True)
        measured: dict[str, Any] = {
            quantity: np.array([getattr(reading, quantity) for reading in readings], np.float32)
            for quantity in self.info.quantities
        }
        assumed = None if "voltage_v" in measured else self.assumed_voltage_v
        timing = np.array(starts), np.array(durations)
        self._pieces.append(uneven(*timing, held=np.array(held), assumed_voltage_v=assumed, **measured))
        self._rows = []


def _joined(pieces: list[Block | Gap]) -> list[Block | Gap]:
    runs: list[list[Block] | Gap] = []
    for piece in pieces:
        if isinstance(piece, Gap):
            runs.append(piece)
        elif runs and isinstance(run := runs[-1], list) and continues(run[-1], piece):
            run.append(piece)
        else:
            runs.append([piece])
    return [run if isinstance(run, Gap) else join(run) for run in runs]
