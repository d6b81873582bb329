"""Columns that belong together: a reading and its unit, a channel and its clock, a start and an end."""

import re
from collections.abc import Sequence

from ampdiff.formats.table.cells import Table, is_moment, measurement
from ampdiff.formats.table.headings import BASES, Heading, parse_heading, parse_unit

VALUE = r"reading|value|messwert|读数|数值"
_UNIT = re.compile(r"\b(units?|einheit|单位)$")
_START = re.compile(r"\b(start\w*|begin\w*|from|von)\b|开始|起始")
_END = re.compile(r"\b(end|ende|ended|stop\w*|finish\w*|to|until|bis)\b|结束")
_LOOK_ROWS = 200


def unit_columns(table: Table, headings: Sequence[Heading]) -> dict[int, int]:
    """Find, by a column of readings, the column that gives each one's unit."""
    named = [at for at, heading in enumerate(headings) if _UNIT.search(heading.words)]
    values = [at for at, heading in enumerate(headings) if re.fullmatch(VALUE, heading.words)]
    if len(named) == len(values) == 1:
        return {values[0]: named[0]}
    # Otherwise a unit follows what it is the unit of, perhaps after a word such as DC.
    found = {}
    for at in range(1, len(headings)):
        if at not in named and not _holds_units(table.cells(at)[:_LOOK_ROWS]):
            continue
        numeric = (
            left for left in reversed(range(at)) if any(map(measurement, table.cells(left)[:_LOOK_ROWS]))
        )
        owner = next(numeric, at - 1)
        if headings[owner].role != "index" and (
            at in named or _could_be_its(headings[owner], table.cells(at))
        ):
            found[owner] = at
    return found


def _holds_units(cells: Sequence[str]) -> bool:
    """A column of nothing but `A` may be a phase, and `NA` is no reading."""
    units = [cell for cell in cells if cell not in ("NA", "na") and len(cell) < 16 and parse_unit(cell)]
    return len(units) * 2 > len(cells) and any(len(cell) > 1 for cell in units)


def _could_be_its(owner: Heading, cells: Sequence[str]) -> bool:
    bases = {unit.base for cell in set(cells[:_LOOK_ROWS]) if (unit := parse_unit(cell))}
    return owner.unit is None and (owner.role is None or BASES.get(owner.role) in bases)


def _words(heading: Heading) -> set[str]:
    return set(re.findall(r"[^\W\d_]+|\d+", heading.words))


def own_clocks(headings: Sequence[Heading]) -> dict[int, int]:
    """Find each channel's time column, where a program has written one for each."""
    clocks = [at for at, heading in enumerate(headings) if heading.role == "time" and not heading.aside]
    channels = [at for at, heading in enumerate(headings) if heading.role != "time" and heading.role in BASES]
    if len(clocks) < 2:
        return {}
    by_name = {}
    for at in channels:
        shared = {clock: len(_words(headings[clock]) & _words(headings[at])) for clock in clocks}
        best = [clock for clock in clocks if shared[clock] == max(shared.values())]
        if len(best) == 1:
            by_name[at] = best[0]
    if len(set(by_name.values())) > 1:
        return by_name
    # Clocks with one name, but for a number, each stand on the same side of their channels.
    if len({re.sub(r"[\d ]", "", headings[at].words) for at in clocks}) > 1 or not channels:
        return {}
    if clocks[0] < channels[0]:
        return {at: max(clock for clock in clocks if clock < at) for at in channels}
    return {at: min((clock for clock in clocks if clock > at), default=clocks[-1]) for at in channels}


def _other_words(heading: Heading, word: re.Pattern[str]) -> set[str]:
    others = word.sub(" ", heading.words).split()
    return {each for each in others if not parse_unit(each) and not parse_heading(each).role}


def start_and_end(table: Table, headings: Sequence[Heading]) -> tuple[int, int] | None:
    """Find the columns of the times at which each row starts and ends."""

    def matching(word: re.Pattern[str]) -> list[int]:
        return [
            at
            for at, heading in enumerate(headings)
            if word.search(heading.words) and table.cells(at)
            if heading.role == "time" or word.fullmatch(heading.words) or is_moment(table.cells(at)[0])
        ]

    # Of a date and a time in two columns, the time comes last.
    starts, ends = matching(_START), matching(_END)
    if not starts or not ends or starts[-1] == ends[-1]:
        return None
    # `time_from_boot` and `time_to_empty` are no pair.
    if _other_words(headings[starts[-1]], _START) != _other_words(headings[ends[-1]], _END):
        return None
    # A run's own start, repeated in every row, is not a row's.
    first_starts = table.cells(starts[-1])
    return (starts[-1], ends[-1]) if len(first_starts) == 1 or len(set(first_starts)) > 1 else None
