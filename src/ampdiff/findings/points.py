"""Gives a window of a session as a few points, with its log."""

from ampdiff.answers.base import ABSENT
from ampdiff.answers.trace import LogRow, Points
from ampdiff.core.meter import UNITS
from ampdiff.core.notes import note, verbatim
from ampdiff.core.result import ExactTime
from ampdiff.findings.caveats import labels_of, output_notices
from ampdiff.findings.explanations import why_spoiled
from ampdiff.findings.figures import FULL_COVERAGE
from ampdiff.findings.totals import markers_of, session_traces, top_traces
from ampdiff.store.sessions import Session

#: A night's log may have millions of lines. A search or a window reaches the later ones.
MOST_LOG_LINES = 2000


def read_points(
    session: Session, *, meter: str | None, match: str | None, points: int, deadline: float | None
) -> Points:
    """Of several rails, the points are those of the first that no other feeds."""
    top = top_traces(session, meter)
    name, trace = next(iter(top.items()))
    bins = trace.envelope(trace.quantity, points)
    markers = markers_of(session_traces(session).values())
    markers = [marker for marker in markers if (match or "").casefold() in marker.label.casefold()]
    caveats = verbatim(trace.info.warnings)
    if fault := why_spoiled(trace, deadline):
        caveats.insert(0, fault)
    if len(top) > 1:
        caveats.append(note("one_rail_shown", meter=name, others=tuple(top)[1:]))
    if trace.coverage < FULL_COVERAGE:
        caveats.append(note("has_gaps", coverage=trace.coverage))
    return Points(
        session=session.id,
        meter=name,
        unit=UNITS[trace.quantity],
        start_s=trace.start_s,
        end_s=trace.end_s,
        points=tuple((ExactTime(at_s), mean, low, high) for at_s, _, mean, low, high in bins.tolist()),
        log=tuple(
            LogRow(
                time_s=marker.time_s, text=marker.label, kind=ABSENT if marker.kind == "log" else marker.kind
            )
            for marker in markers[:MOST_LOG_LINES]
        ),
        log_count=len(markers),
        label=session.label,
        match=match,
        covered_s=tuple(bins["covered_s"].tolist()),
        width_s=trace.duration_s / points,
        notices=output_notices({name: trace.output}),
        caveats=tuple(caveats),
        labels=labels_of([trace]),
    )
