"""One sheet of an Excel workbook."""

import warnings
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import datetime, time, timedelta
from itertools import islice
from typing import Any

import openpyxl

from ampdiff.core.errors import AmpdiffError, InputError
from ampdiff.formats.capture import Capture, Source, damaged, listed, no_samples, quoted, too_large, which_one
from ampdiff.formats.table import reader
from ampdiff.formats.table.cells import (
    BATCH_ROWS,
    SAMPLE_ROWS,
    Batch,
    Row,
    Table,
    is_comment,
    sample_rows,
    text_batch,
    trimmed,
)
from ampdiff.formats.table.headings import MEASURED, parse_heading
from ampdiff.formats.table.scopes import head_of

_MOST_SHEET_BYTES = 2 << 30
#: Shared text and styles are loaded whole.
_MOST_OTHER_BYTES = 256 << 20
_SHEET_ROWS = 1 << 20


@contextmanager
def _parsing() -> Iterator[None]:
    """openpyxl reports a damaged part with whatever exception it meets."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except AmpdiffError:
        raise
    except Exception as error:
        raise damaged(error) from error


def _text(value: object) -> str:
    if isinstance(value, timedelta):
        minutes, seconds = divmod(value.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    if isinstance(value, float):
        return f"{value:.16e}"  # No decimal mark elsewhere in the sheet can make this look like thousands.
    return "" if value is None else value.isoformat() if isinstance(value, datetime | time) else str(value)


def _rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()
    for values in islice(sheet.iter_rows(values_only=True), _SHEET_ROWS):
        yield trimmed([_text(value) for value in values])


def read(source: Source) -> Capture:
    with zipfile.ZipFile(source.path) as archive:
        for member in archive.infolist():
            limit = _MOST_SHEET_BYTES if "/worksheets/" in member.filename else _MOST_OTHER_BYTES
            if member.file_size > limit:
                raise too_large("The unpacked size of one part", f"{limit >> 20:,} MB")
    with source.path.open("rb") as file:
        with _parsing():
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
            table = _choose(source, book.worksheets)
        return reader.read(source, table)


def _choose(source: Source, sheets: list[Any]) -> Table:
    names = listed(sheet.title for sheet in sheets)
    if (wanted := source.options.columns.get("sheet")) is not None:
        for sheet in sheets:
            if sheet.title.lower() == wanted.lower():
                return _table(source, sheet)
        raise InputError(f"There is no sheet {quoted(wanted)}.", hint=f"The sheets are {names}.")
    tables = []
    for sheet in sheets:
        try:
            tables.append(_table(source, sheet))
        except InputError as error:
            if error.code != "no_samples":
                raise
    tables = [table for table in tables if table.sample] or tables
    measured = [t for t in tables if any(parse_heading(name).role in MEASURED for name in t.header)]
    if len(tables := measured or tables) > 1:
        titles = [table.how["sheet"] for table in tables]
        raise which_one(f"Several sheets hold a table: {listed(titles)}.", "sheet", titles[0])
    if not tables:
        raise no_samples("no sheet holds a table of numbers")
    return tables[0]


def _table(source: Source, sheet: Any) -> Table:
    length = sheet.max_row or _SHEET_ROWS
    first = list(islice(_rows(sheet), SAMPLE_ROWS))
    head = head_of(first)

    def batches(columns: Collection[int]) -> Iterator[Batch]:
        rows, done = (row for row in islice(_rows(sheet), head.start, None) if row and not is_comment(row)), 0
        while True:
            with _parsing():
                some = list(islice(rows, BATCH_ROWS // 8))
            if not some:
                return
            yield text_batch(some, columns)
            done += len(some)
            source.progress(min(done / length, 1))

    return Table(
        kind="xlsx",
        header=head.header,
        sample=sample_rows(first[head.start :]),
        batches=batches,
        preamble=head.preamble,
        decimal=None,
        how={"sheet": sheet.title},
    )
