"""A stream's SQLite database: its tables, and how blocks and statistics are kept in them."""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
import zstandard

from ampdiff.core.blocks import Block, columns
from ampdiff.core.errors import InputError
from ampdiff.core.stats import Stats

DATABASE = "stream.db"
WRITER_LOCK = "writer.lock"
#: A summary of level n + 1 merges this many of level n. Level 0 is one block.
FAN_OUT = 16
BLOCK_SAMPLES = 100_000

SCHEMA = """
CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT) WITHOUT ROWID;
-- A row holds its samples in `data` until they are sealed into a row group of a Parquet file.
CREATE TABLE samples (
    id INTEGER PRIMARY KEY, start_s REAL, end_s REAL, count INTEGER, interval_s REAL, assumed_voltage_v REAL,
    columns TEXT, file TEXT, row_group INTEGER, data BLOB);
CREATE INDEX samples_by_time ON samples (end_s);
CREATE INDEX samples_uneven ON samples (end_s) WHERE interval_s IS NULL;
CREATE TABLE summaries (
    level INTEGER, start_s REAL, end_s REAL, quantity TEXT,
    samples INTEGER, covered_s REAL, mean REAL, m2 REAL, min REAL, max REAL, histogram BLOB);
CREATE INDEX summaries_by_time ON summaries (level, start_s);
CREATE TABLE outlines (quantity TEXT, start_s REAL, end_s REAL, assumed_voltage_v REAL, bins BLOB);
CREATE INDEX outlines_by_time ON outlines (quantity, end_s);
CREATE TABLE gaps (start_s REAL, end_s REAL, reason TEXT);
CREATE TABLE markers (time_s REAL, label TEXT, kind TEXT, end_s REAL, operations INTEGER);
"""

COLUMN_TYPES = {
    "offsets_s": "<f8",
    "durations_s": "<f8",
    "current_a": "<f4",
    "voltage_v": "<f4",
    "power_w": "<f4",
    "digital": "u1",
    "held": "?",
}


def damaged(folder: Path, cause: Exception | str) -> InputError:
    return InputError(
        f"The stored data in {folder} cannot be read: {cause}.",
        hint="Restore the folder from a backup, or delete the session.",
        code="damaged_session",
    )


def _read_only_uri(path: Path) -> str:
    """Escape the separators too. SQLite would take a network share's server for a host, and refuse it."""
    return f"file:{quote(os.fsencode(path.absolute()), safe='')}?mode=ro"


@contextmanager
def reading(folder: Path) -> Iterator[sqlite3.Connection]:
    """A short-lived connection that cannot write: one left open would make the writer's log grow."""
    try:
        with closing(sqlite3.connect(_read_only_uri(folder / DATABASE), uri=True, timeout=10)) as db:
            db.row_factory = sqlite3.Row
            yield db
    except sqlite3.DatabaseError as error:
        raise damaged(folder, error) from error


def write_meta(db: sqlite3.Connection, **values: Any) -> None:
    db.executemany(
        "REPLACE INTO meta VALUES (?, ?)", [(key, json.dumps(value)) for key, value in values.items()]
    )


def _compress(raw: bytes) -> bytes:
    return zstandard.ZstdCompressor(level=1, write_checksum=True).compress(raw)


def stored_columns(block: Block) -> dict[str, Any]:
    timing = {"offsets_s": block.offsets_s, "durations_s": block.durations_s}
    return (timing if block.interval_s is None else {}) | columns(block)


def pack_block(block: Block) -> bytes:
    arrays = stored_columns(block).items()
    return _compress(b"".join(np.asarray(array, COLUMN_TYPES[name]).tobytes() for name, array in arrays))


def row_block(row: sqlite3.Row, arrays: dict[str, Any]) -> Block:
    return Block(
        start_s=row["start_s"],
        interval_s=row["interval_s"],
        assumed_voltage_v=row["assumed_voltage_v"],
        **arrays,
    )


def unpack_block(row: sqlite3.Row) -> Block:
    raw, offset, arrays = zstandard.decompress(row["data"]), 0, {}
    for name in row["columns"].split():
        arrays[name] = np.frombuffer(raw, COLUMN_TYPES[name], row["count"], offset)
        offset += arrays[name].nbytes
    return row_block(row, arrays)


def pack_histogram(stats: Stats) -> bytes:
    return _compress(np.array([stats.levels, stats.seconds], "<f4").tobytes())


def unpack_stats(row: sqlite3.Row) -> Stats:
    if not row["covered_s"]:
        return Stats()
    levels, seconds = np.frombuffer(zstandard.decompress(row["histogram"]), "<f4").reshape(2, -1)
    return Stats(
        row["samples"], row["covered_s"], row["mean"], row["m2"], row["min"], row["max"], levels, seconds
    )
