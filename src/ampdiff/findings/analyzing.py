"""Analyses a session, or a window of one."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from ampdiff.analysis.rails import summed
from ampdiff.analysis.sections import (
    MOST_WINDOWS,
    LineState,
    Window,
    between_markers,
    has_too_many_marks,
    line_states,
    marked_windows,
)
from ampdiff.answers.analysis import Analysis
from ampdiff.answers.base import ABSENT
from ampdiff.core.errors import InputError
from ampdiff.core.notes import Note, note, verbatim
from ampdiff.core.rails import top_rails
from ampdiff.core.trace import Trace
from ampdiff.findings.analysis_cache import keep_analysis, kept_analysis
from ampdiff.findings.cuts import is_inside_a_wake
from ampdiff.findings.evidence import Evidence
from ampdiff.findings.explanations import explained_by, ready_by
from ampdiff.findings.figures import as_analysis
from ampdiff.findings.totals import session_traces, total_quantity
from ampdiff.project.importing import how_read, source_of
from ampdiff.store.sessions import Session
from ampdiff.text.notes import say

#: An explanation or a reading of the digital lines that covers less of its trace than this is behind it.
_EXPLAINED_SHARE = 0.95
_DIGITAL_SHARE = 0.98


def analyze_session(
    session: Session,
    *,
    meter: str | None = None,
    start_s: float | None = None,
    end_s: float | None = None,
    operations: int | None = None,
    deadline: float | None = None,
) -> Analysis:
    """`operations` is how many each marked window holds."""
    traces = session_traces(session, meter, start_s, end_s)
    is_plain = (meter, start_s, end_s, operations) == (None, None, None, None)
    if is_plain and (kept := kept_analysis(session)):
        return kept
    code = "finished_session" if session.state == "complete" else "unfinished_session"
    found = analyze_traces(
        traces,
        {rail.name: rail.fed_by for rail in session.manifest.rails},
        title=note(code, label=session.label, state=session.state),
        time_zeros=dict.fromkeys(traces, session.manifest.started_at),
        caveats=verbatim(session.manifest.warnings),
        operations=operations,
        deadline=deadline,
    )
    remarks = [
        note("rail_interrupted", meter=name, reason=stream.reason)
        for name, stream in session.streams.items()
        if stream.state == "interrupted"
    ]
    if source := source_of(session):
        remarks.append(how_read(source))
    found = replace(
        found, session=session.id, state=session.state, source=source or ABSENT, remarks=tuple(remarks)
    )
    is_window = bool(session.suffix) or (start_s, end_s) != (None, None)
    if is_window and is_inside_a_wake(session, traces, deadline):
        found = _without_floor(found)
    if is_plain:
        keep_analysis(session, found)
    return found


def _without_floor(found: Analysis) -> Analysis:
    """The lowest level inside a wake is one of its stages, and says nothing of sleep or of the long run."""
    return replace(
        found,
        sleep_current_a=None,
        sleep_power_w=ABSENT,
        long_run_current_a=ABSENT if found.long_run_current_a is ABSENT else None,
        long_run_power_w=ABSENT if found.long_run_power_w is ABSENT else None,
        episodes=tuple(replace(each, sleep_current_a=None, sleep_power_w=ABSENT) for each in found.episodes),
        rails={name: replace(rail, sleep_current_a=ABSENT) for name, rail in found.rails.items()},
        breakdown=None,
        caveats=(note("inside_a_wake"), *found.caveats),
    )


def analyze_traces(
    traces: Mapping[str, Trace],
    fed_by: Mapping[str, str | None],
    *,
    title: Note,
    time_zeros: Mapping[str, float | None],
    caveats: Sequence[Note] = (),
    operations: int | None = None,
    deadline: float | None = None,
) -> Analysis:
    """`time_zeros` holds the Unix time at which each trace's clock reads 0. `caveats` go before the traces' own."""
    if not traces:
        raise InputError(f"{say(title)} has no samples.", hint="Record again.", code="no_samples")
    caveats = list(caveats)
    top = {name: traces[name] for name in top_rails(traces, fed_by)}
    quantity = total_quantity(list(top.values()))
    explanations = {}
    is_pending = False
    for name, trace in traces.items():
        found = explained_by(deadline, trace, quantity if name in top and trace.stats(quantity) else None)
        is_pending |= found is None or found.duration_s < _EXPLAINED_SHARE * trace.duration_s
        if found:
            explanations[name] = found

    cut = marked_windows if operations else between_markers
    sections = [ready_by(deadline, trace, cut.__name__, partial(cut, trace)) for trace in top.values()]
    if any(map(has_too_many_marks, top.values())):
        caveats.append(note("too_many_marks", most=MOST_WINDOWS))

    states: list[LineState] = []
    if wired := next((trace for trace in traces.values() if trace.info.digital_lines), None):
        lines = ready_by(deadline, wired, "lines", partial(line_states, wired))
        is_pending |= lines is None
        states, read_s = lines or ([], 0.0)
        if states and read_s < _DIGITAL_SHARE * wired.end_s:
            caveats.append(note("digital_read_in_part", end_s=read_s))

    evidence = Evidence(
        traces=traces,
        fed_by=fed_by,
        time_zeros=time_zeros,
        quantity=quantity,
        explanations=explanations,
        sections=_summed_sections(sections, operations),
        states=states,
        pending=is_pending or None in sections,
    )
    return as_analysis(evidence, title, caveats)


def _summed_sections(rails: Sequence[Sequence[Window] | None], operations: int | None) -> list[Window]:
    if len({tuple(window.label for window in windows or ()) for windows in rails}) > 1:
        return []
    sections = [summed(same) for same in zip(*(windows or () for windows in rails), strict=True)]
    if operations and not sections and None not in rails:
        hint = "Mark the work as `NAME start` and `NAME end`."
        raise InputError("A count of operations needs marked windows, and there are none.", hint=hint)
    return [replace(section, operations=operations or section.operations) for section in sections]
