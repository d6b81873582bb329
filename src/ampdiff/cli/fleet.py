"""The command for many benches that share a database."""

import click

from ampdiff.cli.app import argument, flag
from ampdiff.cli.declared import Arguments, extends
from ampdiff.core.errors import AmpdiffError, InputError
from ampdiff.operations import fleet
from ampdiff.system.resources import lower_priority

_ACTIONS = click.Choice(["rank", "outliers", "commit", "sync"])


@extends(fleet.query, omit=["question"])
@argument("action", "`rank` (the default), `outliers`, `commit` or `sync`.", type=_ACTIONS, default="rank")
@argument("name", "A batch; after `commit`, a commit (default HEAD).", required=False)
@flag("--follow", help="Keep syncing until Ctrl-C.")
def ask_or_sync(arguments: Arguments, action: str, name: str | None, follow: bool) -> None:
    from ampdiff.cli.output import finish, perform

    narrows = name or any(arguments[key] for key in ("batch", "commit", "meter", "window"))
    if narrows if action == "sync" else follow:
        hint = "A sync takes only --follow, and a question all the other options."
        raise InputError(f"Those options do not go with `fleet {action}`.", hint=hint, code="bad_arguments")
    if action == "sync":
        _sync(follow=follow)
    else:
        named = "commit" if action == "commit" else "batch"
        arguments[named] = arguments[named] or name
        finish(perform(fleet.query, question=action, **arguments))


def _sync(*, follow: bool) -> None:
    from ampdiff.cli.output import finish, perform, presented, project, project_asked_ahead, show, tell
    from ampdiff.fleet import sync
    from ampdiff.operations.envelope import Envelope

    project_asked_ahead()
    lower_priority()
    if not follow:
        finish(perform(fleet.fleet_sync))
    tell(f"Syncing every {sync.FOLLOW_EVERY_S} s until Ctrl-C. Only faults and recoveries are reported.")
    said = None
    for outcome in sync.follow(project()):
        answer = Envelope.failure(outcome) if isinstance(outcome, AmpdiffError) else presented(outcome)
        # A service's log gets a line when something changes, not one for every round.
        if (state := (answer.error and answer.error["code"], answer.data["warnings"])) != said:
            show(answer)
        said = state
