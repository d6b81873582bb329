"""A session, or part of one, as a single explanation: its rails added up."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from ampdiff.analysis.explanation import Explanation
from ampdiff.analysis.rails import combined
from ampdiff.core.blocks import Marker
from ampdiff.core.errors import InputError
from ampdiff.core.meter import Quantity
from ampdiff.core.rails import share_voltage, top_rails
from ampdiff.core.trace import Trace
from ampdiff.findings.explanations import explained_by, still_analysing
from ampdiff.project.names import unknown_name
from ampdiff.project.windows import check_window
from ampdiff.store.sessions import Session


def session_traces(
    session: Session, meter: str | None = None, start_s: float | None = None, end_s: float | None = None
) -> dict[str, Trace]:
    """Give one rail or all, cut to a window."""
    if session.manifest.waits_for and not session.duration_s:
        raise never_triggered(session)
    if meter is not None and meter not in session.streams:
        raise unknown_name("meter", meter, session.streams)
    check_window(session, start_s, end_s)
    return {
        name: stream.window(start_s, end_s)
        for name, stream in session.streams.items()
        if meter in (None, name)
    }


def never_triggered(session: Session) -> InputError:
    condition = session.manifest.waits_for
    if session.folder.exists() and session.is_recording():
        message = f"{session.label} is still waiting for {condition!r}, and has no samples yet."
        return InputError(message, hint="Ask again later, or stop it.", code="not_triggered")
    message = f"{session.label} ended before {condition!r} was met, so nothing was logged."
    return InputError(
        message, hint="Look at what the meter reads, and check the condition.", code="not_triggered"
    )


def only_trace(
    session: Session, meter: str | None, start_s: float | None, end_s: float | None
) -> tuple[str, Trace]:
    """Give the name and the window of the one rail that is meant."""
    traces = session_traces(session, meter, start_s, end_s)
    if len(traces) > 1:
        raise InputError(f"{session.label} has several rails.", hint=f"Choose a meter: {', '.join(traces)}.")
    if not traces:
        raise InputError(f"{session.label} has no samples.", hint="Record it again.", code="no_samples")
    return next(iter(traces.items()))


def markers_of(traces: Iterable[Trace]) -> list[Marker]:
    """Gather the rails' markers in time order. A log is one rail's, and a mark is in all of them."""
    found: dict[object, Marker] = {}
    for number, trace in enumerate(traces):
        seen: Counter[object] = Counter()
        for marker in trace.markers():
            key = (marker.kind, marker.label, number if marker.kind == "log" else None)
            seen[key] += 1
            found.setdefault((key, seen[key]), marker)
    return sorted(found.values(), key=lambda marker: marker.time_s)


def adds_currents(traces: Sequence[Trace]) -> bool:
    volts = [trace.stats("voltage_v") for trace in traces]
    return share_voltage([each.mean if each else None for each in volts])


def total_quantity(top: Sequence[Trace]) -> Quantity:
    """Say what rails that do not feed one another can be added up in."""
    by_current = adds_currents(top) and all(trace.quantity == "current_a" for trace in top)
    return "current_a" if by_current else "power_w"


def top_traces(
    session: Session, meter: str | None = None, start_s: float | None = None, end_s: float | None = None
) -> dict[str, Trace]:
    """The rails whose sum is the total."""
    traces = session_traces(session, meter, start_s, end_s)
    if not traces:
        raise InputError(f"{session.label} has no samples.", hint="Record it again.", code="no_samples")
    fed_by = {rail.name: rail.fed_by for rail in session.manifest.rails}
    return {name: traces[name] for name in top_rails(traces, fed_by)}


def total_of(
    top: Mapping[str, Trace], deadline: float | None = None, quantity: Quantity | None = None
) -> Explanation:
    """By default in amperes where the rails share a voltage, else in watts."""
    quantity = quantity or total_quantity(list(top.values()))
    return combined(all_explained(top.values(), deadline, quantity))


def all_explained(
    traces: Iterable[Trace], deadline: float | None, quantity: Quantity | None = None
) -> list[Explanation]:
    found = [explained_by(deadline, trace, quantity) for trace in traces]
    if None in found:
        raise still_analysing()
    return list(filter(None, found))


def explain_total(session: Session, start_s: float | None = None, end_s: float | None = None) -> Explanation:
    return total_of(top_traces(session, None, start_s, end_s))
