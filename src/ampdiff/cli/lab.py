"""Commands that follow a job to its end."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click
from click.exceptions import Exit

from ampdiff.cli.app import INTERRUPTED, PATH, argument, flag
from ampdiff.cli.declared import Arguments, extends
from ampdiff.core.errors import InputError
from ampdiff.operations import jobs, lab

if TYPE_CHECKING:
    from ampdiff.operations.envelope import Envelope


_CHECK_EXIT_CODES = {True: 0, False: 1, None: 5}

_detach = flag("--detach", help="Print the job's id, and do not wait.")


def _follow_job(started: "Envelope", *, detach: bool = False, only_watching: bool = False) -> "Envelope":
    """Show a job's progress until it ends, and return its result. Ctrl-C cancels it, unless only watching."""
    from ampdiff.cli.output import caller, finish, perform, progress, project, show, succeeded, tell
    from ampdiff.lab.control import require_job, wait_for_job
    from ampdiff.lab.jobs import Job
    from ampdiff.lab.status import outcome
    from ampdiff.operations.envelope import enveloped

    job = require_job(project(), succeeded(started).data["job"])
    if detach:
        finish(started)
    told = len(job.runs)
    try:
        with progress("Starting") as update:

            def show_progress(now: Job) -> None:
                nonlocal told
                update(now.progress, now.step[:1].upper() + now.step[1:])
                for run in now.runs[told:]:
                    tell(f"  {run['note']}")
                told = len(now.runs)

            job = wait_for_job(job, on_progress=show_progress)
    except KeyboardInterrupt:
        if only_watching:
            raise
        tell("Cancelling, and putting the device back.")
        show(perform(jobs.cancel_job, job=job.id))
        raise Exit(INTERRUPTED) from None
    ended = enveloped(lambda: outcome(job), caller())
    # A failure names its job too, for whoever would resume it.
    return replace(ended, reply=replace(ended.reply, data=ended.reply.data | {"job": job.id}))


@extends(lab.start_check)
@argument("session", "Judge this session or file, and measure nothing.", required=False)
@click.option("--junit", type=PATH, help="Write JUnit XML here.")
@click.option("--markdown", type=PATH, help="Write a Markdown summary here.")
@click.option("--bencher", type=PATH, help="Write Bencher's metric format here.")
def check(
    arguments: Arguments, session: str | None, junit: Path | None, markdown: Path | None, bencher: Path | None
) -> None:
    """Build, flash and measure, then judge the change.

    Exits with 1 for a broken budget or a verdict of worse, and with 5 if it cannot tell. To check every commit
    in the background, see `ampdiff hook`.
    """
    from ampdiff.cli.output import confirm, finish, perform, show
    from ampdiff.render import ci_files
    from ampdiff.render.replacing import spare_capture
    from ampdiff.text.reply import Reply

    def write_files(reply: Reply) -> None:
        for path, render in (
            (junit, ci_files.junit),
            (markdown, ci_files.markdown),
            (bencher, ci_files.bencher),
        ):
            if path:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(render(reply), encoding="utf-8")

    for path in filter(None, (junit, markdown, bencher)):
        spare_capture(path, confirm)
    # This also shows a path that cannot be written, before anything is flashed.
    write_files(ci_files.unjudged("The check did not finish."))
    if session is not None:
        answer = perform(lab.check, session=session, **arguments)
    elif (answer := perform(lab.start_check, **arguments)).status == "ok":
        answer = _follow_job(answer)
    if answer.status != "ok":
        write_files(ci_files.unjudged(answer.summary))
        finish(answer)
    write_files(replace(answer.reply, data=answer.data))
    show(answer)
    raise Exit(_CHECK_EXIT_CODES[answer.data["passed"]])


@extends(lab.experiment)
@_detach
def experiment(arguments: Arguments, detach: bool) -> None:
    from ampdiff.cli.output import finish, perform

    finish(_follow_job(perform(lab.experiment, **arguments), detach=detach))


@extends(lab.bisect)
@_detach
def bisect(arguments: Arguments, detach: bool) -> None:
    from ampdiff.cli.output import finish, perform

    finish(_follow_job(perform(lab.bisect, **arguments), detach=detach))


@extends(jobs.list_jobs)
@argument("job", "An id, or last. Omit to list the jobs.", required=False)
@flag("--wait", help="Follow it to its end.")
@flag("--cancel", help="Stop it.")
@flag("--resume", help="Go on from its finished runs.")
def list_or_follow(arguments: Arguments, job: str | None, wait: bool, cancel: bool, resume: bool) -> None:
    from ampdiff.cli.output import finish, perform

    if cancel and (wait or resume):
        raise InputError("--cancel goes with no other option.", hint="Choose one.", code="bad_arguments")
    if job is None and not (wait or cancel or resume):
        finish(perform(jobs.list_jobs, **arguments))
    job = job or "last"
    if resume:
        finish(_follow_job(perform(jobs.resume_job, job=job)))
    if wait:
        finish(_follow_job(perform(jobs.get_job, job=job), only_watching=True))
    finish(perform(jobs.cancel_job if cancel else jobs.get_job, job=job))
