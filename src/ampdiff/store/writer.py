"""Writes one rail of a session. Each stream has exactly one writer.

Twice a second it commits a block, its summaries and its outline in one SQLite transaction. A thread seals older blocks
into Parquet files, which never change. One megabyte is held in reserve, so that a stream can be closed on a full disk.

JLS was not chosen for this store, because a reader can corrupt a file that is being written, and a full disk goes
unreported.
"""

import os
import sqlite3
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, astuple, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from filelock import FileLock

from ampdiff.core.blocks import Block, Gap, Marker, durations, is_fast, take, times, uneven, values
from ampdiff.core.blocks import columns as sample_columns
from ampdiff.core.errors import InputError
from ampdiff.core.meter import MeterInfo, Quantity
from ampdiff.core.outline import block_outline
from ampdiff.core.stats import STORED_BUCKETS, Stats, block_stats, merge_stats
from ampdiff.store import database, sealing
from ampdiff.store.database import BLOCK_SAMPLES, COLUMN_TYPES, DATABASE, FAN_OUT, WRITER_LOCK
from ampdiff.system.files import move

_SEAL_SAMPLES = 4_000_000
_SEAL_BLOCKS = 2000
_GAPS_PER_BLOCK = 64
_NO_DATA = "no valid samples"

Node = tuple[float, float, dict[Quantity, Stats]]


class StreamWriter:
    """Append blocks in time order, `commit` to make them durable and visible, then `close`.

    Every method may raise `OSError` or `sqlite3.Error`, as on a full disk, or `InputError` if the stream was
    damaged meanwhile. Call `abandon` then.
    """

    def __init__(
        self,
        folder: Path,
        info: MeterInfo,
        *,
        keep_samples: bool = True,
        durable: bool = True,
        sealed: bool = True,
    ) -> None:
        """A stream that is not `durable` is a scratch view: never synced to disk, and never sealed.

        One that is not `sealed` keeps its samples in the database.
        """
        self.folder, self.info = folder, info
        self.end_s = self.covered_s = 0.0
        self.sample_bytes = self.summary_bytes = 0
        self._keep_samples, self._durable = keep_samples, durable
        self._sealed = durable and sealed
        self._unmerged: list[list[Node]] = []
        self._last_gap: tuple[int | None, Gap] | None = None
        self._unsealed_samples = self._unsealed_blocks = 0
        self._sealer = ThreadPoolExecutor(1, "sealer")
        self._sealing: Future[list[sealing.SampleRow]] | None = None
        folder.mkdir(parents=True)
        self._lock = FileLock(folder / WRITER_LOCK, thread_local=False)
        self._lock.acquire(timeout=5)
        try:
            self._db = self._create()
        except BaseException:
            self._lock.release()
            raise

    def _create(self) -> sqlite3.Connection:
        # Readers must never find the database without its tables.
        draft = sqlite3.connect(self.folder / f".{DATABASE}")
        try:
            draft.executescript(f"PRAGMA auto_vacuum=INCREMENTAL; PRAGMA synchronous=OFF; {database.SCHEMA}")
            database.write_meta(draft, info=asdict(self.info), state="recording", reason=None, end_s=0.0)
            draft.commit()
            draft.execute("PRAGMA journal_mode=WAL")
        finally:
            draft.close()
        if self._durable:
            (self.folder / sealing.RESERVE).write_bytes(os.urandom(sealing.RESERVE_BYTES))
        db = sqlite3.connect(move(self.folder / f".{DATABASE}", self.folder / DATABASE), timeout=10)
        db.execute(f"PRAGMA synchronous={'FULL' if self._durable else 'OFF'}")
        return db

    def describe(self, info: MeterInfo) -> None:
        """Replace what is known about the meter."""
        self.info = info
        database.write_meta(self._db, info=asdict(info))

    def append(self, block: Block) -> None:
        """Add samples that start at `end_s` or later. What they leave uncovered becomes a gap."""
        for first in range(0, len(block), BLOCK_SAMPLES):
            self._append(_as_stored(take(block, first, first + BLOCK_SAMPLES)))

    def _append(self, block: Block) -> None:
        start_s = max(block.start_s, self.end_s)
        for hole_start, hole_end in _holes(block, self.end_s):
            self.add_gap(Gap(hole_start, hole_end, _NO_DATA))
        self.end_s = max(block.end_s, start_s)
        stats = block_stats(block, mains=self.info.mains, buckets=STORED_BUCKETS)
        self.covered_s += self.end_s - start_s
        self._add_node(0, (start_s, self.end_s, stats))
        if is_fast(block):
            self._add_outlines(block, start_s)
        if self._keep_samples or not is_fast(block):
            self._add_samples(block)
        else:
            database.write_meta(self._db, samples_from_s=self.end_s)

    def _add_node(self, level: int, node: Node) -> None:
        start_s, end_s, by_quantity = node
        for quantity, stats in by_quantity.items():
            histogram = database.pack_histogram(stats)
            moments = (stats.samples, stats.covered_s, stats.mean, stats.m2, stats.min, stats.max)
            self._insert("summaries", level, start_s, end_s, quantity, *moments, histogram)
            self.summary_bytes += len(histogram) + 120
        if level == len(self._unmerged):
            self._unmerged.append([])
        siblings = self._unmerged[level]
        siblings.append(node)
        if len(siblings) == FAN_OUT:
            self._unmerged[level] = []
            merged = {
                quantity: merge_stats(
                    (s.get(quantity, Stats()) for _, _, s in siblings), buckets=STORED_BUCKETS
                )
                for quantity in {quantity for _, _, s in siblings for quantity in s}
            }
            self._add_node(level + 1, (siblings[0][0], end_s, merged))

    def _add_outlines(self, block: Block, start_s: float) -> None:
        # With an assumed voltage, the other outlines follow from the current's.
        measured = replace(block, assumed_voltage_v=None)
        for quantity in ("current_a", "voltage_v", "power_w"):
            if (samples := values(measured, quantity, mains=self.info.mains)) is not None:
                bins = block_outline(block, samples).tobytes()
                self._insert("outlines", quantity, start_s, self.end_s, block.assumed_voltage_v, bins)
                self.summary_bytes += len(bins)

    def _add_samples(self, block: Block) -> None:
        data, names = database.pack_block(block), " ".join(database.stored_columns(block))
        timing = (block.start_s, block.end_s, len(block), block.interval_s)
        self._insert("samples", None, *timing, block.assumed_voltage_v, names, None, None, data)
        self.sample_bytes += len(data)
        self._unsealed_samples += len(block)
        self._unsealed_blocks += 1

    def _insert(self, table: str, *row: Any) -> int | None:
        return self._db.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row).lastrowid

    def add_gap(self, gap: Gap) -> None:
        """State why there are no samples. A gap that continues the last one extends it."""
        if self._last_gap is not None:
            row_id, last = self._last_gap
            continued = gap.reason in (last.reason, _NO_DATA) and last.start_s < last.end_s
            if continued and gap.start_s <= last.end_s + 1e-9:
                self._last_gap = row_id, replace(last, end_s=max(gap.end_s, last.end_s))
                self._db.execute(
                    "UPDATE gaps SET end_s = ? WHERE rowid = ?", (self._last_gap[1].end_s, row_id)
                )
                return
        self._last_gap = self._insert("gaps", *astuple(gap)), gap

    def skip_to(self, time_s: float, reason: str = _NO_DATA) -> None:
        """Let the stream run on to `time_s` with no samples."""
        if time_s > self.end_s:
            self.add_gap(Gap(self.end_s, time_s, reason))
            self.end_s = time_s

    def mark(self, marker: Marker) -> None:
        self._insert("markers", *astuple(marker))

    def forget(self, *, before_s: float, samples_before_s: float) -> None:
        """Bound a scratch view: drop all that is older than one time, and fast samples older than another."""
        for table in ("summaries", "outlines", "samples", "gaps"):
            self._db.execute(f"DELETE FROM {table} WHERE end_s < ?", (before_s,))
        last_output = "(SELECT max(rowid) FROM markers WHERE kind = 'output' AND time_s < ?1)"
        self._db.execute(f"DELETE FROM markers WHERE time_s < ?1 AND rowid IS NOT {last_output}", (before_s,))
        old_and_fast = "DELETE FROM samples WHERE interval_s IS NOT NULL AND end_s < ?"
        if self._db.execute(old_and_fast, (samples_before_s,)).rowcount:
            database.write_meta(self._db, samples_from_s=samples_before_s)
        database.write_meta(self._db, start_s=max(before_s, 0.0))

    def commit(self) -> None:
        database.write_meta(self._db, end_s=self.end_s)
        self._db.commit()
        if not self._sealed:
            return
        # Only a writer that outruns real time, such as an import, ever has to wait for the sealer.
        if self._sealing and (self._sealing.done() or self._unsealed_samples > 4 * _SEAL_SAMPLES):
            self._swap()
        if not self._sealing and (
            self._unsealed_samples >= _SEAL_SAMPLES or self._unsealed_blocks >= _SEAL_BLOCKS
        ):
            self._sealing = self._sealer.submit(sealing.write_parquet, self.folder)
            self._unsealed_samples = self._unsealed_blocks = 0

    def _swap(self) -> None:
        pending, self._sealing = self._sealing, None
        if pending is not None:
            sealing.swap(self._db, pending.result())

    def close(
        self, state: Literal["complete", "interrupted"] = "complete", reason: str | None = None
    ) -> None:
        database.write_meta(self._db, end_s=self.end_s)
        self._db.commit()
        self._swap()
        self._finish(state, reason)

    def abandon(self, reason: str) -> None:
        """End as interrupted, keeping what was committed. Never raises."""
        with suppress(OSError, sqlite3.Error, InputError):
            self._finish("interrupted", reason)

    def _finish(self, state: str, reason: str | None) -> None:
        try:
            self._sealer.shutdown()
            self._db.close()
            if self._durable:
                sealing.finish(self.folder, state, reason, seal=self._sealed)
        finally:
            self._lock.release()


def _as_stored(block: Block) -> Block:
    """In the stored types. Slow samples get explicit times, so that a window may cut one short."""
    with np.errstate(over="ignore"):
        arrays: dict[str, Any] = {n: np.asarray(a, COLUMN_TYPES[n]) for n, a in sample_columns(block).items()}
    if is_fast(block):
        return replace(block, **arrays)
    seconds = np.asarray(durations(block), np.float64)
    return uneven(times(block), seconds, assumed_voltage_v=block.assumed_voltage_v, **arrays)


def _holes(block: Block, since_s: float) -> list[tuple[float, float]]:
    """The longest stretches from `since_s` to the block's end that no valid sample covers."""
    valid = np.zeros(len(block), bool)
    for measured in (block.current_a, block.power_w):
        if measured is not None:
            valid |= np.isfinite(measured)
    if block.interval_s is not None and valid.all():
        return [(since_s, block.start_s)] if block.start_s - since_s > block.interval_s * 0.75 else []
    sample_starts = times(block)[valid]
    starts = np.concatenate(([since_s], sample_starts + durations(block)[valid]))
    ends = np.concatenate((sample_starts, [block.end_s]))
    holes = np.flatnonzero(ends - starts > (block.interval_s or 1e-6) * 0.75)
    longest = np.sort(holes[np.argsort(starts[holes] - ends[holes])[:_GAPS_PER_BLOCK]])
    return list(zip(starts[longest].tolist(), ends[longest].tolist(), strict=True))
