"""Finds a table's header among titles, notes and units."""

import re
from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

from ampdiff.formats.capture import no_samples
from ampdiff.formats.table.cells import (
    HEAD_ROWS,
    PADDING,
    Row,
    check_width,
    is_comment,
    is_value,
    measurement,
    trimmed,
)
from ampdiff.formats.table.headings import parse_heading, parse_unit


class Head(NamedTuple):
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
        pairs = zip_longest(header, _unit_cells(rows[start]), fillvalue="")
        header = [f"{name} ({unit})" if unit else name for name, unit in pairs]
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


def _unit_cells(row: Row) -> Row:
    return [cell.strip(PADDING + "()[]#") for cell in row]


def _is_unit_row(row: Row) -> bool:
    return any(map(parse_unit, _unit_cells(row))) and not any(map(is_value, row))


def _names_units(row: Row, units: Row) -> bool:
    """A row of units can outscore the names above it, where those are only `Time,Channel A`."""
    if not all(map(parse_unit, _unit_cells(units))) or len(row) != len(units) or any(map(is_value, row)):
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
    names = [
        label if other in (label, "") else "" for label, other in zip(first, second + first, strict=False)
    ]
    return Head(names, _lines(rows[:start]), start)
