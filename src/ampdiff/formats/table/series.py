"""A table with a row for each reading of several sensors must not be read as one."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ampdiff.core.errors import InputError
from ampdiff.formats.capture import listed, quoted, which_one
from ampdiff.formats.table.cells import Batch, Table
from ampdiff.formats.table.column import Column
from ampdiff.formats.table.headings import parse_heading
from ampdiff.formats.table.numbers import distinct

#: What `--column` takes for no column, or no series.
NONE = "none"
_SERIES = re.compile(r"entity id|series|channel|meter|rail|topic|通道|(sensor|device)( id| name)?")
#: These tell series apart only where their values take turns.
_PERHAPS = re.compile(
    r"\b(ch|chan|channel|id|name|addr|address|source|src|node|host|port|gpu|index|kanal)\b(?! \d)|设备|地址"
)
_MOST_TAKING_TURNS = 32


class Series:
    """Keeps the rows of the series that is wanted, and refuses to mix several."""

    def __init__(self, column: Column, wanted: str | None) -> None:
        self.column, self._wanted = column, wanted
        self._seen: dict[str, None] = {}
        # A text that comes once may be a stray line, which `rows` can tell by its lack of a time.
        self._see(name for name, count in Counter(column.cells).items() if count > 1)
        self.name = wanted or "".join(column.cells[:1])

    def rows(self, batch: Batch, timed: NDArray[np.bool_]) -> NDArray[np.bool_]:
        names, which = distinct(batch[self.column.at])
        self._see(names[at] for at in np.unique(which[timed])[:12])
        return np.array([self._wanted in (None, name) for name in names], bool)[which]

    def _see(self, names: Iterable[str]) -> None:
        self._seen |= dict.fromkeys(filter(None, names))
        if self._wanted is None and len(self._seen) > 1:
            found = f"The rows belong to several series, by {self.column.shown}: {listed(self._seen)}."
            otherwise = ", or pass --column series=none to read them all as one"
            raise which_one(found, "series", next(iter(self._seen)), otherwise)

    def check_found(self) -> None:
        """Call this if no row was kept."""
        if self._wanted:
            hint = f"It has {listed(self._seen)}."
            raise InputError(f"No row is of the series {quoted(self._wanted)}.", hint=hint)


def find_series(table: Table, columns: list[Column], wanted: str | None) -> Series | None:
    if wanted == NONE:
        return None
    if wanted == table.how.get("series"):  # A log's tag has met the wish.
        wanted = None
    named = (column for column in columns if _SERIES.fullmatch(column.words))
    holding = (column for column in columns if column.role is None and wanted in column.cells)
    column = next(named, None) or _taking_turns(columns) or next(holding, None)
    if column is None and wanted:
        raise InputError(f"No column holds the series {quoted(wanted)}.", hint="Leave out --column series.")
    return Series(column, wanted) if column else None


def _taking_turns(columns: list[Column]) -> Column | None:
    clocks = [column for column in columns if column.role == "time"]
    shared_times = bool(clocks) and all(_changes(clock.cells) < 0.6 for clock in clocks)
    has_units = any(column.units for column in columns)
    # nvidia-smi numbers its cards in a column called `index`.
    for column in [each for each in columns if each.role is None or each.words == "index"]:
        is_state = column.heading.aside or set(column.cells) == {"0", "1"}
        is_likely = _PERHAPS.search(column.words) or (shared_times and not is_state)
        # With a column of units, rows of different quantities need no other column to tell them apart.
        if is_likely and _take_turns(column.cells) and not (has_units and _are_quantities(column.cells)):
            return column
    return None


def _are_quantities(cells: list[str]) -> bool:
    roles = [parse_heading(name).role for name in set(cells)]
    return len(set(roles)) == len(roles) and any(roles)


def _changes(cells: list[str]) -> float:
    """Give the share of rows that differ from the one before."""
    return sum(before != after for before, after in pairwise(cells)) / max(len(cells) - 1, 1)


def _take_turns(cells: list[str]) -> bool:
    count = len(set(cells))
    if not 2 <= count <= min(_MOST_TAKING_TURNS, len(cells) // 2):
        return False
    again = sum(earlier == later for earlier, later in zip(cells, cells[count:], strict=False))
    return _changes(cells) > 0.9 and again > 0.8 * (len(cells) - count)
