"""A table as cells, and where its header is."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

from ampdiff.formats.capture import no_samples, too_large
from ampdiff.formats.table.arrays import strings
from ampdiff.formats.table.dates import is_date_or_time
from ampdiff.formats.table.headings import parse_heading, parse_unit

_MOST_COLUMNS = 1024
SAMPLE_ROWS = 2000
#: How many of the sample's rows are enough to tell what a column holds.
LOOK_ROWS = 200
HEAD_ROWS = 500
BATCH_ROWS = 65536

Row = list[str]
#: An Arrow array for each column that was asked for, by position: text, or already numbers or timestamps.
Batch = dict[int, Any]

_NUMBER = r"[-+−]?(?:\d+(?:[.,'’\xa0 ]\d+)*\.?|[.,]\d+)(?:[eE][-+]?\d+)?"
#: A number, perhaps labelled and with a unit, as in `I=3.2 mA`.
MEASUREMENT = rf"(?:(?P<label>\pL[^:=]*)[:=]\s*)?(?P<number>{_NUMBER})\s*(?P<unit>\D*)"
_MEASUREMENT = re.compile(MEASUREMENT.replace(r"\pL", r"[^\W\d]"))
#: How a comment begins, or the whole first cell of a spreadsheet's row of totals.
REMARK = r"(?i)^(?://|#|\W?(?:totals?|sum|average|avg|mean|median|min|max|summe|gesamt|mittelwert|合计|总计|平均值?):?$)"
#: `#N/A` and `#DIV/0!` are missing values, and no comments.
ERROR_VALUE = r"^#(?:N/A|[A-Z/0]+[!?])$"
PADDING = " \t\r\n\"'=\xa0\ufeff"


def measurement(cell: str) -> re.Match[str] | None:
    return _MEASUREMENT.fullmatch(cell.strip(PADDING).replace("\u202f", " ")) if len(cell) < 80 else None


def is_moment(cell: str) -> bool:
    """Whether it is a date or a time of day."""
    return len(cell) < 80 and is_date_or_time(cell.strip(PADDING))


def is_value(cell: str) -> bool:
    """Whether it is a number, perhaps with a unit, or a time."""
    if cell.replace(".", "", 1).isdecimal():
        return True
    if found := measurement(cell):
        return not found["unit"] or parse_unit(found["unit"]) is not None or found["unit"] in tuple("munkμµ%")
    return is_moment(cell)


@dataclass(kw_only=True)
class Table:
    """What a source hands to the reader."""

    kind: str
    header: Row
    #: The first rows, as text, each as wide as the header.
    sample: list[Row]
    #: Given the columns that are wanted.
    batches: Callable[[Collection[int]], Iterator[Batch]]
    #: The lines above the header.
    preamble: list[str] = field(default_factory=list)
    #: The decimal mark to take where no cell settles it.
    decimal: str | None = "."
    #: Whether the first column is the time in a log's prefix, which the rows' own clock is preferred to.
    stamped: bool = False
    how: dict[str, Any] = field(default_factory=dict)
    #: Complete once the batches have been read.
    warnings: list[str] = field(default_factory=list)


def text_batch(rows: Sequence[Row], columns: Iterable[int]) -> Batch:
    return {at: strings([row[at] if at < len(row) else "" for row in rows]) for at in columns}


def trimmed(row: Row) -> Row:
    """Without empty cells at the end."""
    end = len(row)
    while end and not row[end - 1].strip(PADDING):
        end -= 1
    return row[:end]


def is_comment(row: Row) -> bool:
    """A remark, or a spreadsheet's row of totals."""
    first = row[0].strip(PADDING) if row else ""
    return not first[:1].isdecimal() and bool(re.match(REMARK, first)) and not re.match(ERROR_VALUE, first)


def sample_rows(rows: Iterable[Row]) -> list[Row]:
    """Those that hold a number or a time, and are no remark."""
    return [row for row in rows if not is_comment(row) and any(map(is_value, row))]


def if_garbled(names: Row) -> str:
    """The end of a hint about text that was not understood."""
    advice = (
        " If that looks garbled, as Shift-JIS or twice converted text does, correct it and save it as UTF-8."
    )
    return "" if "".join(names).isascii() else advice


def check_width(columns: int) -> None:
    if columns > _MOST_COLUMNS:
        raise too_large(f"A row of {columns:,} columns", f"{_MOST_COLUMNS:,}")


@dataclass(frozen=True)
class Head:
    """The top of a table."""

    header: Row
    preamble: list[str]
    #: The position of the first row of data.
    start: int
    #: A scope always writes decimal points.
    is_scope: bool = False


def find_head(rows: Sequence[Row]) -> Head:
    """Look past titles, notes and `name,value` lines for the row that names the columns."""
    rows = [trimmed(row) for row in rows]
    check_width(max(map(len, rows), default=0))
    values = [0 if is_comment(row) else sum(map(is_value, row)) for row in rows[:HEAD_ROWS]]
    scores = {at: score for at in range(len(values)) if (score := _as_header(rows, values, at))}
    if not scores:
        return _without_header(rows, values)
    at = max(scores, key=scores.__getitem__)
    if at and _is_unit_row(rows[at]) and _names_units(rows[at - 1], rows[at]):
        at -= 1
    header, start = [cell.strip(PADDING) for cell in rows[at]], at + 1
    header[0] = header[0].lstrip("#/% ")
    if start < len(rows) and _is_unit_row(rows[start]):
        units = [cell.strip(PADDING + "()[]#") for cell in rows[start]]
        header = [
            f"{name} ({unit})" if unit else name for name, unit in zip_longest(header, units, fillvalue="")
        ]
        start += 1
    return Head([" ".join(name.split()) for name in header], _lines(rows[:at]), start)


def _as_header(rows: Sequence[Row], values: list[int], at: int) -> tuple[int, ...] | None:
    """How much a row looks like the header. `values` counts the numbers and times in each row."""
    row = rows[at]
    if not row or values[at] * 2 > len(row):
        return None
    headings = [parse_heading(cell) for cell in row if not is_value(cell)]
    roles = len({heading.role for heading in headings} - {None})
    start = next((below for below in range(at + 1, len(values)) if values[below]), None)
    if start is None:
        # A header with no rows, under nothing but `name,value` lines.
        notes = all(len(rows[k]) == 2 < len(row) and not is_value(rows[k][0]) for k in range(at) if values[k])
        return (roles,) if roles and notes and not values[at] else None
    fits = any(len(below) in (len(row), 2 * len(row)) for below in rows[start : start + 20])
    is_note = len(row) == 1 and bool(re.search(r"[:=]\s*\d", row[0]))
    has_spare = len(row) > len(rows[start]) and any(
        h.unit or (h.role and " " not in h.words) for h in headings
    )
    if roles < 2 and (values[at] or is_note or not (fits or has_spare)):
        return None
    units = len({heading.role for heading in headings if heading.unit}) or roles * _is_unit_row(rows[at + 1])
    between = sum(1 for below in rows[at + 1 : start] if below and not _is_unit_row(below))
    # A title may name a quantity too, but it has no units, and notes follow it rather than samples.
    return roles + units - 2 * values[at], values[start] >= min(roles, 2), fits * len(row), -between


def _is_unit_row(row: Row) -> bool:
    units = [parse_unit(cell.strip(PADDING + "()[]#")) for cell in row]
    return any(units) and not any(map(is_value, row))


def _names_units(row: Row, units: Row) -> bool:
    """A row of units can outscore the names above it, where those are only `Time,Channel A`."""
    is_only_units = all(parse_unit(cell.strip(PADDING + "()[]")) for cell in units)
    if not is_only_units or len(row) != len(units) or any(map(is_value, row)):
        return False
    return row[0] in ("X", "Source") or parse_heading(row[0]).role == "time"


def _lines(rows: Sequence[Row]) -> list[str]:
    return [",".join(row) for row in rows if row]


def _without_header(rows: Sequence[Row], values: list[int]) -> Head:
    """Columns take the labels in their cells, or else their numbers."""
    widths = [len(row) for row, count in zip(rows, values, strict=False) if count]
    if not widths:
        raise no_samples("there is no row of numbers near the top of the file")
    width = max(set(widths), key=widths.count)
    start = next(at for at, count in enumerate(values) if count and len(rows[at]) == width)
    first, second = (
        [found["label"].strip() if (found := measurement(cell)) and found["label"] else "" for cell in row]
        for row in (rows[start], rows[min(start + 1, len(rows) - 1)])
    )
    # Where each line has another label, the column is not that of the first.
    names = [label * (other in (label, "")) for label, other in zip(first, second + first, strict=False)]
    return Head(names, _lines(rows[:start]), start)


def padded(rows: Iterable[Row], width: int) -> list[Row]:
    return [row if len(row) == width else row[:width] + [""] * (width - len(row)) for row in rows]
