"""What Nordic's Power Profiler app does to samples before it saves them, as a `.ppk2` or as CSV.

Below 100 kS/s it keeps every Nth value of a running average, so a wake shorter than a sample shows 0.6 to 1.6 times its
charge. Intervals allow for that where wakes keep step with the samples, but not for pulses that count as the floor.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ampdiff.core.blocks import Floats
from ampdiff.core.meter import MeterInfo
from ampdiff.core.units import format_duration, format_si

FULL_RATE_HZ = 100_000
_REDUCED_RATES_HZ = (1, 10, 100, 1000, 10_000)
#: The app stores any lower current as 0, and a lost sample as exactly this, with every line low.
RESOLUTION_A = 2e-7
LEAST_A = np.float32(RESOLUTION_A)
#: The meter numbers its samples with six bits, so the app never fills in more at a time.
MOST_LOST = 63
#: A true 0.2 µA lies among readings no higher than this.
_NEAR_A = 3e-7
#: Fewer zeros than this share are noise at the edge of a floor that the app did keep.
_NOTABLE_ZEROS = 0.01
LOST_WARNING = "Samples that Nordic's app lost, and stored as exactly 0.2 µA, are left out of the mean."


def as_the_app_stores(info: MeterInfo) -> MeterInfo:
    """Tell the analysis what the samples cannot show."""
    details = {"zero_below_a": RESOLUTION_A, "running_average": info.rate_hz in _REDUCED_RATES_HZ}
    return replace(info, resolution_a=RESOLUTION_A, details=details)


def lost_runs(filled: NDArray[np.bool_], current_a: Floats, *, exact: bool) -> list[tuple[int, int]]:
    """Find which runs of samples that look `filled` were lost, as their first row and the row after their last.

    A printed 0.200 may well have been measured. Two values that are `exact` to the last bit were not.
    """
    edges = np.flatnonzero(np.diff(filled, prepend=False, append=False))
    firsts, stops = edges[::2], edges[1::2]
    lengths = stops - firsts
    is_near = np.pad(current_a <= _NEAR_A, 1)
    stands_out = ~is_near[firsts] & ~is_near[stops + 1] & (lengths <= MOST_LOST)
    is_inside = (firsts > 0) & (stops < len(filled))
    lost = np.where(lengths == 1, stands_out & is_inside, stands_out | exact)
    return list(zip(firsts[lost].tolist(), stops[lost].tolist(), strict=True))


class Floor:
    """Counts the samples that the app rounded down to 0."""

    def __init__(self) -> None:
        self._samples = self._zeros = self._under = 0

    def add(self, current_a: Floats) -> None:
        self._samples += len(current_a)
        self._zeros += int(np.count_nonzero(current_a == 0))
        self._under += int(np.count_nonzero(current_a < LEAST_A))

    def warnings(self, rate_hz: float | None) -> list[str]:
        if self._under > self._zeros:  # Another program wrote the file.
            return []
        warnings = []
        if (share := self._zeros / self._samples) > _NOTABLE_ZEROS:
            hidden = format_si(share * RESOLUTION_A, "A", digits=2)
            warnings.append(
                f"{share:.0%} of the samples are 0, which Nordic's app stores for anything under 0.2 µA. "
                f"The device may well be powered, and the mean up to {hidden} higher."
            )
        if rate_hz in _REDUCED_RATES_HZ:
            warnings.append(
                f"Below 100 kS/s, Nordic's app keeps a running average and not each sample's mean: a wake shorter "
                f"than {format_duration(1 / rate_hz)} shows 0.6 to 1.6 times its charge."
            )
        return warnings
