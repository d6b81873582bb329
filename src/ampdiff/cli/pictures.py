"""Commands that draw sessions, report on them, and estimate battery life."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ampdiff.cli.app import command
from ampdiff.cli.file_flags import reads_files
from ampdiff.cli.parameters import (
    BaselineOption,
    BatteryOption,
    CandidateOption,
    FromOption,
    MeterOption,
    SessionArgument,
    ToOption,
    quantity_option,
)
from ampdiff.core.errors import InputError

if TYPE_CHECKING:
    from ampdiff.core.result import Result
    from ampdiff.project.project import Project


@command()
@reads_files
def plot(
    sessions: Annotated[list[str], typer.Argument(help="Sessions or files; several are overlaid.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="A .png or .svg file.")] = Path("plot.png"),
    meter: MeterOption = None,
    start_s: FromOption = None,
    end_s: ToOption = None,
) -> None:
    """Draw sessions as a PNG or an SVG."""
    from ampdiff.cli.output import finish, perform
    from ampdiff.project.sessions import find_session
    from ampdiff.render import pictures

    kind = pictures.file_format(output, {".png": "png", ".svg": "svg"})

    def run(project: "Project") -> "Result":
        found = [find_session(project, session) for session in sessions]
        drawn = pictures.plot(found, meter=meter, start_s=start_s, end_s=end_s, image_format=kind, dpi=150)
        return pictures.save(output, drawn.image or b"", drawn)

    finish(perform("plot_power_session", run, sessions=sessions, output=str(output)))


@command()
@reads_files
def battery(
    session: SessionArgument,
    battery: BatteryOption = None,
    meter: MeterOption = None,
    cutoff: Annotated[
        float | None,
        quantity_option("V", "The voltage at which the device stops. Default: the cell's usual."),
    ] = None,
    efficiency: Annotated[
        float | None, typer.Option(help="Of a converter before the meter, such as 0.9.", min=0.01, max=1)
    ] = None,
) -> None:
    """Estimate how long a battery lasts."""
    from ampdiff.cli.output import finish, perform
    from ampdiff.findings.battery import battery_life, chosen_battery
    from ampdiff.project.sessions import find_session

    if cutoff == 0:
        raise InputError("No device runs down to 0 V.", hint="Give a higher --cutoff.", code="bad_arguments")

    def run(project: "Project") -> "Result":
        chosen = chosen_battery(project, battery, cutoff_v=cutoff, efficiency=efficiency)
        return battery_life(find_session(project, session), chosen, meter=meter)

    finish(perform("estimate_battery_life", run, session=session, battery=battery))


@command()
@reads_files
def report(
    sessions: Annotated[
        list[str] | None,
        typer.Argument(metavar="[SESSION [CANDIDATE]]", help="One to explain, or two to compare."),
    ] = None,
    baseline: BaselineOption = None,
    candidate: CandidateOption = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="An .html or .md file. Default: report.html.")
    ] = None,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print Markdown, for a pull request.")] = False,
    meter: MeterOption = None,
    battery: BatteryOption = None,
) -> None:
    """Write a report on a session or a comparison."""
    from ampdiff.cli.output import finish, perform
    from ampdiff.core.result import Result
    from ampdiff.findings.battery import chosen_battery
    from ampdiff.project.checkout.provenance import commits_between
    from ampdiff.project.sessions import find_session
    from ampdiff.render import pictures, reporting

    if sessions and len(sessions) <= 2 and not (baseline or candidate):
        baseline, candidate = sessions[:1], sessions[1:]
    elif sessions or not (baseline and candidate):
        hint = "Use `ampdiff report A`, `ampdiff report A B`, or `ampdiff report -b A1 -b A2 -c B1 -c B2`."
        raise InputError("A report is on one session, or on a comparison.", hint=hint, code="bad_arguments")
    path = output or Path("report.html")
    endings = {".html": "html", ".htm": "html", ".md": "markdown"}
    if markdown and output and endings.get(output.suffix.lower()) == "html":
        hint = "Leave out --markdown, or end the name in .md."
        raise InputError(f"--markdown cannot write {output.name!r}.", hint=hint, code="bad_arguments")
    kind = "markdown" if markdown else pictures.file_format(path, endings)

    def run(project: "Project") -> Result:
        chosen = chosen_battery(project, battery)
        before, after = ([find_session(project, run) for run in side or ()] for side in (baseline, candidate))
        if after:
            commits = commits_between(project, before, after)
            made = reporting.comparison_report(before, after, chosen, meter=meter, commits=commits)
        else:
            made = reporting.session_report(before[0], chosen, meter=meter)
        text = made.markdown() if kind == "markdown" else made.html()
        if markdown and output is None:
            return Result(text.rstrip(), made.result.data)
        return pictures.save(path, text, made.result)

    finish(perform("report", run, baseline=baseline, candidate=candidate))
