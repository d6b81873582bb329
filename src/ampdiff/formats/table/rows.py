"""Parses a table's cells into a spill: the one pass over the file."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ampdiff.core.units import counted
from ampdiff.formats.ahead import ahead
from ampdiff.formats.capture import Source, as_samples, no_samples, quoted
from ampdiff.formats.questions import RATE, ambiguous
from ampdiff.formats.table.arrays import filtered, flags, has_words
from ampdiff.formats.table.cells import Batch
from ampdiff.formats.table.channels import Channels
from ampdiff.formats.table.column import Column
from ampdiff.formats.table.extras import Digital, Notes
from ampdiff.formats.table.headings import MEASURED, Heading, parse_heading
from ampdiff.formats.table.layout import Layout
from ampdiff.formats.table.numbers import Doubles, as_text
from ampdiff.formats.table.placeholders import Placeholders
from ampdiff.formats.table.spill import Columns, Spill
from ampdiff.formats.table.tally import find_tally
from ampdiff.formats.table.timing import Timing

#: Nothing is timed from further back than Unix time is.
_LATEST_S = 1e11
#: Of a batch's texts among the numbers, how many are tried as headings.
_MOST_WORDS = 1000


class Rows:
    def __init__(self, source: Source, layout: Layout, channels: Channels, timing: Timing) -> None:
        self._series, self._channels, self._timing = layout.series, channels, timing
        self._main = next(iter(channels.values()))
        self.spill = Spill(source)
        self.digital, self.notes, self.tally = Digital(layout), Notes(layout), find_tally(layout, channels)
        outliers = layout.options.units.get("outliers")
        self.placeholders = {
            role: Placeholders(each.column.shown, outliers) for role, each in channels.items()
        }
        self._end_s = 0.0
        #: How many values each channel has.
        self.valid = dict.fromkeys(channels, 0)
        self._overloads = self._untimed = self._foreign = 0
        self._untimed_example = ""
        wanted = self._wanted()
        if timing.clock is None and self._main.column.at == 0:
            # Only its other cells tell a row with no reading, which takes time, from an empty line.
            wanted = [column.at for column in layout.columns]
        with ahead(layout.table.batches(wanted)) as batches:
            for batch in batches:
                self._add(_without_headers(batch, self._main.column))
        source.warnings.extend(self._warnings())

    def _wanted(self) -> list[int]:
        columns = [*self.digital.columns, self.notes.column]
        columns += [each.column for each in (*self._channels.values(), self._series, self.tally) if each]
        columns += [channel.units for channel in self._channels.values()]
        clocks = [at for clock in (self._timing.clock, self._timing.lengths) if clock for at in clock.columns]
        return sorted({*clocks, *(column.at for column in columns if column)})

    def _add(self, batch: Batch) -> None:
        count, clock = len(batch[self._main.column.at]), self._timing.clock
        if not count:
            return
        times = np.zeros(count) if clock is None else clock.seconds(batch)
        keep = np.abs(times) < _LATEST_S
        columns: Columns = {"time": times}
        if lengths := self._timing.lengths:
            columns["duration"] = lengths.seconds(batch)
            keep &= (columns["duration"] > 0) & (columns["duration"] < _LATEST_S)
        if not keep.all():
            self._note_untimed(batch, ~keep)
        if self._series:
            keep &= self._series.rows(batch, keep)
        if not keep.all():
            batch = filtered(batch, keep)
            columns = {name: values[keep] for name, values in columns.items()}
        if keep.any():
            self._add_values(batch, columns)

    def _add_values(self, batch: Batch, columns: Columns) -> None:
        for role, channel in self._channels.items():
            units = batch[channel.units.at] if channel.units else None
            values = channel.numbers.parse(batch[channel.column.at], units)
            values = self.placeholders[role].blank(values, channel.numbers.scales)
            if role == "energy":
                columns[role] = np.where(np.abs(values) < 1e20, values, np.nan)
            else:
                columns[role] = as_samples(values, 1 / (channel.shunt_ohm or 1))
            valid = len(values) - int(np.count_nonzero(np.isnan(columns[role])))
            self.valid[role] += valid
            if valid < len(values):
                self._overloads += int(np.count_nonzero(~np.isnan(values))) - valid
        if self.tally:
            self.tally.add_totals(batch)
        if self.digital.columns:
            columns["digital"] = self.digital.parse(batch)
        if self.notes.column:
            columns["note"] = self.notes.parse(batch[self.notes.column.at])
        if (foreign := self._main.numbers.foreign) is not None and foreign.any():
            self._foreign += int(foreign.sum())
            columns = {name: values[~foreign] for name, values in columns.items()}
        if self._timing.clock is None:
            columns["time"] = self._end_to_end(columns)
        self.spill.append(columns)

    def _end_to_end(self, columns: Columns) -> Doubles:
        """The starts of rows that have no times of their own."""
        if interval_s := self._timing.interval_s:
            return (self.spill.rows + np.arange(len(columns["time"]), dtype=np.float64)) * interval_s
        edges = np.cumsum(np.append(self._end_s, columns["duration"]))
        self._end_s = float(edges[-1])
        return edges[:-1]

    def _note_untimed(self, batch: Batch, untimed: NDArray[np.bool_]) -> None:
        clock = self._timing.clock or self._timing.lengths
        assert clock is not None
        stamps = as_text(batch[clock.columns[0]].filter(untimed)).to_pylist()
        cells = as_text(batch[self._main.column.at].filter(untimed)).to_pylist()
        filled = [stamp for stamp, cell in zip(stamps, cells, strict=True) if stamp or cell]
        self._untimed += len(filled)
        self._untimed_example = self._untimed_example or next(filter(None, filled), "")

    def _warnings(self) -> list[str]:
        untimed = f"{counted(self._untimed, 'row')} with no readable time"
        untimed += f", such as {quoted(self._untimed_example)}" if self._untimed_example else ""
        if self._untimed > max(self.spill.rows // 5, 20 if self.spill.rows > 1 else 0):
            raise ambiguous(
                f"It has {untimed}.",
                "Choose another clock with --column time=NAME, its unit with --unit time=ms, "
                "or give the sample rate with --rate HZ.",
                RATE,
            )
        if not self.spill.rows:
            if self._series:
                self._series.check_found()
            raise no_samples("the file has a header and no complete row")
        warnings = [warning for channel in self._channels.values() for warning in channel.numbers.warnings()]
        if not any(count for role, count in self.valid.items() if role != "voltage"):
            raise no_samples(f"no cell of {self._main.column.shown} holds a valid number")
        if self._untimed:
            warnings.append(f"Left out {untimed}.")
        if self._foreign:
            warnings.append(f"Left out {counted(self._foreign, 'row')} of another quantity.")
        if self._overloads:
            warnings.append(
                f"{counted(self._overloads, 'overload')} left out of the mean: the true peak and mean are higher."
            )
        if self.notes.overflowed:
            warnings.append(f"Only the first {len(self.notes.by_row):,} labels became markers.")
        return warnings


def _without_headers(batch: Batch, main: Column) -> Batch:
    """A header that comes again is passed over, unless it changes what the column means."""
    cells, own = batch[main.at], main.heading
    if not pa.types.is_string(cells.type) or not has_words(cells):
        return batch
    words = as_text(cells.filter(pc.match_substring_regex(cells, r"^[^-+.\d:=][^:=]*$")))
    again = []
    for cell in filter(None, pc.unique(words)[:_MOST_WORDS].to_pylist()):
        heading, name = parse_heading(cell), " ".join(cell.split())
        # A row of units is part of the heading.
        if name == own.text or own.text.startswith(f"{name} (") or own.text.endswith(f" ({name})"):
            again.append(cell)
        elif _is_heading(heading) and heading.unit != own.unit:
            found = f"A second table begins further down, with {quoted(cell)} under {main.shown}."
            raise ambiguous(found, "Save each table in a file of its own.")
    if not again:
        return batch
    return filtered(batch, ~flags(pc.is_in(as_text(cells), pa.array(again))))


def _is_heading(heading: Heading) -> bool:
    """`n/a` is not nanoamperes, and `Overcurrent at 500 mA` is a message."""
    if heading.unit is None or heading.role not in MEASURED:
        return False
    is_message = re.search(r"(?<!\w)\d+ ?[^\W\d]+\W*$", heading.text[-200:])
    return not is_message and (
        heading.named or heading.text.replace("µ", "u") == heading.unit.symbol.replace("μ", "u")
    )
