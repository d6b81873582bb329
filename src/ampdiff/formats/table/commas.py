"""Where commas set cells apart, one inside a number (`1,25` or `1,234.5`) shifts the rest into other columns.

A header with columns to spare hides that, so the rows themselves are searched for signs of it.
"""

import re
from collections import Counter
from itertools import pairwise

from ampdiff.core.errors import InputError
from ampdiff.formats.capture import ambiguous, quoted
from ampdiff.formats.table.cells import Row, is_moment, is_value, measurement, trimmed
from ampdiff.formats.table.headings import MEASURED, parse_heading
from ampdiff.formats.table.numbers import decimal_mark

_GROUPING = "[.'’\xa0 ]"
_START = r"(?:[^\d:=]+[:=]\s*)?[-+]?"
#: Two fields that could be one, where others show their decimals: `1,234.5`, `1.234,5` or `12:00:01,250`.
_GROUPED = (
    rf"{_START}[1-9]\d{{0,2}}(?:,\d{{3}}(?!\d)|(?:{_GROUPING}\d{{3}})+,\d+(?![\d.]))"
    r"|[^,]*\d[:.]\d\d[:.]\d\d,(?:\d{3}){1,3}$"
)
#: And where none does: also `1,25`.
_ANY = rf"{_GROUPED}|(?:{_START}(?:0|[1-9]\d*)|[^,]*\d[:.]\d\d[:.]\d\d),\d+(?![\d.])"
#: As in `1,05` and `1,25E-03`. Eight bits are digital lines.
_ONLY_DECIMALS = re.compile(r"(?![01]{8}$)0\d|\d\d+[eE][-+]")
_FOR_TEXT = re.compile(
    r"\b(note|comment|remark|label|marker|event|description|spare|reserved|unused)s?\b"
    r"|notiz|bemerkung|kommentar|备注"
)
_LOOK_ROWS = 200


class Commas:
    """Of one table."""

    def __init__(self, header: Row, header_fields: int, sample: list[Row]) -> None:
        """`header_fields` counts the empty ones at the header's end too."""
        self._headings = [parse_heading(name) for name in header]
        self._header_fields, self._sample = header_fields, sample
        roles = [None if heading.aside else heading.role for heading in self._headings]
        main = next((roles.index(role) for role in MEASURED if role in roles), None)
        self._clock = roles.index("time") if "time" in roles else None
        #: In a row with no number past this column, every comma sets cells apart.
        self._last_needed = max(1 if main is None else main, self._clock or 0)
        self._last_used = len(roles) if main is None else max(at for at, role in enumerate(roles) if role)
        self._shows_decimals = any(map(self._has_decimals, range(main or 0, len(roles))))
        joint = _GROUPED if self._shows_decimals else _ANY
        if any(decimal_mark(self._numbers_in(column)) == "." for column in range(len(roles))):
            joint = joint.replace(_GROUPING, _GROUPING.replace(".", ""))
        self._joint = re.compile(joint)
        whole = [row for row in sample if len(trimmed(row)) > self._last_needed]
        common = (fields for fields, count in Counter(map(len, whole)).items() if count * 50 >= len(sample))
        #: Of the shortest kind of row.
        self.plain_fields = min(common, default=len(header))
        plain = [row for row in whole if len(row) == self.plain_fields][:_LOOK_ROWS]
        self._plain_numbers = min(map(_numbers, plain), default=len(header))

    def _cells_in(self, column: int) -> list[str]:
        return [row[column] for row in self._sample[:_LOOK_ROWS] if len(row) > column]

    def _numbers_in(self, column: int) -> list[str]:
        return [cell for cell in self._cells_in(column) if measurement(cell) and not is_moment(cell)]

    def _has_decimals(self, column: int) -> bool:
        numbers = self._numbers_in(column)
        pointed = sum("." in cell for cell in numbers)
        return decimal_mark(numbers) is not None or pointed * 2 > len(self._cells_in(column))

    def _joints(self, row: Row) -> list[int]:
        """The fields that could be the rest of the number before them."""
        found = [
            at
            for at, (before, cell) in enumerate(pairwise(row[: self._last_used + 2]), 1)
            if "," not in before and self._joint.match(f"{before},{cell}") and measurement(cell)
        ]
        return found if found and _numbers(row[self._last_needed + 1 :]) else []

    def is_split(self, row: Row) -> bool:
        """Whether it has more fields than other rows do, and a comma in a number could be why."""
        return (
            len(row) > self.plain_fields and _numbers(row) > self._plain_numbers and bool(self._joints(row))
        )

    def check(self, *, suspected: bool) -> list[str]:
        """Refuse rows that are all split alike, or could be where that is `suspected`. Returns warnings."""
        joints = [(row, found) for row in self._sample[:_LOOK_ROWS] if (found := self._joints(row))]
        rows = [row for row, _ in joints]
        if len(rows) * 2 <= len(self._sample[:_LOOK_ROWS]):
            return []
        # Where decimals show, a short or long row is common, and counts only if the reading itself looks split.
        telling = not self._shows_decimals or all(self._last_needed + 1 in found for _, found in joints)
        if suspected or self._fill_text_column(rows) or (telling and self._miss_header(rows)):
            raise split_number(rows[0])
        doubts = []
        for at in range(1, len(self._headings)):
            here = [row for row, found in joints if at in found]
            if here and self._are_decimals(at, here):
                raise split_number(here[0])
            own = self._headings[at - 1]
            # Nothing tells these from decimals, which would matter beside whole volts or milliamperes.
            if self._are_unexplained(at, here) and own.unit and own.unit.scale >= 1e-3:
                doubts.append(
                    f"In {quoted(','.join(here[0]))}, every comma was taken to set columns apart. "
                    f"If {quoted(own.text)} has decimal commas, save the file with semicolons."
                )
        return doubts[:1]

    def _are_unexplained(self, at: int, rows: list[Row]) -> bool:
        """Whether a quantity's whole numbers are followed by others, in a column of no known meaning."""
        follows_quantity = self._headings[at - 1].role in (*MEASURED, "voltage")
        are_bits = all(re.fullmatch("[01]|[01]{8}", row[at]) for row in rows)
        return follows_quantity and self._headings[at].role is None and not are_bits

    def _fill_text_column(self, rows: list[Row]) -> bool:
        columns = [at for at, heading in enumerate(self._headings) if _FOR_TEXT.search(heading.words)]
        cells = ([row[at] for row in rows if len(row) > at and measurement(row[at])] for at in columns)
        return any(len(found) * 2 > len(rows) and set(found) - {"0", "1"} for found in cells)

    def _miss_header(self, rows: list[Row]) -> bool:
        """Whether rows and header differ in length. A logger of whole millivolts may end each row with a comma."""
        if not any(heading.text for heading in self._headings):
            return False
        width, unit = len(self._headings), self._headings[-1].unit
        lengths = {width, self._header_fields} | ({width + 1} if unit and unit.scale < 1 else set())
        return sum(len(row) in lengths for row in rows) * 2 < len(rows)

    def _are_decimals(self, at: int, rows: list[Row]) -> bool:
        """Whether this column's cells behave as the decimals of the one before it."""
        wholes, cells = [row[at - 1] for row in rows], [row[at] for row in rows]
        if "-0" in wholes or any(map(_ONLY_DECIMALS.match, cells)):
            return True
        role = self._headings[at].role
        if role == "time":  # No clock goes up and down, though a duration does.
            return at == self._clock and _falls(cells) >= max(len(rows) / 4, 2)
        if self._headings[at - 1].role == "time":  # Seconds that come again, and rise only with this field.
            rises = [cells[n] < cells[n + 1] for n in range(len(rows) - 1) if wholes[n] == wholes[n + 1]]
            return role is not None and sum(rises) >= max(len(rows) / 4, len(rises) * 0.95, 2)
        if self._are_unexplained(at, rows):  # A state changes now and then, and a count only rises.
            changes = sum(one != other for one, other in pairwise(cells))
            if changes >= max(len(rows) * 0.7, 3) and _falls(cells) * 4 >= changes:
                return True
        return at > self._last_needed and len(set(cells)) >= 8 and max(map(len, cells)) == 1


def are_spaced_unevenly(head: str) -> bool:
    """As in `10, 1,25, 3,3`, where only the commas between cells have a space."""
    unquoted = (re.sub(r'"[^"]*"', '""', line) for line in head.split("\n")[:_LOOK_ROWS])
    lines = [line for line in unquoted if re.search(r"\d,\d", line)]
    return sum(", " in line for line in lines) * 2 > len(lines)


def _falls(digits: list[str]) -> int:
    return sum((len(one), one) > (len(other), other) for one, other in pairwise(digits))


def _numbers(row: Row) -> int:
    return sum(map(is_value, row))


def split_number(row: Row) -> InputError:
    return ambiguous(
        f"In the row {quoted(','.join(row))}, a comma may be part of a number, and not between two columns.",
        "If the numbers have decimal commas or commas for thousands, save the file with semicolons. "
        "If they have none, pass --unit decimal=point.",
    )
