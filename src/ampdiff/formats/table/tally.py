"""A file's own running total of charge or energy, as a check on its samples."""

import re

import numpy as np

from ampdiff.core.units import format_si, unit_scale
from ampdiff.formats.table.cells import Batch
from ampdiff.formats.table.channels import Channels, is_mains
from ampdiff.formats.table.column import Column
from ampdiff.formats.table.layout import Layout
from ampdiff.formats.table.numbers import Doubles, Numbers, decimal_mark
from ampdiff.formats.table.spill import Columns

#: A meter adds up faster samples than it logs, so the two never agree exactly.
_TOLERANCE = 0.1
#: Too few rows say little about what happened between them.
_FEWEST_ROWS = 20
_CHARGE = re.compile(r"(?i)(?:charge|capacity)[ _]?[(\[]?([muµ]?)(Ah|C)[)\]]?|charge")


class Tally:
    def __init__(self, layout: Layout, column: Column, unit: str, scale: float) -> None:
        self.column, self._unit, self._scale = column, unit, scale
        # A check must not raise questions of its own.
        self._numbers = Numbers(
            column.shown, None, None, decimal_mark(column.cells) or layout.decimals.usual or "."
        )
        #: Of each batch: the first, lowest, highest and last total.
        self._landmarks: list[float] = []
        self._rows, self._step, self._integral = 0, np.inf, 0.0

    def add_totals(self, batch: Batch) -> None:
        totals = self._numbers.parse(batch[self.column.at]) * self._scale
        if (totals := totals[np.isfinite(totals)]).size:
            self._rows += len(totals)
            self._landmarks += [totals[0], totals.min(), totals.max(), totals[-1]]
            steps = np.diff(totals)
            self._step = steps[steps > 0].min(initial=self._step)

    def add_samples(self, columns: Columns, durations_s: Doubles) -> None:
        levels = columns.get("current" if self._unit == "C" else "power")
        if levels is None:
            levels = columns["current"] * columns["voltage"]
        self._integral += float(np.nansum(levels * durations_s))

    def warnings(self) -> list[str]:
        if self._rows < _FEWEST_ROWS:
            return []
        rise, integral = float(self._landmarks[-1] - self._landmarks[0]), abs(self._integral)
        # One that was reset, or that is no running total, says nothing.
        is_total = np.ptp(self._landmarks) < rise * (1 + _TOLERANCE)
        if not is_total or abs(rise - integral) <= _TOLERANCE * max(rise, integral) + 2 * self._step:
            return []
        return [
            f"The file's own counter, {self.column.shown}, disagrees: it rises by {format_si(rise, self._unit)}, and "
            f"the samples add up to {format_si(integral, self._unit)}. The figures are from the samples."
        ]


def find_tally(layout: Layout, channels: Channels) -> Tally | None:
    """Only a table of one rail has one."""
    if "energy" in channels or max(len(layout.candidates(role)) for role in ("current", "power")) > 1:
        return None
    for column in layout.columns if "current" in channels else ():
        if found := _CHARGE.fullmatch(column.name):
            symbol = found[1].lower() + found[2].title() if found[2] else layout.dialect.units.get("charge")
            if scale := unit_scale(symbol or ""):
                return Tally(layout, column, *scale)
    energies = layout.candidates("energy")
    has_power = "power" in channels or ("voltage" in channels and not is_mains(layout, channels["voltage"]))
    if has_power and len(energies) == 1 and (unit := energies[0].heading.unit):
        return Tally(layout, energies[0], unit.base, unit.scale)
    return None
