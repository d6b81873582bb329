"""Parquet, as pandas, polars, DuckDB and `export` write it."""

from collections.abc import Collection, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ampdiff.formats.capture import BLOCK_SAMPLES, Capture, Source, check_unpacked_size, damaged
from ampdiff.formats.table import reader
from ampdiff.formats.table.cells import SAMPLE_ROWS, Batch, Table, check_width
from ampdiff.formats.table.numbers import as_text

_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


def _is_plain(kind: Any) -> bool:
    return not pa.types.is_nested(kind) and "binary" not in str(kind) and "extension" not in str(kind)


def _cells(array: Any) -> Any:
    """Numbers stay numbers. All else becomes the text that a CSV file would hold."""
    kind = array.type
    if pa.types.is_duration(kind):
        return pc.divide(array.cast(pa.int64()).cast(pa.float64(), safe=False), float(_PER_SECOND[kind.unit]))
    if pa.types.is_timestamp(kind) and kind.tz:
        universal = array.cast(pa.timestamp(kind.unit)).cast(pa.string())
        return pc.binary_join_element_wise(universal, "Z", "")
    array.validate(full=True)
    return array if pa.types.is_floating(kind) or pa.types.is_integer(kind) else array.cast(pa.string())


def _heading(field: Any) -> str:
    name = "" if field.name.startswith("__index_level_") else str(field.name)
    return f"{name or 'time'} (s)" if pa.types.is_duration(field.type) else name


def read(source: Source) -> Capture:
    try:
        with pq.ParquetFile(source.path, buffer_size=1 << 20, pre_buffer=False) as file:
            return reader.read(source, _table(source, file))
    except (pa.ArrowException, UnicodeError) as error:
        raise damaged(error) from error


def _table(source: Source, file: Any) -> Table:
    check_width(len(file.schema_arrow))
    once = [field for field in file.schema_arrow if file.schema_arrow.names.count(field.name) == 1]
    fields, total = [field for field in once if _is_plain(field.type)], file.metadata.num_rows
    check_unpacked_size(total * 8 * len(fields))

    def batches(columns: Collection[int]) -> Iterator[Batch]:
        done = 0
        for batch in file.iter_batches(BLOCK_SAMPLES, columns=[fields[at].name for at in columns]):
            yield {at: _cells(batch[fields[at].name]) for at in columns}
            done += len(batch)
            source.progress(done / max(total, done, 1))

    first = next(file.iter_batches(SAMPLE_ROWS, columns=[field.name for field in fields]), None)
    columns = [as_text(_cells(first[field.name])).to_pylist() for field in fields] if first else []
    sample = [list(row) for row in zip(*columns, strict=True)]
    return Table(kind="Parquet", header=list(map(_heading, fields)), sample=sample, batches=batches)
