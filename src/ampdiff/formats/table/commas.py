"""Where commas set cells apart, one inside a number (`1,25` or `1,234.5`) shifts the rest into other columns.

A header with a column to spare hides that. Rows that could be read either way are refused:

- Rows have more or fewer fields than the header, and a comma in a number could be why.
- Some rows have more numbers than others. Up to two in a long file are left out as garbled, with a warning.
- Only some of a row's commas have a space after them, as in `10, 1,25`.
- A field could only be decimals: it starts with 0 (`1,05`), or follows `-0`.
- No number has a decimal point, and the column after the readings holds numbers under a heading that says nothing of
  them, as with `0,1,25` under `t_ms,current_mA,flag`.
"""

import re
from itertools import pairwise

from ampdiff.formats.capture import quoted
from ampdiff.formats.questions import Need, QuestionError, ambiguous
from ampdiff.formats.table.cells import LOOK_ROWS, Row, is_value, measurement, trimmed
from ampdiff.formats.table.headings import MEASURED, parse_heading

_START = r"(?:[^\d:=]+[:=]\s*)?[-+]?"
#: Two fields that could be one, in a row with a decimal point: `1,234.5`, `1.234,5` or `12:00:01,250`.
_GROUPED = re.compile(
    rf"{_START}[1-9]\d{{0,2}}(?:,\d{{3}}(?!\d)|(?:[.'’\xa0 ]\d{{3}})+,\d+(?![\d.]))"
    r"|[^,]*\d[:.]\d\d[:.]\d\d,(?:\d{3}){1,3}$"
)
#: And in a row with none: also `1,25`.
_ANY = re.compile(rf"{_GROUPED.pattern}|(?:{_START}(?:0|[1-9]\d*)|[^,]*\d[:.]\d\d[:.]\d\d),\d+(?![\d.])")
#: A point that cannot mark thousands.
_DECIMAL_POINT = re.compile(r"(?<![\d.:])(?:\d*\.(?:\d\d?|\d{4,})|(?:0|\d{4,})\.\d+)(?![\d.])")
#: Nobody writes these two as whole numbers: `1,05`, `-0,5`, `1,25E-03`. Eight bits are digital lines.
_ONLY_DECIMALS = re.compile(r"-0,|.*,(?:(?![01]{8}$)0\d|\d\d+[eE][-+])")
_FOR_TEXT = re.compile(
    r"\b(note|comment|remark|label|marker|event|description|spare|reserved|unused)s?\b"
    r"|notiz|bemerkung|kommentar|备注"
)
#: A logger that names one of these fills it, so it is no column to spare.
_FOR_NUMBERS = re.compile(
    r"temp|humid|press|lux|rssi|charge|capacity|percent|freq|count|cycle|logic|digital|[(\[%]"
    r"|\b(soc|pct|n|id|seq|ch|channel|phase|cpu|gpu|mah|pf|start|end|hz|c|d\d)\b"
)


class Commas:
    """Of one table."""

    def __init__(self, header: Row, sample: list[Row]) -> None:
        self._headings = [parse_heading(name) for name in header]
        self._sample, self._rows = sample, sample[:LOOK_ROWS]
        roles = [None if heading.aside else heading.role for heading in self._headings]
        main = next((at for at, role in enumerate(roles) if role in MEASURED), None)
        #: In a row with no number past this column, every comma sets cells apart.
        self._last_needed = max(1 if main is None else main, roles.index("time") if "time" in roles else 0)
        self._last_used = len(roles) if main is None else max(at for at, role in enumerate(roles) if role)
        self._has_points = any(_DECIMAL_POINT.search(cell) for row in self._rows for cell in row)
        whole = [row for row in self._rows if len(trimmed(row)) > self._last_needed]
        self._plain_fields, self._plain_numbers = min(
            ((len(row), _numbers(row)) for row in whole), default=(len(header), len(header))
        )

    def joints(self, row: Row) -> dict[int, str]:
        """Find the fields that could be the rest of the number before them, and that number."""
        if not _numbers(row[self._last_needed + 1 :]):
            return {}
        form = _GROUPED if self._has_points else _ANY
        return {
            at: f"{before},{cell}"
            for at, (before, cell) in enumerate(pairwise(row[: self._last_used + 2]), 1)
            if "," not in before and form.match(f"{before},{cell}") and measurement(cell)
            if not (self._has_points and "." in before and ":" not in before)
        }

    def is_split(self, row: Row) -> bool:
        """Tell whether it has more fields than other rows do, and a comma in a number could be why."""
        is_longer = len(row) > self._plain_fields and _numbers(row) > self._plain_numbers
        return is_longer and bool(self.joints(row))

    def check(self, usual_fields: int, header_fields: int, *, suspected: bool) -> None:
        """Refuse rows that could be split. `header_fields` counts empty headings at the end too."""
        rows = [row for row in self._rows if self.joints(row)]
        if len(rows) * 2 > len(self._rows) and (suspected or self._are_split_alike(rows, header_fields)):
            raise split_number(rows[0])
        # Rows of the usual length are not looked at again.
        for row in self._sample:
            if len(row) == usual_fields and self.is_split(row):
                raise split_number(row)

    def _are_split_alike(self, rows: list[Row], header_fields: int) -> bool:
        numbers = [number for row in rows for number in self.joints(row).values()]
        # Where points show, a short row is common, and counts only if the reading itself looks split.
        telling = not self._has_points or all(self._last_needed + 1 in self.joints(row) for row in rows)
        if any(map(_ONLY_DECIMALS.match, numbers)) or (telling and self._miss(header_fields, rows)):
            return True
        # Three decimals are far more common than points for thousands among unquoted decimal commas.
        has_three_decimals = any(re.match(r"[^,:]*\.\d{3},", number) for number in numbers)
        return self._fill_spare_column(rows, telling=telling and not has_three_decimals)

    def _fill_spare_column(self, rows: list[Row], *, telling: bool) -> bool:
        """Tell whether numbers stand in the column after the readings, which may have been meant to stay empty."""
        if (at := self._last_used + 1) >= len(self._headings):
            return False
        heading = self._headings[at]
        cells = [row[at] for row in rows if len(row) > at and measurement(row[at])]
        if len(cells) * 2 <= len(rows) or all(re.fullmatch("[01]|[01]{8}", cell) for cell in cells):
            return False
        is_known = heading.aside or _FOR_NUMBERS.search(f"{heading.words} {heading.text}")
        return bool(_FOR_TEXT.search(heading.words)) or (telling and not is_known)

    def _miss(self, header_fields: int, rows: list[Row]) -> bool:
        """Tell whether rows and header differ in length. A logger of whole millivolts may end rows with a comma."""
        if not any(heading.text for heading in self._headings):
            return False
        width, unit = len(self._headings), self._headings[-1].unit
        lengths = {width, header_fields} | ({width + 1} if unit and unit.scale < 1 else set())
        return sum(len(row) in lengths for row in rows) * 2 < len(rows)


def are_spaced_unevenly(head: str) -> bool:
    """As in `10, 1,25, 3,3`, where only the commas between cells have a space."""
    unquoted = (re.sub(r'"[^"]*"', '""', line) for line in head.split("\n")[:LOOK_ROWS])
    lines = [line for line in unquoted if re.search(r"\d,\d", line)]
    return sum(", " in line for line in lines) * 2 > len(lines)


def _numbers(row: Row) -> int:
    return sum(map(is_value, row))


def split_number(row: Row) -> QuestionError:
    return ambiguous(
        f"In the row {quoted(','.join(row))}, a comma may be part of a number, and not between two columns.",
        "If the numbers have decimal commas or commas for thousands, save the file with semicolons. "
        "If they have none, pass --unit decimal=point.",
        Need("--unit", "decimal=point"),
    )
