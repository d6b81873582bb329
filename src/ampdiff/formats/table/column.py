"""One column, as its heading and its first cells show it."""

import re
from dataclasses import replace
from functools import cached_property

import numpy as np

from ampdiff.formats.capture import quoted
from ampdiff.formats.table.arrays import strings
from ampdiff.formats.table.cells import LOOK_ROWS, PADDING, Table, is_moment, measurement
from ampdiff.formats.table.headings import BASES, ROLE_OF_BASE, Unit, parse_heading, parse_unit
from ampdiff.formats.table.numbers import Decimals, Doubles, Numbers, OpenMark

#: Headings that say nothing of the quantity.
VALUE = r"reading|value|messwert|读数|数值"
_UNIT = re.compile(r"\b(units?|einheit|单位)$")


class Column:
    def __init__(self, table: Table, at: int, decimals: Decimals) -> None:
        self.at = at
        self.name = table.header[at] or str(at + 1)
        self.shown = quoted(self.name)
        #: What `--column` knows it by.
        self.typed_name = self.name if table.header.count(self.name) == 1 else str(at + 1)
        self.heading = parse_heading(table.header[at])
        #: The sample's cells that are not empty, and the first few of them.
        self.cells = [cell for row in table.sample if (cell := row[at].strip(PADDING))]
        self.top = self.cells[:LOOK_ROWS]
        #: The column whose cells give this one's unit.
        self.units: Column | None = None
        self._decimals = decimals

    @property
    def role(self) -> str | None:
        return self.heading.role

    @property
    def words(self) -> str:
        return self.heading.words

    @property
    def has_numbers(self) -> bool:
        return any(map(measurement, self.top))

    @property
    def cell_units(self) -> list[Unit]:
        own = (found["unit"] for found in map(measurement, self.top) if found)
        spellings = set(self.units.cells if self.units else own)
        return [unit for unit in map(parse_unit, sorted(spellings)) if unit]

    def numbers(self, unit: Unit | None = None, base: str | None = None) -> Numbers:
        """Give a parser for its cells: into SI if it has a unit or a base, and else as they are written."""
        decimals = self._decimals
        mark = decimals.mark(self.shown, self.cells)
        open_mark = OpenMark(decimals, self.shown, self.cells) if decimals.is_open(self.cells) else None
        return Numbers(self.shown, unit.base if unit else base, unit, mark, open_mark)

    @cached_property
    def sample(self) -> Doubles:
        """Its first numbers, as they are written."""
        written = [found["number"] for found in map(measurement, self.cells) if found]
        return self.numbers().parse(strings(written))

    def rises(self) -> bool:
        """Tell whether its first numbers go up as a clock's do."""
        if not all(map(measurement, self.top)):
            return False
        rises, falls = rises_and_falls(self.sample)
        return rises > 0 and falls == 0

    def shared_words(self, other: "Column") -> int:
        ours, theirs = (set(re.findall(r"[^\W\d_]+|\d+", each.name.lower())) for each in (self, other))
        return len(ours & theirs)

    def counts_rows(self) -> bool:
        return len(self.sample) > 1 and np.median(np.abs(np.diff(self.sample))) == 1


def rises_and_falls(values: Doubles) -> tuple[int, int]:
    steps = np.diff(values[~np.isnan(values)])
    return int(np.count_nonzero(steps > 0)), int(np.count_nonzero(steps < 0))


def often_falls(values: Doubles) -> bool:
    """Tell whether they go down more often than a counter is reset."""
    rises, falls = rises_and_falls(values)
    return falls > max(2, rises / 3)


def columns_of(table: Table, decimals: Decimals) -> list[Column]:
    columns = [Column(table, at, decimals) for at in range(len(table.header))]
    _pair_with_units(columns)
    for column in columns:
        _learn_from_cells(column)
    return columns


def _pair_with_units(columns: list[Column]) -> None:
    named = [column for column in columns if _UNIT.search(column.words)]
    values = [column for column in columns if re.fullmatch(VALUE, column.words)]
    if len(named) == len(values) == 1:
        values[0].units = named[0]
        return
    # Otherwise a unit follows what it is the unit of, perhaps after a word such as DC.
    for column in columns[1:]:
        if column in named or _holds_units(column):
            before = columns[: column.at][::-1]
            owner = next((each for each in before if each.has_numbers), before[0])
            if owner.role != "index" and (column in named or _fits(owner, column)):
                owner.units = column


def _holds_units(column: Column) -> bool:
    """A column of nothing but `A` may be a phase, and `NA` is no reading."""
    units = [cell for cell in column.top if cell not in ("NA", "na") and parse_unit(cell)]
    return len(units) * 2 > len(column.top) and any(len(cell) > 1 for cell in units)


def _fits(owner: Column, units: Column) -> bool:
    bases = {unit.base for unit in map(parse_unit, set(units.top)) if unit}
    return owner.heading.unit is None and (owner.role is None or BASES.get(owner.role) in bases)


def _learn_from_cells(column: Column) -> None:
    """Cells that look like times, or have a unit of their own, outrank the heading."""
    if column.role is None and sum(map(is_moment, column.top)) * 2 > len(column.top):
        column.heading = replace(column.heading, role="time", named=False)
        return
    in_cells = {unit.base for unit in column.cell_units}
    bases = [base for base in "AWJVs" if base in in_cells]
    if bases and BASES.get(column.role or "") not in bases:
        column.heading = replace(column.heading, role=ROLE_OF_BASE[bases[0]], unit=None, named=False)
