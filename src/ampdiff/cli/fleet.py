"""The command for many benches that share a database."""

import os
import sys
from typing import Annotated, Any, Literal

import typer

from ampdiff.cli.app import command
from ampdiff.cli.parameters import duration_option
from ampdiff.core.errors import AmpdiffError, InputError


@command()
def fleet(
    action: Annotated[
        Literal["rank", "outliers", "commit", "sync"],
        typer.Argument(help="`rank` (the default), `outliers`, `commit` or `sync`."),
    ] = "rank",
    name: Annotated[
        str | None, typer.Argument(help="A batch; after `commit`, a commit (default HEAD).")
    ] = None,
    batch: Annotated[str | None, typer.Option(help="Only this batch.")] = None,
    commit: Annotated[str | None, typer.Option(help="Only sessions of this commit.")] = None,
    meter: Annotated[str | None, typer.Option(help="Only meters of this name.")] = None,
    window_s: Annotated[
        float | None, duration_option("--window", "How far back. Default: 24h; all for a batch or commit.")
    ] = None,
    limit: Annotated[int, typer.Option(help="How many to list.", min=1)] = 20,
    follow: Annotated[bool, typer.Option("--follow", help="Keep syncing until Ctrl-C.")] = False,
) -> None:
    """Ship summaries to the fleet, or compare its boards."""
    from ampdiff.cli.output import finish, perform
    from ampdiff.fleet.questions import ask

    if any([name, batch, commit, meter, window_s]) if action == "sync" else follow:
        hint = "A sync takes only --follow, and a question all the other options."
        raise InputError(f"Those options do not go with `fleet {action}`.", hint=hint, code="bad_arguments")
    if action == "sync":
        _sync(follow=follow)
    else:
        batch, commit = (batch, commit or name) if action == "commit" else (batch or name, commit)
        chosen: dict[str, Any] = {"batch": batch, "commit": commit, "meter": meter, "window_s": window_s}
        finish(
            perform(f"fleet {action}", lambda project: ask(project, action, limit=limit, **chosen), **chosen)
        )


def _sync(*, follow: bool) -> None:
    from ampdiff.cli.output import finish, note, perform, progress, project, show
    from ampdiff.fleet import sync
    from ampdiff.operations.envelope import Envelope

    if sys.platform != "win32":
        os.nice(10)  # a recorder comes first
    if not follow:
        with progress("Syncing") as update:
            answer = perform("fleet sync", lambda project: sync.sync(project, update))
        finish(answer)
    note(f"Syncing every {sync.FOLLOW_EVERY_S} s until Ctrl-C. Only faults and recoveries are reported.")
    said = None
    for outcome in sync.follow(project()):
        answer = Envelope.failure(outcome) if isinstance(outcome, AmpdiffError) else Envelope.of(outcome)
        # A service's log gets a line when something changes, not one for every round.
        if (state := (answer.error and answer.error["code"], answer.data["warnings"])) != said:
            show(answer)
        said = state
