"""Pictures of sessions, alone or laid over one another."""

from collections.abc import Sequence
from pathlib import Path

from ampdiff.core.errors import InputError
from ampdiff.core.files import write_atomically
from ampdiff.core.meter import UNITS, Quantity
from ampdiff.core.result import Result
from ampdiff.core.trace import Trace
from ampdiff.core.units import format_duration, format_si
from ampdiff.findings.analyzing import session_traces
from ampdiff.findings.explanations import explained_by
from ampdiff.project.caveats import labelled, output_notice
from ampdiff.store.sessions import Session

MOST_SESSIONS = 6
_MOST_PANELS = 4


def plot(
    sessions: Sequence[Session],
    *,
    meter: str | None = None,
    start_s: float | None = None,
    end_s: float | None = None,
    image_format: str = "png",
    dpi: int = 100,
    roles: Sequence[str] = (),
    deadline: float | None = None,
) -> Result:
    """The picture is the result's `image`. `roles` go before the sessions' names, such as "before"."""
    if not 0 < len(sessions) <= MOST_SESSIONS:
        raise InputError(f"A plot holds 1 to {MOST_SESSIONS} sessions.", hint="Choose the ones that matter.")
    runs = [session_traces(session, meter, start_s, end_s) for session in sessions]
    for session, run in zip(sessions, runs, strict=True):
        if not any(trace.stats(trace.quantity) for trace in run.values()):
            hint = "Choose another window, or record again."
            raise InputError(f"{session.label} has no samples there.", hint=hint, code="no_samples")
    groups = _by_rail(runs)
    warnings = [f"{len(groups) - _MOST_PANELS} more rails are not drawn: name one."] * (
        len(groups) > _MOST_PANELS
    )
    from ampdiff.render.drawing import Panel, Series, draw

    panels, sentences = [], []
    for group in groups[:_MOST_PANELS]:
        quantity, series = _shared_quantity([trace for _, _, trace in group]), []
        for number, rail, trace in group:
            session = sessions[number]
            found = explained_by(deadline, session.streams[rail], quantity)
            if found is None:
                warnings.append("Activities are not drawn: the analysis is still running. Ask again shortly.")
            whose = " ".join([*roles[number : number + 1], session.label[:40]]) if len(sessions) > 1 else ""
            name = " ".join(filter(None, [whose, rail * (len(groups) > 1 or not whose)]))
            label = f"{labelled(name, trace.info)}: {_figures(trace, quantity)}"
            series.append(Series(label, trace, found.activities if found else (), number))
            sentences.append(f"{output_notice(name, trace.output)}{label}.")
            warnings += _caveats(name, trace, quantity)
        panels.append(Panel(quantity, series))
    drawn = [one.trace for panel in panels for one in panel.series]
    first_s, last_s = min(trace.start_s for trace in drawn), max(trace.end_s for trace in drawn)
    title = " and ".join(dict.fromkeys(session.label[:40] for session in sessions))
    title += f", {format_duration(last_s - first_s)}" + f" from {first_s:.9g} s" * (first_s > 0)
    if any(trace.output in ("off", "unknown") for trace in drawn):
        title = f"Target may be unpowered: {title}"
    data = {"sessions": [session.id for session in sessions], "start_s": first_s, "end_s": last_s}
    image = draw(title, panels, image_format, dpi=dpi)
    return Result(" ".join([f"{title}.", *sentences[:6]]), data, list(dict.fromkeys(warnings))[:5], image)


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


def _figures(trace: Trace, quantity: Quantity) -> str:
    if not (stats := trace.stats(quantity)):
        return "no samples"
    mean, peak = (format_si(level, UNITS[quantity], digits=3) for level in (stats.mean, stats.max))
    return f"mean {mean}, peak {peak}"


def _caveats(name: str, trace: Trace, quantity: Quantity) -> list[str]:
    caveats = list(trace.info.warnings)
    if trace.coverage < 0.99:
        caveats.append(f"{name}: samples cover {trace.coverage:.0%} of the time.")
    if quantity == "power_w" and trace.voltage_assumed:
        caveats.append(f"{name}: power rests on an assumed voltage.")
    return caveats


def file_format(path: Path, known: dict[str, str]) -> str:
    """What a file's ending asks for. `known` maps each ending to its format."""
    if (found := known.get(path.suffix.lower())) is None:
        hint = f"End the name in {' or '.join(known)}."
        raise InputError(
            f"{path.name!r} does not say which format to write.", hint=hint, code="bad_arguments"
        )
    return found


def save(path: Path, content: str | bytes, about: Result) -> Result:
    try:
        write_atomically(path, content)
    except OSError as error:
        raise InputError(
            f"{path} cannot be written: {error.strerror}.", hint="Choose another path."
        ) from error
    return Result(
        f"{about.summary}\nWrote {path}.", about.data | {"path": str(path.resolve())}, about.warnings
    )
