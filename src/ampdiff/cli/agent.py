"""Commands that put a question to a model."""

from typing import Any

import click
from click.exceptions import Exit

from ampdiff.agent.operations import list_transcripts, write_page
from ampdiff.cli.app import Function, argument, command, flag
from ampdiff.cli.declared import Arguments, add_commands, extends

_MODEL_OPTIONS = (
    click.option("--model", metavar="PROVIDER:NAME", help="openai:NAME or anthropic:NAME."),
    click.option("--base-url", metavar="URL", help="A local or third-party server."),
    click.option(
        "--max-steps", type=click.IntRange(1), metavar="N", help="Replies of the model. Default: 20."
    ),
    click.option(
        "--max-tokens", type=click.IntRange(1), metavar="N", help="For the whole run. Default: 300000."
    ),
    click.option(
        "--max-cost",
        "max_cost_usd",
        type=click.FloatRange(0),
        metavar="USD",
        help="For the whole run. Default: 2.",
    ),
    click.option("--timeout", metavar="DURATION", help="For the whole run. Default: 1h."),
)


def _model_options(function: Function) -> Function:
    for option in reversed(_MODEL_OPTIONS):
        function = option(function)
    return function


@command()
@argument("question", "What to find out.")
@_model_options
def ask(question: str, **settings: Any) -> None:
    """Have a model answer a question with the tools."""
    from ampdiff.cli.conversation import Conversation

    raise Exit(Conversation(**settings).ask(question))


@command()
@click.option("--resume", metavar="ID", help="A transcript's id or file, or last.")
@_model_options
def chat(resume: str | None, **settings: Any) -> None:
    """Talk with a model that has the tools.

    The limits hold for each question. Ctrl-C stops a run; /exit or Ctrl-D ends the chat.
    """
    from ampdiff.cli.conversation import Conversation

    raise Exit(Conversation(**settings).chat(resume))


@extends(write_page)
@flag("--list", "list_all", help="List the saved transcripts instead.")
def transcript(arguments: Arguments, list_all: bool) -> None:
    from ampdiff.cli.output import finish, perform

    finish(perform(list_transcripts) if list_all else perform(write_page, **arguments))


add_commands([write_page])
