"""Finds the moment at which a condition is first met, in a trace that is still growing."""

import numpy as np

from ampdiff.analysis.explain import explain
from ampdiff.analysis.wakes import stretches
from ampdiff.core.blocks import times
from ampdiff.core.conditions import Condition, DigitalState, Level, LogLine, WakeCount
from ampdiff.core.outline import BIN, BIN_S
from ampdiff.core.trace import Trace

#: A log line or a mark may be written this much later than the samples of its time.
_LATE_MARKER_S = 2.0


class Seeker:
    """Each look takes up where the last one ended."""

    def __init__(self, condition: Condition, start_s: float) -> None:
        self._condition = condition
        self._start_s = self._seen_s = start_s
        #: Since when a level has held without a break.
        self._held_since_s: float | None = None
        #: The longest that it has held.
        self.longest_s = 0.0

    def look(self, trace: Trace) -> float | None:
        """Give the time at which the condition was met, or None while it has not been."""
        if trace.end_s <= self._seen_s:
            return None
        condition = self._condition
        if isinstance(condition, Level):
            met_s = self._level(trace.window(self._seen_s), condition)
        elif isinstance(condition, LogLine):
            met_s = _log_line(trace.window(max(self._seen_s - _LATE_MARKER_S, self._start_s)), condition)
        elif isinstance(condition, DigitalState):
            met_s = _digital_state(trace.window(self._seen_s), condition)
        else:
            met_s = _last_wake(trace.window(self._start_s), condition)
        self._seen_s = trace.end_s
        return met_s

    def _level(self, new: Trace, level: Level) -> float | None:
        """A level that must hold is judged on means of 10 ms, so that a regulator's pulses do not break it."""
        bins = np.concatenate([np.empty(0, BIN), *new.outline(level.quantity)])
        if len(bins) == 0:
            self._held_since_s = None
            return None
        if level.above:
            is_met = bins["mean" if level.hold_s else "max"] > level.threshold
        else:
            is_met = bins["mean"] < level.threshold
        ends_s = bins["start_s"] + bins["covered_s"]
        # Nothing is known to hold across a gap.
        is_met &= bins["start_s"] - np.append(new.start_s, ends_s[:-1]) <= BIN_S
        since_s = None
        for first, stop in zip(*stretches(is_met), strict=True):
            goes_on = first == 0 and self._held_since_s is not None
            since_s = self._held_since_s if goes_on else float(bins["start_s"][first])
            assert since_s is not None
            self.longest_s = max(self.longest_s, float(ends_s[stop - 1]) - since_s)
            if self.longest_s >= level.hold_s:
                return since_s + level.hold_s
        self._held_since_s = since_s if is_met[-1] else None
        return None


def _log_line(trace: Trace, line: LogLine) -> float | None:
    heard = (marker for marker in trace.markers() if marker.kind in ("log", "user"))
    return next((marker.time_s for marker in heard if line.text.casefold() in marker.label.casefold()), None)


def _digital_state(trace: Trace, state: DigitalState) -> float | None:
    line = trace.line_number(state.line)
    if line is None:
        return None
    for block in trace.blocks():
        if block.digital is not None:
            is_met = (block.digital >> line & 1).astype(bool) == state.high
            if is_met.any():
                return float(times(block)[is_met.argmax()])
    return None


def _last_wake(trace: Trace, wanted: WakeCount) -> float | None:
    """Count the whole wakes of the costliest activity."""
    if not trace.stats(trace.quantity):
        return None
    for _, activity in explain(trace).every_activity[:1]:
        whole = activity.wakes[activity.wakes["end_s"] < trace.end_s - BIN_S]
        if len(whole) >= wanted.count:
            return float(whole["end_s"][wanted.count - 1])
    return None
