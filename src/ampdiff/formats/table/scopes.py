"""Oscilloscopes put their units and their clock in notes, above the samples or beside them."""

import re
from collections.abc import Sequence

from ampdiff.formats.table.cells import HEAD_ROWS, Row, is_value, trimmed
from ampdiff.formats.table.header import Head, find_head
from ampdiff.formats.table.headings import parse_heading, parse_unit

#: With notes beside the samples, each channel takes this many columns: three of notes, time, value, and a blank.
_BLOCK, _TIME, _VALUE = 6, 3, 4
#: A heading under which no reading is sought.
_NOTE = "status"
_TIME_HEADINGS = ("time", "second", "x")


def head_of(rows: Sequence[Row]) -> Head:
    """Find the header, and write into it what a scope says elsewhere."""
    top = [trimmed([cell.strip() for cell in row]) for row in rows[:HEAD_ROWS]]
    found = _notes_beside(top) or _start_and_increment(top) or _step_in_header(top) or _notes_above(top)
    return found or find_head(rows)


def _note(rows: Sequence[Row], name: str, column: int = 0) -> Row:
    """Give the cells after a note's name."""
    named = (row for row in rows if len(row) > column and re.fullmatch(name, row[column], re.IGNORECASE))
    return next(named, [])[column + 1 :]


def _notes_beside(rows: Sequence[Row]) -> Head | None:
    """Tektronix's TDS and TBS1000 have no header: the first row holds a note and a sample."""
    start = next((at for at, row in enumerate(rows) if row[:1] == ["Record Length"]), None)
    if start is None or len(rows[start]) <= _VALUE or rows[start][2] not in ("", "Points"):
        return None
    timed = (at for at in range(start, len(rows)) if len(rows[at]) > _VALUE and is_value(rows[at][_TIME]))
    if (start := next(timed, None)) is None:
        return None
    header: Row = []
    for number, left in enumerate(range(0, len(rows[start]) - _VALUE, _BLOCK), 1):
        name = (_note(rows, "source", left) or [f"CH{number}"])[0]
        unit = (_note(rows, "vertical units?", left) or ["V"])[0]
        clock = (_note(rows, "horizontal units?", left) or ["s"])[0]
        header += [_NOTE, _NOTE, _NOTE, f"Time ({clock})", f"{name} ({unit})", _NOTE]
    return Head(header[:-1], [], start, is_scope=True)


def _start_and_increment(rows: Sequence[Row]) -> Head | None:
    """Rigol numbers the rows, and gives the step between them at the end of its row of units."""
    headed = (at for at, row in enumerate(rows[:-1]) if ",".join(row[-2:]).lower() == "start,increment")
    at = next(headed, None)
    if at is None or len(rows[at + 1]) != len(rows[at]):
        return None
    names, units = rows[at][1:-2], rows[at + 1][1:-2]
    channels = [f"{name} ({unit})" for name, unit in zip(names, units, strict=True)]
    first = "Index" if rows[at + 1][0] == "Sequence" else f"{rows[at][0]} ({rows[at + 1][0]})"
    return Head([first, *channels], [f"Sample interval: {rows[at + 1][-1]} s"], at + 2, is_scope=True)


def _step_in_header(rows: Sequence[Row]) -> Head | None:
    """Its later models may leave out the times, and end the header with `t0 = -0.5s, tInc = 0.001s`."""
    for at, row in enumerate(rows):
        step = re.fullmatch(r"tInc ?= ?(.+?)s?", row[-1]) if len(row) > 2 else None
        if step and row[-2].startswith("t0"):
            return Head(row[:-2], [f"Sample interval: {step[1]} s"], at + 1, is_scope=True)
    return None


def _notes_above(rows: Sequence[Row]) -> Head | None:
    """Tektronix and Siglent name each channel's unit in a note, as `V` or `CH1:V`."""
    headed = (at for at, row in enumerate(rows) if len(row) > 1 and row[0].lower() in _TIME_HEADINGS)
    start = max(headed, default=0)
    notes = rows[:start]
    spellings = (word for cell in _note(notes, "vertical units?") for word in re.split(r"[:\s]+", cell))
    units = [word for word in spellings if parse_unit(word)]
    if not units:
        return None
    header = list(rows[start])
    clocks = [at for at, name in enumerate(header) if name.lower() in _TIME_HEADINGS]
    channels = [
        at for at, name in enumerate(header) if name and at not in clocks and "peak" not in name.lower()
    ]
    if len(set(units)) == 1:
        units = units[:1] * len(channels)
    sources = [cell for cell in _note(notes, "source") if cell]
    for number, at in enumerate(channels if len(units) == len(channels) else ()):
        if header[at] in ("Value", "Volt"):
            header[at] = sources[number] if len(sources) == len(channels) else "Channel"
        if not parse_heading(header[at]).unit:
            header[at] += f" ({units[number]})"
    for at in clocks:
        # Siglent's note gives the unit on its screen, whatever the heading says.
        unit = "s" if header[at] == "Second" else (_note(notes, "horizontal units?") or ["s"])[0]
        header[at] = f"Time ({unit})"
    return Head(header, [], start + 1, is_scope=True)
