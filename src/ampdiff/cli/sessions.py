"""Commands that log and manage sessions."""

import shutil
import sys
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from ampdiff.cli.app import command, options
from ampdiff.cli.parameters import MeterArgument, SessionArgument
from ampdiff.core.errors import InputError

if TYPE_CHECKING:
    from ampdiff.operations.envelope import Envelope


@command()
def record(
    meter: MeterArgument = None,
    duration: Annotated[
        str | None, typer.Option("--for", help="Such as 30s or 8h. Default: until Ctrl-C.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="A name for the session.")] = None,
    detach: Annotated[
        bool, typer.Option("--detach", help="Return at once, and log in the background.")
    ] = False,
    summaries_only: Annotated[bool, typer.Option("--summaries-only", help="Keep no raw samples.")] = False,
) -> None:
    """Log a session.

    With `-- COMMAND` at the end, log for as long as that command runs.
    """
    from ampdiff.cli.chart import finish_with_chart
    from ampdiff.cli.output import call, finish, note, succeeded

    if options.command and detach:
        raise InputError(
            "--detach cannot wait for a command.", hint="Leave one of them out.", code="bad_arguments"
        )
    if options.command and not shutil.which(options.command[0]):
        raise InputError(f"There is no program {options.command[0]!r}.", hint="Check its name and your PATH.")
    started = succeeded(
        call("start_power_logging", meter=meter, name=name, duration=duration, summaries_only=summaries_only)
    )
    if detach:
        finish(started)
    note(started.as_text().replace(", in the background", ""))
    finish_with_chart(_around_command(started) if options.command else _follow_session(started))


def _follow_session(started: "Envelope") -> "Envelope":
    """Show a session's progress until it ends or Ctrl-C is pressed, and return its figures."""
    from ampdiff.cli.output import call, progress, project
    from ampdiff.live.recording import wait_for_session
    from ampdiff.project.sessions import find_session

    session, planned_s = started.data["session"], started.data["planned_s"]
    try:
        with progress("Logging; Ctrl-C stops") as update:
            wait_for_session(
                find_session(project(), session), lambda now: update(planned_s and now.duration_s / planned_s)
            )
    except KeyboardInterrupt:
        pass
    return call("stop_power_logging", session=session)


def _around_command(started: "Envelope") -> "Envelope":
    import subprocess

    from ampdiff.cli.output import call

    code = None
    try:
        code = subprocess.run(
            options.command, stdout=sys.stderr if options.json else None, check=False
        ).returncode
    except KeyboardInterrupt:
        pass
    finally:
        stopped = call("stop_power_logging", session=started.data["session"])
    failed = (
        [] if code == 0 else [f"The command {'was interrupted' if code is None else f'exited with {code}'}."]
    )
    return replace(
        stopped, data=stopped.data | {"exit_code": code, "warnings": failed + stopped.data["warnings"]}
    )


@command()
def stop(
    session: Annotated[str | None, typer.Argument(help="Default: the one that is recording.")] = None,
) -> None:
    """Stop logging, and print the session's figures."""
    from ampdiff.cli.chart import finish_with_chart
    from ampdiff.cli.output import call

    finish_with_chart(call("stop_power_logging", session=session))


@command()
def mark(label: Annotated[str, typer.Argument(help="What happens now.")]) -> None:
    """Label this moment in the recording session."""
    from ampdiff.cli.output import call, finish

    finish(call("mark_power_event", label=label))


@command()
def sessions(limit: Annotated[int, typer.Option(help="How many.")] = 100) -> None:
    """List sessions, newest first."""
    from ampdiff.cli.output import call, finish

    finish(call("list_power_sessions", limit=limit))


@command()
def baseline(session: SessionArgument) -> None:
    """Pin the session that changes are judged against."""
    from ampdiff.cli.output import finish, perform
    from ampdiff.project.sessions import pin_baseline

    finish(perform("baseline", lambda project: pin_baseline(project, session), session=session))


@command()
def delete(session: Annotated[str, typer.Argument(help="Id, name, last or previous.")]) -> None:
    """Delete a session and its samples."""
    from ampdiff.cli.output import finish, perform
    from ampdiff.project.sessions import delete_session

    finish(perform("delete", lambda project: delete_session(project, session), session=session))
