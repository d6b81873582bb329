"""Commands about tools as such."""

import json
from typing import Annotated

import typer

from ampdiff.cli.app import command
from ampdiff.core.errors import InputError


@command()
def call(
    tool: Annotated[str, typer.Argument(help="A tool's name, as an MCP host sees it.")],
    args: Annotated[str, typer.Option(help="Its arguments, as a JSON object.", metavar="JSON")] = "{}",
) -> None:
    """Run any tool."""
    from ampdiff.cli.output import approve, finish, project
    from ampdiff.operations.catalog import tools_of
    from ampdiff.operations.dispatcher import Dispatcher

    try:
        arguments = json.loads(args)
    except (ValueError, RecursionError) as error:
        hint = """Write it like --args '{"meter": "main"}'."""
        raise InputError(f"--args is not JSON: {error}.", hint=hint, code="bad_arguments") from None
    dispatcher = Dispatcher(project(), caller="cli", extra=tools_of("files"))
    finish(dispatcher.call(tool, arguments, approve=approve))


@command()
def allow(
    tools: Annotated[list[str] | None, typer.Argument(help="Omit to see what is allowed.")] = None,
    revoke: Annotated[bool, typer.Option("--revoke", help="Ask again for these tools, or for all.")] = False,
) -> None:
    """Let tools run in this project without asking.

    This lapses when the limits or commands in ampdiff.toml change.
    """
    from ampdiff.cli.output import finish, perform
    from ampdiff.operations.permissions import change_allowed

    finish(
        perform(
            "allow",
            lambda project: change_allowed(project, tools or [], revoke=revoke),
            tools=tools,
            revoke=revoke,
        )
    )
