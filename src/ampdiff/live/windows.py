"""What the meters showed over the time just past."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from ampdiff.answers.analysis import Analysis
from ampdiff.answers.meters import BinRow, LastHour
from ampdiff.core.meter import UNITS
from ampdiff.core.notes import Note, error_note, note
from ampdiff.core.rails import top_rails
from ampdiff.core.trace import Trace
from ampdiff.core.units import iso_time
from ampdiff.findings.analyzing import analyze_traces
from ampdiff.findings.caveats import labels_of, output_notices
from ampdiff.findings.standing import with_budgets
from ampdiff.live.reaching import has_reading, outdated, reach, reach_smoothed
from ampdiff.project.checkout.provenance import board_state
from ampdiff.project.context import Context
from ampdiff.recorder.client import PATIENCE_S

#: Waiting for the meters leaves this much of a call's time to read their last hour.
_READING_S = 0.4
_HOUR_BINS = 60


def read_window(context: Context, meter: str | None, window_s: float) -> Analysis:
    """Analyse the time just past, or as much of it as has been seen."""
    links = context.links(meter)
    statuses, errors = reach_smoothed(links, PATIENCE_S - _READING_S)
    links = [link for link in links if link.name in statuses]
    for flushed in [link.send("flush") for link in links]:
        flushed()
    views = {link.name: link.view() for link in links}
    seen_s = min(window_s, *(view.end_s - view.first_sample_s() for view in views.values()))
    traces = {name: view.window(view.end_s - seen_s) for name, view in views.items()}
    caveats = [*map(error_note, errors.values()), *outdated(links, statuses)]
    title = note("last_window", seen_s=seen_s)
    if seen_s < window_s:
        title = note("partial_window", seen_s=seen_s, window_s=window_s)
        caveats.append(note("ask_again", wait_s=window_s - seen_s))
    found = analyze_traces(
        traces,
        context.project.config.fed_by,
        title=title,
        time_zeros={name: status.epoch for name, status in statuses.items()},
        caveats=[*caveats, *_changes(traces)],
        deadline=context.deadline,
    )
    project = context.project
    is_whole = traces.keys() >= set(top_rails(project.config.meters, project.config.fed_by))
    mode = board_state(project).mode
    found = with_budgets(found, project, traces, mode=mode, is_whole=is_whole, deadline=context.deadline)
    return replace(found, window_s=window_s)


def _changes(traces: Mapping[str, Trace]) -> Iterator[Note]:
    """Name the last change of each kind. One is enough to mix the figures."""
    markers = [marker for trace in traces.values() for marker in trace.markers()]
    last = {marker.kind: marker.label for marker in markers if marker.kind in ("flash", "mode", "supply")}
    return (note("change_in_window", kind=kind, label=label) for kind, label in last.items())


def last_hour(context: Context, meter: str) -> LastHour:
    (link,) = context.links(meter)
    statuses, _ = reach([link], has_reading, has_reading, PATIENCE_S - _READING_S)
    link.send("flush")()
    view = link.view()
    view = view.window(view.first_sample_s())
    bins = tuple(
        BinRow(
            time=iso_time(statuses[meter].epoch + start_s), covered_s=covered_s, mean=mean, min=low, max=high
        )
        for start_s, covered_s, mean, low, high in view.envelope(view.quantity, _HOUR_BINS).tolist()
    )
    return LastHour(
        meter=meter,
        quantity=view.quantity,
        coverage=view.coverage,
        bins=bins,
        duration_s=view.duration_s,
        unit=UNITS[view.quantity],
        notices=output_notices({meter: view.output}),
        labels=labels_of([view]),
    )
