"""A table with a row for each reading of several sensors must not be read as one."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ampdiff.core.errors import InputError
from ampdiff.formats.capture import argument, quoted
from ampdiff.formats.questions import (
    ambiguous,
    choice,
)
from ampdiff.formats.table.cells import Batch, Table
from ampdiff.formats.table.headings import Heading, parse_heading
from ampdiff.formats.table.numbers import distinct

_SERIES = re.compile(r"entity id|series|channel|meter|rail|topic|通道|(sensor|device)( id| name)?")
#: These tell series apart only where their values take turns.
_PERHAPS = re.compile(
    r"\b(ch|chan|channel|id|name|addr|address|source|src|node|host|port|gpu|index|kanal)\b(?! \d)|设备|地址"
)
_MOST_TAKING_TURNS = 32


def series_column(
    table: Table, headings: Sequence[Heading], wanted: str | None, *, has_units: bool
) -> int | None:
    """With a column of units, rows of different quantities need no other column to tell them apart."""
    for at, heading in enumerate(headings):
        if _SERIES.fullmatch(heading.words):
            return at
    clocks = [table.cells(at) for at, heading in enumerate(headings) if heading.role == "time"]
    shared_times = bool(clocks) and all(_changes(cells) < 0.6 for cells in clocks)
    others = [at for at, heading in enumerate(headings) if heading.role is None]
    # nvidia-smi numbers its cards in a column called `index`.
    for at in others + [at for at, heading in enumerate(headings) if heading.words == "index"]:
        cells, heading = table.cells(at), headings[at]
        is_state = heading.aside or set(cells) == {"0", "1"}
        likely = _PERHAPS.search(heading.words) or (shared_times and not is_state)
        if likely and _take_turns(cells) and not (has_units and _are_quantities(cells)):
            return at
    return next((at for at in others if wanted in table.cells(at)), None) if wanted else None


def _are_quantities(cells: Sequence[str]) -> bool:
    roles = [parse_heading(name).role for name in set(cells)]
    return len(set(roles)) == len(roles) and any(roles)


def _changes(cells: Sequence[str]) -> float:
    """The share of rows that differ from the one before."""
    return sum(before != after for before, after in pairwise(cells)) / max(len(cells) - 1, 1)


def _take_turns(cells: Sequence[str]) -> bool:
    count = len(set(cells))
    if not 2 <= count <= min(_MOST_TAKING_TURNS, len(cells) // 2):
        return False
    again = sum(earlier == later for earlier, later in zip(cells, cells[count:], strict=False))
    return _changes(cells) > 0.9 and again > 0.8 * (len(cells) - count)


class Series:
    """Keeps the rows of the series that is wanted, and refuses to mix several."""

    def __init__(self, table: Table, column: int, wanted: str | None) -> None:
        self.column, self._wanted = column, wanted
        self._heading = quoted(table.header[column] or column + 1)
        self._seen: dict[str, None] = {}
        # A text that comes once may be a stray line, which `rows` can tell by its lack of a time.
        self._see(name for name, count in Counter(table.cells(column)).items() if count > 1)
        self.name = wanted or "".join(table.cells(column)[:1])

    def rows(self, batch: Batch, timed: NDArray[np.bool_]) -> NDArray[np.bool_]:
        names, which = distinct(batch[self.column])
        self._see(names[at] for at in np.unique(which[timed])[:12])
        return np.array([self._wanted in (None, name) for name in names], bool)[which]

    def _see(self, names: Iterable[str]) -> None:
        self._seen |= dict.fromkeys(filter(None, names))
        if self._wanted is None and len(self._seen) > 1:
            raise ambiguous(
                f"The rows belong to several series, by {self._heading}: {self._listing()}.",
                f"Choose one, as in --column series={argument(next(iter(self._seen)))}, "
                "or pass --column series=none to read them all as one.",
                choice("series", next(iter(self._seen))),
            )

    def _listing(self) -> str:
        return ", ".join(map(quoted, list(self._seen)[:8]))

    def missing(self) -> InputError | None:
        if self._wanted is None:
            return None
        return InputError(
            f"No row is of the series {quoted(self._wanted)}.", hint=f"It has {self._listing()}."
        )
