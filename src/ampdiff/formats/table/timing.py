"""Finds a table's clock: a time column, a rate with or without an index, or each row's length."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from ampdiff.core.errors import InputError
from ampdiff.formats.capture import HIGHEST_RATE_HZ, LOWEST_RATE_HZ, quoted
from ampdiff.formats.questions import (
    RATE,
    Need,
    ambiguous,
    choice,
)
from ampdiff.formats.table import serials
from ampdiff.formats.table.cells import Batch, if_garbled, is_moment, text_batch
from ampdiff.formats.table.clock import (
    Clock,
    Dates,
    Elapsed,
    Ends,
    Ticks,
    unix_unit,
)
from ampdiff.formats.table.dates import DOTTED, has_date, is_compact_date
from ampdiff.formats.table.headings import Unit, parse_heading, parse_unit
from ampdiff.formats.table.layout import NONE, Layout
from ampdiff.formats.table.pairs import start_and_end

_STATED = re.compile(
    r"(?:(?P<rate>sampl\w*[ _]?(?:rate|freq\w*)|\bfs|\brate|abtastrate|采样率|采样频率)"
    r"|sampl\w*[ _]?(?:interval|period)|\binterval|abtastintervall|采样间隔|采样周期)"
    r"[ _]?[(\[]?(?P<before>[a-zµμ/]*)[)\]]?[\s:：=,\"]+(?P<number>\d+(?:[.,]\d+)*(?:e[-+]?\d+)?)[\s,]*"
    r"(?P<after>[a-zµμ/]*)",
    re.IGNORECASE,
)
_LENGTH = r"(duration|dt|delta ?t|delta time|time delta|interval)( \w+)?"
_RATE = re.compile(r"(?P<prefix>[kKM]?)(?i:hz|s/s|sa/s|sps|samples/s\w*)")


@dataclass(frozen=True)
class Timing:
    #: None where rows are simply counted.
    clock: Clock | None
    #: The spacing, where it is stated and not measured.
    interval_s: float | None = None
    #: A second, coarser clock that tells the date.
    calendar: Clock | None = None
    #: Reads how long each row lasts, where a column states that.
    lengths: Clock | None = None


def find_timing(layout: Layout) -> Timing:
    options = layout.options
    if options.rate_hz is None and options.columns.get("time") != NONE:
        if timing := _starts_and_ends(layout):
            return timing
        if timing := _time_columns(layout):
            return replace(timing, lengths=_lengths(layout, layout.given("duration")))
    rate_hz = options.rate_hz or _stated_rate(layout)
    if rate_hz is None:
        if lengths := _lengths(layout, layout.find(_LENGTH)):
            return Timing(None, lengths=lengths)
        raise ambiguous(
            f"No column is clearly the time, and no sample rate is stated. The columns are {layout.listing()}.",
            "Pass --rate HZ, or name the clock, as in --column time=NAME --unit time=ms."
            + if_garbled(layout.names),
            _likely_clock(layout),
        )
    if options.rate_hz and layout.candidates("time"):
        layout.warnings.append("--rate was used in place of the file's own times.")
    index = None if options.columns.get("index") == NONE else layout.given("index")
    if index is None and "index" not in options.columns:
        counts = (at for at in layout.candidates("index") if _counts_rows(layout.sample(at)))
        index = next(counts, None)
    if index is None:
        return Timing(None, 1 / rate_hz)
    unit = Unit("index", "s", 1 / rate_hz)
    return Timing(Ticks(index, layout.numbers(index, "s", unit), unit, absolute=False), 1 / rate_hz)


def _likely_clock(layout: Layout) -> Need:
    """Suggest a column that rises, unless it only counts the rows."""
    used = [channel.column for channel in layout.channels.values()]
    for at, heading in enumerate(layout.headings):
        if (
            heading.role is None
            and at not in used
            and layout.rises(at)
            and not _counts_rows(layout.sample(at))
        ):
            return choice("time", layout.typed_name(at))
    return RATE


def _starts_and_ends(layout: Layout) -> Timing | None:
    pair = start_and_end(layout.table, layout.headings)
    if pair is None or layout.given("time") not in (None, pair[0]):
        return None
    dates = [at for at in layout.candidates("time", "date") if layout.table.cells(at) and at not in pair]
    # Where each has a date of its own, that is the nearest before it.
    starts, ends = (
        _clock(layout, at, sorted(dates, key=lambda date: (date > at, abs(at - date)))) for at in pair
    )
    if type(starts) is not type(ends):
        return None
    for clock in (starts, ends):
        if isinstance(clock, Dates):
            clock.settle_order(_date_batches(layout, clock))
    lengths = Ends(starts, ends)
    batch = text_batch(layout.table.sample, lengths.columns)
    pauses_s = np.diff(starts.seconds(batch)) - lengths.seconds(batch)[:-1]
    if not (lengths.seconds(batch) > 0).any():  # Each row is a moment.
        return None
    if pauses_s.size and not isinstance(starts, Ticks):
        # Utilities write a quarter of an hour as 00:00 to 00:14, or to 00:14:59.
        on_the_minute = (starts.seconds(batch) + (starts.origin_s or 0)) % 60 == 0
        ticks = (tick for tick in (1.0, 60.0) if np.mean(pauses_s == tick) > 0.9 and on_the_minute.all())
        lengths.tick_s = next(ticks, 0.0)
    return Timing(starts, lengths=lengths)


def _lengths(layout: Layout, column: int | None) -> Ticks | None:
    if column is None or (unit := layout.headings[column].unit) is None or unit.base != "s":
        return None
    return Ticks(column, layout.numbers(column, "s", unit), unit, absolute=False)


def _counts_rows(values: np.ndarray) -> bool:
    return len(values) > 1 and np.median(np.abs(np.diff(values))) == 1


def _stated_rate(layout: Layout) -> float | None:
    """From a note above the header, such as `Sample interval: 2 ms`. A bare interval needs a dialect."""
    for line in layout.table.preamble:
        for found in _STATED.finditer(line[:500]):
            spelling, written = found["after"] or found["before"], found["number"]
            if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+", written) or len(re.findall("[.,]", written)) > 1:
                continue
            number = float(written.replace(",", "."))
            if found["rate"] and (rate := _RATE.fullmatch(spelling or "Hz")):
                rate_hz = number * {"": 1, "k": 1e3, "K": 1e3, "M": 1e6}[rate["prefix"]]
            elif number and (unit := parse_unit(spelling or layout.dialect.units.get("time", ""))):
                rate_hz = 1 / (number * unit.scale) if unit.base == "s" and not found["rate"] else 0
            else:
                continue
            if LOWEST_RATE_HZ <= rate_hz <= HIGHEST_RATE_HZ:
                return rate_hz
    return None


def _time_columns(layout: Layout) -> Timing | None:
    """Of several clocks, the one that moves on most often."""
    given = layout.given("time")
    if given is None:
        given = layout.own_clock
    found = [at for at in layout.candidates("time", "date") if layout.table.cells(at)]
    found = found or [at for at in range(len(layout.names)) if _is_unnamed_unix_time(layout, at)]
    clocks, refusals = [], []
    for column in found if given is None else [given]:
        try:
            clocks.append(_clock(layout, column, found))
        except InputError as refusal:
            refusals.append(refusal)
    steps = {clock: _steps(layout, clock) for clock in clocks}
    clocks = [
        clock for clock in clocks if given is not None or not _times_a_task(layout, clock, *steps[clock])
    ]
    moves = {clock: max(steps[clock]) for clock in clocks}
    # A column of times that cannot be read may be finer than one that can.
    if refusals and max(moves.values(), default=-1) < len(layout.table.sample) / 2 - 1:
        if not clocks and _stated_rate(layout):
            return None
        if not clocks or not max(moves.values()):
            raise refusals[0]
    if not clocks:
        return None
    own = [clock for clock in clocks if not (layout.table.stamped and clock.columns == (0,))]
    best = max(clocks, key=lambda c: (moves[c], c in own, len(c.columns), isinstance(c, Ticks)))
    if isinstance(best, Dates):
        best.settle_order(_date_batches(layout, best))
    calendar = next((c for c in sorted(clocks, key=lambda c: -len(c.columns)) if c.absolute), None)
    if best.absolute or calendar is None:
        return Timing(best)
    if isinstance(calendar, Dates):
        try:
            calendar.settle_order([text_batch(layout.table.sample, calendar.columns)])
        except InputError:
            return Timing(best)
    return Timing(best, calendar=calendar)


def _is_unnamed_unix_time(layout: Layout, column: int) -> bool:
    if layout.headings[column].text or layout.headings[column].role or not layout.rises(column):
        return False
    return unix_unit(float(layout.sample(column)[0])) is not None


def _date_batches(layout: Layout, clock: Clock) -> Iterable[Batch]:
    yield text_batch(layout.table.sample, clock.columns)
    yield from layout.table.batches(clock.columns)


def _steps(layout: Layout, clock: Clock) -> tuple[int, int]:
    """How often it goes forwards, and how often backwards."""
    times = clock.seconds(text_batch(layout.table.sample, clock.columns)).tolist()
    steps = [after - before for before, after in pairwise(times)]
    return sum(step > 0 for step in steps), sum(step < 0 for step in steps)


def _times_a_task(layout: Layout, clock: Clock, forwards: int, backwards: int) -> bool:
    """`loop_time_ms` goes up and down. So does the time of shuffled rows, but its heading says only that."""
    heading = layout.headings[clock.columns[0]]
    others = [word for word in heading.words.split() if not parse_unit(word) and not parse_heading(word).role]
    wanders = min(forwards, backwards) > max(1, (forwards + backwards) / 4)
    return wanders and bool(others) and not clock.absolute


def _clock(layout: Layout, column: int, others: list[int]) -> Clock:
    cells, name = layout.table.cells(column), quoted(layout.names[column])
    moments = [cell for cell in cells[:200] if is_moment(cell) or is_compact_date(cell)]
    if len(moments) * 2 <= len(cells[:200]):
        return _serials(layout, column, others) or _ticks(layout, column)
    columns: tuple[int, ...] = (column,)
    dates = [at for at in others if at != column and _is_bare_date(layout, at)]
    if not has_date(moments[0]) or _is_dotted_time(layout, column, beside_date=bool(dates)):
        if not dates or (moments[0].count(":") == 1 and "." in moments[0]):
            typed = layout.options.units.get("time")
            return Elapsed(column, name, moments, layout.unit("time", column) if typed else _by_form(name))
        columns = (dates[0], column)
    order = layout.options.units.get("date") or layout.dialect.units.get("date")
    if "date" not in layout.options.units and "." in layout.table.cells(columns[0])[0][:6]:
        order = None  # A spreadsheet has rewritten the vendor's dates.
    if (fraction := layout.given("fraction")) is not None and len(columns) == 2:
        return Dates((*columns, fraction), name, order, layout.numbers(fraction))
    return Dates(columns, name, order, None)


def _is_bare_date(layout: Layout, column: int) -> bool:
    """A spreadsheet's date comes with a midnight."""
    first = layout.table.cells(column)[0]
    if re.match(DOTTED, first) and layout.headings[column].role == "time" and layout.headings[column].named:
        return False
    return is_moment(first) and has_date(first) and not re.search(r"(?!00:00:00)\d\d:\d\d:\d\d", first)


def _is_dotted_time(layout: Layout, column: int, *, beside_date: bool) -> bool:
    """`09.15.02` is a time, `24.12.25` a date, and `09.10.02` either."""
    cells, units = layout.table.cells(column), layout.options.units
    parts = [found.groups() for cell in cells if (found := re.match(DOTTED, cell))]
    if len(parts) * 2 <= len(cells):
        return False
    may_be_time = layout.headings[column].role != "date"
    if may_be_time and (beside_date or "time" in units):
        return True
    if "date" in units:
        return False
    first, middle, last = np.array([[int(part[:2]) for part in three] for three in parts]).T
    is_time = may_be_time and first.max() < 24 and max(middle.max(), last.max()) < 60
    month = np.minimum(first, middle) if "-" in cells[0] else middle
    is_date = all(len(three[2]) == 2 for three in parts) and 0 < month.min() <= month.max() <= 12
    # What moves on most often is a second or a day, and never a year.
    day_last = np.count_nonzero(np.diff(last)) > np.count_nonzero(np.diff(first))
    day = last if day_last else first
    if is_date and 0 < day.min() <= day.max() <= 31 and (is_time or day_last):
        raise ambiguous(
            f"In {quoted(layout.names[column])}, {quoted(cells[0])} could be a time of day, or a date with "
            "the day or the year first.",
            "Pass --unit time=s for a time, or --unit date=dmy or --unit date=ymd for a date.",
            Need("--unit", "time=s") if is_time else Need("--unit", "date=ORDER", "date=ymd"),
        )
    return bool(is_time)


def _by_form(name: str) -> Unit | None:
    """From a heading such as `Time (mm:ss)`."""
    form = re.search(r"(?i)h:mm?\b|m:ss?\b", name)
    return parse_unit("min" if form[0][0] in "hH" else "s") if form else None


def _serials(layout: Layout, column: int, others: list[int]) -> Clock | None:
    """Read a spreadsheet's dates: where the user or the heading says so, or their fractions are round times."""
    heading = layout.headings[column]
    unit = layout.unit("time", column) if "time" in layout.options.units else heading.unit
    if layout.cell_units(column) or (unit and unit.symbol != "d"):
        return None
    numbers, days = {column: layout.numbers(column)}, layout.sample(column)
    dated = (at for at in others if layout.headings[at].role == "date" and at != column)
    date = next((at for at in dated if not is_moment(layout.table.cells(at)[0])), None)
    if date is not None and ((days >= 0) & (days < 1)).all() and len(layout.sample(date)) == len(days):
        numbers = {date: layout.numbers(date)} | numbers
        days = days + layout.sample(date)
    if not serials.are_in_our_time(days):
        return None
    step_s = serials.grid_s(days)
    is_said = unit or len(numbers) > 1 or re.search("date|datum|日期", heading.words)
    return serials.Serials(numbers, step_s) if is_said or step_s else None


def _ticks(layout: Layout, column: int) -> Clock:
    values = layout.sample(column)
    middle = float(np.median(values[np.isfinite(values)])) if np.isfinite(values).any() else 0.0
    as_unix = unix_unit(middle)
    stated = "time" in layout.options.units or layout.headings[column].unit is not None
    in_cells = [unit for unit in layout.cell_units(column) if unit.base == "s"]
    unit = as_unix if as_unix and not stated and not in_cells else layout.unit("time", column)
    if (unit := unit or next(iter(in_cells), None)) is None:
        raise layout.no_unit("time", column)
    absolute = as_unix is not None and as_unix.scale == unit.scale
    cells = layout.table.cells(column)
    if absolute and len(set(cells)) < len(cells) and re.fullmatch(r"\d[.,]\d{1,5}E\+\d\d", cells[0]):
        raise ambiguous(
            f"A spreadsheet has rounded the times in {quoted(layout.names[column])}, as in {quoted(cells[0])}.",
            "Use the file as it was before, or give the sample rate with --rate HZ.",
            RATE,
        )
    return Ticks(column, layout.numbers(column, "s", unit), unit, absolute=absolute)
