"""Columns that belong together: a channel and its clock, a start and an end."""

import re
from itertools import pairwise

from ampdiff.formats.table.cells import is_moment
from ampdiff.formats.table.column import Column
from ampdiff.formats.table.headings import BASES, qualifiers

_START = re.compile(r"\b(t?start\w*|t?begin\w*|from|von)\b|开始|起始")
_END = re.compile(r"\b(t?end|ende|ended|t?stop\w*|finish\w*|to|until|bis)\b|结束")


def own_clocks(columns: list[Column]) -> dict[Column, Column]:
    """Find each channel's time column, where a program has written one for each."""
    clocks = [column for column in columns if column.role == "time" and not column.heading.aside]
    channels = [column for column in columns if column.role != "time" and column.role in BASES]
    if len(clocks) < 2 or not channels:
        return {}
    by_name = {}
    for channel in channels:
        best, second, *_ = sorted(clocks, key=channel.shared_words, reverse=True)
        if channel.shared_words(best) > channel.shared_words(second):
            by_name[channel] = best
    if len(set(by_name.values())) > 1:
        return by_name
    if len({re.sub(r"[\d ]", "", clock.words) for clock in clocks}) > 1:
        return {}
    # Clocks with one name, but for a number, each stand on the same side of their channels.
    if clocks[0].at < channels[0].at:
        return {each: [clock for clock in clocks if clock.at < each.at][-1] for each in channels}
    return {each: next((clock for clock in clocks if clock.at > each.at), clocks[-1]) for each in channels}


def start_and_end(columns: list[Column]) -> tuple[Column, Column] | None:
    """Find the columns of the times at which each row starts and ends."""
    start, end = _last_time(columns, _START), _last_time(columns, _END)
    clocks = [column for column in columns if column.role == "time" and column is not end]
    if start is None and end and len(clocks) == 1 and len(set(end.cells)) > 1:
        start = clocks[0]
    # Only side by side: with a channel between them, `t0` and `t1` are the clocks of two channels.
    for first, second in pairwise(columns):
        if first in clocks and [first.words.split()[:1], second.words.split()[:1]] == [["t0"], ["t1"]]:
            return first, second
    if start is None or end is None or start is end:
        return None
    # `time_from_boot` and `time_to_empty` are no pair.
    if qualifiers(_START.sub(" ", start.words)) != qualifiers(_END.sub(" ", end.words)):
        return None
    # A run's own start, repeated in every row, is not a row's.
    return (start, end) if len(start.cells) == 1 or len(set(start.cells)) > 1 else None


def _last_time(columns: list[Column], word: re.Pattern[str]) -> Column | None:
    """Of a date and a time in two columns, the time comes last."""
    named = (column for column in reversed(columns) if word.search(column.words) and column.cells)
    times = (
        each
        for each in named
        if each.role == "time" or word.fullmatch(each.words) or is_moment(each.cells[0])
    )
    return next(times, None)
