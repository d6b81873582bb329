"""Commands that drive the device, and that follow their jobs."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ampdiff.cli.app import INTERRUPTED, command
from ampdiff.cli.file_flags import reads_files
from ampdiff.cli.parameters import quantity_option
from ampdiff.core.errors import InputError

if TYPE_CHECKING:
    from ampdiff.operations.envelope import Envelope

_CHECK_EXIT_CODES = {True: 0, False: 1, None: 5}

_RunLength = Annotated[
    str | None, typer.Option("--for", help="Each run's length. Default: measure_s, or 30s.")
]
_Mode = Annotated[str | None, typer.Option(help="Measure in this mode.")]
_Detach = Annotated[bool, typer.Option("--detach", help="Print the job's id, and do not wait.")]


def _follow_job(started: "Envelope", *, detach: bool = False, only_watching: bool = False) -> "Envelope":
    """Show a job's progress until it ends, and return its result. Ctrl-C cancels it, unless only watching."""
    from ampdiff.cli.output import call, finish, note, progress, project, show, succeeded
    from ampdiff.lab.control import outcome, wait_for_job
    from ampdiff.lab.jobs import Job, jobs_folder
    from ampdiff.operations.envelope import enveloped

    job = Job.read(jobs_folder(project()) / succeeded(started).data["job"])
    if detach:
        finish(started)
    noted = len(job.runs)
    try:
        with progress("Starting") as update:

            def show_progress(now: Job) -> None:
                nonlocal noted
                update(now.progress, now.step[:1].upper() + now.step[1:])
                for run in now.runs[noted:]:
                    note(f"  {run['note']}")
                noted = len(now.runs)

            job = wait_for_job(job, on_progress=show_progress)
    except KeyboardInterrupt:
        if only_watching:
            raise
        note("Cancelling, and putting the device back.")
        show(call("cancel_job", job=job.id))
        raise typer.Exit(INTERRUPTED) from None
    ended = enveloped(lambda: outcome(job))
    return replace(ended, data=ended.data | {"job": job.id})


@command()
def mode(mode: Annotated[str, typer.Argument(help="One of [device.modes].")]) -> None:
    """Put the device in a mode."""
    from ampdiff.cli.output import call, finish

    finish(call("set_device_mode", mode=mode))


@command()
@reads_files
def check(
    session: Annotated[
        str | None, typer.Argument(help="Judge this session or file, and measure nothing.")
    ] = None,
    duration: Annotated[
        str | None, typer.Option("--for", help="At most. Default: measure_s, or 30s.")
    ] = None,
    mode: _Mode = None,
    junit: Annotated[Path | None, typer.Option(help="Write JUnit XML here.")] = None,
    markdown: Annotated[Path | None, typer.Option(help="Write a Markdown summary here.")] = None,
    bencher: Annotated[Path | None, typer.Option(help="Write Bencher's metric format here.")] = None,
) -> None:
    """Build, flash and measure, then judge the change.

    Exits with 1 for a broken budget or a verdict of worse, and with 5 if it cannot tell. To check every commit
    in the background, see `ampdiff hook`.
    """
    from ampdiff.cli.output import call, finish, perform, show
    from ampdiff.core.result import Result
    from ampdiff.lab import gate
    from ampdiff.render import ci_files

    def write_files(result: Result) -> None:
        formats = ((junit, ci_files.junit), (markdown, ci_files.markdown), (bencher, ci_files.bencher))
        for path, render in formats:
            if path:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(render(result), encoding="utf-8")

    if session is not None and (duration or mode):
        hint = "Leave out the session, to measure now."
        raise InputError("--for and --mode cannot apply to a saved session.", hint=hint, code="bad_arguments")
    # Also shows a path that cannot be written, before anything is flashed.
    write_files(ci_files.unjudged("The check did not finish."))
    if session is not None:
        answer = perform("check", lambda project: gate.check_session(project, session), session=session)
    elif (answer := call("measure_power_change", duration=duration, mode=mode)).status == "ok":
        answer = _follow_job(answer)
    if answer.status != "ok":
        write_files(ci_files.unjudged(answer.summary))
        finish(answer)
    write_files(Result(answer.summary, answer.data, answer.data["warnings"]))
    show(answer)
    raise typer.Exit(_CHECK_EXIT_CODES[answer.data["passed"]])


@command()
def experiment(
    modes: Annotated[list[str] | None, typer.Argument(help="Default: all modes.")] = None,
    duration: _RunLength = None,
    repeats: Annotated[int, typer.Option(help="Rounds at least; up to three times as many.")] = 3,
    voltage: Annotated[
        list[float] | None, quantity_option("V", "A supply voltage to sweep; repeat it.")
    ] = None,
    detach: _Detach = False,
) -> None:
    """Rank modes, or supply voltages, by what they draw."""
    from ampdiff.cli.output import call, finish

    started = call(
        "run_power_experiment", modes=modes, duration=duration, repeats=repeats, voltages_v=voltage
    )
    finish(_follow_job(started, detach=detach))


@command()
def log(limit: Annotated[int, typer.Option(help="How many commits.")] = 20) -> None:
    """List commits with their measured power."""
    from ampdiff.cli.output import call, finish

    finish(call("get_recent_commits", limit=limit))


@command()
def bisect(
    good: Annotated[str, typer.Argument(help="An older commit that drew less.")],
    bad: Annotated[str, typer.Argument(help="A commit that draws more.")],
    duration: _RunLength = None,
    mode: _Mode = None,
    detach: _Detach = False,
) -> None:
    """Find the commit that made the device draw more."""
    from ampdiff.cli.output import call, finish

    started = call("bisect_power_regression", good=good, bad=bad, duration=duration, mode=mode)
    finish(_follow_job(started, detach=detach))


@command()
def jobs(
    job: Annotated[str | None, typer.Argument(help="An id, or last. Omit to list the jobs.")] = None,
    wait: Annotated[bool, typer.Option("--wait", help="Follow it to its end.")] = False,
    cancel: Annotated[bool, typer.Option("--cancel", help="Stop it.")] = False,
    resume: Annotated[bool, typer.Option("--resume", help="Go on from its finished runs.")] = False,
) -> None:
    """List jobs, or show, follow, cancel or resume one."""
    from ampdiff.cli.output import call, finish, perform, project
    from ampdiff.lab.control import describe_job, list_jobs, require_job
    from ampdiff.operations.envelope import Envelope

    if cancel and (wait or resume):
        raise InputError("--cancel goes with no other option.", hint="Choose one.", code="bad_arguments")
    if job is None and not (wait or cancel or resume):
        finish(perform("jobs", list_jobs))
    job = job or "last"
    if resume:
        finish(_follow_job(call("resume_job", job=job)))
    if wait:
        finish(
            _follow_job(Envelope.of(describe_job(project(), require_job(project(), job))), only_watching=True)
        )
    finish(call("cancel_job" if cancel else "get_job", job=job))


@command()
def hook(
    action: Annotated[
        Literal["install", "remove", "run"],
        typer.Argument(help="`install` or `remove`. The hook itself calls `run`."),
    ],
    commit: Annotated[str, typer.Argument(help="For `run`.")] = "HEAD",
) -> None:
    """Install a git hook that measures each commit."""
    from ampdiff.cli.output import confirm, finish, perform
    from ampdiff.lab.hook import install_hook, remove_hook, run_hook

    if action == "install":
        finish(perform("hook install", lambda project: install_hook(project, confirm)))
    if action == "remove":
        finish(perform("hook remove", remove_hook))
    finish(perform("hook run", lambda project: run_hook(project, commit), commit=commit))
