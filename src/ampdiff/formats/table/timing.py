"""Finds what times a table's rows: a time column, a rate with or without an index, or each row's length."""

import re
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from ampdiff.core.errors import InputError
from ampdiff.formats.capture import HIGHEST_RATE_HZ, LOWEST_RATE_HZ
from ampdiff.formats.questions import RATE, QuestionError, ambiguous, choice
from ampdiff.formats.table.cells import if_garbled, text_batch
from ampdiff.formats.table.channels import Channels
from ampdiff.formats.table.clock import Clock, Dates, Ends, Ticks
from ampdiff.formats.table.column import Column, rises_and_falls
from ampdiff.formats.table.headings import Unit, parse_unit, qualifiers
from ampdiff.formats.table.layout import Layout, listing
from ampdiff.formats.table.numbers import Doubles
from ampdiff.formats.table.pairs import start_and_end
from ampdiff.formats.table.series import NONE
from ampdiff.formats.table.time_forms import clock_of, unix_unit

_STATED = (
    r"(?i)(?:(?P<rate>sampl\w*[ _]?(?:rate|freq\w*)|\bfs|\brate|abtastrate|采样率|采样频率)"
    r"|sampl\w*[ _]?(?:interval|period)|\binterval|abtastintervall|采样间隔|采样周期)"
    r"[ _]?[(\[]?(?P<before>[a-zµμ/]*)[)\]]?[\s:：=,\"]+(?P<number>\d+(?:[.,]\d+)*(?:e[-+]?\d+)?)[\s,]*"
    r"(?P<after>[a-zµμ/]*)"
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


def find_timing(layout: Layout, channels: Channels) -> Timing:
    options, measured = layout.options, [channel.column for channel in channels.values()]
    reads_times = options.rate_hz is None and options.columns.get("time") != NONE
    if reads_times and (timing := _starts_and_ends(layout) or _finest_clock(layout, measured[0])):
        return timing
    if rate_hz := options.rate_hz or _stated_rate(layout):
        return _at_rate(layout, 1 / rate_hz)
    if lengths := _lengths(layout.find(_LENGTH)):
        return Timing(None, lengths=lengths)
    # Suggest a column that rises, unless it only counts the rows.
    others = (column for column in layout.columns if column.role is None and column not in measured)
    likely = next((column for column in others if column.rises() and not column.counts_rows()), None)
    raise ambiguous(
        f"No column is clearly the time, and no sample rate is stated. The columns are {listing(layout.columns)}.",
        f"Pass --rate HZ, or name the clock, as in --column time=NAME --unit time=ms.{if_garbled(layout.table.header)}",
        choice("time", likely.typed_name) if likely else RATE,
    )


def sample_seconds(layout: Layout, clock: Clock) -> Doubles:
    return clock.seconds(text_batch(layout.table.sample, clock.columns))


def _at_rate(layout: Layout, interval_s: float) -> Timing:
    if layout.options.rate_hz and layout.candidates("time"):
        layout.warnings.append("--rate was used in place of the file's own times.")
    index = layout.given("index")
    if index is None and "index" not in layout.options.columns:
        index = next(filter(Column.counts_rows, layout.candidates("index")), None)
    return Timing(Ticks(index, Unit("index", "s", interval_s)) if index else None, interval_s)


def _lengths(column: Column | None) -> Ticks | None:
    unit = column.heading.unit if column else None
    return Ticks(column, unit) if column and unit and unit.base == "s" else None


def _time_columns(layout: Layout) -> list[Column]:
    return [column for column in layout.candidates("time", "date") if column.cells]


def _settle_dates(layout: Layout, clock: Clock) -> None:
    if isinstance(clock, Dates):
        first = text_batch(layout.table.sample, clock.columns)
        clock.settle_order(chain([first], layout.table.batches(clock.columns)))


def _starts_and_ends(layout: Layout) -> Timing | None:
    pair = start_and_end(layout.columns)
    if pair is None or layout.given("time") not in (None, pair[0]):
        return None
    dates = [column for column in _time_columns(layout) if column not in pair]
    # Where each has a date of its own, that is the nearest before it.
    starts, ends = (
        clock_of(layout, each, sorted(dates, key=lambda date: (date.at > each.at, abs(each.at - date.at))))
        for each in pair
    )
    if type(starts) is not type(ends):
        return None
    _settle_dates(layout, starts)
    _settle_dates(layout, ends)
    lengths = Ends(starts, ends)
    starts_s, lengths_s = sample_seconds(layout, starts), sample_seconds(layout, lengths)
    if not (lengths_s > 0).any():  # Each row is a moment.
        return None
    # Utilities write a quarter of an hour as 00:00 to 00:14, or to 00:14:59.
    on_the_minute = not isinstance(starts, Ticks) and ((starts_s + (starts.origin_s or 0)) % 60 == 0).all()
    pauses_s = np.diff(starts_s) - lengths_s[:-1]
    if on_the_minute and pauses_s.size:
        lengths.tick_s = next((tick for tick in (1.0, 60.0) if np.mean(pauses_s == tick) > 0.9), 0.0)
    return Timing(starts, lengths=lengths)


def _stated_rate(layout: Layout) -> float | None:
    """From a note above the header, such as `Sample interval: 2 ms`. A bare interval needs a dialect."""
    for found in chain.from_iterable(re.finditer(_STATED, line[:500]) for line in layout.table.preamble):
        spelling, written = found["after"] or found["before"], found["number"]
        if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+", written) or len(re.findall("[.,]", written)) > 1:
            continue
        number, rate_hz = float(written.replace(",", ".")), 0.0
        if found["rate"]:
            if rate := _RATE.fullmatch(spelling or "Hz"):
                rate_hz = number * {"": 1, "k": 1e3, "K": 1e3, "M": 1e6}[rate["prefix"]]
        elif number and (unit := parse_unit(spelling or layout.dialect.units.get("time", ""))):
            rate_hz = 1 / (number * unit.scale) if unit.base == "s" else 0.0
        if LOWEST_RATE_HZ <= rate_hz <= HIGHEST_RATE_HZ:
            return rate_hz
    return None


def _finest_clock(layout: Layout, main: Column) -> Timing | None:
    """Of several clocks, take the one that moves on most often."""
    given = layout.given("time") or layout.own_clocks.get(main)
    found = _time_columns(layout) or list(filter(_is_unnamed_unix_time, layout.columns))
    moves: dict[Clock, int] = {}
    refusal: InputError | None = None
    for column in [given] if given else found:
        try:
            clock = clock_of(layout, column, found)
        except InputError as error:
            refusal = refusal or error
            continue
        forwards, backwards = rises_and_falls(sample_seconds(layout, clock))
        # `loop_time_ms` goes up and down. So does the time of shuffled rows, but its heading says only that.
        wanders = min(forwards, backwards) > max(1, (forwards + backwards) / 4)
        if given or clock.absolute or not (wanders and qualifiers(column.words)):
            moves[clock] = max(forwards, backwards)
    if not moves and (refusal is None or _stated_rate(layout)):
        return None
    if refusal and not any(moves.values()):
        raise refusal

    def merit(clock: Clock) -> tuple[int, ...]:
        is_log_prefix = layout.table.stamped and clock.columns == (0,)
        return moves[clock], not is_log_prefix, len(clock.columns), isinstance(clock, Ticks)

    best = max(moves, key=merit)
    _settle_dates(layout, best)
    timing = Timing(best, lengths=_lengths(layout.given("duration")))
    return timing if best.absolute else replace(timing, calendar=_calendar(layout, list(moves)))


def _calendar(layout: Layout, clocks: list[Clock]) -> Clock | None:
    """It only dates the first row, which is not worth a question."""
    calendar = max(
        (each for each in clocks if each.absolute), key=lambda each: len(each.columns), default=None
    )
    try:
        if isinstance(calendar, Dates):
            calendar.settle_order([text_batch(layout.table.sample, calendar.columns)])
    except QuestionError:
        return None
    return calendar


def _is_unnamed_unix_time(column: Column) -> bool:
    is_unnamed = not column.heading.text and not column.role
    return is_unnamed and column.rises() and unix_unit(float(column.sample[0])) is not None
