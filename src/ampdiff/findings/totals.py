"""A session, or part of one, as a single explanation: its rails added up."""

from collections.abc import Iterable, Mapping

from ampdiff.analysis.explain import Explanation
from ampdiff.analysis.rails import combined
from ampdiff.core.errors import InputError
from ampdiff.core.meter import Quantity
from ampdiff.core.rails import top_rails
from ampdiff.core.trace import Trace
from ampdiff.findings.analyzing import session_traces, total_quantity
from ampdiff.findings.explanations import explained_by, still_analysing
from ampdiff.store.sessions import Session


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


def whole(session: Session, start_s: float | None = None, end_s: float | None = None) -> Explanation:
    return total_of(top_traces(session, None, start_s, end_s))
