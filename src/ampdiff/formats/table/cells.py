"""A table as cells, and what a cell holds."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from ampdiff.formats.capture import too_large
from ampdiff.formats.table.arrays import strings
from ampdiff.formats.table.dates import is_date_or_time
from ampdiff.formats.table.headings import parse_unit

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
    #: The first rows, as text. Each is cut or padded to the header's width.
    sample: list[Row]
    #: Given the columns that are wanted.
    batches: Callable[[Collection[int]], Iterator[Batch]]
    #: The lines above the header.
    preamble: list[str] = field(default_factory=list)
    #: The decimal mark to take where no cell settles it.
    decimal: str | None = "."
    #: Commas part its cells, and none is quoted: a point nearly always marks decimals there.
    is_plain_csv: bool = False
    #: Whether the first column is the time in a log's prefix, which the rows' own clock is preferred to.
    stamped: bool = False
    how: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        width = len(self.header)
        self.sample = [row if len(row) == width else (row + [""] * width)[:width] for row in self.sample]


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
