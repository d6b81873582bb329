"""Turns a session, or a window of one, into an answer."""

import json
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from ampdiff.analysis.rails import summed
from ampdiff.analysis.sections import Window, between_markers, line_states, marked_windows
from ampdiff.core.errors import InputError
from ampdiff.core.files import write_atomically
from ampdiff.core.meter import Quantity
from ampdiff.core.rails import top_rails
from ampdiff.core.result import Result, plain
from ampdiff.core.trace import Trace
from ampdiff.core.units import format_duration
from ampdiff.core.version import __version__
from ampdiff.findings.describing import WISHES, Account, adds_currents, render
from ampdiff.findings.explanations import deadline_for, explained_by, ready_by
from ampdiff.project.importing import how_read, source_data
from ampdiff.project.project import Project, unknown_name
from ampdiff.project.replies import EVERYTHING, fitted
from ampdiff.project.sessions import find_session
from ampdiff.store.sessions import Session

#: The answer for a whole, finished session, kept in its folder if it was slow to work out. Safe to delete.
_CACHE = "analysis.json"
_WORTH_KEEPING_S = 600


def analyze(
    project: Project,
    session: str,
    *,
    meter: str | None = None,
    start_s: float | None = None,
    end_s: float | None = None,
    operations: int | None = None,
    everything: bool = False,
    text_only: bool = False,
) -> Result:
    deadline = deadline_for(project)
    return analyze_session(
        find_session(project, session),
        meter=meter,
        start_s=start_s,
        end_s=end_s,
        operations=operations,
        everything=everything,
        text_only=text_only,
        deadline=deadline,
    )


def session_traces(
    session: Session, meter: str | None = None, start_s: float | None = None, end_s: float | None = None
) -> dict[str, Trace]:
    """One rail or all, cut to a window."""
    if meter is not None and meter not in session.streams:
        raise unknown_name("meter", meter, session.streams)
    first_s = start_s or 0.0
    if first_s < 0 or (first_s and first_s >= session.duration_s) or (end_s is not None and end_s <= first_s):
        raise InputError(
            f"That window is not inside {session.label}, which lasts {format_duration(session.duration_s)}.",
            hint="Give a start before the end, both in seconds from the session's start.",
        )
    return {
        name: stream.window(start_s, end_s)
        for name, stream in session.streams.items()
        if meter in (None, name)
    }


def analyze_session(
    session: Session,
    *,
    meter: str | None = None,
    start_s: float | None = None,
    end_s: float | None = None,
    operations: int | None = None,
    everything: bool = False,
    text_only: bool = False,
    deadline: float | None = None,
) -> Result:
    """`operations` is how many each marked window holds. `everything` lifts the limit on the answer's size.

    With `text_only`, that limit is on the summary and warnings alone.
    """
    traces = session_traces(session, meter, start_s, end_s)
    whole = (meter, start_s, end_s, operations, everything) == (None, None, None, None, False)
    keep = whole and session.state != "recording" and session.duration_s >= _WORTH_KEEPING_S
    stamp = [__version__, text_only, session.label, session.duration_s, time.tzname[0], time.timezone]
    if keep:
        with suppress(OSError, ValueError, KeyError, TypeError):
            if (kept := json.loads((session.folder / _CACHE).read_bytes()))["stamp"] == stamp:
                return Result(kept["summary"], kept["data"], kept["warnings"])
    stopped = [
        f"{name} was interrupted: {stream.reason}."
        for name, stream in session.streams.items()
        if stream.state == "interrupted"
    ]
    result = describe(
        traces,
        {rail.name: rail.fed_by for rail in session.manifest.rails},
        title=session.label + ("" if session.state == "complete" else f" ({session.state})"),
        time_zero=session.manifest.started_at,
        data={"session": session.id, "state": session.state} | source_data(session),
        notes=[*stopped[:2], *how_read(session)],
        warnings=session.manifest.warnings,
        operations=operations,
        everything=everything,
        text_only=text_only,
        deadline=deadline,
    )
    if keep and "pending" not in result.data:
        kept = {
            "stamp": stamp,
            "summary": result.summary,
            "data": plain(result.data),
            "warnings": result.warnings,
        }
        with suppress(OSError):
            write_atomically(session.folder / _CACHE, json.dumps(kept))
    return result


def total_quantity(top: Sequence[Trace]) -> Quantity:
    """What rails that do not feed one another can be added up in."""
    return (
        "current_a"
        if adds_currents(top) and all(trace.quantity == "current_a" for trace in top)
        else "power_w"
    )


def describe(
    traces: Mapping[str, Trace],
    fed_by: Mapping[str, str | None],
    *,
    title: str,
    time_zero: float | Mapping[str, float] | None,
    data: Mapping[str, Any] | None = None,
    notes: Sequence[str] = (),
    warnings: Sequence[str] = (),
    operations: int | None = None,
    everything: bool = False,
    text_only: bool = False,
    deadline: float | None = None,
) -> Result:
    """`time_zero` is the Unix time at which the traces' clock, or each one's own, reads 0.

    `data`, `notes` and `warnings` are added.
    """
    if not traces:
        raise InputError(f"{title} has no samples.", hint="Record again.", code="no_samples")
    top = {name: traces[name] for name in top_rails(traces, fed_by)}
    quantity = total_quantity(list(top.values()))
    found = {
        name: explained_by(deadline, trace, quantity if name in top and trace.stats(quantity) else None)
        for name, trace in traces.items()
    }
    cut = marked_windows if operations else between_markers
    sections = [ready_by(deadline, trace, cut.__name__, partial(cut, trace)) for trace in top.values()]
    wired = next((trace for trace in traces.values() if trace.info.digital_lines), None)
    lines = ready_by(deadline, wired, "lines", partial(line_states, wired)) if wired else ([], 0.0)
    if wired and lines and lines[0] and lines[1] < 0.98 * wired.end_s:
        warnings = [
            *warnings,
            f"Digital lines were read up to {format_duration(lines[1])}: choose a window for more.",
        ]
    behind = [
        each is None or each.duration_s < 0.95 * traces[name].duration_s for name, each in found.items()
    ]
    account = Account(
        title=title,
        traces=traces,
        fed_by=fed_by,
        time_zeros=time_zero if isinstance(time_zero, Mapping) else dict.fromkeys(traces, time_zero),
        quantity=quantity,
        explanations={name: each for name, each in found.items() if each},
        sections=_summed_sections(sections, operations),
        states=lines[0] if lines else [],
        pending=any(behind) or None in sections or lines is None,
        notes=notes,
        warnings=warnings,
        data=data or {"session": None, "state": "recording"},
    )
    return (
        render(account, EVERYTHING)
        if everything
        else fitted(partial(render, account), WISHES, text_only=text_only)
    )


def _summed_sections(rails: Sequence[Sequence[Window] | None], operations: int | None) -> list[Window]:
    if len({tuple(window.label for window in windows or ()) for windows in rails}) > 1:
        return []
    sections = [summed(same) for same in zip(*(windows or () for windows in rails), strict=True)]
    if operations and not sections and None not in rails:
        hint = "Mark the work as `NAME start` and `NAME end`."
        raise InputError("A count of operations needs marked windows, and there are none.", hint=hint)
    return [replace(section, operations=operations or section.operations) for section in sections]
