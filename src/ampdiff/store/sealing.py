"""Moves samples out of the database into Parquet files, which never change again."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import numpy as np
import zstandard

from ampdiff.core.blocks import Block, columns, continues, durations, join, times
from ampdiff.store import database
from ampdiff.store.database import BLOCK_SAMPLES, COLUMN_TYPES, DATABASE
from ampdiff.system.files import move

#: Held back while a stream is written, so that it can still be closed on a full disk.
RESERVE = "reserve"
RESERVE_BYTES = 1_000_000

_FILE_NAMES = {"offsets_s": "time_ns", "durations_s": "duration_s"}
_FILE_TYPES = {_FILE_NAMES.get(name, name): kind for name, kind in COLUMN_TYPES.items()} | {"time_ns": "<i8"}

SampleRow = tuple[Any, ...]


def _row_groups(folder: Path, first_id: int, last_id: int) -> Iterator[tuple[int, Block]]:
    """Unsealed blocks, joined up to a full block, each with the id of its last part."""
    run: list[Block] = []
    count, done = 0, first_id - 1
    while done < last_id:
        with database.reading(folder) as db:
            query = "SELECT * FROM samples WHERE id > ? AND id <= ? ORDER BY id LIMIT 16"
            rows = db.execute(query, (done, last_id)).fetchall()
        for row in rows:
            block = database.unpack_block(row)
            if run and (count + len(block) > BLOCK_SAMPLES or not continues(run[-1], block)):
                yield done, join(run)
                run, count = [], 0
            run.append(block)
            count, done = count + len(block), row["id"]
    yield done, join(run)


# pyarrow's own conversions import pandas where it is installed, which costs 0.7 s and 60 MB.
def _to_arrow(array: Any, arrow_type: Any) -> Any:
    import pyarrow as pa

    data = np.packbits(array, bitorder="little") if array.dtype == bool else np.ascontiguousarray(array)
    return pa.Array.from_buffers(arrow_type, len(array), [None, pa.py_buffer(data)])


def _to_numpy(column: Any, dtype: str) -> Any:
    array = column.chunk(0)
    if dtype == "?":
        return np.unpackbits(
            np.frombuffer(array.buffers()[1], "u1"), count=len(array), bitorder="little"
        ).view(bool)
    return np.frombuffer(array.buffers()[1], dtype, len(array))


def _table(block: Block, schema: Any) -> Any:
    import pyarrow as pa

    arrays = {"time_ns": np.rint(times(block) * 1e9).astype(np.int64)} | columns(block)
    if "duration_s" in schema.names:
        arrays["duration_s"] = durations(block)
    filled = [
        _to_arrow(arrays[field.name], field.type)
        if field.name in arrays
        else pa.nulls(len(block), field.type)
        for field in schema
    ]
    return pa.Table.from_arrays(filled, schema=schema)


def _open_parquet(path: Path, names: set[str], first: Block) -> Any:
    import pyarrow as pa
    import pyarrow.parquet as pq

    wanted = {"time_ns", *(_FILE_NAMES.get(name, name) for name in names)}
    types = {name: kind for name, kind in _FILE_TYPES.items() if name in wanted}
    # A dictionary halves quantised data; splitting the bytes wins on filtered data, where few values repeat.
    filtered = [
        n for n, array in columns(first).items() if len(np.unique(array)) > max(len(array) // 4, 4096)
    ]
    return pq.ParquetWriter(
        path,
        pa.schema([(name, pa.from_numpy_dtype(np.dtype(kind))) for name, kind in types.items()]),
        compression="zstd",
        use_dictionary=[name for name in types if name not in ("time_ns", "held", *filtered)],
        column_encoding={"time_ns": "DELTA_BINARY_PACKED"} | dict.fromkeys(filtered, "BYTE_STREAM_SPLIT"),
        write_page_checksum=True,
        write_statistics=["time_ns"],
    )


def write_parquet(folder: Path) -> list[SampleRow]:
    """Write all that is unsealed to one file. Returns the rows that `swap` puts in the blobs' place."""
    with database.reading(folder) as db:
        unsealed = db.execute("SELECT id, columns FROM samples WHERE file IS NULL ORDER BY id").fetchall()
    if not unsealed:
        return []
    names = {name for row in unsealed for name in row["columns"].split()}
    path = folder / f"{unsealed[0]['id']:09d}.parquet"
    draft = folder / f".{path.name}.tmp"
    rows: list[SampleRow] = []
    writer = None
    try:
        for last_id, block in _row_groups(folder, unsealed[0]["id"], unsealed[-1]["id"]):
            writer = writer or _open_parquet(draft, names, block)
            writer.write_table(_table(block, writer.schema), row_group_size=len(block))
            where = (" ".join(database.stored_columns(block)), path.name, len(rows))
            timing = (block.start_s, block.end_s, len(block), block.interval_s)
            rows.append((last_id, *timing, block.assumed_voltage_v, *where))
        assert writer is not None
        writer.close()
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        move(draft, path)
    finally:
        if writer is not None:
            with suppress(OSError):
                writer.close()
        draft.unlink(missing_ok=True)
    return rows


def swap(db: sqlite3.Connection, rows: list[SampleRow]) -> None:
    if rows:
        with db:
            db.execute("DELETE FROM samples WHERE file IS NULL AND id <= ?", (rows[-1][0],))
            db.executemany("INSERT INTO samples VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, NULL)", rows)


def finish(folder: Path, state: str, reason: str | None, *, seal: bool = True) -> None:
    """End a stream whose writer's lock the caller holds. On a full disk its last samples stay unsealed."""
    (folder / RESERVE).unlink(missing_ok=True)
    with closing(sqlite3.connect(folder / DATABASE, timeout=2)) as db:
        try:
            with suppress(OSError, sqlite3.OperationalError):
                swap(db, write_parquet(folder) if seal else [])
                db.executescript("PRAGMA incremental_vacuum")
        finally:
            with db:
                database.write_meta(db, state=state, reason=reason)
        # A closed database in WAL mode cannot be opened on a full or read-only disk.
        with suppress(sqlite3.OperationalError):
            db.execute("PRAGMA journal_mode=DELETE")


class SampleReader:
    """Turns rows of `samples` into blocks, keeping the latest Parquet file open."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._name: str | None = None
        self._file: Any = None

    def block(self, row: sqlite3.Row) -> Block:
        try:
            return database.unpack_block(row) if row["file"] is None else self._sealed(row)
        except (OSError, ValueError, zstandard.ZstdError) as error:
            raise database.damaged(self._folder, error) from error

    def _sealed(self, row: sqlite3.Row) -> Block:
        import pyarrow.parquet as pq

        if row["file"] != self._name:
            self._file = pq.ParquetFile(self._folder / row["file"], page_checksum_verification=True)
            self._name = row["file"]
        wanted = {name: _FILE_NAMES.get(name, name) for name in row["columns"].split()}
        table = self._file.read_row_group(row["row_group"], columns=list(wanted.values()), use_threads=False)
        arrays = {name: _to_numpy(table[column], _FILE_TYPES[column]) for name, column in wanted.items()}
        if "offsets_s" in arrays:
            arrays["offsets_s"] = (arrays["offsets_s"] - arrays["offsets_s"][0]) / 1e9
        return database.row_block(row, arrays)
