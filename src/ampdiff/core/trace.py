"""One rail's samples over a window of time, wherever they are kept."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Self

import numpy as np

from ampdiff.core.blocks import Block, Gap, Marker, clip, values
from ampdiff.core.meter import MeterInfo, OutputState, Quantity
from ampdiff.core.outline import BIN, Outline, block_outline, coarsen, sample_outline
from ampdiff.core.stats import Stats, block_stats, merge_stats


class Trace(ABC):
    """What analysis, plots and exports read. Times are seconds from the start of the session.

    The methods here work from raw blocks. A stored stream answers them from its summaries instead.
    """

    info: MeterInfo
    start_s: float
    end_s: float
    #: What the user calls its digital lines, such as {"D1": "tx"}.
    line_names: Mapping[str, str]

    def __init__(self, info: MeterInfo, start_s: float, end_s: float) -> None:
        self.info, self.start_s, self.end_s = info, start_s, end_s
        self.line_names = {}
        self._stats: dict[Quantity, Stats] = {}

    @abstractmethod
    def blocks(self) -> Iterator[Block]:
        """The raw samples inside the window, in order."""

    @abstractmethod
    def _gaps(self) -> Iterable[Gap]:
        """At least the gaps that touch the window."""

    @abstractmethod
    def _markers(self) -> Iterable[Marker]:
        """Every marker of the trace, in time order."""

    @property
    def has_samples(self) -> bool:
        """False where only the statistics and the outline were kept."""
        return True

    def window(self, start_s: float | None = None, end_s: float | None = None) -> Self:
        """A view of part of this trace."""
        view = copy.copy(self)
        view.start_s = self.start_s if start_s is None else min(max(start_s, self.start_s), self.end_s)
        view.end_s = self.end_s if end_s is None else max(min(end_s, self.end_s), view.start_s)
        # Most views are of the whole, whose statistics are then worked out only once.
        is_whole = (view.start_s, view.end_s) == (self.start_s, self.end_s)
        view._stats = self._stats if is_whole else {}
        return view

    def stats(self, quantity: Quantity) -> Stats:
        """Time-weighted, with gaps left out. Falsy where the window has no such sample."""
        if quantity not in self._stats:
            self._stats |= {quantity: Stats()} | self._compute_stats()
        return self._stats[quantity]

    def _compute_stats(self) -> dict[Quantity, Stats]:
        totals: dict[Quantity, Stats] = {}
        for block in self.blocks():
            for quantity, part in block_stats(block, mains=self.info.mains).items():
                totals[quantity] = merge_stats([totals.get(quantity, Stats()), part])
        return totals

    def outline(self, quantity: Quantity) -> Iterator[Outline]:
        """The window in pieces, with bins of about 10 ms, or a bin a sample for a slow or uneven meter."""
        for block in self.blocks():
            if (samples := values(block, quantity, mains=self.info.mains)) is not None:
                yield block_outline(block, samples)

    def envelope(self, quantity: Quantity, points: int) -> Outline:
        """About `points` bins over the window, down to single samples, for drawing."""
        if not (width_s := self.duration_s / points):
            return np.empty(0, BIN)
        pieces = [coarsen(piece, self.start_s, width_s) for piece in self._bins(quantity, width_s)]
        bins = np.concatenate([np.empty(0, BIN), *pieces])
        # A stored bin may straddle the window's start.
        bins["start_s"] = np.maximum(bins["start_s"], self.start_s)
        return coarsen(bins, self.start_s, width_s)

    def _bins(self, quantity: Quantity, width_s: float) -> Iterator[Outline]:
        """Bins no wider than `width_s`, where the data allows."""
        for block in self.blocks():
            if (samples := values(block, quantity, mains=self.info.mains)) is not None:
                fine = block.interval_s is None or width_s < 8 * block.interval_s
                yield sample_outline(block, samples) if fine else block_outline(block, samples, width_s / 4)

    def line_name(self, line: int) -> str:
        return self.line_names.get(f"D{line}", f"D{line}")

    def line_number(self, name: str) -> int | None:
        """Find a digital line as `D1`, or by the user's name for it."""
        lines = range(self.info.digital_lines)
        return next((n for n in lines if name.casefold() in (f"d{n}", self.line_name(n).casefold())), None)

    def gaps(self) -> list[Gap]:
        return [
            Gap(max(gap.start_s, self.start_s), min(gap.end_s, self.end_s), gap.reason)
            for gap in self._gaps()
            if (gap.start_s < self.end_s and gap.end_s > self.start_s)
            or self.start_s <= gap.start_s == gap.end_s <= self.end_s
        ]

    def markers(self) -> list[Marker]:
        """The markers inside the window, apart from those that `output` reads."""
        return [m for m in self._markers() if m.kind != "output" and self.start_s <= m.time_s <= self.end_s]

    def _output_changes(self) -> list[Marker]:
        return [marker for marker in self._markers() if marker.kind == "output"]

    @property
    def output(self) -> OutputState | None:
        """The least reassuring state of the meter's output during the window, or None with no switch."""
        changes = self._output_changes()
        states = [marker.label for marker in changes if marker.time_s <= self.start_s][-1:]
        states += [marker.label for marker in changes if self.start_s < marker.time_s < self.end_s]
        by_concern: tuple[OutputState, ...] = ("off", "unknown", "on")
        return next((state for state in by_concern if state in states), None)

    @property
    def duration_s(self) -> float:
        return self.end_s - self.start_s

    @property
    def quantity(self) -> Quantity:
        """What this trace is judged by: current, or power on mains and where there is no current."""
        by_power = (self.info.mains or not self.stats("current_a")) and self.stats("power_w")
        return "power_w" if by_power or "current_a" not in self.info.quantities else "current_a"

    @property
    def coverage(self) -> float:
        """The share of the window that valid samples cover."""
        return min(self.stats(self.quantity).covered_s / self.duration_s, 1.0) if self.duration_s else 0.0

    @property
    def voltage_assumed(self) -> bool:
        """Whether voltage, and any power that follows from it, rests on a nominal figure."""
        return "voltage_v" not in self.info.quantities and bool(self.stats("voltage_v"))


class MemoryTrace(Trace):
    """A trace of blocks that are already in memory."""

    def __init__(
        self,
        info: MeterInfo,
        blocks: Sequence[Block],
        markers: Sequence[Marker] = (),
        gaps: Sequence[Gap] = (),
    ) -> None:
        super().__init__(info, blocks[0].start_s, blocks[-1].end_s)
        self._held_blocks, self._held_markers, self._held_gaps = blocks, markers, gaps

    def blocks(self) -> Iterator[Block]:
        for block in self._held_blocks:
            overlaps = block.start_s < self.end_s and block.end_s > self.start_s
            if overlaps and (inside := clip(block, self.start_s, self.end_s)) is not None:
                yield inside

    def _gaps(self) -> Iterable[Gap]:
        return self._held_gaps

    def _markers(self) -> Iterable[Marker]:
        return self._held_markers
