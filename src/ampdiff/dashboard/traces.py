"""A window of a session as the page draws it. The size of an answer depends on its width, not on the window."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from ampdiff.analysis.plausibility import spoils_figures
from ampdiff.analysis.shapes import merged_spans, scale, steps
from ampdiff.core.blocks import Floats, Gap
from ampdiff.core.meter import QUANTITIES, UNITS, Quantity
from ampdiff.core.result import plain
from ampdiff.core.trace import Trace
from ampdiff.dashboard.doubts import Doubt
from ampdiff.findings.explanations import explained_by
from ampdiff.render.labels import lane_label
from ampdiff.store.sessions import Session
from ampdiff.store.stream import Stream
from ampdiff.text.notes import say

_MOST_LANES = 5
#: Beyond this many, markers that would share a pixel are sent as one.
_MOST_MARKERS = 500
#: In a window of more samples than this, one more or fewer does not show in a percentage.
_FEW_SAMPLES = 5000


def session_facts(session: Session) -> dict[str, Any]:
    manifest = session.manifest
    rails = [
        {
            "name": rail.name,
            "description": rail.description,
            "model": stream.info.model,
            "rate_hz": stream.info.rate_hz,
            "simulated": stream.info.simulated,
            "voltage_assumed": stream.voltage_assumed,
            "output": stream.output,
            "quantity": stream.quantity,
            "quantities": [quantity for quantity in QUANTITIES if stream.stats(quantity)],
            # A window is drawn also where its start is out of view.
            "windows": _windows(stream),
        }
        for rail in manifest.rails
        if (stream := session.streams.get(rail.name))
    ]
    return {
        "session": session.id,
        "label": session.label,
        "state": session.state,
        "duration_s": session.duration_s,
        "time_zero": manifest.started_at,
        "provenance": plain(manifest.provenance),
        "rails": rails,
    }


def _windows(stream: Stream) -> list[dict[str, Any]]:
    markers = stream.thinned_markers(stream.duration_s / _MOST_MARKERS or 1.0, _MOST_MARKERS)
    return [vars(marker) for marker, _ in markers if marker.end_s]


def drawing(trace: Stream, quantity: Quantity, width_s: float) -> dict[str, Any]:
    """`width_s` is the time that one pixel stands for."""
    bins = trace.envelope(quantity, max(round(trace.duration_s / width_s), 1))
    linear, logarithmic = scale([bins], log=False), scale([bins], log=True)
    return {
        "start_s": trace.start_s,
        "end_s": trace.end_s,
        "unit": UNITS[quantity],
        **{name: _listed(column) for name, column in steps(bins, width_s)._asdict().items()},
        "linear": linear[1:] if len(bins) else None,
        "log": logarithmic[1:] if logarithmic.log else None,
        "prefers_log": scale([bins]).log,
        "has_samples": trace.has_samples,
        "gaps": _gaps(trace.gaps(), width_s),
        "markers": [
            vars(marker) | {"count": count}
            for marker, count in trace.thinned_markers(3 * width_s, _MOST_MARKERS)
        ],
    }


def lanes(stream: Stream, view: Trace, width_s: float) -> list[dict[str, Any]] | None:
    """Where each activity occurs. None until the analysis is ready, since a zoom must not wait for it."""
    if stream.state == "recording":
        return []
    if (found := explained_by(time.monotonic(), stream)) is None:
        return None
    if spoils_figures(found):
        return []
    return [
        {
            "activity": name,
            "label": lane_label(activity, found.quantity),
            "share": activity.share,
            "spans": merged_spans(activity.spans(view.start_s, view.end_s), width_s).tolist(),
        }
        for name, activity in list(found.named_activities.items())[:_MOST_LANES]
    ]


def figures(trace: Trace, doubt: Doubt | None) -> dict[str, Any]:
    """Of a selection, or of a live window. As in an analysis, readings that cannot be true have none."""
    found = {quantity: stats for quantity in QUANTITIES if (stats := trace.stats(quantity))}
    levels = {
        quantity: {key: getattr(stats, key) for key in ("mean", "std", "min", "max", "integral", "samples")}
        for quantity, stats in found.items()
    }
    is_spoiled = doubt is not None and doubt.spoils
    if is_spoiled:
        levels = {quantity: {"samples": level["samples"]} for quantity, level in levels.items()}
    return dict(plain({"duration_s": trace.duration_s, "coverage": _coverage(trace), **levels})) | {
        "false_readings": is_spoiled,
        "warnings": [say(doubt.why)] if doubt else [],
    }


def _coverage(trace: Trace) -> float:
    """A fast sample is in a window or out of it whole, and the slivers that this leaves at the edges are no gap."""
    rate_hz = trace.info.rate_hz
    if not rate_hz or trace.duration_s * rate_hz > _FEW_SAMPLES or trace.gaps():
        return trace.coverage
    blocks = list(trace.blocks())
    sampled_s = blocks[-1].end_s - blocks[0].start_s if blocks else 0.0
    if not sampled_s or trace.duration_s - sampled_s > 1 / rate_hz:
        return trace.coverage
    return min(trace.stats(trace.quantity).covered_s / sampled_s, 1.0)


def _listed(column: Floats) -> list[float | None]:
    listed: list[float | None] = column.tolist()
    for index in np.flatnonzero(~np.isfinite(column)):
        listed[index] = None
    return listed


def _gaps(gaps: Sequence[Gap], width_s: float) -> list[dict[str, Any]]:
    shown: list[dict[str, Any]] = []
    for gap in gaps:
        if shown and gap.start_s - shown[-1]["end_s"] < width_s:
            shown[-1] |= {"end_s": max(gap.end_s, shown[-1]["end_s"]), "count": shown[-1]["count"] + 1}
        else:
            shown.append(vars(gap) | {"count": 1})
    return shown
