"""A file's own running total of charge or energy, as a check on its samples."""

import re
from typing import Self

import numpy as np

from ampdiff.core.units import format_si, unit_scale
from ampdiff.formats.capture import quoted
from ampdiff.formats.table.cells import Batch
from ampdiff.formats.table.layout import Layout
from ampdiff.formats.table.numbers import Numbers, decimal_mark
from ampdiff.formats.table.spill import Columns

#: A meter adds up faster samples than it logs, so the two never agree exactly.
_TOLERANCE = 0.1
#: Too few rows say little about what happened between them.
_FEWEST_ROWS = 20
_CHARGE = re.compile(r"(?i)(?:charge|capacity)[ _]?[(\[]?([muµ]?)(Ah|C)[)\]]?|charge")


class Tally:
    def __init__(self, layout: Layout, column: int, unit: str, scale: float) -> None:
        self.column, self._unit, self._scale = column, unit, scale
        self._name = quoted(layout.names[column])
        # A check must not raise questions of its own.
        mark = decimal_mark(layout.table.cells(column)) or layout.decimal or "."
        self._numbers = Numbers(self._name, None, None, mark)
        self._first = self._last = np.nan
        self._lowest, self._highest, self._step = np.inf, -np.inf, np.inf
        self._rows = 0
        self._integral = 0.0

    @classmethod
    def of(cls, layout: Layout) -> Self | None:
        """Find it, in a table of one rail."""
        channels = layout.channels
        if "energy" in channels or max(len(layout.candidates(role)) for role in ("current", "power")) > 1:
            return None
        for at, name in enumerate(layout.names if "current" in channels else ()):
            if found := _CHARGE.fullmatch(name):
                symbol = (
                    found[1].lower() + found[2].title() if found[2] else layout.dialect.units.get("charge")
                )
                if scale := unit_scale(symbol or ""):
                    return cls(layout, at, *scale)
        energies = layout.candidates("energy")
        has_power = "power" in channels or ("voltage" in channels and not layout.mains)
        if has_power and len(energies) == 1 and (unit := layout.headings[energies[0]].unit):
            return cls(layout, energies[0], unit.base, unit.scale)
        return None

    def add_totals(self, batch: Batch) -> None:
        totals = self._numbers.parse(batch[self.column]) * self._scale
        if not (totals := totals[np.isfinite(totals)]).size:
            return
        if not self._rows:
            self._first = totals[0]
        self._rows += len(totals)
        self._last = totals[-1]
        self._lowest = min(self._lowest, totals.min())
        self._highest = max(self._highest, totals.max())
        steps = np.diff(totals)
        self._step = min(self._step, steps[steps > 0].min(initial=np.inf))

    def add_samples(self, columns: Columns, durations_s: np.ndarray) -> None:
        levels = columns.get("current" if self._unit == "C" else "power")
        if levels is None:
            levels = columns["current"] * columns["voltage"]
        self._integral += float(np.nansum(levels * durations_s))

    def warnings(self) -> list[str]:
        rise, integral = float(self._last - self._first), abs(self._integral)
        # One that was reset, or that is no running total, says nothing.
        is_total = rise > 0 and self._highest - self._lowest < rise * (1 + _TOLERANCE)
        slack = _TOLERANCE * max(rise, integral) + 2 * self._step
        if self._rows < _FEWEST_ROWS or not is_total or abs(rise - integral) <= slack:
            return []
        return [
            f"The file's own counter, {self._name}, disagrees: it rises by {format_si(rise, self._unit)}, and the "
            f"samples add up to {format_si(integral, self._unit)}. The figures are from the samples."
        ]
