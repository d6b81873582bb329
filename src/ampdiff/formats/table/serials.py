"""A spreadsheet's dates, which it counts in days from the end of 1899."""

import numpy as np

from ampdiff.formats.capture import plausible_start
from ampdiff.formats.table.cells import Batch
from ampdiff.formats.table.clock import Clock, in_local_zone
from ampdiff.formats.table.numbers import Doubles, Numbers

_DAY_S = 86400.0
_UNIX_EPOCH_DAYS = 25569
#: The years 2000 to 2060.
_FIRST_DAY, _LAST_DAY = 36526, 58440
#: The steps in which a logger's times come.
_GRIDS_S = (60.0, 1.0, 0.1, 0.01, 0.001)
#: Fewer decimals do not tell the minute, and a double holds no more.
_FEWEST_DECIMALS, _MOST_DECIMALS = 5, 11


def are_in_our_time(days: Doubles) -> bool:
    return days.size > 0 and bool(((days >= _FIRST_DAY) & (days < _LAST_DAY)).all())


def grid_s(days: Doubles) -> float | None:
    """Find the round time that they were rounded from. Seconds or milliseconds of the same size have none."""
    decimals = next((n for n in range(_MOST_DECIMALS) if (days.round(n) == days).all()), _MOST_DECIMALS)
    if decimals < _FEWEST_DECIMALS or len(set(days.tolist())) < 3:
        return None
    rounding_s = 0.5 * 10.0**-decimals * _DAY_S + 2e-6  # with the double's own error
    for step_s in _GRIDS_S:
        steps = days * _DAY_S / step_s
        stray_s = np.abs(steps - steps.round()).max() * step_s
        # Seconds at 160 Hz fit exactly. A fraction of a day is seldom so short.
        if stray_s <= rounding_s < step_s / 10 and (stray_s > 2e-6 or decimals > 8):
            return step_s
    return None


class Serials(Clock):
    """In one column, or as the days in one and their fraction in another."""

    absolute = True
    form = "spreadsheet dates"

    def __init__(self, numbers: dict[int, Numbers], step_s: float | None) -> None:
        self.columns, self._numbers = tuple(numbers), numbers
        self._step_s = step_s or _GRIDS_S[-1]

    def seconds(self, batch: Batch) -> Doubles:
        days = sum(numbers.parse(batch[at]) for at, numbers in self._numbers.items())
        steps: Doubles = np.round((np.asarray(days) - _UNIX_EPOCH_DAYS) * _DAY_S / self._step_s)
        return steps * self._step_s

    def start(self, first_s: float) -> tuple[float | None, list[str]]:
        stamp = plausible_start(first_s)
        return (None, []) if stamp is None else in_local_zone(stamp)
