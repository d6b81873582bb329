"""Turns cells into seconds: numbers in any unit, Unix time, times of day and dates."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

import numpy as np
import pyarrow.compute as pc

from ampdiff.formats.capture import plausible_start, quoted
from ampdiff.formats.questions import DATE_ORDER, Need, ambiguous
from ampdiff.formats.table.cells import Batch
from ampdiff.formats.table.column import Column
from ampdiff.formats.table.dates import DATE_TIME, DOTTED, ELAPSED, date_parts, day_s
from ampdiff.formats.table.fields import Fields
from ampdiff.formats.table.headings import Unit, parse_unit
from ampdiff.formats.table.numbers import Doubles, as_text

_DAY_S = 86400
#: 1970, as a spreadsheet counts days.
_UNIX_EPOCH_DAYS = 25569


class Clock(ABC):
    """Reads the time of each row."""

    columns: tuple[int, ...]
    #: The unit or form, for the account of how the file was read.
    form: str
    #: Whether it tells the date, so that rows out of order can be trusted.
    absolute = False
    #: Whether those dates are known to be in UTC.
    is_zoned = True
    #: The lengths, in seconds, after which such a clock may start again from zero.
    periods_s: Sequence[float] = ()
    #: The Unix time that its seconds count from, where they are dates.
    origin_s: int | None = None

    @abstractmethod
    def seconds(self, batch: Batch) -> Doubles:
        """NaN where a row has no time."""

    def start(self, first_s: float) -> tuple[float | None, list[str]]:
        """The Unix time of one of its readings, if it is known, and what was assumed."""
        stamp = plausible_start(first_s + (self.origin_s or 0)) if self.absolute else None
        if stamp is None or self.is_zoned:
            return stamp, []
        local = datetime.fromtimestamp(stamp, UTC).replace(tzinfo=None).astimezone()
        return local.timestamp(), [f"The times name no zone: this computer's (UTC{local:%z}) was assumed."]


class Ticks(Clock):
    """A number: elapsed time, Unix time, or an index."""

    def __init__(self, column: Column, unit: Unit, *, absolute: bool = False) -> None:
        self.columns, self._numbers, self.absolute = (column.at,), column.numbers(unit), absolute
        self.form = f"Unix {unit.symbol}" if absolute else unit.symbol
        # A logger's counter ticks in the column's unit, or was divided down from milli- or microseconds.
        self.periods_s = [2**bits * unit.scale for bits in (16, 24, 31, 32)] + [2**32 / 1e3, 2**32 / 1e6]

    def seconds(self, batch: Batch) -> Doubles:
        return self._numbers.parse(batch[self.columns[0]])


class Ends(Clock):
    """How long each row lasts, from the times at which it starts and ends."""

    def __init__(self, starts: Clock, ends: Clock) -> None:
        self._starts, self._ends = starts, ends
        self.columns = tuple(dict.fromkeys((*reversed(ends.columns), *starts.columns)))
        self.form = ends.form
        #: Added to each, where an end names the last minute or second that the row covers.
        self.tick_s = 0.0

    def seconds(self, batch: Batch) -> Doubles:
        lengths = self._ends.seconds(batch) - self._starts.seconds(batch) + self.tick_s
        lengths += (self._ends.origin_s or 0) - (self._starts.origin_s or 0)
        # An end with no date of its own may lie past midnight.
        is_undated = isinstance(self._ends, Elapsed) or self._ends.columns[0] in self._starts.columns
        return np.where(lengths < 0, lengths + _DAY_S, lengths) if is_undated else lengths


class Elapsed(Clock):
    """`H:MM:SS.ffffff`, or a spreadsheet's `MM:SS.f`."""

    def __init__(self, column: Column, cells: list[str], unit: Unit | None) -> None:
        self.columns = (column.at,)
        if unit is None and (form := re.search(r"(?i)h:mm?\b|m:ss?\b", column.name)):  # as in `Time (mm:ss)`
            unit = parse_unit("min" if form[0][0] in "hH" else "s")
        self._dotted = any(re.match(DOTTED, cell) for cell in cells)
        short = [cell for cell in cells if cell.count(":") == 1]
        self._in_minutes = unit is not None and unit.scale >= 60
        if len(short) == len(cells) and unit is None and not re.search("[.,]", "".join(short)):
            raise ambiguous(
                f"In {column.shown}, {quoted(cells[0])} could be hours and minutes, or minutes and seconds.",
                "Pass --unit time=min for H:MM, or --unit time=s for M:SS.",
                Need("--unit", "time=UNIT", "time=s"),
            )
        self.form = "H:MM:SS" if len(short) < len(cells) else "H:MM" if self._in_minutes else "M:SS"
        self.periods_s = (3600,) if self.form == "M:SS" else (86400, 43200)

    def seconds(self, batch: Batch) -> Doubles:
        text = pc.utf8_trim(as_text(batch[self.columns[0]]), "[]")
        fields = Fields(
            pc.replace_substring_regex(text, DOTTED, r"\1:\2:\3") if self._dotted else text, ELAPSED
        )
        first, minute = fields.hours("first", "after"), fields.number("minute")
        seconds = np.where(
            fields.has("second") | self._in_minutes,
            first * 3600 + minute * 60 + fields.number("second"),
            first * 60 + minute,
        )
        seconds += fields.number("part", is_fraction=True) + fields.number("days") * _DAY_S
        return np.where(fields.has("first"), np.where(fields.has("minus"), -seconds, seconds), np.nan)


class Serials(Clock):
    """A spreadsheet's count of days: in one column, or whole in one and their fraction in another."""

    absolute, is_zoned = True, False
    form = "spreadsheet dates"

    def __init__(self, parts: list[Column], step_s: float) -> None:
        self._numbers = {column.at: column.numbers() for column in parts}
        self.columns, self._step_s = tuple(self._numbers), step_s

    def seconds(self, batch: Batch) -> Doubles:
        days = np.sum([numbers.parse(batch[at]) for at, numbers in self._numbers.items()], axis=0)
        steps: Doubles = np.round((days - _UNIX_EPOCH_DAYS) * _DAY_S / self._step_s)
        return steps * self._step_s


class Dates(Clock):
    """A date and a time, in one column or several: date, time, and perhaps the fraction of a second."""

    absolute = True
    form = "dates"

    def __init__(self, parts: list[Column], order: str | None, fraction: Column | None) -> None:
        self.columns = tuple(column.at for column in (*parts, fraction) if column)
        self._name, self._fraction = parts[-1].shown, fraction and fraction.numbers()
        self._order, self._order_known = order or "dmy", order is not None
        self.is_zoned = bool(re.search(r"(?i)utc|gmt", self._name))

    def _fields(self, batch: Batch) -> Fields:
        columns = self.columns[:-1] if self._fraction else self.columns
        parts = [pc.utf8_trim(as_text(batch[at]), "[]") for at in columns]
        if len(parts) > 1:  # A spreadsheet's date cell comes with a midnight.
            parts[0] = pc.replace_substring_regex(parts[0], "[T ]00:00:00$", "")
        return Fields(pc.binary_join_element_wise(*parts, " ") if len(parts) > 1 else parts[0], DATE_TIME)

    def settle_order(self, batches: Iterable[Batch]) -> None:
        """Read on until a date shows whether day or month comes first."""
        seen: set[str] = set()
        for batch in () if self._order_known else batches:
            seen.update(filter(None, self._fields(batch).dates()[0]))
            orders = {date_parts(date)[1] for date in seen} - {None}
            if len(orders - {"ymd"}) == 1 or (orders == {"ymd"} and all(date_parts(d)[1] for d in seen)):
                self._order, self._order_known = min(orders, key=str) or "", True
                return
        if len(seen) > 1:
            raise ambiguous(
                f"In {self._name}, dates such as {quoted(min(seen))} could have the day or the month first.",
                "Pass --unit date=dmy, --unit date=mdy or --unit date=ymd.",
                DATE_ORDER,
            )

    def seconds(self, batch: Batch) -> Doubles:
        fields = self._fields(batch)
        whole = self._whole_seconds(fields)
        part = fields.number("part", is_fraction=True)
        if self._fraction:
            part = part + self._fraction.parse(batch[self.columns[-1]])
        if self.origin_s is None and np.isfinite(whole).any():
            self.origin_s = int(whole[np.isfinite(whole)][0])
        # Counting from the first row keeps the microseconds that Unix time in a double would blur.
        return whole - (self.origin_s or 0) + part

    def _whole_seconds(self, fields: Fields) -> Doubles:
        dates, which = fields.dates()
        whole: Doubles = np.array([day_s(date, self._order) for date in dates], np.float64)[which]
        whole += fields.hours("hour", "before", "after") * 3600 + fields.number("minute") * 60
        ahead_s = fields.number("ahead") * 3600 + fields.number("ahead_minute") * 60
        whole += fields.number("second") - np.where(fields.has("sign", "-"), -ahead_s, ahead_s)
        self.is_zoned |= bool((fields.has("sign") | fields.has("zone", "^(Z|UTC|GMT)$")).any())
        return whole

    def start(self, first_s: float) -> tuple[float | None, list[str]]:
        stamp, assumed = super().start(first_s)
        if stamp is None or self._order_known:
            return stamp, assumed
        return None, [
            "The date could have the day or the month first, so the start is unknown (--unit date=dmy)."
        ]
