"""Remembers what was worked out about a stream, and lets a caller in a hurry go on without it."""

from collections.abc import Callable
from typing import TypeVar, cast

from ampdiff.analysis.explain import explain
from ampdiff.analysis.explanation import Explanation
from ampdiff.analysis.plausibility import may_spoil_figures, spoils_figures
from ampdiff.core.errors import UnavailableError
from ampdiff.core.meter import Quantity
from ampdiff.core.notes import Note
from ampdiff.core.trace import Trace
from ampdiff.project.tasks import Task, start_once
from ampdiff.store.stream import Stream

Found = TypeVar("Found")

#: A capture up to this long is explained in a moment.
_SHORT_S = 120


class ExplainedTrace(Trace):
    """A trace that was explained on another machine, where its samples stay."""

    explanations: dict[Quantity, Explanation]


def still_analysing() -> UnavailableError:
    hint = "It goes on meanwhile: ask again in a few seconds."
    return UnavailableError("A long session is still being analysed.", hint=hint, code="pending")


def explained(trace: Trace, quantity: Quantity | None = None) -> Explanation:
    """Do as `explain`, and remember it for a stored stream."""
    return cast(Explanation, explained_by(None, trace, quantity))


def explained_by(
    deadline: float | None, trace: Trace, quantity: Quantity | None = None
) -> Explanation | None:
    chosen = quantity or trace.quantity
    if isinstance(trace, ExplainedTrace):
        return trace.explanations[chosen]
    return ready_by(deadline, trace, chosen, lambda: explain(trace, chosen))


def why_spoiled(trace: Trace, deadline: float | None) -> Note | None:
    """Give the reason why not even the mean can be true, for an answer that otherwise needs no analysis."""
    found = explained_by(deadline, trace) if may_spoil_figures(trace) else None
    return found.unfit if found and spoils_figures(found) else None


def ready_by(deadline: float | None, trace: Trace, job: str, work: Callable[[], Found]) -> Found | None:
    """Give the outcome of `work`. Past the deadline it goes on, and an earlier outcome or None is given."""
    if not isinstance(trace, Stream):
        return work()
    is_growing = trace.state == "recording" and trace.end_s >= trace.written_s
    revision = None if trace.state == "recording" else trace.revision()
    end_s = None if is_growing else trace.end_s
    key = (trace.folder, job, trace.start_s, end_s, trace.state, revision, *trace.line_names.items())
    task = Task(lambda report: work(), span_s=trace.duration_s, small=trace.duration_s < _SHORT_S)
    return start_once(key, task, must_be_current=deadline is None).outcome(deadline)
