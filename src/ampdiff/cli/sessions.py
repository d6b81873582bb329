"""Commands that log a session while a person watches."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ampdiff.cli.app import INTERRUPTED, flag, options
from ampdiff.cli.declared import Arguments, extends
from ampdiff.core.errors import InputError
from ampdiff.core.notes import note
from ampdiff.operations import sessions

if TYPE_CHECKING:
    from ampdiff.operations.envelope import Envelope

_SIGNALLED = 128


@extends(sessions.start)
@flag("--detach", help="Return at once, and log in the background.")
def record(arguments: Arguments, detach: bool) -> None:
    """Log a session.

    With `-- COMMAND` at the end, log for as long as that command runs, and exit with its code if it fails.
    """
    from ampdiff.cli.chart import finish_with_chart
    from ampdiff.cli.output import finish, perform, succeeded, tell

    if options.command and detach:
        raise InputError(
            "--detach cannot wait for a command.", hint="Leave one of them out.", code="bad_arguments"
        )
    command = _found(options.command) if options.command else None
    started = succeeded(perform(sessions.start, **arguments))
    if detach:
        finish(started)
    lines = [line for line in started.reply.lines if line.topic != "background"]
    tell(replace(started, reply=replace(started.reply, lines=lines)).as_text())
    if command is None:
        finish_with_chart(_follow_session(started))
    stopped, code = _around_command(command, started)
    finish_with_chart(stopped, exit_code=_as_exit_code(code))


def _found(command: Sequence[str]) -> str | Sequence[str]:
    """Give what `subprocess` starts it from, before a session is started for it."""
    from ampdiff.system.programs import command_line
    from ampdiff.system.quoting import for_popen

    try:
        return for_popen(command_line(command, Path.cwd(), os.environ))
    except (OSError, ValueError) as error:
        raise _not_started(error) from error


def _not_started(error: OSError | ValueError) -> InputError:
    cause = error.strerror if isinstance(error, OSError) else error
    return InputError(f"The command could not be started: {cause}.", hint="Check its name and your PATH.")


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


def _around_command(command: str | Sequence[str], started: "Envelope") -> tuple["Envelope", int | None]:
    """Return the session's figures, and the command's exit code, which is None after Ctrl-C."""
    import subprocess

    from ampdiff.answers.analysis import Analysis
    from ampdiff.cli.output import perform, presented

    code = None
    try:
        with suppress(KeyboardInterrupt):
            code = subprocess.run(
                command, stdout=sys.stderr if options.json else None, check=False
            ).returncode
    except OSError as error:
        raise _not_started(error) from error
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
