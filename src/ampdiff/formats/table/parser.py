"""The CSV parser, which is Arrow's. It takes rows of one length, so the others are padded and parsed apart."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from ampdiff.formats.capture import damaged, quoted
from ampdiff.formats.table.arrays import from_numpy
from ampdiff.formats.table.cells import Batch, Row, check_width
from ampdiff.formats.table.text import MOST_LINES_IN_CELL


def _read(text: str, separator: str, fields: int, columns: Collection[int], odd: list[Any]) -> Any:
    def set_aside(row: Any) -> str:
        odd.append(row)
        return "skip"

    data = text.encode()
    names = [str(at) for at in columns]
    return pyarrow.csv.read_csv(
        pa.py_buffer(data),
        # Only on one thread does Arrow number the rows that it sets aside.
        pyarrow.csv.ReadOptions(
            column_names=[str(at) for at in range(fields)], use_threads=False, block_size=len(data) + 1
        ),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            include_columns=names,
            include_missing_columns=True,
            null_values=[""],
            strings_can_be_null=True,
            check_utf8=False,
        ),
    )


def parse(
    text: str, separator: str, fields: int, columns: Collection[int], keeps: Callable[[Row], bool]
) -> tuple[Batch, dict[int, Row]]:
    """Give these columns, and by their place the rows that do not have so many fields.

    `keeps` says which of those stay among the others. An empty or missing cell is null, as are those of an empty line.
    """
    if '"' in text:
        text = _checked_quotes(text, separator)
    odd: list[Any] = []
    table = _read(text, separator, fields, columns, odd)
    rows = {}
    if odd:
        width = max(row.actual_columns for row in odd)
        check_width(width)
        lines = "".join(row.text + separator * (width - row.actual_columns) + "\n" for row in odd)
        padded = _read(lines, separator, width, sorted({*range(width), *columns}), [])
        for row, cells in zip(odd, _rows(padded.columns), strict=True):
            rows[row.number - 1] = cells[: row.actual_columns]
        kept = np.flatnonzero([keeps(row) for row in rows.values()])
        if kept.size:
            usual_rows_before = np.array(list(rows))[kept] - kept
            order = np.insert(np.arange(len(table)), usual_rows_before, len(table) + kept)
            table = pa.concat_tables([table, padded.select(table.column_names)]).take(from_numpy(order))
    table = table.combine_chunks()
    return {at: table[str(at)].chunk(0) for at in columns}, rows


def split(text: str, separator: str, most: int) -> list[Row]:
    """Give the first rows, each with as many cells as it has."""
    lines = text.split("\n", most)
    if len(lines) > most and "\n".join(lines[:most]).count('"') % 2 == 0:
        text = "\n".join(lines[:most])
    if not text.strip("\ufeff"):
        return []
    # Most rows are as long as the last whole line, and only the others take the long way.
    fields = text.rstrip("\n").rpartition("\n")[2].count(separator) + 1
    check_width(fields)
    batch, odd = parse(text, separator, fields, range(fields), lambda _: True)
    return [odd.get(at, row) for at, row in enumerate(islice(_rows(batch.values()), most))]


def _rows(columns: Iterable[Any]) -> Iterator[Row]:
    for cells in zip(*(column.to_pylist() for column in columns), strict=True):
        yield [cell.lstrip(" ") if cell else "" for cell in cells]


def _checked_quotes(text: str, separator: str) -> str:
    """Refuse a stray quotation mark, which would swallow the rows after it. Close one that the file's end cut."""
    mark = re.escape(separator)
    if ' "' in text:
        text = re.sub(rf'(?m)(^|{mark}) +"', r'\1"', text)
    # Quoted cells that end on their own line are passed over, up to one that does not.
    # Before Python 3.11.5, a group with `*+` can match wrongly, so these are atomic groups.
    before = rf'(?>(?:[^"]++|(?<![^{mark}\n])"(?>(?:[^"\n]++|"")*)"|(?<=[^{mark}\n])")*)'
    for found in re.finditer(rf'{before}(?:"(?P<cell>(?>(?:[^"]++|"")*))(?P<end>"?)|\Z)', text):
        if (cell := found["cell"]) is None:
            break
        if "\n" not in cell:
            return text + '"'
        if not found["end"] or cell.count("\n") > MOST_LINES_IN_CELL or text.count('"') % 2:
            raise damaged(f"a quotation mark is never closed, before {quoted(cell.partition(chr(10))[0])}")
    return text
