"""Operations that read captures, and write exports, pictures and reports."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from annotated_types import MaxLen

from ampdiff.core.errors import InputError
from ampdiff.core.limits import MOST_PLOTTED
from ampdiff.operations.common import (
    BASELINE_FLAG,
    CANDIDATE_FLAG,
    AssumedVoltage,
    BatteryName,
    Columns,
    From,
    OneRail,
    Rail,
    Rate,
    SessionName,
    Shunt,
    To,
    Units,
)
from ampdiff.operations.declare import Effect, operation
from ampdiff.operations.parameters import NAMES_FILE, NOT_FOR_MODELS, RARE, DefaultIn, Flag, Only
from ampdiff.project.context import Context

if TYPE_CHECKING:
    from ampdiff.answers.files import Exported, Imported, Importing, Picture, Report


_OUTPUT = ("--output", "-o")
_REPORT_FORMATS = {".html": "html", ".htm": "html", ".md": "markdown"}
#: A picture that is written to a file is sharper than one that a model must pay for.
_FILE_DPI = 150


@operation(
    Effect.RECORD,
    tool="import_power_trace",
    command="import",
    method="import_file",
    for_models="""Keep a file as a session, or settle one refused as ambiguous. Never guess a unit: ask. To only
    look, use analyze_power_session.""",
)
def import_file(
    context: Context,
    path: Annotated[
        str,
        "CSV, xlsx, ppk2, jls and more",
        NAMES_FILE,
        Flag(help="CSV, TSV, xlsx, Parquet, JSON Lines, .ppk2, .ppk, .jls and more."),
    ],
    *,
    name: Annotated[str | None, "Default: the file's, without its ending", NOT_FOR_MODELS] = None,
    columns: Columns = None,
    units: Units = None,
    rate_hz: Rate = None,
    voltage_v: AssumedVoltage = None,
    shunt_ohm: Shunt = None,
) -> "Imported | Importing":
    """Keep a file as a session."""
    from ampdiff.answers.files import Importing
    from ampdiff.findings.imported import as_imported
    from ampdiff.formats.capture import ReadOptions
    from ampdiff.project import importing

    options = ReadOptions.typed(columns, units, rate_hz, voltage_v, shunt_ohm)
    found = importing.import_file(context, path, options, name)
    return found if isinstance(found, Importing) else as_imported(found, context.deadline)


@operation(Effect.WRITE, command="export", method="export", reads_files=True)
def export(
    context: Context,
    session: SessionName,
    path: Annotated[Path, "Ends in .csv, .csv.gz, .parquet, .jsonl or .ppk2", Flag(_OUTPUT)],
    *,
    meter: OneRail = None,
    start_s: From = None,
    end_s: To = None,
    max_rows: Annotated[int | None, "Average down to this many rows; 1000000 fits a spreadsheet"] = None,
    overwrite: Annotated[bool, "Replace a file that exists", Only("method")] = False,
) -> "Exported":
    """Write a session, or a window of it, to a file."""
    from ampdiff.render import exporting

    return exporting.export(
        context,
        session,
        path.expanduser(),
        meter=meter,
        start_s=start_s,
        end_s=end_s,
        max_rows=max_rows,
        overwrite=overwrite,
    )


@operation(
    Effect.READ,
    tool="plot_power_session",
    command="plot",
    method="plot",
    reads_files=True,
    for_models="A PNG of the draw over time, with gaps, markers and wakes. For figures use analyze_power_session.",
)
def plot(
    context: Context,
    sessions: Annotated[list[str], "Sessions or files to overlay", NAMES_FILE, MaxLen(MOST_PLOTTED)],
    path: Annotated[
        Path | None,
        "A .png or .svg file",
        NOT_FOR_MODELS,
        Flag(_OUTPUT),
        DefaultIn("command", Path("plot.png")),
    ] = None,
    *,
    meter: Rail = None,
    start_s: Annotated[From, RARE] = None,
    end_s: Annotated[To, RARE] = None,
    scale: Annotated[Literal["linear", "log"] | None, "Default: log where sleep would not show", RARE] = None,
) -> "Picture":
    """Draw sessions as a PNG or an SVG."""
    from ampdiff.project.sessions import find_session
    from ampdiff.render import pictures

    image_format = "png" if path is None else pictures.file_format(path, pictures.FORMATS)
    found = [find_session(context, session) for session in sessions]
    log = None if scale is None else scale == "log"
    draw = partial(pictures.plot, found, meter=meter, start_s=start_s, end_s=end_s, log=log)
    if path is None:
        return draw(deadline=context.deadline)
    drawn = draw(image_format=image_format, dpi=_FILE_DPI)
    return replace(drawn, path=pictures.save(path, drawn.image))


@operation(Effect.WRITE, command="report", reads_files=True)
def report(
    context: Context,
    baseline: Annotated[list[str], "The session to explain, or the runs before", NAMES_FILE, BASELINE_FLAG],
    candidate: Annotated[list[str] | None, "The runs after", NAMES_FILE, CANDIDATE_FLAG] = None,
    *,
    output: Annotated[Path | None, "An .html or .md file. Default: report.html", Flag(_OUTPUT)] = None,
    markdown: Annotated[bool, "Print Markdown, for a pull request"] = False,
    meter: Rail = None,
    battery: BatteryName = None,
) -> "Report":
    """Write a report on a session or a comparison."""
    from ampdiff.answers.files import Report
    from ampdiff.findings.battery import chosen_battery
    from ampdiff.project.sessions import find_session
    from ampdiff.render.pictures import file_format, save
    from ampdiff.render.replacing import spare_capture
    from ampdiff.render.report_contents import comparison_report, session_report

    path = output or Path("report.html")
    if markdown and output and _REPORT_FORMATS.get(output.suffix.lower()) == "html":
        hint = "Leave out --markdown, or end the name in .md."
        raise InputError(f"--markdown cannot write {output.name!r}.", hint=hint, code="bad_arguments")
    as_markdown = markdown or file_format(path, _REPORT_FORMATS) == "markdown"
    if output:
        spare_capture(output, context.caller.confirm)
    chosen = chosen_battery(context.project, battery)
    before = [find_session(context, run) for run in baseline]
    if after := [find_session(context, run) for run in candidate or ()]:
        document = comparison_report(context.project, before, after, chosen, meter=meter)
    else:
        document = session_report(before[0], chosen, meter=meter)
    text = document.markdown() if as_markdown else document.html()
    if markdown and output is None:
        # Its warnings are in the text.
        return Report(subject=document.answer, text=text.rstrip())
    return Report(
        subject=document.answer,
        text=document.conclusion,
        path=save(path, text),
        caveats=document.answer.caveats,
    )
