"""Tells in which form a column writes its times, and gives the clock that reads it."""

import re

import numpy as np

from ampdiff.formats.capture import quoted
from ampdiff.formats.questions import RATE, Need, ambiguous
from ampdiff.formats.table.cells import is_moment
from ampdiff.formats.table.clock import Clock, Dates, Elapsed, Serials, Ticks
from ampdiff.formats.table.column import Column
from ampdiff.formats.table.dates import DOTTED, has_date, is_compact_date
from ampdiff.formats.table.headings import Unit, parse_unit
from ampdiff.formats.table.layout import Layout, no_unit
from ampdiff.formats.table.numbers import Doubles

#: The years 2000 to 2060, as a spreadsheet counts days.
_FIRST_DAY, _LAST_DAY = 36526, 58440
#: The steps in which a logger's times come.
_GRIDS_S = (60.0, 1.0, 0.1, 0.01, 0.001)
#: Fewer decimals of a day do not tell the minute, and a double holds no more.
_FEWEST_DECIMALS, _MOST_DECIMALS = 5, 11


def clock_of(layout: Layout, column: Column, others: list[Column]) -> Clock:
    """A time of day takes its date from the first of the `others` that has one."""
    moments = [cell for cell in column.top if is_moment(cell) or is_compact_date(cell)]
    if len(moments) * 2 <= len(column.top):
        return _serials(layout, column, others) or _ticks(layout, column)
    units, parts = layout.options.units, [column]
    date = next((other for other in others if other is not column and _is_bare_date(other)), None)
    if not has_date(moments[0]) or _is_dotted_time(layout, column, beside_date=date is not None):
        if date is None or (moments[0].count(":") == 1 and "." in moments[0]):
            return Elapsed(column, moments, layout.unit("time", column) if "time" in units else None)
        parts = [date, column]
    # Dots show that a spreadsheet has rewritten the vendor's dates.
    usual = None if "." in parts[0].cells[0][:6] else layout.dialect.units.get("date")
    return Dates(parts, units.get("date") or usual, layout.given("fraction") if len(parts) == 2 else None)


def _is_bare_date(column: Column) -> bool:
    """A spreadsheet's date comes with a midnight."""
    first = column.cells[0]
    if re.match(DOTTED, first) and column.role == "time" and column.heading.named:
        return False
    return is_moment(first) and has_date(first) and not re.search(r"(?!00:00:00)\d\d:\d\d:\d\d", first)


def _is_dotted_time(layout: Layout, column: Column, *, beside_date: bool) -> bool:
    """`09.15.02` is a time, `24.12.25` a date, and `09.10.02` either."""
    cells, units = column.cells, layout.options.units
    parts = [found.groups() for cell in cells if (found := re.match(DOTTED, cell))]
    if len(parts) * 2 <= len(cells):
        return False
    if column.role != "date" and (beside_date or "time" in units):
        return True
    if "date" in units:
        return False
    first, middle, last = np.array([[int(part[:2]) for part in three] for three in parts]).T
    is_time = column.role != "date" and first.max() < 24 and max(middle.max(), last.max()) < 60
    month = np.minimum(first, middle) if "-" in cells[0] else middle
    is_date = all(len(three[2]) == 2 for three in parts) and 0 < month.min() <= month.max() <= 12
    # What moves on most often is a second or a day, and never a year.
    day_last = np.count_nonzero(np.diff(last)) > np.count_nonzero(np.diff(first))
    day = last if day_last else first
    if is_date and 0 < day.min() <= day.max() <= 31 and (is_time or day_last):
        raise ambiguous(
            f"In {column.shown}, {quoted(cells[0])} could be a time of day, or a date with the day or the year first.",
            "Pass --unit time=s for a time, or --unit date=dmy or --unit date=ymd for a date.",
            Need("--unit", "time=s") if is_time else Need("--unit", "date=ORDER", "date=ymd"),
        )
    return bool(is_time)


def _serials(layout: Layout, column: Column, others: list[Column]) -> Clock | None:
    """Read a spreadsheet's dates: where the user or the heading says so, or their fractions are round times."""
    unit = layout.unit("time", column) if "time" in layout.options.units else column.heading.unit
    if column.cell_units or (unit and unit.symbol != "d"):
        return None
    parts, days = [column], column.sample
    dates = (other for other in others if other.role == "date" and other is not column)
    date = next((other for other in dates if not is_moment(other.cells[0])), None)
    if date and ((days >= 0) & (days < 1)).all() and len(date.sample) == len(days):
        parts, days = [date, column], days + date.sample
    if not days.size or not ((days >= _FIRST_DAY) & (days < _LAST_DAY)).all():
        return None
    step_s = _round_step_s(days)
    is_said = unit or len(parts) > 1 or re.search("date|datum|日期", column.words)
    return Serials(parts, step_s or _GRIDS_S[-1]) if is_said or step_s else None


def _round_step_s(days: Doubles) -> float | None:
    """Find the round time that they were rounded from. Seconds or milliseconds of the same size have none."""
    decimals = next((n for n in range(_MOST_DECIMALS) if (days.round(n) == days).all()), _MOST_DECIMALS)
    if decimals < _FEWEST_DECIMALS or len(set(days.tolist())) < 3:
        return None
    rounding_s = 0.5 * 10.0**-decimals * 86400 + 2e-6  # with the double's own error
    for step_s in _GRIDS_S:
        steps = days * 86400 / step_s
        stray_s = np.abs(steps - steps.round()).max() * step_s
        # Seconds at 160 Hz fit exactly. A fraction of a day is seldom so short.
        if stray_s <= rounding_s < step_s / 10 and (stray_s > 2e-6 or decimals > 8):
            return step_s
    return None


def unix_unit(value: float) -> Unit | None:
    """Find the unit in which this is a date in our time."""
    units = filter(None, map(parse_unit, ("s", "ms", "us", "ns")))
    return next((unit for unit in units if 1.2e9 < value * unit.scale < 2.5e9), None)


def _ticks(layout: Layout, column: Column) -> Clock:
    values, cells = column.sample[np.isfinite(column.sample)], column.cells
    as_unix = unix_unit(float(np.median(values))) if values.size else None
    in_cells = next((unit for unit in column.cell_units if unit.base == "s"), None)
    is_stated = "time" in layout.options.units or column.heading.unit or in_cells
    unit = as_unix if as_unix and not is_stated else layout.unit("time", column) or in_cells
    if unit is None:
        raise no_unit("time", column)
    absolute = as_unix is not None and as_unix.scale == unit.scale
    if absolute and len(set(cells)) < len(cells) and re.fullmatch(r"\d[.,]\d{1,5}E\+\d\d", cells[0]):
        hint = "Use the file as it was before, or give the sample rate with --rate HZ."
        raise ambiguous(
            f"A spreadsheet has rounded the times in {column.shown}, as in {quoted(cells[0])}.", hint, RATE
        )
    return Ticks(column, unit, absolute=absolute)
