"""A small chart in characters, for a terminal or a pull request."""

from collections.abc import Sequence

import numpy as np

from ampdiff.analysis.shapes import Scale, scale, steps
from ampdiff.core.blocks import Floats
from ampdiff.core.meter import UNITS
from ampdiff.core.outline import Outline
from ampdiff.core.trace import Trace
from ampdiff.core.units import format_duration, format_si
from ampdiff.findings.totals import session_traces
from ampdiff.store.sessions import Session

_EIGHTHS = " ▁▂▃▄▅▆▇█"
_PEAK, _GAP = "░", "·"
_MARGIN = 9
_MOST_RAILS = 3


def session_chart(
    runs: Sequence[tuple[str, Session]],
    *,
    meter: str | None = None,
    start_s: float | None = None,
    end_s: float | None = None,
    width: int = 72,
) -> str:
    """The first few rails of one session, or the first rail of several. Each comes with its role, or ""."""
    traces = []
    for role, session in runs:
        rails = list(session_traces(session, meter, start_s, end_s).items())
        for name, trace in rails[: _MOST_RAILS if len(runs) == 1 else 1]:
            whose = f"{role}: {session.label}" if role else ""
            title = ", ".join(filter(None, [whose, name if len(rails) > 1 else ""]))
            traces.append(("".join(filter(str.isprintable, title))[:60], trace))
    return text_chart(traces, width) if traces else ""


def text_chart(traces: Sequence[tuple[str, Trace]], width: int = 72) -> str:
    """Each titled trace, on one scale. Those judged by another quantity than the first are left out."""
    quantity, columns = traces[0][1].quantity, max(width - _MARGIN - 1, 20)
    drawn = [(title, trace) for title, trace in traces if trace.stats(quantity)]
    envelopes = [trace.envelope(quantity, columns) for _, trace in drawn]
    axis = scale(envelopes)
    rows = 6 if len(drawn) == 1 else 4
    lines = []
    has_gap = False
    if filled := [bins for bins in envelopes if len(bins)]:
        # With so few rows, the top label should be the peak itself.
        axis = axis._replace(top=max(float(bins["max"].max()) for bins in filled))
    labels = {0: axis.bottom, rows - 1: axis.top}
    for (title, trace), bins in zip(drawn, envelopes, strict=True):
        means, peaks = (_heights(levels, axis) * rows for levels in _columns(trace, bins, columns))
        has_gap |= bool(np.isnan(means).any())
        lines += [f"{'':{_MARGIN + 1}}{title}"] if title else []
        for row in reversed(range(rows)):
            label = format_si(labels[row], UNITS[quantity], digits=3) if row in labels else ""
            cells = "".join(
                _cell(mean - row, peak - row, row) for mean, peak in zip(means, peaks, strict=True)
            )
            lines.append(f"{label:>{_MARGIN - 1}} {'┤' if label else '│'}{cells}".rstrip())
        start, end = (format_duration(edge_s) for edge_s in (trace.start_s, trace.end_s))
        lines.append(f"{'':{_MARGIN}}└{start + ' ':─<{columns - len(end) - 1}} {end}")
    key = ["█ mean", f"{_PEAK} peak"]
    if has_gap:
        key.append(f"{_GAP} no data")
    if axis.log:
        key.append("log scale")
    return "\n".join([*lines, f"{'':{_MARGIN + 1}}{'   '.join(key)}"]) if lines else ""


def _columns(trace: Trace, bins: Outline, columns: int) -> tuple[Floats, Floats]:
    """The mean and the peak in each column, NaN in a gap. A slow sample fills several."""
    width_s = trace.duration_s / columns
    line = steps(bins, width_s)
    standing = np.searchsorted(line.time_s, trace.start_s + (np.arange(columns) + 0.5) * width_s) - 1
    means, peaks = np.append(line.mean, np.nan)[standing], np.append(line.mean, np.nan)[standing]
    own = np.clip((bins["start_s"] - trace.start_s) / width_s + 1e-9, 0, columns - 1).astype(int)
    means[own], peaks[own] = bins["mean"], bins["max"]
    return means, peaks


def _heights(levels: Floats, axis: Scale) -> Floats:
    """From 0 at the bottom of the axis to 1 at its top."""
    if axis.log:
        return np.asarray(
            np.log(np.maximum(levels, axis.bottom) / axis.bottom) / np.log(axis.top / axis.bottom)
        )
    return (levels - axis.bottom) / (axis.top - axis.bottom or 1.0)


def _cell(mean: float, peak: float, row: int) -> str:
    """`mean` and `peak` are in rows, from the foot of this one."""
    if np.isnan(mean):
        return _GAP if row == 0 else " "
    eighths = min(max(round(mean * 8), int(row == 0)), 8)
    return _EIGHTHS[eighths] if eighths or peak < 0.25 else _PEAK
