"""Reads one rail of a session, also while it is being written."""

import heapq
import itertools
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import astuple
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from filelock import FileLock, Timeout

from ampdiff.core.blocks import Block, Gap, Marker, clip, values
from ampdiff.core.errors import InputError
from ampdiff.core.meter import Quantity
from ampdiff.core.outline import BIN, BIN_S, Outline, sample_outline
from ampdiff.core.stats import Stats, block_stats, merge_stats
from ampdiff.core.trace import Trace
from ampdiff.store import database, sealing
from ampdiff.store.database import WRITER_LOCK
from ampdiff.store.salvage import read_stream_meta

State = Literal["recording", "complete", "interrupted"]

#: A window of at most this many blocks is read raw, which makes its percentiles and edges exact.
_RAW_BLOCKS = 12
_MANY_POINTS = 800
_RECORDER_DIED = "the recorder ended unexpectedly"


class Stream(Trace):
    """A snapshot of a stream: what its writer adds later is seen by opening it again."""

    def __init__(self, folder: Path) -> None:
        with database.reading(folder) as db:
            meta = read_stream_meta(db, folder)
        super().__init__(meta.info, meta.start_s, meta.end_s)
        self.folder = folder
        self.state: State = meta.state
        #: Why it was interrupted.
        self.reason: str | None = meta.reason
        self.written_s: float = meta.end_s
        #: What it has lost, if its description had to be worked out from its samples.
        self.damage = meta.damage
        self._samples_from_s: float = meta.samples_from_s

    @classmethod
    def open(cls, folder: Path) -> Self:
        """Open a session's stream. One whose writer has died is first sealed as interrupted."""
        stream = cls(folder)
        if stream.state != "recording":
            return stream
        with suppress(Timeout, PermissionError), FileLock(folder / WRITER_LOCK, timeout=0):
            if cls(folder).state == "recording":
                with suppress(OSError, sqlite3.Error):
                    sealing.finish(folder, "interrupted", _RECORDER_DIED)
            stream = cls(folder)
            if stream.state == "recording":
                stream.state, stream.reason = "interrupted", _RECORDER_DIED
        return stream

    @property
    def has_samples(self) -> bool:
        return self.start_s >= self._samples_from_s

    def window(self, start_s: float | None = None, end_s: float | None = None) -> Self:
        """Where only summaries were kept, the edges move out to the nearest summary's."""
        view = super().window(start_s, end_s)
        across = "SELECT * FROM summaries WHERE level = 0 AND start_s < ? ORDER BY start_s DESC LIMIT 1"
        if not view.has_samples:
            view._stats = {}
            with database.reading(self.folder) as db:
                first, last = (db.execute(across, (edge,)).fetchone() for edge in (view.start_s, view.end_s))
            if first and first["end_s"] > view.start_s:
                view.start_s = first["start_s"]
            if last and view.end_s < last["end_s"] <= self._samples_from_s:
                view.end_s = last["end_s"]
        return view

    def _rows(self, table: str, where: str, start_s: float, end_s: float, page: int) -> Iterator[sqlite3.Row]:
        """Rows that overlap a time, a page at a time, so that no transaction stays open."""
        query = f"SELECT * FROM {table} WHERE {where} AND end_s > ? ORDER BY end_s LIMIT ?"
        for limit in itertools.chain([2], itertools.repeat(page)):
            with database.reading(self.folder) as db:
                rows = db.execute(query, (start_s, limit)).fetchall()
            yield from itertools.takewhile(lambda row: row["start_s"] < end_s, rows)
            if len(rows) < limit or (start_s := rows[-1]["end_s"]) >= end_s:
                return

    def _blocks(self, start_s: float, end_s: float, where: str = "1") -> Iterator[Block]:
        reader = sealing.SampleReader(self.folder)
        for row in self._rows("samples", where, start_s, end_s, 32):
            # Sealing may have joined rows since the last page, so clip to what has not been seen.
            if (block := clip(reader.block(row), start_s, end_s)) is not None:
                yield block
            start_s = row["end_s"]

    def blocks(self) -> Iterator[Block]:
        return self._blocks(self.start_s, self.end_s)

    def _count_summaries(self, level: int, limit: int) -> int:
        inside = (
            "SELECT DISTINCT start_s FROM summaries WHERE level = ? AND start_s >= ? AND start_s < ? LIMIT ?"
        )
        with database.reading(self.folder) as db:
            arguments = (level, self.start_s, self.end_s, limit)
            return int(db.execute(f"SELECT count(*) FROM ({inside})", arguments).fetchone()[0])

    def _is_short(self) -> bool:
        return self.has_samples and self._count_summaries(0, _RAW_BLOCKS + 1) <= _RAW_BLOCKS

    def _cover(
        self, top_level: int, fields: str, where: str = "1"
    ) -> tuple[list[sqlite3.Row], list[tuple[float, float]]]:
        """The fewest summaries that lie inside the window, and the edges that they leave."""
        inside = (
            f"SELECT {fields} FROM summaries WHERE {where}"
            " AND level = ?1 AND start_s >= ?2 AND start_s < ?3 AND end_s <= ?3 ORDER BY start_s"
        )
        found: list[sqlite3.Row] = []
        edges = [(self.start_s, self.end_s)]
        with database.reading(self.folder) as db:
            for level in range(top_level, -1, -1):
                spans, edges = edges, []
                for start_s, end_s in spans:
                    rows = db.execute(inside, (level, start_s, end_s)).fetchall()
                    found += rows
                    edges += (
                        [(start_s, rows[0]["start_s"]), (rows[-1]["end_s"], end_s)]
                        if rows
                        else [(start_s, end_s)]
                    )
        return found, [(start_s, end_s) for start_s, end_s in edges if end_s - start_s > 1e-9]

    def _compute_stats(self) -> dict[Quantity, Stats]:
        if self._is_short():
            return super()._compute_stats()
        rows, edges = self._cover(8, "*")
        parts: dict[Quantity, list[Stats]] = defaultdict(list)
        for row in rows:
            parts[row["quantity"]].append(database.unpack_stats(row))
        for block in itertools.chain.from_iterable(self._blocks(*edge) for edge in edges):
            for quantity, stats in block_stats(block, mains=self.info.mains).items():
                parts[quantity].append(stats)
        return {quantity: merge_stats(found) for quantity, found in parts.items()}

    def outline(self, quantity: Quantity) -> Iterator[Outline]:
        return super().outline(quantity) if self._is_short() else self.stored_outline(quantity)

    def stored_outline(self, quantity: Quantity) -> Iterator[Outline]:
        """Fast samples' bins are the same whatever the window, and however far the stream has grown."""
        pieces = heapq.merge(self._fast_bins(quantity), self._slow_bins(quantity), key=lambda piece: piece[0])
        batch = bytearray()
        for _, piece in pieces:
            batch += piece
            if len(batch) > 4_000_000:
                yield self._inside(batch)
                batch = bytearray()
        if batch:
            yield self._inside(batch)

    def _inside(self, packed: bytearray) -> Outline:
        bins = np.frombuffer(packed, BIN)
        first, stop = np.searchsorted(bins["start_s"] + bins["covered_s"] / 2, [self.start_s, self.end_s])
        return bins[first:stop]

    def _fast_bins(self, quantity: Quantity) -> Iterator[tuple[float, bytes]]:
        assumed = quantity != "current_a" and quantity not in self.info.quantities and self.voltage_assumed
        where = f"quantity = '{'current_a' if assumed else quantity}'"
        for row in self._rows("outlines", where, self.start_s, self.end_s, 2000):
            if not assumed:
                yield row["start_s"], row["bins"]
            elif volts := row["assumed_voltage_v"]:
                bins = np.frombuffer(row["bins"], BIN).copy()
                for name in ("mean", "min", "max"):
                    bins[name] = bins[name] * volts if quantity == "power_w" else volts
                yield row["start_s"], bins.tobytes()

    def _slow_bins(self, quantity: Quantity) -> Iterator[tuple[float, bytes]]:
        for block in self._blocks(self.start_s, self.end_s, "interval_s IS NULL"):
            if (samples := values(block, quantity, mains=self.info.mains)) is not None:
                yield block.start_s, sample_outline(block, samples).tobytes()

    def _bins(self, quantity: Quantity, width_s: float) -> Iterator[Outline]:
        points = round(self.duration_s / width_s)
        level = 0
        # Half as many bins as were asked for look the same, and spare reading eight summaries for each.
        enough = points if points < _MANY_POINTS else points // 2
        while self._count_summaries(level + 1, enough) == enough:
            level += 1
        if level or self._count_summaries(0, points) == points:
            yield self._summary_bins(quantity, level)
        elif (width_s >= BIN_S and not self._is_short()) or not self.has_samples:
            yield from self.outline(quantity)
        else:
            yield from super()._bins(quantity, width_s)

    def _summary_bins(self, quantity: Quantity, level: int) -> Outline:
        rows, edges = self._cover(
            level, "start_s, covered_s, mean, min, max, end_s", f"quantity = '{quantity}'"
        )
        bins: list[Any] = [row[:5] for row in rows if row["covered_s"]]
        for start_s, end_s in edges:
            if edge := super().window(start_s, end_s).stats(quantity):
                bins.append((start_s, edge.covered_s, edge.mean, edge.min, edge.max))
        return np.array(sorted(bins), BIN)

    def revision(self) -> int:
        """Give a number that changes when a finished stream is marked."""
        with database.reading(self.folder) as db:
            return int(db.execute("SELECT max(rowid) FROM markers").fetchone()[0] or 0)

    def add_marker(self, marker: Marker) -> None:
        """Mark a finished stream."""
        try:
            with closing(sqlite3.connect(self.folder / database.DATABASE, timeout=10)) as db, db:
                db.execute("INSERT INTO markers VALUES (?, ?, ?, ?, ?)", astuple(marker))
        except sqlite3.OperationalError as error:
            hint = "Check the disk's free space, and the folder's permissions."
            raise InputError(f"The mark cannot be stored: {error}.", hint=hint) from error

    def first_sample_s(self) -> float:
        with database.reading(self.folder) as db:
            first = db.execute("SELECT min(start_s) FROM summaries WHERE level = 0").fetchone()[0]
        return self.end_s if first is None else max(float(first), self.start_s)

    def _gaps(self) -> Iterable[Gap]:
        with database.reading(self.folder) as db:
            query = "SELECT * FROM gaps WHERE end_s >= ? AND start_s <= ? ORDER BY start_s"
            gaps = [Gap(*row) for row in db.execute(query, (self.start_s, self.end_s))]
        if self.state == "interrupted" and self.end_s > self.written_s:
            gaps.append(Gap(self.written_s, self.end_s, self.reason or _RECORDER_DIED))
        return gaps

    def _markers(self) -> Iterable[Marker]:
        query = "SELECT * FROM markers WHERE kind = 'output' OR time_s BETWEEN ? AND ? ORDER BY time_s, rowid"
        with database.reading(self.folder) as db:
            return [Marker(*row) for row in db.execute(query, (self.start_s, self.end_s))]

    def _output_changes(self) -> list[Marker]:
        query = "SELECT * FROM markers WHERE kind = 'output' ORDER BY time_s, rowid"
        with database.reading(self.folder) as db:
            return [Marker(*row) for row in db.execute(query)]

    def thinned_markers(self, width_s: float, most: int) -> list[tuple[Marker, int]]:
        """As `markers`, each with how many it stands for.

        Of more than `most` log lines, or `most` other markers, only the first in each `width_s` is given.
        """
        arguments, found = {"start_s": self.start_s, "end_s": self.end_s, "width_s": width_s}, []
        with database.reading(self.folder) as db:
            for kinds in ("kind = 'log'", "kind NOT IN ('log', 'output')"):
                inside = f"FROM markers WHERE {kinds} AND time_s BETWEEN :start_s AND :end_s"
                rows = db.execute(f"SELECT *, 1 {inside} LIMIT {most + 1}", arguments).fetchall()
                if len(rows) > most:
                    firsts = "SELECT min(time_s), label, kind, end_s, operations, count(*)"
                    steps = "GROUP BY CAST(time_s / :width_s AS INTEGER)"
                    rows = db.execute(f"{firsts} {inside} {steps}", arguments).fetchall()
                found += [(Marker(*row[:-1]), row[-1]) for row in rows]
        return sorted(found, key=lambda pair: pair[0].time_s)
