"""Commands that log a session while a person watches."""

import shutil
import sys
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from ampdiff.cli.app import INTERRUPTED, options
from ampdiff.cli.declared import Arguments, extends
from ampdiff.core.errors import InputError
from ampdiff.core.notes import note
from ampdiff.operations import sessions

if TYPE_CHECKING:
    from ampdiff.operations.envelope import Envelope

_SIGNALLED = 128


@extends(sessions.start)
def record(
    arguments: Arguments,
    detach: Annotated[
        bool, typer.Option("--detach", help="Return at once, and log in the background.")
    ] = False,
) -> None:
    """Log a session.

    With `-- COMMAND` at the end, log for as long as that command runs, and exit with its code if it fails.
    """
    from ampdiff.cli.chart import finish_with_chart
    from ampdiff.cli.output import finish, perform, succeeded, tell

    if options.command and detach:
        raise InputError(
            "--detach cannot wait for a command.", hint="Leave one of them out.", code="bad_arguments"
        )
    if options.command and not shutil.which(options.command[0]):
        raise InputError(f"There is no program {options.command[0]!r}.", hint="Check its name and your PATH.")
    started = succeeded(perform(sessions.start, **arguments))
    if detach:
        finish(started)
    lines = [line for line in started.reply.lines if line.topic != "background"]
    tell(replace(started, reply=replace(started.reply, lines=lines)).as_text())
    if not options.command:
        finish_with_chart(_follow_session(started))
    stopped, code = _around_command(started)
    finish_with_chart(stopped, exit_code=_as_exit_code(code))


def _as_exit_code(code: int | None) -> int:
    """As a shell gives it: 128 and the signal's number for a command that was killed."""
    if code is None:
        return INTERRUPTED
    return _SIGNALLED - code if code < 0 else code


def _follow_session(started: "Envelope") -> "Envelope":
    """Show a session's progress until it ends or Ctrl-C is pressed, and return its figures."""
    from ampdiff.cli.output import context, perform, progress
    from ampdiff.live.recording import wait_for_session
    from ampdiff.project.sessions import find_session

    session = find_session(context(), started.data["session"])
    planned_s = None if started.data.get("start_when") else started.data["planned_s"]
    with suppress(KeyboardInterrupt), progress("Logging; Ctrl-C stops") as update:
        wait_for_session(session, lambda now: update(now.duration_s / planned_s if planned_s else None))
    return perform(sessions.stop, session=session.id)


def _around_command(started: "Envelope") -> tuple["Envelope", int | None]:
    """Return the session's figures, and the command's exit code, which is None after Ctrl-C."""
    import subprocess

    from ampdiff.answers.analysis import Analysis
    from ampdiff.cli.output import perform, presented

    code = None
    try:
        with suppress(KeyboardInterrupt):
            code = subprocess.run(
                options.command, stdout=sys.stderr if options.json else None, check=False
            ).returncode
    finally:
        stopped = perform(sessions.stop, session=started.data["session"])
    if not isinstance(found := stopped.answer, Analysis):
        return stopped, code
    failures = (
        () if code == 0 else (note("command_interrupted" if code is None else "command_failed", code=code),)
    )
    return presented(replace(found, exit_code=code, caveats=(*failures, *found.caveats))), code


@extends(sessions.stop)
def stop(arguments: Arguments) -> None:
    from ampdiff.cli.chart import finish_with_chart
    from ampdiff.cli.output import perform

    finish_with_chart(perform(sessions.stop, **arguments))
