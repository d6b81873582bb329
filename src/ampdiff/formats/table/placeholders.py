"""Numbers such as -9999, which a logger writes where it has no reading."""

import re
from collections import Counter

import numpy as np

from ampdiff.core.units import counted
from ampdiff.formats.table.numbers import Doubles

#: Nines, and the ends of 16- and 32-bit integers.
_SUSPECT = re.compile(r"-9{3,}(\.9+)?|9{4,}(\.9+)?|65535|-?3276[78]|-?214748364[78]|4294967295")
_HUGE = 2e9


class Placeholders:
    """Of one column."""

    def __init__(self, name: str, scale: float) -> None:
        self._name, self._scale = name, scale
        self._blanked: Counter[float] = Counter()
        self._kept: Counter[float] = Counter()

    def blank(self, values: Doubles) -> Doubles:
        """With NaN for those that cannot be readings. One that could be is kept, and only reported."""
        for extreme in {float(np.fmin.reduce(values)), float(np.fmax.reduce(values))}:
            if not _SUSPECT.fullmatch(self._written(extreme)):
                continue
            same = values == extreme
            others = values[~same & np.isfinite(values)]
            if extreme not in self._blanked and (others / extreme > 0.5).any():
                continue
            against_the_flow = extreme < 0 and others.size and np.median(others) >= 0
            if extreme in self._blanked or against_the_flow or abs(extreme / self._scale) > _HUGE:
                self._blanked[extreme] += int(same.sum())
                values = np.where(same, np.nan, values)
            else:
                self._kept[extreme] += int(same.sum())
        return values

    def _written(self, value: float) -> str:
        return f"{value / self._scale:.12g}"

    def warnings(self) -> list[str]:
        verdicts = (
            (self._blanked, "That is a logger's mark for no reading, and was left out of the mean."),
            (self._kept, "That was counted as a reading: if it marks a missing one, empty those cells."),
        )
        return [
            f"{self._name} is {self._written(value)} in {counted(count, 'row')}, far from all others. {verdict}"
            for found, verdict in verdicts
            for value, count in found.items()
        ]
