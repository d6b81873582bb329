"""Finds the stretches between two log lines, or the pulses of a digital line, and measures each."""

from collections.abc import Sequence

import numpy as np

from ampdiff.analysis.shapes import merged_spans
from ampdiff.analysis.wakes import stretches
from ampdiff.core.blocks import Floats, Marker, durations, times, values
from ampdiff.core.meter import Quantity
from ampdiff.core.trace import Trace

#: More stretches than this are quicker to measure in one pass over all the samples.
_MEASURED_SINGLY = 200


def between_lines(markers: Sequence[Marker], start: str, end: str | None) -> tuple[Floats, int]:
    """Give a row from each marker that holds `start` to the next that holds `end`, and how many found none.

    With no `end`, each runs to the next that holds `start`.
    """
    texts = [marker.label.casefold() for marker in markers]
    starts = np.flatnonzero([start.casefold() in text for text in texts])
    ends = np.flatnonzero([(end or start).casefold() in text for text in texts])
    following = np.searchsorted(ends, starts, side="right")
    has_end = following < len(ends)
    times_s = np.array([marker.time_s for marker in markers])
    spans_s = np.column_stack((times_s[starts[has_end]], times_s[ends[following[has_end]]]))
    return spans_s, int(np.count_nonzero(~has_end)) if end else 0


def pulses(trace: Trace, line: int, *, high: bool = True) -> Floats:
    """Give a row for each whole pulse of a digital line. One that an end of the trace cuts is left out."""
    edges_s = []
    first_state = state = None
    for block in trace.blocks():
        if block.digital is None:
            continue
        states = (block.digital >> line & 1).astype(bool) == high
        first_state = bool(states[0]) if first_state is None else first_state
        changes = np.flatnonzero(np.diff(states, prepend=states[0] if state is None else state))
        edges_s.append(times(block)[changes] if len(changes) else np.empty(0))
        state = states[-1]
    whole_s = np.concatenate([np.empty(0), *edges_s])[int(bool(first_state)) :]
    return whole_s[: len(whole_s) // 2 * 2].reshape(-1, 2)


def high_times(trace: Trace, width_s: float) -> dict[str, Floats]:
    """Give rows of start and end for each digital line that changes, joined where they lie within `width_s`."""
    lines = range(trace.info.digital_lines if trace.has_samples else 0)
    spans_s: dict[int, list[Floats]] = {line: [] for line in lines}
    ever_low = 0
    for block in trace.blocks() if lines else ():
        if block.digital is None:
            continue
        ever_low |= ~int(np.bitwise_and.reduce(block.digital))
        ever_high = int(np.bitwise_or.reduce(block.digital))
        for line in (line for line in lines if ever_high >> line & 1):
            edges = np.column_stack(stretches((block.digital >> line & 1).astype(bool)))
            spans_s[line].append(merged_spans(np.append(times(block), block.end_s)[edges], width_s))
    return {
        trace.line_name(line): np.concatenate(found)
        for line, found in spans_s.items()
        if found and ever_low >> line & 1
    }


def measure_spans(trace: Trace, quantity: Quantity, spans_s: Floats) -> tuple[Floats, Floats]:
    """Give each row's charge, and the time that its samples cover."""
    if len(spans_s) <= _MEASURED_SINGLY or not trace.has_samples:
        stats = [trace.window(*span_s).stats(quantity) for span_s in spans_s.tolist()]
        return np.array([each.integral if each else 0.0 for each in stats]), np.array(
            [each.covered_s for each in stats]
        )
    moments_s, places = np.unique(spans_s.ravel(), return_inverse=True)
    running = np.zeros((2, len(moments_s)))
    totals = np.zeros((2, 1))
    done = 0
    for block in trace.blocks():
        if (samples := values(block, quantity, mains=trace.info.mains)) is None:
            continue
        seconds = np.where(np.isfinite(samples), durations(block), 0.0)
        sums = (
            np.cumsum(np.pad([np.nan_to_num(samples) * seconds, seconds], ((0, 0), (1, 0))), axis=1) + totals
        )
        stop = int(np.searchsorted(moments_s, block.end_s))
        edges_s = np.append(times(block), block.end_s)
        running[:, done:stop] = [np.interp(moments_s[done:stop], edges_s, row) for row in sums]
        totals = sums[:, -1:]
        done = stop
    running[:, done:] = totals
    charges, covered_s = np.diff(running[:, places.reshape(-1, 2)], axis=2)[..., 0]
    return charges, covered_s
