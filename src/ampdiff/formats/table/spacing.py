"""How a table's rows are spaced in time."""

from typing import NamedTuple

import numpy as np

from ampdiff.core.blocks import FAST_INTERVAL_S
from ampdiff.core.errors import InputError
from ampdiff.formats.capture import HIGHEST_RATE_HZ
from ampdiff.formats.questions import RATE, ambiguous
from ampdiff.formats.table.numbers import Doubles
from ampdiff.formats.table.spill import Spill

_PROBE_ROWS = 16384
#: A computer that stamps each row of a packet takes less than this for a row, and gets packets at least this often.
_ROW_OF_PACKET_S, _BETWEEN_PACKETS_S = 1e-4, 0.25


class Spacing(NamedTuple):
    #: The usual step from one stamp to the next.
    typical_s: float
    #: That step exactly, where nearly all stamps keep to it.
    step_s: float | None = None
    #: How many rows share each such stamp.
    rows_a_step: int = 1
    #: Rows this close together count as having one stamp.
    same_s: float = 0.0

    @property
    def interval_s(self) -> float | None:
        return self.step_s and self.step_s / self.rows_a_step


def need_rate(cause: str) -> InputError:
    return ambiguous(
        cause, "Give the sample rate with --rate HZ, or another clock with --column time=NAME.", RATE
    )


def measure_spacing(spill: Spill, *, host_clock: bool) -> Spacing:
    """Of rows in time order. A `host_clock` may tell when a row arrived, and not when it was measured."""
    firsts = [first for first, _ in spill.ranges()]
    probes = [spill.column("time", first, first + _PROBE_ROWS) for first in firsts[:: len(firsts) // 32 + 1]]
    steps = np.concatenate([np.diff(probe) for probe in probes])
    length_s = float(spill.column("time", spill.rows - 1, spill.rows)[0] - probes[0][0])
    if "duration" in spill:
        steps = spill.column("duration", 0, _PROBE_ROWS)
    elif length_s == 0:
        raise need_rate("Every row has the same time." if spill.rows > 1 else "There is only one row.")
    elif host_clock and (packets := _as_packets(steps)):
        return packets
    typical_s = float(np.quantile(steps[steps > 0], 0.5, method="lower")) if steps.any() else length_s
    if typical_s < 1 / HIGHEST_RATE_HZ:
        raise need_rate(f"Its rows are {typical_s:.2g} s apart, which no meter achieves.")
    counts = np.concatenate([np.diff(np.flatnonzero(np.diff(probe))) for probe in probes])
    rows_a_step = int(np.quantile(counts, 0.5, method="lower")) if counts.size else 1
    if rows_a_step > 1 and np.mean(counts == rows_a_step) < 0.99:
        return Spacing(typical_s)
    return Spacing(typical_s, _even_step(spill, typical_s, rows_a_step), rows_a_step)


def _as_packets(steps: Doubles) -> Spacing | None:
    """Bursts of rows that take next to no time, with one short pause after each."""
    same_s = max(float(steps.mean()) / 2, 0.0)
    pauses = steps > same_s
    if np.count_nonzero(pauses) < 10 or not steps[~pauses].any() or np.median(steps) > _ROW_OF_PACKET_S:
        return None
    pause_s = float(np.median(steps[pauses]))
    alone = np.count_nonzero(pauses[1:] & pauses[:-1]) < 0.1 * np.count_nonzero(pauses)
    is_packets = alone and pause_s <= _BETWEEN_PACKETS_S and steps[pauses].sum() > 0.75 * steps.sum()
    return Spacing(pause_s, same_s=same_s) if is_packets else None


def _even_step(spill: Spill, typical_s: float, rows_a_step: int) -> float | None:
    # Times that were rounded for printing stray further, and a fast trace loses nothing by evening out.
    slack = 0.45 if typical_s <= FAST_INTERVAL_S else 1e-3
    count = regular = short = double = 0
    total_s = 0.0
    for first, stop in spill.ranges():
        steps = np.diff(spill.column("time", first, stop + 1))
        steps = steps[steps > 0] if rows_a_step > 1 else steps
        is_regular = np.abs(steps - typical_s) <= slack * typical_s
        count += len(steps)
        regular += int(np.count_nonzero(is_regular))
        total_s += float(steps.sum(where=is_regular))
        others = steps[~is_regular] / typical_s
        short += int(np.count_nonzero(others < 1))
        double += int(np.count_nonzero((others > 1) & (others < 2.5)))
    # Many steps of 2 ms among steps of 1 ms are a slower loop on a coarse clock, and not lost rows.
    if regular < max(0.9 * count, 100 * short, 200 * (double - 4), 1):
        return None
    return _rounded(total_s / regular, regular)


def _rounded(step_s: float, count: int) -> float:
    """The step or rate with the fewest digits that stays in step with the rows."""
    error = min(0.1 / count, 1e-4) if step_s <= FAST_INTERVAL_S else 1e-4 / count
    for digits in range(1, 12):
        for candidate in (float(f"{step_s:.{digits}g}"), 1 / float(f"{1 / step_s:.{digits}g}")):
            if abs(candidate / step_s - 1) <= error:
                return candidate
    return step_s
