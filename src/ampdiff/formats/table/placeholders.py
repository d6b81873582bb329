"""Numbers such as -9999, which a logger writes where it has no reading."""

import re
from collections import Counter

import numpy as np

from ampdiff.core.units import counted
from ampdiff.formats.capture import OVERLOAD
from ampdiff.formats.questions import OUTLIERS, ambiguous
from ampdiff.formats.table.numbers import Doubles

#: Nines, and the ends of 16- and 32-bit integers, without their point: a register may count thousandths.
_SUSPECT = re.compile(r"-9{3,}|9{4,}|65535|-?3276[78]|-?214748364[78]|4294967295")
#: Only the end of a 32-bit integer is written this large.
_HUGE = 2e9
#: A value is far from the others if none of them reaches this share of it.
_NEAR = 0.5
#: One such value is let through where it holds less than this share of the sum.
_HARMLESS = 0.01
#: So is one with six digits, as a meter of microamperes writes for a peak of its full ampere.
_FULL_SCALE = 1e5


class Placeholders:
    """Of one column."""

    def __init__(self, name: str, outliers: str | None) -> None:
        """`outliers` is the user's word on those that could be readings."""
        self._name, self._outliers = name, outliers
        #: Each suspect, as the file has it: in the unit of its cell.
        self._written: dict[float, float] = {}
        self._blanked: Counter[float] = Counter()
        self._kept: Counter[float] = Counter()
        #: Of the other values.
        self._lowest, self._highest, self._sum = np.inf, -np.inf, 0.0

    def blank(self, values: Doubles, scales: Doubles | float) -> Doubles:
        """Give them with NaN for those that are no readings."""
        is_valid = np.abs(values) < OVERLOAD
        others = values if is_valid.all() else values[is_valid]
        suspects = []
        # One mark may lie behind another.
        while found := self._suspect_extremes(others, values, scales):
            suspects += found
            others = others[~np.isin(others, found)]
        self._lowest = min(self._lowest, others.min(initial=np.inf))
        self._highest = max(self._highest, others.max(initial=-np.inf))
        self._sum += abs(float(others.sum()))
        for value in suspects:
            same = values == value
            against_the_flow = value < 0 and others.size and np.median(others) >= 0
            is_mark = against_the_flow or abs(self._written[value]) > _HUGE or self._outliers == "gap"
            if value in self._blanked or (is_mark and self._is_far(value)):
                self._blanked[value] += int(same.sum())
                values = np.where(same, np.nan, values)
            else:
                self._kept[value] += int(same.sum())
        return values

    def _suspect_extremes(self, among: Doubles, values: Doubles, scales: Doubles | float) -> list[float]:
        found = {}
        for value in {float(among.min()), float(among.max())} if among.size else ():
            scale = scales[np.argmax(values == value)] if isinstance(scales, np.ndarray) else scales
            if _SUSPECT.fullmatch(f"{value / scale:.12g}".replace(".", "")):
                found[value] = value / scale
        self._written |= found
        return list(found)

    def _is_far(self, value: float) -> bool:
        return (self._highest if value > 0 else self._lowest) / value <= _NEAR

    def _found(self, value: float, count: int) -> str:
        return f"{self._name} is {self._written[value]:.12g} in {counted(count, 'row')}, far from all others."

    def warnings(self) -> list[str]:
        return [
            f"{self._found(value, count)} That is a logger's mark for no reading, and was left out of the mean."
            for value, count in self._blanked.items()
        ]

    def doubts(self) -> list[str]:
        """Warn of values that may be marks or readings. Raises where the mean depends on which."""
        warnings = []
        for value, count in self._kept.items():
            if not np.isfinite(self._highest) or not self._is_far(value):
                continue
            is_telling = abs(value) > _HARMLESS * self._sum and abs(self._written[value]) < _FULL_SCALE
            if self._outliers is None and (count > 1 or is_telling):
                raise ambiguous(
                    self._found(value, count),
                    "Pass --unit outliers=gap if that marks a missing reading, or --unit outliers=keep if it is one.",
                    OUTLIERS,
                )
            warnings.append(f"{self._found(value, count)} That was counted as a reading.")
        return warnings
