"""Commands about tools as such."""

import json

import click

from ampdiff.cli.app import argument, command
from ampdiff.cli.declared import add_commands
from ampdiff.core.errors import InputError
from ampdiff.operations.permissions import allow, trust


@command()
@argument("tool", "A tool's name, as an MCP host sees it.")
@click.option("--args", default="{}", metavar="JSON", help="Its arguments, as a JSON object.")
def call(tool: str, args: str) -> None:
    """Run any tool."""
    from ampdiff.cli.output import approve, caller, finish, project
    from ampdiff.operations.catalog import file_tools
    from ampdiff.operations.dispatcher import Dispatcher

    try:
        arguments = json.loads(args)
    except (ValueError, RecursionError) as error:
        hint = """Write it like --args '{"meter": "main"}'."""
        raise InputError(f"--args is not JSON: {error}.", hint=hint, code="bad_arguments") from None
    dispatcher = Dispatcher(project(), caller(), extra=file_tools())
    finish(dispatcher.call(tool, arguments, approve=approve))


add_commands([allow, trust])
