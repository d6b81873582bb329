"""Pictures of sessions, alone or laid over one another."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ampdiff.analysis.plausibility import spoils_figures
from ampdiff.analysis.sections import MOST_DIGITAL_SAMPLES
from ampdiff.analysis.stage_diff import WakeDiff
from ampdiff.analysis.stretches import high_times
from ampdiff.answers.files import Curve, Picture
from ampdiff.core.blocks import Floats
from ampdiff.core.errors import AmpdiffError, InputError
from ampdiff.core.files import write_atomically
from ampdiff.core.limits import MOST_PLOTTED
from ampdiff.core.meter import UNITS, Quantity
from ampdiff.core.notes import Amount, Note, note, verbatim
from ampdiff.core.trace import Trace
from ampdiff.findings.caveats import labels_of, output_notices
from ampdiff.findings.comparing import comparison_of
from ampdiff.findings.explanations import explained_by, ready_by
from ampdiff.findings.figures import FULL_COVERAGE
from ampdiff.findings.totals import session_traces
from ampdiff.store.sessions import Session
from ampdiff.text.topics.files import curve_label, picture_title

FORMATS = {".png": "png", ".svg": "svg"}
#: Of a session's name, in a title or a legend.
_LONGEST_LABEL = 40
_MOST_PANELS = 4
#: No picture is wider than this many pixels.
_FINEST = 2000


def plot(
    sessions: Sequence[Session],
    *,
    meter: str | None = None,
    start_s: float | None = None,
    end_s: float | None = None,
    image_format: str = "png",
    dpi: int = 100,
    roles: Sequence[str] = (),
    log: bool | None = None,
    wakes: Sequence[WakeDiff] | None = None,
    deadline: float | None = None,
) -> Picture:
    """`roles` go before the sessions' names, such as "before".

    Of two sessions, a wake is drawn before and after: the first of `wakes`, which are by default looked for.
    """
    if not 0 < len(sessions) <= MOST_PLOTTED:
        raise InputError(f"A plot holds 1 to {MOST_PLOTTED} sessions.", hint="Choose the ones that matter.")
    runs = [session_traces(session, meter, start_s, end_s) for session in sessions]
    for session, run in zip(sessions, runs, strict=True):
        if not any(trace.stats(trace.quantity) for trace in run.values()):
            hint = "Choose another window, or record again."
            raise InputError(f"{session.label} has no samples there.", hint=hint, code="no_samples")
    groups = _by_rail(runs)
    caveats = []
    if len(groups) > _MOST_PANELS:
        caveats.append(note("rails_not_drawn", count=len(groups) - _MOST_PANELS))

    from ampdiff.render.drawing import Panel, Series, draw

    panels = []
    curves = []
    outputs = {}
    for group in groups[:_MOST_PANELS]:
        quantity = _shared_quantity([trace for _, _, trace in group])
        series = []
        for number, rail, trace in group:
            session = sessions[number]
            found = explained_by(deadline, session.whole().streams[rail], quantity)
            if found is None:
                caveats.append(note("activities_not_drawn"))
            names = [*roles[number : number + 1], session.label[:_LONGEST_LABEL]] if len(sessions) > 1 else []
            if len(groups) > 1 or not names:
                names.append(rail)
            curve = _curve(" ".join(filter(None, names)), trace, quantity)
            if found and found.unfit and spoils_figures(found):
                caveats.append(found.unfit.about(curve.name))
                curve = replace(curve, is_spoiled=True)
                found = None
            curves.append(curve)
            outputs[curve.name] = trace.output
            series.append(Series(curve_label(curve), trace, found, number, _digital(trace, deadline)))
            caveats += _caveats(curve.name, trace, quantity)
        panels.append(Panel(quantity, series, log))
    if wakes is None:
        wakes = _compared_wakes(sessions, meter, start_s, end_s, deadline)
    drawn = [one.trace for panel in panels for one in panel.series]
    first_s = min(trace.start_s for trace in drawn)
    last_s = max(trace.end_s for trace in drawn)
    notices = output_notices(outputs)
    labels = list(dict.fromkeys(session.label[:_LONGEST_LABEL] for session in sessions))
    title = picture_title(labels, first_s, last_s, may_be_unpowered=bool(notices))
    return Picture(
        sessions=tuple(session.id for session in sessions),
        start_s=first_s,
        end_s=last_s,
        title=title,
        curves=tuple(curves),
        image=draw(title, panels, image_format, dpi=dpi, wake=_wake_to_draw(wakes)),
        notices=notices,
        caveats=tuple(caveats),
        labels=labels_of(drawn),
    )


def _digital(trace: Trace, deadline: float | None) -> dict[str, Floats]:
    if not trace.info.digital_lines or trace.stats(trace.quantity).samples > MOST_DIGITAL_SAMPLES:
        return {}
    return (
        ready_by(deadline, trace, "high_times", lambda: high_times(trace, trace.duration_s / _FINEST)) or {}
    )


def _compared_wakes(
    sessions: Sequence[Session],
    meter: str | None,
    start_s: float | None,
    end_s: float | None,
    deadline: float | None,
) -> Sequence[WakeDiff]:
    if len(sessions) == 2:
        before, after = ([session.window(start_s, end_s, session.suffix)] for session in sessions)
        # The traces are worth drawing, even where they cannot be compared.
        with suppress(AmpdiffError):
            return comparison_of(before, after, meter=meter, deadline=deadline).wakes
    return ()


def _wake_to_draw(wakes: Sequence[WakeDiff]) -> WakeDiff | None:
    """Prefer one that changed. An unchanged one of a single stage shows nothing that the traces do not."""
    changed = (wake for wake in wakes if wake.changed)
    return next(changed, None) or next((wake for wake in wakes if len(wake.stages) > 1), None)


def _by_rail(runs: Sequence[dict[str, Trace]]) -> list[list[tuple[int, str, Trace]]]:
    """A panel for each rail. A file's one rail need not be named as the bench's is."""
    groups: dict[str, list[tuple[int, str, Trace]]] = {}
    lone = all(len(run) == 1 for run in runs)
    for number, run in enumerate(runs):
        for rail, trace in run.items():
            groups.setdefault("" if lone else rail, []).append((number, rail, trace))
    return list(groups.values())


def _shared_quantity(traces: Sequence[Trace]) -> Quantity:
    filled = [trace for trace in traces if trace.stats(trace.quantity)] or traces
    if len({trace.quantity for trace in filled}) == 1:
        return filled[0].quantity
    if not all(trace.stats("power_w") for trace in filled):
        hint = "State the voltage of those with a current, with --voltage; or plot them apart."
        raise InputError("Some of these have only a current, and others only a power.", hint=hint)
    return "power_w"


def _curve(name: str, trace: Trace, quantity: Quantity) -> Curve:
    stats = trace.stats(quantity)
    return Curve(
        name=name,
        simulated=trace.info.simulated,
        mean=Amount(stats.mean if stats else None, UNITS[quantity]),
        peak=Amount(stats.max if stats else None, UNITS[quantity]),
    )


def _caveats(name: str, trace: Trace, quantity: Quantity) -> Iterator[Note]:
    yield from verbatim(trace.info.warnings)
    if trace.coverage < FULL_COVERAGE:
        yield note("curve_has_gaps", coverage=trace.coverage).about(name)
    if quantity == "power_w" and trace.voltage_assumed:
        yield note("curve_assumes_voltage").about(name)


def file_format(path: Path, known: dict[str, str]) -> str:
    """What a file's ending asks for. `known` maps each ending to its format."""
    if (found := known.get(path.suffix.lower())) is None:
        hint = f"End the name in {' or '.join(known)}."
        raise InputError(
            f"{path.name!r} does not say which format to write.", hint=hint, code="bad_arguments"
        )
    return found


def save(path: Path, content: str | bytes) -> str:
    """Write the file, and return its whole path."""
    try:
        write_atomically(path, content)
    except OSError as error:
        raise InputError(
            f"{path} cannot be written: {error.strerror}.", hint="Choose another path."
        ) from error
    return str(path.resolve())
