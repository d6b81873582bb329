"""Figures for the parts of a trace that its markers and digital lines set apart."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ampdiff.analysis import tuning
from ampdiff.core.blocks import Marker, durations, values
from ampdiff.core.trace import Trace

MOST_WINDOWS = 500
#: Digital lines are read from raw samples, and only from this many.
MOST_DIGITAL_SAMPLES = 100_000_000
_OPENS = re.compile(r"(?<![a-z])(start(ed)?|begin)(?![a-z])|开始")
_CLOSES = re.compile(r"(?<![a-z])(end(ed)?|stop(ped)?|done|finish(ed)?)(?![a-z])|结束")
_NUMBERING = re.compile(r"[\s#:_-]*\d+$")


@dataclass(frozen=True)
class Window:
    """A stretch with a name. Where it has a gap, its mean stands for the missing time."""

    label: str
    start_s: float
    duration_s: float
    coverage: float
    charge_c: float | None
    energy_j: float | None
    operations: int | None = None


@dataclass(frozen=True)
class LineState:
    """The time for which the digital lines read `bits`."""

    bits: int
    duration_s: float
    mean: float


def _measure(trace: Trace, label: str, start_s: float, end_s: float, operations: int | None = None) -> Window:
    view = trace.window(start_s, end_s)
    duration_s = min(end_s, trace.end_s) - start_s
    current, power = view.stats("current_a"), view.stats("power_w")
    charge_c, energy_j = (stats.mean * duration_s if stats else None for stats in (current, power))
    return Window(label, start_s, duration_s, view.coverage, charge_c, energy_j, operations)


def marked_windows(trace: Trace) -> list[Window]:
    """Windows that each hold a piece of work: timed ones, else `x start` to `x end`, else a repeated mark."""
    markers = [marker for marker in trace.markers() if not marker.is_trigger]
    timed = [marker for marker in markers if marker.end_s is not None]
    marks = [marker for marker in markers if marker.kind == "user" and marker.end_s is None]
    return [
        _measure(trace, _NUMBERING.sub("", marker.label), marker.time_s, marker.end_s, marker.operations)
        for marker in (timed or _paired(marks) or _repeated(marks))[:MOST_WINDOWS]
        if marker.end_s is not None and marker.time_s < marker.end_s <= trace.end_s + 1e-6
    ]


def _paired(marks: Sequence[Marker]) -> list[Marker]:
    opened: dict[str, Marker] = {}
    found = []
    for mark in marks:
        label = mark.label.lower()
        name = _NUMBERING.sub("", _CLOSES.sub("", _OPENS.sub("", label)).strip(" _-:."))
        if _OPENS.search(label):
            opened[name] = mark
        elif _CLOSES.search(label) and (start := opened.pop(name, None)):
            operations = start.operations or mark.operations
            found.append(Marker(start.time_s, name or "marked", "window", mark.time_s, operations))
    return found


def _repeated(marks: Sequence[Marker]) -> list[Marker]:
    """A label used three times or more, or given a count of operations, opens a window up to the next mark."""
    uses = Counter(_NUMBERING.sub("", mark.label) for mark in marks)
    return [
        Marker(mark.time_s, mark.label, "window", following.time_s, mark.operations)
        for mark, following in itertools.pairwise(marks)
        if mark.operations or uses[_NUMBERING.sub("", mark.label)] >= tuning.REPEATED
    ]


def between_markers(trace: Trace) -> list[Window]:
    """The timed windows if there are any; else the trace, cut at each mark and each change of mode or supply."""
    markers = [marker for marker in trace.markers() if marker.kind != "log"]
    if any(marker.end_s is not None for marker in markers):
        return marked_windows(trace)
    if not markers:
        return []
    cuts = [Marker(trace.start_s, "(start)"), *markers[:MOST_WINDOWS]]
    ends = [*(marker.time_s for marker in markers), trace.end_s]
    return [
        _measure(trace, marker.label, marker.time_s, end_s, marker.operations)
        for marker, end_s in zip(cuts, ends, strict=False)
        if end_s > marker.time_s
    ]


def has_too_many_marks(trace: Trace) -> bool:
    """Say whether windows may have been left out, past `MOST_WINDOWS`."""
    return sum(marker.kind != "log" for marker in trace.markers()) > MOST_WINDOWS


def by_label(windows: Sequence[Window]) -> dict[str, list[Window]]:
    groups = defaultdict(list)
    for window in windows:
        groups[window.label].append(window)
    return groups


def line_states(trace: Trace) -> tuple[list[LineState], float]:
    """The states that the digital lines took, the costliest first, and the time up to which they were read."""
    seconds, charge = np.zeros(256), np.zeros(256)
    read, end_s, quantity = 0, trace.end_s, trace.quantity
    for block in trace.blocks() if trace.info.digital_lines and trace.has_samples else ():
        if read >= MOST_DIGITAL_SAMPLES:
            end_s = block.start_s
            break
        read += len(block)
        if block.digital is None or (samples := values(block, quantity, mains=trace.info.mains)) is None:
            continue
        starts = np.append(0, np.flatnonzero(block.digital[1:] != block.digital[:-1]) + 1)
        valid = np.isfinite(samples)
        if block.interval_s is not None and valid.all():
            lengths = np.diff(starts, append=len(block)) * block.interval_s
            sums = np.add.reduceat(samples, starts, dtype=np.float64) * block.interval_s
        else:
            weights = np.where(valid, durations(block), 0)
            lengths = np.add.reduceat(weights, starts)
            sums = np.add.reduceat(np.where(valid, samples, 0) * weights, starts)
        seconds += np.bincount(block.digital[starts], lengths, 256)
        charge += np.bincount(block.digital[starts], sums, 256)
    seen = sorted(np.flatnonzero(seconds).tolist(), key=lambda bits: -charge[bits])
    states = [LineState(bits, float(seconds[bits]), float(charge[bits] / seconds[bits])) for bits in seen]
    return (states if len(states) > 1 else []), end_s
